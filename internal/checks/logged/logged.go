// Package logged finds the cause of a container's trouble in its log, and joins it to the cluster.
// Unless Options.QuoteLogs is set, nothing of a log reaches an answer but the facts that logcause extracts.
package logged

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/cluster/logs"
	"k8sdiag/internal/logcause"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// maxQuote is how many characters of a line are quoted.
const maxQuote = 400

// Container is the one whose log is read.
type Container struct {
	Pod    *kube.Pod
	Status kube.ContainerStatus
	// Title is what sentences call it: "init container migrate".
	Title string
}

// Crash adds to the explanation of a run that ended by itself what its log and its termination message show.
// A recognised failure becomes the explanation's detail, brief, message, first fix and culprit; its code stays.
// Otherwise the explanation says that nothing was recognised, or why the log was not read.
func Crash(ctx context.Context, s *kube.Snapshot, c Container, o report.Options, e *report.Explanation) (recognised bool) {
	r := newReading(ctx, s, c, o)
	end := cmp.Or(c.Status.Terminated, c.Status.LastRun, &kube.Termination{})
	tail := s.Log(ctx, c.Pod, c.Status, true)
	r.cause = logcause.Ended(tail.Lines)
	// A dump has the log of the run that goes on, if one does.
	otherRun := !s.Live && !c.Status.RunningSince.IsZero()
	r.cause.Sure = r.cause.Sure && !otherRun
	told := logcause.Ended(logs.TailOf(end.Message).Lines)
	fromLog := r.spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError
	if end.Message != "" && !fromLog {
		e.Note("its termination message: %s", report.Verbatim(logcause.Mask(end.Message)))
		told.Line = ""
	}
	if told.Kind != "" && !fromLog || fromLog && tail.State != logs.Off && end.Message != "" && r.cause.Kind == "" && (tail.State != logs.Read || !s.Live) {
		r.cause, r.source = told, "termination message"
	}
	switch code := end.ExitCode; {
	case killedBySignal(code) && !r.cause.Fatal:
		// A signal came between two lines, so the last one is not a last word.
		r.cause = logcause.Cause{Line: r.cause.Line}
	case code == 0:
		r.cause.Sure = false
	}
	if !killedBySignal(end.ExitCode) {
		r.preferLookup(tail.Lines)
	}
	if !killedBySignal(end.ExitCode) && end.ExitCode != 0 && !otherRun {
		r.preferServiceLink(tail.Lines)
	}
	switch {
	case r.explain(e, fmt.Sprintf("It exits with code %d.", end.ExitCode)):
		if !r.cause.Sure && e.Confidence == report.Inferred {
			e.Say("Its %s shows that failure, but not that it ended the run.", r.source)
		}
		r.blameSettings(e)
		return true
	case tail.State != logs.Read:
		admit(e, s, tail.State)
	case otherRun:
		e.Admit(report.Gap{Source: report.SourceLogs, Reason: report.Partial}, "the dump has the log of the present run, not of the one that ended")
	case len(tail.Lines) == 0:
		e.Say("It logged nothing.")
	default:
		e.Say("No known cause is recognised at the end of its log.")
	}
	return !killedBySignal(end.ExitCode) && end.ExitCode != 0 && r.blameSettings(e)
}

// Running is Crash for a container that is not getting anywhere: an init container that waits, or one that stays unready.
// With ended it reads the run that a probe killed.
func Running(ctx context.Context, s *kube.Snapshot, c Container, ended bool, o report.Options, e *report.Explanation) (recognised bool) {
	tail := s.Log(ctx, c.Pod, c.Status, ended)
	r := newReading(ctx, s, c, o)
	if tail.State != logs.Read {
		admit(e, s, tail.State)
		return r.blameSettings(e)
	}
	r.cause = logcause.Stuck(tail.Lines)
	r.preferLookup(tail.Lines)
	for _, port := range r.refusedPorts() {
		if found := logcause.OnLoopback(tail.Lines, port); found.Kind != "" && (found.Sure || r.cause.Kind == "") {
			r.cause = found
		}
	}
	if r.explain(e, e.Message) {
		r.blameSettings(e)
		return true
	}
	e.Note("no known cause is recognised at the end of its log")
	return r.blameSettings(e)
}

