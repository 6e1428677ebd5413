package kube

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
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
	entries := s.departures.entries
	from, _ := slices.BinarySearchFunc(entries, afterSeq+1, func(e *departureEntry, seq uint64) int { return cmp.Compare(e.Seq, seq) })
	var found []Departure
	for _, e := range entries[from:] {
		if !e.beforeStart {
			found = append(found, e.Departure)
		}
	}
	return found
}

// Departure finds the latest departure of a pod of that name.
func (s *Snapshot) Departure(namespace, name string) (Departure, bool) {
	if e := s.departures.latest[objectKey{namespace, name}]; e != nil {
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
	seq     uint64
	entries []*departureEntry
	latest  map[objectKey]*departureEntry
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
	source   sightingSource
}

func (s *Snapshot) recordDeparture(change podChange) {
	pod, log := change.pod, &s.departures
	if !change.gone && !leaving(pod) {
		return
	}
	if e := log.latest[keyOfObject(pod)]; e != nil && e.Pod.UID == pod.UID && !e.Gone {
		e.Pod, e.Gone = pod, change.gone
		return
	}
	e := &departureEntry{
		Departure:   Departure{At: change.at, Pod: pod, Before: change.old, Workload: s.TopOwner(pod), Gone: change.gone, Missed: change.source == byRelist},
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
	log.add(e)
}

// leftAt is when a pod began to leave by its own timestamps, and never after it was seen leaving.
func leftAt(p *Pod, seen time.Time) time.Time {
	var at time.Time
	switch {
	case disrupted(p):
		at = p.Conditions.Get(string(corev1.DisruptionTarget)).Since
	case !p.Deleting.IsZero():
		at = p.Deleting.Add(-p.DeletionGrace)
	}
	if at.IsZero() || at.After(seen) {
		return seen
	}
	return at
}

func (l *departureLog) add(e *departureEntry) {
	if l.latest == nil {
		l.latest = map[objectKey]*departureEntry{}
	}
	if len(l.entries) >= maxDepartures {
		l.trim()
	}
	l.seq++
	e.Seq = l.seq
	l.entries = append(l.entries, e)
	l.latest[keyOfObject(e.Pod)] = e
}

// trim drops a tenth of the log from its older half. Deletions with no sign of
// an eviction go first, so that a busy CronJob does not push out last night's outage.
func (l *departureLog) trim() {
	excess, lastOld := maxDepartures/10, l.entries[len(l.entries)/2].Seq
	for _, spareNotable := range []bool{true, false} {
		l.entries = slices.DeleteFunc(l.entries, func(e *departureEntry) bool {
			if excess == 0 || e.Seq > lastOld || spareNotable && e.notable() {
				return false
			}
			excess--
			if key := keyOfObject(e.Pod); l.latest[key] == e {
				delete(l.latest, key)
			}
			return true
		})
	}
}

func (e *departureEntry) notable() bool {
	return disrupted(e.Pod) || e.Pod.Reason != "" || e.NodeGone || e.Node != nil && (e.Node.Unschedulable || !e.Node.Ready())
}

// sawTaint mends the departures that overtook the NoExecute taint which caused them.
func (l *departureLog) sawTaint(at time.Time, node *Node) {
	for _, e := range slices.Backward(l.entries) {
		if at.Sub(e.At) > watchSkew {
			return
		}
		if e.Pod.NodeName == node.Name {
			e.Node = node
		}
	}
}
