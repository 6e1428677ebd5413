package detect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/controlplane"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/placement"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// ownDiagnoses is how many replicas with the same status get a diagnosis each, since their logs and nodes may differ.
const ownDiagnoses = 3

// podProblems gives one problem for each pod in trouble, the oldest pods first.
func podProblems(ctx context.Context, in search) (found []Problem) {
	s, crashSince := in.snapshot, map[string]time.Time{}
	found = in.spare
	for _, pod := range s.TroubledPods() {
		if !pod.Deleting.IsZero() {
			continue
		}
		var p Problem
		switch c, looping := inspect.Crashing(pod, s.Now, !in.crashSince[pod.UID].IsZero()); {
		case looping:
			p = podProblem(s, pod, rules.PodCrashing, probes.Probes)
			// A loop has no timestamp of its own: each of them moves with every restart.
			if p.Since = in.crashSince[pod.UID]; p.Since.IsZero() {
				p.Since = loopStart(pod, c, s.Now)
			}
			crashSince[pod.UID] = p.Since
			p.Crashed, p.Evident, p.Signal.Pod.Retrying = c.Name, true, crashIsRetry(s, pod, c)
			p.alike += c.Name + inspect.Ending(c)
		case pod.Phase == corev1.PodPending:
			p = pendingProblem(s, pod, in.losses)
		case pod.Phase == corev1.PodRunning && !pod.Ready() && (pod.Owner == nil || pod.Owner.Kind != kube.KindJob):
			p = podProblem(s, pod, rules.PodUnready, probes.Probes)
			p.Since = cmp.Or(pod.Conditions.Get("Ready").Since, pod.Created)
		default:
			continue
		}
		// Nobody updates the pods of a node that is away, and its own incident covers them. So does that of a stopped control plane.
		if n := s.Node(pod.NodeName); n != nil && !n.Ready() && !p.breaksNode(s, n) || controlplane.StoppedWith(ctx, s, pod) {
			p.Undecided = true
		} else if n != nil && p.Crashed == "" && n.Conditions.Get("Ready").Since.After(p.Since) {
			// Its kubelet has had only since its return to start the pod, or to report on it.
			p.Since = n.Conditions.Get("Ready").Since
		}
		found = append(found, p)
	}
	in.crashSince = crashSince
	// A problem is too large to pass to a comparison by value.
	sort.Slice(found, func(i, j int) bool {
		return cmp.Or(found[i].Since.Compare(found[j].Since), cmp.Compare(found[i].Target, found[j].Target)) < 0
	})
	replicas := map[string]int{}
	for i := range found {
		if p := &found[i]; p.Signal.Pod.Scheduled {
			p.replicas = p.alike
			if replicas[p.alike]++; replicas[p.alike] > 1 && replicas[p.alike] <= ownDiagnoses {
				p.alike += p.Target
			}
		}
	}
	return found
}

func misplacedPods(ctx context.Context, in search) (found []Problem) {
	for _, pod := range placement.Misplaced(ctx, in.snapshot) {
		p := podProblem(in.snapshot, pod, rules.PodMisplaced, placement.Placement)
		p.Since = pod.Created
		found = append(found, p)
	}
	return found
}

func podProblem(s *kube.Snapshot, pod *kube.Pod, signal string, ask func(context.Context, *kube.Snapshot, *kube.Pod, report.Options) report.Report) Problem {
	owner := s.TopOwner(pod)
	return Problem{
		Signal: podSignal(signal, pod, owner), About: owner, Target: target(pod.Ref()),
		// Replicas share their spec, so its address tells them from other revisions.
		alike: fmt.Sprintf("%s %s %p ", signal, owner, pod.Spec),
		diagnose: func(ctx context.Context, s *kube.Snapshot, o report.Options) report.Report {
			return ask(ctx, s, pod, o)
		},
	}
}

func podSignal(signal string, pod *kube.Pod, owner kube.Ref) rules.Signal {
	facts := rules.PodFacts{Scheduled: pod.NodeName != ""}
	if pod.Spec.Priority != nil {
		facts.Priority = int(*pod.Spec.Priority)
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		facts.Restarts += int(c.Restarts)
	}
	return rules.Signal{Kind: signal, Pod: facts, Common: rules.Common{
		ObjectKind: string(kube.KindPod), Namespace: pod.Namespace, Name: pod.Name, NodeName: pod.NodeName,
		Workload: owner.Name, WorkloadKind: string(owner.Kind), Labels: pod.Labels,
	}}
}

func pendingProblem(s *kube.Snapshot, pod *kube.Pod, down losses) Problem {
	p := podProblem(s, pod, rules.PodPending, scheduling.Pending)
	scheduled := pod.Conditions.Get("PodScheduled")
	if pod.NodeName == "" {
		p.Since, p.Evident = pod.Created, scheduled.Reason == corev1.PodReasonUnschedulable
		p.BecauseOf = down.blame(p.About, pod.Created)
		p.alike += scheduled.Message + pod.NominatedNode
		return p
	}
	// The wait starts again on the node: a pod that queued for an hour still has an image to pull.
	p.Since = cmp.Or(scheduled.Since, pod.Created)
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if c.Waiting != nil && c.Waiting.Reason != "ContainerCreating" && c.Waiting.Reason != "PodInitializing" {
			p.Evident = true
			p.alike += c.Name + inspect.Ending(c)
		}
	}
	p.alike += "bound"
	return p
}

// loopStart is the earliest time that the pod's status shows the loop.
func loopStart(pod *kube.Pod, c kube.ContainerStatus, now time.Time) time.Time {
	start := now
	if ready := pod.Conditions.Get("Ready"); ready.Status == "False" && !ready.Since.IsZero() {
		start = ready.Since
	}
	if c.LastRun != nil && c.LastRun.Finished.Unix() > 0 && c.LastRun.Finished.Before(start) {
		start = c.LastRun.Finished
	}
	return start
}
