package kube

import (
	"cmp"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/cluster/cow"
	"k8sdiag/internal/cluster/watch"
)

const (
	maxDepartures = 10_000
	// watchSkew is how far the Pod watch may run ahead of the Node watch.
	watchSkew = time.Second
)

// Departure is a pod that is leaving or has left, with the evidence of that
// moment: a second later the pod, its node and its taints may all be gone.
// A pod departs when its deletion starts, or when a kubelet fails it.
type Departure struct {
	// Seq rises with each departure of one cluster.
	Seq uint64
	At  time.Time
	// Pod is the last state seen, and Workload its top-level owner (or the pod itself).
	Pod      *Pod
	Workload Ref
	// Node is the pod's node as it was at the time. NodeGone tells that it had been deleted.
	Node     *Node
	NodeGone bool
	// Gone tells that the pod object no longer exists.
	Gone bool
	// Before is the pod just before it began to leave, or nil. A kubelet gives a
	// deleted pod a final phase, so only Before tells whether it had finished by itself.
	Before *Pod
	// Missed tells that the pod left while its watch was down. If it was already
	// gone when the watch came back, Pod shows nothing of its end and At is late.
	Missed bool
}

// Departures lists the departures after a Seq, in order. Each pod departs once;
// its Pod and Gone are brought up to date later, under the same Seq. A pod that
// was already leaving when the cache started is not among them.
func (s *Snapshot) Departures(afterSeq uint64) []Departure {
	return slices.Collect(s.EachDeparture(afterSeq))
}

// EachDeparture walks what Departures lists, without making the list.
func (s *Snapshot) EachDeparture(afterSeq uint64) iter.Seq[Departure] {
	return func(yield func(Departure) bool) {
		for e := range s.departures.entries.From(atSeq(afterSeq + 1)) {
			if !e.beforeStart && !yield(e.Departure) {
				return
			}
		}
	}
}

// Departure finds the latest departure of a pod of that name.
func (s *Snapshot) Departure(namespace, name string) (Departure, bool) {
	if e := s.departures.latestOf(objectKey{namespace, name}); e != nil {
		return e.Departure, true
	}
	return Departure{}, false
}

type departureEntry struct {
	Departure
	// beforeStart tells a departure that is no news, and is kept only for those who ask about the pod.
	beforeStart bool
}

type departureLog struct {
	seq uint64
	// An entry is replaced, and never changed.
	entries cow.List[*departureEntry]
	latest  cow.Map[objectKey, uint64]
}

func atSeq(seq uint64) cow.Position[*departureEntry] {
	return func(e *departureEntry) int { return cmp.Compare(e.Seq, seq) }
}

func (l *departureLog) latestOf(pod objectKey) *departureEntry {
	return l.entries.Get(atSeq(l.latest.Get(pod)))
}

// leaving reports whether the pod's deletion has started, or a kubelet has ended it against its will.
func leaving(p *Pod) bool {
	if !p.Deleting.IsZero() {
		return true
	}
	if !p.Finished() {
		return false
	}
	return p.Reason != "" && p.Reason != "DeadlineExceeded" || disrupted(p)
}

func disrupted(p *Pod) bool {
	return p.Conditions.Get(string(corev1.DisruptionTarget)).Status == "True"
}

// podChange is one step in a pod's life, as a watch or a list showed it.
type podChange struct {
	at time.Time
	// old is nil for a pod not seen before.
	old, pod *Pod
	gone     bool
	source   watch.Source
}

// keepDeletionStart remembers when the deletion began. A kubelet ends one with a grace
// period of 0, and newer API servers then set deletionTimestamp to the present.
func (c podChange) keepDeletionStart() {
	if c.old != nil && !c.old.Deleting.IsZero() && !c.pod.Deleting.IsZero() {
		c.pod.DeletionMoved = max(c.pod.Deleting.Sub(c.old.DeletionStart())-c.pod.DeletionGrace, 0)
	}
}

func (s *Snapshot) recordDeparture(change podChange) {
	pod, log := change.pod, &s.departures
	if !change.gone && !leaving(pod) {
		return
	}
	if e := log.latestOf(keyOfObject(pod)); e != nil && e.Pod.UID == pod.UID && !e.Gone {
		updated := *e
		updated.Pod, updated.Gone = pod, change.gone
		log.entries.Put(s.generation, atSeq(e.Seq), &updated)
		return
	}
	e := &departureEntry{
		Departure:   Departure{At: change.at, Pod: pod, Before: change.old, Workload: s.TopOwner(pod), Gone: change.gone, Missed: change.source == watch.ByRelist},
		beforeStart: change.old != nil && leaving(change.old),
	}
	if e.beforeStart {
		if !change.gone {
			return // the pod itself still tells all that is known
		}
		e.At, e.Before = leftAt(change.old, e.At), nil
	} else if change.source.Late() {
		e.At = leftAt(pod, e.At)
	}
	if e.Node = s.Node(pod.NodeName); e.Node == nil && pod.NodeName != "" {
		e.Node, _, e.NodeGone = s.DeletedNode(pod.NodeName)
		e.NodeGone = e.NodeGone || s.Fresh(KindNode)
	}
	log.add(s.generation, e)
}

// leftAt is when a pod began to leave by its own timestamps, and never after it was seen leaving.
func leftAt(p *Pod, seen time.Time) time.Time {
	var at time.Time
	switch {
	case disrupted(p):
		at = p.Conditions.Get(string(corev1.DisruptionTarget)).Since
	case !p.Deleting.IsZero():
		at = p.DeletionStart()
	}
	if at.IsZero() || at.After(seen) {
		return seen
	}
	return at
}

func (l *departureLog) add(g cow.Generation, e *departureEntry) {
	if l.entries.Len() >= maxDepartures {
		l.trim(g)
	}
	l.seq++
	e.Seq = l.seq
	l.entries.Put(g, atSeq(e.Seq), e)
	l.latest.Set(g, keyOfObject(e.Pod), e.Seq)
}

// trim drops a tenth of the log from its older half. Deletions with no sign of
// an eviction go first, so that a busy CronJob does not push out last night's outage.
func (l *departureLog) trim(g cow.Generation) {
	var plain, notable []*departureEntry
	for _, e := range l.entries.Slice()[:maxDepartures/2+1] {
		if e.notable() {
			notable = append(notable, e)
		} else {
			plain = append(plain, e)
		}
	}
	for _, e := range append(plain, notable...)[:maxDepartures/10] {
		l.entries.Remove(g, atSeq(e.Seq))
		if key := keyOfObject(e.Pod); l.latest.Get(key) == e.Seq {
			l.latest.Delete(g, key)
		}
	}
}

func (e *departureEntry) notable() bool {
	return disrupted(e.Pod) || e.Pod.Reason != "" || e.NodeGone || e.Node != nil && (e.Node.Unschedulable || !e.Node.Ready())
}

// sawTaint corrects the departures that arrived before the NoExecute taint which caused them.
func (l *departureLog) sawTaint(g cow.Generation, at time.Time, node *Node) {
	for seq := l.seq; ; seq-- {
		e := l.entries.Get(atSeq(seq))
		if e == nil || at.Sub(e.At) > watchSkew {
			return
		}
		if e.Pod.NodeName == node.Name {
			updated := *e
			updated.Node = node
			l.entries.Put(g, atSeq(seq), &updated)
		}
	}
}
