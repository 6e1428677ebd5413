package detect

import (
	"context"
	"slices"
	"strings"

	"k8sdiag/internal/checks/app"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// However full a pass is, it explains the subjects of a few new alerts; and never of so many that our own problems would wait.
const fewestAlerted, mostAlerted = 5, 100

// Alerted is what explain says of the object that an alert names.
type Alerted struct {
	// Report is shared: it must not be changed.
	Report *report.Report
	// Kin are the objects whose incident would be the alert's too.
	Kin []kube.Ref
}

// OwnerOf returns the top-level workload of a pod, also of one that is gone, or of a Job or ReplicaSet. Any other object is its own.
// It is false if the cluster has neither.
func OwnerOf(s *kube.Snapshot, ref kube.Ref) (kube.Ref, bool) {
	if pod := s.Pod(ref.Namespace, ref.Name); pod != nil && ref.Kind == kube.KindPod {
		return s.TopOwner(pod), true
	}
	if ref.Kind == kube.KindPod {
		ref = formerOwner(s, ref)
	}
	if w := s.Workload(ref); w != nil && w.Owner != nil {
		return inspect.Controller(w.Meta), true
	}
	return ref, app.Exists(s, ref)
}

// formerOwner goes by what was seen of the pod or else, as after a restart, by the name that a controller gave it.
func formerOwner(s *kube.Snapshot, pod kube.Ref) kube.Ref {
	if d, seen := s.Departure(pod.Namespace, pod.Name); seen {
		return d.Workload
	}
	name := pod.Name
	for _, kinds := range [][]kube.Kind{{kube.KindReplicaSet, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindJob}, {kube.KindDeployment}} {
		name = name[:max(0, strings.LastIndex(name, "-"))]
		for _, kind := range kinds {
			if owner := (kube.Ref{Kind: kind, Namespace: pod.Namespace, Name: name}); s.Workload(owner) != nil {
				return owner
			}
		}
	}
	return pod
}

// Alerted explains an object, as Explain does a problem. It must follow Conditions in a pass, and is false if that has no time left.
func (d *Detector) Alerted(ctx context.Context, s *kube.Snapshot, ref kube.Ref, audience string, o report.Options) (Alerted, bool) {
	p, m := objectProblem(s, rules.Alertmanager, ref, s.Now, app.Alerted), &d.memo
	if m.entries[p.alike] == nil && audience == "" {
		if m.alerted >= mostAlerted || m.alerted >= fewestAlerted && m.budget <= 0 {
			return Alerted{}, false
		}
		m.alerted++
	}
	e := d.explain(ctx, s, &p, audience, o)
	if e.kin == nil {
		e.kin = kinOf(s, ref, e.report)
	}
	return Alerted{e.report, e.kin}, true
}

// kinOf lists an object, its workloads, and what is to blame for their fault.
func kinOf(s *kube.Snapshot, ref kube.Ref, r *report.Report) []kube.Ref {
	owner, _ := OwnerOf(s, ref)
	kin, pods := []kube.Ref{owner, ref}, inspect.PodsUnder(s, ref)
	switch ref.Kind {
	case kube.KindPod:
		if pod := s.Pod(ref.Namespace, ref.Name); pod != nil {
			pods = []*kube.Pod{pod}
		}
	case kube.KindAutoscaler:
		if hpa := s.Autoscaler(ref.Namespace, ref.Name); hpa != nil {
			kin = append(kin, kube.Ref{Kind: kube.Kind(hpa.Spec.ScaleTargetRef.Kind), Namespace: ref.Namespace, Name: hpa.Spec.ScaleTargetRef.Name})
		}
	case kube.KindClaim:
		for pod := range s.PodsIn(ref.Namespace) {
			if inspect.NeedsClaim(pod, ref.Name) {
				kin = append(kin, s.TopOwner(pod))
			}
		}
	}
	// A node that merely came closest to fitting is no kin; one that is down under a pod is.
	if culprit := kube.Ref(r.Facts.Culprit); culprit.Name != "" && culprit.Kind != kube.KindNode {
		kin = append(kin, culprit)
	}
	for _, pod := range pods {
		if n := s.Node(pod.NodeName); n != nil && !n.Ready() && !pod.Finished() {
			kin = append(kin, n.Ref())
		}
	}
	var distinct []kube.Ref
	for _, ref := range kin {
		if len(distinct) < maxKin && !slices.Contains(distinct, ref) {
			distinct = append(distinct, ref)
		}
	}
	return distinct
}

const maxKin = 20
