package kube

import (
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"k8sdiag/internal/cluster/rawjson"
	"k8sdiag/internal/cluster/watch"
)

// maxAlterations is how many of each type an object keeps, so that an autoscaler's scales never push out a release.
// They go with their object, and never by age.
const maxAlterations = 4

// Alteration is a change of an object that could start trouble. Exactly one of its pointers is set.
type Alteration struct {
	// At is when the cache saw it. Late tells that it may have been made earlier, while the watch was broken.
	At   time.Time
	Late bool
	// Manager is the field manager that made it: a hint, and often empty.
	Manager string

	Release *ReleaseAlteration
	Scale   *ScaleAlteration
	Service *ServiceAlteration
	Node    *NodeAlteration
}

// ScaleAlteration is a change of a Deployment's or StatefulSet's replicas.
type ScaleAlteration struct{ From, To int }

// ServiceAlteration is a change of a Service's selector or ports.
type ServiceAlteration struct {
	Was, Is *corev1.Service
	// Serving tells that the new selector matched a ready pod at the time.
	Serving bool
}

// NodeAlteration holds what differs in a node.
type NodeAlteration struct {
	// Taints were added. Those that only mirror the node's conditions are left out.
	Taints []corev1.Taint
	// LabelsWere and LabelsAre hold the labels that changed, each where it was present.
	LabelsWere, LabelsAre map[string]string
	KubeletWas, KubeletIs string
}

// Alterations lists what the cache saw change in a Deployment, StatefulSet, DaemonSet, Service or Node,
// oldest first: the last four releases, the last four scales, and so on.
func (s *Snapshot) Alterations(ref Ref) []Alteration { return s.alterations.Get(ref) }

func (a Alteration) sameType(b Alteration) bool {
	return (a.Release == nil) == (b.Release == nil) && (a.Scale == nil) == (b.Scale == nil) &&
		(a.Node == nil || (a.Node.KubeletIs == "") == (b.Node.KubeletIs == "") && (a.Node.Taints == nil) == (b.Node.Taints == nil))
}

func (s *Snapshot) recordAlteration(ref Ref, a Alteration) {
	all, alike := slices.Clone(s.alterations.Get(ref)), 0
	for _, earlier := range all {
		if a.sameType(earlier) {
			alike++
		}
	}
	if first := slices.IndexFunc(all, a.sameType); alike >= maxAlterations {
		all = slices.Delete(all, first, first+1)
	}
	s.alterations.Set(s.generation, ref, slices.Clip(append(all, a)))
}

// sighting is one watch event, with what tells who caused it.
type sighting struct {
	at      time.Time
	late    bool
	entries []metav1.ManagedFieldsEntry
}

// alteration names the manager that owns the field and has just written. A pure removal leaves no such trace.
func (e sighting) alteration(path ...string) Alteration {
	const skew = time.Minute
	a := Alteration{At: e.at, Late: e.late}
	var newest time.Time
	for _, entry := range e.entries {
		// The entry for the scale subresource has no time.
		at := e.at.Add(-skew)
		if entry.Time != nil {
			at = entry.Time.Time
		} else if entry.Subresource != "scale" {
			continue
		}
		if e.at.Sub(at) <= skew && !at.Before(newest) && entry.FieldsV1 != nil && rawjson.At(entry.FieldsV1.GetRawString(), path...) != "" {
			a.Manager, newest = entry.Manager, at
		}
	}
	return a
}

// applyObject is put for a watch event, and records what it altered.
func (c *Cache) applyObject(kind Kind, event watch.Event) bool {
	s, key := c.snapshot, keyOfObject(event.Object)
	if kind != KindDeployment && kind != KindStatefulSet && kind != KindDaemonSet && kind != KindService {
		return s.put(event.Object)
	}
	old := s.objects.Get(kind).Get(key.amongObjects)
	if changed := s.put(event.Object); !changed || old == nil {
		return changed
	}
	ref, seen := Ref{Kind: kind, Namespace: key.namespace, Name: key.name}, sighting{c.now(), event.Source.Late(), event.Object.GetManagedFields()}
	switch is := s.objects.Get(kind).Get(key.amongObjects).(type) {
	case *Workload:
		s.recordWorkload(seen, old.(*Workload), is)
	case *corev1.Service:
		s.recordService(seen, ref, old.(*corev1.Service), is)
	}
	return true
}

