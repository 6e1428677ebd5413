package scheduling

import (
	"fmt"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
)

// scaleUpTimeout is the cluster autoscaler's default --max-node-provision-time.
const scaleUpTimeout = 15 * time.Minute

// addProgress says what is already making room for the pod, or has declined to.
func (t *trial) addProgress(r *report.Report) {
	r.Progress = t.preemption()
	e := inspect.LastEvent(t.s, t.subject, "TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp", "Nominated")
	for _, refusal := range inspect.PodEvents(t.s, t.subject, "FailedScheduling") {
		if refusal.Component == "karpenter" && (e == nil || refusal.Last.After(e.Last)) {
			e = refusal
		}
	}
	if e == nil {
		return
	}
	who, said := "The cluster autoscaler", ": "+t.o.Quote(e.Message)
	if e.Reason == "Nominated" || e.Component == "karpenter" {
		who = "Karpenter"
	}
	// These messages name pools, and the values of labels and taints, in no fixed form.
	if t.o.HideValues {
		said = ""
	}
	switch age := t.s.Now.Sub(e.Last); {
	case e.Reason != "TriggeredScaleUp" && e.Reason != "Nominated":
		report.AddLines(r, "Autoscaler", []string{who + " is adding no node for it" + said + "."})
	case age > scaleUpTimeout:
		line := fmt.Sprintf("%s asked for a node %s ago, and none that fits has come%s.", who, words.Duration(age), said)
		report.AddLines(r, "Autoscaler", []string{report.WithAge(r, line)})
	case r.Progress == "":
		r.Progress = who + " is adding a node" + said + "."
	}
}

// preemption tells of a nomination, as long as it can still come true.
func (t *trial) preemption() string {
	n := t.s.Node(t.subject.NominatedNode)
	if n == nil {
		return ""
	}
	var names []string
	for p := range t.podsOn(n.Name) {
		if !p.Deleting.IsZero() && priority(p) < priority(t.subject) {
			names = append(names, t.plainName(p))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("The scheduler is preempting %s to make room on %s.", words.List(names, 3), n.Name)
}
