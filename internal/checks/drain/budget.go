package drain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// budgetHold is one budget with the pods that it holds on the node.
type budgetHold struct {
	budget *policyv1.PodDisruptionBudget
	pods   []*kube.Pod
	// rival is a second budget over the same pods, which makes every eviction fail.
	rival *policyv1.PodDisruptionBudget
}

func (h *budgetHold) ref() kube.Ref {
	return kube.Ref{Kind: kube.KindPodDisruptionBudget, Namespace: h.budget.Namespace, Name: h.budget.Name}
}

func (h *budgetHold) explain(ctx context.Context, s *kube.Snapshot, opening string, o report.Options) report.Explanation {
	b, name := h.budget, o.Name(h.ref())
	e := report.Explain(report.CodeDrainBlocked, report.Inferred, name+" allows no eviction", "%s %s", opening, name)
	if !o.Sees(b.Namespace) {
		e.Message += "."
		return e
	}
	e.Culprit = report.Culprit(h.ref())
	owner, held := s.TopOwner(h.pods[0]), words.Count(len(h.pods), "pod")
	if h.rival != nil {
		e.Message += fmt.Sprintf(": %s also selects %s of %s, and the Eviction API refuses any pod that has two budgets.", h.rival.Name, held, owner)
		e.Advise("Narrow the selector of one of the two budgets, or delete one.", o.Kubectl(b.Namespace, "get", "pdb", b.Name, h.rival.Name, "-o", "yaml"))
		return e
	}
	rule := "minAvailable " + b.Spec.MinAvailable.String()
	if b.Spec.MaxUnavailable != nil {
		rule = "maxUnavailable " + b.Spec.MaxUnavailable.String()
	}
	e.Message += fmt.Sprintf(" (%s), which holds %s of %s: it needs %d healthy and has %d of %d.", rule, held, owner, b.Status.DesiredHealthy, b.Status.CurrentHealthy, b.Status.ExpectedPods)
	budget := patch.On(s, h.ref(), o)
	switch role := h.primaryLabel(s); {
	case b.Status.DesiredHealthy < b.Status.ExpectedPods:
		h.awaitOthers(ctx, s, &e, o)
	case role != "":
		e.Say("It is there to protect the primary, %s, which may go once another pod has that role.", h.pods[0].Name)
		e.Offer(h.switchOver(s, role, budget.Operator(), o))
	case budget.Operator() != "":
		e.Say("An operator keeps this budget, and decides when a pod may go.")
		e.Offer(report.Advice("Have the operator move " + h.pods[0].Name + ", or allow a disruption in " + budget.Operator() + ". Its status says what it waits for.").As(report.FixRestore))
	default:
		e.Say("Even with every pod healthy it allows no eviction.")
		e.Offer(h.addReplica(s, owner, o)...)
		e.Offer(budget.Merge("Let the budget allow one pod to be down.", `{"spec":{"minAvailable":null,"maxUnavailable":1}}`, "--type=merge").
			GivingUp(fmt.Sprintf("The promise to keep %s up through a drain.", words.Count(int(b.Status.DesiredHealthy), "pod"))).
			Disturbing("The drain goes on, and evicts the pods that the budget held."))
	}
	return e
}

func (h *budgetHold) awaitOthers(ctx context.Context, s *kube.Snapshot, e *report.Explanation, o report.Options) {
	var unready []*kube.Pod
	for p := range s.PodsIn(h.budget.Namespace) {
		if !inspect.Leaving(p) && !p.Ready() && inspect.BudgetSelects(h.budget, p) {
			unready = append(unready, p)
		}
	}
	if trouble := probes.Troubles(ctx, s, unready, o); len(trouble) > 0 {
		e.Note("%s", trouble[0].Line())
		e.Fixes, e.WithAge = trouble[0].FirstFix(), trouble[0].WithAge()
		for i := range e.Fixes {
			e.Fixes[i].Description = "Get " + trouble[0].Pods[0].Name + " ready first. " + e.Fixes[i].Description
		}
	}
	e.Advise("The drain goes on by itself once the budget's other pods are ready.")
}

