package find

import (
	"cmp"
	"context"
	"maps"
	"slices"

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