// killedBySignal leaves out SIGABRT, which runtimes send to themselves.
func killedBySignal(exitCode int32) bool { return exitCode > 128 && exitCode < 160 && exitCode != 134 }

func admit(e *report.Explanation, s *kube.Snapshot, state logs.State) {
	reason, text := report.Unread, "the container's log is not available"
	switch {
	case state == logs.Awaited:
		reason, text = report.Awaited, "the container's log is still being read"
	case state == logs.Off:
		text = "logs were not read: that is switched off"
	case state == logs.Forbidden:
		reason, text = report.Forbidden, "logs were not read: that needs the right to get pods/log"
	case state == logs.Failed:
		text = "the container's log could not be read"
	case !s.Live:
		text = "the dump has no log of the container"
	}
	e.Admit(report.Gap{Source: report.SourceLogs, Reason: reason}, text)
}

// reading is what one container's log shows, on its way to an explanation.
type reading struct {
	Container
	ctx    context.Context
	s      *kube.Snapshot
	o      report.Options
	spec   *corev1.Container
	cause  logcause.Cause
	source string
	// link is the Service of a ServiceLink.
	link *corev1.Service
}

func newReading(ctx context.Context, s *kube.Snapshot, c Container, o report.Options) *reading {
	return &reading{Container: c, ctx: ctx, s: s, o: o, source: "log", spec: cmp.Or(inspect.ContainerNamed(c.Pod.Spec, c.Status.Name), &corev1.Container{})}
}

// finds starts an account of the cause; the clause has the container as its subject.
func (r *reading) finds(clause string, args ...any) *report.Explanation {
	e := &report.Explanation{Brief: r.Title + " " + fmt.Sprintf(clause, args...)}
	if e.Confidence = report.Inferred; r.cause.Sure {
		e.Confidence = report.Confirmed
	}
	return e
}

// explain makes the cause, if there is one, that of e. The effect ends its message.
func (r *reading) explain(e *report.Explanation, effect string) bool {
	var found *report.Explanation
	kind, known := kinds[r.cause.Kind]
	if known {
		found = kind.explain(r)
	}
	if found == nil {
		r.quote(e, "the end of its "+r.source)
		return false
	}
	e.Detail, e.Brief, e.Confidence = kind.detail, found.Brief, found.Confidence
	e.Message = report.Sentence(found.Brief) + found.Message + " " + report.Sentence(effect)
	e.Culprit, e.Fault = cmp.Or(found.Culprit, e.Culprit), found.Fault
	e.Fixes = slices.Concat(found.Fixes, e.Fixes)
	e.Fixes = e.Fixes[:min(len(e.Fixes), report.MaxFixes)]
	if !r.quote(e, "its "+r.source) {
		e.Note("the cause was recognised in its %s", r.source)
	}
	if slices.Contains(needServices, kind.detail) && !r.s.Fresh(kube.KindService) {
		e.Admit(report.KindGap(r.s, kube.KindService), r.s.Gap(kube.KindService))
	}
	return true
}

func (r *reading) quote(e *report.Explanation, source string) bool {
	if !r.o.QuoteLogs || r.cause.Line == "" {
		return false
	}
	line := source + ": " + words.ClipMiddle(r.cause.Line, maxQuote)
	// The line may hold a time or an ID, and so differ at each restart.
	e.Evidence, e.WithAge = append(e.Evidence, line), append(e.WithAge, line)
	return true
}

// readLog is the command that shows the log.
func (r *reading) readLog() string {
	args := []string{"logs", r.Pod.Name, "-c", r.Status.Name, fmt.Sprint("--tail=", logs.MaxLines)}
	if r.Status.Terminated == nil && r.Status.LastRun != nil {
		args = append(args, "--previous")
	}
	return r.o.Kubectl(r.Pod.Namespace, args...)
}

// named gives "the file /etc/app.yaml", or "a file" if the log names none.
func named(noun, name string) string {
	if name == "" {
		return "a " + noun
	}
	return "the " + noun + " " + name
}

// phrase gives " on /data", or nothing if the log lacks the fact.
func phrase(before, fact string) string {
	if fact == "" {
		return ""
	}
	return before + fact
}
