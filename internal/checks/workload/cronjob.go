package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	// cronLag is how late a run may start before it counts as missed.
	cronLag = time.Minute
	// cronCounted is where the controller, too, stops counting missed runs.
	cronCounted = 100
)

// cronState is a CronJob held against its schedule.
type cronState struct {
	*kube.Workload
	// jobs has the newest first; active is the oldest of them that has not ended, or nil.
	jobs   []*kube.Workload
	active *kube.Workload
	// zone is the schedule's. guessed is set if it is the controller manager's, taken to be UTC, and this matters.
	zone    string
	guessed bool
	last    time.Time
	missed  []time.Time
	next    time.Time
	// broken says why the schedule cannot be read.
	broken error
}

func newCronState(s *kube.Snapshot, w *kube.Workload) cronState {
	spec := w.CronJob.Spec
	c := cronState{Workload: w, jobs: slices.DeleteFunc(s.Children(w.Ref()), func(j *kube.Workload) bool { return j.Job == nil }), last: w.Created}
	slices.SortStableFunc(c.jobs, func(a, b *kube.Workload) int { return b.Created.Compare(a.Created) })
	for _, job := range c.jobs {
		if !jobEnded(job) {
			c.active = job
		}
	}
	if t := w.CronJob.Status.LastScheduleTime; t != nil {
		c.last = t.Time
	}
	fields := strings.Fields(spec.Schedule)
	c.zone = *cmp.Or(spec.TimeZone, new(""))
	if len(fields) > 0 && strings.Contains(fields[0], "TZ=") {
		_, c.zone, _ = strings.Cut(fields[0], "=")
		fields = fields[1:]
	}
	schedule, err := cron.ParseStandard("TZ=" + cmp.Or(c.zone, "UTC") + " " + strings.Join(fields, " "))
	if err != nil {
		c.broken = err
		return c
	}
	// A last run that falls on the schedule in UTC shows that the controller manager keeps UTC.
	hourly := len(fields) == 5 && strings.Join(fields[1:], "") == "****" || len(fields) > 0 && (fields[0] == "@hourly" || fields[0] == "@every")
	c.guessed = c.zone == "" && !hourly && !schedule.Next(c.last.Add(-time.Second)).Equal(c.last)
	from, until := c.last, s.Now.Add(-cronLag)
	if c.guessed && w.CronJob.Status.LastScheduleTime != nil {
		until = until.Add(-24 * time.Hour)
	}
	for t := schedule.Next(from); !t.IsZero() && t.Before(until) && len(c.missed) <= cronCounted; t = schedule.Next(t) {
		c.missed = append(c.missed, t)
	}
	c.next = schedule.Next(s.Now)
	return c
}

func (c cronState) suspended() bool { return *cmp.Or(c.CronJob.Spec.Suspend, new(false)) }

func (c cronState) forbidden() bool {
	return c.CronJob.Spec.ConcurrencyPolicy == batchv1.ForbidConcurrent && (c.active != nil || len(c.CronJob.Status.Active) > 0)
}

// lastEnded is the newest Job that has ended, or nil.
func (c cronState) lastEnded() *kube.Workload {
	if i := slices.IndexFunc(c.jobs, jobEnded); i >= 0 {
		return c.jobs[i]
	}
	return nil
}

// failed is the last Job to end if it failed, and no later success has been cleaned up since.
func (c cronState) failed() *kube.Workload {
	job, success := c.lastEnded(), c.CronJob.Status.LastSuccessfulTime
	if job == nil || inspect.JobFailure(job).Type == "" || success != nil && success.After(inspect.JobFailure(job).LastTransitionTime.Time) || c.active == nil && c.last.After(job.Created.Add(inspect.ClockSkew)) {
		return nil
	}
	return job
}

func (c cronState) missedRuns() string {
	if len(c.missed) > cronCounted {
		return fmt.Sprintf("more than %d runs", cronCounted)
	}
	return words.Count(len(c.missed), "run")
}

