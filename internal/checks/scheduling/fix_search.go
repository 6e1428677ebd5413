package scheduling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	maxEdits = 12
	// A search stops after nodeVisits/nodes trials, since each may pass over all nodes.
	nodeVisits = 30_000
	minTrials  = 16
	maxTrials  = 400
)

// fixPlan is a list of edits, and the cluster as it would be after them.
type fixPlan struct {
	patch.Plan
	cost  int
	trial *trial
	// template is the target's spec after the edits.
	template *corev1.PodSpec
	// rollout, if set, makes room by letting an old replica go first.
	rollout *blockedRollout
	// opened is the control-plane node whose cordon the plan lifts, if any.
	opened *kube.Node
	// repairs is set if the plan starts by bringing back a node, which is not worth a trade-off as well.
	repairs bool
}

// fixSearch looks for the cheapest plans with which some node fits.
type fixSearch struct {
	start  *trial
	target patch.Target
	trials int
	found  []fixPlan
}

// searchFixes tries the nodes in order.
func (t *trial) searchFixes(candidates []*kube.Node) *fixSearch {
	search := &fixSearch{start: t, target: patch.TargetOf(t.s, t.subject)}
	budget := min(max(nodeVisits/max(len(t.nodes), 1), minTrials), maxTrials)
	plans := []fixPlan{{trial: t, template: search.target.Template}}
	if search.target.Stale {
		successor := search.target.Successor(t.subject, &t.subject.Spec.PodSpec)
		plans = append(plans, fixPlan{trial: t.try(successor, overrides{}), template: search.target.Template, Plan: patch.Plan{Replaced: true}, cost: patch.CostTypo})
	}
	for _, n := range candidates {
		// No one node may use up the trials.
		share := min(budget, max(budget/2, maxEdits))
		search.trials = share
		for _, plan := range slices.Backward(plans) {
			if t.ailment(n) == "" {
				search.extend(plan, n)
			} else if !t.departing(n) && !t.fitsOnceBack(n) {
				plan, _ = search.apply(plan, t.bringBack(n), n)
				plan.repairs = true
				search.extend(plan, n)
			}
		}
		if budget -= share - search.trials; budget <= 0 || t.ctx.Err() != nil {
			break
		}
	}
	return search
}

// bound is the cost beyond which a trade-off is not worth showing beside the best.
func (s *fixSearch) bound() int {
	bound := maxEdits * patch.CostDrastic
	for _, plan := range s.found {
		if s.sure(plan) {
			bound = min(bound, plan.cost+min(plan.cost+2, patch.CostLoosens))
		}
	}
	return bound
}

func (s *fixSearch) extend(plan fixPlan, original *kube.Node) {
	t := plan.trial
	n := t.node(original)
	failures := t.failures(n)
	if len(failures) == 0 {
		s.found = append(s.found, plan)
		return
	}
	if rollout := t.makeRoom(s.target, n, plan.Replaced); rollout != nil {
		done := plan
		done.rollout, done.cost = rollout, plan.cost+patch.CostTypo+1
		if s.found = append(s.found, done); rollout.sure {
			return
		}
	}
	var edits []patch.Edit
	least := plan.cost
	for _, f := range failures {
		remedies := f.remedies(t, n)
		if len(remedies) == 0 {
			if !t.ownReplicaCauses(s.target, f, n) {
				return
			}
			continue
		}
		slices.SortStableFunc(remedies, func(a, b patch.Edit) int {
			return cmp.Or(inspect.OneIf(isTradeOff(a))-inspect.OneIf(isTradeOff(b)), a.Cost-b.Cost)
		})
		if least += remedies[0].Cost; edits == nil {
			edits = remedies
		}
	}
	for _, edit := range edits {
		if s.trials <= 0 || t.ctx.Err() != nil || len(plan.Edits) >= maxEdits {
			return
		}
		if (isTradeOff(edit) || plan.tradesOff()) && (plan.repairs || least+edit.Cost-edits[0].Cost > s.bound()) {
			return
		}
		if next, ok := s.apply(plan, edit, n); ok {
			s.extend(next, original)
		}
	}
}

