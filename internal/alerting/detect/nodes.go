package detect

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/diagnose"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

var (
	pressures     = []string{"MemoryPressure", "DiskPressure", "PIDPressure"}
	leavingTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"}
)

func nodeProblems(s *kube.Snapshot) []Problem {
	var found []Problem
	for _, n := range s.Nodes() {
		flaps := diagnose.Flaps(s, n.Name, kube.FlapWindow)
		if !n.Ready() {
			p := nodeProblem(s, n, rules.NodeNotReady, diagnose.CodeOutage, notReadySince(n))
			p.diagnose = func(s *kube.Snapshot, o diagnose.Options) diagnose.Report {
				return diagnose.Outage(s, []*kube.Node{n}, o)
			}
			found = append(found, p)
		}
		if flaps >= 2 {
			found = append(found, nodeProblem(s, n, rules.NodeFlapping, diagnose.CodeFlapping, firstFlap(s, n)))
		}
		if names, since := pressureOn(n); len(names) > 0 {
			found = append(found, nodeProblem(s, n, rules.NodePressure, diagnose.CodePressure, since))
		}
	}
	return found
}

func nodeProblem(s *kube.Snapshot, n *kube.Node, signal string, code diagnose.Code, since time.Time) Problem {
	facts := nodeFacts(s, n)
	return Problem{
		About: n.Ref(), Since: since, Target: n.Name, Evident: !facts.Joining,
		Signal: rules.Signal{Kind: signal, Node: facts, Common: rules.Common{
			ObjectKind: string(kube.KindNode), Name: n.Name, NodeName: n.Name, Labels: n.Labels,
			Cause: string(code), Confidence: string(diagnose.Confirmed),
		}},
		alike: fmt.Sprint(signal, n.Name, n.Ready(), facts),
		diagnose: func(s *kube.Snapshot, o diagnose.Options) diagnose.Report {
			report, _ := diagnose.Node(s, n.Name, o) // fails only for a node that is not there
			return report
		},
	}
}

// Outage is the nodes of one incident as one problem, to explain them together.
func Outage(s *kube.Snapshot, names []string) (Problem, bool) {
	var nodes []*kube.Node
	for _, name := range names {
		if n := s.Node(name); n != nil && !n.Ready() {
			nodes = append(nodes, n)
		}
	}
	if len(nodes) == 0 {
		return Problem{}, false
	}
	return Problem{
		Target: nodes[0].Name,
		alike:  fmt.Sprint("outage", names, len(nodes)),
		diagnose: func(s *kube.Snapshot, o diagnose.Options) diagnose.Report {
			return diagnose.Outage(s, nodes, o)
		},
	}, true
}

func nodeFacts(s *kube.Snapshot, n *kube.Node) rules.NodeFacts {
	names, _ := pressureOn(n)
	return rules.NodeFacts{
		Zone:     cmp.Or(n.Labels[corev1.LabelTopologyZone], n.Labels[corev1.LabelFailureDomainBetaZone]),
		Silent:   n.Conditions.Get("Ready").Status == "Unknown",
		Cordoned: n.Unschedulable, Leaving: leaving(n), Joining: joining(s, n),
		Flaps: diagnose.Flaps(s, n.Name, kube.FlapWindow), Pressures: names, Pods: len(s.PodsOn(n.Name)),
	}
}

func leaving(n *kube.Node) bool {
	return !n.Deleting.IsZero() ||
		slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return slices.Contains(leavingTaints, t.Key) })
}

// joining tells a node that has never been ready: its condition is as it registered.
func joining(s *kube.Snapshot, n *kube.Node) bool {
	ready := n.Conditions.Get("Ready")
	return ready.Status == "" || ready.Reason == "NodeStatusNeverUpdated" ||
		ready.Status == "False" && ready.Since.Sub(n.Created) < 5*time.Second && len(s.Transitions(n.Name)) == 0
}

func notReadySince(n *kube.Node) time.Time {
	if since := n.Conditions.Get("Ready").Since; !since.IsZero() {
		return since
	}
	return n.Created
}

func firstFlap(s *kube.Snapshot, n *kube.Node) time.Time {
	for _, t := range s.Transitions(n.Name) {
		if t.Status != "True" && s.Now.Sub(t.At) <= kube.FlapWindow {
			return t.At
		}
	}
	return notReadySince(n)
}

func pressureOn(n *kube.Node) (names []string, since time.Time) {
	for _, c := range n.Conditions {
		if c.Status == "True" && slices.Contains(pressures, c.Type) {
			names = append(names, c.Type)
			if since.IsZero() || c.Since.Before(since) {
				since = c.Since
			}
		}
	}
	return names, since
}

// casualties maps each workload that has lost pods to a node that is down or was deleted.
type casualties map[kube.Ref][]loss

type loss struct {
	node string
	at   time.Time
}

func downNodes(s *kube.Snapshot) casualties {
	down := map[string]time.Time{}
	hit := casualties{}
	add := func(workload kube.Ref, node string) {
		if l := (loss{node, down[node]}); !slices.Contains(hit[workload], l) {
			hit[workload] = append(hit[workload], l)
		}
	}
	for _, n := range s.Nodes() {
		if !n.Ready() {
			down[n.Name] = notReadySince(n)
			for _, p := range s.PodsOn(n.Name) {
				add(s.TopOwner(p), n.Name)
			}
		}
	}
	if len(down) > 0 {
		for _, d := range s.Departures(0) {
			if since, ok := down[d.Pod.NodeName]; ok && !d.At.Before(since) {
				add(d.Workload, d.Pod.NodeName)
			}
		}
	}
	return hit
}

// blame returns the node that went down, with pods of the workload, before its trouble began.
func (c casualties) blame(workload kube.Ref, since time.Time) string {
	for _, l := range c[workload] {
		if !since.Before(l.at) {
			return l.node
		}
	}
	return ""
}
