package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// TemplateChanges words the Differences between two pod templates.
func TemplateChanges(was, is kube.Template, o report.Options) (lines []string) {
	for _, f := range Differences(was, is, o) {
		lines = append(lines, f.String())
	}
	return lines
}

// Differences lists what differs between two pod templates. It never has the values of env, commands or annotations.
func Differences(was, is kube.Template, o report.Options) (fields []report.ChangedField) {
	for _, c := range Containers(&is.Spec.PodSpec) {
		old := ContainerNamed(was.Spec, c.Name)
		if old == nil {
			fields = append(fields, report.ChangedField{Field: "containers", Key: c.Name, How: report.Added, To: c.Image})
			continue
		}
		for _, f := range containerDifferences(old, c, was.Spec.Dropped[c.Name], is.Spec.Dropped[c.Name]) {
			f.Container = c.Name
			fields = append(fields, f)
		}
	}
	for _, old := range Containers(&was.Spec.PodSpec) {
		if ContainerNamed(is.Spec, old.Name) == nil {
			fields = append(fields, report.ChangedField{Field: "containers", Key: old.Name, How: report.Removed})
		}
	}
	labels := slices.DeleteFunc(MapDifferences("labels", was.Labels, is.Labels, o.Value), func(f report.ChangedField) bool {
		return f.Key == appsv1.DefaultDeploymentUniqueLabelKey
	})
	return slices.Concat(fields, MapDifferences("nodeSelector", was.Spec.NodeSelector, is.Spec.NodeSelector, o.Value),
		structDifferences(was.Spec.PodSpec, is.Spec.PodSpec, "containers", "initContainers", "nodeSelector", "serviceAccount"),
		labels, MapDifferences("annotations", was.Annotations, is.Annotations, withheld))
}

func containerDifferences(was, is *corev1.Container, wasDropped, isDropped kube.Digests) (fields []report.ChangedField) {
	if was.Image != is.Image {
		fields = append(fields, report.ChangedField{Field: "image", How: report.Changed, From: was.Image, To: is.Image})
	}
	fields = append(fields, MapDifferences("resources", amounts(was.Resources), amounts(is.Resources), shown)...)
	fields = append(fields, probeDifferences("startupProbe", was.StartupProbe, is.StartupProbe, wasDropped.Probes[0] != isDropped.Probes[0])...)
	fields = append(fields, probeDifferences("livenessProbe", was.LivenessProbe, is.LivenessProbe, wasDropped.Probes[1] != isDropped.Probes[1])...)
	fields = append(fields, probeDifferences("readinessProbe", was.ReadinessProbe, is.ReadinessProbe, wasDropped.Probes[2] != isDropped.Probes[2])...)
	if wasDropped.Env != isDropped.Env {
		env := MapDifferences("env", Variables(wasDropped), Variables(isDropped), withheld)
		if len(env) == 0 {
			env = []report.ChangedField{{Field: "env", How: report.Changed}}
		}
		fields = append(fields, env...)
	}
	if wasDropped.Command != isDropped.Command {
		fields = append(fields, report.ChangedField{Field: "command", How: report.Changed})
	}
	if from, to := portList(was.Ports), portList(is.Ports); from != to {
		fields = append(fields, report.ChangedField{Field: "ports", How: how(from != "", to != ""), From: from, To: to})
	}
	return append(fields, structDifferences(*was, *is, "image", "resources", "startupProbe", "livenessProbe", "readinessProbe", "ports")...)
}

func amounts(r corev1.ResourceRequirements) map[string]string {
	flat := map[string]string{}
	for name, q := range r.Requests {
		flat["requests."+string(name)] = q.String()
	}
	for name, q := range r.Limits {
		flat["limits."+string(name)] = q.String()
	}
	return flat
}

// Variables maps each name to the hash of its value. It is empty if a name with a space in it keeps them from being paired.
func Variables(d kube.Digests) map[string]string {
	names, values, paired := strings.Fields(d.EnvNames), strings.Fields(d.EnvValues), map[string]string{}
	if len(names) == len(values) {
		for i, name := range names {
			paired[name] = values[i]
		}
	}
	return paired
}

