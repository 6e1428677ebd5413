package inspect

import (
	"cmp"
	"slices"
	"strconv"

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
