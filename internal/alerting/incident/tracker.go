package incident

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"k8sdiag/kube"
	"k8sdiag/rules"
)

const (
	// together is how close in time nodes must fail to be one incident. The node
	// controller notices within one lease renewal and one monitor period.
	together = 30 * time.Second
	// Aftermath is how long a node's thread takes consequences once the node is back or gone.
	// The pods of a deleted node are collected up to a minute later.
	Aftermath = 2 * time.Minute
	// maxParts keeps a record within the store's limit. More nodes make another incident.
	maxParts = 1000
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
	live   []*Incident
	byKey  map[string]placed
	firing map[*Part]bool
	// Opened lists the incidents that this pass opened.
	Opened []*Incident
}

type placed struct {
	incident *Incident
	part     *Part
}

// Track begins a pass.
func (tx *Tx) Track(cluster string, timing Timing, now time.Time) *Tracker {
	t := &Tracker{tx: tx, cluster: cluster, timing: timing, now: now, byKey: map[string]placed{}, firing: map[*Part]bool{}}
	for _, in := range tx.Incidents {
		if in.Cluster == cluster && (in.Open() || now.Sub(in.Resolved) < max(timing.ReopenWithin, Aftermath)) {
			t.live = append(t.live, in)
		}
	}
	slices.SortFunc(t.live, func(a, b *Incident) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
	for _, in := range t.live {
		for _, part := range in.Parts {
			if earlier, ok := t.byKey[part.Key]; !ok || part.Active() || !earlier.part.Active() {
				t.byKey[part.Key] = placed{in, part}
			}
		}
	}
	return t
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
	if known && at.part.Active() && at.part.Quiet == fresh.Quiet && (!at.part.Follows || t.hosts(at.incident, at.part.BecauseOf)) {
		t.firing[at.part] = true
		if at.part.absorb(fresh) {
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
	part.Fired = t.now
	in := t.hostFor(part)
	if in != nil {
		part.Follows = true
		part.Labels, part.Report, part.Logs = nil, nil, nil
	} else {
		in = t.threadFor(part)
	}
	in.Parts = append(slices.DeleteFunc(in.Parts, func(p *Part) bool { return p.Key == part.Key }), part)
	t.byKey[part.Key], t.firing[part] = placed{in, part}, true
	t.tx.Changed(in)
}

// Explain gives the part with that key a new explanation.
func (t *Tracker) Explain(key string, e Explanation) {
	if at, ok := t.byKey[key]; ok && at.part.explain(e) {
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

// hostFor returns the incident of the node that caused part, if part belongs in its thread.
func (t *Tracker) hostFor(part *Part) *Incident {
	if part.BecauseOf == "" {
		return nil
	}
	return t.newest(func(in *Incident) bool {
		// Whoever silenced a node ahead of time expected its evictions, but not workloads that stay down.
		unseen := in.Silence != nil && !in.Posted() && !part.Occurrence()
		return !unseen && !in.Quiet && (part.Quiet || in.Channel() == part.Route.Channel) && t.hosts(in, part.BecauseOf)
	})
}

func (t *Tracker) hosts(in *Incident, node string) bool {
	// A node that was gone before its message was due leaves no thread to join.
	if !in.Open() && !in.Posted() && in.Silence == nil && !in.Owed() {
		return false
	}
	return slices.ContainsFunc(in.Parts, func(p *Part) bool {
		return p.ofNode() && (p.Active() || t.now.Sub(p.Ended) < Aftermath) &&
			slices.Contains(p.About, kube.Ref{Kind: kube.KindNode, Name: node})
	})
}

// threadFor returns the open incident that part belongs to, reopening or opening one if need be.
func (t *Tracker) threadFor(part *Part) *Incident {
	takes := func(in *Incident) bool {
		return in.Quiet == part.Quiet && in.Channel() == part.Route.Channel && len(in.Parts) < maxParts
	}
	in := t.newest(func(in *Incident) bool {
		return takes(in) && (in.Open() || t.now.Sub(in.Resolved) < t.timing.ReopenWithin) &&
			slices.ContainsFunc(in.Parts, func(p *Part) bool { return p.Topic == part.Topic && !p.Follows })
	})
	if in == nil && part.Signal == rules.NodeNotReady {
		in = t.newest(func(in *Incident) bool { return takes(in) && in.Open() && failedWith(in, part) })
	}
	switch {
	case in == nil:
		in = &Incident{ID: t.newID(part), Cluster: t.cluster, Quiet: part.Quiet, Created: t.now}
		t.tx.Incidents[in.ID] = in
		t.live = append(t.live, in)
		t.Opened = append(t.Opened, in)
		t.begin(in, part, t.now.Add(t.timing.GroupWait))
	case !in.Open() && !in.Posted() && in.Owed():
		// Its first episode is still on its way to Slack, and stays due.
		t.begin(in, part, in.Due)
	case !in.Open():
		t.begin(in, part, t.now.Add(t.timing.GroupWait))
	}
	return in
}

func (t *Tracker) begin(in *Incident, part *Part, due time.Time) {
	in.Opened, in.Since, in.Due, in.Resolved = t.now, part.Since, due, time.Time{}
}

func failedWith(in *Incident, part *Part) bool {
	flapping := slices.ContainsFunc(in.Parts, func(p *Part) bool { return p.Signal == rules.NodeFlapping && p.Active() })
	// An incident that has reopened is one node's recurring trouble, and would bury another's outage.
	return !flapping && in.Opened.Equal(in.Created) && slices.ContainsFunc(in.Parts, func(p *Part) bool {
		return p.Active() && p.Rule == part.Rule && p.Since.Sub(part.Since).Abs() <= together
	})
}

func (t *Tracker) newest(wanted func(*Incident) bool) *Incident {
	for _, in := range slices.Backward(t.live) {
		if wanted(in) {
			return in
		}
	}
	return nil
}

// newID is random only in effect: the same pass gives the same IDs, so that a replay does.
func (t *Tracker) newID(part *Part) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%d", t.cluster, part.Key, t.now.UnixNano()))
	return hex.EncodeToString(sum[:6])
}

// Evidence says what became of the parts that did not fire in a pass.
type Evidence interface {
	// MayHold reports whether the condition is, or for all we know may be, still there.
	MayHold(*Part) bool
	// Ending says why a part is over, or "" if the problem was simply put right.
	Ending(*Part) string
}

// Finish ends the parts that have stopped firing and resolves their incidents.
// It returns the next time at which one may end, or zero.
func (t *Tracker) Finish(evidence Evidence) (next time.Time) {
	for _, in := range t.live {
		for _, p := range in.Parts {
			if !p.Active() {
				continue
			}
			if !p.Occurrence() {
				holds := t.firing[p] || evidence.MayHold(p)
				if holds != p.Lapsed.IsZero() {
					p.Lapsed = time.Time{}
					if !holds {
						p.Lapsed = t.now
					}
					t.tx.MarkUnsaved(in)
				}
				if holds {
					continue
				}
			}
			switch end := p.Lapsed.Add(p.KeepFor); {
			case p.Occurrence() && !end.After(t.now) && evidence.MayHold(p):
			case !end.After(t.now):
				p.Ended, p.Ending = t.now, evidence.Ending(p)
				t.tx.Changed(in)
			case next.IsZero() || end.Before(next):
				next = end
			}
		}
		if in.Open() && len(in.Own()) == 0 {
			in.Resolved = t.now
			t.tx.Changed(in)
		}
	}
	return next
}
