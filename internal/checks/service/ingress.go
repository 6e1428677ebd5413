package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// backend is a Service that an Ingress leads to.
type backend struct {
	*networkingv1.IngressServiceBackend
	// route is what people call it, and path where a patch finds it.
	route, path string
}

func backendsOf(ingress *networkingv1.Ingress) (found []backend) {
	add := func(b *networkingv1.IngressBackend, route, path string) {
		// The AWS controller takes such a backend for the name of an action.
		if b != nil && b.Service != nil && b.Service.Port.Name != "use-annotation" {
			found = append(found, backend{b.Service, route, path + "/service"})
		}
	}
	for i, rule := range ingress.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		for j, path := range rule.HTTP.Paths {
			add(&path.Backend, "its route "+rule.Host+cmp.Or(path.Path, "/"), fmt.Sprintf("/spec/rules/%d/http/paths/%d/backend", i, j))
		}
	}
	add(ingress.Spec.DefaultBackend, "its default backend", "/spec/defaultBackend")
	return found
}

// Backends lists the Services and ports that an Ingress leads to. Those Services may not exist.
func Backends(ingress *networkingv1.Ingress) (found []networkingv1.IngressServiceBackend) {
	for _, b := range backendsOf(ingress) {
		found = append(found, *b.IngressServiceBackend)
	}
	return found
}

// Ingress says whether an Ingress has a controller, and whether its backends exist. Service tells whether they work.
func Ingress(_ context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	ingress := s.Ingress(ref.Namespace, ref.Name)
	if ingress == nil {
		return unread(s, ref)
	}
	found, state := newSurvey(s, o).judgeIngress(ingress), ""
	if found.Code != report.CodeHealthy {
		state = " cannot pass requests on"
	}
	r := found.report(s, ref, state)
	report.AdmitGaps(&r, s, kube.KindIngress, kube.KindIngressClass, kube.KindService)
	return r
}

func (v *survey) judgeIngress(ingress *networkingv1.Ingress) *verdict {
	verdicts := []*verdict{v.judgeClass(ingress)}
	if v.knowsServices(ingress.Namespace) {
		seen := map[networkingv1.IngressServiceBackend]bool{}
		for _, b := range backendsOf(ingress) {
			if !seen[*b.IngressServiceBackend] {
				seen[*b.IngressServiceBackend], verdicts = true, append(verdicts, v.judgeBackend(ingress, b))
			}
		}
	}
	return worst(verdicts, healthy("nothing is wrong"))
}

func ingressRef(ingress *networkingv1.Ingress) kube.Ref {
	return kube.Ref{Kind: kube.KindIngress, Namespace: ingress.Namespace, Name: ingress.Name}
}

func hasAddress(ingress *networkingv1.Ingress) bool {
	return len(ingress.Status.LoadBalancer.Ingress) > 0
}

// patchBackends changes every backend that is like b. Before 1.19 a backend has other fields.
func (v *survey) patchBackends(ingress *networkingv1.Ingress, b backend, to networkingv1.IngressServiceBackend, description string) report.Fix {
	if version := v.s.Version; version.Major == 1 && version.Minor < 19 {
		return report.Advice(description).As(report.FixCorrect)
	}
	var ops []patch.Op
	for _, other := range backendsOf(ingress) {
		if *other.IngressServiceBackend == *b.IngressServiceBackend {
			ops = append(append(ops, patch.Op{Op: "test", Path: other.path + "/name", Value: patch.JSON(b.Name)}), patch.Add(other.path, to)...)
		}
	}
	return patch.On(v.s, ingressRef(ingress), v.o).Patch(description, ops)
}