func (s *Snapshot) recordWorkload(seen sighting, was, is *Workload) {
	if was.UID != is.UID {
		s.alterations.Delete(s.generation, is.Ref())
		return
	}
	if !was.Template.Same(is.Template) {
		a := seen.alteration("f:spec", "f:template")
		a.Release = s.outgoing(was, seen.at)
		s.recordAlteration(is.Ref(), a)
	}
	if from, to := replicasOf(was), replicasOf(is); from != nil && to != nil && *from != *to {
		a := seen.alteration("f:spec", "f:replicas")
		a.Scale = &ScaleAlteration{int(*from), int(*to)}
		s.recordAlteration(is.Ref(), a)
	}
}

func replicasOf(w *Workload) *int32 {
	switch {
	case w.Deployment != nil:
		return w.Deployment.Spec.Replicas
	case w.StatefulSet != nil:
		return w.StatefulSet.Spec.Replicas
	}
	return nil
}

func (s *Snapshot) recordService(seen sighting, ref Ref, was, is *corev1.Service) {
	field := "f:selector"
	switch {
	case was.UID != is.UID:
		s.alterations.Delete(s.generation, ref)
		return
	case !maps.Equal(was.Spec.Selector, is.Spec.Selector):
	case !reflect.DeepEqual(was.Spec.Ports, is.Spec.Ports):
		field = "f:ports"
	default:
		return
	}
	a := seen.alteration("f:spec", field)
	a.Service = &ServiceAlteration{Was: was, Is: is}
	for p := range s.PodsIn(ref.Namespace) {
		if len(is.Spec.Selector) > 0 && labels.ValidatedSetSelector(is.Spec.Selector).Matches(labels.Set(p.Labels)) && p.Ready() {
			a.Service.Serving = true
			break
		}
	}
	s.recordAlteration(ref, a)
}

// conditionTaints are effects of a node's trouble, and never its cause.
var conditionTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure,
	corev1.TaintNodePIDPressure, corev1.TaintNodeNetworkUnavailable,
}

func (s *Snapshot) recordNodeAlterations(seen sighting, was, is *Node) {
	record := func(diff NodeAlteration, path ...string) {
		a := seen.alteration(path...)
		a.Node = &diff
		s.recordAlteration(is.Ref(), a)
	}
	var added []corev1.Taint
	for _, taint := range is.Taints {
		had := slices.ContainsFunc(was.Taints, func(old corev1.Taint) bool { return old.MatchTaint(&taint) && old.Value == taint.Value })
		if !had && !slices.Contains(conditionTaints, taint.Key) {
			added = append(added, taint)
		}
	}
	if added != nil {
		record(NodeAlteration{Taints: added}, "f:spec", "f:taints")
	}
	if !maps.Equal(was.Labels, is.Labels) {
		diff := NodeAlteration{LabelsWere: without(was.Labels, is.Labels), LabelsAre: without(is.Labels, was.Labels)}
		// Nobody owns a label that was removed.
		key := slices.Min(slices.AppendSeq(slices.Collect(maps.Keys(diff.LabelsAre)), maps.Keys(diff.LabelsWere)))
		record(diff, "f:metadata", "f:labels", "f:"+key)
	}
	if was.KubeletVersion != is.KubeletVersion && was.KubeletVersion != "" && is.KubeletVersion != "" {
		// The kubelet only reports its version: it did not choose it.
		seen.entries = nil
		record(NodeAlteration{KubeletWas: was.KubeletVersion, KubeletIs: is.KubeletVersion})
	}
}

// without returns the labels of a that b lacks, or has with another value.
func without(a, b map[string]string) map[string]string {
	rest := map[string]string{}
	for key, value := range a {
		if other, ok := b[key]; !ok || other != value {
			rest[key] = value
		}
	}
	return rest
}
