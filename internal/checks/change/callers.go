package change

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"k8sdiag/internal/checks/service"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// examineIngress looks at the ports to which an Ingress sends.
func (t *trouble) examineIngress(ref kube.Ref) {
	ingress := t.s.Ingress(ref.Namespace, ref.Name)
	if ingress == nil || t.cause.code != service.CodeIngressBackend {
		return
	}
	for _, backend := range service.Backends(ingress) {
		t.lostPort(service.Named(ref.Namespace, backend.Name), backend.Port)
	}
}

func hasPort(s *corev1.Service, wanted networkingv1.ServiceBackendPort) bool {
	return slices.ContainsFunc(s.Spec.Ports, func(p corev1.ServicePort) bool {
		return p.Port == wanted.Number || wanted.Name != "" && p.Name == wanted.Name
	})
}

// lostPort blames the change that took a port away from a Service.
func (t *trouble) lostPort(ref kube.Ref, wanted networkingv1.ServiceBackendPort) {
	for _, a := range slices.Backward(t.s.Alterations(ref)) {
		if hasPort(a.Service.Is, wanted) || !t.o.Sees(ref.Namespace) {
			return
		}
		if hasPort(a.Service.Was, wanted) {
			t.addService(ref, a, portDifferences(a.Service), nil)
			return
		}
	}
}

// examineAddresses is for a workload whose settings lead to no Service. A release is
// blamed only if the settings before it still would lead to one: else the Service may have gone since.
func (t *trouble) examineAddresses(l *lineage) {
	present := l.current.template.Spec
	if present == nil {
		return
	}
	resolve := func(spec *kube.PodSpec, a kube.Address) kube.Ref {
		return service.Resolve(t.s, l.ref.Namespace, spec, a.Host).Ref
	}
	for _, a := range present.Addresses {
		if a.Host == "" {
			continue
		}
		t.lostPort(resolve(present, a), networkingv1.ServiceBackendPort{Number: a.Port})
		works := func(template kube.Template) bool {
			return service.UsesClusterDNS(t.s, template.Spec) && slices.ContainsFunc(template.Spec.Addresses, func(other kube.Address) bool {
				to := resolve(template.Spec, other)
				found := t.s.Service(to.Namespace, to.Name)
				return other.Container == a.Container && other.Variable == a.Variable && found != nil &&
					(other.Port == 0 || hasPort(found, networkingv1.ServiceBackendPort{Number: other.Port}))
			})
		}
		if len(t.found) == 0 && resolve(present, a).Name != "" {
			t.brokenBy(l, works, func(d report.ChangedField) bool {
				return d.Field == "env" && d.Container == a.Container && d.Key != "" && (d.Key == a.Variable || d.Key == a.PortVariable) ||
					t.cause.code == service.CodeDNSPolicy && slices.Contains([]string{"dnsPolicy", "dnsConfig", "hostNetwork"}, d.Field)
			})
		}
	}
}
