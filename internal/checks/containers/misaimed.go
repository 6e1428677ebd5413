package containers

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// blameProbe completes the explanation of a probe that no amount of waiting will satisfy.
func (r *containerRun) blameProbe(e *report.Explanation, p *timedProbe, event *kube.Event) {
	switch status := probeStatusCode.FindStringSubmatch(event.Message); {
	case p.Exec != nil && !inspect.MentionsAny(strings.ToLower(event.Message), "unimplemented", "does not implement"):
		e.Detail = DetailProbeCommand
		e.Say("The probe itself cannot work: the image lacks its command.")
		r.adviseOtherCheck(e, p)
	case p.HTTPGet == nil:
		e.Say("The probe itself cannot work: the program has no gRPC health service.")
		r.adviseOtherCheck(e, p)
	case http2Frame.MatchString(event.Message):
		r.blameProtocol(e, p, nil)
	case status != nil:
		e.Detail, e.Brief = DetailProbePath, e.Brief+" with HTTP "+status[1]
		e.Say("The program is up and answers %s, so the probe's path, scheme or credentials are wrong; more time will not help.", status[1])
		r.advisePath(e, p)
	case strings.Contains(event.Message, "HTTP response to HTTPS"):
		r.blameScheme(e, p, corev1.URISchemeHTTP)
	case strings.Contains(event.Message, `response "\x15\x03`): // a TLS alert
		r.blameScheme(e, p, corev1.URISchemeHTTPS)
	default:
		e.Detail, e.Brief = DetailProbeProtocol, fmt.Sprintf("%s, as port %d does not speak HTTP", e.Brief, r.portNumber(p))
		e.Say("What answers on that port speaks another protocol; more time will not help.")
		e.Advise(fmt.Sprintf("Point the %s at a port that serves HTTP, or make it a tcpSocket probe.", p.kind.field()))
	}
}

func (r *containerRun) adviseOtherCheck(e *report.Explanation, p *timedProbe) {
	e.Advise(fmt.Sprintf("Give the %s a check that this image supports. An httpGet or tcpSocket probe needs nothing in the image.", p.kind.field()))
}

// sameEndpoint matches the HTTP probes that have p's port, and its path if that matters.
func sameEndpoint(p *timedProbe, path bool) func(*timedProbe) bool {
	return func(other *timedProbe) bool {
		return other.HTTPGet != nil && other.HTTPGet.Port == p.HTTPGet.Port && (!path || other.HTTPGet.Path == p.HTTPGet.Path)
	}
}

// changeProbes advises one edit of all the probes that share a fault, since the next would fail once this one passed.
func (r *containerRun) changeProbes(e *report.Explanation, description string, faulty func(*timedProbe) bool, edit func(*timedProbe) []patch.Op) {
	var steps []patch.Op
	for _, kind := range probeKinds {
		if p := r.probe(kind); p != nil && faulty(p) {
			steps = append(steps, edit(p)...)
		}
	}
	r.change(e, description, steps...)
}

func (r *containerRun) adviseTCP(e *report.Explanation, p *timedProbe, description string, faulty func(*timedProbe) bool) {
	r.changeProbes(e, description, faulty, func(other *timedProbe) []patch.Op {
		return append(patch.Remove(other.kind.field()+"/httpGet"), patch.Add(other.kind.field()+"/tcpSocket", corev1.TCPSocketAction{Port: p.HTTPGet.Port, Host: p.HTTPGet.Host})...)
	})
}

func (r *containerRun) blameScheme(e *report.Explanation, p *timedProbe, spoken corev1.URIScheme) {
	e.Detail, e.Brief = DetailProbeScheme, fmt.Sprintf("%s, as its port speaks %s", e.Brief, spoken)
	e.Say("The probe has the wrong protocol: the program speaks %s on that port; more time will not help.", spoken)
	r.changeProbes(e, fmt.Sprintf("Probe with the scheme %s.", spoken), sameEndpoint(p, false), func(other *timedProbe) []patch.Op {
		return patch.Add(other.kind.field()+"/httpGet/scheme", spoken)
	})
}

