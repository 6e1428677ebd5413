package eviction

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// namesShown is a node's default limit of pods, so that one outage is listed in full.
const namesShown = 110

// nodeToll is the pods that one node is known to have lost.
type nodeToll struct {
	// lost has the latest first.
	lost []lostPod
	// hidden counts those of namespaces that the reader may not see, and unplaced the evicted pods whose node is not recorded.
	hidden, unplaced int
}

type lostPod struct {
	*departureCase
	why departureCause
}

func tollOf(ctx context.Context, s *kube.Snapshot, node string, since time.Time, o report.Options) (toll nodeToll) {
	counted := map[kube.Ref][]string{}
	for _, d := range slices.Concat(s.Departures(0), PastEvictions(ctx, s)) {
		ref, uid := d.Pod.Ref(), d.Pod.UID
		again := slices.Contains(counted[ref], uid) || uid == "" && len(counted[ref]) > 0
		counted[ref] = append(counted[ref], uid)
		switch {
		case again || d.At.Before(since) || ctx.Err() != nil:
		case d.Pod.NodeName == "":
			toll.unplaced += inspect.OneIf(d.Seq == 0 && o.Sees(ref.Namespace))
		case d.Pod.NodeName == node:
			c := newDepartureCase(ctx, s, d, o)
			if why := c.cause(); why.eviction && o.Sees(ref.Namespace) {
				toll.lost = append(toll.lost, lostPod{c, why})
			} else if why.eviction {
				toll.hidden++
			}
		}
	}
	slices.SortStableFunc(toll.lost, func(a, b lostPod) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.Pod.Name, b.Pod.Name)) })
	return toll
}

// FromNode names the pods that were evicted from a node, which may be gone, and those that will be. It explains the latest.
func FromNode(ctx context.Context, s *kube.Snapshot, node string, o report.Options) report.Report {
	toll, doomed := tollOf(ctx, s, node, time.Time{}, o), doomedOn(s, node, o)
	ref := kube.Ref{Kind: kube.KindNode, Name: node}
	e := report.Explain(report.CodeNotEvicted, report.Inferred, "no pod or event tells of an eviction from it", "No eviction from %s is known. Events last about an hour.", node)
	opening := ref.String() + " is not known to have lost a pod"
	switch {
	case len(toll.lost) > 0:
		last := toll.lost[0]
		e, opening = last.why.Explanation, ref.String()+" lost "+words.Count(len(toll.lost)+toll.hidden, "pod")+"; "
		if len(toll.lost)+toll.hidden > 1 {
			opening += "of these, "
		}
		opening += last.opening(last.why)
	case toll.hidden > 0:
		e = report.Explain(report.CodeUnknown, report.Unknown, "their namespaces are not visible here", "The pods that %s lost are in other namespaces.", node)
		opening = ref.String() + " lost " + words.Count(toll.hidden, "pod")
	case len(doomed) > 0:
		e.Brief = words.Count(len(doomed), "pod") + " will be evicted if nothing changes"
	}
	r := e.Report(s, ref, opening)
	r.Facts.Impact = report.Impact{Nodes: 1, Pods: len(toll.lost) + toll.hidden}
	var lines []string
	for _, p := range toll.lost {
		lines = append(lines, fmt.Sprintf("%s (%s)", p.opening(p.why), p.why.Code))
	}
	if lines = report.FirstLines(lines, namesShown, "pod"); toll.hidden > 0 {
		lines = append(lines, words.Count(toll.hidden, "pod")+" in other namespaces")
	}
	report.AddLines(&r, "Pods lost, the latest first", lines)
	report.AddLines(&r, "Still there", report.FirstLines(doomed, namesShown, "pod"))
	if toll.unplaced > 0 {
		report.Admit(&r, report.Gap{Source: report.SourceObjects, Kind: kube.KindEvent, Reason: report.Partial},
			"the node of "+words.Count(toll.unplaced, "evicted pod")+": the events that name it have expired")
	}
	report.AdmitGaps(&r, s, kube.KindPod, kube.KindEvent, kube.KindNode)
	return r
}

// doomedOn says of each pod that a NoExecute taint will evict from the node when that is due.
func doomedOn(s *kube.Snapshot, node string, o report.Options) (lines []string) {
	n := s.Node(node)
	for _, p := range s.PodsOn(node) {
		if _, doomed := firstEvictingTaint(p, n); (doomed || n == nil && !nodeRemoval(s, node).IsZero()) && !inspect.Leaving(p) && o.Sees(p.Namespace) {
			lines = append(lines, report.PodAndOwner(p.Ref(), s.TopOwner(p))+" is "+expectedEviction(s, p))
		}
	}
	return lines
}

// NameRecent adds to a report on a node the names of the pods that it lost in the last hour.
func NameRecent(ctx context.Context, r *report.Report, s *kube.Snapshot, node string, o report.Options) {
	var names []string
	for _, p := range tollOf(ctx, s, node, s.Now.Add(-time.Hour), o).lost {
		names = append(names, p.Pod.Namespace+"/"+p.Pod.Name)
	}
	if names = report.Distinct(names); len(names) > 0 {
		report.AddLines(r, "Pods lost in the last hour", []string{words.List(names, 5) + "; `evicted node/" + node + "` says why"})
	}
}
