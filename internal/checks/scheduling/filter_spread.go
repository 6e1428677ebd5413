package scheduling

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// spreadConstraint is one DoNotSchedule constraint with the pods counted in each of its domains.
type spreadConstraint struct {
	corev1.TopologySpreadConstraint
	term podTerm
	// self is 1 if the pod matches its own selector.
	self int
	// counted reports whether a node's pods count.
	counted func(*kube.Node) bool
	*domainCounts
	// unusable says why the pod cannot go to the emptiest domain; it is filled on first use.
	unusable *string
}

type domainCounts struct {
	counts map[string]int
	// emptiest is the domain with the fewest pods, and runnerUp the next lowest count.
	emptiest         string
	lowest, runnerUp int
}

func (t *trial) spreadFilter() filter {
	var spreads []*spreadConstraint
	for _, c := range t.pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == corev1.DoNotSchedule {
			selector := withLabelKeys(c.LabelSelector, t.pod.Labels, c.MatchLabelKeys, metav1.LabelSelectorOpIn)
			spreads = append(spreads, &spreadConstraint{TopologySpreadConstraint: c, term: podTerm{selector: selector, namespaces: []string{t.pod.Namespace}}})
		}
	}
	if t.spread = spreads; len(spreads) == 0 {
		return nil
	}
	for _, sp := range spreads {
		sp.count(t, spreads)
	}
	return func(n *kube.Node, d podDelta, out []failure) []failure {
		for _, sp := range spreads {
			domain, ok := n.Labels[sp.TopologyKey]
			if !ok {
				out = append(out, noDomain{sp})
			} else if f := sp.skew(t, n, domain, d); f.pods+sp.self-f.lowest > int(sp.MaxSkew) {
				out = append(out, f)
			}
		}
		return out
	}
}

func (sp *spreadConstraint) count(t *trial, all []*spreadConstraint) {
	sp.self, sp.counted = inspect.OneIf(selects(sp.term.selector, t.pod.Labels)), func(n *kube.Node) bool {
		lacksKey := func(other *spreadConstraint) bool { _, ok := n.Labels[other.TopologyKey]; return !ok }
		return !slices.ContainsFunc(all, lacksKey) && (!sp.honoursAffinity() || len(t.wanted.unmet(n)) == 0) && (!sp.honoursTaints() || t.keptOff(n) == nil)
	}
	if len(t.whatIf.nodes) > 0 {
		sp.countAnew(t)
		return
	}
	// Most fixes change nothing that the counts depend on.
	spec := t.pod.Spec
	key := fmt.Sprint(sp.term.identity(), sp.TopologyKey, sp.honoursAffinity(), spec.NodeSelector, nodeTerms(&spec.PodSpec))
	for _, other := range all {
		key += " " + other.TopologyKey
	}
	if sp.honoursTaints() {
		key += string(patch.JSON(spec.Tolerations))
	}
	if sp.domainCounts = t.spreads[key]; sp.domainCounts == nil {
		sp.countAnew(t)
		t.spreads[key] = sp.domainCounts
	}
}

func (sp *spreadConstraint) countAnew(t *trial) {
	sp.domainCounts = &domainCounts{counts: make(map[string]int, len(t.nodes)*inspect.OneIf(sp.TopologyKey == corev1.LabelHostname))}
	for _, n := range t.nodes {
		if sp.counted(n) {
			sp.counts[n.Labels[sp.TopologyKey]] = 0
		}
	}
	if sp.countsPods() {
		for _, p := range t.placed(sp.term) {
			if p.pod.Deleting.IsZero() && sp.counted(t.node(p.node)) {
				sp.counts[t.node(p.node).Labels[sp.TopologyKey]]++
			}
		}
	}
	sp.lowest, sp.runnerUp = math.MaxInt32, math.MaxInt32
	for domain, count := range sp.counts {
		if count < sp.lowest || count == sp.lowest && domain < sp.emptiest {
			sp.emptiest, sp.lowest, sp.runnerUp = domain, count, sp.lowest
		} else {
			sp.runnerUp = min(sp.runnerUp, count)
		}
	}
}

// countsPods is false for an empty selector, which matches the pod itself, yet makes the scheduler count nothing.
func (sp *spreadConstraint) countsPods() bool {
	s := sp.term.selector
	return s != nil && len(s.MatchLabels)+len(s.MatchExpressions) > 0
}

// keptOff returns a taint of n that the pod does not tolerate, or nil.
func (t *trial) keptOff(n *kube.Node) *corev1.Taint {
	for i := range n.Taints {
		if inspect.KeepsOff(t.pod.Spec.Tolerations, &n.Taints[i]) {
			return &n.Taints[i]
		}
	}
	return nil
}

func (sp *spreadConstraint) honoursAffinity() bool {
	return sp.NodeAffinityPolicy == nil || *sp.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor
}

func (sp *spreadConstraint) honoursTaints() bool {
	return sp.NodeTaintsPolicy != nil && *sp.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor
}

func (sp *spreadConstraint) tooFewDomains() bool {
	return len(sp.counts) == 0 || sp.MinDomains != nil && len(sp.counts) < int(*sp.MinDomains)
}

