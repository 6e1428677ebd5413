// Package autoscaler says why a HorizontalPodAutoscaler does not do its work: it has no
// target or no metrics, it is held at its maximum, or something else writes replicas too.
package autoscaler

import (
	"context"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// The codes of an autoscaler.
const (
	CodeNoTarget  report.Code = "autoscaler-no-target"
	CodeNoMetrics report.Code = "autoscaler-no-metrics"
	CodeAtMaximum report.Code = "autoscaler-at-maximum"
	CodeFight     report.Code = "autoscaler-fight"
)

// states follow the autoscaler's name in the summary.
var states = map[report.Code]string{
	CodeNoTarget: " scales nothing", CodeNoMetrics: " cannot scale", CodeAtMaximum: " is held at its maximum", CodeFight: " is in a fight",
}

// scaler is an autoscaler, and what it scales.
type scaler struct {
	s   *kube.Snapshot
	o   report.Options
	ref kube.Ref
	// hpa is nil if only its events are known.
	hpa    *autoscalingv2.HorizontalPodAutoscaler
	events []*kube.Event
	// target is zero if it is not known, and workload nil if that was not read.
	target   kube.Ref
	workload *kube.Workload
}

// fault is what is wrong, and since when.
type fault struct {
	report.Explanation
	since time.Time
}

func newFault(since time.Time, detail report.Detail, e report.Explanation) *fault {
	e.Detail = detail
	return &fault{e, since}
}

func scalerOf(s *kube.Snapshot, ref kube.Ref, o report.Options) scaler {
	a := scaler{s: s, o: o, ref: ref, hpa: s.Autoscaler(ref.Namespace, ref.Name)}
	switch {
	case a.hpa != nil:
		a.events, a.target = inspect.Events(s, ref, string(a.hpa.UID)), inspect.ScaleTarget(a.hpa)
	case !s.Listed(kube.KindAutoscaler):
		a.events = s.Events(ref)
		a.target = a.inferTarget()
	}
	a.workload = s.Workload(a.target)
	return a
}

// Autoscaler says what keeps an autoscaler from its work. If autoscalers were not read, it goes by their events.
func Autoscaler(_ context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	if !o.Sees(ref.Namespace) {
		return report.Hidden(s, ref.Kind, "autoscaler")
	}
	a := scalerOf(s, ref, o)
	e := a.atRest()
	if f := a.fault(); f != nil {
		e = f.Explanation
	}
	r := e.Report(s, ref, ref.String()+states[e.Code])
	report.AdmitGaps(&r, s, kube.KindAutoscaler, kube.KindEvent)
	return r
}

// fault asks in the order in which the controller gives up, since it leaves its later conditions as they were.
func (a scaler) fault() *fault {
	for _, find := range []func() *fault{a.noTarget, a.secondAutoscaler, a.otherWriter, a.noMetrics, a.atMaximum} {
		if f := find(); f != nil {
			return f
		}
	}
	return nil
}

func (a scaler) atRest() report.Explanation {
	switch {
	case a.hpa == nil:
		return report.Explain(report.CodeHealthy, report.Inferred, "its events show no fault", "The autoscaler was not read, and its events show no lasting fault.")
	case a.condition(autoscalingv2.ScalingActive).Reason == "ScalingDisabled":
		return report.Explain(report.CodeHealthy, report.Confirmed, "it rests while its target is scaled to zero", "It does nothing until something else gives %s a replica.", a.target)
	case a.condition(autoscalingv2.AbleToScale).Reason == "FailedGetScale":
		return report.Explain(report.CodeHealthy, report.Inferred, "it has not found its target "+a.target.String()+" yet", "It has been unable to read the scale of %s for under a minute, as in an install.", a.target)
	case a.condition(autoscalingv2.ScalingActive).Status != "True":
		return report.Explain(report.CodeHealthy, report.Inferred, "it has no metrics yet", "It has no metrics of %s yet. Only pods that have been ready for a minute or two have any.", a.target)
	}
	return report.Explain(report.CodeHealthy, report.Confirmed, "nothing is wrong", "It keeps %s at %d replicas, of at most %d.", a.target, a.hpa.Status.CurrentReplicas, a.hpa.Spec.MaxReplicas)
}

func (a scaler) condition(conditionType autoscalingv2.HorizontalPodAutoscalerConditionType) kube.Condition {
	if a.hpa != nil {
		for _, c := range a.hpa.Status.Conditions {
			if c.Type == conditionType {
				return kube.Condition{Status: string(c.Status), Reason: c.Reason, Message: c.Message, Since: c.LastTransitionTime.UTC()}
			}
		}
	}
	return kube.Condition{}
}

// eventGap is the longest wait for the next event of a lasting fault: a recorder passes one in five minutes, and a failure has two.
const eventGap = 11 * time.Minute

// failure returns a condition that is false for one of the reasons. Where the autoscaler was not read, a recent warning stands for it.
func (a scaler) failure(conditionType autoscalingv2.HorizontalPodAutoscalerConditionType, reasons ...string) (kube.Condition, bool) {
	if a.hpa != nil {
		c := a.condition(conditionType)
		return c, c.Status == "False" && slices.Contains(reasons, c.Reason)
	}
	// A fault that lasts is reported every 15 seconds, so a few reports are one that has passed.
	const lasting = 12
	e := inspect.NewestEvent(a.events, inspect.ReasonIs(reasons...))
	rescale := inspect.NewestEvent(a.events, inspect.ReasonIs(rescaled))
	if e == nil || e.Type != corev1.EventTypeWarning || e.Count < lasting || a.s.Now.Sub(e.Last) > eventGap ||
		e.Last.Sub(e.First) > time.Duration(e.Count)*time.Minute || rescale != nil && rescale.Last.After(e.Last) {
		return kube.Condition{}, false
	}
	return kube.Condition{Reason: e.Reason, Message: e.Message, Since: e.First}, true
}

// targetName is how a sentence calls the target.
func (a scaler) targetName() string {
	if a.target.Name == "" {
		return "its target"
	}
	return a.target.String()
}
