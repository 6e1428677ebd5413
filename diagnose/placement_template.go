package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// placeOwners returns those of a pod's controllers that were read, the nearest first.
func placeOwners(s *kube.Snapshot, p *kube.Pod) (chain []*kube.Workload) {
	for owner := p.Owner; owner != nil && len(chain) < 3; {
		w := s.Workload(kube.Ref{Kind: owner.Kind, Namespace: p.Namespace, Name: owner.Name})
		if w == nil && len(chain) == 0 {
			w = s.Workload(s.TopOwner(p))
		}
		if w == nil || w.Template.Spec == nil {
			break
		}
		chain, owner = append(chain, w), w.Owner
	}
	return chain
}

// placeInjected reports whether admission or the DaemonSet controller adds the toleration.
func placeInjected(p *kube.Pod, t corev1.Toleration) bool {
	if p.Owner != nil && p.Owner.Kind == kube.KindDaemonSet {
		return strings.HasPrefix(t.Key, "node.kubernetes.io/")
	}
	return (t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable) && t.TolerationSeconds != nil && *t.TolerationSeconds == 300
}

func placeOwnTolerations(p *kube.Pod) []corev1.Toleration {
	return slices.DeleteFunc(slices.Clone(p.Spec.Tolerations), func(t corev1.Toleration) bool { return placeInjected(p, t) })
}

// placeStale reports whether the template has changed since the pod was made; owner is its nearest controller.
func placeStale(s *kube.Snapshot, p *kube.Pod, owner *kube.Workload) bool {
	if chain := placeOwners(s, p); len(chain) > 1 {
		own, top := chain[0].Template, chain[1].Template
		return !equality.Semantic.DeepEqual(own.Spec.PodSpec, top.Spec.PodSpec) || !maps.Equal(own.Spec.Dropped, top.Spec.Dropped) ||
			chain[1].Kind == kube.KindDeployment && !maps.Equal(own.Annotations, top.Annotations)
	}
	var has, wants string
	switch {
	case owner.StatefulSet != nil && owner.StatefulSet.Status.ObservedGeneration >= owner.Generation:
		has, wants = p.Labels[appsv1.ControllerRevisionHashLabelKey], owner.StatefulSet.Status.UpdateRevision
	case owner.DaemonSet != nil:
		has, wants = p.Labels["pod-template-generation"], owner.Annotations[appsv1.DeprecatedTemplateGeneration]
	}
	if has != "" && wants != "" {
		return has != wants
	}
	// Admission adds to a pod, so only what the pod lacks shows a change.
	template := owner.Template.Spec
	for key, value := range template.NodeSelector {
		if p.Spec.NodeSelector[key] != value {
			return true
		}
	}
	return len(placeMissing(template.Tolerations, p.Spec.Tolerations)) > 0
}

// placeMissing returns the tolerations of from that are not in list.
func placeMissing(from, list []corev1.Toleration) []corev1.Toleration {
	return slices.DeleteFunc(slices.Clone(from), func(a corev1.Toleration) bool {
		return slices.ContainsFunc(list, func(b corev1.Toleration) bool { return equality.Semantic.DeepEqual(a, b) })
	})
}

// placePartitioned reports whether a StatefulSet's partition keeps the pod on its old revision.
func placePartitioned(w *kube.Workload, p *kube.Pod) bool {
	if w.StatefulSet == nil {
		return false
	}
	rolling := w.StatefulSet.Spec.UpdateStrategy.RollingUpdate
	ordinal, err := strconv.Atoi(strings.TrimPrefix(p.Name, w.Name+"-"))
	if start := w.StatefulSet.Spec.Ordinals; start != nil {
		ordinal -= int(start.Start)
	}
	return err == nil && rolling != nil && rolling.Partition != nil && ordinal < int(*rolling.Partition)
}

