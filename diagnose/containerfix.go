package diagnose

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/kube"
)

// containerSite is where a pod's container is declared, and so where to change it.
type containerSite struct {
	workload *kube.Workload
	// path leads from the workload to the list of containers.
	path      []string
	index     int
	container *corev1.Container
}

// containerStep is one operation of a JSON patch, with paths relative to the container.
type containerStep struct {
	Op    string          `json:"op"`
	From  string          `json:"from,omitempty"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

func setNumber(path string, n int32) containerStep {
	return containerStep{Op: "add", Path: path, Value: fmt.Append(nil, n)}
}

// siteOfContainer returns the site, or a sentence on why no command can make the change.
func siteOfContainer(s *kube.Snapshot, p *kube.Pod, name string) (containerSite, string) {
	top := s.TopOwner(p)
	w := s.Workload(top)
	switch {
	case top.Kind == kube.KindPod:
		return containerSite{}, "Change the pod's manifest and create it again."
	case top.Kind == kube.KindJob:
		return containerSite{}, "A Job's template cannot be edited: change its manifest and create it again."
	case w == nil || w.Template.Spec == nil:
		return containerSite{}, fmt.Sprintf("Make the change in %s %s.", top.Kind, top.Name)
	}
	path := []string{"spec", "template", "spec"}
	if w.Kind == kube.KindCronJob {
		path = append([]string{"spec", "jobTemplate"}, path...)
	}
	named := func(c corev1.Container) bool { return c.Name == name }
	spec := w.Template.Spec
	if i := slices.IndexFunc(spec.Containers, named); i >= 0 {
		return containerSite{w, append(path, "containers"), i, &spec.Containers[i]}, ""
	}
	if i := slices.IndexFunc(spec.InitContainers, named); i >= 0 {
		return containerSite{w, append(path, "initContainers"), i, &spec.InitContainers[i]}, ""
	}
	return containerSite{}, fmt.Sprintf("The container is not in the template of %s %s: if a webhook injects it, change it there.", top.Kind, top.Name)
}

// patch builds the command. Its first step makes it fail if the containers have been reordered since.
func (c containerSite) patch(o Options, steps ...containerStep) string {
	base := fmt.Sprintf("/%s/%d/", strings.Join(c.path, "/"), c.index)
	name, _ := json.Marshal(c.container.Name)
	steps = append([]containerStep{{Op: "test", Path: "name", Value: name}}, steps...)
	for i := range steps {
		steps[i].Path = base + steps[i].Path
		if steps[i].From != "" {
			steps[i].From = base + steps[i].From
		}
	}
	body, _ := json.Marshal(steps)
	return o.Kubectl(c.workload.Namespace, "patch", kubectlTarget(c.workload.Ref()), "--type=json", "-p", string(body))
}

// merge builds a command that merges fields, given as JSON members, into the container.
func (c containerSite) merge(o Options, members string) string {
	name, _ := json.Marshal(c.container.Name)
	body := fmt.Sprintf(`[{"name":%s,%s}]`, name, members)
	for _, key := range slices.Backward(c.path) {
		body = fmt.Sprintf(`{%q:%s}`, key, body)
	}
	return o.Kubectl(c.workload.Namespace, "patch", kubectlTarget(c.workload.Ref()), "-p", body)
}

// resizeFix raises a container's request, its limit or both; a zero quantity leaves that one alone.
func resizeFix(s *kube.Snapshot, p *kube.Pod, container string, name corev1.ResourceName, request, limit resource.Quantity, description string, o Options) Fix {
	site, obstacle := siteOfContainer(s, p, container)
	if obstacle != "" {
		return Fix{Description: description + " " + obstacle, Commands: []string{}}
	}
	now, change := site.container.Resources, corev1.ResourceRequirements{}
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
		return Fix{Description: fmt.Sprintf("The template of %s already gives container %s more %s; new pods get it.", site.workload.Ref(), container, name), Commands: []string{}}
	}
	body, _ := json.Marshal(change)
	return Fix{Description: description, Commands: []string{site.merge(o, `"resources":`+string(body))}}
}

// roundedBytes rounds up to an amount that a person would write in a manifest.
func roundedBytes(n int64) resource.Quantity {
	step := int64(32 << 20)
	if n > 2<<30 {
		step = 1 << 30
	}
	return *resource.NewQuantity((n+step-1)/step*step, resource.BinarySI)
}

func containerNamed(spec *kube.PodSpec, name string) *corev1.Container {
	for _, list := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range list {
			if list[i].Name == name {
				return &list[i]
			}
		}
	}
	return nil
}
