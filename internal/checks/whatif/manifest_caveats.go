package whatif

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// podless are the usual kinds that the model lacks, and that lead to no pod.
var podless = []string{
	"ConfigMap", "Secret", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "NetworkPolicy", "CustomResourceDefinition",
	"Endpoints", "EndpointSlice", "APIService", "CSIDriver", "ServiceMonitor", "PodMonitor", "PrometheusRule", "Certificate", "Issuer", "HTTPRoute",
}

// checkForeign keeps a gate from passing pods that were never looked at, as under a mistyped kind.
func (f *forecast) checkForeign(m Manifest) {
	notable := func(kinds []string) []string {
		return slices.DeleteFunc(report.Distinct(kinds), func(kind string) bool { return slices.Contains(podless, kind) })
	}
	if kinds := notable(m.Foreign); len(kinds) > 0 {
		f.admit(kube.Kind(kinds[0]), "any pods that controllers make for the manifest's "+words.List(kinds, maxNames))
	}
	if kinds := notable(m.WithContainers); len(kinds) > 0 {
		e := report.Because(report.CodeUnknown, "it has containers in a %s, whose pods cannot be worked out", words.List(kinds, maxNames))
		e.Confidence = report.Unknown
		f.object(report.Depends, e.Advise("Check its kind and apiVersion. If they are right, ask without it."))
	}
}

// checkNamespace notes what else could refuse or change the namespace's pods.
func (f *forecast) checkNamespace(name string) {
	namespace := f.draft.Namespace(name)
	if !f.s.ReadsNamespace(name) {
		f.admit(kube.KindPod, "what runs in namespace "+name+" now, and its quotas: it is not among those that are read")
	} else if namespace == nil && f.s.Listed(kube.KindNamespace) {
		f.admit(kube.KindNamespace, "namespace "+name+", which does not exist yet and must be created first")
	}
	if namespace != nil && slices.Contains([]string{"baseline", "restricted"}, namespace.Labels["pod-security.kubernetes.io/enforce"]) {
		f.admit(kube.KindNamespace, "the Pod Security level that namespace "+name+" enforces")
	}
	if len(f.s.WebhookConfigurations()) > 0 {
		f.admit(kube.KindMutatingWebhooks, "what admission webhooks refuse, or add to a new workload's pods")
	}
}

const codeReplicasReset report.Code = "replicas-reset"

func (f *forecast) warnOfResets(owners []kube.Ref) {
	var names []string
	for _, ref := range owners {
		if f.resets(f.draft.Workload(ref)) {
			names = append(names, fmt.Sprintf("%s (from %d)", ref, inspect.Replicas(f.s.Workload(ref))))
		}
	}
	f.warn(codeReplicasReset, names, words.Count(len(names), "workload")+" would fall to one replica", "Set back to one replica, as the last manifest had replicas and this one has none").
		Advise("Put replicas back, or expect one replica until an autoscaler adds more.")
}

// warnOfSharedDisks finds the claims that pods on two nodes would need at once, which the scheduler does not mind.
func (f *forecast) warnOfSharedDisks() {
	var names []string
	for _, r := range f.rollouts {
		if r.Pod == nil || r.Replicas < 2 && (len(r.Old) == 0 || r.Unavailable > 0) {
			continue
		}
		for _, v := range r.Pod.Spec.Volumes {
			claim := f.draft.Claim(r.Pod.Namespace, inspect.ClaimName(r.Pod, &v))
			if v.Ephemeral == nil && claim != nil && slices.Equal(claim.Spec.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}) {
				names = append(names, claim.Name+" of "+f.draft.TopOwner(r.Pod).String())
			}
		}
	}
	f.warn(report.CodeMount, names, "pods that share a ReadWriteOnce claim may not start", "Claims that one node at a time can attach, and several pods would use").
		Advise("Give each pod its own claim with a StatefulSet, or run one replica with the strategy Recreate.")
}
