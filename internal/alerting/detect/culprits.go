package detect

import (
	"slices"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// blame keeps a diagnosis's culprit if it is one that many can suffer from.
func (p *Problem) blame(s *kube.Snapshot, facts report.Facts) {
	culprit := facts.Culprit
	// A Job stays failed long after its culprit is mended.
	if p.Signal.Cause == string(report.CodeJobFailed) || p.Signal.Kind == rules.PodMisplaced {
		return
	}
	var roots []kube.Ref
	switch culprit.Kind {
	case "Secret", "ConfigMap":
		// One that is missing in many namespaces was to be put there by one hand.
		culprit.Namespace = ""
	case kube.KindNode:
		// For a pod without a node, it is only the node that came closest to fitting.
		if p.Signal.ObjectKind == string(kube.KindPod) && !p.Signal.Pod.Scheduled || p.Signal.Kind == rules.WorkloadProblem {
			return
		}
	case kube.KindService:
		roots = workloadsBehind(s, kube.Ref(culprit))
	case kube.KindDaemonSet:
		if p.Signal.Kind == rules.PodPending && !p.Signal.Pod.Scheduled {
			return
		}
		roots = []kube.Ref{kube.Ref(culprit)}
	case report.KindWebhook:
		roots = workloadsBehind(s, facts.Behind)
	case report.KindRegistry, "ResourceQuota", "CSIDriver":
	default:
		return
	}
	p.Culprit, p.Signal.Culprit = culprit, culprit.Label()
	p.Roots = slices.DeleteFunc(roots, func(root kube.Ref) bool { return root == p.About })
}

func workloadsBehind(s *kube.Snapshot, ref kube.Ref) (workloads []kube.Ref) {
	for _, service := range s.Services(ref.Namespace) {
		if service.Name != ref.Name {
			continue
		}
		for pod := range s.PodsIn(ref.Namespace) {
			if inspect.ServiceSelects(service, pod) && !slices.Contains(workloads, s.TopOwner(pod)) {
				workloads = append(workloads, s.TopOwner(pod))
			}
		}
	}
	return workloads
}
