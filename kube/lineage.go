package kube

import (
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// joinWindow is how long after its creation a node's agents may still be setting it up.
const joinWindow = 10 * time.Minute

// lineage follows one object from write to write, and classifies each.
type lineage struct {
	ref  Ref
	form ObjectForm
	// partial tells that the form is pieced together from patches.
	partial bool
	created time.Time
	last    time.Time
	stamps  []managerStamp
	// versions are the latest resourceVersions that audit showed; precondition is that of the last update.
	versions     []string
	precondition string
	// othersWrote is when a write of unknown content came, to which a taint may be the answer.
	othersWrote time.Time
	// setUpTaints counts the node controller's writes of unknown content that were put down to registration.
	setUpTaints int
	contests    contests
	readiness   readiness
}

// begin makes the form the baseline, as for a new or a listed object.
func (l *lineage) begin(at time.Time, form ObjectForm, isNew bool) {
	l.form, l.partial, l.last = form, form.JSON == "", at
	l.created, _ = time.Parse(time.RFC3339, form.Created)
	if isNew {
		l.readiness.joining, l.readiness.status, l.contests = true, "", nil
		if l.created.IsZero() {
			l.created = at
		}
	}
	l.noteReadiness(at)
}

func (l *lineage) noteReadiness(at time.Time) {
	if l.ref.Kind == KindNode {
		l.readiness.read(at, l.form.JSON, l.created)
	}
}

// watched classifies a watch event. It returns false for one that is no write.
func (l *lineage) watched(at time.Time, verb string, form ObjectForm, entries []metav1.ManagedFieldsEntry) (Write, bool) {
	w := Write{At: at, Object: l.ref, Verb: verb, ResourceVersion: form.Version, Writer: Writer{Evidence: ByUnknown}}
	before := l.stamps
	l.stamps = make([]managerStamp, len(entries))
	for i, e := range entries {
		l.stamps[i] = stampOf(e)
	}
	name := func(changes []fieldChange) {
		if stamp, ok := likelyManager(before, entries, changes); ok {
			w.Writer, w.Manager, w.Subresource = Writer{Name: stamp.manager, Evidence: ByManagedFields}, stamp.manager, stamp.subresource
		}
	}
	switch {
	case verb == "delete":
		w.Class = WriteDeletion
		return w, true
	case verb == "create":
		l.begin(at, form, true)
		name(nil)
		w.Class = WriteRegistration
		return w, true
	case verb == "list" || l.form.JSON == "":
		l.begin(at, form, false)
		return w, false
	case form.Version == l.form.Version && form.JSON == l.form.JSON:
		return w, false
	}
	changes := diffForms(l.form.JSON, form.JSON)
	name(changes)
	w.GenerationMoved = form.Generation != l.form.Generation
	l.form = form
	l.classify(&w, changes, changes)
	return w, true
}

// classify names a write by its own changes; all holds those of unseen writes before it too.
func (l *lineage) classify(w *Write, own, all []fieldChange) {
	l.last = w.At
	w.Class, w.Changes = classOfChanges(l.ref.Kind, own), publicChanges(own)
	joining := l.readiness.joining
	if slices.ContainsFunc(all, func(c fieldChange) bool { return c.step(2) == "Ready" && c.step(3) == "status" }) {
		l.noteReadiness(w.At)
	}
	if w.Class.Routine() || w.Class == WriteNoOp || w.Class == WriteDeletion {
		return
	}
	if w.Class != WriteReady && w.Class != WritePressure {
		if rival, fight := l.contests.note(w, own); fight {
			w.Class, w.Rival = WriteFight, rival
		}
	}
	if l.ref.Kind == KindNode && l.registers(w, own, joining) {
		w.Class = WriteRegistration
	}
}

// registers reports whether a write is part of a new node's setting up.
func (l *lineage) registers(w *Write, changes []fieldChange, joining bool) bool {
	if w.At.Sub(l.created) > joinWindow {
		return false
	}
	switch w.Class {
	case WriteReady:
		return joining && l.readiness.status != "Unknown"
	case WriteTaint:
		return l.readiness.outages == 0 && !slices.ContainsFunc(changes, func(c fieldChange) bool {
			key := c.step(2)
			return !strings.HasPrefix(key, "node.kubernetes.io/not-ready:") && !strings.Contains(key, "/uninitialized:")
		})
	case WriteOther:
		// Agents add their labels and annotations, and the kubelet fills in its status.
		added := !slices.ContainsFunc(changes, func(c fieldChange) bool { return c.before != "" && c.step(0) != "status" })
		own := w.Writer.Kubelet() || !slices.ContainsFunc(changes, func(c fieldChange) bool { return c.before != "" })
		return added && own
	}
	return false
}

// olderVersion compares resourceVersions, which rise within one object.
func olderVersion(a, b string) bool {
	x, errA := strconv.ParseUint(a, 10, 64)
	y, errB := strconv.ParseUint(b, 10, 64)
	return errA == nil && errB == nil && x < y
}
