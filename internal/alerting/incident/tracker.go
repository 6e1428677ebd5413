package incident

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// Timing is the part of the config that the life of an incident depends on.
type Timing struct {
	GroupWait, ReopenWithin time.Duration
}

// Tracker applies one pass over one cluster to the book. It is valid inside Book.Edit only.
type Tracker struct {
	tx      *Tx
	cluster string
	timing  Timing
	now     time.Time
	// live holds the cluster's incidents that are open or may reopen, oldest first.
	live  []*Incident
	byKey map[string]placed
	// These hold the parts that are active, or were when the pass began.
	byTopic         map[string][]placed
	byAbout, byRoot map[kube.Ref][]placed
	// Alerts are in none of the others, and byEvicted is for them to find evictions.
	byKin, byEvicted map[kube.Ref][]placed
	byCulprit        map[report.Culprit][]placed
	// These hold the incidents that have or had such a part, so that a new part need not try them all.
	withTopic   map[string][]*Incident
	withCulprit map[report.Culprit][]*Incident
	withNode    []*Incident
	age         map[*Incident]int
	firing      map[*Part]bool
	// Opened lists the incidents that this pass opened.
	Opened []*Incident
}

type placed struct {
	incident *Incident
	part     *Part
}

// Track begins a pass.
func (tx *Tx) Track(cluster string, timing Timing, now time.Time) *Tracker {
	t := &Tracker{
		tx: tx, cluster: cluster, timing: timing, now: now, byKey: map[string]placed{}, firing: map[*Part]bool{},
		byTopic: map[string][]placed{}, byAbout: map[kube.Ref][]placed{}, byRoot: map[kube.Ref][]placed{}, byCulprit: map[report.Culprit][]placed{},
		withTopic: map[string][]*Incident{}, withCulprit: map[report.Culprit][]*Incident{}, age: map[*Incident]int{},
		byKin: map[kube.Ref][]placed{}, byEvicted: map[kube.Ref][]placed{},
	}
	for _, in := range tx.Incidents {
		if in.Cluster == cluster && (in.Open() || now.Sub(in.Resolved) < max(timing.ReopenWithin, Aftermath) || len(in.Awaited()) > 0) {
			t.live = append(t.live, in)
		}
	}
	slices.SortFunc(t.live, func(a, b *Incident) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
	for i, in := range t.live {
		t.age[in] = i
		for _, part := range in.Parts {
			t.note(in, part)
			if earlier, ok := t.byKey[part.Key]; !ok || part.Active() || !earlier.part.Active() {
				t.byKey[part.Key] = placed{in, part}
			}
			if part.Active() {
				t.index(placed{in, part})
			}
		}
	}
	return t
}

// note adds an incident to the lists of those that have such a part.
func (t *Tracker) note(in *Incident, p *Part) {
	add := func(list []*Incident) []*Incident {
		if len(list) > 0 && list[len(list)-1] == in {
			return list
		}
		return append(list, in)
	}
	t.withTopic[p.Topic] = add(t.withTopic[p.Topic])
	if p.blames() {
		t.withCulprit[p.Culprit] = add(t.withCulprit[p.Culprit])
	}
	if p.ofNode() {
		t.withNode = add(t.withNode)
	}
}

// index may list a part twice, or under a culprit that it no longer has, so a lookup checks what it finds.
func (t *Tracker) index(at placed) {
	p := at.part
	if p.Received() {
		for _, ref := range p.Alerts.Kin {
			t.byKin[ref] = append(t.byKin[ref], at)
		}
		return
	}
	t.byTopic[p.Topic] = append(t.byTopic[p.Topic], at)
	if p.Signal == rules.Eviction {
		for _, ref := range p.About {
			t.byEvicted[ref] = append(t.byEvicted[ref], at)
		}
	}
	if p.Occurrence() {
		return
	}
	for _, ref := range p.About {
		t.byAbout[ref] = append(t.byAbout[ref], at)
	}
	for _, ref := range p.Roots {
		t.byRoot[ref] = append(t.byRoot[ref], at)
	}
	if p.blames() {
		t.byCulprit[p.Culprit] = append(t.byCulprit[p.Culprit], at)
	}
}

// Live returns the cluster's incidents that are open or may reopen.
func (t *Tracker) Live() []*Incident { return t.live }

// Fire records that a condition holds or that something happened. Fire the parts
// of nodes first, so that what they cause finds their threads.
func (t *Tracker) Fire(fresh Part) {
	at, known := t.byKey[fresh.Key]
	if known && fresh.Occurrence() && slices.Contains(at.part.Seen, fresh.Seen[0]) {
		return
	}
	if known && at.part.Active() && t.stays(at, &fresh) {
		t.firing[at.part] = true
		if at.part.absorb(fresh, t.now) {
			t.index(at)
			t.note(at.incident, at.part)
			t.tx.Changed(at.incident)
		}
		return
	}

	// A consequence that outlives its cause moves to a thread of its own.
	if known && at.part.Follows && at.part.Active() && !fresh.Occurrence() {
		at.incident.Parts = slices.DeleteFunc(at.incident.Parts, func(p *Part) bool { return p == at.part })
		t.tx.Changed(at.incident)
	}
	part := &fresh
	part.Fired, part.Raised = t.now, t.now
	in := t.hostFor(part)
	if in != nil {
		part.Follows = true
		part.Labels, part.Report, part.Logs = nil, nil, nil
		// An alert may be routed elsewhere, and any part may come to be the first.
		part.Route.Channel = in.Channel()
	} else {
		in = t.threadFor(part)
	}
	in.Parts = append(slices.DeleteFunc(in.Parts, func(p *Part) bool { return p.Key == part.Key }), part)
	t.byKey[part.Key], t.firing[part] = placed{in, part}, true
	t.index(placed{in, part})
	t.note(in, part)
	t.tx.Changed(in)
}

// Explain gives the part with that key a new explanation.
func (t *Tracker) Explain(key string, e Explanation) {
	if at, ok := t.byKey[key]; ok && at.part.explain(e) {
		if widest := at.incident.Widest; e.nodes() > 1 && (widest == nil || e.nodes() >= widest.nodes()) {
			at.incident.Widest = &e
		}
		t.tx.Changed(at.incident)
	}
}

// Recount tells the part with that key how its workload stands now.
func (t *Tracker) Recount(key string, impact report.Impact) {
	if at, ok := t.byKey[key]; ok && at.part.Impact != impact {
		at.part.Impact = impact
		t.tx.Changed(at.incident)
	}
}

// DryRunNodes returns copies of the incidents about nodes, as a pass that fires these parts would leave them.
func (b *Book) DryRunNodes(cluster string, timing Timing, now time.Time, fired []Part, evidence Evidence) []*Incident {
	copies := &NewBook().tx
	b.Edit(func(tx *Tx) {
		for id, in := range tx.Incidents {
			if in.Cluster == cluster && slices.ContainsFunc(in.Parts, func(p *Part) bool { return p.ofNode() || p.Group["node"] != "" }) {
				copies.Incidents[id] = in.Clone()
			}
		}
	})
	t := copies.Track(cluster, timing, now)
	for _, part := range fired {
		if part.ofNode() {
			t.Fire(part)
		}
	}
	t.Finish(evidence)
	return t.live
}

func (t *Tracker) newest(candidates []*Incident, wanted func(*Incident) bool) (found *Incident) {
	for _, in := range slices.Backward(candidates) {
		if (found == nil || t.age[in] > t.age[found]) && wanted(in) {
			found = in
		}
	}
	return found
}

// newID is random only in effect: the same pass gives the same IDs, so that a replay does.
func (t *Tracker) newID(part *Part) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%d", t.cluster, part.Key, t.now.UnixNano()))
	return hex.EncodeToString(sum[:6])
}

func (e *Explanation) nodes() int {
	if e.Report == nil {
		return 0
	}
	return e.Report.Facts.Impact.Nodes
}
