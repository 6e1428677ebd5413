package whatif

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/admission"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// newObject is one that the change creates, with what quotas count it as.
type newObject struct {
	kube.Ref
	usage corev1.ResourceList
}

// openQuotas gives the balances with the new objects and without the old pods, and notes the objects that find no room.
func (f *forecast) openQuotas(rollouts []*scheduling.Rollout) *admission.Ledger {
	ledger := admission.NewLedger(f.s, f.draft.Snapshot)
	refused, needs := map[kube.Ref]kube.Ref{}, map[*admission.Account]int64{}
	for _, object := range f.objects {
		for _, charge := range ledger.Charges(object.Namespace, object.usage) {
			charge.Balance -= charge.Amount
			needs[charge.Account] = charge.Account.Amount(charge.Hard) - charge.Balance
			if _, had := refused[charge.Quota]; charge.Balance < 0 && !had {
				refused[charge.Quota] = object.Ref
			}
		}
	}
	for _, quota := range slices.SortedFunc(maps.Keys(refused), inspect.CompareRefs) {
		f.object(report.No, f.quotaShort(quota, needs, refused[quota].String()))
	}
	for _, r := range rollouts {
		for _, p := range r.Old {
			for _, charge := range ledger.PodCharges(p) {
				charge.Balance += charge.Amount
			}
		}
	}
	return ledger
}

// overQuota works out the least that lets all rollouts end: the larger of their old and new pods, and one more where none may go first.
func (f *forecast) overQuota(ledger *admission.Ledger, rollouts []*scheduling.Rollout, stuck scheduling.Stuck) *report.Explanation {
	needs := map[*admission.Account]int64{}
	need := func(a *admission.Account, amount int64) {
		if _, known := needs[a]; !known {
			needs[a] = a.Amount(a.Hard) - a.Balance
		}
		needs[a] += amount
	}
	for _, r := range rollouts {
		old, largest := map[*admission.Account]int64{}, map[*admission.Account]int64{}
		for _, p := range r.Old {
			for _, c := range ledger.PodCharges(p) {
				old[c.Account], largest[c.Account] = old[c.Account]+c.Amount, max(largest[c.Account], c.Amount)
				need(c.Account, c.Amount)
			}
		}
		if r.Replicas <= r.Kept {
			continue
		}
		for _, c := range ledger.PodCharges(r.Pod) {
			if need(c.Account, max(int64(r.Replicas-r.Kept)*c.Amount-old[c.Account], 0)); r.Unavailable == 0 {
				need(c.Account, min(c.Amount, largest[c.Account]))
			}
		}
	}
	charges := ledger.PodCharges(stuck.Pod)
	account := charges[slices.IndexFunc(charges, func(c admission.Charge) bool { return &c.Balance == stuck.Overdrawn[0] })]
	needs[account.Account] = max(needs[account.Account], account.Account.Amount(account.Hard)+1)
	what := "the pods of " + f.draft.TopOwner(stuck.Pod).String()
	if len(stuck.Old) > 0 && stuck.Unavailable == 0 {
		what = "the rolling update of " + f.draft.TopOwner(stuck.Pod).String() + ", which starts a new pod before it stops an old one"
	}
	return f.quotaShort(account.Quota, needs, what)
}

func (f *forecast) quotaShort(quota kube.Ref, needs map[*admission.Account]int64, what string) *report.Explanation {
	var facts []string
	raised := corev1.ResourceList{}
	for a, amount := range needs {
		if a.Quota == quota && amount > a.Amount(a.Hard) {
			raised[a.Resource] = *a.Quantity(amount)
			facts = append(facts, fmt.Sprintf("%s, and would need %s", a.QuotaUse, a.Quantity(amount)))
		}
	}
	slices.Sort(facts)
	return report.Because(report.CodeQuota, "ResourceQuota %s has no room for %s (%s)", quota.Name, what, strings.Join(facts, "; ")).
		Offer(patch.SetQuota(f.draft.Snapshot, quota, raised, "Raise the quota first, or free some of it.", f.o))
}
