package containers

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/logged"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// probeSymptom is how a probe fails.
type probeSymptom int

const (
	symptomUnseen probeSymptom = iota
	// symptomNotUp is a program that does not listen yet, or says that it is starting.
	symptomNotUp
	symptomTimeout
	// symptomMisconfigured is a probe that no amount of waiting will satisfy.
	symptomMisconfigured
	symptomUnhealthy
)

var probeStatusCode = regexp.MustCompile(`statuscode: (\d+)`)

func symptomOf(message string) probeSymptom {
	text := strings.ToLower(message)
	if m := probeStatusCode.FindStringSubmatch(text); m != nil {
		if m[1][0] == '4' && m[1] != "429" && m[1] != "408" && m[1] != "425" {
			return symptomMisconfigured
		}
		return symptomUnhealthy
	}
	switch {
	case inspect.MentionsAny(text, "executable file not found", "command not found", ": not found", "oci runtime exec failed", "http response to https", "malformed http", "unimplemented", "does not implement"):
		return symptomMisconfigured
	// A gRPC probe reports a refused connection as a timeout, in these words.
	case inspect.MentionsAny(text, "refused", "failed to connect", "starting", "loading", "initializing", "not running", "can't connect", "cannot connect", "could not connect", "no response", "rejecting connections"):
		return symptomNotUp
	case inspect.MentionsAny(text, "deadline exceeded", "deadlineexceeded", "timeout", "timed out", "did not complete within"):
		return symptomTimeout
	}
	return symptomUnhealthy
}

// failures lists the events of one probe's failures.
func (r *containerRun) failures(kind probeKind) []*kube.Event {
	return slices.DeleteFunc(slices.Clone(r.events), func(e *kube.Event) bool {
		// A probe that meets a container on its way out says nothing about the program.
		return e.Reason != "Unhealthy" || !strings.Contains(strings.ToLower(e.Message), string(kind)+" probe ") ||
			inspect.MentionsAny(e.Message, "container is in CONTAINER_EXITED", "container not running", "stopped container", "stopped state", "container not found")
	})
}

// failure picks the event that stands for a probe's failures: the most frequent
// of the recent ones. The last alone is often the refusal of a dying container.
func (r *containerRun) failure(kind probeKind) (*kube.Event, probeSymptom) {
	events := r.failures(kind)
	newest := inspect.NewestEvent(events, func(*kube.Event) bool { return true })
	if newest == nil {
		return nil, symptomUnseen
	}
	weights := map[probeSymptom]int32{}
	for _, e := range events {
		if newest.Last.Sub(e.Last) < 15*time.Minute {
			weights[symptomOf(e.Message)] += e.Count
		}
	}
	symptom := symptomOf(newest.Message)
	for other := symptomNotUp; other <= symptomUnhealthy; other++ {
		if weights[other] > weights[symptom] {
			symptom = other
		}
	}
	// A program that answers at all did start: the refusals are those of its first seconds.
	if symptom == symptomNotUp && weights[symptomMisconfigured] > 0 {
		symptom = symptomMisconfigured
	}
	return inspect.NewestEvent(events, func(e *kube.Event) bool { return symptomOf(e.Message) == symptom }), symptom
}

