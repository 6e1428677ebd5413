package detect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/fleet"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/node"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

var (
	pressures     = []string{"MemoryPressure", "DiskPressure", "PIDPressure"}
	leavingTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"}
)

func nodeProblems(ctx context.Context, in search) (found []Problem) {
	s, absences := in.snapshot, map[string]absence{}
	left := sync.OnceValue(func() map[string][]kube.Departure { return departuresByNode(s) })
	shared := sync.OnceValue(func() *fleet.Survey {
		if in.Exhaustive {
			return fleet.NewSurvey(ctx, s, in.options)
		}
		unwaiting, _ := s.WithoutWaiting()
		return fleet.NewSurvey(ctx, unwaiting, in.options)
	})
	for _, n := range s.Nodes() {
		flaps := node.Flaps(ctx, s, n.Name, kube.FlapWindow)
		if !n.Ready() {
			p := nodeProblem(ctx, s, n, rules.NodeNotReady, report.CodeOutage, notReadySince(n))
			a := in.absenceOf(n, in.absences[n.Name], left)
			absences[n.Name] = a
			p.Signal.Node.Drained, p.Signal.Node.Announced, p.Signal.Node.Suffering = a.drained, a.announced, a.suffering
			p.diagnose = func(ctx context.Context, s *kube.Snapshot, o report.Options) report.Report {
				return node.Outage(ctx, s, []*kube.Node{n}, o)
			}
			if p.blamePlugin(s, n, in.options); p.Culprit.Name == "" {
				if cause := shared().CauseOf(n); cause != nil {
					p.blameShared(cause.Culprit)
				}
			}
			found = append(found, p)
		}
		if flaps >= 2 {
			p := nodeProblem(ctx, s, n, rules.NodeFlapping, report.CodeFlapping, firstFlap(s, n))
			if e, ok := node.ShortGrace(s, n); ok {
				p.setCause(e.Finding)
				p.Culprit, p.Signal.Culprit = e.Culprit, e.Culprit.Label()
			}
			found = append(found, p)
		}
		if names, since := pressureOn(n); len(names) > 0 {
			p := nodeProblem(ctx, s, n, rules.NodePressure, report.CodePressure, since)
			if culprit, ok := fleet.SharedPressure(s, n, names[0]); ok {
				p.blameShared(culprit)
			}
			found = append(found, p)
		}
		if since, unfit := fleet.Unfit(s, n); unfit {
			p := nodeProblem(ctx, s, n, rules.NodeUnfit, report.CodeNodeCondition, since)
			if cause := shared().CauseOf(n); cause != nil {
				p.Signal.Detail = string(cause.Detail)
				p.blameShared(cause.Culprit)
			}
			// A condition may pass by itself, as after a restart of the runtime.
			p.Evident, p.alike = false, p.alike+fmt.Sprint(inspect.BadConditions(n))
			found = append(found, p)
		}
	}
	in.absences = absences
	return found
}

func nodeProblem(ctx context.Context, s *kube.Snapshot, n *kube.Node, signal string, code report.Code, since time.Time) Problem {
	facts := nodeFacts(ctx, s, n)
	return Problem{
		About: n.Ref(), Since: since, Target: n.Name, Evident: !facts.Joining,
		Signal: rules.Signal{Kind: signal, Node: facts, Common: rules.Common{
			ObjectKind: string(kube.KindNode), Name: n.Name, NodeName: n.Name, Labels: n.Labels,
			Cause: string(code), Confidence: string(report.Confirmed),
		}},
		alike: fmt.Sprint(signal, n.Name, n.Ready(), facts),
		diagnose: func(ctx context.Context, s *kube.Snapshot, o report.Options) report.Report {
			return node.Trouble(ctx, s, cmp.Or(s.Node(n.Name), n), code, o)
		},
	}
}

// Outage is the nodes of one incident as one problem, to explain them together.
func Outage(s *kube.Snapshot, names []string) (Problem, bool) {
	var nodes []*kube.Node
	var down []string
	for _, name := range names {
		if n := s.Node(name); n != nil && !n.Ready() {
			nodes, down = append(nodes, n), append(down, name)
		}
	}
	if len(nodes) == 0 {
		return Problem{}, false
	}
	return Problem{
		Signal: rules.Signal{Kind: rules.NodeNotReady, Common: rules.Common{ObjectKind: string(kube.KindNode), Name: down[0]}},
		Target: down[0],
		alike:  fmt.Sprint("outage", down),
		diagnose: func(ctx context.Context, s *kube.Snapshot, o report.Options) report.Report {
			return node.Outage(ctx, s, nodes, o)
		},
	}, true
}

func nodeFacts(ctx context.Context, s *kube.Snapshot, n *kube.Node) rules.NodeFacts {
	names, _ := pressureOn(n)
	return rules.NodeFacts{
		Zone:     cmp.Or(n.Labels[corev1.LabelTopologyZone], n.Labels[corev1.LabelFailureDomainBetaZone]),
		Silent:   n.Conditions.Get("Ready").Status == "Unknown",
		Cordoned: n.Unschedulable, Leaving: leaving(n), Joining: joining(s, n),
		Flaps: node.Flaps(ctx, s, n.Name, kube.FlapWindow), Pressures: names, Pods: len(s.PodsOn(n.Name)),
	}
}

func leaving(n *kube.Node) bool {
	return !n.Deleting.IsZero() ||
		slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return slices.Contains(leavingTaints, t.Key) })
}

// joining reports whether a node has never been ready: its condition is unchanged since it registered.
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