func (sp *spreadConstraint) skew(t *trial, n *kube.Node, domain string, d podDelta) skewed {
	f := skewed{sp, sp.counts[domain], sp.lowest}
	if len(d.added)+len(d.removed) > 0 && sp.counted(n) {
		for _, p := range d.added {
			if sp.term.selects(t.s, p) {
				f.pods++
			}
		}
		for _, p := range d.removed {
			if sp.term.selects(t.s, p) && p.Deleting.IsZero() {
				f.pods--
			}
		}
		if f.lowest = min(sp.lowest, f.pods); domain == sp.emptiest {
			f.lowest = min(sp.runnerUp, f.pods)
		}
	}
	if sp.tooFewDomains() {
		f.lowest = 0
	}
	return f
}

// skewed is a node whose domain already has too many of the pods.
type skewed struct {
	spread       *spreadConstraint
	pods, lowest int
}

func (skewed) reason() reason { return reasonSpread }

func (skewed) distance() int { return distanceCrowded }

func (f skewed) alike() string { return "skew " + f.spread.TopologyKey }

func (f skewed) describe(t *trial, n *kube.Node) string {
	sp := f.spread
	text := fmt.Sprintf("topology spread over %s would exceed maxSkew %d: %s has %s", sp.TopologyKey, sp.MaxSkew, sp.domainText(t, n.Labels[sp.TopologyKey]), words.Count(f.pods, "matching pod"))
	if sp.tooFewDomains() && sp.MinDomains != nil {
		return fmt.Sprintf("%s, and with only %s, fewer than minDomains %d, the lowest count is taken as 0", text, words.Count(len(sp.counts), "domain"), *sp.MinDomains)
	}
	return fmt.Sprintf("%s and %s has %d%s", text, sp.domainText(t, sp.emptiest), f.lowest, sp.whyUnusable(t))
}

func (sp *spreadConstraint) domainText(t *trial, domain string) string {
	if sp.TopologyKey == corev1.LabelHostname && t.s.Node(domain) != nil {
		return domain
	}
	return t.o.Value(domain)
}

// whyUnusable explains an emptiest domain that counts although the pod can never go there.
func (sp *spreadConstraint) whyUnusable(t *trial) string {
	if sp.unusable != nil {
		return *sp.unusable
	}
	sp.unusable = new(string)
	for _, n := range t.nodes {
		if n.Labels[sp.TopologyKey] != sp.emptiest || !sp.counted(n) {
			continue
		}
		switch taint := t.keptOff(n); {
		case taint != nil:
			*sp.unusable = ", and counts despite its taint " + taint.Key + " (nodeTaintsPolicy is Ignore)"
		case len(t.wanted.unmet(n)) > 0:
			*sp.unusable = ", and counts although the pod does not select it (nodeAffinityPolicy is Ignore)"
		default:
			*sp.unusable = ""
			return ""
		}
	}
	return *sp.unusable
}

func (f skewed) details(t *trial, _ *kube.Node) []string {
	sp := f.spread
	domains := slices.SortedFunc(maps.Keys(sp.counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(sp.counts[a], sp.counts[b]), cmp.Compare(a, b))
	})
	for i, domain := range domains[:min(len(domains), 6)] {
		domains[i] = fmt.Sprintf("%s has %d", sp.domainText(t, domain), sp.counts[domain])
	}
	lines := []string{fmt.Sprintf("Pods with %s, by domain of the topologySpreadConstraints entry: %s.", t.selectorText(sp.term.selector), words.List(domains, 6))}
	revision := t.pod.Labels[patch.DeploymentHash]
	old := func(p placedPod) bool {
		return p.pod.Labels[patch.DeploymentHash] != revision && t.s.TopOwner(p.pod) == t.s.TopOwner(t.subject)
	}
	if slices.ContainsFunc(t.placed(sp.term), old) {
		lines = append(lines, "Replicas of other revisions count too, since matchLabelKeys does not list pod-template-hash.")
	}
	return lines
}

// noDomain is a node that lacks a constraint's topology label.
type noDomain struct {
	spread *spreadConstraint
}

func (noDomain) reason() reason { return reasonSpreadLabel }

func (f noDomain) alike() string { return "no " + f.spread.TopologyKey }

func (f noDomain) distance() int {
	if len(f.spread.counts) == 0 {
		return distanceCrowded
	}
	return distanceTooSmall
}

func (f noDomain) describe(t *trial, n *kube.Node) string {
	return "topologySpreadConstraints (DoNotSchedule) needs the node label " + f.spread.TopologyKey + ", " + t.missingTopology(n, f.spread.TopologyKey)
}

// missingTopology ends a sentence about a topologyKey that n lacks.
func (t *trial) missingTopology(n *kube.Node, key string) string {
	if _, known := slices.BinarySearch(t.labelKeys(), key); known {
		return "which " + n.Name + " lacks"
	}
	if meant, ok := t.meantTopology(key); ok {
		return "which no node has; probably " + meant + " was meant"
	}
	return "which no node has"
}

// meantTopology returns the label that a topologyKey, which no node has, is a typo of.
func (c *cluster) meantTopology(key string) (string, bool) {
	meant, ok := c.meantKeys[key]
	if !ok {
		if _, known := slices.BinarySearch(c.labelKeys(), key); !known {
			meant, _ = typo.Among(key, c.labelKeys(), typo.OfKey)
		}
		c.meantKeys[key] = meant
	}
	return meant, meant != ""
}
