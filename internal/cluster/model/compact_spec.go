package model

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

const serviceAccountMountPath = "/var/run/secrets/kubernetes.io/serviceaccount"

// NewPodSpec returns the compact form of a spec, with its requests computed
// anew. It shares nothing with its argument.
func NewPodSpec(spec *corev1.PodSpec) *PodSpec {
	compact := &PodSpec{PodSpec: *spec.DeepCopy(), Addresses: addressesOfPod(spec)}
	compact.EphemeralContainers = nil
	for _, containers := range [][]corev1.Container{compact.InitContainers, compact.Containers} {
		for i := range containers {
			compact.drop(containers[i].Name, dropSecrets(&containers[i]))
		}
	}
	dropVolumeOptions(compact.Volumes)
	compact.Requests = requestsOf(&compact.PodSpec)
	return compact
}

func (s *PodSpec) drop(container string, digests Digests) {
	if digests == (Digests{}) {
		return
	}
	if s.Dropped == nil {
		s.Dropped = map[string]Digests{}
	}
	s.Dropped[container] = digests
}

func dropVolumeOptions(volumes []corev1.Volume) {
	for _, volume := range volumes {
		if volume.CSI != nil {
			volume.CSI.VolumeAttributes = nil
		}
		if volume.FlexVolume != nil {
			volume.FlexVolume.Options = nil
		}
	}
}

// dropSecrets removes what may hold a secret, and returns its digests.
func dropSecrets(c *corev1.Container) (d Digests) {
	var names, values, env []string
	for i := range c.Env {
		variable := &c.Env[i]
		value := variable.Value
		if variable.ValueFrom != nil {
			value += "\x00" + sourceOf(variable.ValueFrom)
		}
		names, env = append(names, variable.Name), append(env, variable.Name, value)
		values = append(values, strconv.FormatUint(digestOf(value)>>32, 36))
	}
	command := slices.Concat(c.Command, c.Args)
	c.Env, c.Command, c.Args = nil, nil, nil
	for i, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		if probe != nil {
			d.Probes[i] = digestOf(dropAction(probe.Exec, probe.HTTPGet)...)
		}
	}
	if c.Lifecycle != nil {
		for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				command = append(command, dropAction(hook.Exec, hook.HTTPGet)...)
			}
		}
	}
	d.Env, d.Command = digestOf(env...), digestOf(command...)
	d.EnvNames, d.EnvValues = strings.Join(names, " "), strings.Join(values, " ")
	return d
}

// sourceOf is equal for a source as it was written and as the API server stores it.
func sourceOf(from *corev1.EnvVarSource) string {
	switch {
	case from.FieldRef != nil:
		return "field " + from.FieldRef.FieldPath
	case from.ResourceFieldRef != nil:
		return fmt.Sprintf("resource %s %s %d", from.ResourceFieldRef.ContainerName, from.ResourceFieldRef.Resource, from.ResourceFieldRef.Divisor.MilliValue())
	}
	return from.String()
}

// dropAction removes and returns the command and the headers of a probe or hook.
func dropAction(exec *corev1.ExecAction, get *corev1.HTTPGetAction) (dropped []string) {
	if exec != nil {
		dropped, exec.Command = exec.Command, nil
	}
	if get != nil {
		for _, header := range get.HTTPHeaders {
			dropped = append(dropped, header.Name, header.Value)
		}
		get.HTTPHeaders = nil
	}
	return dropped
}

func digestOf(parts ...string) uint64 {
	if len(parts) == 0 {
		return 0
	}
	return maphash.String(fingerprintSeeds[0], strings.Join(parts, "\x00"))
}

// requestsOf counts a limit as the request where there is none. The API server
// does that to pods, but not to the templates that they come from.
func requestsOf(spec *corev1.PodSpec) Resources {
	pod := corev1.Pod{Spec: *spec}
	pod.Spec.InitContainers = withDefaultRequests(spec.InitContainers)
	pod.Spec.Containers = withDefaultRequests(spec.Containers)
	return resourcesOf(resourcehelper.PodRequests(&pod, resourcehelper.PodResourcesOptions{}))
}

func withDefaultRequests(containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		resources := &containers[i].Resources
		if len(resources.Limits) == 0 {
			continue
		}
		requests := resources.Limits.DeepCopy()
		for name, quantity := range resources.Requests {
			requests[name] = quantity
		}
		resources.Requests = requests
	}
	return containers
}

// ReplicaSpec leaves out what differs between replicas for no reason: the node, and
// the token volume that admission adds under a random name.
func (c *Compactor) ReplicaSpec(spec corev1.PodSpec) *PodSpec {
	spec.NodeName = ""
	if i := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return isTokenVolume(&v, &spec) }); i >= 0 {
		name := spec.Volumes[i].Name
		spec.Volumes = append([]corev1.Volume(nil), slices.Concat(spec.Volumes[:i], spec.Volumes[i+1:])...)
		spec.InitContainers = withoutMount(spec.InitContainers, name)
		spec.Containers = withoutMount(spec.Containers, name)
	}
	return c.spec(&spec)
}

// withResize gives a pod that is being resized a spec of its own.
func withResize(pod *corev1.Pod, shared *PodSpec) *PodSpec {
	if !isResizing(pod) {
		return shared
	}
	resizing := *shared
	resizing.Requests = resourcesOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true}))
	return &resizing
}

func isTokenVolume(volume *corev1.Volume, spec *corev1.PodSpec) bool {
	if volume.Projected != nil {
		return strings.HasPrefix(volume.Name, "kube-api-access-")
	}
	if volume.Secret == nil || !strings.Contains(volume.Name, "-token-") {
		return false
	}
	return slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
			return m.Name == volume.Name && m.MountPath == serviceAccountMountPath
		})
	})
}

func withoutMount(containers []corev1.Container, volume string) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		var mounts []corev1.VolumeMount
		for _, mount := range containers[i].VolumeMounts {
			if mount.Name != volume {
				mounts = append(mounts, mount)
			}
		}
		containers[i].VolumeMounts = mounts
	}
	return containers
}

// isResizing reports whether a container holds other amounts than its spec asks
// for. Until an in-place resize ends, the scheduler counts the larger.
func isResizing(pod *corev1.Pod) bool {
	differs := func(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
		for i := range statuses {
			status := &statuses[i]
			at := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == status.Name })
			if at < 0 {
				continue
			}
			wanted := containers[at].Resources.Requests
			if holdsOtherThan(status.AllocatedResources, wanted) || status.Resources != nil && holdsOtherThan(status.Resources.Requests, wanted) {
				return true
			}
		}
		return false
	}
	return differs(pod.Spec.Containers, pod.Status.ContainerStatuses) || differs(pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
}

func holdsOtherThan(held, wanted corev1.ResourceList) bool {
	for name, quantity := range held {
		if !quantity.Equal(wanted[name]) {
			return true
		}
	}
	return false
}
