package placement

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// TemplateChanges lists how the current template differs from the pod's in what decides placement.
func (c *placementCase) templateChanges(chain []*kube.Workload) (changes []string) {
	now, was := chain[len(chain)-1].Template.Spec, c.subject.Spec
	if len(chain) > 1 {
		was = chain[0].Template.Spec
	}
	for _, t := range inspect.MissingTolerations(now.Tolerations, was.Tolerations) {
		changes = append(changes, "adds the toleration "+c.fullToleration(t))
	}
	for _, t := range inspect.MissingTolerations(was.Tolerations, now.Tolerations) {
		if !inspect.InjectedToleration(c.subject, t) {
			changes = append(changes, "drops the toleration "+c.fullToleration(t))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(now.NodeSelector)) {
		if value, ok := was.NodeSelector[key]; !ok || value != now.NodeSelector[key] {
			changes = append(changes, "selects "+c.o.Pair(key, now.NodeSelector[key]))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(was.NodeSelector)) {
		if _, ok := now.NodeSelector[key]; !ok {
			changes = append(changes, "no longer selects "+c.o.Pair(key, was.NodeSelector[key]))
		}
	}
	if chain[0].Kind != kube.KindDaemonSet && !equality.Semantic.DeepEqual(now.Affinity, was.Affinity) {
		changes = append(changes, "changes the affinity")
	}
	return changes
}

func (c *placementCase) fullToleration(t corev1.Toleration) string {
	text := c.o.Toleration(&t)
	if t.Key == "" {
		text = "with operator Exists and no key"
		if t.Effect != "" {
			text += " (" + string(t.Effect) + ")"
		}
	}
	if t.TolerationSeconds != nil {
		text += fmt.Sprintf(" with tolerationSeconds %d", *t.TolerationSeconds)
	}
	return text
}

// staleTemplate explains a pod that a change of its template has not reached, or returns nil.
// decisive is set if the change is one to placement.
func (c *placementCase) staleTemplate() (_ *report.Explanation, decisive bool) {
	p, chain := c.subject, inspect.Owners(c.s, c.subject)
	if len(chain) == 0 || !inspect.Outdated(c.s, p, chain[0]) {
		return nil, false
	}
	top, changes := chain[len(chain)-1], c.templateChanges(chain)
	f := report.Because(report.CodeStaleTemplate, "it was made from an older template of %s %s", top.Kind, top.Name)
	if len(changes) > 0 {
		f.Message += " (the current one " + words.List(changes, 3) + ")"
	}
	held := func(why string) { f.Message += ", and " + why }
	replace := func() {
		f.Offer(patch.Replace("Delete the pod, so that it is made again from the current template.", p, c.o))
	}
	switch {
	case top.Deployment != nil && top.Deployment.Spec.Paused:
		held("the rollout is paused")
		f.Offer(patch.Resume(top, "Resume the rollout, which applies all changes made since the pause.", c.o))
	case top.StatefulSet != nil && top.StatefulSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType,
		top.DaemonSet != nil && top.DaemonSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
		held("the updateStrategy is OnDelete, which replaces no pod by itself")
		replace()
	case inspect.BelowPartition(top, p):
		held(fmt.Sprintf("its ordinal is below the rollout's partition, %d", *top.StatefulSet.Spec.UpdateStrategy.RollingUpdate.Partition))
		f.Offer(patch.LowerPartition(top, 0, "Lower the partition, which updates all pods that it held back.", c.o))
	case top.Kind == kube.KindReplicaSet:
		held("a ReplicaSet never replaces running pods")
		replace()
	case top.Kind == kube.KindCronJob, top.Kind == kube.KindJob:
		held("a change reaches only the Jobs made after it")
	default:
		c.rolloutHold(f, top)
	}
	return f, len(changes) > 0
}

// rolloutHold names the pod for which a rolling update waits.
func (c *placementCase) rolloutHold(f *report.Explanation, top *kube.Workload) {
	pods := slices.Clone(c.s.PodsOf(top.Ref()))
	for _, set := range c.s.Children(top.Ref()) {
		pods = append(pods, c.s.PodsOf(set.Ref())...)
	}
	i := slices.IndexFunc(pods, func(p *kube.Pod) bool {
		return !p.Ready() && !p.Finished() && p.Name != c.subject.Name && p.Deleting.IsZero()
	})
	if i < 0 {
		f.Message += ", and the rollout has not reached it yet"
		f.Advise("Ask how the rollout stands.", "k8sdiag workload "+report.ShellQuote(report.Target(top.Ref())))
		return
	}
	state, question := "not Ready", "probes"
	if pods[i].Phase == corev1.PodPending {
		state, question = "Pending", "pending"
		waiting := scheduling.Pending(c.ctx, c.s, pods[i], c.o)
		f.Evidence, f.WithAge, f.Culprit = append(f.Evidence, waiting.Summary), []string{waiting.Summary}, waiting.Facts.Culprit
	}
	f.Message += fmt.Sprintf(", and the rollout waits for %s, which is %s", pods[i].Name, state)
	f.Advise("Get that pod ready; the rollout then goes on.", "k8sdiag "+question+" "+report.ShellQuote(report.Target(pods[i].Ref())))
}
