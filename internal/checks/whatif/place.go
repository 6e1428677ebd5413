package whatif

import (
	"fmt"
	"maps"
	"slices"

	"k8sdiag/internal/checks/admission"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/packing"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// What an answer may depend on.
const (
	codeOrder      report.Code = "depends-on-order"
	codeAutoscaler report.Code = "depends-on-autoscaler"
	codePreemption report.Code = "depends-on-preemption"
)

// codeLeftPending stands for the pods whose blockers an answer does not show.
const codeLeftPending report.Code = "left-pending"

// prospect works out the rollouts together.
func (f *forecast) prospect(rollouts []*scheduling.Rollout, quotas *admission.Ledger) scheduling.Prospect {
	return scheduling.Together(f.ctx, scheduling.Change{Cluster: f.draft.Snapshot, Rollouts: rollouts, Drained: f.drained, Draws: func(p *kube.Pod) (draws []packing.Draw) {
		for _, charge := range quotas.PodCharges(p) {
			draws = append(draws, packing.Draw{Left: &charge.Balance, Amount: charge.Amount})
		}
		return draws
	}}, f.o)
}

// place notes what is in the way of the rollouts. For a no, it counts the pods that each owner would lack.
func (f *forecast) place(rollouts []*scheduling.Rollout) (lacking map[kube.Ref]int) {
	if f.ending == nil {
		f.ending = f.endingPods()
	}
	rollouts = append(slices.Clip(rollouts), f.ending)
	quotas := f.openQuotas(rollouts)
	prospect := f.prospect(rollouts, quotas)
	for i, gap := range prospect.Gaps.Facts.Gaps {
		f.admit(gap.Kind, prospect.Gaps.NotChecked[i])
	}
	f.orders = max(f.orders, prospect.Orders)
	if prospect.Answer == report.Yes {
		return nil
	}
	if prospect.Answer == report.No {
		lacking = maps.Clone(prospect.Missing)
	}
	earlier, missing, total := len(f.obstacles), prospect.Missing, 0
	for _, count := range missing {
		total += count
	}
	if prospect.Answer == report.Depends {
		f.object(report.Depends, f.dependence(prospect, total))
	}
	if total > 1 && len(prospect.Requests) > 0 && f.o.Visible == nil {
		report.AddLines(&f.r, "Left without a node", []string{words.Count(total, "pod") + ", which request " + words.List(prospect.Requests, 2) + " in all"})
	}
	var unexplained []string
	for _, stuck := range prospect.Stuck {
		owner := f.draft.TopOwner(stuck.Pod)
		count, visible := missing[owner], f.o.Sees(owner.Namespace)
		if visible && len(stuck.Overdrawn) > 0 {
			f.object(prospect.Answer, f.overQuota(quotas, rollouts, stuck))
		}
		if visible && stuck.Blocked != nil {
			f.object(prospect.Answer, f.blocked(stuck, count, prospect.Answer, toPlace(rollouts) == 1), stuck.Blocked.Sections...)
		} else if count > 0 && (!visible || len(stuck.Overdrawn) == 0) {
			unexplained = append(unexplained, f.o.Name(owner))
		}
		missing[owner] = 0
	}
	if len(unexplained) > 0 {
		f.object(prospect.Answer, report.Because(codeLeftPending, "pods of %s %s be left Pending", words.List(report.Distinct(unexplained), maxNames), mood(prospect.Answer)))
	}
	if prospect.Orders > 0 {
		for _, x := range f.obstacles[earlier:] {
			x.Confidence = report.Inferred
		}
	}
	return lacking
}

func mood(answer report.Answer) string {
	if answer == report.No {
		return "would"
	}
	return "could"
}

func (f *forecast) dependence(p scheduling.Prospect, missing int) *report.Explanation {
	pods := words.Count(missing, "pod")
	switch p.Helper {
	case "":
		e := report.Because(codeOrder, "it works only if the pods are placed well, and the scheduler takes them one by one: some orders leave %s without a node", pods)
		if first := f.draft.TopOwner(p.Stuck[0].Pod); len(f.drained) > 0 && f.o.Sees(first.Namespace) && toPlace(f.rollouts) > p.Stuck[0].Replicas {
			e.Advise("Cordon, and move the pods of " + first.String() + " before the others. Then ask again.")
		}
		return e
	case scheduling.Preemption:
		return report.Because(codePreemption, "%s would get a node only by preempting pods of lower priority, which may then be left Pending", pods)
	}
	return report.Because(codeAutoscaler, "%s would be Pending until %s adds a node, which its limits may not allow", pods, p.Helper)
}

// blocked gives the findings and fixes of pending. A fix that was checked for one pod says nothing of several, or of a drain.
func (f *forecast) blocked(stuck scheduling.Stuck, count int, answer report.Answer, alone bool) *report.Explanation {
	pending, owner := stuck.Blocked, f.draft.TopOwner(stuck.Pod)
	who := fmt.Sprintf("%s of %s %s get no node", words.Count(count, "pod"), owner, mood(answer))
	if owner.Kind == kube.KindPod {
		who = fmt.Sprintf("%s %s get no node", owner, mood(answer))
	} else if len(stuck.Old) > 0 && stuck.Surge > 0 {
		who = fmt.Sprintf("the rolling update of %s %s stall with %s to go", owner, mood(answer), words.Count(count, "pod"))
	}
	e := &report.Explanation{Finding: pending.Findings[0], Also: pending.Findings[1:], Fixes: pending.Fixes}
	e.Message, e.InEvidence = who+"; "+pending.Facts.Brief, false
	for i := range e.Also {
		e.Also[i].InSummary = false
	}
	if p := stuck.Pod; f.outdated[p] {
		// Fixes for this pod's spec would undo the manifest.
		e.Message = fmt.Sprintf("%s %s wait for its Pending pod %s, which keeps the old template; %s", owner, mood(answer), p.Name, pending.Facts.Brief)
		first := "Apply the manifest"
		if inspect.BelowPartition(f.draft.Workload(owner), p) {
			first = "Lower the partition to the pod's ordinal, apply the manifest"
		}
		e.Fixes = []report.Fix{report.Advice(first+", and then delete the pod, which the controller does not replace by itself. Whether its successor fits is not checked.",
			f.o.Kubectl(p.Namespace, "delete", "pod", p.Name)).As(report.FixRestore).Disturbing("Stops nothing: the pod has no node.")}
		return e
	}
	for i := range e.Fixes {
		fix := &e.Fixes[i]
		fix.Checked = fix.Checked && alone && len(f.drained) == 0
		switch editsSpec := fix.YAML != ""; {
		case editsSpec && f.hooks[owner]:
			fix.Description, fix.Commands, fix.Disturbs = fix.Description+" Put the change in the chart.", []string{}, ""
		case editsSpec && len(f.drained) == 0:
			fix.Description += " Put the change in the manifest; the command is for after it has been applied."
		case editsSpec && inspect.Controller(stuck.Pod.Meta).Kind == kube.KindJob:
			fix.Commands = []string{} // they would name a pod that has yet to be made
		}
	}
	return e
}

// toPlace counts the new pods.
func toPlace(rollouts []*scheduling.Rollout) (pods int) {
	for _, r := range rollouts {
		pods += max(r.Replicas-r.Kept, 0)
	}
	return pods
}
