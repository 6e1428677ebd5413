package patch

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// SetQuota is the command that sets some of a quota's limits.
func SetQuota(o report.Options, quota kube.Ref, hard corev1.ResourceList) string {
	return o.Kubectl(quota.Namespace, "patch", report.KubectlTarget(quota), "--type=merge", "-p", `{"spec":{"hard":`+string(JSON(hard))+`}}`)
}

// RaiseQuota is the command that makes room for so much more than is used.
func RaiseQuota(o report.Options, use inspect.QuotaUse, more resource.Quantity) string {
	enough := use.Used.DeepCopy()
	enough.Add(more)
	return SetQuota(o, use.Quota, corev1.ResourceList{use.Resource: enough})
}
