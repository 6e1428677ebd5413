package service

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/impact"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// UsesClusterDNS is false for a pod that asks its node's resolver, or other servers of its own choice.
func UsesClusterDNS(s *kube.Snapshot, spec *kube.PodSpec) bool {
	switch spec.DNSPolicy {
	case corev1.DNSClusterFirstWithHostNet:
		return true
	case corev1.DNSDefault:
		return false
	case corev1.DNSNone:
		return slices.ContainsFunc(nameservers(spec), func(server string) bool {
			// A cache on the node or in the pod passes queries on.
			if ip, err := netip.ParseAddr(server); err == nil && (ip.IsLinkLocalUnicast() || ip.IsLoopback()) {
				return true
			}
			return slices.ContainsFunc(impact.ClusterDNS(s), func(service *corev1.Service) bool { return service.Spec.ClusterIP == server })
		})
	}
	return !spec.HostNetwork
}

func nameservers(spec *kube.PodSpec) []string {
	if spec.DNSConfig == nil {
		return nil
	}
	return spec.DNSConfig.Nameservers
}

// DNSSetting says, for a pod that does not use the cluster's DNS, which setting does that.
func DNSSetting(spec *kube.PodSpec) string {
	switch {
	case spec.DNSPolicy == corev1.DNSNone:
		return "the pod's dnsPolicy is None, with the name server " + words.List(nameservers(spec), 3)
	case spec.HostNetwork && spec.DNSPolicy != corev1.DNSDefault:
		return "the pod has hostNetwork, and so asks its node's name server"
	}
	return "the pod's dnsPolicy is Default, so it asks its node's name server"
}

// MendDNS is the fix that makes a pod use the cluster's DNS.
func MendDNS(s *kube.Snapshot, p *kube.Pod, o report.Options) []report.Fix {
	policy := corev1.DNSClusterFirst
	if p.Spec.HostNetwork {
		policy = corev1.DNSClusterFirstWithHostNet
	}
	return patch.Fix(s, p, patch.Edit{Verb: "set", What: "dnsPolicy to " + string(policy), Spec: func(spec *corev1.PodSpec) []patch.Op {
		spec.DNSPolicy = policy
		ops := patch.Add("/dnsPolicy", policy)
		if spec.DNSConfig != nil && len(spec.DNSConfig.Nameservers) > 0 {
			spec.DNSConfig.Nameservers = nil
			ops = append(ops, patch.Remove("/dnsConfig/nameservers")...)
		}
		return ops
	}}, o)
}

// judgeDNS explains a pod that names a Service, and does not ask the cluster's DNS.
func (v *survey) judgeDNS(from client, a kube.Address) *verdict {
	found := newVerdict(hurts, CodeDNSPolicy, report.Inferred,
		fmt.Sprintf("its variable %s names the Service %s, but it does not use the cluster's DNS: %s", a.Variable, a.Host, DNSSetting(from.spec)))
	// Some clusters give their nodes the cluster's DNS, and a chosen server may forward to it. A short name needs the search path too.
	searches := from.spec.DNSConfig != nil && len(from.spec.DNSConfig.Searches) > 0
	if searches || strings.Contains(a.Host, ".svc.") {
		found.harm = doubt
	}
	if pods := podsOf(v.s, from.owner); len(pods) > 0 {
		found.Fixes = MendDNS(v.s, pods[0], v.o)
	}
	return found
}
