package autoscaler

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// tolerance is how far above its target a metric may be before the controller acts.
const tolerance = 1.1

func (a scaler) atMaximum() *fault {
	c := a.condition(autoscalingv2.ScalingLimited)
	if c.Status != "True" || c.Reason != "TooManyReplicas" || a.condition(autoscalingv2.ScalingActive).Status == "False" {
		return nil
	}
	most, worst := a.hpa.Spec.MaxReplicas, a.worstLoad()
	// The condition outlasts the load by the stabilization window. With min equal to max, somebody has pinned the size.
	if a.hpa.Status.CurrentReplicas < most || *cmp.Or(a.hpa.Spec.MinReplicas, new(int32(1))) >= most || worst.ratio > 0 && worst.ratio <= tolerance {
		return nil
	}
	// The condition keeps its time when only its reason changes, as from TooFewReplicas.
	since := c.Since
	if scaled := a.hpa.Status.LastScaleTime; scaled != nil {
		since = inspect.Later(since, scaled.UTC())
	}
	f := newFault(since, "", report.Explain(CodeAtMaximum, report.Confirmed, fmt.Sprintf("the load asks for more than its %d replicas", most),
		"It holds %s at its maxReplicas of %d, and the load asks for more.", a.target, most))
	wanted := 2 * float64(most)
	if worst.ratio > 0 {
		wanted = min(wanted, math.Ceil(float64(most)*worst.ratio))
		f.Note("%s", worst.text)
		f.WithAge = append(f.WithAge, worst.text)
	}
	pods := inspect.LivePods(inspect.PodsUnder(a.s, a.target))
	if unready := len(slices.DeleteFunc(pods, (*kube.Pod).Ready)); unready > 0 {
		f.Advise("First get all its pods ready: the others carry the load of those that are not.", "k8sdiag explain "+report.ShellQuote(report.Target(a.target)))
	}
	f.Fixes = append(f.Fixes, patch.On(a.s, a.ref, a.o).Merge("If the load is real, raise the maximum.", fmt.Sprintf(`{"spec":{"maxReplicas":%.0f}}`, wanted)).
		GivingUp("The cap on the workload's cost, and on the load that it puts on what it calls.").Disturbing("Starts more pods, which need room on the nodes."))
	return f
}

// load is a metric against its target. The ratio is zero if it is not known.
type load struct {
	ratio float64
	text  string
}

// worstLoad pairs the metrics with their values, which the status lists in the same order.
func (a scaler) worstLoad() (worst load) {
	metrics, values := a.hpa.Spec.Metrics, a.hpa.Status.CurrentMetrics
	for i := range min(len(metrics), len(values)) {
		var l load
		switch m, v := metrics[i], values[i]; {
		case m.Resource != nil && v.Resource != nil:
			l = loadOf(string(m.Resource.Name), m.Resource.Target, v.Resource.Current)
		case m.ContainerResource != nil && v.ContainerResource != nil:
			l = loadOf(string(m.ContainerResource.Name), m.ContainerResource.Target, v.ContainerResource.Current)
		case m.Pods != nil && v.Pods != nil:
			l = loadOf(m.Pods.Metric.Name, m.Pods.Target, v.Pods.Current)
		case m.Object != nil && v.Object != nil:
			l = loadOf(m.Object.Metric.Name, m.Object.Target, v.Object.Current)
		case m.External != nil && v.External != nil:
			l = loadOf(m.External.Metric.Name, m.External.Target, v.External.Current)
		}
		if l.ratio > worst.ratio {
			worst = l
		}
	}
	return worst
}

func loadOf(name string, target autoscalingv2.MetricTarget, current autoscalingv2.MetricValueStatus) load {
	// A load of nothing is still known.
	ratio := func(have, want float64) float64 { return max(have/want, math.SmallestNonzeroFloat64) }
	if want, have := target.AverageUtilization, current.AverageUtilization; want != nil && have != nil && *want > 0 {
		return load{ratio(float64(*have), float64(*want)), fmt.Sprintf("%s is at %d%% of the requests, against a target of %d%%", name, *have, *want)}
	}
	want, have := target.Value, current.Value
	if target.AverageValue != nil {
		want, have = target.AverageValue, current.AverageValue
	}
	if want == nil || have == nil || want.IsZero() {
		return load{}
	}
	return load{ratio(have.AsApproximateFloat64(), want.AsApproximateFloat64()), fmt.Sprintf("%s is at %s, against a target of %s", name, have, want)}
}