func (v *survey) judgeBackend(ingress *networkingv1.Ingress, b backend) *verdict {
	ref := Named(ingress.Namespace, b.Name)
	service := v.s.Service(ref.Namespace, ref.Name)
	if service == nil {
		found := newVerdict(hurts, CodeIngressBackend, report.Confirmed, fmt.Sprintf("%s leads to Service %s, which does not exist", b.route, b.Name))
		found.Detail, found.Culprit, found.Fault = DetailNoService, v.o.Blame(ref), ref.String()+" does not exist"
		switch m := v.missOf(missKey{Ref: ref, port: b.Port.Number}); {
		case m.orphan != nil:
			v.explainOrphan(&found.Explanation, ref, b.Port.Number, m.orphan)
		case m.near != nil:
			found.Say("There is one named %s.", m.near.Name)
			found.Offer(v.patchBackends(ingress, b, networkingv1.IngressServiceBackend{Name: m.near.Name, Port: b.Port}, "Point it at Service "+m.near.Name+"."))
		default:
			found.Advise(fmt.Sprintf("Create Service %s in %s, where the Ingress is, or remove that route.", ref.Name, ref.Namespace))
		}
		return found
	}
	ports := service.Spec.Ports
	if service.Spec.Type == corev1.ServiceTypeExternalName || len(ports) == 0 || slices.ContainsFunc(ports, caller{port: b.Port.Number, portName: b.Port.Name}.uses) {
		return nil
	}
	port := cmp.Or(b.Port.Name, fmt.Sprint(b.Port.Number))
	found := newVerdict(hurts, CodeIngressBackend, report.Confirmed, fmt.Sprintf("%s leads to port %s of Service %s, which has only port %s", b.route, port, b.Name, portList(service)))
	found.Detail = DetailNoPort
	meant := slices.IndexFunc(ports, func(p corev1.ServicePort) bool { return new(inspect.TargetPort(p)).String() == port })
	if meant >= 0 {
		// ingress-nginx accepts a targetPort, and most others do not.
		found.harm, found.Confidence = latent, report.Inferred
		found.Say("%s is its targetPort, which only some controllers accept.", port)
	}
	if meant < 0 && len(ports) > 1 {
		found.Advise("Point it at one of the Service's ports.")
		return found
	}
	to := networkingv1.IngressServiceBackend{Name: b.Name, Port: networkingv1.ServiceBackendPort{Number: ports[max(meant, 0)].Port}}
	found.Offer(v.patchBackends(ingress, b, to, fmt.Sprintf("Point it at port %d.", to.Port.Number)))
	return found
}

// judgeClass finds an Ingress that no controller takes. One with an address has been taken, whatever its class.
func (v *survey) judgeClass(ingress *networkingv1.Ingress) *verdict {
	if !v.s.Listed(kube.KindIngressClass) || ingress.Annotations["kubernetes.io/ingress.class"] != "" {
		return nil
	}
	wanted := *cmp.Or(ingress.Spec.IngressClassName, new(""))
	var names []string
	for _, class := range v.s.IngressClasses() {
		if class.Name == wanted || wanted == "" && class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true" {
			return nil
		}
		names = append(names, class.Name)
	}
	found := newVerdict(hurts, CodeIngressClass, report.Confirmed, "its IngressClass "+wanted+" does not exist")
	switch {
	case wanted == "" && (hasAddress(ingress) || len(names) == 0):
		return nil
	case wanted == "":
		// Some controllers take such an Ingress, and write no address.
		found = newVerdict(latent, CodeIngressClass, report.Inferred, "it names no IngressClass, none is the default, and no controller has given it an address")
		if slices.ContainsFunc(v.s.Ingresses(ingress.Namespace), hasAddress) {
			found.harm = hurts
		}
	case hasAddress(ingress):
		found.harm = doubt
		found.Brief += ", yet a controller has given it an address"
	}
	meant, ok := typo.Among(wanted, names, typo.Of)
	if len(names) == 1 {
		meant, ok = names[0], true
	}
	switch {
	case ok:
		found.Say("There is one named %s.", meant)
		found.Offer(patch.On(v.s, ingressRef(ingress), v.o).Patch("Set its class to "+meant+", if that controller is meant to expose it.", patch.Add("/spec/ingressClassName", meant)))
	case len(names) > 0:
		found.Advise("Set ingressClassName to the class that is meant. The cluster has " + words.List(names, 5) + ".")
	default:
		found.Advise("Install an ingress controller: the cluster has no IngressClass.")
	}
	return found
}
