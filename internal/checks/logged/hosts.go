package logged

import (
	"fmt"
	"net"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/service"
	"k8sdiag/kube"
)

func (r *reading) service(ref kube.Ref) *corev1.Service { return r.s.Service(ref.Namespace, ref.Name) }

func (r *reading) destinationOf(host string) service.Destination {
	return service.Resolve(r.s, r.Pod.Namespace, r.Pod.Spec, host)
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

func (r *reading) usesClusterDNS() bool { return service.UsesClusterDNS(r.s, r.Pod.Spec) }
