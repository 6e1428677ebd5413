package logged

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/service"
	"k8sdiag/internal/logcause"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

var clusterDNS = service.Named("kube-system", "kube-dns")

// waiting takes a bare word for a host only if a Service of that name is down.
func (r *reading) waiting() *report.Explanation {
	if r.cause.Host != "" {
		return r.unreached()
	}
	e := r.finds("waits for %s", r.cause.Name)
	if svc := r.service(service.Named(r.Pod.Namespace, r.cause.Name)); svc != nil && r.blameEmpty(e, svc, "that Service") {
		return e
	}
	return nil
}

// unreached explains a peer that refuses, does not answer, does not resolve, or is waited for.
func (r *reading) unreached() *report.Explanation {
	kind, peer := r.cause.Kind, cmp.Or(r.peerName(), "a peer")
	e, how := r.finds("cannot reach %s", peer), ""
	switch kind {
	case logcause.Waiting:
		e = r.finds("waits for %s", peer)
	case logcause.Unresolved:
		e = r.finds("cannot resolve %s", cmp.Or(r.peerName(), "a host's name"))
	case logcause.Refused:
		how = ": the connection is refused"
	default:
		how = ": it gets no answer"
	}
	if r.cause.Host == logcause.Localhost {
		return r.onLocalhost(e)
	}
	to := r.destinationOf(r.cause.Host)
	byName := kind == logcause.Unresolved || kind == logcause.Waiting
	switch svc := r.service(to.Ref); {
	case !r.o.Sees(to.Namespace):
	case svc != nil && r.blameService(e, svc, to):
		return e
	case svc == nil && to.Name != "" && byName && service.Knows(r.s, kube.KindService, to.Namespace) && (to.Namespace != r.Pod.Namespace || r.usesClusterDNS()):
		return r.noService(e, to.Ref)
	}
	if e.Brief += how; kind == logcause.Waiting {
		// Nothing shows that the peer is down, so the wait may have ended in silence.
		e.Confidence = report.Inferred
	}
	switch {
	case kind == logcause.Unresolved && r.blameDNS(e):
		return e
	case r.cause.Host == "":
		return e.Advise("Find the address in the program's settings, since the log gives none, and check that it is right and up.", r.readLog())
	case kind == logcause.Unresolved:
		return e.Advise("Check the name in the program's settings, and that the cluster's DNS can resolve it.")
	case kind == logcause.TimedOut:
		return e.Advise("Check that the peer is up, and that no NetworkPolicy or firewall drops the traffic.")
	}
	return e.Advise("Check that the address is right, and that the server listens on it.")
}

// blameService reports whether the Service, or the way to it, explains the failure.
func (r *reading) blameService(e *report.Explanation, svc *corev1.Service, to service.Destination) bool {
	title := "that Service"
	if svc.Spec.ClusterIP == r.cause.Host {
		title = "its Service " + svc.Namespace + "/" + svc.Name
	}
	headless, unresolved := svc.Spec.ClusterIP == corev1.ClusterIPNone, r.cause.Kind == logcause.Unresolved
	var ports []string
	for _, port := range svc.Spec.Ports {
		ports = append(ports, fmt.Sprint(port.Port))
	}
	switch {
	case svc.Spec.Type == corev1.ServiceTypeExternalName:
		e.Say("That Service is another name for a host outside the cluster.")
		return false
	case unresolved && !r.usesClusterDNS():
		e.Brief += ": the Service exists, but the pod does not use the cluster's DNS"
		r.blameDNSPolicy(e)
		return true
	case unresolved && !headless:
		// Such a name resolves with no pod behind it.
		e.Say("That Service exists now.")
		return false
	case !headless && r.cause.Port != 0 && len(ports) > 0 && !slices.Contains(ports, fmt.Sprint(r.cause.Port)):
		e.Brief += fmt.Sprintf(", and %s has only port %s", title, words.List(ports, 4))
		e.Culprit = r.o.Blame(to.Ref)
		if m := service.Mistake(r.s, r.Pod, r.Status.Name, r.o); m != nil && m.Culprit == e.Culprit {
			e.Fault, e.Fixes = m.Fault, m.Fixes
		}
		e.Advise(fmt.Sprintf("Connect to the Service's port, not its targetPort, or add port %d to Service %s.", r.cause.Port, svc.Name))
		return true
	case to.Member != "":
		if p := r.s.Pod(to.Namespace, to.Member); p != nil && !p.Ready() && p.Ref() != r.Pod.Ref() {
			e.Brief += ", and the pod " + p.Name + " is not ready"
			e.Culprit = r.o.Blame(to.Ref)
			e.Advise("Mend the pod " + p.Name + " first. If the members need each other to become ready, set publishNotReadyAddresses on the Service.")
			return true
		}
	}
	if r.blameEmpty(e, svc, title) {
		return true
	}
	if _, ready := r.backends(svc); ready > 0 && !unresolved {
		if r.blameFault(e, svc, title) {
			return true
		}
		e.Say("%s has a ready pod now, so the failure may be over; if not, check its targetPort.", report.Capitalize(title))
	}
	return false
}

