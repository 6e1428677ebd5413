package writes

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/cluster/model"
)

// joinWindow is how long after its creation a node's agents may still be setting it up.
const joinWindow = 10 * time.Minute

// Tracker follows one object from write to write, and classifies each.
type Tracker struct {
	Ref model.Ref
	// Form is the last state seen.
	Form ObjectForm
	// partial tells that the form is pieced together from patches.
	partial  bool
	created  time.Time
	last     time.Time
	managers []managerEntry
	// versions are the latest resourceVersions that audit showed; precondition is that of the last update.
	versions     []string
	precondition string
	// othersWrote is when a write of unknown content came, to which a taint may be the answer.
	othersWrote time.Time
	// setUpTaints counts the node controller's writes of unknown content that were put down to registration.
	setUpTaints int
	edits       edits
	readiness   readiness
	pace        pace
}

// begin makes the form the baseline, as for a new or a listed object.
func (t *Tracker) begin(at time.Time, form ObjectForm, isNew bool) {
	t.Form, t.partial, t.last = form, form.JSON == "", at
	t.created, _ = time.Parse(time.RFC3339, form.Created)
	if isNew {
		t.readiness.joining, t.readiness.status, t.edits = true, "", nil
		if t.created.IsZero() {
			t.created = at
		}
	}
	t.noteReadiness(at)
}

func (t *Tracker) noteReadiness(at time.Time) {
	if t.Ref.Kind == model.KindNode {
		t.readiness.read(at, t.Form.JSON, t.created)
	}
}

// Watched classifies a watch event. It returns false for one that is no write.
func (t *Tracker) Watched(at time.Time, verb string, form ObjectForm, entries []metav1.ManagedFieldsEntry) (Write, bool) {
	w := Write{At: at, Object: t.Ref, Verb: verb, ResourceVersion: form.Version, Writer: Writer{Evidence: ByUnknown}}
	before := t.managers
	t.managers = make([]managerEntry, len(entries))
	for i, e := range entries {
		t.managers[i] = entryOf(e)
	}
	name := func(changes []fieldChange) {
		if entry, ok := likelyManager(before, entries, changes); ok {
			w.Writer, w.Manager, w.Subresource = Writer{Name: entry.manager, Evidence: ByManagedFields}, entry.manager, entry.subresource
		}
	}
	switch {
	case verb == "delete":
		w.Class = WriteDeletion
		return w, true
	case verb == "create":
		t.begin(at, form, true)
		name(nil)
		w.Class = WriteRegistration
		return w, true
	case verb == "list" || t.Form.JSON == "":
		t.begin(at, form, false)
		return w, false
	case form.Version == t.Form.Version && form.JSON == t.Form.JSON:
		return w, false
	}
	changes := diffForms(t.Form.JSON, form.JSON)
	name(changes)
	w.GenerationMoved = form.Generation != t.Form.Generation
	t.Form = form
	t.classify(&w, changes, changes)
	return w, true
}

// classify names a write by its own changes; all holds those of unseen writes before it too.
func (t *Tracker) classify(w *Write, own, all []fieldChange) {
	t.last = w.At
	w.Class, w.Changes = classOfChanges(t.Ref.Kind, own), publicChanges(own)
	joining := t.readiness.joining
	if slices.ContainsFunc(all, func(c fieldChange) bool { return c.step(2) == "Ready" && c.step(3) == "status" }) {
		t.noteReadiness(w.At)
	}
	if w.Class == WriteHeartbeat && t.early(w, own) {
		w.Class, w.Changes = WriteEarlyHeartbeat, publicChanges(slices.DeleteFunc(slices.Clone(own), fieldChange.shufflesConditions))
	}
	if w.Class.plentiful() || w.Class == WriteNoOp || w.Class == WriteDeletion {
		return
	}
	if w.Class != WriteReady && w.Class != WritePressure {
		if rival, fight := t.edits.note(w, own); fight {
			w.Class, w.Rival = WriteFight, rival
		}
	}
	if t.Ref.Kind == model.KindNode && t.registers(w, own, joining) {
		w.Class = WriteRegistration
	}
	if t.Ref.Kind == model.KindNode && w.Class.Noisy() {
		w.Changes = publicChanges(withoutHeartbeats(own))
	}
}

// registers reports whether a write is part of a new node's setting up.
func (t *Tracker) registers(w *Write, changes []fieldChange, joining bool) bool {
	if w.At.Sub(t.created) > joinWindow {
		return false
	}
	switch w.Class {
	case WriteReady:
		return joining && t.readiness.status != "Unknown"
	case WriteTaint:
		return t.readiness.outages == 0 && !slices.ContainsFunc(changes, func(c fieldChange) bool {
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

// OlderVersion compares resourceVersions, which rise within one object.
func OlderVersion(a, b string) bool {
	x, errA := strconv.ParseUint(a, 10, 64)
	y, errB := strconv.ParseUint(b, 10, 64)
	return errA == nil && errB == nil && x < y
}

// Outages counts a node's losses of readiness.
func (t *Tracker) Outages() int { return t.readiness.outages }

// Size estimates the bytes that the tracker holds beyond its own fields.
func (t *Tracker) Size() int {
	const transition, outage, edit = 170, 24, 70
	return len(t.Form.JSON)*9/8 + transition*len(t.readiness.transitions) + outage*len(t.readiness.recent) + edit*len(t.edits)
}

// Describe completes an activity with the object's last state. Without a compactor it leaves Node out.
func (t *Tracker) Describe(a *Activity, c *model.Compactor) {
	r := t.readiness
	a.Readiness = Readiness{r.status, r.joining && r.status == "False", slices.Clone(r.transitions), r.outages, r.silent, r.flaps, r.inferred}
	for _, s := range t.managers {
		m := FieldManager{Name: s.manager, Subresource: s.subresource}
		if s.unix != 0 {
			m.Last = time.Unix(s.unix, 0).UTC()
		}
		a.Managers = append(a.Managers, m)
	}
	var node corev1.Node
	if c != nil && t.Ref.Kind == model.KindNode && t.Form.JSON != "" && json.Unmarshal([]byte(t.Form.JSON), &node, model.LenientJSON) == nil {
		node.Name, node.CreationTimestamp.Time = t.Ref.Name, t.created
		a.Node = c.Node(&node)
		a.Version = model.ParseVersion(a.Node.KubeletVersion)
	}
	for _, g := range a.Groups {
		if rest, ok := strings.CutPrefix(g.Writer.UserAgent, "kube-controller-manager/"); ok {
			raw, _, _ := strings.Cut(rest, " ")
			a.Version = cmp.Or(model.ParseVersion(raw), a.Version)
		}
	}
}
