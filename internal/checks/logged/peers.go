package logged

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/logcause"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

var clusterDNS = serviceRef("kube-system", "kube-dns")

// waiting takes a bare word for a host only if a Service of that name is down.
func (r *reading) waiting() *report.Explanation {
	if r.cause.Host != "" {
		return r.unreached()
	}
	e := r.finds("waits for %s", r.cause.Name)
	if service := r.service(serviceRef(r.Pod.Namespace, r.cause.Name)); service != nil && r.blameEmpty(e, service, "that Service") {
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
	switch service := r.service(to.Ref); {
	case !r.o.Sees(to.Namespace):
	case service != nil && r.blameService(e, service, to):
		return e
	case service == nil && to.Name != "" && byName && r.knows(kube.KindService, to.Namespace) && (to.Namespace != r.Pod.Namespace || r.usesClusterDNS()):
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
func (r *reading) blameService(e *report.Explanation, service *corev1.Service, to destination) bool {
	title := "that Service"
	if service.Spec.ClusterIP == r.cause.Host {
		title = "its Service " + service.Namespace + "/" + service.Name
	}
	headless, unresolved := service.Spec.ClusterIP == corev1.ClusterIPNone, r.cause.Kind == logcause.Unresolved
	var ports []string
	for _, port := range service.Spec.Ports {
		ports = append(ports, fmt.Sprint(port.Port))
	}
	switch {
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		e.Say("That Service is another name for a host outside the cluster.")
		return false
	case unresolved && !r.usesClusterDNS():
		e.Brief += ": the Service exists, but the pod does not use the cluster's DNS"
		if r.Pod.Spec.HostNetwork {
			e.Advise("Set dnsPolicy to ClusterFirstWithHostNet, which a pod with hostNetwork needs to resolve Services.")
		} else {
			e.Advise("Set dnsPolicy to ClusterFirst.")
		}
		return true
	case unresolved && !headless:
		// Such a name resolves with no pod behind it.
		e.Say("That Service exists now.")
		return false
	case !headless && r.cause.Port != 0 && len(ports) > 0 && !slices.Contains(ports, fmt.Sprint(r.cause.Port)):
		e.Brief += fmt.Sprintf(", and %s has only port %s", title, words.List(ports, 4))
		e.Culprit = r.o.Blame(to.Ref)
		e.Advise(fmt.Sprintf("Connect to the Service's port, not its targetPort, or add port %d to Service %s.", r.cause.Port, service.Name))
		return true
	case to.member != "":
		if p := r.s.Pod(to.Namespace, to.member); p != nil && !p.Ready() && p.Ref() != r.Pod.Ref() {
			e.Brief += ", and the pod " + p.Name + " is not ready"
			e.Culprit = r.o.Blame(to.Ref)
			e.Advise("Mend the pod " + p.Name + " first. If the members need each other to become ready, set publishNotReadyAddresses on the Service.")
			return true
		}
	}
	if r.blameEmpty(e, service, title) {
		return true
	}
	if _, ready := r.backends(service); ready > 0 && !unresolved {
		e.Say("%s has a ready pod now, so the failure may be over; if not, check its targetPort.", report.Capitalize(title))
	}
	return false
}

func (r *reading) backends(service *corev1.Service) (pods []*kube.Pod, ready int) {
	for p := range r.s.PodsIn(service.Namespace) {
		if !inspect.Leaving(p) && inspect.ServiceSelects(service, p) {
			pods, ready = append(pods, p), ready+inspect.OneIf(p.Ready())
		}
	}
	return pods, ready
}

// blameEmpty reports a Service with no ready pod. One without a selector has endpoints that are not read.
func (r *reading) blameEmpty(e *report.Explanation, service *corev1.Service, title string) bool {
	pods, ready := r.backends(service)
	if ready > 0 || len(service.Spec.Selector) == 0 || !r.knows(kube.KindPod, service.Namespace) {
		return false
	}
	ref := serviceRef(service.Namespace, service.Name)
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
	var names, elsewhere []string
	for _, service := range r.s.Services(ref.Namespace) {
		names = append(names, service.Name)
	}
	for _, namespace := range r.namespaces() {
		if r.o.Sees(namespace) && r.service(serviceRef(namespace, ref.Name)) != nil {
			elsewhere = append(elsewhere, ref.Name+"."+namespace)
		}
	}
	if near, ok := typo.Among(ref.Name, names, typo.Of); ok {
		e.Say("There is one named %s.", near)
		return e.Advise(fmt.Sprintf("Correct %s to %s in the program's settings.", ref.Name, near))
	}
	e.Advise(fmt.Sprintf("Create Service %s in %s, or correct the name in the program's settings.", ref.Name, ref.Namespace))
	if len(elsewhere) > 0 {
		e.Say("That name exists in another namespace, as %s.", words.List(elsewhere, 3))
		e.Advise("If it is meant to use the one in another namespace, give the host with that namespace. Make sure that it is not another environment's.")
	}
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
	for _, service := range r.s.Services(r.Pod.Namespace) {
		if !inspect.ServiceSelects(service, r.Pod) && slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == r.cause.Port }) {
			return e.Advise(fmt.Sprintf("Set the peer's address in the program's settings. Service %s has that port.", service.Name))
		}
	}
	return e.Advise("Set the peer's address in the program's settings.")
}

func (r *reading) noDNS() *report.Explanation {
	e := r.finds("gets no answer from DNS%s", phrase(" for ", r.peerName()))
	if r.blameDNS(e) {
		return e
	}
	return e.Advise("Check the DNS server, and that no NetworkPolicy keeps the pod from port 53, over UDP and TCP.")
}

func (r *reading) blameDNS(e *report.Explanation) bool {
	service := r.service(clusterDNS)
	return service != nil && r.usesClusterDNS() && r.o.Sees(clusterDNS.Namespace) && r.blameEmpty(e, service, "the cluster's DNS")
}
