package diagnose

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// schedFailure is one reason why a pod does not fit a node: a struct of facts,
// put into words only if somebody is shown it.
type schedFailure interface {
	reason() schedReason
	// alike is equal for failures that may share a line of the answer.
	alike() string
	// distance says how far the failure puts the node from what the pod's author meant.
	distance() int
	// describe gives a clause that starts in lower case. n is nil for a failure of the whole pod.
	describe(t *schedTrial, n *kube.Node) string
	// remedies lists edits, any one of which should clear the failure.
	remedies(t *schedTrial, n *kube.Node) []fixEdit
}

// schedDetailer is a failure with further evidence, too costly to gather for every node.
type schedDetailer interface {
	details(t *schedTrial, n *kube.Node) []string
}

// Distances. A node that is merely full is closer than one kept for others,
// and that is closer than one which the pod itself rules out.
const (
	schedSlip         = 1
	schedCrowded      = 4
	schedInvited      = 6
	schedTooSmall     = 15
	schedDedicated    = 30
	schedControlPlane = 60
	schedOtherZone    = 90
	schedUnwanted     = 100
	schedPinnedAway   = 10000
)

// schedDelta holds pods to count as added to or removed from the node being checked.
type schedDelta struct {
	added, removed []*kube.Pod
}

// schedFilter appends all that it holds against a node.
type schedFilter func(n *kube.Node, d schedDelta, out []schedFailure) []schedFailure

// schedWhatIf holds objects that stand in for the cluster's while a fix is tried.
type schedWhatIf struct {
	nodes  map[string]*kube.Node
	claims map[string]*corev1.PersistentVolumeClaim
}

// schedTrial holds one pod against the cluster, as one scheduling cycle does.
type schedTrial struct {
	*schedCluster
	pod    *kube.Pod
	whatIf schedWhatIf
	nodes  []*kube.Node

	wanted  *schedNodeWishes
	filters []schedFilter
	// podWide holds failures that no choice of node can help.
	podWide []schedFailure
	// unchecked says what the snapshot lacks, so that no fix counts as checked.
	// remarks says what it lacks that rarely matters.
	unchecked, remarks []string

	// These are filled on first use.
	demands          map[corev1.ResourceName]*schedDemand
	controlPlaneOnly *bool
}

func (c *schedCluster) try(pod *kube.Pod, whatIf schedWhatIf) *schedTrial {
	t := &schedTrial{schedCluster: c, pod: pod, whatIf: whatIf, nodes: c.s.Nodes()}
	if len(whatIf.nodes) > 0 {
		t.nodes = slices.Clone(t.nodes)
		for i, n := range t.nodes {
			t.nodes[i] = t.node(n)
		}
	}
	t.wanted = newSchedNodeWishes(t)
	t.checkGates()
	t.checkSchedulerName()
	claims := t.checkClaims()
	// The order is that of the scheduler's default profile.
	t.filters = slices.DeleteFunc([]schedFilter{
		t.pinFilter(), t.cordonFilter(), t.taintFilter(), t.selectorFilter(),
		t.portFilter(), t.resourceFilter(),
		t.exclusiveVolumeFilter(claims), t.attachFilter(claims), t.bindingFilter(claims), t.volumeZoneFilter(claims),
		t.spreadFilter(), t.affinityFilter(), t.antiAffinityFilter(), t.repelledFilter(),
		t.deviceFilter(),
	}, func(f schedFilter) bool { return f == nil })
	return t
}

// node returns n as the trial sees it.
func (t *schedTrial) node(n *kube.Node) *kube.Node {
	if changed := t.whatIf.nodes[n.Name]; changed != nil {
		return changed
	}
	return n
}

// failures lists all that keeps the pod off n, once the removed pods have left it.
func (t *schedTrial) failures(n *kube.Node, removed ...*kube.Pod) []schedFailure {
	nominated := t.nominated(n)
	out := slices.Clone(t.podWide)
	for _, filter := range t.filters {
		out = filter(n, schedDelta{nominated, removed}, out)
	}
	// A nominated pod may never arrive, so it can block but cannot satisfy an affinity.
	isAffinity := func(f schedFailure) bool { return f.reason() == schedReasonAffinity }
	if len(nominated) > 0 && !slices.ContainsFunc(out, isAffinity) {
		for _, filter := range t.filters {
			for _, f := range filter(n, schedDelta{removed: removed}, nil) {
				if isAffinity(f) {
					out = append(out, f)
				}
			}
		}
	}
	return out
}

// fits is a quicker len(t.failures(n)) == 0.
func (t *schedTrial) fits(n *kube.Node) bool {
	if len(t.podWide) > 0 {
		return false
	}
	if len(t.s.NominatedTo(n.Name)) > 0 {
		return len(t.failures(n)) == 0
	}
	for _, filter := range t.filters {
		if len(filter(n, schedDelta{}, nil)) > 0 {
			return false
		}
	}
	return true
}

func (t *schedTrial) fitting() []string {
	var names []string
	for _, n := range t.nodes {
		if t.fits(n) {
			names = append(names, n.Name)
		}
	}
	return names
}

// nominated returns the pods for which the scheduler keeps room on n against this pod.
func (t *schedTrial) nominated(n *kube.Node) []*kube.Pod {
	var pods []*kube.Pod
	for _, p := range t.s.NominatedTo(n.Name) {
		if p.NodeName == "" && !t.isSubject(p) && schedPriority(p) >= schedPriority(t.pod) {
			pods = append(pods, p)
		}
	}
	return pods
}

func (t *schedTrial) notChecked(what string, kind kube.Kind) {
	line := what + ": " + t.s.Gap(kind)
	if !slices.Contains(t.unchecked, line) {
		t.unchecked = append(t.unchecked, line)
	}
}

func (t *schedTrial) blockers(n *kube.Node, failures []schedFailure) []Blocker {
	blockers := make([]Blocker, len(failures))
	for i, f := range failures {
		r := f.reason()
		blockers[i] = Blocker{Code: r.code, Message: f.describe(t, n), Reason: r.text}
	}
	return blockers
}

// nodeBlockers lists all that keeps the pod, which may be a made-up one, off one node.
func nodeBlockers(s *kube.Snapshot, p *kube.Pod, n *kube.Node, o Options) []Blocker {
	t := newSchedCluster(s, p, o).try(p, schedWhatIf{})
	return t.blockers(n, t.failures(n))
}

func schedPriority(p *kube.Pod) int32 {
	if p.Spec.Priority == nil {
		return 0
	}
	return *p.Spec.Priority
}
