package eviction

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

var nodeInEvent = regexp.MustCompile(`^Successfully assigned \S+ to (\S+)|^Preempted by .* on node (\S+)|^pod evict(?:ed|ion) from (\S+) node`)

// evictionReasons are the reasons of events that record an eviction. The
// descheduler's is the name of its strategy.
var evictionReasons = append([]string{
	"TaintManagerEviction", "Preempted", "Evicted", "ScaleDown", "Disrupted",
	"Preempting", "NodeShutdown", "NodeAffinity", "NodePorts", "TaintToleration", "UnexpectedAdmissionError", "TopologyAffinityError", "SysctlForbidden",
	"OutOfcpu", "OutOfmemory", "OutOfpods", "OutOfephemeral-storage", "PodLifeTime", "RemoveFailedPods", "RemovePodsHavingTooManyRestarts",
}, moveReasons...)

// PastEvictions finds, oldest first, the evictions that pods and events still
// show, for when nobody watched them happen. Of a pod that is gone, only the
// name, UID, node and owner are its own. Seq is zero.
func PastEvictions(ctx context.Context, s *kube.Snapshot) []kube.Departure {
	var found []kube.Departure
	keep := func(d kube.Departure) {
		if newDepartureCase(ctx, s, d, report.Options{}).cause().eviction {
			found = append(found, d)
		}
	}
	for p := range s.Pods() {
		if ctx.Err() != nil {
			return nil
		}
		if !p.Deleting.IsZero() || p.Finished() && (p.Reason != "" || p.Conditions.Get("DisruptionTarget").Status == "True") {
			keep(departureOfPresent(s, p))
		}
	}
	asked := map[kube.Ref]bool{}
	for _, reason := range evictionReasons {
		for _, e := range s.EventsByReason(reason) {
			if ctx.Err() != nil {
				return nil
			}
			if e.About.Kind != kube.KindPod || asked[e.About] {
				continue
			}
			asked[e.About] = true
			if d, ok := departureFromTraces(s, e.About, s.Pod(e.About.Namespace, e.About.Name)); ok {
				keep(d)
			}
		}
	}
	slices.SortFunc(found, func(a, b kube.Departure) int {
		return cmp.Or(a.At.Compare(b.At), strings.Compare(a.Pod.Namespace, b.Pod.Namespace), strings.Compare(a.Pod.Name, b.Pod.Name))
	})
	return found
}

// departureFromTraces rebuilds the last pod of a name that is gone, from events
// and audit entries. The namesake, if any, is the pod that has the name now.
func departureFromTraces(s *kube.Snapshot, ref kube.Ref, namesake *kube.Pod) (kube.Departure, bool) {
	earlier := func(t time.Time) bool { return namesake == nil || !t.After(namesake.Created.Add(inspect.ClockSkew)) }
	p := &kube.Pod{Meta: kube.Meta{Namespace: ref.Namespace, Name: ref.Name}, Spec: &kube.PodSpec{}}
	events := slices.DeleteFunc(slices.Clone(s.Events(ref)), func(e *kube.Event) bool {
		return namesake != nil && (e.AboutUID == namesake.UID && e.AboutUID != "" || e.AboutUID == "" && !earlier(e.Last))
	})
	last := inspect.NewestEvent(events, func(e *kube.Event) bool { return e.AboutUID != "" })
	if last != nil {
		p.UID = last.AboutUID
	}
	// What happened before this pod was scheduled happened to a still earlier one.
	var scheduled, left, stopped, anything time.Time
	for _, e := range events {
		if e.AboutUID != "" && (e.AboutUID != p.UID || e.Reason == "Scheduled") {
			scheduled = inspect.Later(scheduled, e.Last)
		}
	}
	leftAt := func(t time.Time) {
		if earlier(t) && !t.Before(scheduled) {
			left = inspect.Later(left, t)
		}
	}
	for _, e := range events {
		if e.AboutUID != "" && e.AboutUID != p.UID {
			continue
		}
		anything = inspect.Later(anything, e.Last)
		p.NodeName = cmp.Or(nodeOfEvent(e), p.NodeName)
		switch {
		case eventOfKubeletFailure(e) || eventOfTaintEviction(e) || e.Reason == "Preempted" || evictingTool(e) != "":
			leftAt(e.Last)
		case eventOfStop(e):
			stopped = e.Last
		}
	}
	for _, r := range s.Journal.Removals(ref) {
		if r.Code < 300 && !removalByKubelet(r) {
			leftAt(r.At)
		}
	}
	adoptByName(s, p)
	if e := ownerDeletionEvent(s, p, func(_, last time.Time) bool { return earlier(last) }); e != nil {
		leftAt(e.Last)
	}
	if namesake != nil && left.IsZero() && last == nil {
		return kube.Departure{}, false
	}
	d := kube.Departure{Pod: p, Gone: true, Workload: s.TopOwner(p), At: left}
	d.Node, d.NodeGone = nodeOfDeparture(s, p.NodeName)
	if d.At.IsZero() {
		d.At = stopped
	}
	if d.At.IsZero() && d.NodeGone && !ownerIsGone(s, p) {
		d.At = nodeRemoval(s, p.NodeName)
	}
	return d, !d.At.IsZero() || !anything.IsZero()
}

