package patch

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// SetQuota is the fix that sets some of a quota's limits.
func SetQuota(s *kube.Snapshot, quota kube.Ref, hard corev1.ResourceList, description string, o report.Options) report.Fix {
	return On(s, quota, o).Merge(description, `{"spec":{"hard":`+string(JSON(hard))+`}}`, "--type=merge").As(report.FixRestore)
}

// RaiseQuota is the fix that makes room for so much more than is used.
func RaiseQuota(s *kube.Snapshot, use inspect.QuotaUse, more resource.Quantity, description string, o report.Options) report.Fix {
	enough := use.Used.DeepCopy()
	enough.Add(more)
	return SetQuota(s, use.Quota, corev1.ResourceList{use.Resource: enough}, description, o)
}
