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
	// list is containers or initContainers.
	list      string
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
		top = authored(top, p.Labels)
		return Container{}, fmt.Sprintf("Make the change in %s %s.", top.Kind, top.Name)
	}
	return ContainerIn(w, name)
}

// ContainerIn is ContainerOf for a workload whose template was read.
func ContainerIn(w *kube.Workload, name string) (Container, string) {
	named := func(c corev1.Container) bool { return c.Name == name }
	spec := w.Template.Spec
	if i := slices.IndexFunc(spec.Containers, named); i >= 0 {
		return Container{w, "containers", i, &spec.Containers[i]}, ""
	}
	if i := slices.IndexFunc(spec.InitContainers, named); i >= 0 {
		return Container{w, "initContainers", i, &spec.InitContainers[i]}, ""
	}
	return Container{}, fmt.Sprintf("The container is not in the template of %s %s: if a webhook injects it, change it there.", w.Kind, w.Name)
}

// Patch is the fix that changes the container. Its first step makes it fail if the containers have been reordered since.
func (c Container) Patch(description string, o report.Options, steps ...Op) report.Fix {
	steps = under(fmt.Sprintf("/%s/%d/", c.list, c.index), append([]Op{{Op: "test", Path: "name", Value: JSON(c.Container.Name)}}, steps...))
	w := c.Workload
	return c.fix(description, YAML(w.Ref(), specPath(w), &w.Template.Spec.PodSpec, steps), o,
		"patch", report.KubectlTarget(w.Ref()), "--type=json", "-p", string(JSON(under(specPath(w), steps))))
}

// merge is the fix that merges fields, given as JSON members, into the container.
func (c Container) merge(description, members string, o report.Options) report.Fix {
	body := c.with(members)
	for _, key := range slices.Backward(strings.Split(specPath(c.Workload), "/")[1:]) {
		body = fmt.Sprintf(`{%q:%s}`, key, body)
	}
	return c.fix(description, c.mergeYAML(members), o, "patch", report.KubectlTarget(c.Workload.Ref()), "-p", body)
}

// SetEnv is the fix that gives a variable of the container a value.
func (c Container) SetEnv(description, name, value string, o report.Options) report.Fix {
	return c.fix(description, c.mergeYAML(`"env":`+string(JSON([]corev1.EnvVar{{Name: name, Value: value}}))), o,
		"set", "env", report.KubectlTarget(c.Workload.Ref()), "-c", c.Container.Name, name+"="+value)
}

// SetImage is the fix that gives the container another image.
func (c Container) SetImage(description, image string, o report.Options) report.Fix {
	return c.fix(description, c.mergeYAML(`"image":`+string(JSON(image))), o, "set", "image", report.KubectlTarget(c.Workload.Ref()), c.Container.Name+"="+image)
}

func (c Container) with(members string) string {
	return fmt.Sprintf(`{%q:[{"name":%s,%s}]}`, c.list, JSON(c.Container.Name), members)
}

func (c Container) mergeYAML(members string) string {
	return MergeYAML(c.Workload.Ref(), specPath(c.Workload), c.with(members))
}

func (c Container) fix(description, yaml string, o report.Options, args ...string) report.Fix {
	return onWorkload(c.Workload, o).fix(description, yaml, o.Kubectl(c.Workload.Namespace, args...)).Disturbing(Restarts(c.Workload))
}

// specPath leads from a workload to its pod spec.
func specPath(w *kube.Workload) string {
	if w.Kind == kube.KindCronJob {
		return "/spec/jobTemplate" + TemplatePath
	}
	return TemplatePath
}

// Resize raises a container's request, its limit or both; a zero quantity leaves that one alone.
func Resize(s *kube.Snapshot, p *kube.Pod, container string, name corev1.ResourceName, request, limit resource.Quantity, description string, o report.Options) report.Fix {
	site, obstacle := ContainerOf(s, p, container)
	if obstacle != "" {
		return report.Advice(description + " " + obstacle).As(report.FixCorrect)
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
	return site.merge(description, `"resources":`+string(JSON(change)), o)
}

// RoundBytes rounds up to an amount that a person would write in a manifest.
func RoundBytes(n int64) resource.Quantity {
	step := int64(32 << 20)
	if n > 2<<30 {
		step = 1 << 30
	}
	return *resource.NewQuantity((n+step-1)/step*step, resource.BinarySI)
}
