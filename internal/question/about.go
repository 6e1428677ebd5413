package question

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/diagnose"
	"k8sdiag/kube"
)

// preference picks, among a workload's pods, those that a question is likely to mean.
type preference func(context.Context, *kube.Snapshot) func(*kube.Pod) bool

func pendingPods(context.Context, *kube.Snapshot) func(*kube.Pod) bool {
	return func(p *kube.Pod) bool { return p.Phase == corev1.PodPending || p.Phase == "" }
}

func misplacedPods(ctx context.Context, s *kube.Snapshot) func(*kube.Pod) bool {
	misplaced := diagnose.Misplaced(s)
	return func(p *kube.Pod) bool { return slices.Contains(misplaced, p) }
}

func troubledPods(context.Context, *kube.Snapshot) func(*kube.Pod) bool {
	return func(p *kube.Pod) bool {
		return !p.Ready() && !p.Finished() || slices.ContainsFunc(p.Containers, func(c kube.ContainerStatus) bool { return c.Restarts > 0 })
	}
}

type podCheck func(*kube.Snapshot, *kube.Pod, diagnose.Options) diagnose.Report

func aboutPod(prefer preference, check podCheck) func(context.Context, *kube.Snapshot, Question) (diagnose.Report, error) {
	return func(ctx context.Context, s *kube.Snapshot, q Question) (diagnose.Report, error) {
		pod, err := diagnose.FindPod(s, q.Target, q.Namespace, prefer(ctx, s), q.Options)
		if err != nil {
			return diagnose.Report{}, err
		}
		return check(s, pod, q.Options), nil
	}
}

func aboutEviction(ctx context.Context, s *kube.Snapshot, q Question) (diagnose.Report, error) {
	ref, err := diagnose.FindEvicted(s, q.Target, q.Namespace, q.Options)
	if err != nil {
		return diagnose.Report{}, err
	}
	return diagnose.Evicted(s, ref.Namespace, ref.Name, q.Options)
}

func aboutWorkload(ctx context.Context, s *kube.Snapshot, q Question) (diagnose.Report, error) {
	ref, err := diagnose.FindWorkload(s, q.Target, q.Namespace, q.Options)
	if err != nil {
		return diagnose.Report{}, err
	}
	return diagnose.Workload(s, ref, q.Options), nil
}

func aboutNode(ctx context.Context, s *kube.Snapshot, q Question) (diagnose.Report, error) {
	name, err := findNode(s, q)
	if err != nil {
		return diagnose.Report{}, err
	}
	return diagnose.Node(s, name, q.Options)
}

// AboutObservation answers reconcile from the writes that were seen, also after the watch was interrupted.
func AboutObservation(ctx context.Context, seen kube.Observation, q Question) diagnose.Report {
	ctx = context.WithoutCancel(ctx)
	return q.OnPanic.Report(seen.Cluster, seen.Target, func() diagnose.Report { return diagnose.Reconcile(seen, q.Options) })
}

// findNode also knows the nodes that were deleted lately.
func findNode(s *kube.Snapshot, q Question) (string, error) {
	if _, _, deleted := s.DeletedNode(q.Target); deleted {
		return q.Target, nil
	}
	node, err := diagnose.FindNode(s, q.Target)
	if err != nil {
		return "", err
	}
	return node.Name, nil
}

// pendingWorkloads explains the oldest pending pod of each workload, the longest waiting first.
func pendingWorkloads(ctx context.Context, s *kube.Snapshot, q Question) (reports []diagnose.Report, err error) {
	if !s.Covers(kube.KindPod) {
		return nil, errNoPods(s)
	}
	pending := slices.Clone(s.PendingPods())
	slices.SortStableFunc(pending, func(a, b *kube.Pod) int { return a.Created.Compare(b.Created) })
	seen := map[kube.Ref]bool{}
	for _, pod := range pending {
		if owner := s.TopOwner(pod); ctx.Err() == nil && q.includes(pod.Namespace) && pod.Deleting.IsZero() && !seen[owner] {
			if seen[owner] = true; len(reports) == mostReports {
				return append(reports, tooMany(s)), nil
			}
			reports = append(reports, q.OnPanic.Report(s.Cluster, pod.Ref(), func() diagnose.Report { return diagnose.Pending(s, pod, q.Options) }))
		}
	}
	return reports, nil
}
