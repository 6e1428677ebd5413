package kube

import (
	"net/http"
	"slices"
	"time"
)

const (
	// maxAuditWait is a little over the API server's default --audit-webhook-batch-max-wait.
	maxAuditWait = 35 * time.Second
	// auditQuiet is the silence after which a kind no longer counts as audited.
	auditQuiet = 15 * time.Minute
	// sourceSlack is how far apart the two sources may time one write.
	sourceSlack = 5 * time.Second
	maxRemovals = 8192
)

// journalAudit is what a journal knows of its audit stream.
type journalAudit struct {
	deliveries auditDeliveries
	// clock is the latest local time that a caller gave.
	clock time.Time
	heard map[Kind]time.Time
	// lag is the longest that an event lately took to arrive.
	lag      time.Duration
	lagAt    time.Time
	removals map[Ref][]Removal
	removed  []Ref
}

func (a *journalAudit) advance(now time.Time) {
	if now.After(a.clock) {
		a.clock = now
	}
}

func (a *journalAudit) hear(kind Kind, at time.Time) {
	if a.heard == nil {
		a.heard = map[Kind]time.Time{}
	}
	a.heard[kind] = a.clock
	if lag := a.clock.Sub(at); lag >= a.lag || a.clock.Sub(a.lagAt) > auditQuiet {
		a.lag, a.lagAt = min(max(lag, 0), maxAuditWait), a.clock
	}
}

func (a *journalAudit) flowing(kind Kind, now time.Time) bool {
	heard, ok := a.heard[kind]
	return ok && now.Sub(heard) < auditQuiet
}

// waitUntil returns how long a watched write waits for its audit event, or zero if none is expected.
func (a *journalAudit) waitUntil(kind Kind, at time.Time) time.Time {
	if !a.flowing(kind, at) {
		return time.Time{}
	}
	return at.Add(min(a.lag+sourceSlack, maxAuditWait))
}

// SawAudit records an audit event. Those about a Node or a watched kind become
// writes, a pod's deletion or eviction becomes a Removal, and the rest are ignored.
func (j *Journal) SawAudit(e AuditEvent) {
	j.mu.Lock()
	defer j.mu.Unlock()
	kind, also := j.kinds[e.Resource]
	if also {
		e.Object.Kind = kind
	}
	removal := e.Object.Kind == KindPod && (e.Verb == "delete" || e.Subresource == "eviction")
	if !removal && !also && e.Object.Kind != KindNode || j.audit.deliveries.repeated(&e) {
		return
	}
	if removal {
		j.audit.noteRemoval(&e)
	}
	o := j.objects[e.Object]
	if o == nil {
		// Another kind may be watched in some namespaces only.
		if e.Object.Kind != KindNode || !e.Stored() {
			return
		}
		o = j.object(e.Object, e.At)
		j.release(e.Object)
	}
	j.audit.hear(e.Object.Kind, e.At)
	switch {
	case e.DryRun:
		o.dryRuns++
	case !e.Stored():
		o.failed++
	case o.listedVersion != "" || o.watching:
		j.mergeAudited(o, &e)
	default:
		j.record(o, &journalEntry{Write: o.audited(&e), byAudit: true, due: e.At.Add(sourceSlack)})
	}
}

// mergeAudited joins an audit event to the watched write that it caused. The
// watch supplies the diff, so the event's bodies are not needed.
func (j *Journal) mergeAudited(o *journalled, e *AuditEvent) {
	w := senderWrite(e)
	// Without a response, a repeated precondition proves that the write before was a no-op, not this one.
	noOp := w.Verb == "update" && o.provenNoOp(e)
	if twin := o.twin(w, func(t *journalEntry) bool { return !t.byAudit }); twin != nil && (!noOp || w.ResourceVersion == "") {
		// A patch that changes nothing returns the version of somebody else's earlier write.
		earlier := twin.Manager != "" && twin.Manager != w.Manager && e.Received.Sub(twin.At) > sourceSlack
		if !earlier {
			twin.adopt(w)
			return
		}
	}
	if version := w.ResourceVersion; version != "" && w.Verb == "update" {
		noOp = noOp || o.twin(w, func(*journalEntry) bool { return true }) != nil ||
			(version == o.listedVersion || version == o.form.Version) && e.Received.After(o.since)
	}
	entry := &journalEntry{Write: w, byAudit: true}
	switch {
	case noOp:
		markNoOp(&entry.Write)
	case e.Received.Before(o.since), olderVersion(w.ResourceVersion, o.form.Version), e.At.Before(o.forgotten[shelfOf(w.Class)]):
		// The watch has shown this write already, or began after it.
		return
	default:
		entry.due = e.At.Add(sourceSlack)
	}
	j.record(o, entry)
}

