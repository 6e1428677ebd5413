package question

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/app"
	"k8sdiag/internal/checks/change"
	"k8sdiag/internal/checks/eviction"
	"k8sdiag/internal/checks/impact"
	"k8sdiag/internal/checks/node"
	"k8sdiag/internal/checks/placement"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/checks/whatif"
	"k8sdiag/internal/question/find"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// preference picks, among a workload's pods, those that a question is likely to mean.
type preference func(context.Context, *kube.Snapshot) func(*kube.Pod) bool

func pendingPods(context.Context, *kube.Snapshot) func(*kube.Pod) bool {
	return func(p *kube.Pod) bool { return p.Phase == corev1.PodPending || p.Phase == "" }
}

func misplacedPods(ctx context.Context, s *kube.Snapshot) func(*kube.Pod) bool {
	misplaced := placement.Misplaced(ctx, s)
	return func(p *kube.Pod) bool { return slices.Contains(misplaced, p) }
}

func troubledPods(context.Context, *kube.Snapshot) func(*kube.Pod) bool {
	return func(p *kube.Pod) bool {
		return !p.Ready() && !p.Finished() || slices.ContainsFunc(p.Containers, func(c kube.ContainerStatus) bool { return c.Restarts > 0 })
	}
}

func aboutPod(prefer preference, check impact.PodCheck) func(context.Context, *kube.Snapshot, Question) (report.Report, error) {
	return func(ctx context.Context, s *kube.Snapshot, q Question) (report.Report, error) {
		if err := find.StillThere(ctx, s, q.target(), q.Options); err != nil {
			return report.Report{}, err
		}
		preferred := prefer(ctx, s)
		pod, err := find.Pod(ctx, s, q.target(), preferred, q.Options)
		if _, several := errors.AsType[*report.ChoiceError](err); several {
			replicas := slices.DeleteFunc(find.Replicas(s, q.target(), q.Options), func(p *kube.Pod) bool { return !preferred(p) })
			if trouble := probes.Troubles(ctx, s, replicas, q.Options); len(replicas) > 1 && len(trouble) == 1 && len(trouble[0].Pods) == len(replicas) {
				r := check(ctx, s, replicas[0], q.Options)
				report.AddLines(&r, "With the same cause", []string{words.Count(len(replicas)-1, "other pod") + " of " + s.TopOwner(replicas[0]).String()})
				return r, nil
			}
		}
		if err != nil {
			return report.Report{}, err
		}
		return check(ctx, s, pod, q.Options), nil
	}
}

func aboutEviction(ctx context.Context, s *kube.Snapshot, q Question) (report.Report, error) {
	if node, err := find.EvictedFrom(ctx, s, q.target()); err != nil {
		return report.Report{}, err
	} else if node != "" {
		return eviction.FromNode(ctx, s, node, q.Options), nil
	}
	ref, err := find.Evicted(ctx, s, q.target(), q.Options)
	if err != nil {
		return report.Report{}, err
	}
	return eviction.Evicted(ctx, s, ref.Namespace, ref.Name, q.Options)
}

func aboutWorkload(ctx context.Context, s *kube.Snapshot, q Question) (report.Report, error) {
	ref, err := find.Workload(ctx, s, q.target(), q.Options)
	if err != nil {
		return report.Report{}, err
	}
	return app.Workload(ctx, s, ref, q.Options), nil
}

func aboutNode(ctx context.Context, s *kube.Snapshot, q Question) (report.Report, error) {
	n, err := find.NodeEvenIfDeleted(ctx, s, q.target())
	if err != nil {
		return report.Report{}, err
	}
	return node.Node(ctx, s, n, q.Options), nil
}

func canDrain(ctx context.Context, s *kube.Snapshot, q Question) (report.Report, error) {
	nodes, err := find.Nodes(ctx, s, q.Target, q.Selector)
	if err != nil {
		return report.Report{}, err
	}
	return whatif.CanDrain(ctx, s, nodes, q.Options), nil
}

func canRun(ctx context.Context, s *kube.Snapshot, q Question) (report.Report, error) {
	return whatif.CanRun(ctx, s, q.Manifest, q.Options)
}

// AboutObservation answers reconcile from the writes that were seen, also after the watch was interrupted.
func AboutObservation(ctx context.Context, seen kube.Observation, q Question) report.Report {
	ctx = context.WithoutCancel(ctx)
	return q.OnPanic.Report(seen.Cluster, seen.Target, func() report.Report { return node.Reconcile(ctx, seen, q.Options) })
}

// pendingWorkloads explains the oldest pending pod of each workload, the longest waiting first.
func pendingWorkloads(ctx context.Context, s *kube.Snapshot, q Question) (reports []report.Report, err error) {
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
			reports = append(reports, q.OnPanic.Report(s.Cluster, pod.Ref(), func() report.Report { return impact.With(change.With(scheduling.Pending))(ctx, s, pod, q.Options) }))
		}
	}
	return reports, nil
}