// failingProbe explains a probe's failures; effect is a clause on what they lead to.
func (r *containerRun) failingProbe(p *timedProbe, confidence report.Confidence, effect string) *report.Explanation {
	event, symptom := r.failure(p.kind)
	name := fmt.Sprintf("the %s probe of %s", p.kind, r.title())
	if symptom == symptomTimeout {
		return r.slowAnswer(p, event, confidence, name, effect)
	}
	e := report.Explain(report.CodeProbeFailing, confidence, name+" fails", "%s (%s) fails, %s.", report.Capitalize(name), p.action(), effect)
	e.Cite(event)
	switch right, wrong := r.wrongProtocol(p); {
	case wrong:
		if r.blameProtocol(&e, p, right); right == nil && !http2Frame.MatchString(event.Message) {
			e.Confidence = report.Inferred
		}
		return &e
	case symptom == symptomMisconfigured:
		r.blameProbe(&e, p, event)
		return &e
	case r.explainedByLog(&e, p):
		return &e
	case symptom == symptomNotUp && r.undeclaredPort(p), symptom == symptomUnseen && r.neverPassed(p) && r.undeclaredPort(p):
		r.blamePort(&e, p, symptom)
		return &e
	case symptom == symptomUnseen:
		e.Say("No event says how it fails.")
	case symptom == symptomNotUp && p.Exec == nil:
		e.Say("Nothing accepts its connection: the program is not listening on that port, or only on 127.0.0.1, while the kubelet probes the pod's IP.")
	case p.HTTPGet != nil && hangsUp(event) && r.neverPassed(p):
		e.Detail, e.Confidence, e.Brief = DetailProbeProtocol, report.Inferred, fmt.Sprintf("%s, as port %d hangs up on it", e.Brief, r.portNumber(p))
		e.Say("The port accepts the connection and closes it without an answer, so it probably speaks another protocol.")
		r.adviseTCP(&e, p, "If the port does not serve HTTP, probe it with tcpSocket.", sameEndpoint(p, false))
	case p.kind == livenessProbe:
		e.Say("The program reports itself unhealthy. If that check covers a dependency such as a database, a restart cannot help, and it belongs in the readinessProbe.")
	default:
		e.Say("The program reports itself unhealthy, often because something that it depends on is.")
	}
	e.Advise("Read what the program logged.", r.probedLogsCommand())
	return &e
}

// explainedByLog adds what the log of the run that failed its probe shows.
func (r *containerRun) explainedByLog(e *report.Explanation, p *timedProbe) bool {
	return logged.Running(r.ctx, r.s, r.logged(), p.kind != readinessProbe && r.looping() || r.status.RunningSince.IsZero(), r.o, e)
}

// neverPassed reports a probe that has failed from the container's start, as far as the status shows.
func (r *containerRun) neverPassed(p *timedProbe) bool {
	if p.kind == readinessProbe {
		return !r.pod.Conditions.Get("Ready").Since.After(r.status.RunningSince)
	}
	return r.diedInWindow(p)
}

func (r *containerRun) slowAnswer(p *timedProbe, event *kube.Event, confidence report.Confidence, name, effect string) *report.Explanation {
	e := report.Explain(report.CodeProbeTimeout, confidence, fmt.Sprintf("%s gets no answer within %ds", name, p.TimeoutSeconds),
		"%s (%s) gets no answer within its timeoutSeconds of %d, %s.", report.Capitalize(name), p.action(), p.TimeoutSeconds, effect)
	e.Cite(event)
	r.noteThrottling(&e)
	const generous = 10
	switch {
	case strings.Contains(event.Message, "dial tcp") && !strings.Contains(event.Message, "awaiting headers"):
		e.Say("Not even the connection is accepted, so the program may be swamped, or the kubelet's traffic dropped on its way to the pod.")
	case p.TimeoutSeconds >= generous:
		e.Say("That is long already: the program probably hangs or is overloaded.")
		e.Advise("Read what the program logged.", r.probedLogsCommand())
	}
	longer := max(5, 2*p.TimeoutSeconds)
	late := func(other *timedProbe) bool {
		_, symptom := r.failure(other.kind)
		return symptom == symptomTimeout && other.TimeoutSeconds < longer
	}
	r.changeProbes(&e, fmt.Sprintf("Raise timeoutSeconds to %d, and keep the check cheap. It will not help a program that hangs.", longer), late, func(other *timedProbe) []patch.Op {
		return []patch.Op{patch.SetNumber(other.kind.field()+"/timeoutSeconds", longer)}
	})
	return &e
}

func (r *containerRun) noteThrottling(e *report.Explanation) {
	if limit, ok := r.spec.Resources.Limits[corev1.ResourceCPU]; ok && limit.MilliValue() < 1000 {
		e.Note("its CPU limit is %s, and throttling may slow it", &limit)
	}
}

// undeclaredPort reports a probe aimed at a port that the pod does not declare, while this container declares others.
func (r *containerRun) undeclaredPort(p *timedProbe) bool {
	number := r.portNumber(p)
	if number == 0 || len(r.spec.Ports) == 0 {
		return false
	}
	for _, c := range slices.Concat(r.pod.Spec.InitContainers, r.pod.Spec.Containers) {
		if slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.ContainerPort == number }) {
			return false
		}
	}
	// A health port often goes undeclared. It is innocent if it works in a replica, or if a declared port refuses too.
	if twin, _ := r.healthyReplica(); twin != nil {
		return false
	}
	other := r.probe(readinessProbe)
	if event, symptom := r.failure(readinessProbe); other != nil && r.portNumber(other) != number && symptom == symptomNotUp {
		own, _ := r.failure(p.kind)
		return own != nil && event.Count < own.Count
	}
	return true
}