// addReplica has no command for pods with data of their own: a second copy of a lone database is no replica.
func (h *budgetHold) addReplica(s *kube.Snapshot, owner kube.Ref, o report.Options) []report.Fix {
	b, w := h.budget, s.Workload(owner)
	switch {
	case w == nil || w.Deployment == nil && w.StatefulSet == nil || b.Spec.MinAvailable == nil || b.Spec.MinAvailable.StrVal != "":
		return nil
	case w.StatefulSet != nil || inspect.HasClaim(h.pods[0]):
		return []report.Fix{report.Advice("Add a replica, but only if the program shares or replicates its data.")}
	}
	replicas := inspect.Replicas(w) + int(b.Status.DesiredHealthy-b.Status.ExpectedPods) + 1
	return []report.Fix{patch.Scale(s, owner, replicas, "Add a replica, if the workload can run one more.", o)}
}

// primaryLabel returns the key by which the budget selects only a database's primary, or "".
func (h *budgetHold) primaryLabel(s *kube.Snapshot) string {
	// Programs without data have masters too.
	kind := s.TopOwner(h.pods[0]).Kind
	if h.budget.Spec.Selector == nil || h.budget.Status.ExpectedPods > 1 || (kind == kube.KindDeployment || kind == kube.KindReplicaSet) && !inspect.HasClaim(h.pods[0]) {
		return ""
	}
	labels := h.budget.Spec.Selector.MatchLabels
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if (strings.HasSuffix(strings.ToLower(key), "role") || strings.HasSuffix(key, "component")) && slices.Contains([]string{"primary", "master", "leader"}, labels[key]) {
			return key
		}
	}
	return ""
}

// standby finds a ready replica of the same database, on a node that stays.
func (h *budgetHold) standby(s *kube.Snapshot, role string) (found *kube.Pod) {
	database := s.TopOwner(h.pods[0])
	for p := range s.PodsIn(h.budget.Namespace) {
		n := s.Node(p.NodeName)
		if slices.Contains([]string{"replica", "standby", "slave", "secondary", "follower"}, p.Labels[role]) && sameDatabase(s, p, h.pods[0], database) &&
			p.Ready() && !inspect.Leaving(p) && n != nil && n.Ready() && !n.Unschedulable && (found == nil || p.Name < found.Name) {
			found = p
		}
	}
	return found
}

// sameDatabase allows for Crunchy's operator, which gives each instance a StatefulSet of its own.
func sameDatabase(s *kube.Snapshot, p, primary *kube.Pod, database kube.Ref) bool {
	const crunchy = "postgres-operator.crunchydata.com/cluster"
	return s.TopOwner(p) == database || primary.Labels[crunchy] != "" && p.Labels[crunchy] == primary.Labels[crunchy]
}

// switchOver never offers to loosen the budget, which would evict a primary that is taking writes.
func (h *budgetHold) switchOver(s *kube.Snapshot, role, operator string, o report.Options) report.Fix {
	where, standby := "", h.standby(s, role)
	if operator != "" {
		where = " in " + operator
	}
	if standby == nil {
		return report.Advice("Add a standby" + where + " on a node that stays, and then switch over to it. None is ready to take over, so evicting the primary now stops all writes.").As(report.FixRestore)
	}
	fix := report.Advice("Switch the primary over to " + standby.Name + where + ". The drain then goes on by itself.").
		As(report.FixRestore).Disturbing("Clients lose their connections, and writes pause for some seconds.")
	if cluster := standby.Labels["cnpg.io/cluster"]; cluster != "" {
		// kubectl takes no flag before a plugin's name.
		fix.Commands = []string{"kubectl cnpg" + strings.TrimPrefix(o.Kubectl(standby.Namespace, "promote", cluster, standby.Name), "kubectl")}
	}
	return fix
}

// budgetHolds mirrors the Eviction API, which lets an unready pod go while the budget is met.
func budgetHolds(b *policyv1.PodDisruptionBudget, p *kube.Pod) bool {
	if b.Status.DisruptionsAllowed > 0 {
		return false
	}
	policy := b.Spec.UnhealthyPodEvictionPolicy
	met := b.Status.CurrentHealthy >= b.Status.DesiredHealthy && b.Status.DesiredHealthy > 0
	return p.Ready() || !met && (policy == nil || *policy != policyv1.AlwaysAllow)
}
