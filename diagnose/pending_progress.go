package diagnose

import (
	"fmt"
	"strings"
	"time"

	"k8sdiag/internal/text/words"
)

// schedScaleUpPatience is the cluster autoscaler's default --max-node-provision-time.
const schedScaleUpPatience = 15 * time.Minute

// addProgress says what is already making room for the pod, or has declined to.
func (t *schedTrial) addProgress(r *Report) {
	r.Progress = t.preemption()
	e := t.lastEvent("TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp", "Nominated")
	for _, refusal := range t.events("FailedScheduling") {
		if refusal.Component == "karpenter" && (e == nil || refusal.Last.After(e.Last)) {
			e = refusal
		}
	}
	if e == nil {
		return
	}
	who, said := "The cluster autoscaler", ": "+t.quote(e.Message)
	if e.Reason == "Nominated" || e.Component == "karpenter" {
		who = "Karpenter"
	}
	// These messages name pools, and the values of labels and taints, in no fixed form.
	if t.o.HideValues {
		said = ""
	}
	switch age := t.s.Now.Sub(e.Last); {
	case e.Reason != "TriggeredScaleUp" && e.Reason != "Nominated":
		r.Sections = append(r.Sections, Section{Title: "Autoscaler", Lines: []string{who + " is adding no node for it" + said + "."}})
	case age > schedScaleUpPatience:
		r.Sections = append(r.Sections, Section{Title: "Autoscaler", Lines: []string{fmt.Sprintf("%s asked for a node %s ago, and none that fits has come%s.", who, words.Duration(age), said)}})
	case r.Progress == "":
		r.Progress = who + " is adding a node" + said + "."
	}
}

// preemption tells of a nomination, as long as it can still come true.
func (t *schedTrial) preemption() string {
	n := t.s.Node(t.subject.NominatedNode)
	if n == nil {
		return ""
	}
	var names []string
	for p := range t.tenants(n.Name) {
		if !p.Deleting.IsZero() && schedPriority(p) < schedPriority(t.subject) {
			names = append(names, strings.TrimSuffix(t.podName(p), " (terminating)"))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("The scheduler is preempting %s to make room on %s.", words.List(names, 3), n.Name)
}