// advisePath gives a command for another path only if a probe is known to pass on it.
func (r *containerRun) advisePath(e *report.Explanation, p *timedProbe) {
	for _, kind := range probeKinds {
		other := r.probe(kind)
		if other == nil || !sameEndpoint(p, false)(other) || sameEndpoint(p, true)(other) || other.HTTPGet.Scheme != p.HTTPGet.Scheme || !r.passes(other, p) {
			continue
		}
		r.changeProbes(e, fmt.Sprintf("Probe the path on which the %s probe passes (%s).", kind, other.action()), sameEndpoint(p, true), func(wrong *timedProbe) []patch.Op {
			return []patch.Op{{Op: "copy", From: kind.field() + "/httpGet", Path: wrong.kind.field() + "/httpGet"}}
		})
		return
	}
	e.Advise(fmt.Sprintf("Point the %s at a path and scheme that the program answers with 200 to 399, without a login.", p.kind.field()))
	r.adviseTCP(e, p, "Until you know that path, probe only the port.", sameEndpoint(p, true))
	last := &e.Fixes[len(e.Fixes)-1]
	*last = last.GivingUp("The probe no longer notices a program that accepts connections and hangs.")
}

// passes reports a probe that has had its turn while another was failing, and has met no worse than a program that was not up yet.
func (r *containerRun) passes(p, failing *timedProbe) bool {
	lasted, _ := r.lasted()
	turn := inspect.Seconds(p.InitialDelaySeconds) + inspect.Seconds(p.PeriodSeconds)
	return failing.kind != startupProbe && max(lasted, r.uptime()) > turn &&
		!slices.ContainsFunc(r.failures(p.kind), func(e *kube.Event) bool { return symptomOf(e.Message) != symptomNotUp })
}

// cannotRun returns the event of a probe whose command the runtime cannot start, or nil.
func (r *containerRun) cannotRun(kind probeKind) *kube.Event {
	return inspect.NewestEvent(r.failures(kind), func(e *kube.Event) bool {
		m := execFailure.FindStringSubmatch(runtimeCause(e.Message))
		// A file that was missing at first may have been written since; a program of the image stays missing.
		return m != nil && strings.Contains(e.Message, "probe errored") && (m[2] == "executable file not found" || e.Last.Sub(e.First) > time.Minute || r.s.Now.Sub(e.Last) < time.Minute)
	})
}

// brokenProbe finds a probe that cannot be run at all. The kubelet discards its result, so it neither passes nor kills.
func (r *containerRun) brokenProbe(kind probeKind) *report.Explanation {
	p := r.probe(kind)
	if p == nil || r.status.RunningSince.IsZero() {
		return nil
	}
	effect := "the container never becomes ready"
	if kind == livenessProbe {
		effect = "nothing checks that the container is alive"
	}
	if port, _ := p.port(); port.Type == intstr.String && r.portNumber(p) == 0 {
		e := report.Explain(report.CodeProbeFailing, report.Confirmed, fmt.Sprintf("the %s probe names the port %q, which %s does not have", kind, port.StrVal, r.title()),
			"The %s of %s names the port %q, but the container declares %s. The probe cannot run, so %s.", kind.field(), r.title(), port.StrVal, r.declaredPorts(), effect)
		event, _ := r.failure(kind)
		e.Cite(event)
		r.advisePort(&e, p)
		return &e
	}
	event := r.cannotRun(kind)
	if passed := kind == readinessProbe && r.status.Ready || kind == startupProbe && r.status.Started; event == nil || passed {
		return nil
	}
	m := execFailure.FindStringSubmatch(runtimeCause(event.Message))
	command, _, _ := strings.Cut(m[1], " ")
	fault := "is not in the image"
	if m[2] == "permission denied" || m[2] == "is a directory" {
		fault = "cannot be executed"
	} else if command != m[1] {
		fault = "is given with its arguments as one file name"
	}
	command = words.Clip(command, 120)
	e := report.Explain(report.CodeProbeFailing, report.Confirmed, fmt.Sprintf("the %s probe of %s runs %s, which %s", kind, r.title(), command, fault),
		"The %s probe of %s always fails: its command %s %s. The kubelet never restarts a container for that, and %s.", kind, r.title(), command, fault, effect)
	e.Detail = DetailProbeCommand
	e.Cite(event)
	r.adviseOtherCheck(&e, p)
	return &e
}

// probeIsBroken reports a container to which the timing of probes does not apply, as one of them cannot be run.
func (r *containerRun) probeIsBroken() bool {
	return slices.ContainsFunc(probeKinds, func(kind probeKind) bool { return r.brokenProbe(kind) != nil })
}