// templateChanges lists how the current template differs from the pod's in what decides placement.
func (c *schedCluster) templateChanges(chain []*kube.Workload) (changes []string) {
	now, was := chain[len(chain)-1].Template.Spec, c.subject.Spec
	if len(chain) > 1 {
		was = chain[0].Template.Spec
	}
	for _, t := range placeMissing(now.Tolerations, was.Tolerations) {
		changes = append(changes, "adds the toleration "+c.fullToleration(t))
	}
	for _, t := range placeMissing(was.Tolerations, now.Tolerations) {
		if !placeInjected(c.subject, t) {
			changes = append(changes, "drops the toleration "+c.fullToleration(t))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(now.NodeSelector)) {
		if value, ok := was.NodeSelector[key]; !ok || value != now.NodeSelector[key] {
			changes = append(changes, "selects "+c.pair(key, now.NodeSelector[key]))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(was.NodeSelector)) {
		if _, ok := now.NodeSelector[key]; !ok {
			changes = append(changes, "no longer selects "+c.pair(key, was.NodeSelector[key]))
		}
	}
	if chain[0].Kind != kube.KindDaemonSet && !equality.Semantic.DeepEqual(now.Affinity, was.Affinity) {
		changes = append(changes, "changes the affinity")
	}
	return changes
}

func (c *schedCluster) fullToleration(t corev1.Toleration) string {
	text := c.tolerationText(&t)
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
// decisive tells that the change is one to placement.
func (c *schedCluster) staleTemplate() (_ *podCause, decisive bool) {
	p, chain := c.subject, placeOwners(c.s, c.subject)
	if len(chain) == 0 || !placeStale(c.s, p, chain[0]) {
		return nil, false
	}
	top, changes := chain[len(chain)-1], c.templateChanges(chain)
	f := newPodCause(CodeStaleTemplate, "it was made from an older template of %s %s", top.Kind, top.Name)
	if len(changes) > 0 {
		f.Message += " (the current one " + words.List(changes, 3) + ")"
	}
	held := func(why string) { f.Message += ", and " + why }
	replace := func() {
		f.advise("Delete the pod, so that it is made again from the current template.", deletePodCommand(c.o, p))
	}
	switch {
	case top.Deployment != nil && top.Deployment.Spec.Paused:
		held("the rollout is paused")
		f.advise("Resume the rollout, which applies all changes made since the pause.", c.o.Kubectl(p.Namespace, "rollout", "resume", "deployment/"+top.Name))
	case top.StatefulSet != nil && top.StatefulSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType,
		top.DaemonSet != nil && top.DaemonSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
		held("the updateStrategy is OnDelete, which replaces no pod by itself")
		replace()
	case placePartitioned(top, p):
		held(fmt.Sprintf("its ordinal is below the rollout's partition, %d", *top.StatefulSet.Spec.UpdateStrategy.RollingUpdate.Partition))
		f.advise("Lower the partition, which updates all pods that it held back.", patchCommand(c.o, top.Ref(), fixAdd("/spec/updateStrategy/rollingUpdate/partition", 0)))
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
func (c *schedCluster) rolloutHold(f *podCause, top *kube.Workload) {
	pods := slices.Clone(c.s.PodsOf(top.Ref()))
	for _, set := range c.s.Children(top.Ref()) {
		pods = append(pods, c.s.PodsOf(set.Ref())...)
	}
	i := slices.IndexFunc(pods, func(p *kube.Pod) bool { return !p.Ready() && !p.Finished() && !c.isSubject(p) && p.Deleting.IsZero() })
	if i < 0 {
		f.Message += ", and the rollout has not reached it yet"
		f.advise("Ask how the rollout stands.", "k8sdiag workload "+report.ShellQuote(findTarget(top.Ref())))
		return
	}
	state, question := "not Ready", "probes"
	if pods[i].Phase == corev1.PodPending {
		state, question = "Pending", "pending"
		f.evidence = append(f.evidence, Pending(c.s, pods[i], c.o).Summary)
	}
	f.Message += fmt.Sprintf(", and the rollout waits for %s, which is %s", pods[i].Name, state)
	f.advise("Get that pod ready; the rollout then goes on.", "k8sdiag "+question+" "+report.ShellQuote(findTarget(pods[i].Ref())))
}
