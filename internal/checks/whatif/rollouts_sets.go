package whatif

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"k8sdiag/internal/checks/admission"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

func inOrder(w *kube.Workload) bool {
	return w.StatefulSet.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
}

// revisionOf returns the test for the pods that a StatefulSet or DaemonSet would leave alone, and the hash that its new ones get.
func (f *forecast) revisionOf(w *kube.Workload, running []*kube.Pod) (current func(*kube.Pod) bool, hash string) {
	stored := f.s.Workload(w.Ref())
	same := stored != nil && admission.SameTemplate(stored.Template, w.Template)
	current = func(p *kube.Pod) bool {
		return same && !inspect.Outdated(f.s, p, stored) || stored == nil && admission.MadeFrom(p, w.Template)
	}
	if i := slices.IndexFunc(running, current); i >= 0 {
		return current, running[i].Labels[appsv1.ControllerRevisionHashLabelKey]
	}
	return current, newRevision
}

// statefulSet gives each ordinal its own rollout, since each has its own claims. The controller creates
// the missing pods from the lowest up, then removes the surplus, and then replaces the rest from the highest down.
func (f *forecast) statefulSet(w *kube.Workload, running []*kube.Pod) (rollouts []*scheduling.Rollout) {
	current, hash := f.revisionOf(w, running)
	template, present := f.injected(w, running), map[string]*kube.Pod{}
	for _, p := range running {
		present[p.Name] = p
	}
	var updates, last []*scheduling.Rollout
	for i := range f.replicasOf(w) {
		ordinal := strconv.Itoa(inspect.FirstOrdinal(w) + i)
		name := w.Name + "-" + ordinal
		old, r := present[name], &scheduling.Rollout{Replicas: 1, Unavailable: 1}
		delete(present, name)
		stays := old != nil && (current(old) || w.StatefulSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType || inspect.BelowPartition(w, old))
		if stays && old.NodeName != "" {
			rollouts = append(rollouts, &scheduling.Rollout{Replicas: 1, Kept: 1})
			continue
		}
		meta := podMeta(w, name, map[string]string{appsv1.ControllerRevisionHashLabelKey: hash, appsv1.StatefulSetPodNameLabel: name, appsv1.PodIndexLabel: ordinal})
		spec := template
		if stored := f.s.Workload(w.Ref()); stored != nil && inspect.BelowPartition(w, &kube.Pod{Meta: meta}) {
			spec = &stored.Template.Spec.PodSpec
		}
		if r.Pod = f.newPod(meta, f.withClaims(w, spec, name)); r.Pod == nil {
			return nil
		}
		if old != nil {
			r.Old = []*kube.Pod{old}
		}
		switch {
		case old != nil && old.NodeName == "" && (stays || inOrder(w)):
			// The controller waits for this very pod, whatever the template says now.
			r.Pod, f.outdated[old] = old, !current(old)
		case old != nil:
			updates = append(updates, r)
			continue
		}
		if inOrder(w) {
			r.After, last = last, nil
		}
		rollouts, last = append(rollouts, r), append(last, r)
	}
	for _, name := range slices.Sorted(maps.Keys(present)) {
		rollouts = append(rollouts, &scheduling.Rollout{Old: []*kube.Pod{present[name]}})
	}
	for _, r := range slices.Backward(updates) {
		r.After, last, rollouts = last, []*scheduling.Rollout{r}, append(rollouts, r)
	}
	if toPlace(rollouts) > 0 {
		f.checkWaiting(w, len(updates) > 0)
	}
	return rollouts
}

