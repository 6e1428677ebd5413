package detect

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// ownSurveys is how many pending workloads of one shape get a diagnosis each, before their cause stands for the rest.
const ownSurveys = 20

// shapeOf is equal for pods that the scheduler refuses in the same words, that ask for the same nodes, and that are too large for the same ones.
// It is "" for a pod that may have a reason of its own.
func shapeOf(s *kube.Snapshot, sizes nodeSizes, p *Problem) string {
	pod := s.Pod(p.Signal.Namespace, p.Signal.Name)
	if p.Signal.Kind != rules.PodPending || pod == nil || pod.NodeName+pod.NominatedNode != "" || !p.Evident {
		return ""
	}
	spec := pod.Spec
	if len(spec.ResourceClaims) > 0 || slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }) {
		return ""
	}
	places := corev1.PodSpec{NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations, SchedulerName: spec.SchedulerName, Priority: spec.Priority}
	for _, c := range spec.Containers {
		if slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 }) {
			return ""
		}
	}
	if spec.Affinity != nil {
		places.Affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	encoded, _ := places.Marshal() // API types always encode
	var said []string
	for _, e := range inspect.EventsOfPod(s, pod) {
		said = append(said, e.Reason+e.Message)
	}
	slices.Sort(said)
	return fmt.Sprint(pod.Conditions.Get("PodScheduled").Message, string(encoded), slices.Compact(said), sizes.exceededBy(spec.Requests))
}

// nodeSizes holds, for each resource, the distinct amounts that nodes can allocate, in order.
type nodeSizes map[corev1.ResourceName][]int64

func sizesOf(nodes []*kube.Node) nodeSizes {
	sizes := nodeSizes{}
	for _, node := range nodes {
		for name, amount := range amounts(node.Allocatable) {
			if i, known := slices.BinarySearch(sizes[name], amount); !known {
				sizes[name] = slices.Insert(sizes[name], i, amount)
			}
		}
	}
	return sizes
}

// exceededBy counts, for each resource, the sizes that are too small.
func (sizes nodeSizes) exceededBy(requests kube.Resources) map[corev1.ResourceName]int64 {
	exceeded := amounts(requests)
	for name, amount := range exceeded {
		i, _ := slices.BinarySearch(sizes[name], amount)
		exceeded[name] = int64(i)
	}
	return exceeded
}

func amounts(r kube.Resources) map[corev1.ResourceName]int64 {
	all := map[corev1.ResourceName]int64{corev1.ResourceCPU: r.MilliCPU, corev1.ResourceMemory: r.Memory, corev1.ResourceEphemeralStorage: r.EphemeralStorage}
	maps.Copy(all, r.Scalar)
	return all
}

// shapes lets a scan sort thousands of pending workloads by a few diagnoses. Each that it shows still gets its own.
type shapes map[string]*shape

type shape struct {
	diagnosed int
	// entry is nil once two diagnoses have differed.
	entry *memoEntry
}

func (all shapes) sample(key string, diagnose func() *memoEntry) *memoEntry {
	known := all[key]
	if known != nil && known.entry != nil && known.diagnosed >= ownSurveys {
		return known.entry
	}
	e := diagnose()
	switch {
	case key == "":
	case known == nil:
		all[key] = &shape{1, e}
	case known.entry != nil && e.sameCause(known.entry):
		known.diagnosed++
	default:
		known.entry = nil
	}
	return e
}

func (e *memoEntry) sameCause(other *memoEntry) bool {
	a, b := e.report, other.report
	return a.Cause().Code == b.Cause().Code && a.Cause().Detail == b.Cause().Detail && a.Facts.Culprit == b.Facts.Culprit &&
		a.Facts.Behind == b.Facts.Behind && a.Progress == b.Progress && len(a.Changes)+len(b.Changes) == 0
}