func (c cronState) warning(s *kube.Snapshot) *kube.Event {
	return inspect.NewestEvent(inspect.Events(s, c.Ref(), c.UID), func(e *kube.Event) bool {
		return !e.Last.Before(c.last) && inspect.ReasonIs("FailedCreate", "MissSchedule", "FailedNeedsStart", "TooManyMissedTimes", "UnknownTimeZone", "UnparseableSchedule", "InvalidSchedule")(e)
	})
}

func cronJobStuckSince(s *kube.Snapshot, w *kube.Workload) time.Time {
	c := newCronState(s, w)
	switch {
	case c.suspended(), c.broken != nil:
		return c.last
	case c.forbidden():
		// Forbid is there for the run that overlaps the next now and then.
		if len(c.missed) > 1 && s.Now.Sub(c.missed[0]) > stallTimeout {
			return c.missed[1]
		}
	case len(c.missed) == 0:
	case c.warning(s) != nil, !c.guessed && len(c.missed) > 1, s.Now.Sub(c.missed[0]) > 24*time.Hour:
		// A run that Forbid skipped no longer matters once the long Job has ended.
		if job := c.lastEnded(); job == nil || job.Job.Status.CompletionTime == nil || job.Job.Status.CompletionTime.Time.Before(c.missed[len(c.missed)-1]) {
			return c.missed[0]
		}
	}
	if job := cmp.Or(c.failed(), c.active); job != nil {
		return jobStuckSince(s, job)
	}
	return time.Time{}
}

func (c *workloadCase) cronJob() report.Explanation {
	state := newCronState(c.s, c.w)
	var e report.Explanation
	switch {
	case state.suspended():
		e = report.Explain(report.CodeCronJobSuspended, report.Confirmed, "it is suspended", "The CronJob is suspended (spec.suspend is true) and starts no Job.")
		e.Offer(c.object().Merge("Resume it.", `{"spec":{"suspend":false}}`).
			As(report.FixRestore).Disturbing("Unless startingDeadlineSeconds has passed, the latest missed run starts at once."))
	case state.broken != nil:
		e = report.Explain(report.CodeCronJobMissed, report.Confirmed, "its schedule cannot be read", "The schedule or its time zone cannot be read, so no Job starts: %s.", report.Verbatim(state.broken.Error()))
	case state.forbidden() && (len(state.missed) > 0 || state.active != nil && c.skippedFor(state.active)):
		e = c.blockedCron(state)
	case len(state.missed) > 0:
		e = c.missedCron(state)
	case state.failed() != nil:
		e = c.job(state.failed())
		if state.active != nil {
			e.Say("A later run, Job %s, has not ended yet.", state.active.Name)
		}
	case state.active != nil:
		e = c.job(state.active)
	case state.next.IsZero():
		e = report.Explain(report.CodeCronJobMissed, report.Confirmed, "its schedule never comes", "The schedule names a date that never comes, so no Job starts.")
	default:
		e = report.Explain(report.CodeHealthy, report.Confirmed, "it is on schedule", "No run is overdue, and no Job that it keeps has failed last.")
	}
	c.state, c.needs, c.impact.MissedRuns = "has never run", []kube.Kind{kube.KindJob}, len(state.missed)
	if c.w.CronJob.Status.LastScheduleTime != nil {
		c.state = "was last scheduled at " + report.Instant(state.last)
	}
	zone := "in the time zone " + state.zone
	if state.zone == "" {
		zone = "with no timeZone, so in that of kube-controller-manager, taken to be UTC"
	}
	e.Note("schedule %q, %s", c.w.CronJob.Spec.Schedule, zone)
	if !state.next.IsZero() && !state.suspended() {
		e.Note("the next run is due at %s", report.Instant(state.next))
	}
	return e
}