func (s *fixSearch) apply(plan fixPlan, edit patch.Edit, n *kube.Node) (fixPlan, bool) {
	if !edit.PerTerm && slices.ContainsFunc(plan.Edits, func(e patch.Edit) bool { return e.Verb == edit.Verb && e.What == edit.What }) {
		return plan, false
	}
	pod, whatIf := plan.trial.pod, plan.trial.whatIf
	if edit.Spec != nil {
		spec := pod.Spec.DeepCopy()
		if s.target.Stale && !plan.Replaced && !edit.PodOnly || len(edit.Spec(spec)) == 0 {
			return plan, false
		}
		plan.template = plan.template.DeepCopy()
		ops := edit.Spec(plan.template)
		plan.Ops, plan.Unreachable = slices.Concat(plan.Ops, ops), plan.Unreachable || len(ops) == 0 && !edit.PodOnly
		plan.Replaced = plan.Replaced || !edit.PodOnly && s.target.Replaces()
		changed := *pod
		changed.Spec = kube.NewPodSpec(spec)
		if pod = &changed; plan.Replaced {
			pod.Labels = s.target.NextLabels(pod.Labels)
		}
	}
	if edit.Node != nil {
		changed := *n
		edit.Node(&changed)
		if n.Unschedulable && !changed.Unschedulable && inspect.ControlPlaneNode(n) {
			plan.opened = n
		}
		whatIf.nodes = map[string]*kube.Node{n.Name: &changed}
	}
	if edit.Claim != nil {
		claims := map[string]*corev1.PersistentVolumeClaim{}
		maps.Copy(claims, whatIf.claims)
		claims[edit.Claim.Name], whatIf.claims = edit.Claim, claims
	}
	s.trials--
	plan.Edits, plan.cost, plan.trial = append(slices.Clip(plan.Edits), edit), plan.cost+edit.Cost, s.start.try(pod, whatIf)
	return plan, true
}

// sure reports whether the plan's commands are known to get the pod a node.
func (s *fixSearch) sure(plan fixPlan) bool {
	return !plan.Unreachable && len(plan.trial.unchecked)+len(s.start.unchecked) == 0 && (plan.rollout == nil || plan.rollout.sure) &&
		!slices.ContainsFunc(plan.Edits, func(e patch.Edit) bool { return e.Assumes != "" }) && s.target.Delivers(plan.Plan)
}

// best returns the cheapest plans that differ in shape, with the trade-offs last.
func (s *fixSearch) best() []fixPlan {
	rank := func(plan fixPlan) int { return plan.cost + patch.CostOverrides*inspect.OneIf(!s.sure(plan)) }
	order := []report.FixKind{report.FixRestore, report.FixCorrect, report.FixTradeOff}
	slices.SortStableFunc(s.found, func(a, b fixPlan) int {
		return cmp.Or(slices.Index(order, a.kind())-slices.Index(order, b.kind()), rank(a)-rank(b), len(a.Edits)-len(b.Edits))
	})
	var plans []fixPlan
	seen, bound := map[string]bool{}, s.bound()
	for _, plan := range s.found {
		// A repair that a slip comes with is worth showing only for want of a better way.
		if shape := plan.shape(); !seen[shape] && (plan.cost <= bound || !plan.tradesOff() && (!plan.repairs || len(plans) == 0)) {
			seen[shape] = true
			plans = append(plans, plan)
		}
	}
	return plans
}

// shape is equal for plans that differ only in their node or their amounts.
func (plan fixPlan) shape() string {
	var parts []string
	for _, op := range plan.Ops {
		parts = append(parts, op.Op+op.Path)
	}
	for _, edit := range plan.Edits {
		parts = append(parts, edit.Verb)
	}
	return strings.Join(parts, " ")
}

func (s *fixSearch) describe(plan fixPlan) report.Fix {
	var clauses, notes, losses []string
	fix := report.Fix{Commands: []string{}, Checked: s.sure(plan), Kind: plan.kind()}
	for _, edit := range plan.Edits {
		clauses, notes = append(clauses, edit.Clause()), append(notes, edit.Caution, edit.Assumes)
		if edit.GivesUp != "" && !slices.Contains(losses, edit.GivesUp) {
			losses = append(losses, edit.GivesUp)
		}
	}
	if s.target.Stale && plan.Replaced && len(plan.Ops) == 0 {
		clauses = append(clauses, "replace the pod with one from the current template of "+s.target.Ref.String())
	}
	if plan.rollout != nil {
		clauses = append(clauses, plan.rollout.what())
		if !plan.rollout.slip() {
			losses = append(losses, "Full capacity during this and later rollouts.")
		}
		plan.StrategyCommand, plan.StrategyYAML = plan.rollout.command(s.start.o)
	}
	fix.GivesUp = strings.Join(losses, " ")
	text := words.List(slices.Compact(clauses), maxEdits+2)
	if fix.Checked && plan.rollout == nil {
		fitting := plan.trial.fitting()
		text += fmt.Sprintf("; the pod then fits %s (%s)", words.Count(len(fitting), "node"), words.List(fitting, 3))
	}
	fix.Description = report.WithNotes(report.Sentence(text), notes)
	fix = s.target.Complete(fix, plan.Plan, s.start.o)
	if plan.rollout != nil && len(fix.Commands) > 0 {
		fix.Disturbs = report.WithNotes(fix.Disturbs, []string{plan.rollout.price()})
	}
	return fix
}
