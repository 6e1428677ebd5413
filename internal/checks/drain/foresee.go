package drain

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Hold is a budget that would hold up a drain, or might.
type Hold struct {
	report.Explanation
	Answer report.Answer
	Budget kube.Ref
}

// Foresee finds the budgets in the way of evicting the pods. It takes it that those which are replaced get a node and become ready.
func Foresee(ctx context.Context, s *kube.Snapshot, evicted []*kube.Pod, replaced func(*kube.Pod) bool, o report.Options) (holds []Hold) {
	for _, h := range holdsOver(s, evicted) {
		if hold, held := h.foresee(ctx, s, replaced, o); held && ctx.Err() == nil {
			hold.Budget = h.ref()
			holds = append(holds, hold)
		}
	}
	return holds
}

// holdsOver gives each budget its pods. It compiles each selector once, as a zone has thousands of pods.
func holdsOver(s *kube.Snapshot, pods []*kube.Pod) (holds []*budgetHold) {
	type compiled struct {
		*budgetHold
		labels.Selector
	}
	byNamespace := map[string][]compiled{}
	for _, p := range inspect.LivePods(pods) {
		if _, known := byNamespace[p.Namespace]; !known {
			byNamespace[p.Namespace] = nil
			for _, b := range s.Budgets(p.Namespace) {
				if selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector); err == nil {
					byNamespace[p.Namespace] = append(byNamespace[p.Namespace], compiled{&budgetHold{budget: b}, selector})
				}
			}
		}
		var first *budgetHold
		for _, c := range byNamespace[p.Namespace] {
			switch {
			case !c.Matches(labels.Set(p.Labels)):
			case first == nil:
				if first, c.pods = c.budgetHold, append(c.pods, p); len(c.pods) == 1 {
					holds = append(holds, first)
				}
			case p.Phase != corev1.PodPending:
				first.rival = c.budget
			}
		}
	}
	return holds
}

func (h *budgetHold) foresee(ctx context.Context, s *kube.Snapshot, replaced func(*kube.Pod) bool, o report.Options) (Hold, bool) {
	b, name := h.budget, o.Name(h.ref())
	// Each ready pod takes one of the allowed disruptions, and gives it back if it is replaced. An unready one that may go can add one.
	var lost, returning, recovering int
	h.pods = slices.DeleteFunc(h.pods, func(p *kube.Pod) bool {
		free := h.rival == nil && !p.Ready() && !budgetHolds(b, p) || p.Phase == corev1.PodPending
		switch {
		case free:
			recovering += inspect.OneIf(replaced(p))
		case replaced(p):
			returning = 1
		default:
			lost++
		}
		return free
	})
	allowed, margin := int(b.Status.DisruptionsAllowed), int(b.Status.DisruptionsAllowed)
	if allowed == 0 {
		margin = min(int(b.Status.CurrentHealthy-b.Status.DesiredHealthy), 0)
	}
	depends := func(clause, advice string) (Hold, bool) {
		return Hold{Explanation: *report.Because(report.CodeDrainBlocked, "%s %s", name, clause).Advise(advice), Answer: report.Depends}, true
	}
	switch {
	case len(h.pods) == 0, h.rival == nil && allowed >= lost+returning:
		return Hold{}, false
	case h.rival != nil:
	case uncounted(b):
		return depends("has no status yet, and allows no eviction until it has", "Ask again in a moment.")
	case allowed >= max(lost, returning):
		return depends("blocks the drain if the pods that are not replaced are evicted first", "Move the budget's other pods first.")
	case margin+recovering >= max(lost, returning):
		return depends("allows the drain only if the unready pods that it covers are replaced by ready ones", "Get the budget's pods ready first.")
	case margin+recovering+h.starting(s) >= max(lost, returning):
		return depends("allows the drain once the pods that are starting are ready", "Wait for them, or start the drain, which waits too.")
	case allowed > 0:
		e := report.Because(report.CodeDrainBlocked, "%s allows %s, but %d of its pods to evict would not be replaced", name, words.Count(allowed, "eviction"), lost)
		return Hold{Explanation: *e.Advise("Start other pods in their place first, or remove the budget if they are no longer needed."), Answer: report.No}, true
	}
	e := h.explain(ctx, s, "The drain would be held up by", o)
	e.Confidence = report.Confirmed
	return Hold{Explanation: e, Answer: report.No}, true
}

// uncounted reports a budget that its controller has yet to look at.
func uncounted(b *policyv1.PodDisruptionBudget) bool {
	return len(b.Status.Conditions) == 0 && b.Status.ExpectedPods+b.Status.CurrentHealthy+b.Status.DesiredHealthy == 0
}

// starting counts the budget's pods that have just been given a node, and have not failed yet.
func (h *budgetHold) starting(s *kube.Snapshot) (count int) {
	for _, p := range s.TroubledPods() {
		young := s.Now.Sub(p.Created) < inspect.UsualStart
		count += inspect.OneIf(p.Namespace == h.budget.Namespace && young && p.NodeName != "" && !p.Ready() && !inspect.Leaving(p) && inspect.Restarts(p) == 0 && inspect.BudgetSelects(h.budget, p))
	}
	return count
}
