package writes

import (
	"net/http"
	"slices"
	"time"

	"k8sdiag/internal/cluster/model"
)

const (
	// maxAuditWait is a little over the API server's default --audit-webhook-batch-max-wait.
	maxAuditWait = 35 * time.Second
	// auditTimeout is the silence after which a kind no longer counts as audited.
	auditTimeout = 15 * time.Minute
	// sourceSlack is how far apart the two sources may time one write.
	sourceSlack = 5 * time.Second
	maxRemovals = 8192
)

// journalAudit is what a journal knows of its audit stream.
type journalAudit struct {
	duplicates Deduplicator
	// clock is the latest local time that a caller gave.
	clock     time.Time
	lastEvent map[model.Kind]time.Time
	// lag is the longest that an event lately took to arrive.
	lag      time.Duration
	lagAt    time.Time
	removals map[model.Ref][]Removal
	removed  []model.Ref
	edits    map[model.Ref][]specEdit
	edited   []model.Ref
}

func (a *journalAudit) advance(now time.Time) {
	if now.After(a.clock) {
		a.clock = now
	}
}

func (a *journalAudit) noteEvent(kind model.Kind, at time.Time) {
	if a.lastEvent == nil {
		a.lastEvent = map[model.Kind]time.Time{}
	}
	a.lastEvent[kind] = a.clock
	if lag := a.clock.Sub(at); lag >= a.lag || a.clock.Sub(a.lagAt) > auditTimeout {
		a.lag, a.lagAt = min(max(lag, 0), maxAuditWait), a.clock
	}
}

func (a *journalAudit) arriving(kind model.Kind, now time.Time) bool {
	lastEvent, ok := a.lastEvent[kind]
	return ok && now.Sub(lastEvent) < auditTimeout
}

// waitUntil returns how long a watched write waits for its audit event, or zero if none is expected.
func (a *journalAudit) waitUntil(kind model.Kind, at time.Time) time.Time {
	if !a.arriving(kind, at) {
		return time.Time{}
	}
	return at.Add(min(a.lag+sourceSlack, maxAuditWait))
}

// SawAudit records an audit event. Those about a Node or a watched kind become
// writes, a pod's deletion or eviction becomes a Removal, and the rest are ignored.
func (j *Journal) SawAudit(e AuditEvent) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.audit.noteEdit(&e)
	kind, also := j.kinds[e.Resource]
	if also {
		e.Object.Kind = kind
	}
	removal := e.Object.Kind == model.KindPod && (e.Verb == "delete" || e.Subresource == "eviction")
	if !removal && !also && e.Object.Kind != model.KindNode || j.audit.duplicates.Repeated(&e) {
		return
	}
	if removal {
		j.audit.noteRemoval(&e)
	}
	o := j.objects[e.Object]
	if o == nil {
		// Another kind may be watched in some namespaces only.
		if e.Object.Kind != model.KindNode || !e.Stored() {
			return
		}
		o = j.object(e.Object, e.At)
		j.release(e.Object)
	}
	j.audit.noteEvent(e.Object.Kind, e.At)
	switch {
	case e.DryRun:
		o.dryRuns++
	case !e.Stored():
		o.failed++
	case o.listedVersion != "" || o.watching:
		j.mergeAudited(o, &e)
	default:
		j.record(o, &journalEntry{Write: o.Audited(&e), byAudit: true, due: e.At.Add(sourceSlack)})
	}
}

// mergeAudited joins an audit event to the watched write that it caused. The
// watch supplies the diff, so the event's bodies are not needed.
func (j *Journal) mergeAudited(o *objectHistory, e *AuditEvent) {
	w := senderWrite(e)
	// Without a response, a repeated precondition proves that the write before was a no-op, not this one.
	noOp := w.Verb == "update" && o.provenNoOp(e)
	if counterpart := o.counterpart(w, func(t *journalEntry) bool { return !t.byAudit }); counterpart != nil && (!noOp || w.ResourceVersion == "") {
		// A patch that changes nothing returns the version of somebody else's earlier write.
		earlier := counterpart.Manager != "" && counterpart.Manager != w.Manager && e.Received.Sub(counterpart.At) > sourceSlack
		if !earlier {
			counterpart.adopt(w)
			o.nameRival(counterpart)
			return
		}
	}
	if version := w.ResourceVersion; version != "" && w.Verb == "update" {
		noOp = noOp || o.counterpart(w, func(*journalEntry) bool { return true }) != nil ||
			(version == o.listedVersion || version == o.Form.Version) && e.Received.After(o.since)
	}
	entry := &journalEntry{Write: w, byAudit: true}
	switch {
	case noOp:
		markNoOp(&entry.Write)
	case e.Received.Before(o.since), OlderVersion(w.ResourceVersion, o.Form.Version), e.At.Before(o.lastDropped[bucketOf(w.Class)]):
		// The watch has shown this write already, or began after it.
		return
	default:
		entry.due = e.At.Add(sourceSlack)
	}
	j.record(o, entry)
}

// mergeWatched joins a watched write to an audit event that came first, and reports whether there was one.
func (j *Journal) mergeWatched(o *objectHistory, w Write) bool {
	if len(j.audit.lastEvent) == 0 {
		return false
	}
	counterpart := o.counterpart(w, func(t *journalEntry) bool { return !t.byWatch && t.Class != WriteNoOp })
	if counterpart == nil {
		return false
	}
	i := bucketOf(counterpart.Class)
	o.buckets[i] = slices.DeleteFunc(o.buckets[i], func(e *journalEntry) bool { return e == counterpart })
	j.stored[i]--
	audited := counterpart.Write
	counterpart.Write, counterpart.Seq, counterpart.byWatch = w, audited.Seq, true
	counterpart.adopt(audited)
	o.nameRival(counterpart)
	j.store(o, counterpart)
	return true
}

func (e *journalEntry) adopt(audited Write) {
	e.Writer, e.Subresource, e.byAudit = audited.Writer, audited.Subresource, true
	if e.Manager == "" {
		e.Manager = audited.Manager
	}
}

// counterpart finds the other source's record of a write: by resourceVersion or, where
// audit has none, the one nearest in time that the same sender can have made.
func (o *objectHistory) counterpart(w Write, eligible func(*journalEntry) bool) *journalEntry {
	var best *journalEntry
	for _, bucket := range o.buckets {
		for _, e := range bucket {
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
	reported := func(w Write) bool { return w.Class.plentiful() || w.Class == WriteReady || w.Class == WritePressure }
	return reported(a) == reported(b) || gap < time.Second && (a.Subresource == "status" || b.Subresource == "status")
}

func (a *journalAudit) noteRemoval(e *AuditEvent) {
	eviction := e.Subresource == "eviction"
	if !e.Stored() && (e.DryRun || !eviction || e.Code != http.StatusTooManyRequests) {
		return
	}
	if a.removals == nil {
		a.removals = map[model.Ref][]Removal{}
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
func (j *Journal) Removals(pod model.Ref) []Removal {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.audit.removals[pod])
}
