package whatif

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/deletion"
	"k8sdiag/internal/checks/drain"
	"k8sdiag/internal/checks/fleet"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// CanDrain says what `kubectl drain --ignore-daemonsets --delete-emptydir-data --force` would do to the nodes, of which there is at least one.
func CanDrain(ctx context.Context, s *kube.Snapshot, nodes []*kube.Node, o report.Options) report.Report {
	names := fleet.Names(nodes)
	about, what := nodes[0].Ref(), "node "+names[0]
	if len(nodes) > 1 {
		about, what = kube.Ref{Kind: report.KindNodeGroup, Name: strings.Join(names, ",")}, "nodes "+words.List(names, 3)
	}
	f := newForecast(ctx, s, about, o)
	report.AdmitGaps(&f.r, s, kube.KindPodDisruptionBudget)
	f.drained = map[string]bool{}
	var evicted []*kube.Pod
	for _, n := range nodes {
		f.drained[n.Name] = true
		f.draft.SetNode(cordoned(n))
		pods := slices.DeleteFunc(slices.Clone(s.PodsOn(n.Name)), inspect.BelongsToNode)
		f.checkEnding(n, pods)
		evicted = append(evicted, slices.DeleteFunc(pods, (*kube.Pod).Finished)...)
	}
	fates := f.replace(evicted)
	held := map[kube.Ref]bool{}
	for _, hold := range drain.Foresee(ctx, s, evicted, func(p *kube.Pod) bool { return fates[p] == "" }, o) {
		f.object(hold.Answer, &hold.Explanation)
		held[hold.Budget] = true
	}
	if lacking := f.place(f.rollouts); len(lacking) > 0 {
		f.checkLaterHolds(evicted, fates, lacking, held)
	}
	f.warnOfLosses(inspect.LivePods(evicted), fates)

	return f.conclude(what, "be drained", f.whyDrainWorks())
}

// checkLaterHolds notes the budgets, other than those held already, that would stop the drain once replacements are left Pending.
func (f *forecast) checkLaterHolds(evicted []*kube.Pod, fates map[*kube.Pod]string, lacking map[kube.Ref]int, held map[kube.Ref]bool) {
	back := map[*kube.Pod]bool{}
	for _, p := range inspect.LivePods(evicted) {
		if owner := f.s.TopOwner(p); fates[p] == "" {
			back[p], lacking[owner] = lacking[owner] <= 0, lacking[owner]-1
		}
	}
	for _, hold := range drain.Foresee(f.ctx, f.s, evicted, func(p *kube.Pod) bool { return back[p] }, f.o) {
		if hold.Answer == report.No && !held[hold.Budget] {
			f.object(report.No, report.Because(report.CodeDrainBlocked, "%s would then hold up the drain, waiting for a replacement that gets no node", f.o.Name(hold.Budget)))
		}
	}
}

func (f *forecast) whyDrainWorks() string {
	budgets := ""
	if f.s.Covers(kube.KindPodDisruptionBudget) {
		budgets = "no budget is in the way, and "
	}
	switch pods := toPlace(f.rollouts); {
	case !f.s.Covers(kube.KindPod):
		return "the dump shows no pod at all"
	case pods == 0:
		return "no pod needs another node"
	case pods == 1:
		return budgets + "the pod that moves fits on another node"
	default:
		return fmt.Sprintf("%sthe %d pods that move fit on the other nodes together", budgets, pods)
	}
}

