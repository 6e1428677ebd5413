package report

import (
	"strings"

	"k8sdiag/kube"
)

// KubectlTarget gives "deployment/web".
func KubectlTarget(ref kube.Ref) string { return strings.ToLower(string(ref.Kind)) + "/" + ref.Name }

// Target writes a reference so that readTarget gives it back.
func Target(ref kube.Ref) string {
	switch {
	case ref.Namespace == "" && ref.Kind != kube.KindNode && KindNamed(strings.ToLower(string(ref.Kind))) != "":
		return KubectlTarget(ref)
	case ref.Namespace == "":
		return ref.Name
	case ref.Kind == kube.KindPod && KindNamed(ref.Namespace) == "":
		return ref.Namespace + "/" + ref.Name
	}
	return ref.Namespace + "/" + strings.ToLower(string(ref.Kind)) + "/" + ref.Name
}

// kindsByName maps the names that kubectl takes to kinds.
var kindsByName = func() map[string]kube.Kind {
	kinds := map[string]kube.Kind{}
	for kind, short := range map[kube.Kind]string{
		kube.KindPod: "po", kube.KindNode: "no", kube.KindDeployment: "deploy", kube.KindReplicaSet: "rs",
		kube.KindStatefulSet: "sts", kube.KindDaemonSet: "ds", kube.KindJob: "job", kube.KindCronJob: "cj",
		kube.KindService: "svc", kube.KindIngress: "ing", kube.KindAutoscaler: "hpa", kube.KindClaim: "pvc", kube.KindVolume: "pv",
		kube.KindNamespace: "ns", kube.KindQuota: "quota", kube.KindValidatingWebhooks: "vwc", kube.KindMutatingWebhooks: "mwc",
	} {
		name := strings.ToLower(string(kind))
		kinds[short], kinds[name], kinds[strings.ToLower(kind.Plural())] = kind, kind, kind
	}
	return kinds
}()

// KindNamed returns the kind that kubectl means by a word such as "deploy", or nothing.
func KindNamed(word string) kube.Kind {
	name, _, _ := strings.Cut(word, ".")
	return kindsByName[name]
}
