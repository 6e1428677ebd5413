package diagnose

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// edit changes one field of the constraint. set returns the field's name and its new value.
func (sp *schedSpread) edit(what string, cost int, set func(*corev1.TopologySpreadConstraint) (string, fixValue)) fixEdit {
	return fixEdit{what: what + " in the spread over " + sp.TopologyKey, cost: cost, spec: func(spec *corev1.PodSpec) []fixOp {
		for i := range spec.TopologySpreadConstraints {
			c := &spec.TopologySpreadConstraints[i]
			if c.TopologyKey != sp.TopologyKey || c.WhenUnsatisfiable != corev1.DoNotSchedule {
				continue
			}
			path := fmt.Sprint("/topologySpreadConstraints/", i, "/")
			field, value := set(c)
			ops := []fixOp{{Op: "add", Path: path + field, Value: value}}
			// The API allows minDomains only with DoNotSchedule.
			if c.WhenUnsatisfiable == corev1.ScheduleAnyway && c.MinDomains != nil {
				c.MinDomains = nil
				ops = append(ops, fixRemove(path+"minDomains")...)
			}
			return ops
		}
		return nil
	}}
}

// soften turns the constraint into a preference, unless the pod has that preference too:
// the API refuses two alike.
func (sp *schedSpread) soften(t *schedTrial) []fixEdit {
	for _, c := range t.pod.Spec.TopologySpreadConstraints {
		if c.TopologyKey == sp.TopologyKey && c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			return nil
		}
	}
	edit := sp.edit("set whenUnsatisfiable to ScheduleAnyway", fixCostLoosens+1, func(c *corev1.TopologySpreadConstraint) (string, fixValue) {
		c.WhenUnsatisfiable = corev1.ScheduleAnyway
		return "whenUnsatisfiable", fixJSON(c.WhenUnsatisfiable)
	})
	edit.caution = "The spread is then a preference only."
	return []fixEdit{edit}
}

func (f schedSkewed) remedies(t *schedTrial, _ *kube.Node) []fixEdit {
	sp, honor := f.spread, corev1.NodeInclusionPolicyHonor
	var edits []fixEdit
	switch {
	case sp.tooFewDomains() && sp.MinDomains != nil && len(sp.counts) > 0:
		domains := int32(len(sp.counts)) //nolint:gosec // fewer than MinDomains
		edits = append(edits, sp.edit(fmt.Sprint("lower minDomains to ", domains), fixCostModest, func(c *corev1.TopologySpreadConstraint) (string, fixValue) {
			c.MinDomains = &domains
			return "minDomains", fixJSON(domains)
		}))
	case sp.whyUnusable(t) == "" || !t.since(26):
	case !sp.honoursAffinity():
		edits = append(edits, sp.edit("set nodeAffinityPolicy to Honor", fixCostSlip, func(c *corev1.TopologySpreadConstraint) (string, fixValue) {
			c.NodeAffinityPolicy = &honor
			return "nodeAffinityPolicy", fixJSON(honor)
		}))
	case !sp.honoursTaints():
		edits = append(edits, sp.edit("set nodeTaintsPolicy to Honor", fixCostSlip, func(c *corev1.TopologySpreadConstraint) (string, fixValue) {
			c.NodeTaintsPolicy = &honor
			return "nodeTaintsPolicy", fixJSON(honor)
		}))
	}
	skew := int32(f.pods + sp.self - f.lowest) //nolint:gosec // a count of pods
	edits = append(edits, sp.edit(fmt.Sprint("raise maxSkew to ", skew), fixCostLoosens, func(c *corev1.TopologySpreadConstraint) (string, fixValue) {
		c.MaxSkew = skew
		return "maxSkew", fixJSON(skew)
	}))
	return append(edits, sp.soften(t)...)
}

func (f schedNoDomain) remedies(t *schedTrial, _ *kube.Node) []fixEdit {
	edits := f.spread.soften(t)
	meant, ok := t.meantTopology(f.spread.TopologyKey)
	for _, c := range t.pod.Spec.TopologySpreadConstraints {
		ok = ok && c.TopologyKey != meant
	}
	if ok {
		edits = append(edits, f.spread.edit("correct topologyKey to "+meant, fixCostSlip, func(c *corev1.TopologySpreadConstraint) (string, fixValue) {
			c.TopologyKey = meant
			return "topologyKey", fixJSON(meant)
		}))
	}
	return edits
}
