package containers

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// http2Frame is a frame with which an HTTP/2 server opens, as the kubelet quotes it. If a space follows, only the part after that is quoted.
var http2Frame = regexp.MustCompile(`malformed HTTP (?:response|status code|version) "(?:\\x00\\x00(?:\\x..|\\.|.)\\x04|[^"]*(?:\\x00){4})`)

// wrongProtocol reports a probe that does not speak the protocol of its port. It returns the probe that does, if there is one.
func (r *containerRun) wrongProtocol(p *timedProbe) (right *timedProbe, wrong bool) {
	event, symptom := r.failure(p.kind)
	if event == nil || !r.neverPassed(p) {
		return nil, false
	}
	for _, kind := range probeKinds {
		other := r.probe(kind)
		if other == nil || other.Exec != nil || other.protocol() == p.protocol() || r.portNumber(other) != r.portNumber(p) {
			continue
		}
		// A port that accepts connections may be open long before its program answers.
		if r.provesUp(other) && (other.TCPSocket == nil || p.GRPC != nil && !r.namedGRPC(p) || hangsUp(event)) {
			right = other
		}
	}
	switch {
	case p.HTTPGet != nil && (hangsUp(event) || strings.Contains(event.Message, "malformed HTTP") || strings.Contains(event.Message, "statuscode: 400")):
		return right, right != nil || r.namedGRPC(p)
	case p.GRPC != nil && symptom == symptomNotUp:
		return right, right != nil
	}
	return nil, false
}

// hangsUp reports a program that accepts the probe's connection, and closes it without an answer.
func hangsUp(event *kube.Event) bool {
	return inspect.MentionsAny(event.Message, ": EOF", "unexpected EOF", "connection reset by peer")
}

func (p *timedProbe) protocol() string {
	switch {
	case p.HTTPGet != nil:
		return "HTTP"
	case p.GRPC != nil:
		return "gRPC"
	}
	return "TCP"
}

// namedGRPC reports a port that its name, or a Service that leads to it, marks as gRPC.
func (r *containerRun) namedGRPC(p *timedProbe) bool {
	number, name := r.portNumber(p), ""
	if i := slices.IndexFunc(r.spec.Ports, func(port corev1.ContainerPort) bool { return port.ContainerPort == number }); i >= 0 {
		name = r.spec.Ports[i].Name
	}
	marks := []string{name}
	for _, service := range r.s.Services(r.pod.Namespace) {
		for _, port := range service.Spec.Ports {
			leads := cmp.Or(port.TargetPort.IntVal, port.Port) == number && port.TargetPort.StrVal == "" || name != "" && port.TargetPort.StrVal == name
			if leads && inspect.ServiceSelects(service, r.pod) {
				marks = append(marks, port.Name, *cmp.Or(port.AppProtocol, new("")))
			}
		}
	}
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(mark, "grpc") && !strings.HasPrefix(mark, "grpc-web") })
}

// provesUp reports a probe that is known to pass, and so shows that the program serves its port.
func (r *containerRun) provesUp(p *timedProbe) bool {
	lasted, _ := r.lasted()
	switch {
	case p.kind == startupProbe:
		return r.status.Started
	case p.kind == livenessProbe:
		return r.uptime() > p.latestHanging() && r.probeKillEvent() == nil && (r.status.Started || r.spec.StartupProbe == nil)
	case r.status.Ready:
		return true
	}
	// A few failures are those of each run's first and last seconds.
	var failures int32
	for _, e := range r.failures(p.kind) {
		failures += e.Count
	}
	return r.spec.StartupProbe == nil && lasted > inspect.Seconds(p.InitialDelaySeconds+2*p.PeriodSeconds) && failures <= r.status.Restarts/2
}

// blameProtocol completes the explanation of such a probe. right may be nil.
func (r *containerRun) blameProtocol(e *report.Explanation, p, right *timedProbe) {
	if p.HTTPGet != nil && (right == nil || right.GRPC != nil) {
		e.Detail, e.Brief = DetailProbeOnGRPC, e.Brief+", as it speaks HTTP/1.1 to a gRPC port"
		e.Say("Port %d serves gRPC, which is HTTP/2, and an httpGet probe speaks only HTTP/1.1; more time will not help.", r.portNumber(p))
	} else {
		e.Detail, e.Confidence, e.Brief = DetailProbeProtocol, report.Inferred, fmt.Sprintf("%s, as port %d does not speak %s", e.Brief, r.portNumber(p), p.protocol())
		e.Say("The %s probe passes on that port (%s), so this one has the wrong protocol; more time will not help.", right.kind, right.action())
	}
	if right == nil {
		r.adviseTCP(e, p, "Probe the port with tcpSocket. If the program serves grpc.health.v1, a grpc probe (from Kubernetes 1.24) checks more.", sameEndpoint(p, false))
		return
	}
	alike := func(other *timedProbe) bool {
		return other.protocol() == p.protocol() && r.portNumber(other) == r.portNumber(p)
	}
	r.changeProbes(e, fmt.Sprintf("Probe as the %s probe does (%s).", right.kind, right.action()), alike, func(wrong *timedProbe) []patch.Op {
		return append(patch.Remove(wrong.handlerPath()), patch.Op{Op: "copy", From: right.handlerPath(), Path: wrong.kind.field() + "/" + right.handler()})
	})
}
