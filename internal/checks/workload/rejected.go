package workload

import (
	"slices"
	"time"

	"k8sdiag/internal/checks/eviction"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/kube"
)

// rejectionAge is how long a rejected pod tells of the present. A DaemonSet pauses for up to 15 minutes between tries.
const rejectionAge = 20 * time.Minute

// troubles diagnoses the live pods or, if those show no fault and are too few, the pods that kubelets keep rejecting.
// A rejected pod fails at once, so such a controller has no live pod that would tell.
func (c *workloadCase) troubles(pods []*kube.Pod, wanted int) []probes.Trouble {
	live := inspect.LivePods(pods)
	if trouble := probes.Troubles(c.ctx, c.s, live, c.o); len(trouble) > 0 {
		return trouble
	}
	var admitted int
	var lastAdmitted, lastTried time.Time
	for _, p := range live {
		if lastTried = inspect.Later(lastTried, p.Created); len(p.Containers) > 0 || p.Ready() {
			admitted, lastAdmitted = admitted+1, inspect.Later(lastAdmitted, p.Created)
		}
	}
	if admitted >= wanted {
		return nil
	}
	rejected := slices.DeleteFunc(slices.Clone(pods), func(p *kube.Pod) bool {
		return !eviction.Rejected(p) || p.Created.Before(lastAdmitted) || c.s.Now.Sub(p.Created) > rejectionAge
	})
	// One rejection may be a race that its replacement does not meet.
	if len(rejected) == 1 && !lastTried.Before(rejected[0].Created) && admitted < len(live) {
		return nil
	}
	slices.SortStableFunc(rejected, func(a, b *kube.Pod) int { return b.Created.Compare(a.Created) })
	return probes.Troubles(c.ctx, c.s, rejected, c.o)
}
