package inspect

import (
	"strings"

	"k8sdiag/kube"
)

// KindAPIService is the kind of a culprit that is an aggregated API. APIServices are not read.
const KindAPIService kube.Kind = "APIService"

// metricsServers has parts of the names under which the servers of each metrics API usually run.
var metricsServers = map[string][]string{
	"metrics.k8s.io":          {"metrics-server"},
	"custom.metrics.k8s.io":   {"prometheus-adapter", "custom-metrics"},
	"external.metrics.k8s.io": {"keda-operator-metrics", "keda-metrics", "external-metrics"},
}

// MetricsServer finds, by its name, the Deployment behind an APIService such as v1beta1.metrics.k8s.io.
func MetricsServer(s *kube.Snapshot, apiService string) kube.Ref {
	_, group, _ := strings.Cut(apiService, ".")
	for ref := range s.Refs(kube.KindDeployment) {
		if MentionsAny(ref.Name, metricsServers[group]...) {
			return ref
		}
	}
	return kube.Ref{}
}