func portList(ports []corev1.ContainerPort) string {
	var all []string
	for _, p := range ports {
		text := strings.TrimPrefix(fmt.Sprint(p.Name, ":", p.ContainerPort), ":")
		if p.Protocol != "" && p.Protocol != corev1.ProtocolTCP {
			text += "/" + string(p.Protocol)
		}
		if p.HostPort != 0 {
			text += fmt.Sprint(" on host port ", p.HostPort)
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

func probeDifferences(field string, was, is *corev1.Probe, secretPartDiffers bool) []report.ChangedField {
	switch {
	case was == nil && is == nil:
		return nil
	case was == nil || is == nil:
		return []report.ChangedField{{Field: field, How: how(was != nil, is != nil), From: probeAction(was), To: probeAction(is)}}
	}
	fields := MapDifferences(field, probeTiming(was), probeTiming(is), shown)
	if from, to := probeAction(was), probeAction(is); from != to {
		return slices.Insert(fields, 0, report.ChangedField{Field: field, How: report.Changed, From: from, To: to})
	}
	if secretPartDiffers || !equality.Semantic.DeepEqual(was.ProbeHandler, is.ProbeHandler) {
		return slices.Insert(fields, 0, report.ChangedField{Field: field, How: report.Changed})
	}
	return fields
}

// probeAction leaves out a path's query, which may hold a token.
func probeAction(p *corev1.Probe) string {
	switch {
	case p == nil:
		return ""
	case p.HTTPGet != nil:
		path, _, _ := strings.Cut(cmp.Or(p.HTTPGet.Path, "/"), "?")
		return fmt.Sprintf("%s GET %s on port %s", cmp.Or(p.HTTPGet.Scheme, corev1.URISchemeHTTP), words.Clip(path, 80), p.HTTPGet.Port.String())
	case p.TCPSocket != nil:
		return "TCP port " + p.TCPSocket.Port.String()
	case p.GRPC != nil:
		return fmt.Sprint("gRPC port ", p.GRPC.Port)
	}
	return "a command"
}

// probeTiming fills in the API server's defaults.
func probeTiming(p *corev1.Probe) map[string]int32 {
	return map[string]int32{
		"initialDelaySeconds": p.InitialDelaySeconds, "periodSeconds": cmp.Or(p.PeriodSeconds, 10), "timeoutSeconds": cmp.Or(p.TimeoutSeconds, 1),
		"failureThreshold": cmp.Or(p.FailureThreshold, 3), "successThreshold": cmp.Or(p.SuccessThreshold, 1),
	}
}

// MapDifferences lists the keys whose values differ, with what show makes of the values.
func MapDifferences[V comparable](field string, was, is map[string]V, show func(V) string) (fields []report.ChangedField) {
	for _, key := range report.Distinct(slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))) {
		from, had := was[key]
		to, has := is[key]
		if had == has && from == to {
			continue
		}
		f := report.ChangedField{Field: field, Key: key, How: how(had, has)}
		if had {
			f.From = show(from)
		}
		if has {
			f.To = show(to)
		}
		fields = append(fields, f)
	}
	return fields
}

func shown[V string | int32](value V) string { return fmt.Sprint(value) }

func withheld[V string | uint64](V) string { return "" }

func how(had, has bool) report.How {
	switch {
	case !had:
		return report.Added
	case !has:
		return report.Removed
	}
	return report.Changed
}

// structDifferences names, as JSON does, the fields in which two API structs differ. Only plain names are shown.
func structDifferences[T corev1.Container | corev1.PodSpec](was, is T, except ...string) (fields []report.ChangedField) {
	a, b := reflect.ValueOf(was), reflect.ValueOf(is)
	for i := range a.NumField() {
		name, _, _ := strings.Cut(a.Type().Field(i).Tag.Get("json"), ",")
		from, to := a.Field(i), b.Field(i)
		if slices.Contains(except, name) || equality.Semantic.DeepEqual(from.Interface(), to.Interface()) {
			continue
		}
		f := report.ChangedField{Field: name, How: how(!from.IsZero(), !to.IsZero())}
		if from.Kind() == reflect.String {
			f.From, f.To = from.String(), to.String()
		}
		fields = append(fields, f)
	}
	return fields
}
