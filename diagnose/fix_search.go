package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	fixMaxEdits = 12
	fixMaxShown = 3
	// A search stops after fixNodeVisits/nodes trials, since each may pass over all nodes.
	fixNodeVisits = 30_000
	fixMinTrials  = 16
	fixMaxTrials  = 400
)

// fixPlan is a list of edits, and the cluster as it would be after them.
type fixPlan struct {
	edits []fixEdit
	cost  int
	trial *schedTrial
	// template is the target's spec after the edits, and ops the patch that gets it there.
	template *corev1.PodSpec
	ops      []fixOp
	// replaced tells that a controller makes a new pod, and unreachable that no command can make some edit.
	replaced, unreachable bool
	// rollout, if set, makes room by letting an old replica go first.
	rollout *fixRollout
}

// fixSearch looks for the cheapest plans with which some node fits.
type fixSearch struct {
	start  *schedTrial
	target fixTarget
	trials int
	found  []fixPlan
}

// fixes tries the nodes in order, and returns the best fixes found.
func (t *schedTrial) fixes(candidates []*kube.Node) []Fix {
	search := &fixSearch{start: t, target: newFixTarget(t.s, t.subject)}
	budget := min(max(fixNodeVisits/max(len(t.nodes), 1), fixMinTrials), fixMaxTrials)
	plans := []fixPlan{{trial: t, template: search.target.template}}
	if search.target.stale {
		successor := search.target.successor(t.subject, &t.subject.Spec.PodSpec)
		plans = append(plans, fixPlan{trial: t.try(successor, schedWhatIf{}), template: search.target.template, replaced: true, cost: fixCostSlip})
	}
	for _, n := range candidates {
		// No one node may use up the trials.
		share := min(budget, max(budget/2, fixMaxEdits))
		search.trials = share
		for _, plan := range slices.Backward(plans) {
			search.extend(plan, n)
		}
		if budget -= share - search.trials; budget <= 0 {
			break
		}
	}
	return search.best()
}

