package workload

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/containers"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// codeJobDelayed is for a Job whose pods are refused. It has not failed, and runs once they are admitted.
const codeJobDelayed report.Code = "job-delayed"

// failedJobAge is how long a failed Job counts as a problem. Failed Jobs are often kept for months.
const failedJobAge = 24 * time.Hour

func jobEnded(w *kube.Workload) bool {
	return inspect.JobFailure(w).Type != "" || inspect.JobCondition(w, batchv1.JobComplete, batchv1.JobSuccessCriteriaMet).Type != ""
}

func jobSuspended(w *kube.Workload) bool { return *cmp.Or(w.Job.Spec.Suspend, new(false)) }

// jobWants is how many pods the Job should be running.
func jobWants(w *kube.Workload) int {
	parallelism := *cmp.Or(w.Job.Spec.Parallelism, new(int32(1)))
	if completions := w.Job.Spec.Completions; completions != nil {
		return int(min(parallelism, *completions-w.Job.Status.Succeeded))
	}
	if w.Job.Status.Succeeded > 0 {
		return 0
	}
	return int(parallelism)
}

func jobStuckSince(s *kube.Snapshot, w *kube.Workload) time.Time {
	if failure := inspect.JobFailure(w); failure.Type != "" {
		if at := inspect.Later(failure.LastTransitionTime.Time, w.Created); s.Now.Sub(at) < failedJobAge {
			return at
		}
		return time.Time{}
	}
	// A new namespace refuses pods until it has its ServiceAccount.
	if refusal := refusalOf(s, w); refusal.quota() != "" || refusal.message != "" && s.Now.Sub(refusal.since) > time.Minute {
		return refusal.since
	}
	return time.Time{}
}

// job explains the workload itself, or one of a CronJob's Jobs.
func (c *workloadCase) job(w *kube.Workload) report.Explanation {
	spec, status := w.Job.Spec, w.Job.Status
	completions := *cmp.Or(spec.Completions, new(int32(1)))
	c.state = fmt.Sprintf("has %d of %s", status.Succeeded, words.Count(int(completions), "completion"))
	c.impact.Completions = int(status.Succeeded)
	pods := slices.Clone(c.s.PodsOf(w.Ref()))
	slices.SortStableFunc(pods, func(a, b *kube.Pod) int { return b.Created.Compare(a.Created) })
	var e report.Explanation
	switch refusal := refusalOf(c.s, w); {
	case inspect.JobFailure(w).Type != "":
		e = c.failedJob(w, pods)
	case jobEnded(w):
		e = report.Explain(report.CodeHealthy, report.Confirmed, "it completed", "Job %s completed.", w.Name)
	case jobSuspended(w):
		if queued, ok := scheduling.HeldByKueue(c.s, w, c.o); ok {
			e = queued
			break
		}
		e = report.Explain(report.CodeRolloutPaused, report.Confirmed, "it is suspended", "Job %s is suspended (spec.suspend), by a person or by a queue such as Kueue, and runs no pod.", w.Name)
		e.Offer(c.startJob(w, "Unless a queue manages it, resume it.", `{"spec":{"suspend":false}}`))
	case spec.Parallelism != nil && *spec.Parallelism == 0:
		e = report.Explain(report.CodeRolloutPaused, report.Confirmed, "its parallelism is 0", "Job %s has parallelism 0, and so runs no pod.", w.Name)
		e.Offer(c.startJob(w, "Let it run.", `{"spec":{"parallelism":1}}`))
	case refusal.message != "":
		e = c.refused(refusal, codeJobDelayed)
	default:
		e = c.runningJob(w, pods)
	}
	e.Note("completions %d, parallelism %d: %d succeeded, %d active, %d failed", completions, *cmp.Or(spec.Parallelism, new(int32(1))), status.Succeeded, status.Active, status.Failed)
	return e
}

func backoffLimit(w *kube.Workload) int32 { return *cmp.Or(w.Job.Spec.BackoffLimit, new(int32(6))) }

func (c *workloadCase) runningJob(w *kube.Workload, pods []*kube.Pod) report.Explanation {
	for _, p := range inspect.LivePods(pods) {
		finished := slices.IndexFunc(p.Containers, func(s kube.ContainerStatus) bool { return s.Terminated != nil && s.Terminated.ExitCode == 0 })
		running := slices.IndexFunc(p.Containers, func(s kube.ContainerStatus) bool { return !s.RunningSince.IsZero() })
		if finished >= 0 && running >= 0 && c.s.Now.Sub(p.Containers[finished].Terminated.Finished) > time.Minute {
			helper := p.Containers[running].Name
			e := report.Explain(report.CodeRolloutStuck, report.Inferred, "container "+helper+" keeps its pod from completing",
				"In pod %s container %s has completed, but %s still runs, and a pod completes only when all of its containers have.", p.Name, p.Containers[finished].Name, helper)
			e.Advise("If " + helper + " is a helper, make it a sidecar (an init container with restartPolicy: Always, from Kubernetes 1.29), or have it exit with the work.")
			return e
		}
	}
	// A failed pod matters only while no later one has taken over.
	if live := inspect.LivePods(pods); len(live) > 0 || len(pods) > 0 && pods[0].Phase == corev1.PodSucceeded {
		pods = live
	}
	e := report.Explain(report.CodeHealthy, report.Confirmed, "it is running", "Job %s is running, and no pod shows a fault.", w.Name)
	if trouble := probes.Troubles(c.ctx, c.s, pods, c.o); len(trouble) > 0 {
		e = c.podsAtFault(trouble)
		e.Note("the Job fails once its retries pass backoffLimit %d; a pod that cannot start uses none", backoffLimit(w))
	}
	return e
}

