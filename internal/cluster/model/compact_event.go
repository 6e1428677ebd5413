package model

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// keepsEvent drops what no answer reads: the chatter of operators about their own kinds, above all.
func keepsEvent(e *corev1.Event) bool {
	if e.Type == corev1.EventTypeWarning {
		return true
	}
	switch e.Reason {
	case "Created", "AddedInterface", "LeaderElection":
		return false
	}
	switch kind := Kind(e.InvolvedObject.Kind); kind {
	case "PodGroup", "Workload": // Volcano and Kueue say in normal events why pods wait.
		return true
	case "NodePool":
		return e.Reason == "Ready"
	default:
		return kind != KindService && APIKindNamed(kind) != nil
	}
}

// Event returns the compact form of an event, or nil for one that no answer reads.
func (c *Compactor) Event(in *corev1.Event) *Event {
	if !keepsEvent(in) {
		return nil
	}
	e := &Event{
		Namespace: c.text(in.Namespace), Name: in.Name,
		About: c.reference(&in.InvolvedObject, in.Namespace), AboutUID: string(in.InvolvedObject.UID), FieldPath: c.text(in.InvolvedObject.FieldPath),
		Type: c.text(in.Type), Reason: c.text(in.Reason), Message: c.message(in.Message),
		Action: c.text(in.Action), Component: c.text(cmp.Or(in.Source.Component, in.ReportingController)),
		Count: max(in.Count, 1),
		First: cmp.Or(in.FirstTimestamp.UTC(), in.EventTime.UTC(), in.LastTimestamp.UTC(), in.CreationTimestamp.UTC()),
	}
	if e.Host = c.text(in.Source.Host); e.Host == "" && e.Component == "kubelet" {
		e.Host = c.text(in.ReportingInstance)
	}
	e.Last = latestOf(e.First, in.LastTimestamp.Time, in.EventTime.Time)
	if in.Series != nil {
		e.Count, e.Last = max(e.Count, in.Series.Count), latestOf(e.Last, in.Series.LastObservedTime.Time)
	}
	if in.Related != nil {
		e.Related, e.RelatedUID = c.reference(in.Related, in.Namespace), string(in.Related.UID)
	}
	return e
}

func (c *Compactor) reference(to *corev1.ObjectReference, eventNamespace string) Ref {
	ref := Ref{Kind(c.text(to.Kind)), c.text(to.Namespace), to.Name}
	if known := APIKindNamed(ref.Kind); known != nil && known.Namespaced {
		ref.Namespace = cmp.Or(ref.Namespace, eventNamespace)
	} else if known != nil {
		ref.Namespace = "" // some reporters give a Node the event's own namespace
	}
	return ref
}

func latestOf(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare).UTC() }