func (r *containerRun) blamePort(e *report.Explanation, p *timedProbe, symptom probeSymptom) {
	seen := "refuses the connection"
	if symptom == symptomUnseen {
		seen = "has never passed the probe"
	}
	e.Confidence = report.Inferred
	e.Brief += fmt.Sprintf(" on port %d, which the container does not declare", r.portNumber(p))
	e.Say("Port %d %s, and the container declares %s instead: the probe probably has the wrong port.", r.portNumber(p), seen, r.declaredPorts())
	r.advisePort(e, p)
}

func (r *containerRun) declaredPorts() string {
	var ports []string
	for _, port := range r.spec.Ports {
		ports = append(ports, strings.TrimSuffix(fmt.Sprintf("%d (%s)", port.ContainerPort, port.Name), " ()"))
	}
	if len(ports) == 0 {
		return "no port"
	}
	return words.List(ports, 4)
}

func (r *containerRun) advisePort(e *report.Explanation, p *timedProbe) {
	e.Detail = DetailProbePort
	if len(r.spec.Ports) != 1 {
		e.Advise(fmt.Sprintf("Give the %s the number of the port on which the program listens.", p.kind.field()))
		return
	}
	number := r.spec.Ports[0].ContainerPort
	wrong, _ := p.port()
	faulty := func(other *timedProbe) bool {
		port, ok := other.port()
		return ok && port == wrong
	}
	r.changeProbes(e, fmt.Sprintf("Probe port %d.", number), faulty, func(other *timedProbe) []patch.Op {
		return []patch.Op{{Op: "replace", Path: other.handlerPath() + "/port", Value: patch.JSON(number)}}
	})
}

// unready explains a running container that has had its time to become ready.
func (r *containerRun) unready() *report.Explanation {
	if r.status.Ready || r.status.RunningSince.IsZero() || !r.pod.Deleting.IsZero() {
		return nil
	}
	if p := r.probe(startupProbe); p != nil && !r.status.Started {
		if _, symptom := r.failure(startupProbe); symptom != symptomMisconfigured && r.uptime() <= p.latestHanging()+r.grace(p) {
			return nil
		}
		return r.failingProbe(p, report.Confirmed, "so the container does not count as started, and is killed at "+p.windowText())
	}
	p := r.probe(readinessProbe)
	if p == nil {
		return nil
	}
	_, latest := p.window()
	if _, symptom := r.failure(readinessProbe); (symptom == symptomUnseen || symptom == symptomNotUp) && r.uptime() <= latest {
		return nil
	}
	return r.failingProbe(p, report.Confirmed, "so the pod is unready and gets no traffic; a readiness probe restarts nothing")
}

// intermittent explains a container that is ready now, and whose probes have lately failed well after its start.
func (r *containerRun) intermittent() *report.Explanation {
	for _, kind := range []probeKind{livenessProbe, readinessProbe} {
		p := r.probe(kind)
		event, _ := r.failure(kind)
		if p == nil || event == nil || !r.status.Ready || event.Count < p.FailureThreshold || r.s.Now.Sub(event.Last) > 15*time.Minute {
			continue
		}
		// Failures from the start until the pod became ready are only its start.
		starting := event.First.Before(r.status.RunningSince.Add(p.latestHanging())) && !event.Last.After(r.pod.Conditions.Get("Ready").Since) &&
			event.Last.Sub(event.First) <= inspect.Seconds(int64(event.Count)*int64(max(p.PeriodSeconds, p.TimeoutSeconds)))
		if starting || event.Last.Before(r.status.RunningSince) {
			continue
		}
		effect := "takes the pod out of its Services"
		if kind == livenessProbe {
			effect = "restarts the container"
		}
		return r.failingProbe(p, report.Confirmed, fmt.Sprintf("now and then; failing %s in a row %s", words.Count(int(p.FailureThreshold), "time"), effect))
	}
	return nil
}
