package containers

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/logged"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/replicas"
	"k8sdiag/internal/checks/startup"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// containerRun gathers the evidence on one container.
type containerRun struct {
	ctx context.Context
	s   *kube.Snapshot
	o   report.Options
	pod *kube.Pod
	// role is "container", "init container" or "sidecar".
	role   string
	spec   *corev1.Container
	status kube.ContainerStatus
	events []*kube.Event
}

// containerRuns lists the containers that have a status, in the order in which they start.
func containerRuns(ctx context.Context, s *kube.Snapshot, p *kube.Pod, o report.Options) []*containerRun {
	events := inspect.EventsOfPod(s, p)
	var runs []*containerRun
	for i, status := range slices.Concat(p.InitContainers, p.Containers) {
		r := &containerRun{ctx: ctx, s: s, o: o, pod: p, role: "container", status: status}
		r.spec = cmp.Or(inspect.ContainerNamed(p.Spec, status.Name), &corev1.Container{Name: status.Name})
		if i < len(p.InitContainers) {
			r.role = "init container"
			if policy := r.spec.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
				r.role = "sidecar"
			}
		}
		for _, e := range events {
			unaddressed := e.FieldPath == "" && (len(p.Containers) == 1 && r.role == "container" || strings.Contains(e.Message, "Container "+status.Name+" "))
			if unaddressed || strings.HasSuffix(e.FieldPath, "{"+status.Name+"}") {
				r.events = append(r.events, e)
			}
		}
		runs = append(runs, r)
	}
	return runs
}

func (r *containerRun) title() string { return r.role + " " + r.status.Name }

// end is the latest end of a run, or nil.
func (r *containerRun) end() *kube.Termination { return cmp.Or(r.status.Terminated, r.status.LastRun) }

// lasted is the length of the run that ended, if both of its times are known.
func (r *containerRun) lasted() (time.Duration, bool) {
	end := r.end()
	if end == nil || end.Started.Unix() <= 0 || end.Finished.Before(end.Started) {
		return 0, false
	}
	return end.Finished.Sub(end.Started), true
}

func (r *containerRun) uptime() time.Duration {
	if r.status.RunningSince.IsZero() {
		return 0
	}
	return r.s.Now.Sub(r.status.RunningSince)
}

// done reports a container that has ended as it was meant to.
func (r *containerRun) done() bool {
	end := r.status.Terminated
	switch {
	case end == nil:
		return false
	case inspect.StoppedForDeletion(r.s, r.pod, r.status), r.role == "sidecar" && r.pod.Finished():
		return true
	}
	policy := r.pod.Spec.RestartPolicy
	return end.ExitCode == 0 && (r.role == "init container" || policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure)
}

// looping reports that the last end is still what matters about the container.
func (r *containerRun) looping() bool {
	if r.end() == nil || r.done() {
		return false
	}
	lasted, _ := r.lasted()
	if r.status.Ready {
		return r.uptime() < min(max(2*lasted, time.Hour), 24*time.Hour)
	}
	return r.uptime() < min(max(2*lasted, 10*time.Minute), time.Hour)
}

// explain returns nil for a container with nothing wrong.
func (r *containerRun) explain() *report.Explanation {
	if r.done() {
		return nil
	}
	broken := func(kind probeKind) func() *report.Explanation {
		return func() *report.Explanation { return r.brokenProbe(kind) }
	}
	certain := []func() *report.Explanation{r.cannotStart, r.dated(r.outOfMemory), r.dated(r.startError)}
	ended := []func() *report.Explanation{r.lostSandbox, r.dated(r.failedHook), r.dated(r.probeKill), r.dated(r.crash)}
	unready := []func() *report.Explanation{broken(startupProbe), broken(readinessProbe), r.unready}
	sources := slices.Concat(certain, ended, unready)
	if r.outlived() && !r.status.Ready {
		// An earlier run's end does not explain why this one is unready.
		sources = slices.Concat([]func() *report.Explanation{r.probeKill}, unready, certain, ended)
	}
	for _, source := range append(sources, broken(livenessProbe), r.intermittent) {
		if e := source(); e != nil {
			r.noteState(e)
			return e
		}
	}
	return nil
}

// compare adds what sets the failing replicas apart from the others.
func (r *containerRun) compare(e *report.Explanation) {
	if r.status.Ready && !r.looping() || r.pod.Finished() || e.Culprit.Kind == kube.KindNode {
		return
	}
	// A limit or a probe that is wrong is wrong everywhere, and a busy replica fails first wherever it is.
	inSpec := e.Code == report.CodeOOMKilled || slices.Contains([]report.Detail{DetailStaleSubPath, DetailProbePath, DetailProbeCommand}, e.Detail)
	// The explanation of an exec format error has compared the nodes already.
	if !inSpec && e.Detail != logged.DetailExecFormat {
		replicas.Compare(r.s, r.pod, r.status, r.o).Place(e)
	}
}

func (r *containerRun) noteState(e *report.Explanation) {
	var lines []string
	if end := r.end(); end != nil {
		line := "the last run ended with " + exitText(end)
		if lasted, ok := r.lasted(); ok {
			line += " at " + report.Instant(end.Finished) + ", after " + probeDuration(lasted)
		}
		lines = append(lines, line)
	}
	if w := r.status.Waiting; w != nil && w.Reason == "CrashLoopBackOff" {
		lines = append(lines, "the container is in CrashLoopBackOff: the kubelet waits longer before each restart")
	}
	e.Evidence = append(lines, e.Evidence...)
}

// cannotStart explains a container that has run before, or whose neighbours run, and that the kubelet cannot create.
func (r *containerRun) cannotStart() *report.Explanation {
	if r.pod.Phase == corev1.PodPending {
		return nil
	}
	return startup.CannotCreate(r.ctx, r.s, r.pod, r.status, r.o)
}

func (r *containerRun) logged() logged.Container {
	return logged.Container{Pod: r.pod, Status: r.status, Title: r.title()}
}

// logsCommand prints the log of the run that ended, or else of the present one.
func (r *containerRun) logsCommand() string {
	args := []string{"logs", r.pod.Name, "-c", r.status.Name, "--tail=50"}
	if r.status.Terminated == nil && r.looping() {
		args = append(args, "--previous")
	}
	return r.o.Kubectl(r.pod.Namespace, args...)
}

// change advises an edit of the container in its workload's template.
func (r *containerRun) change(e *report.Explanation, description string, steps ...patch.Op) {
	site, obstacle := patch.ContainerOf(r.s, r.pod, r.status.Name)
	if obstacle != "" {
		e.Offer(report.Advice(description + " " + obstacle).As(report.FixCorrect))
		return
	}
	e.Offer(site.Patch(description, r.o, steps...))
}

// healthyReplica returns the same container of a replica with the same spec that is ready, or nil.
func (r *containerRun) healthyReplica() (*kube.Pod, kube.ContainerStatus) {
	if r.pod.Owner == nil {
		return nil, kube.ContainerStatus{}
	}
	for _, p := range r.s.PodsOf(inspect.Controller(r.pod.Meta)) {
		twin := inspect.ContainerNamed(p.Spec, r.status.Name)
		if p.Name == r.pod.Name || !p.Ready() || twin == nil || twin.Image != r.spec.Image {
			continue
		}
		for _, status := range slices.Concat(p.InitContainers, p.Containers) {
			if status.Name == r.status.Name && !status.RunningSince.IsZero() && r.s.Now.Sub(status.RunningSince) > 10*time.Minute {
				return p, status
			}
		}
	}
	return nil, kube.ContainerStatus{}
}
