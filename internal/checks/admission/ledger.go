package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

// Ledger follows the quotas of a cluster through a change.
type Ledger struct {
	// before is the cluster as it is, and after has the quotas as they will be.
	before, after *kube.Snapshot
	accounts      map[string][]*Account
}

// Account is one resource of one quota. Its amounts are in millicores for CPU, and whole units for the rest.
type Account struct {
	inspect.QuotaUse
	Balance int64
	quota   *corev1.ResourceQuota
}

// Charge is what something takes from an account.
type Charge struct {
	*Account
	Amount int64
}

// NewLedger starts with what is used now.
func NewLedger(before, after *kube.Snapshot) *Ledger {
	return &Ledger{before, after, map[string][]*Account{}}
}

func (a *Account) inCores() bool {
	return slices.Contains([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceRequestsCPU, corev1.ResourceLimitsCPU}, a.Resource)
}

// Amount converts a quantity to the account's unit.
func (a *Account) Amount(q resource.Quantity) int64 {
	if a.inCores() {
		return q.MilliValue()
	}
	return q.Value()
}

// Quantity writes an amount as the quota does.
func (a *Account) Quantity(amount int64) *resource.Quantity {
	if a.inCores() {
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	}
	return resource.NewQuantity(amount, a.Hard.Format)
}

func (l *Ledger) accountsIn(namespace string) []*Account {
	accounts, known := l.accounts[namespace]
	if known {
		return accounts
	}
	for _, q := range l.after.Quotas(namespace) {
		used := l.used(q)
		for _, name := range names(q.Spec.Hard) {
			a := &Account{quota: q, QuotaUse: inspect.QuotaUse{Quota: kube.Ref{Kind: kube.KindQuota, Namespace: namespace, Name: q.Name}, Resource: name, Used: used[name], Hard: q.Spec.Hard[name]}}
			a.Balance, accounts = a.Amount(a.Hard)-a.Amount(a.Used), append(accounts, a)
		}
	}
	l.accounts[namespace] = accounts
	return accounts
}

// used counts for itself what the quota's controller has not counted yet.
func (l *Ledger) used(q *corev1.ResourceQuota) corev1.ResourceList {
	var counted corev1.ResourceList
	if present := l.before.Quota(q.Namespace, q.Name); present != nil {
		counted = present.Status.Used
	}
	if !slices.ContainsFunc(names(q.Spec.Hard), func(name corev1.ResourceName) bool { return !has(counted, name) }) {
		return counted
	}
	total := corev1.ResourceList{}
	add := func(usage corev1.ResourceList) {
		for name, amount := range usage {
			sum := total[name].DeepCopy()
			sum.Add(amount)
			total[name] = sum
		}
	}
	for p := range l.before.PodsIn(q.Namespace) {
		if !p.Finished() && covers(q, &p.Spec.PodSpec) {
			add(podUsage(&p.Spec.PodSpec))
		}
	}
	for _, claim := range l.before.Claims(q.Namespace) {
		add(ClaimUsage(claim))
	}
	return withDefaults(counted, total)
}

// PodCharges lists what a pod takes.
func (l *Ledger) PodCharges(p *kube.Pod) []Charge {
	if len(l.accountsIn(p.Namespace)) == 0 || p.Finished() {
		return nil
	}
	return l.charges(p.Namespace, podUsage(&p.Spec.PodSpec), func(q *corev1.ResourceQuota) bool { return covers(q, &p.Spec.PodSpec) })
}

// Charges lists what anything but a pod takes.
func (l *Ledger) Charges(namespace string, usage corev1.ResourceList) []Charge {
	return l.charges(namespace, usage, func(q *corev1.ResourceQuota) bool { return len(scopes(q)) == 0 })
}

func (l *Ledger) charges(namespace string, usage corev1.ResourceList, applies func(*corev1.ResourceQuota) bool) (charges []Charge) {
	for _, a := range l.accountsIn(namespace) {
		if amount := a.Amount(usage[a.Resource]); amount > 0 && applies(a.quota) {
			charges = append(charges, Charge{a, amount})
		}
	}
	return charges
}
