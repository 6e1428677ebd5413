package detect

import (
	"cmp"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// firstFailureLasts is how long a failed Job stands for the later ones of its namespace.
const firstFailureLasts = 24 * time.Hour

// hasRetries reports whether the pod is of a Job that will try again, and whose failure would be seen.
func hasRetries(s *kube.Snapshot, pod *kube.Pod) bool {
	w := s.Workload(inspect.Controller(pod.Meta))
	if w == nil || w.Job == nil || inspect.JobFailure(w).Type != "" {
		return false
	}
	limit := w.Job.Spec.BackoffLimit
	return limit == nil || *limit > 0 && w.Job.Status.Failed <= *limit
}

// crashIsRetry is false where restarts use up no retries, and where the program never ran.
func crashIsRetry(s *kube.Snapshot, pod *kube.Pod, c kube.ContainerStatus) bool {
	end := cmp.Or(c.Terminated, c.LastRun)
	ran := end != nil && end.Reason != "StartError" && end.Reason != "ContainerCannotRun"
	return ran && pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure && hasRetries(s, pod)
}

// failedJobs tells the first failed Job of a namespace from those after it. Each is judged
// once, so that none takes the place of a first that was cleaned up or has grown old.
type failedJobs struct {
	first map[string]time.Time
	// after is when the first failed that each Job came after, or zero.
	after map[jobFailure]time.Time
}

type jobFailure struct {
	job kube.Ref
	at  int64
}

// RecallFailedJob restores what an earlier process made of a failed Job: see Problem.After.
func (d *Detector) RecallFailedJob(job kube.Ref, at, after time.Time, heard bool) {
	f := &d.failedJobs
	if f.first == nil {
		f.first, f.after = map[string]time.Time{}, map[jobFailure]time.Time{}
	}
	f.after[jobFailure{job, at.Unix()}] = after
	if heard || !after.IsZero() {
		f.first[job.Namespace] = inspect.Later(f.first[job.Namespace], cmp.Or(after, at))
	}
}

// markRepeats takes the problems of workloads, oldest first.
func (d *Detector) markRepeats(s *kube.Snapshot, problems []Problem) {
	f := &d.failedJobs
	for i := range problems {
		p := &problems[i]
		w := s.Workload(p.About)
		if w == nil || w.Job == nil || inspect.JobFailure(w).Type == "" || inspect.Controller(w.Meta).Kind == kube.KindCronJob {
			continue
		}
		var judged bool
		if p.After, judged = f.after[jobFailure{p.About, p.Since.Unix()}]; !judged {
			if first := f.first[w.Namespace]; p.Since.Sub(first) < firstFailureLasts {
				p.After = first
			}
			d.RecallFailedJob(p.About, p.Since, p.After, p.After.IsZero() && d.wouldBeHeard(s, *p))
		}
		p.Signal.Controller.Repeat = !p.After.IsZero()
	}
	maps.DeleteFunc(f.after, func(key jobFailure, _ time.Time) bool { return s.Now.Sub(time.Unix(key.at, 0)) > firstFailureLasts })
	maps.DeleteFunc(f.first, func(_ string, at time.Time) bool { return s.Now.Sub(at) > 2*firstFailureLasts })
}

func (d *Detector) wouldBeHeard(s *kube.Snapshot, failed Problem) bool {
	d.Assess(s, &failed)
	failed.Signal.Cluster, failed.Signal.Cause = s.Cluster, string(report.CodeJobFailed)
	return d.Heard == nil || d.Heard(failed.Signal)
}
