// Package alertlabels reads the labels of an alert from Prometheus: which object they name,
// which alerts are one problem, and what of them a confined channel may see.
package alertlabels

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"k8sdiag/kube"
)

// Labels are an alert's.
type Labels map[string]string

// value prefers the metric's own label, which Prometheus renames where the scraped target has one of that name.
func (l Labels) value(name string) string { return cmp.Or(l["exported_"+name], l[name]) }

// Namespace is the one that the alert is about, or "".
func (l Labels) Namespace() string { return l.value("namespace") }

// objectLabels are in order of precedence. job is not among them: that is the scrape job.
var objectLabels = []struct {
	name string
	kind kube.Kind
}{
	{"persistentvolumeclaim", kube.KindClaim},
	{"horizontalpodautoscaler", kube.KindAutoscaler}, {"hpa", kube.KindAutoscaler},
	{"resourcequota", kube.KindQuota},
	{"job_name", kube.KindJob}, {"cronjob", kube.KindCronJob},
	{"statefulset", kube.KindStatefulSet}, {"daemonset", kube.KindDaemonSet}, {"deployment", kube.KindDeployment}, {"replicaset", kube.KindReplicaSet},
}

// Subject returns the object that the labels name, which may not exist, or the zero Ref. With a nil snapshot it goes by the labels alone.
func (l Labels) Subject(s *kube.Snapshot) kube.Ref {
	pod, node := l.pod(), l.node(s)
	switch {
	case pod.Name != "" && l["poddisruptionbudget"] == "" && l.named("KubePod", "KubeContainer", "CPUThrottling"):
		return pod
	case node.Name != "" && l.named("KubeNode", "Kubelet", "Node", "Host") && !l.named("NodeJS", "NodeJs", "Nodejs"):
		return node
	}
	if object := l.object(s); object.Name != "" {
		return object
	}
	switch {
	case l["persistentvolume"] != "" || l["poddisruptionbudget"] != "" || pod.Name == "" && l["exported_namespace"] != "" && l["exported_node"] == "":
		// Any pod and node are the exporter's.
		return kube.Ref{}
	case pod.Name == "" || l.podIsExporter():
		return node
	case s != nil && s.Has(node) && s.Has(pod) && !slices.Contains([]string{"", node.Name}, s.Pod(pod.Namespace, pod.Name).NodeName):
		// A pod that tells of another node is an exporter.
		return node
	}
	return pod
}

func (l Labels) named(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(l["alertname"], prefix) })
}

func (l Labels) object(s *kube.Snapshot) kube.Ref {
	ref := kube.Ref{Namespace: l.Namespace()}
	if ref.Namespace == "" {
		return kube.Ref{}
	}
	for _, label := range objectLabels {
		if ref.Kind, ref.Name = label.kind, l.value(label.name); ref.Name != "" {
			return ref
		}
	}
	kind := l.value("workload_type")
	for _, ref.Kind = range []kube.Kind{kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindCronJob, kube.KindJob, kube.KindReplicaSet} {
		if ref.Name = l.value("workload"); ref.Name != "" && (strings.EqualFold(kind, string(ref.Kind)) || kind == "" && s != nil && s.Has(ref)) {
			return ref
		}
	}
	return kube.Ref{}
}

func (l Labels) pod() kube.Ref {
	name := cmp.Or(l.value("pod"), l["pod_name"])
	// A metric with a namespace of its own and no pod has that of its exporter.
	if l.Namespace() == "" || name == "" || l["exported_pod"] == "" && l["exported_namespace"] != "" && l["namespace"] != "" {
		return kube.Ref{}
	}
	return kube.Ref{Kind: kube.KindPod, Namespace: l.Namespace(), Name: name}
}

// podIsExporter reports whether the label pod only says where the metric was scraped. The series of kube-state-metrics about a pod have its uid.
func (l Labels) podIsExporter() bool {
	pod := l["pod"]
	return l["exported_pod"] == "" && l["uid"] == "" &&
		(strings.Contains(pod, "kube-state-metrics") || strings.Contains(pod, "node-exporter") && strings.Contains(l["job"], "node"))
}

func (l Labels) node(s *kube.Snapshot) kube.Ref {
	name := l.value("node")
	// The node exporter's alerts have no label node. Their instance is the node's name, or else they name the exporter's pod there.
	if name == "" && s != nil {
		host, _, err := net.SplitHostPort(l["instance"])
		if err != nil {
			host = l["instance"]
		}
		if pod := s.Pod(l["namespace"], l["pod"]); s.Node(host) != nil {
			name = host
		} else if pod != nil && l.podIsExporter() && strings.Contains(pod.Name, "node-exporter") {
			name = pod.NodeName
		}
	}
	if name == "" {
		return kube.Ref{}
	}
	return kube.Ref{Kind: kube.KindNode, Name: name}
}
