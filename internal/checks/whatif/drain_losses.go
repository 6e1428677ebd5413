package whatif

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// What a drain costs, though it works.
const (
	codeNotReplaced report.Code = "not-replaced"
	codeLocalData   report.Code = "local-data"
	codeDowntime    report.Code = "downtime"
	codeComesBack   report.Code = "returns-to-node"
)

func (f *forecast) warnOfLosses(evicted []*kube.Pod, fates map[*kube.Pod]string) {
	var lost, withData, returning []string
	var bare, awaited *kube.Pod
	unschedulable := &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	for _, p := range evicted {
		switch {
		case fates[p] != "":
			if lost = append(lost, f.podWith(p, fates[p])); f.o.Sees(p.Namespace) {
				awaited = cmp.Or(awaited, f.awaited(p))
			}
		case pinned(f.s.Workload(inspect.Controller(p.Meta))):
			returning = append(returning, f.podWith(p, "its template has a nodeName"))
		case inspect.Tolerates(p.Spec.Tolerations, unschedulable):
			returning = append(returning, f.podWith(p, "it tolerates the cordon"))
		}
		if volumes := localVolumes(p, f.s.Workload(inspect.Controller(p.Meta))); len(volumes) > 0 {
			withData = append(withData, f.podWith(p, words.List(volumes, 2)))
		}
		if p.Owner == nil && bare == nil && f.o.Sees(p.Namespace) {
			bare = p
		}
	}
	f.warnOfDowntime(evicted)
	e := f.warn(codeNotReplaced, lost, words.Count(len(lost), "pod")+" would not come back", "Not replaced")
	if awaited != nil {
		e.Advise("Get "+awaited.Name+" ready before the drain. Ask what is wrong with it.", "k8sdiag explain "+report.ShellQuote(report.Target(awaited.Ref())))
	}
	if bare != nil {
		e.Advise("Save the spec of each pod without a controller that is still needed, to create it again.", f.o.Kubectl(bare.Namespace, "get", "pod", bare.Name, "-o", "yaml"))
	}
	f.warn(codeLocalData, withData, words.Count(len(withData), "pod")+" would lose local data", "Data that does not move with its pod").
		Advise("Copy any local data that cannot be made again.")
	f.warn(codeComesBack, returning, words.Count(len(returning), "pod")+" may start on a drained node again", "Not kept off by a cordon")
}

func (f *forecast) podWith(p *kube.Pod, note string) string {
	if !f.o.Sees(p.Namespace) {
		return "a pod in another namespace"
	}
	return fmt.Sprintf("%s/%s (%s)", p.Namespace, p.Name, note)
}

// localVolumes names those that the pod can write to, and that the next one would find empty. owner may be nil.
func localVolumes(p *kube.Pod, owner *kube.Workload) (names []string) {
	for _, v := range p.Spec.Volumes {
		// What a webhook adds is a sidecar's scratch space.
		if owner != nil && !slices.ContainsFunc(owner.Template.Spec.Volumes, func(own corev1.Volume) bool { return own.Name == v.Name }) {
			continue
		}
		written := false
		for _, c := range inspect.Containers(&p.Spec.PodSpec) {
			written = written || slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name && !m.ReadOnly })
		}
		switch {
		case v.EmptyDir != nil:
			names = append(names, "emptyDir "+v.Name)
		case v.Ephemeral != nil:
			names = append(names, "ephemeral volume "+v.Name)
		case v.HostPath != nil && written && (v.HostPath.Type == nil || *v.HostPath.Type != corev1.HostPathSocket):
			names = append(names, "hostPath "+v.HostPath.Path)
		}
	}
	return names
}

// warnOfDowntime finds the workloads whose ready pods are all evicted, with no budget to make the drain wait for the first replacement.
func (f *forecast) warnOfDowntime(evicted []*kube.Pod) {
	var names []string
	var fixes []report.Fix
	seen := map[kube.Ref]bool{}
	for _, p := range evicted {
		owner := f.s.TopOwner(p)
		if seen[owner] || !p.Ready() || p.Owner == nil || p.Spec.RestartPolicy == corev1.RestartPolicyNever || p.Owner.Kind == kube.KindJob {
			continue
		}
		seen[owner] = true
		pods := inspect.PodsUnder(f.s, owner)
		if len(pods) == 0 {
			pods = f.s.PodsOf(inspect.Controller(p.Meta))
		}
		ready := slices.DeleteFunc(inspect.LivePods(pods), func(q *kube.Pod) bool { return !q.Ready() })
		// A budget that allows fewer evictions than there are ready pods keeps one up, even if it covers others too.
		if slices.ContainsFunc(ready, func(q *kube.Pod) bool { return !f.drained[q.NodeName] }) ||
			slices.ContainsFunc(inspect.Budgets(f.s, p), func(b *policyv1.PodDisruptionBudget) bool { return int(b.Status.DisruptionsAllowed) < len(ready) }) {
			continue
		}
		names = append(names, f.o.Name(owner))
		if w := f.s.Workload(owner); len(fixes) == 0 && len(names) <= 3 && f.o.Sees(owner.Namespace) && w != nil && w.Deployment != nil && f.restartsGently(w, p, pods) {
			fix := patch.Restart(f.s, owner, "To keep "+owner.String()+" up, cordon first and restart it, which starts a new pod before it stops an old one. Drain when that is done.", f.o)
			if len(f.drained) <= maxNames && len(fix.Commands) > 0 {
				fix.Commands = slices.Insert(fix.Commands, 0, f.o.Kubectl("", append([]string{"cordon"}, slices.Sorted(maps.Keys(f.drained))...)...))
			} else {
				fix.Commands = []string{}
			}
			fixes = append(fixes, fix)
		}
	}
	f.warn(codeDowntime, names, words.Count(len(names), "workload")+" would have no ready pod meanwhile", "No ready pod until a replacement has started").Offer(fixes...)
}

// restartsGently reports whether a restart keeps the Deployment up, and finds room. A claim may not be usable from two nodes at once.
func (f *forecast) restartsGently(w *kube.Workload, p *kube.Pod, pods []*kube.Pod) bool {
	r := &scheduling.Rollout{Replicas: inspect.Replicas(w), Old: inspect.LivePods(pods)}
	r.Surge, r.Unavailable = pace(w.Deployment.Spec.Strategy, r.Replicas)
	i := slices.IndexFunc(f.rollouts, func(moving *scheduling.Rollout) bool { return moving.Pod != nil && slices.Contains(moving.Old, p) })
	if i < 0 || r.Surge == 0 || r.Unavailable >= r.Replicas || w.Deployment.Spec.Paused || inspect.HasClaim(p) {
		return false
	}
	r.Pod = f.rollouts[i].Pod
	restart := []*scheduling.Rollout{r}
	return f.prospect(restart, f.openQuotas(restart)).Answer == report.Yes
}