// checkWaiting notes a present pod for which the StatefulSet's controller would wait, whatever the manifest says.
func (f *forecast) checkWaiting(w *kube.Workload, updates bool) {
	for _, p := range f.s.PodsOf(w.Ref()) {
		ordinal, _ := inspect.Ordinal(p.Name)
		wanted, answer, state := ordinal < inspect.FirstOrdinal(w)+f.replicasOf(w), report.No, "is stuck Terminating"
		if unready := p.NodeName != "" && !p.Ready() && !inspect.Leaving(p); !wanted || !f.stuck(p) && (!unready || !inOrder(w)) {
			continue
		} else if unready {
			state = "is not ready"
		}
		if !f.stuck(p) && f.s.Now.Sub(inspect.Later(p.Created, p.Conditions.Get("Ready").Since)) < inspect.UsualStart && inspect.Restarts(p) == 0 {
			answer = report.Depends
		}
		e := report.Because(report.CodeRolloutStuck, "%s would wait for its pod %s, which %s", w.Ref(), p.Name, state).
			Advise("Ask what is wrong with the pod.", "k8sdiag explain "+report.ShellQuote(report.Target(p.Ref())))
		if updates && !f.stuck(p) {
			e.Advise("If this manifest is the cure, apply it and then delete the pod, which the controller does not replace by itself.")
		}
		f.object(answer, e)
		return
	}
}

// withClaims gives a StatefulSet's pod its volumes, and creates the claims that it lacks.
func (f *forecast) withClaims(w *kube.Workload, template *corev1.PodSpec, pod string) *corev1.PodSpec {
	spec := *template
	for _, claim := range w.StatefulSet.Spec.VolumeClaimTemplates {
		volume := corev1.Volume{Name: claim.Name}
		claim.Namespace, claim.Name = w.Namespace, claim.Name+"-"+pod
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
		spec.Volumes = append(slices.DeleteFunc(slices.Clone(spec.Volumes), func(v corev1.Volume) bool { return v.Name == volume.Name }), volume)
		f.createClaim(&claim)
	}
	return &spec
}

// daemonSet gives a rollout to each node that the controller picks.
func (f *forecast) daemonSet(w *kube.Workload, running []*kube.Pod) (rollouts []*scheduling.Rollout) {
	current, hash := f.revisionOf(w, running)
	template, present := f.injected(w, running), map[string][]*kube.Pod{}
	for _, p := range running {
		present[inspect.DaemonNode(p)] = append(present[inspect.DaemonNode(p)], p)
	}
	template.Tolerations = inspect.DaemonTolerations(w.Template.Spec)
	strategy := w.DaemonSet.Spec.UpdateStrategy
	surge, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{}).MaxSurge, 1, true)
	stays := func(p *kube.Pod) bool { return current(p) || strategy.Type == appsv1.OnDeleteDaemonSetStrategyType }
	wanted, picked := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *template}), 0
	for _, n := range f.s.Nodes() {
		r := &scheduling.Rollout{Old: present[n.Name]}
		if selected, _ := wanted.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}); !selected || cmp.Or(template.NodeName, n.Name) != n.Name {
			rollouts = append(rollouts, r)
			continue
		}
		if slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return inspect.KeepsOff(template.Tolerations, &t) }) {
			continue
		}
		r = &scheduling.Rollout{Replicas: 1, Surge: min(surge, 1), Unavailable: 1 - min(surge, 1)}
		if !slices.ContainsFunc(present[n.Name], (*kube.Pod).Ready) {
			r.Unavailable = 1
		}
		sortOut(r, present[n.Name], stays)
		own := f.withPod(r, podMeta(w, fmt.Sprint(w.Name, "-on-", n.Name), map[string]string{appsv1.ControllerRevisionHashLabelKey: hash}), pinnedTo(template, n.Name))
		if own == nil {
			return nil
		}
		rollouts, picked = append(rollouts, own...), picked+1
	}
	if picked == 0 {
		f.warn(report.CodeDaemonSetGap, []string{w.Ref().String()}, w.Ref().String()+" would have no pod", "No node has the labels, and only the taints, that it asks for")
	}
	return rollouts
}

// pinnedTo replaces the required node affinity, as the DaemonSet controller does.
func pinnedTo(template *corev1.PodSpec, node string) *corev1.PodSpec {
	spec, affinity := *template, *cmp.Or(template.Affinity, &corev1.Affinity{})
	affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}}
	spec.Affinity = &affinity
	return &spec
}
