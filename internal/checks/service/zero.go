package service

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// recently is how long a scale-down may be news. Its events last as long.
const recently = time.Hour

var (
	// idler is a field manager that scales to zero and back by itself.
	idler        = regexp.MustCompile(`(?i)keda|knative|^autoscaler$|downscaler|kube-green|sablier|osiris|sleep|idl(?:e|ing)|elasti\b|flagger|rollouts`)
	scaledToZero = regexp.MustCompile(`^Scaled down .* to 0\b`)
)

func atZero(w *kube.Workload) bool {
	n, declared := inspect.DeclaredReplicas(w)
	return declared && n == 0
}

// judgeZero explains a Service whose workload wants no pods.
func (v *survey) judgeZero(service *corev1.Service, w *kube.Workload) *verdict {
	top := topOf(w)
	name, callers := fmt.Sprintf("%s %s", top.Kind, top.Name), v.othersCalling(service, top)
	if v.idles(w) {
		return healthy(name + " is idle, and an autoscaler or a schedule starts it when it is needed")
	}
	at, before := v.scaleDown(service, w)
	found, recent := v.zeroVerdict(latent, w, name+" is scaled to zero"), v.s.Now.Sub(at) <= recently
	// Nothing shows whether a load balancer is in use, so it counts only where pods are known to have been behind it.
	balanced := service.Spec.Type == corev1.ServiceTypeLoadBalancer && !at.IsZero() && !spareName.MatchString(service.Name)
	switch {
	// An Ingress stays while all behind it sleeps.
	case v.asleep(w.Namespace) && !slices.ContainsFunc(callers, func(c caller) bool { return c.Kind != kube.KindIngress }):
		found = v.zeroVerdict(latent, w, found.Brief+", like most of its namespace")
		if recent && (balanced || len(callers) > 0) {
			found.harm = hurts
		}
	case len(callers) > 0:
		found = v.zeroVerdict(cutsOff, w, found.Brief+", and "+v.calledBy(callers, service.Namespace, "still "))
	case balanced:
		found = v.zeroVerdict(cutsOff, w, found.Brief+", and a load balancer still leads to it")
	case recent && len(service.OwnerReferences) == 0 && v.othersRun(w):
		found.harm, found.Confidence = hurts, report.Inferred
		found.Say("That is recent, and the workloads beside it still run, so they may be calling it.")
		found.Admit(report.Gap{Source: report.SourceTraffic, Reason: report.Unread}, "callers that have its address from a ConfigMap, a Secret or a registry")
	}
	if !at.IsZero() {
		found.Note("it was scaled down at %s", report.Instant(at))
	}
	if w.Edits != nil && w.Edits.Replicas.Manager != "" {
		found.Note("its replicas were last written by %s", w.Edits.Replicas.Manager)
	}
	if before > 1 && len(found.Fixes[0].Commands) > 0 {
		found.Fixes[0] = v.scale(top, before)
	}
	return found
}

func (v *survey) zeroVerdict(h harm, w *kube.Workload, brief string) *verdict {
	found := newVerdict(h, CodeScaledToZero, report.Confirmed, brief)
	found.workload = topOf(w)
	found.Culprit = v.o.Blame(found.workload)
	if w.Owner != nil && w.ReplicaSet == nil {
		found.Advise(fmt.Sprintf("Unless it was stopped on purpose, raise the replicas in %s %s, which owns it.", w.Owner.Kind, w.Owner.Name))
	} else {
		found.Offer(v.scale(found.workload, 1))
	}
	return found
}

func (v *survey) scale(ref kube.Ref, replicas int) report.Fix {
	return patch.Scale(v.s, ref, replicas, "Unless it was stopped on purpose, scale it up again.", v.o)
}

// idles reports a workload that something scales up on demand. An ordinary HPA does not: it is off while its target is at zero.
func (v *survey) idles(w *kube.Workload) bool {
	if w.Labels["serving.knative.dev/revision"] != "" || w.Labels["scaledobject.keda.sh/name"] != "" || w.Edits != nil && idler.MatchString(w.Edits.Replicas.Manager) {
		return true
	}
	top := topOf(w)
	for _, hpa := range v.s.Autoscalers(w.Namespace) {
		if inspect.ScaleTarget(hpa) == top {
			return hpa.Spec.MinReplicas != nil && *hpa.Spec.MinReplicas == 0 || strings.HasPrefix(hpa.Name, "keda-hpa-") || hpa.Labels["scaledobject.keda.sh/name"] != ""
		}
	}
	return false
}

// asleep reports a namespace most of whose workloads are at zero.
func (v *survey) asleep(namespace string) bool {
	zero, all := 0, 0
	for _, w := range v.workloadsIn(namespace) {
		if w.Deployment != nil || w.StatefulSet != nil {
			zero, all = zero+inspect.OneIf(atZero(w)), all+1
		}
	}
	return zero > 1 && 2*zero > all
}

func (v *survey) othersRun(w *kube.Workload) bool {
	return slices.ContainsFunc(v.workloadsIn(w.Namespace), func(other *kube.Workload) bool {
		return (other.Deployment != nil || other.StatefulSet != nil) && !atZero(other)
	})
}

var scaledFrom = regexp.MustCompile(`\bfrom (\d+)`)

// scaleDown finds when a workload lost its last pod, and how many it had. Either may be zero.
func (v *survey) scaleDown(service *corev1.Service, w *kube.Workload) (at time.Time, before int) {
	for _, a := range slices.Backward(v.s.Alterations(topOf(w))) {
		if a.Scale != nil && a.Scale.To == 0 {
			return a.At, a.Scale.From
		}
	}
	event := inspect.NewestEvent(inspect.Events(v.s, w.Ref(), w.UID), func(e *kube.Event) bool {
		return e.Reason == "SuccessfulDelete" || e.Reason == "ScalingReplicaSet" && scaledToZero.MatchString(e.Message)
	})
	if event != nil {
		if m := scaledFrom.FindStringSubmatch(event.Message); m != nil {
			before, _ = strconv.Atoi(m[1]) // it is all digits
		} else if w.StatefulSet != nil {
			before = v.deletedUpTo(w, event.Last)
		}
		return event.Last, before
	}
	for _, child := range v.s.Children(w.Ref()) {
		if deleted := inspect.NewestEvent(inspect.Events(v.s, child.Ref(), child.UID), inspect.ReasonIs("SuccessfulDelete")); deleted != nil {
			at = inspect.Later(at, deleted.Last)
		}
	}
	if d, ok := v.lastDeparture(service); ok {
		at = inspect.Later(at, d.At)
	}
	return at, 0
}

// deletedUpTo counts the pods that a StatefulSet deleted, one after another, in the scale-down that ended then.
func (v *survey) deletedUpTo(w *kube.Workload, end time.Time) int {
	const longestScaleDown = 10 * time.Minute
	var deletions []string
	for _, e := range inspect.Events(v.s, w.Ref(), w.UID) {
		if e.Reason == "SuccessfulDelete" && end.Sub(e.Last) <= longestScaleDown {
			deletions = append(deletions, e.Message)
		}
	}
	return len(report.Distinct(deletions))
}
