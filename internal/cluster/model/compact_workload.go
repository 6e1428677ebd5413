package model

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c *Compactor) workload(kind Kind, meta *metav1.ObjectMeta, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) *Workload {
	w := &Workload{
		Meta: c.meta(meta), Kind: kind, Selector: selector.DeepCopy(),
		Template: Template{Labels: c.textMap(template.Labels), Annotations: c.digestsOf(template.Annotations), Spec: c.spec(&template.Spec)},
	}
	if kind == KindDeployment || kind == KindStatefulSet || kind == KindDaemonSet {
		w.Edits, w.ReplicasApplied = c.edits(meta), replicasApplied(meta)
	}
	if w.Selector != nil {
		w.Selector.MatchLabels = c.textMap(selector.MatchLabels)
	}
	return w
}

func (c *Compactor) digestsOf(annotations map[string]string) map[string]uint64 {
	if len(annotations) == 0 {
		return nil
	}
	digests := make(map[string]uint64, len(annotations))
	for key, value := range annotations {
		digests[c.text(key)] = digestOf(value)
	}
	return digests
}

func (c *Compactor) deployment(in *appsv1.Deployment) *Workload {
	w, spec := c.workload(KindDeployment, &in.ObjectMeta, in.Spec.Selector, &in.Spec.Template), in.Spec
	spec.Template, spec.Selector = corev1.PodTemplateSpec{}, nil
	w.Deployment = &State[appsv1.DeploymentSpec, appsv1.DeploymentStatus]{*spec.DeepCopy(), *in.Status.DeepCopy()}
	w.Deployment.Spec.Selector = w.Selector
	return w
}

func (c *Compactor) replicaSet(in *appsv1.ReplicaSet) *Workload {
	w, spec := c.workload(KindReplicaSet, &in.ObjectMeta, in.Spec.Selector, &in.Spec.Template), in.Spec
	spec.Template, spec.Selector = corev1.PodTemplateSpec{}, nil
	w.ReplicaSet = &State[appsv1.ReplicaSetSpec, appsv1.ReplicaSetStatus]{*spec.DeepCopy(), *in.Status.DeepCopy()}
	w.ReplicaSet.Spec.Selector = w.Selector
	return w
}

func (c *Compactor) statefulSet(in *appsv1.StatefulSet) *Workload {
	w, spec := c.workload(KindStatefulSet, &in.ObjectMeta, in.Spec.Selector, &in.Spec.Template), in.Spec
	spec.Template, spec.Selector, spec.VolumeClaimTemplates = corev1.PodTemplateSpec{}, nil, nil
	w.StatefulSet = &State[appsv1.StatefulSetSpec, appsv1.StatefulSetStatus]{*spec.DeepCopy(), *in.Status.DeepCopy()}
	kept := &w.StatefulSet.Spec
	kept.Selector = w.Selector
	for i := range in.Spec.VolumeClaimTemplates {
		kept.VolumeClaimTemplates = append(kept.VolumeClaimTemplates, *c.claim(&in.Spec.VolumeClaimTemplates[i]))
	}
	return w
}

func (c *Compactor) daemonSet(in *appsv1.DaemonSet) *Workload {
	w, spec := c.workload(KindDaemonSet, &in.ObjectMeta, in.Spec.Selector, &in.Spec.Template), in.Spec
	spec.Template, spec.Selector = corev1.PodTemplateSpec{}, nil
	w.DaemonSet = &State[appsv1.DaemonSetSpec, appsv1.DaemonSetStatus]{*spec.DeepCopy(), *in.Status.DeepCopy()}
	w.DaemonSet.Spec.Selector = w.Selector
	return w
}

func (c *Compactor) job(in *batchv1.Job) *Workload {
	w, spec := c.workload(KindJob, &in.ObjectMeta, in.Spec.Selector, &in.Spec.Template), in.Spec
	spec.Template, spec.Selector = corev1.PodTemplateSpec{}, nil
	w.Job = &State[batchv1.JobSpec, batchv1.JobStatus]{*spec.DeepCopy(), *in.Status.DeepCopy()}
	w.Job.Spec.Selector = w.Selector
	return w
}

func (c *Compactor) cronJob(in *batchv1.CronJob) *Workload {
	job := &in.Spec.JobTemplate.Spec
	w, spec := c.workload(KindCronJob, &in.ObjectMeta, job.Selector, &job.Template), in.Spec
	spec.JobTemplate.ObjectMeta, spec.JobTemplate.Spec.Template = metav1.ObjectMeta{}, corev1.PodTemplateSpec{}
	w.CronJob = &State[batchv1.CronJobSpec, batchv1.CronJobStatus]{*spec.DeepCopy(), *in.Status.DeepCopy()}
	return w
}
