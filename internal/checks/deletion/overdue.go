package deletion

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Overdue is a deleted object that may be stuck. Stuck has the last word.
type Overdue struct {
	Ref    kube.Ref
	Labels map[string]string
	Since  time.Time
	// Alike is equal for the pods that one answer serves.
	Alike string
	// DeadNode is the node whose pod it waits for, if any.
	DeadNode string
}

// AllOverdue lists them, the oldest first. It leaves out what another's trouble tells of: a pod on
// a dead node or of a StatefulSet, what is in a deleted namespace, and what waits for an object that is listed.
func AllOverdue(ctx context.Context, s *kube.Snapshot) (found []Overdue) {
	for ref := range candidates(s) {
		if ctx.Err() != nil {
			break
		}
		d, deleted := deletionOf(s, ref, report.Options{})
		if namespace := s.Namespace(ref.Namespace); !deleted || !d.late(slack) || namespace != nil && !namespace.Deleting.IsZero() {
			continue
		}
		overdue := Overdue{Ref: ref, Labels: d.labels, Since: d.due, Alike: ref.String()}
		if p := s.Pod(ref.Namespace, ref.Name); ref.Kind == kube.KindPod {
			if Stranded(s, p) || blocksStatefulSet(s, p) {
				continue
			}
			overdue.Alike = fmt.Sprint(ref.Namespace, p.NodeName, d.Finalizers, stopped(p))
		} else {
			h := d.hold()
			if !h.stuck || h.waitsFor.Name != "" && h.deadNode == "" && ref.Kind != kube.KindNamespace {
				continue
			}
			overdue.DeadNode = h.deadNode
		}
		found = append(found, overdue)
	}
	slices.SortStableFunc(found, func(a, b Overdue) int { return a.Since.Compare(b.Since) })
	return found
}

func blocksStatefulSet(s *kube.Snapshot, p *kube.Pod) bool {
	owner := cmp.Or(p.Owner, &kube.Owner{})
	set := s.Workload(kube.Ref{Kind: owner.Kind, Namespace: p.Namespace, Name: owner.Name})
	return set != nil && set.StatefulSet != nil && set.Deleting.IsZero()
}

// candidates walks the objects that may be being deleted, pods first.
func candidates(s *kube.Snapshot) iter.Seq[kube.Ref] {
	return func(yield func(kube.Ref) bool) {
		for p := range s.Pods() {
			if !p.Deleting.IsZero() && !yield(p.Ref()) {
				return
			}
		}
		for w := range s.CurrentWorkloads() {
			if !w.Deleting.IsZero() && !yield(w.Ref()) {
				return
			}
		}
		for _, kind := range []kube.Kind{kube.KindClaim, kube.KindService, kube.KindIngress, kube.KindVolume, kube.KindNamespace} {
			for ref := range s.Refs(kind) {
				if !yield(ref) {
					return
				}
			}
		}
	}
}
