package writes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8sdiag/internal/checks/writers"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const reconcileEventsShown = 8

func (c *reconcileCase) addEvidence(r *report.Report) {
	var groups, events []string
	objects := slices.Clone(c.Objects)
	slices.SortStableFunc(objects, func(a, b kube.ObservedObject) int { return b.Writes() - a.Writes() })
	for i := range objects {
		for _, line := range writers.Lines(c.o, &objects[i].Activity) {
			groups = append(groups, fmt.Sprintf("%s (%s), %s", objects[i].Object, objects[i].Relation, line))
		}
	}
	if groups = report.FirstLines(groups, 10, "group"); c.hidden > 0 {
		groups = append(groups, words.Count(c.hidden, "write")+" in other namespaces")
	}
	report.AddLines(r, "Writes", groups)
	for _, w := range c.Writes {
		if c.o.Sees(w.Object.Namespace) && len(events) < reconcileEventsShown {
			events = append(events, c.eventLine(w))
		}
	}
	if more := c.writes - c.hidden - len(events); more > 0 {
		events = append(events, fmt.Sprintf("and %d more", more))
	}
	report.AddLines(r, "Events", events)
	if c.writes == 0 && len(c.Objects) > 0 {
		report.AddLines(r, "Earlier writers (hint: managedFields)", writers.ManagerLines(&c.Objects[0].Activity))
	}
	if c.ObservedGeneration > 0 && c.ObservedGeneration < c.Generation && c.writes == 0 {
		report.AddLines(r, "Generation", []string{fmt.Sprintf("The spec is at generation %d, and the controller has reported on %d.", c.Generation, c.ObservedGeneration)})
	}
	if n := c.Counters; n != nil {
		report.AddLines(r, "Counters of controller "+n.Controller, []string{
			fmt.Sprintf("controller_runtime_reconcile_total +%d (requeue_after +%d, requeue +%d, error +%d)", n.Reconciles, n.RequeuesAfter, n.Requeues, n.Errors),
			fmt.Sprintf("workqueue_adds_total +%d, workqueue_retries_total +%d", n.Adds, n.Retries),
		})
	}
	c.admit(r)
}

func (c *reconcileCase) eventLine(w kube.Write) string {
	line := fmt.Sprintf("+%.1fs %s %s by %s", max(w.At.Sub(c.Start).Seconds(), 0), strings.Replace(w.Verb, "create", "add", 1), w.Object, writers.Name(c.o, w.Writer))
	if w.Verb != "update" {
		return line
	}
	generation := "generation unchanged"
	if w.GenerationMoved {
		generation = "generation moved"
	}
	return fmt.Sprintf("%s: %s (%s)", line, cmp.Or(writers.Changes(c.o, w.Changes), writers.ClassNames[w.Class]), generation)
}

func (c *reconcileCase) admit(r *report.Report) {
	report.Admit(r, report.Gap{Source: report.SourceObjects, Kind: "Secret", Reason: report.Unread}, "Secrets: they are never watched")
	forbidden, partial := report.Gap{Source: report.SourceWrites, Reason: report.Forbidden}, report.Gap{Source: report.SourceWrites, Reason: report.Partial}
	var others []string
	for _, f := range c.Forbidden {
		if f.Asked || len(c.Forbidden) <= 3 {
			report.Admit(r, forbidden, fmt.Sprintf("%s: RBAC forbids watching them; add this rule to the role: %s", f.Resource, f.Rule()))
		} else {
			others = append(others, f.Resource)
		}
	}
	if len(others) > 0 {
		report.Admit(r, forbidden, fmt.Sprintf("children among %s: RBAC forbids watching them; name one with --also to get the rule to add", words.List(others, 5)))
	}
	if c.o.Visible != nil && len(c.Gaps) > 0 {
		// The server's errors may name any namespace.
		report.Admit(r, partial, words.Count(len(c.Gaps), "kind")+" that could not be watched throughout")
		return
	}
	for _, line := range report.FirstLines(c.Gaps, 4, "gap") {
		report.Admit(r, partial, line)
	}
}
