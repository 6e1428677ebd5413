package eviction

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

const (
	// loopWindow is how far back evictions count toward a loop. Events last less long.
	loopWindow = 3 * time.Hour
	// loopRepeats is how many evictions must have changed nothing. One may be a coincidence.
	loopRepeats = 2
	// A loop is over after twice its longest pause, within these bounds.
	shortestQuiet, longestQuiet = 10 * time.Minute, time.Hour
	// vpaMark is the annotation that the VPA's webhook gives a pod whose requests it has set.
	vpaMark = "vpaUpdates"
)

// moveReasons are the reasons of the events of evictions that are meant to change a pod's requests or its node.
// The descheduler's strategies that only recycle pods are left out, since those may well come back to the same node.
var moveReasons = []string{
	"EvictedByVPA", "Descheduled", "LowNodeUtilization", "HighNodeUtilization", "RemoveDuplicates", "RemovePodsViolatingInterPodAntiAffinity",
	"RemovePodsViolatingNodeAffinity", "RemovePodsViolatingNodeTaints", "RemovePodsViolatingTopologySpreadConstraint",
}

// move is one such eviction.
type move struct {
	tool, strategy string
	workload       kube.Ref
	pod, node      string
	// born is zero if it is not known, and spec nil for a pod that was not seen.
	born, at time.Time
	spec     *kube.PodSpec
}

// Loop is a workload whose pods one tool evicts again and again, to no effect.
type Loop struct {
	Workload kube.Ref
	// Since is the time of the first of the evictions.
	Since time.Time
	// moves has the oldest first, and newest is the workload's youngest pod, or nil.
	moves  []move
	newest *kube.Pod
}

// Loops finds the loops that are still going on in a namespace, or in all if that is empty. Drains make none.
func Loops(ctx context.Context, s *kube.Snapshot, namespace string) (loops []Loop) {
	type key struct {
		workload kube.Ref
		tool     string
	}
	groups := map[key][]move{}
	for _, m := range movesIn(ctx, s, namespace) {
		groups[key{m.workload, m.tool}] = append(groups[key{m.workload, m.tool}], m)
	}
	for moves := range maps.Values(groups) {
		if len(moves) <= loopRepeats || ctx.Err() != nil {
			continue
		}
		slices.SortFunc(moves, func(a, b move) int { return cmp.Or(a.at.Compare(b.at), strings.Compare(a.pod, b.pod)) })
		l := Loop{Workload: moves[0].workload, Since: moves[0].at, moves: moves}
		pods := inspect.LivePods(inspect.PodsUnder(s, l.Workload))
		if len(pods) > 0 {
			l.newest = slices.MaxFunc(pods, func(a, b *kube.Pod) int { return a.Created.Compare(b.Created) })
		}
		replicas, declared := inspect.DeclaredReplicas(s.Workload(l.Workload))
		stopped := declared && replicas == 0 || len(pods) == 0 && s.Now.Sub(l.last().at) > replacedWithin
		if !stopped && l.goesOn(s.Now) && !l.tookEffect() && l.repeats(max(replicas, len(pods))) >= loopRepeats {
			loops = append(loops, l)
		}
	}
	slices.SortFunc(loops, func(a, b Loop) int {
		return cmp.Or(a.Since.Compare(b.Since), strings.Compare(a.Workload.String(), b.Workload.String()), strings.Compare(a.last().tool, b.last().tool))
	})
	return loops
}

// LoopOf returns the loop that a top-level workload is in.
func LoopOf(ctx context.Context, s *kube.Snapshot, workload kube.Ref) (Loop, bool) {
	for _, l := range Loops(ctx, s, workload.Namespace) {
		if l.Workload == workload {
			return l, true
		}
	}
	return Loop{}, false
}

func (l Loop) last() move { return l.moves[len(l.moves)-1] }

func (l Loop) goesOn(now time.Time) bool {
	var pause time.Duration
	for i, m := range l.moves[1:] {
		pause = max(pause, m.at.Sub(l.moves[i].at))
	}
	return now.Sub(l.last().at) < min(max(2*pause, shortestQuiet), longestQuiet)
}

// tookEffect reports that the VPA's latest eviction did change the requests.
func (l Loop) tookEffect() bool {
	switch last := l.last(); {
	case last.tool != toolVPA || l.newest == nil:
		return false
	case last.spec == nil:
		return l.newest.Annotations[vpaMark] != ""
	default:
		return last.replacedBy(l.newest.Name, l.newest.Created) && !sameRequests(last.spec, l.newest.Spec)
	}
}

