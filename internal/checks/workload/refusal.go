package workload

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/deletion"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// refusalPreamble holds a pod's random name, which would make each retry look like a change.
var refusalPreamble = regexp.MustCompile(`^.*?(?:is forbidden: |Error creating: (?:pods? "[^"]*" is forbidden: )?)(?:\w+ "[^"]*" is forbidden: )?`)

const retriesAlone = " The controller retries by itself, up to 17 minutes apart."

// createRefusal is the API server's standing refusal of what a controller creates. It is zero if there is none.
type createRefusal struct {
	message string
	since   time.Time
	// final is set if the controller has given up.
	final bool
}

// retries ends a fix with what happens after it.
func (r createRefusal) retries() string {
	if r.final {
		return ""
	}
	return retriesAlone
}

// standingRefusal is refusalOf for any kind.
func standingRefusal(s *kube.Snapshot, w *kube.Workload) createRefusal {
	switch {
	case w.Deployment != nil:
		return newRolloutState(s, w).refusal(s)
	case w.CronJob != nil:
		if complaint := newCronState(s, w).warning(s); complaint != nil && complaint.Reason == "FailedCreate" {
			return createRefusal{message: complaint.Message, since: complaint.First}
		}
	}
	return refusalOf(s, w)
}

// Refused reports a workload that the API server leaves short, and for which no pod that is leaving will make room.
// A rollout that has all its replicas, and is refused only its surge, may move all the same.
func Refused(s *kube.Snapshot, ref kube.Ref) bool {
	w := s.Workload(ref)
	if w == nil || standingRefusal(s, w).message == "" {
		return false
	}
	if d := w.Deployment; d != nil && d.Status.UpdatedReplicas < d.Status.Replicas && d.Status.AvailableReplicas > 0 {
		if _, unavailable := newRolloutState(s, w).limits(); unavailable > 0 && standingRefusal(s, w).quotaOnPods() {
			return false
		}
	}
	return !slices.ContainsFunc(inspect.PodsUnder(s, ref), func(p *kube.Pod) bool { return !p.Deleting.IsZero() && !deletion.Blocks(s, p) })
}

// refusalOf asks a ReplicaSet's condition. Other controllers leave only an event, which counts while they still lack a pod.
func refusalOf(s *kube.Snapshot, w *kube.Workload) createRefusal {
	lacking := false
	switch {
	case w.ReplicaSet != nil:
		lacking = int(w.ReplicaSet.Status.Replicas) < inspect.Replicas(w)
		for _, c := range w.ReplicaSet.Status.Conditions {
			if lacking && c.Type == "ReplicaFailure" && c.Status == corev1.ConditionTrue {
				return createRefusal{message: c.Message, since: inspect.Later(c.LastTransitionTime.Time, w.Created)}
			}
		}
	case w.StatefulSet != nil:
		lacking = int(w.StatefulSet.Status.Replicas) < inspect.Replicas(w)
	case w.DaemonSet != nil:
		lacking = w.DaemonSet.Status.CurrentNumberScheduled < w.DaemonSet.Status.DesiredNumberScheduled
	case w.Job != nil:
		lacking = !jobEnded(w) && !jobSuspended(w) && int(w.Job.Status.Active) < jobWants(w)
	}
	if !lacking {
		return createRefusal{}
	}
	return lastRefusal(s, w)
}

// lastRefusal is the refusal in a controller's events, unless it has created a pod since.
func lastRefusal(s *kube.Snapshot, w *kube.Workload) createRefusal {
	events := inspect.Events(s, w.Ref(), w.UID)
	last := inspect.NewestEvent(events, inspect.ReasonIs("FailedCreate"))
	if last == nil {
		return createRefusal{}
	}
	var created time.Time
	for _, p := range s.PodsOf(w.Ref()) {
		created = inspect.Later(created, p.Created)
	}
	if done := inspect.NewestEvent(events, inspect.ReasonIs("SuccessfulCreate")); done != nil && w.Job != nil {
		// A Job that fails deletes its pods.
		created = inspect.Later(created, done.Last)
	}
	if created.After(last.Last) {
		return createRefusal{}
	}
	since := last.First
	for _, e := range events {
		if e.Reason == "FailedCreate" && e.First.Before(since) {
			since = e.First
		}
	}
	return createRefusal{message: last.Message, since: inspect.Later(since, created)}
}

// refused explains a refusal; code is for any that is not a quota's.
func (c *workloadCase) refused(r createRefusal, code report.Code) report.Explanation {
	if short := r.shortages(c.ref.Namespace); len(short) > 0 {
		return c.overQuota(r, short)
	}
	if m := quotaUnstated.FindStringSubmatch(r.message); m != nil {
		return c.unstatedResources(m[1], m[2])
	}
	reason := report.Verbatim(refusalPreamble.ReplaceAllString(r.message, ""))
	by, advice := "the API server", "Change the template so that the API server accepts its pods."
	switch {
	case strings.Contains(reason, "failed calling webhook"):
		by, advice = "an admission webhook that does not answer", "Bring the webhook's service back; with failurePolicy: Fail nothing that it covers can be created."
	case strings.Contains(reason, "admission webhook"), strings.Contains(reason, "ValidatingAdmissionPolicy"):
		by, advice = "an admission policy", "Make the template meet the policy, or have its owner exempt this workload."
	case strings.Contains(reason, "security context constraint"):
		by, advice = "OpenShift's security context constraints", "Make the template meet the constraint that its ServiceAccount may use"+sccDemand(reason)+". Only if it cannot, grant that account another."
	case inspect.MentionsAny(reason, "PodSecurity", "pod security policy"):
		by, advice = "pod security admission", "Give the template the securityContext that the message asks for, or have the namespace's level changed."
	case strings.Contains(reason, "service account"), strings.Contains(reason, "serviceaccount"):
		by, advice = "the lack of its ServiceAccount", "Create the ServiceAccount, or correct serviceAccountName."
	case inspect.MentionsAny(reason, "usage per Container", "usage per Pod", "limit to request ratio"):
		by, advice = "a LimitRange", "Bring the requests and limits within the namespace's LimitRange."
	case strings.Contains(reason, "quota"):
		code, by, advice = report.CodeQuota, "a ResourceQuota", "Check the namespace's ResourceQuotas and their scopes."
	}
	e := report.Explain(code, report.Confirmed, "its pods are blocked by "+by, "The controller's requests are refused (FailedCreate): %s.", reason)
	if c.nameSetting(&e, reason) {
		e.Fixes[0].Description += r.retries()
		return e
	}
	e.Advise(advice + r.retries())
	c.blameWebhook(&e, reason)
	return e
}
