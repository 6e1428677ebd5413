package containers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/text/words"
)

// probeKind is "startup", "liveness" or "readiness".
type probeKind string

const (
	startupProbe   probeKind = "startup"
	livenessProbe  probeKind = "liveness"
	readinessProbe probeKind = "readiness"
)

var probeKinds = []probeKind{startupProbe, livenessProbe, readinessProbe}

func (k probeKind) field() string { return string(k) + "Probe" }

func (k probeKind) of(c *corev1.Container) *corev1.Probe {
	switch k {
	case startupProbe:
		return c.StartupProbe
	case livenessProbe:
		return c.LivenessProbe
	}
	return c.ReadinessProbe
}

// timedProbe is a probe with the API server's defaults filled in.
type timedProbe struct {
	corev1.Probe
	kind probeKind
}

func (r *containerRun) probe(kind probeKind) *timedProbe {
	spec := kind.of(r.spec)
	if spec == nil {
		return nil
	}
	p := &timedProbe{*spec, kind}
	p.PeriodSeconds, p.FailureThreshold, p.TimeoutSeconds = cmp.Or(p.PeriodSeconds, 10), cmp.Or(p.FailureThreshold, 3), cmp.Or(p.TimeoutSeconds, 1)
	return p
}

// window is when, after the container's start, a probe that never passes has
// failed often enough. The ticker is not aligned to the start, hence its width.
func (p *timedProbe) window() (earliest, latest time.Duration) {
	earliest = inspect.Seconds(int64(p.InitialDelaySeconds) + int64(p.FailureThreshold-1)*int64(p.PeriodSeconds))
	return earliest, earliest + inspect.Seconds(p.PeriodSeconds)
}

// latestHanging is the end of the window when every probe runs into its timeout, which stretches the spacing.
func (p *timedProbe) latestHanging() time.Duration {
	spacing := int64(max(p.PeriodSeconds, p.TimeoutSeconds))
	return inspect.Seconds(int64(p.InitialDelaySeconds) + int64(p.PeriodSeconds) + int64(p.FailureThreshold-1)*spacing + int64(p.TimeoutSeconds))
}

func (p *timedProbe) windowText() string {
	earliest, latest := p.window()
	return probeDuration(earliest) + " to " + probeDuration(latest)
}

func (p *timedProbe) settings() string {
	return fmt.Sprintf("initialDelaySeconds %d, periodSeconds %d, failureThreshold %d, timeoutSeconds %d", p.InitialDelaySeconds, p.PeriodSeconds, p.FailureThreshold, p.TimeoutSeconds)
}

func (p *timedProbe) port() (intstr.IntOrString, bool) {
	switch {
	case p.HTTPGet != nil:
		return p.HTTPGet.Port, true
	case p.TCPSocket != nil:
		return p.TCPSocket.Port, true
	case p.GRPC != nil:
		return intstr.FromInt32(p.GRPC.Port), true
	}
	return intstr.IntOrString{}, false
}

// handler names the field of a probe that has a port.
func (p *timedProbe) handler() string {
	switch {
	case p.HTTPGet != nil:
		return "httpGet"
	case p.TCPSocket != nil:
		return "tcpSocket"
	}
	return "grpc"
}

// handlerPath is where that field stands, relative to the container.
func (p *timedProbe) handlerPath() string { return p.kind.field() + "/" + p.handler() }

func (p *timedProbe) action() string {
	port, _ := p.port()
	switch {
	case p.HTTPGet != nil:
		path, _, _ := strings.Cut(cmp.Or(p.HTTPGet.Path, "/"), "?")
		return fmt.Sprintf("%s GET %s on port %s", cmp.Or(p.HTTPGet.Scheme, corev1.URISchemeHTTP), words.Clip(path, 80), port.String())
	case p.TCPSocket != nil:
		return "TCP port " + port.String()
	case p.GRPC != nil:
		return "gRPC port " + port.String()
	}
	return "a command"
}

// portNumber resolves a probe's port. A name must be one of the same container's; zero means that it is not.
func (r *containerRun) portNumber(p *timedProbe) int32 {
	port, _ := p.port()
	if i := slices.IndexFunc(r.spec.Ports, func(c corev1.ContainerPort) bool { return port.Type == intstr.String && c.Name == port.StrVal }); i >= 0 {
		return r.spec.Ports[i].ContainerPort
	}
	return int32(port.IntValue()) //nolint:gosec // the API server bounds ports
}

// grace is how long a container that a probe condemned has between SIGTERM and SIGKILL.
func (r *containerRun) grace(p *timedProbe) time.Duration {
	if p.TerminationGracePeriodSeconds != nil {
		return inspect.Seconds(*p.TerminationGracePeriodSeconds)
	}
	return r.podGrace()
}

func (r *containerRun) podGrace() time.Duration {
	return inspect.Seconds(*cmp.Or(r.pod.Spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds))))
}

// timeline says when each probe first runs, and what follows if it never passes.
func (r *containerRun) timeline() []string {
	var lines []string
	for _, kind := range probeKinds {
		p := r.probe(kind)
		if p == nil {
			continue
		}
		delay := inspect.Seconds(p.InitialDelaySeconds)
		first := fmt.Sprintf("first runs at %s to %s", probeDuration(delay), probeDuration(delay+inspect.Seconds(p.PeriodSeconds)))
		waits := kind != startupProbe && r.spec.StartupProbe != nil
		if waits {
			first = "first runs once the startup probe has passed"
			if delay > 0 {
				first += ", and not before " + probeDuration(delay)
			}
		}
		var outcome string
		switch failures := words.Count(int(p.FailureThreshold), "failure"); {
		case kind == readinessProbe:
			outcome = "the pod is unready until it passes, and again after " + failures + " in a row; it never kills"
		case waits:
			outcome = "kills after " + failures + " in a row"
		default:
			outcome = fmt.Sprintf("if it never passes, SIGTERM at %s (%s if it hangs), and SIGKILL %s later", p.windowText(), probeDuration(p.latestHanging()), probeDuration(r.grace(p)))
		}
		lines = append(lines, fmt.Sprintf("%s, %s (%s)", kind.field(), p.action(), p.settings()), "  "+first+"; "+outcome)
	}
	return lines
}

// probeDuration keeps to seconds, the unit of a probe's settings, for as long as they can be read.
func probeDuration(d time.Duration) string {
	if d <= 10*time.Minute {
		return fmt.Sprintf("%ds", d/time.Second)
	}
	return words.Duration(d)
}
