package startup

import (
	"cmp"
	"fmt"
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

// The finer kinds of init-container that show without a log.
const (
	detailInitOOMKilled report.Detail = "init-oom-killed"
	detailSidecarProbe  report.Detail = "sidecar-probe"
)

// initFault explains an init container or a sidecar that holds up the containers after it, or returns nil.
func (c *startCase) initFault(status kube.ContainerStatus) *report.Explanation {
	declared := cmp.Or(inspect.ContainerNamed(c.subject.Spec, status.Name), &corev1.Container{})
	sidecar, end := inspect.Sidecar(declared), cmp.Or(status.Terminated, status.LastRun)
	container := logged.Container{Pod: c.subject, Status: status, Title: c.title(status.Name)}
	switch {
	case sidecar && status.Started, !sidecar && status.Terminated != nil && status.Terminated.ExitCode == 0:
		return nil
	case end == nil, end.ExitCode == 0 && !sidecar, c.outlives(status, end):
		if status.RunningSince.IsZero() {
			return nil
		}
	case end.Reason == "OOMKilled":
		return c.initOutOfMemory(container, declared)
	case !sidecar || c.containerEvent(status.Name, "Killing", "failed startup probe") == nil || c.containerEvent(status.Name, "Unhealthy", "") == nil:
		return c.initCrash(container, end)
	}
	return c.initWaits(container, sidecar)
}

// outlives reports a run that has lasted so long that the end of the one before no longer explains it.
func (c *startCase) outlives(status kube.ContainerStatus, end *kube.Termination) bool {
	var lasted time.Duration
	if end.Started.Unix() > 0 {
		lasted = end.Finished.Sub(end.Started)
	}
	return !status.RunningSince.IsZero() && c.s.Now.Sub(status.RunningSince) > max(2*lasted, 10*time.Minute)
}

func (c *startCase) containerEvent(container, reason, phrase string) *kube.Event {
	return inspect.NewestEvent(inspect.PodEvents(c.s, c.subject, reason), func(e *kube.Event) bool {
		return strings.HasSuffix(e.FieldPath, "{"+container+"}") && strings.Contains(e.Message, phrase)
	})
}

// initExplanation has a sentence and a brief, the form to which the reader of logs adds.
func initExplanation(format string, args ...any) *report.Explanation {
	brief := fmt.Sprintf(format, args...)
	e := report.Explain(report.CodeInitContainer, report.Confirmed, brief, "%s", report.Sentence(brief))
	return &e
}

func (c *startCase) initCrash(container logged.Container, end *kube.Termination) *report.Explanation {
	status := container.Status
	if end.Reason == "StartError" || end.Reason == "ContainerCannotRun" {
		if found := c.configSign(status.Name, end.Message); found.known() {
			f := initExplanation("%s cannot start: %s", container.Title, found.cause)
			f.Detail = found.detail
			return f.Advise(found.advice)
		}
	}
	f := initExplanation("%s fails with exit code %d", container.Title, end.ExitCode)
	f.Note("It has had %s, and the containers after it wait.", words.Count(int(status.Restarts), "restart"))
	c.adviseLog(f, status, status.Terminated == nil)
	logged.Crash(c.ctx, c.s, container, c.o, f)
	return f
}

func (c *startCase) initOutOfMemory(container logged.Container, declared *corev1.Container) *report.Explanation {
	limit, limited := declared.Resources.Limits[corev1.ResourceMemory]
	if !limited {
		f := initExplanation("%s is OOMKilled, and has no memory limit of its own", container.Title)
		f.Detail = detailInitOOMKilled
		return f.Advise("See whether the pod has a limit in spec.resources, or " + c.subject.NodeName + " is out of memory. If it is, request what the container needs.")
	}
	f := initExplanation("%s is OOMKilled at its memory limit of %s", container.Title, &limit)
	if inspect.LimitRangeSet(c.subject, declared.Name, corev1.ResourceMemory) {
		f.Brief += ", which a LimitRange set"
		f.Say("Its manifest gives no limit: that is the default of a LimitRange in namespace %s.", c.subject.Namespace)
	}
	f.Detail, f.Fixes = detailInitOOMKilled, patch.RaiseMemoryLimit(c.s, c.subject, declared, c.o)
	return f
}

// initWaits explains an init container that does not end, or a sidecar that does not pass its startup probe.
func (c *startCase) initWaits(container logged.Container, sidecar bool) *report.Explanation {
	status := container.Status
	killed := status.RunningSince.IsZero()
	f := initExplanation("%s has been running for %s, and the others start only once it ends", container.Title, words.Duration(c.s.Now.Sub(status.RunningSince)))
	if sidecar {
		f = initExplanation("%s has not passed its startup probe, and the containers after it wait for that", container.Title)
		f.Detail = detailSidecarProbe
		if e := c.containerEvent(status.Name, "Unhealthy", ""); e != nil {
			f.Quote(c.o, "Event Unhealthy", e.Message)
		}
	}
	c.adviseLog(f, status, killed && status.Terminated == nil)
	logged.Running(c.ctx, c.s, container, killed, c.o, f)
	if !sidecar {
		f.WithAge = append(f.WithAge, f.Message)
	}
	return f
}

func (c *startCase) adviseLog(f *report.Explanation, status kube.ContainerStatus, previous bool) {
	args := []string{"logs", c.subject.Name, "-c", status.Name}
	if previous {
		args = append(args, "--previous")
	}
	f.Advise("Read the log of "+status.Name+".", c.o.Kubectl(c.subject.Namespace, args...))
}
