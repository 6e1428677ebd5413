// Package app follows an app through its Ingresses, Services, workloads, pods, claims and nodes,
// asks the check of each, and leads with the root cause.
package app

import (
	"context"
	"slices"

	"k8sdiag/internal/checks/autoscaler"
	"k8sdiag/internal/checks/change"
	"k8sdiag/internal/checks/service"
	"k8sdiag/internal/checks/workload"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// maxFaultsOfKind bounds the diagnoses of pods, claims and nodes, of which an app may have thousands that fail alike.
const maxFaultsOfKind = 5

// verdict is what a check said of one part.
type verdict struct {
	ref kube.Ref
	report.Report
	// waits is set for a Service whose pods are only starting.
	waits bool
}

// survey is one look at an app.
type survey struct {
	*parts
	ctx context.Context
	o   report.Options
	// asked is the object that the question named. own is the first verdict on it, if it has a check.
	asked kube.Ref
	own   *verdict
	// faults has the root cause first.
	faults, sound []verdict
	// alerted is set if an alert asks, and no person.
	alerted bool
}

// Explain says what is wrong with the app that an object belongs to.
func Explain(ctx context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	return (&survey{ctx: ctx, o: o}).explain(s, ref)
}

// Alerted is Explain for an alert. No metric counts the nodes that a DaemonSet leaves out, so they are no fault here.
func Alerted(ctx context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	return (&survey{ctx: ctx, o: o, alerted: true}).explain(s, ref)
}

func (v *survey) explain(s *kube.Snapshot, ref kube.Ref) report.Report {
	ctx, o := v.ctx, v.o
	switch {
	case !o.Sees(ref.Namespace), ref.Kind == kube.KindNamespace && !o.Sees(ref.Name):
		return report.Hidden(s, ref.Kind, "object")
	case !Exists(s, ref):
		e := report.Explain(report.CodeUnknown, report.Unknown, "there is no such object", "There is no such object.")
		r := e.Report(s, ref, ref.String()+" was not found")
		if model.APIKindNamed(ref.Kind) != nil {
			report.AdmitGaps(&r, s, ref.Kind)
		}
		return r
	case ref.Kind == kube.KindNode:
		return checkNode(ctx, s, ref, o)
	}
	return v.look(s, ref).report()
}

// Workload is the controller's own answer, unless that would call an app well that is not.
func Workload(ctx context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	r := workload.Workload(ctx, s, ref, o)
	if r.Cause().Code != report.CodeHealthy {
		return r
	}
	return Explain(ctx, s, r.Subject.Ref(), o)
}

// Well reports whether an answer found nothing wrong.
func Well(r report.Report) bool {
	return slices.Contains([]report.Code{report.CodeHealthy, report.CodeSteady, report.CodeAsIntended}, r.Cause().Code)
}

// Serves reports whether an answer's fault leaves the app as it is for now: an autoscaler that cannot act costs no request yet.
func Serves(r report.Report) bool {
	return slices.Contains([]report.Code{autoscaler.CodeNoMetrics, autoscaler.CodeNoTarget}, r.Cause().Code)
}

// look makes a new survey of an object's app, for the same asker.
func (v *survey) look(s *kube.Snapshot, ref kube.Ref) *survey {
	ctx, o := v.ctx, v.o
	v = &survey{parts: partsOf(s, ref), ctx: ctx, o: o, asked: ref, alerted: v.alerted}
	faultsOfKind := map[kube.Kind]int{}
	// A check may lead to further parts.
	for i := 0; i < len(v.all); i++ {
		part := v.all[i]
		if ctx.Err() != nil || !ownsPods(part.Kind) && faultsOfKind[part.Kind] >= maxFaultsOfKind || !v.worthAsking(part) {
			continue
		}
		for _, check := range checksOf(s, part) {
			found := verdict{ref: part, Report: check(ctx, s, part, o)}
			if impact := found.Facts.Impact; v.alerted && found.Cause().Code == report.CodeDaemonSetGap && found.counted() && impact.Ready >= impact.Desired {
				e := report.Explain(report.CodeHealthy, report.Confirmed, "nothing is wrong", "It is ready on every node that it wants.")
				found.Report = e.Report(s, part, part.String())
			}
			change.Add(s, &found.Report, nil, o)
			if part == ref && v.own == nil {
				v.own = &found
			}
			if Well(found.Report) || v.silent(found) {
				v.sound = append(v.sound, found)
			} else {
				v.faults = append(v.faults, found)
				faultsOfKind[part.Kind]++
				if found.Cause().Code == service.CodeNoEndpoints && !v.seen[found.Facts.Behind] && ownsPods(found.Facts.Behind.Kind) && Exists(s, found.Facts.Behind) {
					v.addWorkload(found.Facts.Behind)
				}
			}
		}
	}
	slices.SortStableFunc(v.faults, func(a, b verdict) int { return int(v.weigh(a) - v.weigh(b)) })
	return v
}

// silent reports a controller that was not read, and whose pods show no fault.
func (v *survey) silent(found verdict) bool {
	return ownsPods(found.ref.Kind) && !v.s.Has(found.ref) && found.Cause().Code == report.CodeUnknown && found.Facts.Impact.Pods == 0
}

// worthAsking leaves out an operator's object whose workloads speak for it, and a node that works:
// what is written to that, or a cordon, does nothing to the pods on it.
func (v *survey) worthAsking(part kube.Ref) bool {
	if part.Kind != kube.KindNode {
		return len(v.ownedBy(part)) == 0 || len(v.s.PodsOf(part)) > 0
	}
	n := v.s.Node(part.Name)
	return !n.Ready() || slices.ContainsFunc([]string{"MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"}, func(condition string) bool {
		return n.Conditions.Get(condition).Status == "True"
	})
}

// weight orders an app's faults.
type weight int

// What keeps all requests from being served comes before what costs only some, and a cause before its symptom.
const (
	namespaceGoing weight = iota
	askedPodOrClaim
	noPodReady
	askedObject
	notReachable
	somePodsFail
	otherPart
	symptom
)

func (v *survey) weigh(f verdict) weight {
	switch {
	case f.ref.Kind == kube.KindNamespace:
		return namespaceGoing
	case f.ref == v.asked && (f.ref.Kind == kube.KindPod || f.ref.Kind == kube.KindClaim):
		return askedPodOrClaim
	case f.ref.Kind == kube.KindNode:
		return symptom
	case f.counted() && f.Facts.Impact.Ready == 0:
		return noPodReady
	case f.ref == v.asked:
		return askedObject
	case f.ref.Kind == kube.KindService, f.ref.Kind == kube.KindIngress:
		return notReachable
	case ownsPods(f.ref.Kind):
		return somePodsFail
	}
	return otherPart
}
