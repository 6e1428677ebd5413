package inspect

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"k8sdiag/kube"
)

// NodesWithDriver names the nodes on which a CSI driver is registered. known is false if no node's CSINode was read.
func NodesWithDriver(s *kube.Snapshot, driver string) (nodes []string, known bool) {
	for _, n := range s.Nodes() {
		if registered := s.CSINode(n.Name); registered != nil {
			known = true
			if slices.ContainsFunc(registered.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == driver }) {
				nodes = append(nodes, n.Name)
			}
		}
	}
	return nodes, known && s.Listed(kube.KindCSINode)
}

// StoragePlugins lists the DaemonSets that run a CSI driver on the nodes: those with a directory of the driver's name
// or, if there is none, the one node plugin that runs just where the driver is registered, which is inferred.
func StoragePlugins(s *kube.Snapshot, driver string) (plugins []*kube.Workload, inferred bool) {
	registered, _ := NodesWithDriver(s, driver)
	slices.Sort(registered)
	var alike []*kube.Workload
	for w := range s.CurrentWorkloads() {
		switch {
		case w.DaemonSet == nil:
		case mountsHostPath(w.Template.Spec, "/plugins/"+driver):
			plugins = append(plugins, w)
		case len(registered) > 0 && mountsHostPath(w.Template.Spec, "/plugins_registry") && slices.Equal(readyOn(s, w), registered):
			alike = append(alike, w)
		}
	}
	if len(plugins) == 0 && len(alike) == 1 {
		return alike, true
	}
	slices.SortFunc(plugins, func(a, b *kube.Workload) int { return strings.Compare(a.Ref().String(), b.Ref().String()) })
	return plugins, false
}

func readyOn(s *kube.Snapshot, w *kube.Workload) (nodes []string) {
	for _, p := range s.PodsOf(w.Ref()) {
		if p.Ready() {
			nodes = append(nodes, p.NodeName)
		}
	}
	slices.Sort(nodes)
	return nodes
}

func mountsHostPath(spec *kube.PodSpec, suffix string) bool {
	return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
		return v.HostPath != nil && strings.HasSuffix(path.Clean(v.HostPath.Path), suffix)
	})
}

// WaitsForConsumer reports whether the claims of a class, which may be nil, are bound only once their pod has a node.
func WaitsForConsumer(class *storagev1.StorageClass) bool {
	return class != nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}