func cordoned(n *kube.Node) *kube.Node {
	closed := *n
	if closed.Unschedulable = true; !n.Unschedulable {
		closed.Taints = append(slices.Clip(n.Taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return &closed
}

// checkEnding notes the pods for whose end kubectl would wait in vain.
func (f *forecast) checkEnding(n *kube.Node, pods []*kube.Pod) {
	if running := slices.DeleteFunc(slices.Clone(pods), (*kube.Pod).Finished); inspect.Unreachable(n) && len(running) > 0 {
		e := report.Because(deletion.CodeStuck, "the kubelet of %s does not report, so the drain would wait for ever for %s to stop", n.Name, words.Count(len(running), "pod"))
		e.Detail = deletion.DetailDeadNode
		f.object(report.No, e.Advise("Bring the node back or, once you know that the machine is off, delete the Node. Ask what happened to it.", "k8sdiag node "+report.ShellQuote(n.Name)))
		return
	}
	for _, p := range pods {
		if f.stuck(p) {
			e := report.Because(deletion.CodeStuck, "%s on %s is stuck Terminating, and the drain would wait for it", f.o.Name(p.Ref()), n.Name)
			if f.o.Sees(p.Namespace) {
				e.Advise("Ask what holds the pod.", "k8sdiag explain "+report.ShellQuote(report.Target(p.Ref())))
			}
			f.object(report.No, e)
		}
	}
}

// replace gives each pod a rollout. It says why, for those that would not come back.
func (f *forecast) replace(evicted []*kube.Pod) (fates map[*kube.Pod]string) {
	fates = map[*kube.Pod]string{}
	alike, revisions := map[string]*scheduling.Rollout{}, map[kube.Ref]int{}
	leaving := func(p *kube.Pod) { f.rollouts = append(f.rollouts, &scheduling.Rollout{Old: []*kube.Pod{p}}) }
	for _, p := range evicted {
		controller, key := inspect.Controller(p.Meta), scheduling.Likeness(p)
		owner := f.s.Workload(controller)
		// Only a StatefulSet waits for a pod to be gone before it replaces it.
		replaced := !p.Deleting.IsZero() && controller.Kind != kube.KindStatefulSet
		if fates[p] = f.whyNoSuccessor(p, owner); fates[p] != "" || replaced || pinned(owner) {
			leaving(p)
			continue
		}
		if alike[key] == nil {
			revisions[controller]++
			next := f.successor(p, owner, revisions[controller])
			if next == nil {
				leaving(p)
				continue
			}
			alike[key] = &scheduling.Rollout{Pod: next}
			f.rollouts = append(f.rollouts, alike[key])
		}
		r := alike[key]
		r.Old, r.Replicas, r.Unavailable = append(r.Old, p), r.Replicas+1, r.Unavailable+1
	}
	return fates
}

func pinned(owner *kube.Workload) bool { return owner != nil && owner.Template.Spec.NodeName != "" }

// whyNoSuccessor gives a clause, or "" if the pod's controller would make another.
func (f *forecast) whyNoSuccessor(p *kube.Pod, owner *kube.Workload) string {
	switch {
	case p.Owner == nil:
		return "it has no controller"
	case owner == nil && slices.Contains([]kube.Kind{kube.KindReplicaSet, kube.KindStatefulSet, kube.KindJob}, p.Owner.Kind):
		report.AdmitGaps(&f.r, f.s, p.Owner.Kind)
	case owner == nil && p.Spec.RestartPolicy == corev1.RestartPolicyNever:
		return "it runs once, and it is up to its " + string(p.Owner.Kind) + " to try again"
	case owner == nil && f.o.Sees(p.Namespace):
		f.admit(p.Owner.Kind, "whether a "+string(p.Owner.Kind)+" replaces its pods, and with the same spec")
	case owner == nil:
	case owner.Job != nil && f.failsJob(owner):
		return "its Job has no retry left, and fails"
	}
	if earlier := f.awaited(p); earlier != nil {
		return "its StatefulSet waits for " + earlier.Name + " to be ready first"
	}
	return ""
}

// awaited returns an earlier pod that keeps p's StatefulSet from replacing it, or nil.
func (f *forecast) awaited(p *kube.Pod) *kube.Pod {
	owner := f.s.Workload(inspect.Controller(p.Meta))
	if owner == nil || owner.StatefulSet == nil || !inOrder(owner) {
		return nil
	}
	ordinal, _ := inspect.Ordinal(p.Name)
	for _, other := range f.s.PodsOf(owner.Ref()) {
		if other.Ready() || f.drained[other.NodeName] {
			continue
		} else if before, _ := inspect.Ordinal(other.Name); before < ordinal {
			return other
		}
	}
	return nil
}

// failsJob reports whether the evictions use up a Job's retries, or its policy takes one for a failure.
func (f *forecast) failsJob(job *kube.Workload) bool {
	spec, failed := job.Job.Spec, int(job.Job.Status.Failed)
	for _, rule := range cmp.Or(spec.PodFailurePolicy, &batchv1.PodFailurePolicy{}).Rules {
		disruption := slices.ContainsFunc(rule.OnPodConditions, func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool { return c.Type == corev1.DisruptionTarget })
		if disruption && rule.Action != batchv1.PodFailurePolicyActionCount {
			return rule.Action != batchv1.PodFailurePolicyActionIgnore
		}
	}
	for _, p := range inspect.LivePods(f.s.PodsOf(job.Ref())) {
		failed += inspect.OneIf(f.drained[p.NodeName])
	}
	return spec.BackoffLimit != nil && failed > int(*spec.BackoffLimit)
}

// successor is the pod that the controller would make, from the template as it is now.
func (f *forecast) successor(p *kube.Pod, owner *kube.Workload, revision int) *kube.Pod {
	next := p
	if target := patch.TargetOf(f.s, p); owner != nil && target.Stale && target.Workload == owner && !inspect.BelowPartition(owner, p) {
		next = target.Successor(p, &p.Spec.PodSpec)
	}
	meta := kube.Meta{Namespace: p.Namespace, Name: p.Name, Labels: next.Labels, Owner: p.Owner}
	if p.Owner.Kind != kube.KindStatefulSet {
		meta.Name = p.Owner.Name + "-new" + strings.Repeat("+", revision-1)
	}
	return f.newPod(meta, &next.Spec.PodSpec)
}
