package service

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// Destination is the Service that a host stands for, whether or not it exists. It is zero for a host outside the cluster.
type Destination struct {
	kube.Ref
	// Member is the pod's name in db-0.db.
	Member string
}

// Named refers to a Service.
func Named(namespace, name string) kube.Ref {
	return kube.Ref{Kind: kube.KindService, Namespace: namespace, Name: name}
}

// Resolve reads a host as the resolver of a pod with that namespace and spec would.
func Resolve(s *kube.Snapshot, namespace string, spec *kube.PodSpec, host string) Destination {
	if host == "" || slices.ContainsFunc(spec.HostAliases, func(a corev1.HostAlias) bool { return slices.Contains(a.Hostnames, host) }) {
		return Destination{}
	}
	if strings.Contains(host, ":") || host[0] <= '9' {
		if _, err := netip.ParseAddr(host); err == nil {
			return withClusterIP(s, host)
		}
	}
	labels := strings.Split(host, ".")
	at := slices.Index(labels, "svc")
	// svc is a label of some public names too, and another domain may be another cluster's.
	qualified := at >= 2 && (at == len(labels)-1 || labels[at+1] == "cluster" ||
		labels[len(labels)-1] == "local" && labels[at+1] != "clusterset" && s.Service(labels[at-1], labels[at-2]) != nil)
	if qualified {
		labels = labels[:at]
	}
	switch n := len(labels); {
	case n == 1:
		return Destination{Ref: Named(namespace, host)}
	case n == 2 && !qualified && s.Service(namespace, labels[1]) != nil && s.Pod(namespace, labels[0]) != nil:
		return Destination{Named(namespace, labels[1]), labels[0]}
	case n == 2 && (qualified || isNamespace(s, labels[1])):
		return Destination{Ref: Named(labels[1], labels[0])}
	case n == 3 && (qualified || s.Service(labels[2], labels[1]) != nil):
		return Destination{Named(labels[2], labels[1]), labels[0]}
	}
	return Destination{}
}

func withClusterIP(s *kube.Snapshot, ip string) Destination {
	for ref := range s.Refs(kube.KindService) {
		if s.Service(ref.Namespace, ref.Name).Spec.ClusterIP == ip {
			return Destination{Ref: ref}
		}
	}
	return Destination{}
}

func isNamespace(s *kube.Snapshot, name string) bool {
	return name == corev1.NamespaceDefault || hasPods(s, name) || s.Namespace(name) != nil
}

func hasPods(s *kube.Snapshot, namespace string) bool {
	for range s.PodsIn(namespace) {
		return true
	}
	return false
}