func (c *workloadCase) failedJob(w *kube.Workload, pods []*kube.Pod) report.Explanation {
	failure := inspect.JobFailure(w)
	subject := "it"
	if w != c.w {
		subject = "its last Job"
	}
	e := report.Explain(report.CodeJobFailed, report.Confirmed, subject+" failed with "+failure.Reason, "Job %s failed with %s", w.Name, failure.Reason)
	onFailure := w.Template.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
	switch deadline := w.Job.Spec.ActiveDeadlineSeconds; {
	case failure.Reason == "BackoffLimitExceeded" && onFailure:
		e.Message += fmt.Sprintf(": with restartPolicy OnFailure the restarts of its containers count toward backoffLimit %d, and the pod is then deleted, logs and all.", backoffLimit(w))
	case failure.Reason == "BackoffLimitExceeded":
		e.Message += fmt.Sprintf(": %s failed, and backoffLimit is %d. With restartPolicy Never each retry is a new pod.", words.Count(int(w.Job.Status.Failed), "pod"), backoffLimit(w))
	case failure.Reason == "DeadlineExceeded" && deadline != nil:
		e.Message += fmt.Sprintf(": it was active for longer than its activeDeadlineSeconds of %d, which counts retries and time spent Pending, and overrides backoffLimit.", *deadline)
		if refusal := lastRefusal(c.s, w); refusal.message != "" {
			refusal.final = true
			cause := c.refused(refusal, report.CodeJobFailed)
			e.Brief, e.Fixes, e.Culprit = e.Brief+", because "+cause.Brief, cause.Fixes, cause.Culprit
			e.Say("It spent that time waiting for a pod: %s.", cause.Brief)
			e.Also = append(e.Also, cause.Finding)
		} else {
			e.Advise("Raise activeDeadlineSeconds, or find what made this run slow.")
		}
	default:
		e.Message += ": " + report.Verbatim(failure.Message) + "."
	}
	e.Note("it failed at %s, and will not be retried", report.Instant(failure.LastTransitionTime.Time))
	trouble := probes.Troubles(c.ctx, c.s, pods, c.o)
	c.addTrouble(&e, trouble)
	switch {
	case len(trouble) > 0:
		e.Brief += ", because " + trouble[0].Brief()
		e.Say("The cause: %s.", trouble[0].Brief())
	case onFailure && failure.Reason == "BackoffLimitExceeded":
		e.Advise("Run it with restartPolicy: Never, which keeps each failed pod and its log.")
	}
	if len(trouble) == 0 {
		c.traceJobPods(&e, w)
	}
	if owner := inspect.Controller(w.Meta); owner.Kind == kube.KindCronJob {
		e.Offer(c.runNow("Once the cause is mended, run it again without waiting for the schedule.", w.Name[:min(len(w.Name), 57)]+"-retry", owner))
	} else {
		e.Advise("A failed Job cannot be restarted: once the cause is mended, delete it and create it again.")
	}
	return e
}

// traceJobPods says what is still known of a failed Job's pods once they are deleted.
func (c *workloadCase) traceJobPods(e *report.Explanation, w *kube.Workload) {
	for _, d := range slices.Backward(c.s.Departures(0)) {
		if inspect.Controller(d.Pod.Meta) == w.Ref() && d.Before != nil {
			if last := containers.WorstFault(c.ctx, c.s, d.Before, c.o); last != nil {
				last.Message = "Pod " + d.Pod.Name + ", now deleted: " + last.Message
				e.Also, e.Detail, e.Culprit = append(e.Also, last.Finding), last.Detail, last.Culprit
				e.Brief += ", because " + last.Brief
				e.Say("The cause: %s.", last.Brief)
				return
			}
		}
	}
	created := inspect.NewestEvent(inspect.Events(c.s, w.Ref(), w.UID), inspect.ReasonIs("SuccessfulCreate"))
	var name string
	if created != nil {
		_, _ = fmt.Sscanf(created.Message, "Created pod: %s", &name) // no name finds no events
	}
	e.Cite(inspect.NewestEvent(c.s.Events(kube.Ref{Kind: kube.KindPod, Namespace: w.Namespace, Name: name}), func(e *kube.Event) bool { return e.Type == corev1.EventTypeWarning }))
	e.Cite(inspect.NewestEvent(inspect.Events(c.s, w.Ref(), w.UID), inspect.ReasonIs("FailedCreate")))
	e.Note("no failed pod is left to say why")
}

func (c *workloadCase) startJob(w *kube.Workload, description, change string) report.Fix {
	return patch.On(c.s, w.Ref(), c.o).Merge(description, change).As(report.FixRestore).Disturbing("Starts the Job's pods.")
}