// nodeOfEvent is the node that an event of a pod places it on, or "".
func nodeOfEvent(e *kube.Event) string {
	if m := nodeInEvent.FindStringSubmatch(e.Message); m != nil {
		return m[1] + m[2] + m[3]
	}
	if e.Component == "kubelet" {
		return e.Host
	}
	return ""
}

func eventOfStop(e *kube.Event) bool {
	return e.Reason == "Killing" && strings.HasPrefix(e.Message, "Stopping container")
}

// adoptByName gives a rebuilt pod the owner that its name points to, and the spec of a sibling.
func adoptByName(s *kube.Snapshot, p *kube.Pod) {
	var candidates []kube.Ref
	if m := inspect.OrdinalName.FindStringSubmatch(p.Name); m != nil {
		candidates = append(candidates, kube.Ref{Kind: kube.KindStatefulSet, Namespace: p.Namespace, Name: m[1]})
	}
	if m := inspect.GeneratedName.FindStringSubmatch(p.Name); m != nil {
		for _, kind := range []kube.Kind{kube.KindReplicaSet, kube.KindDaemonSet, kube.KindJob} {
			candidates = append(candidates, kube.Ref{Kind: kind, Namespace: p.Namespace, Name: m[1]})
		}
	}
	for _, ref := range candidates {
		if siblings := s.PodsOf(ref); len(siblings) > 0 {
			p.Owner, p.Spec, p.Labels = siblings[0].Owner, siblings[0].Spec, siblings[0].Labels
			return
		}
		if w := s.Workload(ref); w != nil {
			p.Owner, p.Spec, p.Labels = &kube.Owner{Kind: w.Kind, Name: w.Name, UID: w.UID}, cmp.Or(w.Template.Spec, p.Spec), w.Template.Labels
			return
		}
		if len(s.Events(ref)) > 0 {
			p.Owner = &kube.Owner{Kind: ref.Kind, Name: ref.Name}
			return
		}
	}
}

// ownerDeletionEvent finds the event in which the pod's controller says that it deleted the pod.
func ownerDeletionEvent(s *kube.Snapshot, p *kube.Pod, during func(first, last time.Time) bool) *kube.Event {
	if p.Owner == nil {
		return nil
	}
	return inspect.NewestEvent(s.Events(inspect.Controller(p.Meta)), func(e *kube.Event) bool {
		return e.Reason == "SuccessfulDelete" && slices.Contains(strings.Fields(e.Message), p.Name) && during(e.First, e.Last)
	})
}
