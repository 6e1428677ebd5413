package admission

import (
	"cmp"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

// SameTemplate reports whether applying a manifest's template, which has been through SetDefaults, would leave a stored one as it is.
func SameTemplate(stored, manifest kube.Template) bool {
	labels, spec := maps.Clone(stored.Labels), stored.Spec.DeepCopy()
	delete(labels, appsv1.DefaultDeploymentUniqueLabelKey)
	SetDefaults(spec)
	// Applying leaves the marks of restarts, which no manifest has set.
	annotations := maps.Clone(stored.Annotations)
	maps.DeleteFunc(annotations, func(key string, _ uint64) bool {
		_, written := manifest.Annotations[key]
		return !written && inspect.MentionsAny(key, "restartedAt", "reloader.stakater.com/", "cattle.io/timestamp")
	})
	return maps.Equal(labels, manifest.Labels) && maps.Equal(annotations, manifest.Annotations) &&
		maps.Equal(stored.Spec.Dropped, manifest.Spec.Dropped) && equality.Semantic.DeepEqual(spec, &manifest.Spec.PodSpec)
}

// MadeFrom stands in for SameTemplate where only a pod is known. Admission adds to a pod, so only what it lacks shows a change.
func MadeFrom(p *kube.Pod, manifest kube.Template) bool {
	spec := p.Spec.DeepCopy()
	SetDefaults(spec)
	// A StatefulSet puts its claims first, and a DaemonSet replaces the node affinity.
	spec.Volumes, spec.Affinity = manifest.Spec.Volumes, manifest.Spec.Affinity
	return equality.Semantic.DeepDerivative(manifest.Labels, p.Labels) && equality.Semantic.DeepDerivative(&manifest.Spec.PodSpec, spec) &&
		maps.Equal(withDefaults(manifest.Spec.Dropped, p.Spec.Dropped), p.Spec.Dropped)
}

func fill[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

// SetDefaults fills in a pod template as the API server does when it stores one.
func SetDefaults(spec *corev1.PodSpec) {
	fill(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	fill(&spec.DNSPolicy, corev1.DNSClusterFirst)
	fill(&spec.SchedulerName, corev1.DefaultSchedulerName)
	fill(&spec.SecurityContext, &corev1.PodSecurityContext{})
	fill(&spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	fill(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	for _, c := range inspect.Containers(spec) {
		setContainerDefaults(c, spec.HostNetwork)
	}
	for i := range spec.Volumes {
		setVolumeDefaults(&spec.Volumes[i].VolumeSource)
	}
}

func setContainerDefaults(c *corev1.Container, hostNetwork bool) {
	name, _, byDigest := strings.Cut(c.Image[strings.LastIndex(c.Image, "/")+1:], "@")
	if _, tag, _ := strings.Cut(name, ":"); tag == "latest" || tag == "" && !byDigest {
		fill(&c.ImagePullPolicy, corev1.PullAlways)
	}
	fill(&c.ImagePullPolicy, corev1.PullIfNotPresent)
	fill(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	fill(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		if fill(&c.Ports[i].Protocol, corev1.ProtocolTCP); hostNetwork {
			fill(&c.Ports[i].HostPort, c.Ports[i].ContainerPort)
		}
	}
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		if probe == nil {
			continue
		}
		fill(&probe.TimeoutSeconds, 1)
		fill(&probe.PeriodSeconds, 10)
		fill(&probe.SuccessThreshold, 1)
		fill(&probe.FailureThreshold, 3)
		if setRequestDefaults(probe.HTTPGet); probe.GRPC != nil {
			fill(&probe.GRPC.Service, new(""))
		}
	}
	hooks := cmp.Or(c.Lifecycle, &corev1.Lifecycle{})
	for _, hook := range []*corev1.LifecycleHandler{hooks.PostStart, hooks.PreStop} {
		if hook != nil {
			setRequestDefaults(hook.HTTPGet)
		}
	}
}

func setRequestDefaults(get *corev1.HTTPGetAction) {
	if get != nil {
		fill(&get.Path, "/")
		fill(&get.Scheme, corev1.URISchemeHTTP)
	}
}

func setVolumeDefaults(v *corev1.VolumeSource) {
	mode := new(corev1.SecretVolumeSourceDefaultMode)
	files := func(api []corev1.DownwardAPIVolumeFile) {
		for _, file := range api {
			if file.FieldRef != nil {
				fill(&file.FieldRef.APIVersion, "v1")
			}
		}
	}
	switch {
	case *v == corev1.VolumeSource{}:
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case v.HostPath != nil:
		fill(&v.HostPath.Type, new(corev1.HostPathUnset))
	case v.Secret != nil:
		fill(&v.Secret.DefaultMode, mode)
	case v.ConfigMap != nil:
		fill(&v.ConfigMap.DefaultMode, mode)
	case v.DownwardAPI != nil:
		fill(&v.DownwardAPI.DefaultMode, mode)
		files(v.DownwardAPI.Items)
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		fill(&v.Ephemeral.VolumeClaimTemplate.Spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
	case v.Projected != nil:
		fill(&v.Projected.DefaultMode, mode)
		for _, source := range v.Projected.Sources {
			if files(cmp.Or(source.DownwardAPI, &corev1.DownwardAPIProjection{}).Items); source.ServiceAccountToken != nil {
				fill(&source.ServiceAccountToken.ExpirationSeconds, new(int64(3600)))
			}
		}
	}
}