// skippedFor reports an event of the controller which says that a Job has made it skip a run.
func (c *workloadCase) skippedFor(job *kube.Workload) bool {
	e := inspect.NewestEvent(inspect.Events(c.s, c.ref, c.w.UID), inspect.ReasonIs("JobAlreadyActive"))
	return e != nil && e.Last.After(job.Created.Add(inspect.ClockSkew))
}

func (c *workloadCase) blockedCron(state cronState) report.Explanation {
	name := ""
	if state.active != nil {
		name = state.active.Name
	} else {
		name = state.CronJob.Status.Active[0].Name
	}
	e := report.Explain(report.CodeCronJobBlocked, report.Confirmed, "Job "+name+" is still active, and concurrencyPolicy is Forbid",
		"Job %s has not ended, and under concurrencyPolicy Forbid no other starts until it has.", name)
	e.Culprit = c.o.Blame(kube.Ref{Kind: kube.KindJob, Namespace: c.ref.Namespace, Name: name})
	if len(state.missed) > 0 {
		e.Note("%s skipped since %s", state.missedRuns(), report.Instant(state.missed[0]))
	}
	if state.active != nil {
		job := c.job(state.active)
		if job.Code != report.CodeHealthy {
			e.Also, e.Fixes = append([]report.Finding{job.Finding}, job.Also...), job.Fixes
			e.WithAge = job.WithAge
		}
		e.Note("the Job has been active since %s", report.Instant(state.active.Created))
	}
	e.Offer(report.Advice("If the Job hangs, delete it, and the schedule goes on.", c.o.Kubectl(c.ref.Namespace, "delete", "job", name, "--wait=false")).
		As(report.FixRestore).Disturbing("Stops the Job's pods in the middle of their work."))
	if state.CronJob.Spec.JobTemplate.Spec.ActiveDeadlineSeconds == nil {
		e.Advise("Give the jobTemplate an activeDeadlineSeconds, so that a run that hangs ends by itself.")
	}
	return e
}

func (c *workloadCase) missedCron(state cronState) report.Explanation {
	complaint := state.warning(c.s)
	if complaint != nil && complaint.Reason == "FailedCreate" {
		return c.refused(createRefusal{message: complaint.Message}, report.CodeCronJobMissed)
	}
	e := report.Explain(report.CodeCronJobMissed, report.Confirmed, "it has missed "+state.missedRuns(), "No Job was started for the run of %s, or for any since.", report.Instant(state.missed[0]))
	e.Cite(complaint)
	if state.guessed && complaint == nil {
		e.Confidence = report.Inferred
		e.Say("That holds if kube-controller-manager keeps UTC.")
	}
	const allow = `{"spec":{"startingDeadlineSeconds":300}}`
	const controllerTick = 10
	switch deadline := state.CronJob.Spec.StartingDeadlineSeconds; {
	case deadline != nil && *deadline < controllerTick:
		e.Say("Its startingDeadlineSeconds of %d leaves the controller too little time to start a run.", *deadline)
		e.Offer(c.object().Merge("Allow a run to start five minutes late.", allow))
	case deadline != nil:
		e.Say("A run that cannot start within startingDeadlineSeconds (%d) is skipped, as when the controller was down, the CronJob suspended or an earlier Job still active.", *deadline)
		e.Advise("Raise startingDeadlineSeconds if a late run is better than none.")
	case len(state.missed) > cronCounted && (complaint != nil && complaint.Reason == "FailedNeedsStart" || c.s.Version.Major == 1 && c.s.Version.Minor < 21):
		e.Say("After more than 100 missed start times, with no startingDeadlineSeconds, this controller gives up for good.")
		e.Offer(c.object().Merge("Set startingDeadlineSeconds, so that only recent misses count.", allow))
	default:
		e.Say("Nothing in the CronJob explains it.")
		e.Advise("Check that kube-controller-manager is running, and its clock.")
	}
	e.Offer(c.runNow("To make up for a run, start one now.", c.ref.Name+"-manual", c.ref))
	return e
}
