package whatif

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/admission"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/kube"
)

// newRevision stands for the hash of a template that the cluster has not seen.
const newRevision = "new"

// rolloutsOf says what the controller of a workload in the draft would do.
func (f *forecast) rolloutsOf(w *kube.Workload) []*scheduling.Rollout {
	running := inspect.LivePods(inspect.PodsUnder(f.s, w.Ref()))
	switch {
	case onHold(w):
		f.admit(w.Kind, "the pods of "+w.Ref().String()+", which is paused or suspended")
		return nil
	case w.Deployment != nil:
		return f.deployment(w, running)
	case w.StatefulSet != nil:
		return f.statefulSet(w, running)
	case w.DaemonSet != nil:
		return f.daemonSet(w, running)
	case w.CronJob != nil, w.Job != nil && w.Annotations[helmHook] != "":
		running = nil
	case w.Job != nil && f.s.Has(w.Ref()):
		return nil // a Job cannot be changed, and does not run again
	}
	r := &scheduling.Rollout{Replicas: f.replicasOf(w)}
	sortOut(r, running, func(*kube.Pod) bool { return true })
	return f.withPod(r, podMeta(w, w.Name+"-"+newRevision, nil), f.injected(w, running))
}

func onHold(w *kube.Workload) bool {
	isSet := func(flag *bool) bool { return flag != nil && *flag }
	return w.Deployment != nil && w.Deployment.Spec.Paused || w.Job != nil && isSet(w.Job.Spec.Suspend) || w.CronJob != nil && isSet(w.CronJob.Spec.Suspend)
}

// replicasOf keeps the number that runs where the manifest gives none, and heeds an autoscaler's minimum.
func (f *forecast) replicasOf(w *kube.Workload) int {
	one := new(int32(1))
	atOnce := func(job batchv1.JobSpec) int {
		return int(max(min(*cmp.Or(job.Parallelism, one), *cmp.Or(job.Completions, job.Parallelism, one)), 0))
	}
	switch {
	case w.DaemonSet != nil:
		return 0
	case w.Job != nil:
		return atOnce(w.Job.Spec)
	case w.CronJob != nil:
		return atOnce(w.CronJob.Spec.JobTemplate.Spec)
	}
	replicas, declared := inspect.DeclaredReplicas(w)
	if stored := f.s.Workload(w.Ref()); f.resets(w) {
		replicas = 1
	} else if !declared && stored != nil {
		replicas = inspect.Replicas(stored)
	} else if !declared {
		replicas = max(len(inspect.LivePods(inspect.PodsUnder(f.s, w.Ref()))), 1)
	}
	for _, hpa := range f.draft.Autoscalers(w.Namespace) {
		if inspect.ScaleTarget(hpa) == w.Ref() && replicas > 0 {
			replicas = max(replicas, int(*cmp.Or(hpa.Spec.MinReplicas, one)))
		}
	}
	return max(replicas, 0)
}

// resets reports a manifest that lacks the replicas which the last one had. They then fall back to 1.
func (f *forecast) resets(w *kube.Workload) bool {
	_, declared := inspect.DeclaredReplicas(w)
	stored := f.s.Workload(w.Ref())
	return !declared && stored != nil && stored.ReplicasApplied && inspect.Replicas(stored) > 1
}

func podMeta(owner *kube.Workload, name string, more map[string]string) kube.Meta {
	labels := map[string]string{}
	maps.Copy(labels, owner.Template.Labels)
	maps.Copy(labels, more)
	return kube.Meta{Namespace: owner.Namespace, Name: name, Labels: labels, Owner: &kube.Owner{Kind: owner.Kind, Name: owner.Name}}
}

// injected returns the workload's template with the containers that a webhook has added to its present pods.
func (f *forecast) injected(w *kube.Workload, running []*kube.Pod) *corev1.PodSpec {
	spec := w.Template.Spec.DeepCopy()
	if len(running) == 0 {
		return spec
	}
	if owner := f.s.Workload(inspect.Controller(running[0].Meta)); owner != nil && !inspect.Outdated(f.s, running[0], owner) {
		written := func(c corev1.Container) bool {
			return inspect.ContainerNamed(owner.Template.Spec, c.Name) != nil || inspect.ContainerNamed(w.Template.Spec, c.Name) != nil
		}
		spec.Containers = append(spec.Containers, slices.DeleteFunc(slices.Clone(running[0].Spec.Containers), written)...)
		spec.InitContainers = append(spec.InitContainers, slices.DeleteFunc(slices.Clone(running[0].Spec.InitContainers), written)...)
	}
	return spec
}

