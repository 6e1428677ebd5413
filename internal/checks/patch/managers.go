package patch

import (
	"cmp"
	"fmt"
	"strings"

	"k8sdiag/kube"
)

const managedBy = "app.kubernetes.io/managed-by"

// ownerLabels name the custom resource behind an object, for operators that may set no controller reference.
var ownerLabels = []struct {
	label string
	kind  kube.Kind
}{
	{"cnpg.io/cluster", "Cluster"},
	{"postgres-operator.crunchydata.com/cluster", "PostgresCluster"},
	{"elasticsearch.k8s.elastic.co/cluster-name", "Elasticsearch"},
}

// Operator names where the object is changed if an operator owns it: "Kafka shop/events". It is empty for most objects.
func (x Object) Operator() string {
	labels := x.meta.Labels
	resource := func(kind kube.Kind, name string) string {
		return kube.Ref{Kind: kind, Namespace: x.Ref.Namespace, Name: name}.String()
	}
	if owner := x.meta.Owner; owner != nil {
		if custom(owner) {
			return authored(kube.Ref{Kind: owner.Kind, Namespace: x.Ref.Namespace, Name: owner.Name}, labels).String()
		}
		return ""
	}
	// A chart's own Service or budget may carry an operator's labels, to go with its pods.
	if x.deployer() != "" && !strings.Contains(labels[managedBy], "operator") || labels[managedBy] == "Helm" {
		return ""
	}
	for _, known := range ownerLabels {
		if name := labels[known.label]; name != "" {
			return resource(known.kind, name)
		}
	}
	switch manager := cmp.Or(labels[managedBy], labels["managed-by"]); {
	case labels["application"] == "spilo" && labels["cluster-name"] != "":
		return resource("postgresql", labels["cluster-name"])
	case labels["olm.owner"] != "" && labels["olm.owner.kind"] != "":
		return "the Subscription of " + labels["olm.owner.kind"] + " " + labels["olm.owner"]
	case strings.Contains(strings.ToLower(manager), "operator"):
		return "the custom resource from which " + manager + " makes it"
	}
	return ""
}

// authored looks past an owner that its operator generates to the resource that people write.
func authored(owner kube.Ref, labels map[string]string) kube.Ref {
	if cluster := labels["strimzi.io/cluster"]; owner.Kind == "StrimziPodSet" && cluster != "" {
		owner.Kind, owner.Name = kube.Kind(cmp.Or(labels["strimzi.io/kind"], "Kafka")), cluster
	}
	return owner
}

// custom reports whether an owner is of a kind that Kubernetes does not come with.
func custom(owner *kube.Owner) bool {
	group, _, _ := strings.Cut(owner.APIVersion, "/")
	return strings.Contains(group, ".")
}

// RevertedBy says what would undo a change of the object, and where to make it last, or is empty.
func (x Object) RevertedBy() string {
	if x.Operator() != "" {
		return fmt.Sprintf("An operator owns %s, and would undo a change made there.", x.name())
	}
	return x.deployer()
}

func (x Object) deployer() string {
	const source, values = ": make it in the source too.", ": make it in the values too."
	manages := " manages " + x.name()
	switch labels, annotations := x.meta.Labels, x.meta.Annotations; {
	case annotations["argocd.argoproj.io/tracking-id"] != "" || labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD" + manages + ", and reverts the change at its next sync" + source
	case labels["kustomize.toolkit.fluxcd.io/name"] != "" || annotations["fluxcd.io/sync-checksum"] != "":
		return "Flux" + manages + ", and reverts the change when it next reconciles" + source
	case labels["helm.toolkit.fluxcd.io/name"] != "":
		return "Flux" + manages + " as HelmRelease " + labels["helm.toolkit.fluxcd.io/name"] + ", and may revert the change" + source
	case annotations["meta.helm.sh/release-name"] != "":
		return "Helm" + manages + " as release " + annotations["meta.helm.sh/release-name"] + ", and the next upgrade may revert the change" + values
	case labels[managedBy] == "Helm" || labels["heritage"] == "Helm":
		return "Helm" + manages + ", and the next upgrade may revert the change" + values
	case labels["addonmanager.kubernetes.io/mode"] == "Reconcile":
		return "The add-on manager" + manages + ", and soon reverts the change: make it in the add-on's settings."
	}
	return ""
}
