package patch

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Container is where a pod's container is declared, and so where to change it.
type Container struct {
	Workload *kube.Workload
	// path leads from the workload to the list of containers.
	path      []string
	index     int
	Container *corev1.Container
}

// SetNumber sets a number at a path within a container.
func SetNumber(path string, n int32) Op {
	return Op{Op: "add", Path: path, Value: fmt.Append(nil, n)}
}

// ContainerOf returns the site, or a sentence on why no command can make the change.
func ContainerOf(s *kube.Snapshot, p *kube.Pod, name string) (Container, string) {
	top := s.TopOwner(p)
	w := s.Workload(top)
	switch {
	case inspect.Static(p):
		return Container{}, "It is a static pod: change its manifest on " + p.NodeName + "."
	case top == p.Ref():
		return Container{}, "Change the pod's manifest and create it again."
	case top.Kind == kube.KindJob:
		return Container{}, "A Job's template cannot be edited: change its manifest and create it again."
	case w == nil || w.Template.Spec == nil:
		return Container{}, fmt.Sprintf("Make the change in %s %s.", top.Kind, top.Name)
	}
	path := []string{"spec", "template", "spec"}
	if w.Kind == kube.KindCronJob {
		path = append([]string{"spec", "jobTemplate"}, path...)
	}
	named := func(c corev1.Container) bool { return c.Name == name }
	spec := w.Template.Spec
	if i := slices.IndexFunc(spec.Containers, named); i >= 0 {
		return Container{w, append(path, "containers"), i, &spec.Containers[i]}, ""
	}
	if i := slices.IndexFunc(spec.InitContainers, named); i >= 0 {
		return Container{w, append(path, "initContainers"), i, &spec.InitContainers[i]}, ""
	}
	return Container{}, fmt.Sprintf("The container is not in the template of %s %s: if a webhook injects it, change it there.", top.Kind, top.Name)
}

// Command builds the command. Its first step makes it fail if the containers have been reordered since.
func (c Container) Command(o report.Options, steps ...Op) string {
	base := fmt.Sprintf("/%s/%d/", strings.Join(c.path, "/"), c.index)
	body := JSON(under(base, append([]Op{{Op: "test", Path: "name", Value: JSON(c.Container.Name)}}, steps...)))
	return o.Kubectl(c.Workload.Namespace, "patch", report.KubectlTarget(c.Workload.Ref()), "--type=json", "-p", string(body))
}

// merge builds a command that merges fields, given as JSON members, into the container.
func (c Container) merge(o report.Options, members string) string {
	body := fmt.Sprintf(`[{"name":%s,%s}]`, JSON(c.Container.Name), members)
	for _, key := range slices.Backward(c.path) {
		body = fmt.Sprintf(`{%q:%s}`, key, body)
	}
	return o.Kubectl(c.Workload.Namespace, "patch", report.KubectlTarget(c.Workload.Ref()), "-p", body)
}

// Resize raises a container's request, its limit or both; a zero quantity leaves that one alone.
func Resize(s *kube.Snapshot, p *kube.Pod, container string, name corev1.ResourceName, request, limit resource.Quantity, description string, o report.Options) report.Fix {
	site, obstacle := ContainerOf(s, p, container)
	if obstacle != "" {
		return report.Advice(description + " " + obstacle)
	}
	now, change := site.Container.Resources, corev1.ResourceRequirements{}
	if request.Cmp(now.Requests[name]) > 0 {
		change.Requests = corev1.ResourceList{name: request}
		if old, limited := now.Limits[name]; limited && request.Cmp(old) > 0 && limit.IsZero() {
			limit = request
		}
	}
	if limit.Cmp(now.Limits[name]) > 0 {
		change.Limits = corev1.ResourceList{name: limit}
	}
	if change.Requests == nil && change.Limits == nil {
		return report.Advice(fmt.Sprintf("The template of %s already gives container %s more %s; new pods get it.", site.Workload.Ref(), container, name))
	}
	return report.Advice(description, site.merge(o, `"resources":`+string(JSON(change))))
}

// RoundBytes rounds up to an amount that a person would write in a manifest.
func RoundBytes(n int64) resource.Quantity {
	step := int64(32 << 20)
	if n > 2<<30 {
		step = 1 << 30
	}
	return *resource.NewQuantity((n+step-1)/step*step, resource.BinarySI)
}
