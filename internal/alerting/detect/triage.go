package detect

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// grantTurns spends the pass's budget on the problems that have no diagnosis yet. Where it does not reach,
// those go first that the rules call worst without a cause, and of those the newest: a storm must not delay what follows it.
func (d *Detector) grantTurns(problems []*Problem) (granted map[string]bool) {
	type request struct {
		*Problem
		urgency int
	}
	var requests []request
	granted, demand := map[string]bool{}, 0
	for _, p := range problems {
		if _, asked := granted[p.alike]; !asked && d.memo.entries[p.alike] == nil {
			granted[p.alike], requests, demand = true, append(requests, request{Problem: p}), demand+d.memo.cost(p)
		}
	}
	if demand <= d.memo.budget {
		return granted
	}
	for i := range requests {
		if d.Urgency != nil {
			requests[i].urgency = d.Urgency(requests[i].Signal)
		}
	}
	slices.SortStableFunc(requests, func(a, b request) int { return cmp.Or(b.urgency-a.urgency, b.Since.Compare(a.Since)) })
	left := d.memo.budget
	for _, r := range requests {
		granted[r.alike], left = left > 0, left-d.memo.cost(r.Problem)
	}
	return granted
}

// ownSurveys is how many pending workloads of one shape get a diagnosis each, before their cause stands for the rest.
const ownSurveys = 20

// shapeOf is equal for pods that the scheduler refuses in the same words, and that ask for the same nodes. It is "" for a pod that may have a reason of its own.
func shapeOf(s *kube.Snapshot, p *Problem) string {
	pod := s.Pod(p.Signal.Namespace, p.Signal.Name)
	if p.Signal.Kind != rules.PodPending || pod == nil || pod.NodeName+pod.NominatedNode != "" || !p.Evident {
		return ""
	}
	spec := pod.Spec
	if len(spec.ResourceClaims) > 0 || slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }) {
		return ""
	}
	places := corev1.PodSpec{NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations, SchedulerName: spec.SchedulerName}
	if spec.Affinity != nil {
		places.Affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	encoded, _ := places.Marshal() // API types always encode
	var said []string
	for _, e := range inspect.EventsOfPod(s, pod) {
		said = append(said, e.Reason+e.Message)
	}
	slices.Sort(said)
	return fmt.Sprint(pod.Conditions.Get("PodScheduled").Message, string(encoded), slices.Compact(said))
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
