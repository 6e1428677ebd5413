package workload

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

var (
	quotaExceeded = regexp.MustCompile(`exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)`)
	quotaUnstated = regexp.MustCompile(`failed quota: (\S+): must specify (.+)`)
	// refusalPreamble holds a pod's random name, which would make each retry look like a change.
	refusalPreamble = regexp.MustCompile(`^.*?(?:is forbidden: |Error creating: (?:pods? "[^"]*" is forbidden: )?)(?:\w+ "[^"]*" is forbidden: )?`)
)

const retriesAlone = " The controller retries by itself, up to 17 minutes apart."

// createRefusal is the API server's standing refusal of what a controller creates. It is zero if there is none.
type createRefusal struct {
	message string
	since   time.Time
}

// refusalOf asks a ReplicaSet's condition. Other controllers leave only an event, which counts while they still lack a pod.
func refusalOf(s *kube.Snapshot, w *kube.Workload) createRefusal {
	lacking := false
	switch {
	case w.ReplicaSet != nil:
		lacking = int(w.ReplicaSet.Status.Replicas) < inspect.Replicas(w)
		for _, c := range w.ReplicaSet.Status.Conditions {
			if lacking && c.Type == "ReplicaFailure" && c.Status == corev1.ConditionTrue {
				return createRefusal{c.Message, inspect.Later(c.LastTransitionTime.Time, w.Created)}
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
	events := inspect.Events(s, w.Ref(), w.UID)
	last := inspect.NewestEvent(events, inspect.ReasonIs("FailedCreate"))
	if last == nil {
		return createRefusal{}
	}
	var created time.Time
	for _, p := range s.PodsOf(w.Ref()) {
		created = inspect.Later(created, p.Created)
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
	return createRefusal{last.Message, inspect.Later(since, created)}
}

// refused explains a refusal; code is for any that is not a quota's.
func (c *workloadCase) refused(r createRefusal, code report.Code) report.Explanation {
	if m := quotaExceeded.FindStringSubmatch(r.message); m != nil {
		return c.overQuota(m[1], quotaAmounts(m[2]), quotaAmounts(m[3]), quotaAmounts(m[4]))
	}
	if m := quotaUnstated.FindStringSubmatch(r.message); m != nil {
		e := report.Explain(report.CodeQuota, report.Confirmed, "ResourceQuota "+m[1]+" demands requests or limits that its pods lack",
			"No pod can be created (FailedCreate): under ResourceQuota %s every container must specify %s.", m[1], report.Verbatim(m[2]))
		e.Culprit, e.Fault = c.blameQuota(m[1]), "ResourceQuota "+m[1]+" demands requests or limits that they lack"
		e.Advise("Set those on every container, init containers and injected sidecars too, or give the namespace a LimitRange with defaults.")
		return e
	}
	reason := report.Verbatim(refusalPreamble.ReplaceAllString(r.message, ""))
	by, advice := "the API server", "Change the template so that the API server accepts its pods."
	switch {
	case strings.Contains(reason, "failed calling webhook"):
		by, advice = "an admission webhook that does not answer", "Bring the webhook's service back; with failurePolicy: Fail nothing that it covers can be created."
	case strings.Contains(reason, "admission webhook"), strings.Contains(reason, "ValidatingAdmissionPolicy"):
		by, advice = "an admission policy", "Make the template meet the policy, or have its owner exempt this workload."
	case inspect.MentionsAny(reason, "PodSecurity", "pod security policy", "security context constraint"):
		by, advice = "pod security admission", "Give the template the securityContext that the message asks for, or have the namespace's level changed."
	case strings.Contains(reason, "service account"), strings.Contains(reason, "serviceaccount"):
		by, advice = "the lack of its ServiceAccount", "Create the ServiceAccount, or correct serviceAccountName."
	case inspect.MentionsAny(reason, "usage per Container", "usage per Pod", "limit to request ratio"):
		by, advice = "a LimitRange", "Bring the requests and limits within the namespace's LimitRange."
	case strings.Contains(reason, "quota"):
		code, by, advice = report.CodeQuota, "a ResourceQuota", "Check the namespace's ResourceQuotas and their scopes."
	}
	e := report.Explain(code, report.Confirmed, "its pods are blocked by "+by, "The controller's requests are refused (FailedCreate): %s.", reason)
	e.Advise(advice + retriesAlone)
	c.blameWebhook(&e, reason)
	return e
}

func (c *workloadCase) blameQuota(name string) report.Culprit {
	return c.o.Blame(kube.Ref{Kind: "ResourceQuota", Namespace: c.ref.Namespace, Name: name})
}

// quotaAmount is one item of "limits.cpu=500m,pods=1".
type quotaAmount struct {
	name   string
	amount resource.Quantity
}

func quotaAmounts(text string) []quotaAmount {
	var amounts []quotaAmount
	for item := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(item, "=")
		if q, err := resource.ParseQuantity(value); err == nil {
			amounts = append(amounts, quotaAmount{name, q})
		}
	}
	return amounts
}

func (c *workloadCase) overQuota(name string, requested, used, limited []quotaAmount) report.Explanation {
	var names, facts, raised []string
	for i := range min(len(requested), len(used), len(limited)) {
		names = append(names, requested[i].name)
		facts = append(facts, fmt.Sprintf("%s has %s of %s used, and one more needs %s", requested[i].name, &used[i].amount, &limited[i].amount, &requested[i].amount))
		enough := used[i].amount.DeepCopy()
		more := requested[i].amount.DeepCopy()
		more.Mul(int64(c.podsLacking()))
		enough.Add(more)
		raised = append(raised, fmt.Sprintf("%q:%q", requested[i].name, &enough))
	}
	e := report.Explain(report.CodeQuota, report.Confirmed, fmt.Sprintf("ResourceQuota %s has no %s left", name, words.List(names, 3)),
		"The controller's requests are refused (FailedCreate, exceeded quota) by ResourceQuota %s: %s.", name, strings.Join(facts, "; "))
	e.Culprit, e.Fault = c.blameQuota(name), "ResourceQuota "+name+" is used up"
	e.Advise(fmt.Sprintf("Raise the quota by enough for %s, or free some of it. The controller retries by itself, up to 17 minutes apart.", words.Count(c.podsLacking(), "more pod")),
		c.o.Kubectl(c.ref.Namespace, "patch", "resourcequota/"+name, "--type=merge", "-p", `{"spec":{"hard":{`+strings.Join(raised, ",")+`}}}`))
	return e
}

// podsLacking is how many pods the controller is trying to add, and at least one.
func (c *workloadCase) podsLacking() int {
	lacking := 0
	for _, w := range append(c.s.Children(c.ref), c.w) {
		switch {
		case w.ReplicaSet != nil:
			lacking += max(0, inspect.Replicas(w)-int(w.ReplicaSet.Status.Replicas))
		case w.StatefulSet != nil:
			lacking += inspect.Replicas(w) - int(w.StatefulSet.Status.Replicas)
		case w.DaemonSet != nil:
			lacking += int(w.DaemonSet.Status.DesiredNumberScheduled - w.DaemonSet.Status.CurrentNumberScheduled)
		}
	}
	return max(lacking, 1)
}
