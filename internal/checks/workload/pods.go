package workload

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/deletion"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// podsAtFault is the answer when the controller has done its part.
func (c *workloadCase) podsAtFault(trouble []probes.Trouble) report.Explanation {
	e := report.Explanation{Finding: trouble[0].Finding(), Brief: trouble[0].Brief()}
	c.addTrouble(&e, trouble)
	e.Also = e.Also[1:]
	return e
}

// addTrouble hangs the pods' causes, evidence and fixes under a controller's finding.
func (c *workloadCase) addTrouble(e *report.Explanation, trouble []probes.Trouble) {
	for _, t := range trouble {
		e.Also = append(e.Also, t.Finding())
		e.Fixes, e.WithAge = append(e.Fixes, t.FirstFix()...), append(e.WithAge, t.WithAge()...)
		c.impact.Pods += len(t.Pods)
	}
	if len(trouble) == 0 {
		return
	}
	t := trouble[0]
	c.progress = t.Report.Progress
	if facts := t.Report.Facts; e.Culprit == (report.Culprit{}) {
		e.Culprit, e.Fault, e.Behind = facts.Culprit, facts.Fault, facts.Behind
	}
	if e.Code == report.CodeJobFailed || e.Code == report.CodeRolloutStuck {
		e.Detail = cmp.Or(e.Detail, t.Report.Cause().Detail)
	}
	e.AdmitGapsOf(t.Report, report.SourceLogs)
	for _, section := range t.Report.Sections[:min(len(t.Report.Sections), 2)] {
		c.show(t.Pods[0].Name+": "+section.Title, report.FirstLines(section.Lines, 5, "line"))
	}
}

// stuckTerminating says why a deleted pod is still there, and returns that as a clause.
func (c *workloadCase) stuckTerminating(e *report.Explanation, p *kube.Pod) string {
	why := deletion.OfPod(c.s, p, c.o)
	e.Say("%s", why.Message)
	e.Detail, e.Culprit, e.Fault, e.Behind = why.Detail, why.Culprit, why.Fault, why.Behind
	e.Evidence, e.Fixes = append(e.Evidence, why.Evidence...), append(e.Fixes, why.Fixes...)
	return why.Brief
}

// unreadySince is when a pod last stopped being ready, or was created.
func unreadySince(p *kube.Pod) time.Time {
	return inspect.Later(p.Created, p.Conditions.Get("Ready").Since)
}

// settled is the answer for a controller with nothing of its own to report.
func (c *workloadCase) settled(pods []*kube.Pod, wanted int) report.Explanation {
	trouble := c.troubles(pods, wanted)
	strays := c.orphans()
	var e report.Explanation
	switch {
	case len(trouble) > 0:
		e = c.podsAtFault(trouble)
	case len(strays) > 0:
		e, strays = orphanExplanation(c.s, strays[0], formerOwner(c.s, strays[0]), c.o), strays[1:]
	case wanted == 0:
		e = report.Explain(report.CodeHealthy, report.Confirmed, "it is scaled to zero", "The %s asks for no pods.", c.ref.Kind)
	default:
		e = c.withoutFault(pods, wanted)
	}
	for _, p := range strays[:min(len(strays), 2)] {
		e.Also = append(e.Also, orphanExplanation(c.s, p, formerOwner(c.s, p), c.o).Finding)
	}
	if failed := len(slices.DeleteFunc(slices.Clone(pods), func(p *kube.Pod) bool { return p.Phase != corev1.PodFailed })); failed > 0 {
		e.Note("it keeps the record of %s; `evicted` says why one failed", words.Count(failed, "failed pod"))
	}
	if overlap := c.overlap(); overlap != nil {
		e.Also = append(e.Also, overlap.Finding)
	}
	return e
}

func heldByOnDelete(pods string) report.Explanation {
	return report.Explain(report.CodeRolloutPaused, report.Confirmed, "updateStrategy OnDelete leaves "+pods+" on an old template",
		"With updateStrategy OnDelete a pod gets the new template only when somebody deletes it, which leaves %s on an old one.", pods)
}
