package find

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8sdiag/internal/checks/eviction"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Evicted is Pod for a pod that may be gone. A workload or a prefix stands for the pod of it that left last.
func Evicted(ctx context.Context, s *kube.Snapshot, target Target, o report.Options) (kube.Ref, error) {
	readings, err := target.readings()
	if err != nil {
		return kube.Ref{}, err
	}
	// A whole name wins over a prefix: web-1, which is gone, is not web-10.
	for _, r := range readings {
		if r.Namespace != "" && cmp.Or(r.Kind, kube.KindPod) == kube.KindPod {
			if _, err := eviction.Evicted(ctx, s, r.Namespace, r.Name, o); err == nil {
				return kube.Ref{Kind: kube.KindPod, Namespace: r.Namespace, Name: r.Name}, nil
			}
		}
	}
	want := readings[0]
	left := slices.Concat(eviction.PastEvictions(ctx, s), s.Departures(0))
	slices.SortStableFunc(left, func(a, b kube.Departure) int { return b.At.Compare(a.At) })
	if cmp.Or(want.Kind, kube.KindPod) != kube.KindPod {
		owner, err := Workload(ctx, s, target, o)
		if want.exact && o.Sees(want.Namespace) {
			owner, err = want.Ref, nil // it may be gone, or of a kind that is not read
		}
		if i := slices.IndexFunc(left, func(d kube.Departure) bool { return err == nil && d.Workload == owner }); i >= 0 {
			return left[i].Pod.Ref(), nil
		}
		p, err := Pod(ctx, s, target, inspect.Leaving, o)
		if err != nil {
			return kube.Ref{}, err
		}
		return p.Ref(), nil
	}

	gone := map[kube.Ref]bool{}
	for p := range s.Pods() {
		gone[p.Ref()] = false
	}
	for _, ns := range s.Namespaces() {
		if ref := (kube.Ref{Kind: kube.KindPod, Namespace: ns.Name, Name: want.Name}); len(s.Events(ref)) > 0 && s.Pod(ns.Name, want.Name) == nil {
			gone[ref] = true
		}
	}
	for _, d := range left {
		gone[d.Pod.Ref()] = true
	}
	all := slices.SortedFunc(maps.Keys(gone), func(a, b kube.Ref) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	ref, err := among(ctx, s, slices.Values(all), want, "pod", func(ref kube.Ref) bool { return gone[ref] }, o)
	// A pod that is still there, and only starts with the name, says nothing of the one that was asked for.
	if err == nil && ref.Name != want.Name && !gone[ref] {
		return kube.Ref{}, &report.ChoiceError{Problem: "nothing is known of a pod named " + want.Name, Choices: []report.Choice{{Cluster: s.Cluster, Target: report.Target(ref)}}}
	}
	return ref, err
}

// EvictedFrom returns the node that a question about evictions names, by node/NAME or by its whole name, and "" for any other target.
// The node may be gone.
func EvictedFrom(ctx context.Context, s *kube.Snapshot, target Target) (string, error) {
	readings, err := target.readings()
	if err != nil {
		return "", err
	}
	want := readings[0]
	_, _, deleted := s.DeletedNode(want.Name)
	known := deleted || s.Node(want.Name) != nil || len(s.PodsOn(want.Name)) > 0 || len(inspect.NodeEvents(s, want.Name)) > 0
	switch {
	case want.Kind == "" && known && !strings.Contains(target.Text, "/") && !slices.ContainsFunc(s.PodNamespaces(), func(in string) bool { return s.Pod(in, want.Name) != nil }):
		return want.Name, nil
	case want.Kind != kube.KindNode, len(readings) > 1 && !known && slices.Contains(s.PodNamespaces(), readings[1].Namespace):
		return "", nil
	case known, slices.ContainsFunc(eviction.PastEvictions(ctx, s), func(d kube.Departure) bool { return d.Pod.NodeName == want.Name }):
		return want.Name, nil
	}
	n, err := Node(ctx, s, target)
	if err != nil {
		return "", err
	}
	return n.Name, nil
}

// StillThere refuses the whole name of a pod that is known to be gone, which must not pass for the start of another's.
// It offers the pods that its workload has now, unless each of those has an identity of its own.
func StillThere(ctx context.Context, s *kube.Snapshot, target Target, o report.Options) error {
	readings, _ := target.readings() // whoever finds the pod says what is wrong with the text
	if len(readings) == 0 || cmp.Or(readings[0].Kind, kube.KindPod) != kube.KindPod {
		return nil
	}
	want, namespaces := readings[0], s.PodNamespaces()
	if want.Namespace != "" {
		namespaces = []string{want.Namespace}
	}
	namespaces = slices.DeleteFunc(namespaces, func(in string) bool { return !o.Sees(in) })
	if slices.ContainsFunc(namespaces, func(in string) bool { return s.Pod(in, want.Name) != nil }) {
		return nil
	}
	for _, in := range namespaces {
		ref := kube.Ref{Kind: kube.KindPod, Namespace: in, Name: want.Name}
		d, departed := s.Departure(in, want.Name)
		if !departed && (len(s.Events(ref)) == 0 || !s.Listed(kube.KindPod)) {
			continue
		}
		gone := &report.ChoiceError{Problem: fmt.Sprintf("pod %s/%s is gone, and `evicted %s` says why", in, want.Name, report.Target(ref))}
		for _, p := range inspect.LivePods(inspect.PodsUnder(s, d.Workload)) {
			if len(gone.Choices) < maxNearestNames && d.Workload.Kind != kube.KindStatefulSet {
				gone.Choices = append(gone.Choices, report.Choice{Cluster: s.Cluster, Target: report.Target(p.Ref())})
			}
		}
		return gone
	}
	return ctx.Err()
}