// mergeWatched joins a watched write to an audit event that came first, and reports whether there was one.
func (j *Journal) mergeWatched(o *journalled, w Write) bool {
	if len(j.audit.heard) == 0 {
		return false
	}
	twin := o.twin(w, func(t *journalEntry) bool { return !t.byWatch && t.Class != WriteNoOp })
	if twin == nil {
		return false
	}
	i := shelfOf(twin.Class)
	o.shelves[i] = slices.DeleteFunc(o.shelves[i], func(e *journalEntry) bool { return e == twin })
	j.shelved[i]--
	audited := twin.Write
	twin.Write, twin.Seq, twin.byWatch = w, audited.Seq, true
	twin.adopt(audited)
	j.shelve(o, twin)
	return true
}

func (e *journalEntry) adopt(audited Write) {
	e.Writer, e.Subresource, e.byAudit = audited.Writer, audited.Subresource, true
	if e.Manager == "" {
		e.Manager = audited.Manager
	}
}

// twin finds the other source's record of a write: by resourceVersion or, where
// audit has none, the one nearest in time that the same sender can have made.
func (o *journalled) twin(w Write, eligible func(*journalEntry) bool) *journalEntry {
	var best *journalEntry
	for _, shelf := range o.shelves {
		for _, e := range shelf {
			if !eligible(e) {
				continue
			}
			if w.ResourceVersion != "" && e.ResourceVersion != "" && w.Verb != "delete" {
				if w.ResourceVersion == e.ResourceVersion && e.Verb != "delete" {
					return e
				}
				continue
			}
			gap := e.At.Sub(w.At).Abs()
			if e.Verb == w.Verb && gap < sourceSlack && sameSender(e.Write, w, gap) && (best == nil || gap < best.At.Sub(w.At).Abs()) {
				best = e
			}
		}
	}
	return best
}

func sameSender(a, b Write, gap time.Duration) bool {
	if a.Manager != "" && b.Manager != "" {
		return a.Manager == b.Manager
	}
	// A kubelet's report is not a label's change, nor the reverse.
	reported := func(w Write) bool { return w.Class.Routine() || w.Class == WriteReady || w.Class == WritePressure }
	return reported(a) == reported(b) || gap < time.Second && (a.Subresource == "status" || b.Subresource == "status")
}

func (a *journalAudit) noteRemoval(e *AuditEvent) {
	eviction := e.Subresource == "eviction"
	if !e.Stored() && (e.DryRun || !eviction || e.Code != http.StatusTooManyRequests) {
		return
	}
	if a.removals == nil {
		a.removals = map[Ref][]Removal{}
	}
	known := a.removals[e.Object]
	if known == nil {
		if a.removed = append(a.removed, e.Object); len(a.removed) > maxRemovals {
			delete(a.removals, a.removed[0])
			a.removed = a.removed[1:]
		}
	}
	// A drain retries every few seconds: the first attempt and the latest tell the story.
	if len(known) == 6 {
		known = slices.Delete(known, 1, 2)
	}
	a.removals[e.Object] = append(known, Removal{At: e.At, Pod: e.Object, Eviction: eviction, Writer: e.Writer, Code: e.Code})
}

// Removals returns the first and the latest audited requests that removed a pod of
// that name or that a budget refused, oldest first. A kubelet's final delete is among them.
func (j *Journal) Removals(pod Ref) []Removal {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.audit.removals[pod])
}
