package inspect

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"k8sdiag/kube"
)

// Revision is a ReplicaSet's number in its Deployment's history.
func Revision(set *kube.Workload) int {
	n, _ := strconv.Atoi(set.Annotations["deployment.kubernetes.io/revision"]) // zero sorts it last
	return n
}

// Revisions lists a Deployment's ReplicaSets, the newest revision first.
func Revisions(s *kube.Snapshot, deployment kube.Ref) []*kube.Workload {
	sets := slices.DeleteFunc(s.Children(deployment), func(w *kube.Workload) bool { return w.ReplicaSet == nil })
	slices.SortFunc(sets, func(a, b *kube.Workload) int {
		return cmp.Or(Revision(b)-Revision(a), b.Created.Compare(a.Created))
	})
	return sets
}

// RolloutLimits resolves maxSurge and maxUnavailable as the Deployment controller does. update may be nil.
func RolloutLimits(update *appsv1.RollingUpdateDeployment, replicas int) (surge, unavailable int) {
	update, quarter := cmp.Or(update, &appsv1.RollingUpdateDeployment{}), new(intstr.FromString("25%"))
	// The API server refuses any value that would fail here.
	surge, _ = intstr.GetScaledValueFromIntOrPercent(cmp.Or(update.MaxSurge, quarter), replicas, true)
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(cmp.Or(update.MaxUnavailable, quarter), replicas, false)
	return surge, min(max(unavailable, OneIf(surge == 0)), replicas)
}
