package scheduling

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// edit changes one field of the constraint. set returns the field's name and its new value. All but a typo is a trade-off.
func (sp *spreadConstraint) edit(verb, what string, cost int, set func(*corev1.TopologySpreadConstraint) (string, json.RawMessage)) patch.Edit {
	kind, givesUp := report.FixCorrect, ""
	if cost > patch.CostTypo {
		kind, givesUp = report.FixTradeOff, "The even spread over "+sp.TopologyKey+": more of the pods may then fail together."
	}
	return patch.Edit{Verb: verb, What: what + " in the spread over " + sp.TopologyKey, Kind: kind, GivesUp: givesUp, Cost: cost, Spec: func(spec *corev1.PodSpec) []patch.Op {
		for i := range spec.TopologySpreadConstraints {
			c := &spec.TopologySpreadConstraints[i]
			if c.TopologyKey != sp.TopologyKey || c.WhenUnsatisfiable != corev1.DoNotSchedule {
				continue
			}
			path := fmt.Sprint("/topologySpreadConstraints/", i, "/")
			field, value := set(c)
			ops := []patch.Op{{Op: "add", Path: path + field, Value: value}}
			// The API allows minDomains only with DoNotSchedule.
			if c.WhenUnsatisfiable == corev1.ScheduleAnyway && c.MinDomains != nil {
				c.MinDomains = nil
				ops = append(ops, patch.Remove(path+"minDomains")...)
			}
			return ops
		}
		return nil
	}}
}

// soften turns the constraint into a preference, unless the pod has that preference too:
// the API refuses two alike.
func (sp *spreadConstraint) soften(t *trial) []patch.Edit {
	for _, c := range t.pod.Spec.TopologySpreadConstraints {
		if c.TopologyKey == sp.TopologyKey && c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			return nil
		}
	}
	edit := sp.edit("set", "whenUnsatisfiable to ScheduleAnyway", patch.CostLoosens+1, func(c *corev1.TopologySpreadConstraint) (string, json.RawMessage) {
		c.WhenUnsatisfiable = corev1.ScheduleAnyway
		return "whenUnsatisfiable", patch.JSON(c.WhenUnsatisfiable)
	})
	return []patch.Edit{edit}
}

func (f skewed) remedies(t *trial, _ *kube.Node) []patch.Edit {
	sp, honor := f.spread, corev1.NodeInclusionPolicyHonor
	var edits []patch.Edit
	switch {
	case sp.tooFewDomains() && sp.MinDomains != nil && len(sp.counts) > 0:
		domains := int32(len(sp.counts)) //nolint:gosec // fewer than MinDomains
		edits = append(edits, sp.edit("lower", fmt.Sprint("minDomains to ", domains), patch.CostModest, func(c *corev1.TopologySpreadConstraint) (string, json.RawMessage) {
			c.MinDomains = &domains
			return "minDomains", patch.JSON(domains)
		}))
	case sp.whyUnusable(t) == "" || !t.atLeast(26):
	case !sp.honoursAffinity():
		edits = append(edits, sp.edit("set", "nodeAffinityPolicy to Honor", patch.CostTypo, func(c *corev1.TopologySpreadConstraint) (string, json.RawMessage) {
			c.NodeAffinityPolicy = &honor
			return "nodeAffinityPolicy", patch.JSON(honor)
		}))
	case !sp.honoursTaints():
		// To leave out a domain that is only down or cordoned is no correction.
		cost := patch.CostTypo
		if slices.ContainsFunc(t.nodes, func(n *kube.Node) bool {
			return n.Labels[sp.TopologyKey] == sp.emptiest && t.keptOff(n) != nil && t.keptOff(t.recovered(n)) == nil
		}) {
			cost = patch.CostModest
		}
		edits = append(edits, sp.edit("set", "nodeTaintsPolicy to Honor", cost, func(c *corev1.TopologySpreadConstraint) (string, json.RawMessage) {
			c.NodeTaintsPolicy = &honor
			return "nodeTaintsPolicy", patch.JSON(honor)
		}))
	}
	skew := int32(f.pods + sp.self - f.lowest) //nolint:gosec // a count of pods
	edits = append(edits, sp.edit("raise", fmt.Sprint("maxSkew to ", skew), patch.CostLoosens, func(c *corev1.TopologySpreadConstraint) (string, json.RawMessage) {
		c.MaxSkew = skew
		return "maxSkew", patch.JSON(skew)
	}))
	return append(edits, sp.soften(t)...)
}

func (f noDomain) remedies(t *trial, _ *kube.Node) []patch.Edit {
	edits := f.spread.soften(t)
	meant, ok := t.meantTopology(f.spread.TopologyKey)
	for _, c := range t.pod.Spec.TopologySpreadConstraints {
		ok = ok && c.TopologyKey != meant
	}
	if ok {
		edits = append(edits, f.spread.edit("correct", "topologyKey to "+meant, patch.CostTypo, func(c *corev1.TopologySpreadConstraint) (string, json.RawMessage) {
			c.TopologyKey = meant
			return "topologyKey", patch.JSON(meant)
		}))
	}
	return edits
}
