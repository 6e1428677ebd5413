package inspect

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// WorkloadsBehind lists the workloads whose pods a Service selects or, if there is no such pod, would select.
func WorkloadsBehind(s *kube.Snapshot, ref kube.Ref) (workloads []kube.Ref) {
	services := s.Services(ref.Namespace)
	i := slices.IndexFunc(services, func(service *corev1.Service) bool { return service.Name == ref.Name })
	if i < 0 {
		return nil
	}
	for p := range s.PodsIn(ref.Namespace) {
		if ServiceSelects(services[i], p) && !slices.Contains(workloads, s.TopOwner(p)) {
			workloads = append(workloads, s.TopOwner(p))
		}
	}
	if len(workloads) == 0 {
		for w := range s.CurrentWorkloads() {
			if w.Namespace == ref.Namespace && w.Owner == nil && ServiceSelects(services[i], &kube.Pod{Meta: kube.Meta{Labels: w.Template.Labels}}) {
				workloads = append(workloads, w.Ref())
			}
		}
	}
	slices.SortFunc(workloads, CompareRefs)
	return workloads
}

func runsNetworkPlugin(p *kube.Pod) bool {
	return p.Owner != nil && p.Owner.Kind == kube.KindDaemonSet && NetworkPlugin(p.Owner.Name, p.Spec)
}

// NetworkPluginOn names the DaemonSet of the network plugin's pod on a node, or is zero.
func NetworkPluginOn(s *kube.Snapshot, node string) kube.Ref {
	if i := slices.IndexFunc(s.PodsOn(node), runsNetworkPlugin); i >= 0 {
		return Controller(s.PodsOn(node)[i].Meta)
	}
	return kube.Ref{}
}

// FailingNetworkPlugin returns the network plugin's DaemonSet and those of its pods on the nodes that do not run, if there are any.
func FailingNetworkPlugin(s *kube.Snapshot, nodes ...string) (kube.Ref, []*kube.Pod) {
	failing := map[kube.Ref][]*kube.Pod{}
	for _, node := range nodes {
		for _, p := range s.PodsOn(node) {
			if containerDown(p) && !Leaving(p) && runsNetworkPlugin(p) {
				failing[Controller(p.Meta)] = append(failing[Controller(p.Meta)], p)
			}
		}
	}
	if len(failing) == 0 {
		return kube.Ref{}, nil
	}
	// A plugin's add-ons wait for it, so the one that crashes leads.
	plugin := slices.MinFunc(slices.Collect(maps.Keys(failing)), func(a, b kube.Ref) int {
		return cmp.Or(min(Restarts(failing[b][0]), 1)-min(Restarts(failing[a][0]), 1), len(failing[b])-len(failing[a]), CompareRefs(a, b))
	})
	return plugin, failing[plugin]
}

// containerDown goes by the containers, since the node controller marks every pod of a NotReady node unready.
func containerDown(p *kube.Pod) bool {
	return slices.ContainsFunc(p.Containers, func(status kube.ContainerStatus) bool { return !status.Ready })
}

// FailingStorageDriver returns the workload of a CSI driver's pod on the node, if that does not run.
// A driver is known by the directory in which it offers the kubelet its socket.
func FailingStorageDriver(s *kube.Snapshot, node, driver string) kube.Ref {
	for _, p := range s.PodsOn(node) {
		if containerDown(p) && !Leaving(p) && mountsHostPath(p.Spec, "/plugins/"+driver) {
			return s.TopOwner(p)
		}
	}
	return kube.Ref{}
}
