package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Revision is a ReplicaSet's number in its Deployment's history.
func Revision(set *kube.Workload) int {
	n, _ := strconv.Atoi(set.Annotations["deployment.kubernetes.io/revision"]) // zero sorts it last
	return n
}

// Revisions lists a Deployment's ReplicaSets, the newest revision first.
func Revisions(s *kube.Snapshot, deployment kube.Ref) []*kube.Workload {
	sets := slices.DeleteFunc(s.Children(deployment), func(w *kube.Workload) bool { return w.ReplicaSet == nil })
	slices.SortFunc(sets, func(a, b *kube.Workload) int {
		return cmp.Or(Revision(b)-Revision(a), b.Created.Compare(a.Created))
	})
	return sets
}

// TemplateChanges lists what differs between two pod templates. It never has the values of env, commands or annotations.
func TemplateChanges(was, is kube.Template, o report.Options) []string {
	var lines []string
	for _, list := range [][]corev1.Container{is.Spec.InitContainers, is.Spec.Containers} {
		for i := range list {
			if old := ContainerNamed(was.Spec, list[i].Name); old == nil {
				lines = append(lines, fmt.Sprintf("container %s added, with image %s", list[i].Name, list[i].Image))
			} else {
				lines = append(lines, containerChanges(old, &list[i], was.Spec.Dropped[old.Name], is.Spec.Dropped[old.Name])...)
			}
		}
	}
	for _, old := range slices.Concat(was.Spec.InitContainers, was.Spec.Containers) {
		if ContainerNamed(is.Spec, old.Name) == nil {
			lines = append(lines, "container "+old.Name+" removed")
		}
	}
	lines = append(lines, labelChanges("nodeSelector", was.Spec.NodeSelector, is.Spec.NodeSelector, o)...)
	for _, field := range changedFields(was.Spec.PodSpec, is.Spec.PodSpec, "containers", "initContainers", "nodeSelector", "serviceAccount") {
		lines = append(lines, field+" changed")
	}
	lines = append(lines, labelChanges("label", was.Labels, is.Labels, o)...)
	for _, key := range changedKeys(was.Annotations, is.Annotations) {
		lines = append(lines, "annotation "+key+" changed")
	}
	return lines
}

func containerChanges(was, is *corev1.Container, wasDropped, isDropped kube.Digests) []string {
	var lines []string
	add := func(format string, args ...any) {
		lines = append(lines, "container "+is.Name+": "+fmt.Sprintf(format, args...))
	}
	if was.Image != is.Image {
		add("image %s → %s", was.Image, is.Image)
	}
	amounts := func(r corev1.ResourceRequirements) map[string]string {
		flat := map[string]string{}
		for name, q := range r.Requests {
			flat["requests."+string(name)] = q.String()
		}
		for name, q := range r.Limits {
			flat["limits."+string(name)] = q.String()
		}
		return flat
	}
	from, to := amounts(was.Resources), amounts(is.Resources)
	for _, key := range changedKeys(from, to) {
		add("%s %s → %s", key, cmp.Or(from[key], "none"), cmp.Or(to[key], "none"))
	}
	fields := changedFields(*was, *is, "image", "resources")
	if wasDropped.Env != isDropped.Env {
		fields = append(fields, "env")
	}
	if wasDropped.Command != isDropped.Command {
		fields = append(fields, "a command or its arguments")
	}
	if len(fields) > 0 {
		add("%s changed", strings.Join(fields, ", "))
	}
	return lines
}

func labelChanges(noun string, was, is map[string]string, o report.Options) []string {
	var lines []string
	for _, key := range changedKeys(was, is) {
		if key != "pod-template-hash" {
			lines = append(lines, fmt.Sprintf("%s %s: %s → %s", noun, key, cmp.Or(o.Value(was[key]), "none"), cmp.Or(o.Value(is[key]), "none")))
		}
	}
	return lines
}

func changedKeys[V comparable](was, is map[string]V) []string {
	keys := report.Distinct(slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is)))
	return slices.DeleteFunc(keys, func(key string) bool { return was[key] == is[key] })
}

// changedFields names, as JSON does, the fields in which two API structs differ.
func changedFields[T any](was, is T, except ...string) []string {
	var names []string
	a, b := reflect.ValueOf(was), reflect.ValueOf(is)
	for i := range a.NumField() {
		name, _, _ := strings.Cut(a.Type().Field(i).Tag.Get("json"), ",")
		if !slices.Contains(except, name) && !equality.Semantic.DeepEqual(a.Field(i).Interface(), b.Field(i).Interface()) {
			names = append(names, name)
		}
	}
	return names
}