// withPod completes a rollout. It returns none if the pod would be refused.
func (f *forecast) withPod(r *scheduling.Rollout, meta kube.Meta, spec *corev1.PodSpec) []*scheduling.Rollout {
	if r.Replicas > r.Kept {
		if r.Pod = f.newPod(meta, spec); r.Pod == nil {
			return nil
		}
	}
	return []*scheduling.Rollout{r}
}

// sortOut keeps the current pods that have a node, as far as they are wanted. Those without one have yet to be placed like any new pod.
func sortOut(r *scheduling.Rollout, running []*kube.Pod, current func(*kube.Pod) bool) {
	if len(running) > r.Replicas && !slices.ContainsFunc(running, func(p *kube.Pod) bool { return p.NodeName == "" || !current(p) }) {
		*r = scheduling.Rollout{Old: running, Remain: r.Replicas}
		return
	}
	for _, p := range running {
		if p.NodeName != "" && r.Kept < r.Replicas && current(p) {
			r.Kept++
		} else {
			r.Old = append(r.Old, p)
		}
	}
	// With nothing to replace, no pod waits for another.
	if !slices.ContainsFunc(r.Old, func(p *kube.Pod) bool { return !current(p) }) {
		r.Surge, r.Unavailable = 0, r.Replicas
	}
}

// pace gives a Deployment's maxSurge and maxUnavailable in pods.
func pace(strategy appsv1.DeploymentStrategy, replicas int) (surge, unavailable int) {
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return 0, replicas
	}
	return inspect.RolloutLimits(strategy.RollingUpdate, replicas)
}

func (f *forecast) deployment(w *kube.Workload, running []*kube.Pod) []*scheduling.Rollout {
	stored, same := f.s.Workload(w.Ref()), map[kube.Ref]bool{}
	set, hash := replicaSetOf(w, w.Name+"-"+newRevision, w.Template), newRevision
	for _, p := range running {
		ref := inspect.Controller(p.Meta)
		if _, known := same[ref]; !known {
			if !f.s.Has(ref) {
				f.draft.SetWorkload(replicaSetOf(w, ref.Name, kube.Template{Labels: p.Labels, Spec: p.Spec}))
			}
			from := cmp.Or(f.s.Workload(ref), stored)
			if same[ref] = from == nil && admission.MadeFrom(p, w.Template) || from != nil && admission.SameTemplate(from.Template, w.Template); same[ref] {
				set.Name, hash = ref.Name, p.Labels[patch.DeploymentHash]
			}
		}
	}
	f.draft.SetWorkload(set)
	if hash == newRevision && (stored == nil || !admission.SameTemplate(stored.Template, w.Template)) {
		f.objects = append(f.objects, newObject{set.Ref(), admission.ObjectUsage("replicasets", "apps")})
	}
	r := &scheduling.Rollout{Replicas: f.replicasOf(w)}
	r.Surge, r.Unavailable = pace(w.Deployment.Spec.Strategy, r.Replicas)
	sortOut(r, running, func(p *kube.Pod) bool { return same[inspect.Controller(p.Meta)] })
	// The controller scales the old ReplicaSet up before it starts the new one.
	if more := r.Replicas - len(running); len(same) == 1 && hash == newRevision && stored != nil && inspect.Replicas(stored) < r.Replicas && more > 0 {
		old := running[0]
		r.Waiting, r.Interim = more, &kube.Pod{Meta: kube.Meta{Namespace: old.Namespace, Name: old.Owner.Name + "-more", Labels: old.Labels, Owner: old.Owner}, Spec: old.Spec}
	}
	return f.withPod(r, podMeta(set, w.Name+"-"+newRevision, map[string]string{patch.DeploymentHash: hash}), f.injected(w, running))
}

func replicaSetOf(deployment *kube.Workload, name string, template kube.Template) *kube.Workload {
	return &kube.Workload{
		Meta: kube.Meta{Namespace: deployment.Namespace, Name: name, Owner: &kube.Owner{Kind: deployment.Kind, Name: deployment.Name}},
		Kind: kube.KindReplicaSet, Template: template, ReplicaSet: &model.State[appsv1.ReplicaSetSpec, appsv1.ReplicaSetStatus]{},
	}
}

// barePod keeps a pod that has a node already: what decides its place cannot be changed.
func (f *forecast) barePod(pod *corev1.Pod) []*scheduling.Rollout {
	r := &scheduling.Rollout{Replicas: 1, Unavailable: 1}
	switch present := f.s.Pod(pod.Namespace, pod.Name); {
	case present == nil:
	case pod.Annotations[helmHook] == "" && (present.NodeName != "" || present.Finished()):
		r.Kept = 1
	case !inspect.Leaving(present):
		r.Old = []*kube.Pod{present}
	}
	return f.withPod(r, kube.Meta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels}, &pod.Spec)
}
