package model

import (
	"github.com/go-json-experiment/json"
	networkingv1 "k8s.io/api/networking/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func (c *Compactor) ingress(in *networkingv1.Ingress) *networkingv1.Ingress {
	out := &networkingv1.Ingress{ObjectMeta: c.objectMeta(&in.ObjectMeta), Spec: *in.Spec.DeepCopy(), Status: *in.Status.DeepCopy()}
	out.Spec.TLS = nil
	return out
}

func (c *Compactor) ingressClass(in *networkingv1.IngressClass) *networkingv1.IngressClass {
	return &networkingv1.IngressClass{ObjectMeta: c.objectMeta(&in.ObjectMeta), Spec: networkingv1.IngressClassSpec{Controller: in.Spec.Controller}}
}

// upgradeBackends reads the backends of v1beta1, whose other fields have the names of v1.
func upgradeBackends(ingress *networkingv1.Ingress, text []byte) error {
	var old networkingv1beta1.Ingress
	if err := json.Unmarshal(text, &old, LenientJSON); err != nil {
		return err
	}
	if old.Spec.Backend != nil {
		ingress.Spec.DefaultBackend = new(upgradedBackend(*old.Spec.Backend))
	}
	for i, rule := range old.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		for j, path := range rule.HTTP.Paths {
			ingress.Spec.Rules[i].HTTP.Paths[j].Backend = upgradedBackend(path.Backend)
		}
	}
	return nil
}

func upgradedBackend(old networkingv1beta1.IngressBackend) networkingv1.IngressBackend {
	if old.ServiceName == "" {
		return networkingv1.IngressBackend{Resource: old.Resource}
	}
	port := networkingv1.ServiceBackendPort{Number: old.ServicePort.IntVal}
	if old.ServicePort.Type == intstr.String {
		port = networkingv1.ServiceBackendPort{Name: old.ServicePort.StrVal}
	}
	return networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: old.ServiceName, Port: port}}
}
