package detect

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/controlplane"
	"k8sdiag/internal/checks/deletion"
	"k8sdiag/internal/checks/fleet"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/node"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/checks/webhook"
	"k8sdiag/internal/checks/workload"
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
	// Only the diagnosis knows that a node which is down would take the pod.
	if n := s.Node(facts.Behind.Name); n != nil && facts.Behind.Kind == kube.KindNode && !n.Ready() {
		if p.Since.Sub(notReadySince(n)) >= staleOutage && culprit.Kind == report.KindNodeGroup {
			return
		} else if p.Since.Sub(notReadySince(n)) < staleOutage {
			p.BecauseOf = n.Name
		}
	}
	if fleet.Shared(report.Detail(p.Signal.Detail)) {
		p.blameShared(culprit)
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
		roots = servers(s, kube.Ref(culprit))
		if use, full := inspect.FullQuota(s, culprit.Namespace, corev1.ResourceServices); full && s.Service(culprit.Namespace, culprit.Name) == nil {
			roots = append(roots, use.Quota)
		}
	case report.KindScheduler, controlplane.KindControllerManager:
		if p.Signal.Detail != string(scheduling.DetailSchedulerStopped) && p.Signal.Cause != string(controlplane.CodeControllerManagerStopped) {
			return
		}
		roots = []kube.Ref{kube.Ref(culprit)}
	case kube.KindDaemonSet:
		if p.Signal.Kind == rules.PodPending && !p.Signal.Pod.Scheduled {
			return
		}
		roots = []kube.Ref{kube.Ref(culprit)}
	case report.KindWebhook:
		roots = append(servers(s, facts.Behind), webhook.ConfigurationsOf(s, culprit.Name)...)
	case "CSIDriver", deletion.KindFinalizer, inspect.KindAPIService:
		roots = servers(s, facts.Behind)
	case kube.KindQuota:
		// The quota's own signal is about the Services that it keeps out, and not about pods.
		if p.Signal.Kind != rules.WorkloadProblem {
			roots = []kube.Ref{kube.Ref(culprit)}
		}
	case kube.KindNamespace:
		if p.Signal.Kind != rules.WorkloadProblem {
			return
		}
	case "ServiceAccount", "PriorityClass", "RuntimeClass", workload.KindPolicy, report.KindRegistry, scheduling.KindScaleUp, scheduling.KindNodePool, scheduling.KindQueue:
	default:
		return
	}
	p.Culprit, p.Signal.Culprit = culprit, culprit.Label()
	p.Roots = slices.DeleteFunc(roots, func(root kube.Ref) bool { return root == p.About })
}

// servers lists the workloads that a Service or a workload stands for.
func servers(s *kube.Snapshot, ref kube.Ref) []kube.Ref {
	switch {
	case ref.Name == "":
		return nil
	case ref.Kind == kube.KindService:
		return append(inspect.WorkloadsBehind(s, ref), ref)
	}
	return []kube.Ref{ref}
}

// blamePlugin gives a node that is not ready the network plugin as its culprit, if that is why.
func (p *Problem) blamePlugin(s *kube.Snapshot, n *kube.Node, o report.Options) {
	if plugin, failing := node.FailingPlugin(s, n); failing {
		p.blame(s, report.Facts{Culprit: o.Blame(plugin)})
	}
}

// blameShared takes a culprit that many nodes suffer from. If that is a workload, its own trouble explains the rest.
func (p *Problem) blameShared(culprit report.Culprit) {
	p.Culprit, p.Signal.Culprit = culprit, culprit.Label()
	if ref := kube.Ref(culprit); ref.Namespace != "" && ref != p.About {
		p.Roots = []kube.Ref{ref}
	}
}

// breaksNode reports a crash loop that is the reason why its node is not ready. A new node's plugin may need a few tries.
func (p *Problem) breaksNode(s *kube.Snapshot, n *kube.Node) bool {
	if p.Crashed == "" || p.About.Kind != kube.KindDaemonSet || joining(s, n) {
		return false
	}
	plugin, _ := node.FailingPlugin(s, n)
	return plugin == p.About
}
