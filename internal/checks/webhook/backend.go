package webhook

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

type state int

const (
	unseen state = iota
	serving
	noService
	noReadyPod
)

// backend is what stands behind a webhook's Service.
type backend struct {
	service kube.Ref
	state   state
	// server is the workload that should answer, if one is known. pods counts its live ones.
	server kube.Ref
	pods   int
}

func (b backend) down() bool { return b.state == noService || b.state == noReadyPod }

func backendOf(s *kube.Snapshot, ref kube.Ref) backend {
	b := backend{service: ref}
	service := s.Service(ref.Namespace, ref.Name)
	switch {
	case ref.Name == "" || !s.ReadsNamespace(ref.Namespace):
	case service == nil && s.Listed(kube.KindService) && wasRead(s, ref.Namespace):
		b.state = noService
	case service == nil:
		// Without the Service, its name is the best sign of what serves it.
		if namesake := (kube.Ref{Kind: kube.KindDeployment, Namespace: ref.Namespace, Name: ref.Name}); s.Workload(namesake) != nil {
			b.server = namesake
			b.count(inspect.PodsUnder(s, namesake), false)
		}
	case len(service.Spec.Selector) > 0 && service.Spec.Type != corev1.ServiceTypeExternalName && (s.Listed(kube.KindPod) || !s.Live):
		var pods []*kube.Pod
		for p := range s.PodsIn(ref.Namespace) {
			if inspect.ServiceSelects(service, p) {
				pods = append(pods, p)
			}
		}
		b.count(pods, service.Spec.PublishNotReadyAddresses)
		if servers := inspect.WorkloadsBehind(s, ref); len(servers) > 0 {
			b.server = servers[0]
		}
	}
	if b.state == noReadyPod && !s.Listed(kube.KindPod) {
		b.state = reportedState(s.Workload(b.server))
	}
	return b
}

func (b *backend) count(pods []*kube.Pod, readyOrNot bool) {
	pods = inspect.LivePods(pods)
	b.state, b.pods = noReadyPod, len(pods)
	if slices.ContainsFunc(pods, func(p *kube.Pod) bool { return p.Ready() || readyOrNot }) {
		b.state = serving
	}
}

// reportedState goes by a Deployment's status, for a dump without pods.
func reportedState(w *kube.Workload) state {
	switch {
	case w == nil || w.Deployment == nil:
		return unseen
	case w.Deployment.Status.ReadyReplicas > 0:
		return serving
	}
	return noReadyPod
}

// wasRead reports whether what a namespace lacks does not exist. A dump does not say
// which namespaces it covers, so it must have a Service of that one, or look like one of all.
func wasRead(s *kube.Snapshot, namespace string) bool {
	return s.Live || len(s.Services(namespace)) > 0 ||
		s.Listed(kube.KindNamespace) && s.Namespace(namespace) == nil ||
		s.Service(corev1.NamespaceDefault, "kubernetes") != nil && slices.ContainsFunc(s.PodNamespaces(), func(name string) bool { return name != corev1.NamespaceDefault })
}

// scaledToZero reports a server that asks for no pods.
func (b backend) scaledToZero(s *kube.Snapshot) bool {
	replicas, declared := inspect.DeclaredReplicas(s.Workload(b.server))
	return declared && replicas == 0
}

// refusals lists what the API server has said to the controller of a workload's pods.
func refusals(s *kube.Snapshot, ref kube.Ref) (messages []string) {
	for _, set := range inspect.Revisions(s, ref) {
		for _, c := range set.ReplicaSet.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
				messages = append(messages, c.Message)
			}
		}
	}
	if event := inspect.NewestEvent(s.Events(ref), inspect.ReasonIs("FailedCreate")); event != nil {
		messages = append(messages, event.Message)
	}
	return messages
}
