package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// failure is one reason why a pod does not fit a node: a struct of facts,
// put into words only if somebody is shown it.
type failure interface {
	reason() reason
	// alike is equal for failures that may share a line of the answer.
	alike() string
	// distance says how far the failure puts the node from what the pod's author meant.
	distance() int
	// describe gives a clause that starts in lower case. n is nil for a failure of the whole pod.
	describe(t *trial, n *kube.Node) string
	// remedies lists edits, any one of which should clear the failure.
	remedies(t *trial, n *kube.Node) []patch.Edit
}

// detailer is a failure with further evidence, too costly to gather for every node.
type detailer interface {
	details(t *trial, n *kube.Node) []string
}

// Distances. A node that is merely full is closer than one kept for others,
// and that is closer than one which the pod itself rules out.
const (
	distanceTypo         = 1
	distanceCrowded      = 4
	distanceRequested    = 6
	distanceTooSmall     = 15
	distanceDedicated    = 30
	distanceControlPlane = 60
	distanceOtherZone    = 90
	distanceUnwanted     = 100
	distanceClosed       = 250
	distancePinned       = 10000
	distanceDrained      = 100000
)

// podDelta holds pods to count as added to or removed from the node being checked.
type podDelta struct {
	added, removed []*kube.Pod
}

// filter appends all that it holds against a node.
type filter func(n *kube.Node, d podDelta, out []failure) []failure

// overrides holds objects that stand in for the cluster's while a fix is tried.
type overrides struct {
	nodes  map[string]*kube.Node
	claims map[string]*corev1.PersistentVolumeClaim
}

// trial holds one pod against the cluster, as one scheduling cycle does.
type trial struct {
	*cluster
	pod    *kube.Pod
	whatIf overrides
	nodes  []*kube.Node

	wanted  *nodeRequirements
	filters []filter
	// These are the parts of the filters that the placing of other pods has a bearing on.
	resources []corev1.ResourceName
	spread    []*spreadConstraint
	affinity  *podAffinity
	delayed   []*delayedClaim
	// podWide holds failures that no choice of node can help.
	podWide []failure
	// unchecked says what the snapshot lacks, so that no fix counts as checked.
	// remarks says what it lacks that rarely matters.
	unchecked, remarks []unseen

	// These are filled on first use.
	demands          map[corev1.ResourceName]*resourceDemand
	controlPlaneOnly *bool
}

func (c *cluster) try(pod *kube.Pod, whatIf overrides) *trial {
	t := &trial{cluster: c, pod: pod, whatIf: whatIf, nodes: c.s.Nodes()}
	if len(whatIf.nodes) > 0 {
		t.nodes = slices.Clone(t.nodes)
		for i, n := range t.nodes {
			t.nodes[i] = t.node(n)
		}
	}
	t.wanted = newNodeRequirements(t)
	t.checkGates()
	t.checkSchedulerName()
	claims := t.checkClaims()
	// The order is that of the scheduler's default profile.
	t.filters = slices.DeleteFunc([]filter{
		t.pinFilter(), t.cordonFilter(), t.taintFilter(), t.selectorFilter(),
		t.portFilter(), t.resourceFilter(),
		t.exclusiveVolumeFilter(claims), t.attachFilter(claims), t.bindingFilter(claims), t.volumeZoneFilter(claims),
		t.spreadFilter(), t.affinityFilter(), t.antiAffinityFilter(), t.repelledFilter(),
		t.deviceFilter(),
	}, func(f filter) bool { return f == nil })
	return t
}

// node returns n as the trial sees it.
func (t *trial) node(n *kube.Node) *kube.Node {
	if changed := t.whatIf.nodes[n.Name]; changed != nil {
		return changed
	}
	return n
}

// failures lists all that keeps the pod off n, once the removed pods have left it.
func (t *trial) failures(n *kube.Node, removed ...*kube.Pod) []failure {
	nominated := t.nominated(n)
	out := slices.Clone(t.podWide)
	for _, filter := range t.filters {
		out = filter(n, podDelta{nominated, removed}, out)
	}
	// A nominated pod may never arrive, so it can block but cannot satisfy an affinity.
	isAffinity := func(f failure) bool { return f.reason() == reasonAffinity }
	if len(nominated) > 0 && !slices.ContainsFunc(out, isAffinity) {
		for _, filter := range t.filters {
			for _, f := range filter(n, podDelta{removed: removed}, nil) {
				if isAffinity(f) {
					out = append(out, f)
				}
			}
		}
	}
	return out
}

// fits is a quicker len(t.failures(n)) == 0.
func (t *trial) fits(n *kube.Node) bool {
	if len(t.podWide) > 0 {
		return false
	}
	if len(t.s.NominatedTo(n.Name)) > 0 {
		return len(t.failures(n)) == 0
	}
	for _, filter := range t.filters {
		if len(filter(n, podDelta{}, nil)) > 0 {
			return false
		}
	}
	return true
}

func (t *trial) fitting() []string {
	var names []string
	for _, n := range t.nodes {
		if t.ctx.Err() != nil {
			break
		}
		if t.fits(n) {
			names = append(names, n.Name)
		}
	}
	return names
}

// nominated returns the pods for which the scheduler keeps room on n against this pod.
func (t *trial) nominated(n *kube.Node) []*kube.Pod {
	var pods []*kube.Pod
	for _, p := range t.s.NominatedTo(n.Name) {
		if p.NodeName == "" && !t.isSubject(p) && priority(p) >= priority(t.pod) {
			pods = append(pods, p)
		}
	}
	return pods
}

// unseen is a gap with its wording.
type unseen struct {
	gap  report.Gap
	text string
}

func (t *trial) missing(what string, kind kube.Kind) unseen {
	return unseen{report.KindGap(t.s, kind), what + ": " + t.s.Gap(kind)}
}

func (t *trial) notChecked(what string, kind kube.Kind) {
	if u := t.missing(what, kind); !slices.Contains(t.unchecked, u) {
		t.unchecked = append(t.unchecked, u)
	}
}

func (t *trial) blockers(n *kube.Node, failures []failure) []report.Blocker {
	blockers := make([]report.Blocker, len(failures))
	for i, f := range failures {
		r := f.reason()
		blockers[i] = report.Blocker{Code: r.code, Message: f.describe(t, n), Reason: r.text}
	}
	return blockers
}

func priority(p *kube.Pod) int32 {
	if p.Spec.Priority == nil {
		return 0
	}
	return *p.Spec.Priority
}
