package impact

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// mostUnready bounds the pods whose Services are looked for.
const mostUnready = 10

// addLosses adds what the workload does for the cluster, and a Service that it leaves with no ready pod.
func (c *Census) addLosses(impact *report.Impact, ref kube.Ref, w *kube.Workload, pods, unready []*kube.Pod) {
	s := c.snapshot
	samples := slices.Concat(unready[:min(len(unready), mostUnready)], pods[:min(len(pods), 1)])
	if len(samples) == 0 {
		samples = []*kube.Pod{{Meta: kube.Meta{Labels: w.Template.Labels}, Spec: w.Template.Spec}}
	}
	for _, service := range s.Services(ref.Namespace) {
		if !slices.ContainsFunc(samples, func(p *kube.Pod) bool { return inspect.ServiceSelects(service, p) }) {
			continue
		}
		empty := !c.hasReadyPod(service, pods)
		if empty && !service.Spec.PublishNotReadyAddresses {
			impact.Service = cmp.Or(impact.Service, service.Name)
		}
		if role, webhook := roleOf(s, service); role != "" && !impact.RoleDown {
			impact.Role, impact.Webhook, impact.RoleDown = role, webhook, empty
		}
	}
	switch {
	case impact.Role != "":
	case ref.Kind == kube.KindDaemonSet && inspect.NetworkPlugin(ref.Name, samples[0].Spec):
		impact.Role, impact.RoleDown = report.RoleNetwork, impact.Ready == 0
	case ref.Namespace == "kube-system" && samples[0].Labels["k8s-app"] == "kube-dns":
		impact.Role, impact.RoleDown = report.RoleDNS, impact.Ready == 0
	}
}

// hasReadyPod tries the workload's own pods first, which spares most walks of the namespace.
func (c *Census) hasReadyPod(service *corev1.Service, own []*kube.Pod) bool {
	serves := func(p *kube.Pod) bool { return inspect.ServiceSelects(service, p) && c.ready(p) }
	if slices.ContainsFunc(own, serves) {
		return true
	}
	for p := range c.snapshot.PodsIn(service.Namespace) {
		if serves(p) {
			return true
		}
	}
	return false
}

// dnsServices are the names of the cluster's DNS in the usual distributions.
var dnsServices = []string{"kube-system/kube-dns", "kube-system/coredns", "kube-system/rke2-coredns-rke2-coredns", "openshift-dns/dns-default"}

// IsClusterDNS reports the Service that resolves names for all pods.
func IsClusterDNS(service *corev1.Service) bool {
	return slices.Contains(dnsServices, service.Namespace+"/"+service.Name)
}

// ClusterDNS lists those Services.
func ClusterDNS(s *kube.Snapshot) (services []*corev1.Service) {
	for _, known := range dnsServices {
		namespace, name, _ := strings.Cut(known, "/")
		if service := s.Service(namespace, name); service != nil {
			services = append(services, service)
		}
	}
	return services
}

func roleOf(s *kube.Snapshot, service *corev1.Service) (role report.Role, webhook string) {
	if IsClusterDNS(service) {
		return report.RoleDNS, ""
	}
	ref := kube.Ref{Kind: kube.KindService, Namespace: service.Namespace, Name: service.Name}
	for _, configuration := range s.WebhookConfigurations() {
		for _, hook := range configuration.Webhooks {
			if hook.FailsClosed && hook.Service == ref {
				return report.RoleWebhook, hook.Name
			}
		}
	}
	return "", ""
}
