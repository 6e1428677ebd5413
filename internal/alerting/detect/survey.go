package detect

import (
	"fmt"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// survey holds the problems that no index points at. Finding them takes a walk
// over the workloads and nodes, so a large cluster is walked less often.
type survey struct {
	taken time.Time
	found []Problem
}

func (v *survey) problems(s *kube.Snapshot, o diagnose.Options, down casualties) []Problem {
	every := min(max(time.Duration(len(s.Nodes()))*20*time.Millisecond, time.Second), time.Minute)
	if !v.taken.IsZero() && s.Now.Sub(v.taken) < every {
		return v.found
	}
	v.taken, v.found = s.Now, nil
	for _, drain := range diagnose.BlockedDrains(s, o) {
		if n := s.Node(drain.Node); n != nil {
			v.found = append(v.found, drainProblem(s, n, drain))
		}
	}
	for _, stuck := range diagnose.StuckWorkloads(s) {
		p := workloadProblem(s, stuck.Ref, stuck.Since)
		p.BecauseOf, p.Undecided = down.blame(stuck.Ref, stuck.Since), Unseen(s, stuck.Ref) && s.Live
		v.found = append(v.found, p)
	}
	for _, pod := range diagnose.Misplaced(s) {
		p := podProblem(s, pod, rules.PodMisplaced, diagnose.Placement)
		p.Since = pod.Created
		v.found = append(v.found, p)
	}
	return v.found
}

func drainProblem(s *kube.Snapshot, n *kube.Node, drain diagnose.BlockedDrain) Problem {
	p := nodeProblem(s, n, rules.DrainBlocked, diagnose.CodeDrainBlocked, drain.Since)
	p.Signal.Confidence, p.Evident = string(drain.Report.Cause().Confidence), false
	p.diagnose = func(s *kube.Snapshot, o diagnose.Options) diagnose.Report {
		if o.Visible == nil {
			return drain.Report
		}
		for _, confined := range diagnose.BlockedDrains(s, o) {
			if confined.Node == n.Name {
				return confined.Report
			}
		}
		return diagnose.Report{Summary: "The drain of " + n.Name + " is blocked."}
	}
	return p
}

func workloadProblem(s *kube.Snapshot, ref kube.Ref, since time.Time) Problem {
	common := rules.Common{
		ObjectKind: string(ref.Kind), Namespace: ref.Namespace, Name: ref.Name,
		Workload: ref.Name, WorkloadKind: string(ref.Kind),
	}
	var generation int64
	if w := s.Workload(ref); w != nil {
		common.Labels, generation = w.Labels, w.Generation
	}
	return Problem{
		Signal: rules.Signal{Kind: rules.WorkloadProblem, Common: common},
		About:  ref, Since: since, Target: kindTarget(ref),
		alike:    fmt.Sprint(rules.WorkloadProblem, ref, generation),
		diagnose: func(s *kube.Snapshot, o diagnose.Options) diagnose.Report { return diagnose.Workload(s, ref, o) },
	}
}