// bound is the cost beyond which a plan is not worth showing beside the best.
func (s *fixSearch) bound() int {
	bound := fixMaxEdits * fixCostDrastic
	for _, plan := range s.found {
		if s.sure(plan) {
			bound = min(bound, plan.cost+min(plan.cost+2, fixCostLoosens))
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
	if rollout := s.target.makeRoom(t, n, plan.replaced); rollout != nil {
		done := plan
		done.rollout, done.cost = rollout, plan.cost+fixCostSlip+1
		if s.found = append(s.found, done); rollout.sure {
			return
		}
	}
	var edits []fixEdit
	least := plan.cost
	for _, f := range failures {
		remedies := f.remedies(t, n)
		if len(remedies) == 0 {
			if !s.target.ownReplicaCauses(t, f, n) {
				return
			}
			continue
		}
		slices.SortStableFunc(remedies, func(a, b fixEdit) int { return a.cost - b.cost })
		if least += remedies[0].cost; edits == nil {
			edits = remedies
		}
	}
	for _, edit := range edits {
		if s.trials <= 0 || len(plan.edits) >= fixMaxEdits || least+edit.cost-edits[0].cost > s.bound() {
			return
		}
		if next, ok := s.apply(plan, edit, n); ok {
			s.extend(next, original)
		}
	}
}

func (s *fixSearch) apply(plan fixPlan, edit fixEdit, n *kube.Node) (fixPlan, bool) {
	if !edit.perTerm && slices.ContainsFunc(plan.edits, func(e fixEdit) bool { return e.what == edit.what }) {
		return plan, false
	}
	pod, whatIf := plan.trial.pod, plan.trial.whatIf
	if edit.spec != nil {
		spec := pod.Spec.DeepCopy()
		if s.target.stale && !plan.replaced && !edit.podOnly || len(edit.spec(spec)) == 0 {
			return plan, false
		}
		plan.template = plan.template.DeepCopy()
		ops := edit.spec(plan.template)
		plan.ops, plan.unreachable = slices.Concat(plan.ops, ops), plan.unreachable || len(ops) == 0 && !edit.podOnly
		plan.replaced = plan.replaced || !edit.podOnly && s.target.replaces()
		changed := *pod
		changed.Spec = kube.NewPodSpec(spec)
		if pod = &changed; plan.replaced {
			pod.Labels = s.target.nextLabels(pod.Labels)
		}
	}
	if edit.node != nil {
		changed := *n
		edit.node(&changed)
		whatIf.nodes = map[string]*kube.Node{n.Name: &changed}
	}
	if edit.claim != nil {
		claims := map[string]*corev1.PersistentVolumeClaim{}
		maps.Copy(claims, whatIf.claims)
		claims[edit.claim.Name], whatIf.claims = edit.claim, claims
	}
	s.trials--
	plan.edits, plan.cost, plan.trial = append(slices.Clip(plan.edits), edit), plan.cost+edit.cost, s.start.try(pod, whatIf)
	return plan, true
}

// sure reports whether the plan's commands are known to get the pod a node.
func (s *fixSearch) sure(plan fixPlan) bool {
	return !plan.unreachable && len(plan.trial.unchecked)+len(s.start.unchecked) == 0 && (plan.rollout == nil || plan.rollout.sure) &&
		!slices.ContainsFunc(plan.edits, func(e fixEdit) bool { return e.assumes != "" }) && s.target.delivers(plan)
}

// best words the cheapest plans that differ in kind.
func (s *fixSearch) best() []Fix {
	rank := func(plan fixPlan) int { return plan.cost + fixCostOverrides*schedBit(!s.sure(plan)) }
	slices.SortStableFunc(s.found, func(a, b fixPlan) int { return cmp.Or(rank(a)-rank(b), len(a.edits)-len(b.edits)) })
	var fixes []Fix
	seen, bound := map[string]bool{}, s.bound()
	for _, plan := range s.found {
		if kind := plan.kind(); !seen[kind] && plan.cost <= bound && len(fixes) < fixMaxShown {
			seen[kind] = true
			fixes = append(fixes, s.describe(plan))
		}
	}
	return fixes
}

// kind is equal for plans that differ only in their node or their amounts.
func (plan fixPlan) kind() string {
	var parts []string
	for _, op := range plan.ops {
		parts = append(parts, op.Op+op.Path)
	}
	for _, edit := range plan.edits {
		verb, _, _ := strings.Cut(edit.what, " ")
		parts = append(parts, verb)
	}
	return strings.Join(parts, " ")
}

func (s *fixSearch) describe(plan fixPlan) Fix {
	var clauses, notes []string
	fix := Fix{Commands: []string{}, Checked: s.sure(plan)}
	for _, edit := range plan.edits {
		clauses, notes = append(clauses, edit.what), append(notes, edit.caution, edit.assumes)
		fix.Commands = append(fix.Commands, edit.commands...)
	}
	if s.target.stale && plan.replaced && len(plan.ops) == 0 {
		clauses = append(clauses, "replace the pod with one from the current template of "+s.target.ref.String())
	}
	if plan.rollout != nil {
		clauses, notes = append(clauses, plan.rollout.what()), append(notes, plan.rollout.caution())
	}
	commands, remarks := s.target.commands(plan, s.start.o)
	fix.Commands = append(fix.Commands, commands...)
	text := words.List(slices.Compact(clauses), fixMaxEdits+2)
	if fix.Checked && plan.rollout == nil {
		fitting := plan.trial.fitting()
		text += fmt.Sprintf("; the pod then fits %s (%s)", words.Count(len(fitting), "node"), words.List(fitting, 3))
	}
	fix.Description = schedWithNotes(schedSentence(text), append(notes, remarks...))
	return fix
}

func schedWithNotes(text string, notes []string) string {
	for _, note := range notes {
		if !strings.Contains(text, note) {
			text += " " + note
		}
	}
	return text
}

// schedSentence makes a sentence of a clause that starts with an ordinary word.
func schedSentence(clause string) string {
	if clause == "" {
		return ""
	}
	return strings.ToUpper(clause[:1]) + strings.TrimSuffix(clause[1:], ".") + "."
}
