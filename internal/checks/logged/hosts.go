package logged

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// destination is the Service that a host stands for, whether or not it exists. It is zero for a host outside the cluster.
type destination struct {
	kube.Ref
	// member is the pod's name in db-0.db.
	member string
}

func serviceRef(namespace, name string) kube.Ref {
	return kube.Ref{Kind: kube.KindService, Namespace: namespace, Name: name}
}

func (r *reading) service(ref kube.Ref) *corev1.Service {
	for _, service := range r.s.Services(ref.Namespace) {
		if service.Name == ref.Name {
			return service
		}
	}
	return nil
}

func (r *reading) namespaces() []string {
	names := append(slices.Clone(r.s.PodNamespaces()), corev1.NamespaceDefault)
	for _, namespace := range r.s.Namespaces() {
		names = append(names, namespace.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// destinationOf reads a host as the pod's resolver would.
func (r *reading) destinationOf(host string) destination {
	if _, err := netip.ParseAddr(host); err == nil {
		for _, namespace := range r.namespaces() {
			for _, service := range r.s.Services(namespace) {
				if service.Spec.ClusterIP == host {
					return destination{Ref: serviceRef(namespace, service.Name)}
				}
			}
		}
		return destination{}
	}
	if host == "" || slices.ContainsFunc(r.Pod.Spec.HostAliases, func(a corev1.HostAlias) bool { return slices.Contains(a.Hostnames, host) }) {
		return destination{}
	}
	labels, own := strings.Split(host, "."), r.Pod.Namespace
	at := slices.Index(labels, "svc")
	// svc is a label of some public names too.
	qualified := at >= 2 && (at == len(labels)-1 || labels[at+1] == "cluster" || labels[len(labels)-1] == "local")
	if qualified {
		labels = labels[:at]
	}
	switch n := len(labels); {
	case n == 1:
		return destination{Ref: serviceRef(own, host)}
	case n == 2 && !qualified && r.service(serviceRef(own, labels[1])) != nil && r.s.Pod(own, labels[0]) != nil:
		return destination{serviceRef(own, labels[1]), labels[0]}
	case n == 2 && (qualified || slices.Contains(r.namespaces(), labels[1])):
		return destination{Ref: serviceRef(labels[1], labels[0])}
	case n == 3 && (qualified || r.service(serviceRef(labels[2], labels[1])) != nil):
		return destination{serviceRef(labels[2], labels[1]), labels[0]}
	}
	return destination{}
}

// peerName is the peer's address as the reader may see it, or nothing if the log gives none.
func (r *reading) peerName() string {
	a := r.cause.Address
	switch to := r.destinationOf(a.Host); {
	case !r.o.Sees(to.Namespace) && a.Host != "localhost":
		return r.o.Name(to.Ref)
	case a.Host == "" || a.Port == 0:
		return a.Host
	}
	return net.JoinHostPort(a.Host, fmt.Sprint(a.Port))
}

// knows reports whether the snapshot has all that there is of a kind in a namespace. A dump may be of other namespaces only.
func (r *reading) knows(kind kube.Kind, namespace string) bool {
	return r.s.Listed(kind) && r.s.Fresh(kind) && r.s.ReadsNamespace(namespace) && (r.s.Live || slices.Contains(r.s.PodNamespaces(), namespace))
}

// usesClusterDNS is false for a pod that asks its node's resolver, or one of its own.
func (r *reading) usesClusterDNS() bool {
	policy := r.Pod.Spec.DNSPolicy
	return policy == corev1.DNSClusterFirstWithHostNet || (policy == corev1.DNSClusterFirst || policy == "") && !r.Pod.Spec.HostNetwork
}