// blameFault reports a Service that is itself the reason why it takes no traffic.
func (r *reading) blameFault(e *report.Explanation, svc *corev1.Service, title string) bool {
	fault := service.OwnFault(r.s, svc, r.cause.Port, r.o)
	if fault == nil {
		return false
	}
	ref, state := service.Named(svc.Namespace, svc.Name), " has no ready pod"
	if fault.Code == service.CodePort {
		state = " leads to the wrong port"
	}
	e.Brief += ", and " + title + state
	e.Culprit, e.Fault, e.Fixes = r.o.Blame(ref), ref.String()+state, fault.Fixes
	e.Say("%s", report.Sentence(fault.Brief))
	if fault.Code != service.CodeScaledToZero && fault.Confidence == report.Inferred {
		e.Confidence = report.Inferred
	}
	return true
}

func (r *reading) backends(svc *corev1.Service) (pods []*kube.Pod, ready int) {
	for p := range r.s.PodsIn(svc.Namespace) {
		if !inspect.Leaving(p) && inspect.ServiceSelects(svc, p) {
			pods, ready = append(pods, p), ready+inspect.OneIf(p.Ready())
		}
	}
	return pods, ready
}

// blameEmpty reports a Service with no ready pod. One without a selector has endpoints that are not read.
func (r *reading) blameEmpty(e *report.Explanation, svc *corev1.Service, title string) bool {
	pods, ready := r.backends(svc)
	if ready > 0 || len(svc.Spec.Selector) == 0 || !service.Knows(r.s, kube.KindPod, svc.Namespace) {
		return false
	}
	if len(pods) == 0 && r.blameFault(e, svc, title) {
		return true
	}
	ref := service.Named(svc.Namespace, svc.Name)
	e.Brief += ", and " + title + " has no ready pod"
	e.Culprit, e.Fault = r.o.Blame(ref), ref.String()+" has no ready pod"
	switch {
	case len(pods) == 0:
		e.Say("Its selector matches no pod.")
		e.Advise(fmt.Sprintf("Start or scale up the workload behind %s, or correct its selector.", ref), r.o.Kubectl(ref.Namespace, "describe", "service", ref.Name))
	case slices.ContainsFunc(pods, func(p *kube.Pod) bool { return p.Ref() == r.Pod.Ref() }):
		e.Say("It selects this very pod.")
		e.Advise("Let the program start without its own Service, or set publishNotReadyAddresses on that.")
	default:
		owner := r.s.TopOwner(pods[0])
		e.Advise(fmt.Sprintf("Mend %s first, which is behind that Service.", owner), r.o.Kubectl(owner.Namespace, "describe", report.KubectlTarget(owner)))
	}
	return true
}

func (r *reading) noService(e *report.Explanation, ref kube.Ref) *report.Explanation {
	e.Brief += fmt.Sprintf(", and there is no Service %s in %s", ref.Name, ref.Namespace)
	e.Culprit, e.Fault = r.o.Blame(ref), ref.String()+" does not exist"
	service.Missing(r.s, r.Pod, ref, r.cause.Port, r.o, e)
	return e
}

func (r *reading) onLocalhost(e *report.Explanation) *report.Explanation {
	other := r.neighbourOn(r.cause.Port)
	switch {
	case other != nil && r.runsOnce(r.spec) && (r.initIndex(other) < 0 || r.initIndex(other) > r.initIndex(r.spec)):
		e.Brief += ": container " + other.Name + " has that port, and starts only after it"
		return e.Advise(fmt.Sprintf("Make %s a sidecar before it (an init container with restartPolicy Always), or do this work later.", other.Name))
	case other != nil:
		e.Brief += ", the port of container " + other.Name
		return e.Advise(fmt.Sprintf("See why container %s does not listen yet. If it is only slower, make the program retry, or start that one first as a sidecar.", other.Name),
			r.o.Kubectl(r.Pod.Namespace, "logs", r.Pod.Name, "-c", other.Name))
	case r.Pod.Spec.HostNetwork:
		e.Brief += ", which with hostNetwork is its node " + r.Pod.NodeName
		return e.Advise("Check the process of the node that should listen there.")
	case len(r.Pod.Spec.Containers) > 1 || declares(r.spec, r.cause.Port):
		e.Say("That is the pod itself.")
		return e.Advise("Check the container of the pod that should listen there, or set the peer's address if it runs elsewhere.")
	}
	e.Brief += ", which is the pod itself"
	e.Say("No container of the pod declares that port, so the address is probably a default that was never set.")
	for _, svc := range r.s.Services(r.Pod.Namespace) {
		if !inspect.ServiceSelects(svc, r.Pod) && slices.ContainsFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == r.cause.Port }) {
			return e.Advise(fmt.Sprintf("Set the peer's address in the program's settings. Service %s has that port.", svc.Name))
		}
	}
	return e.Advise("Set the peer's address in the program's settings.")
}

func (r *reading) noDNS() *report.Explanation {
	e := r.finds("gets no answer from DNS%s", phrase(" for ", r.peerName()))
	if r.blameDNS(e) {
		return e
	}
	if r.Pod.Spec.DNSPolicy == corev1.DNSNone && !r.usesClusterDNS() {
		e.Brief += ", and the pod does not use the cluster's DNS"
		r.blameDNSPolicy(e)
		return e
	}
	return e.Advise("Check the DNS server, and that no NetworkPolicy keeps the pod from port 53, over UDP and TCP.")
}

func (r *reading) blameDNS(e *report.Explanation) bool {
	svc := r.service(clusterDNS)
	return svc != nil && r.usesClusterDNS() && r.o.Sees(clusterDNS.Namespace) && r.blameEmpty(e, svc, "the cluster's DNS")
}