// repeats counts the evictions that hit a pod which an earlier one had left with the same requests, or on the same node.
func (l Loop) repeats(replicas int) int {
	traced, unseen, perNode := 0, 0, map[string]int{}
	for i, m := range l.moves {
		// Only the evictions of the minutes before its birth can have led to a pod.
		from, _ := slices.BinarySearchFunc(l.moves[:i], m.born.Add(-replacedWithin), func(m move, t time.Time) int { return m.at.Compare(t) })
		replaces := slices.ContainsFunc(l.moves[from:i], func(earlier move) bool {
			return earlier.replacedBy(m.pod, m.born) && (m.tool != toolVPA || sameRequests(earlier.spec, m.spec))
		})
		traced += inspect.OneIf(replaces && (m.tool == toolVPA || m.node != "" && perNode[m.node] > 0))
		unseen += inspect.OneIf(m.spec == nil)
		perNode[m.node]++
	}
	// Where the pods were not followed, more evictions than there are replicas must have hit replacements.
	if l.last().tool == toolVPA {
		return max(traced, unseen-replicas)
	}
	delete(perNode, "")
	for _, n := range perNode {
		traced = max(traced, min(n, unseen)-replicas)
	}
	return traced
}

func (m move) replacedBy(pod string, born time.Time) bool {
	after := born.Sub(m.at)
	return after >= -inspect.ClockSkew && (after <= replacedWithin || pod == m.pod)
}

// sameRequests is also true if a spec is not known.
func sameRequests(a, b *kube.PodSpec) bool {
	return a == nil || b == nil || reflect.DeepEqual(a.Requests, b.Requests)
}

// movesIn reads the tools' events, and the audit log for the pods that left without one.
func movesIn(ctx context.Context, s *kube.Snapshot, namespace string) (moves []move) {
	wanted := func(in string, at time.Time) bool {
		return (namespace == "" || in == namespace) && s.Now.Sub(at) < loopWindow && ctx.Err() == nil
	}
	departed := map[string]kube.Departure{}
	for d := range s.EachDeparture(0) {
		if wanted(d.Pod.Namespace, d.At) && d.Pod.Owner != nil {
			departed[d.Pod.UID] = d
		}
	}
	announced := map[string]bool{}
	for _, reason := range moveReasons {
		for _, e := range s.EventsByReason(reason) {
			id := cmp.Or(e.AboutUID, e.About.String())
			if e.About.Kind != kube.KindPod || evictingTool(e) == "" || !wanted(e.About.Namespace, e.Last) || announced[id] {
				continue
			}
			announced[id] = true
			if d, seen := departed[id]; seen {
				moves = append(moves, moveOf(d, evictingTool(e), reason))
			} else if m, ok := moveFromTraces(s, e); ok {
				moves = append(moves, m)
			}
		}
	}
	for uid, d := range departed {
		if tool := auditedTool(s, d); tool != "" && !announced[uid] {
			moves = append(moves, moveOf(d, tool, ""))
		}
	}
	return moves
}

// auditedTool names the tool that the audit log shows evicting a pod. One that has an event too is judged by that.
func auditedTool(s *kube.Snapshot, d kube.Departure) string {
	for _, r := range s.Journal.Removals(d.Pod.Ref()) {
		switch {
		case !r.Eviction || r.Code >= 300 || r.At.Sub(d.At).Abs() > inspect.EventLag:
		case slices.ContainsFunc(inspect.EventsOfPod(s, d.Pod), func(e *kube.Event) bool { return evictingTool(e) != "" }):
		case strings.Contains(r.Writer.Name, "vpa-updater"):
			return toolVPA
		case strings.Contains(r.Writer.Name, "descheduler"):
			return toolDescheduler
		}
	}
	return ""
}

func moveOf(d kube.Departure, tool, strategy string) move {
	p := d.Pod
	return move{tool: tool, strategy: strategy, workload: d.Workload, pod: p.Name, node: p.NodeName, born: p.Created, at: d.At, spec: p.Spec}
}

// moveFromTraces takes the events of that very pod, since a StatefulSet's pods share a name.
func moveFromTraces(s *kube.Snapshot, announced *kube.Event) (move, bool) {
	p := &kube.Pod{Meta: kube.Meta{Namespace: announced.About.Namespace, Name: announced.About.Name}}
	adoptByName(s, p)
	m := move{tool: evictingTool(announced), strategy: announced.Reason, workload: s.TopOwner(p), pod: p.Name, at: announced.Last}
	for _, e := range inspect.Events(s, announced.About, announced.AboutUID) {
		m.node = cmp.Or(nodeOfEvent(e), m.node)
		if e.Reason == "Scheduled" && !e.Last.After(m.at) {
			m.born = e.Last
		}
	}
	return m, p.Owner != nil
}
