// Package deletion says what keeps an object that was deleted: a finalizer, whose
// that is and what stops them, a namespace's content, or a pod's node.
package deletion

import (
	"context"
	"time"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// CodeStuck is an object that was deleted and does not go away.
const CodeStuck report.Code = "deletion-stuck"

// The finer kinds of deletion-stuck.
const (
	DetailFinalizer      report.Detail = "finalizer"
	DetailOwnerDown      report.Detail = "finalizer-owner-down"
	DetailWebhook        report.Detail = "webhook-refuses"
	DetailInUse          report.Detail = "in-use"
	DetailDeadNode       report.Detail = "dead-node"
	DetailKubelet        report.Detail = "kubelet-cannot-stop"
	DetailAPIUnavailable report.Detail = "api-unavailable"
	DetailContent        report.Detail = "content-remains"
)

// KindFinalizer is the kind of a culprit that is a finalizer's name.
const KindFinalizer kube.Kind = "Finalizer"

const (
	// slack is how long past its time any deletion may take.
	slack = time.Minute
	// patience is how long a controller may take to clean up, while nothing is known to stop it.
	patience = 5 * time.Minute
)

// Stuck says why an object that was deleted is still there. It is healthy if it was not deleted, or is within its time.
func Stuck(_ context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	if !o.Sees(ref.Namespace) || ref.Kind == kube.KindNamespace && !o.Sees(ref.Name) {
		return report.Hidden(s, ref.Kind, "object")
	}
	e, opening := report.Explain(report.CodeHealthy, report.Confirmed, "it is not being deleted", "It is not being deleted."), ref.String()
	if d, deleted := deletionOf(s, ref, o); deleted {
		if h := d.hold(); h.stuck {
			e, opening = h.Explanation, opening+" is stuck Terminating"
		} else {
			opening += " is being deleted"
			e = report.Explain(report.CodeHealthy, report.Inferred, "it is within its time", "It was deleted at %s, and is not overdue.", report.Instant(d.start))
			if ref.Kind != kube.KindPod && h.Brief != "" {
				e.Note("so far, %s", h.Brief)
			}
		}
	}
	r := e.Report(s, ref, opening)
	report.AdmitGaps(&r, s, ref.Kind)
	return r
}

// OfPod explains a deleted pod for a controller that waits for it, whether or not it is overdue.
func OfPod(s *kube.Snapshot, p *kube.Pod, o report.Options) report.Explanation {
	d, _ := deletionOf(s, p.Ref(), o)
	return d.hold().Explanation
}

// hold is what keeps an object.
type hold struct {
	report.Explanation
	// stuck is false while the deletion may yet end by itself.
	stuck bool
	// waitsFor is the deleted object that must go first, if any. deadNode is the node at the end of that chain.
	waitsFor kube.Ref
	deadNode string
}

// held starts the explanation of a cause that counts once the object is that late.
func (d deletion) held(after time.Duration, detail report.Detail, confidence report.Confidence, brief string) hold {
	e := report.Explain(CodeStuck, confidence, brief, "%s %s has been Terminating since %s.", d.ref.Kind, d.ref.Name, report.Instant(d.start))
	e.Detail = detail
	return hold{Explanation: e, stuck: d.late(after)}
}

func (d deletion) late(by time.Duration) bool { return d.s.Now.Sub(d.due) > by }

func (d deletion) hold() hold {
	switch d.ref.Kind {
	case kube.KindPod:
		return d.podHold(d.s.Pod(d.ref.Namespace, d.ref.Name))
	case kube.KindNamespace:
		return d.namespaceHold()
	}
	return d.finalizerHold()
}

// behind explains an object that waits for another that was deleted, and is stuck only if that one is.
func (d deletion) behind(detail report.Detail, other deletion, how string) hold {
	inner := other.hold()
	h := d.held(slack, detail, inner.Confidence, "")
	message := h.Message + " " + how + " " + inner.Message
	h.Explanation, h.stuck, h.waitsFor, h.deadNode = inner.Explanation, h.stuck && inner.stuck, other.ref, inner.deadNode
	h.Message, h.Detail = message, detail
	h.Brief = "it waits for " + string(other.ref.Kind) + " " + other.ref.Name + ", which stays because " + inner.Brief
	return h
}

// admit notes those of the kinds that the snapshot lacks.
func (d deletion) admit(h *hold, kinds ...kube.Kind) {
	for _, kind := range kinds {
		if !d.s.Fresh(kind) {
			h.Admit(report.KindGap(d.s, kind), d.s.Gap(kind))
		}
	}
}

// Begun reports whether an object is being deleted.
func Begun(s *kube.Snapshot, ref kube.Ref) bool {
	_, deleted := deletionOf(s, ref, report.Options{})
	return deleted
}
