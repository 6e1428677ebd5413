package change

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

func (t *trouble) readyPods(service *corev1.Service) (pods []*kube.Pod) {
	for p := range t.s.PodsIn(service.Namespace) {
		if inspect.ServiceSelects(service, p) && p.Ready() && !inspect.Leaving(p) && !p.Failing(t.s.Now) {
			pods = append(pods, p)
		}
	}
	return pods
}

// lacksPods reports a Service that selects no ready pod.
func (t *trouble) lacksPods(ref kube.Ref) bool {
	service := t.s.Service(ref.Namespace, ref.Name)
	return service != nil && len(service.Spec.Selector) > 0 && len(t.readyPods(service)) == 0
}

// examineService looks at a Service's own changes, and at those of the workloads that it selects or did select.
func (t *trouble) examineService(ref kube.Ref) {
	service := t.s.Service(ref.Namespace, ref.Name)
	atFault := ref == t.subject || ref == kube.Ref(t.cause.culprit) || ref == t.behind
	if service == nil || len(service.Spec.Selector) == 0 || !atFault && t.cause.class() != unknownClass {
		return
	}
	ready := t.readyPods(service)
	if len(ready) > 0 {
		if atFault {
			t.examinePorts(ref, service, ready)
		}
		return
	}
	for _, a := range slices.Backward(t.s.Alterations(ref)) {
		fields := inspect.MapDifferences("selector", a.Service.Was.Spec.Selector, a.Service.Is.Spec.Selector, t.o.Value)
		if len(fields) > 0 && !a.Service.Serving && len(t.readyPods(a.Service.Was)) > 0 && t.notBefore(a.At) {
			t.addService(ref, a, fields, portDifferences(a.Service))
			return
		}
		if len(fields) > 0 && a.Service.Serving {
			break
		}
	}
	// A caller's cause says nothing of why the Service's own pods fail.
	theirs := t.cause
	if ref != t.subject || !theirs.ofPods() {
		theirs = cause{}
	}
	selects := func(template kube.Template) bool {
		return inspect.ServiceSelects(service, &kube.Pod{Meta: kube.Meta{Labels: template.Labels}})
	}
	for w := range t.s.CurrentWorkloads() {
		switch {
		case w.Namespace != ref.Namespace || w.Deployment == nil && w.StatefulSet == nil && w.DaemonSet == nil:
		case selects(w.Template):
			t.examineWorkload(w.Ref(), theirs)
		default:
			t.brokenBy(lineageOf(t.s, w.Ref()), selects, func(d report.ChangedField) bool {
				_, selected := service.Spec.Selector[d.Key]
				return d.Field == "labels" && selected
			})
		}
	}
}

// notBefore reports that the subject's trouble, if its start is known, did not begin before a change.
func (t *trouble) notBefore(changed time.Time) bool {
	return t.since.IsZero() || !t.since.Before(changed.Add(-skew))
}

// brokenBy blames a workload's last release if the template before it suited a Service, and the present one does not.
func (t *trouble) brokenBy(l *lineage, suits func(kube.Template) bool, bears func(report.ChangedField) bool) {
	if len(l.earlier) == 0 || l.earlier[0].template.Spec == nil || !suits(l.earlier[0].template) || suits(l.current.template) {
		return
	}
	if at := l.releasedAt(failure{}); t.notBefore(at) {
		if f, ok := t.releaseFinding(l, l.earlier[0], at, l.differences(l.earlier[0], t.o), bears); ok {
			t.add(f)
		}
	}
}

// examinePorts is for a Service that has ready pods: its ports have changed, or theirs have.
func (t *trouble) examinePorts(ref kube.Ref, service *corev1.Service, ready []*kube.Pod) {
	l := lineageOf(t.s, templateHolder(t.s, ready[0]))
	before := len(t.found)
	t.brokenBy(l, func(template kube.Template) bool { return serves(template.Spec, service) }, func(d report.ChangedField) bool { return d.Field == "ports" })
	if len(t.found) > before {
		return
	}
	for _, a := range slices.Backward(t.s.Alterations(ref)) {
		fields := portDifferences(a.Service)
		if len(fields) == 0 {
			continue
		}
		// A Service does not show when its trouble began, but its pods show whether the change took it off their ports.
		missed := !serves(ready[0].Spec, a.Service.Is) && (serves(ready[0].Spec, a.Service.Was) || !l.released.At.After(a.At))
		if t.since.IsZero() && missed || follows(t.since, a.At) {
			t.addService(ref, a, fields, inspect.MapDifferences("selector", a.Service.Was.Spec.Selector, a.Service.Is.Spec.Selector, t.o.Value))
		}
		return
	}
}

// serves reports whether a pod declares each port that a Service sends to.
func serves(spec *kube.PodSpec, service *corev1.Service) bool {
	return !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		target := new(inspect.TargetPort(port)).String()
		for _, c := range inspect.Containers(&spec.PodSpec) {
			for _, declared := range c.Ports {
				if (declared.Name == target || strconv.Itoa(int(declared.ContainerPort)) == target) && inspect.Protocol(declared.Protocol) == inspect.Protocol(port.Protocol) {
					return false
				}
			}
		}
		return true
	})
}

func portDifferences(a *kube.ServiceAlteration) (fields []report.ChangedField) {
	was, is := a.Was.Spec.Ports, a.Is.Spec.Ports
	settings := func(p corev1.ServicePort) map[string]string {
		return map[string]string{"port": strconv.Itoa(int(p.Port)), "targetPort": new(inspect.TargetPort(p)).String(), "protocol": string(inspect.Protocol(p.Protocol)), "name": p.Name}
	}
	same := func(text string) string { return text }
	if len(was) != len(is) {
		listed := func(ports []corev1.ServicePort) map[string]string {
			all := map[string]string{}
			for _, p := range ports {
				all[fmt.Sprint(p.Port, "/", inspect.Protocol(p.Protocol))] = "targetPort " + new(inspect.TargetPort(p)).String()
			}
			return all
		}
		return inspect.MapDifferences("ports", listed(was), listed(is), same)
	}
	for i := range is {
		// Ports may only have changed places.
		if !slices.Contains(was, is[i]) {
			fields = append(fields, inspect.MapDifferences("ports", settings(was[i]), settings(is[i]), same)...)
		}
	}
	return fields
}

func (t *trouble) addService(ref kube.Ref, a kube.Alteration, bearing, others []report.ChangedField) {
	f := t.note(report.ChangeService, "change", ref, a, slices.Concat(bearing, others))
	f.bearing = len(bearing)
	t.add(f)
}
