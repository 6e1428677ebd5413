package scheduling

import (
	"fmt"
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// verdict returns the scheduler's latest message about the subject, which may be empty.
func (c *cluster) verdict() schedulerMessage {
	if c.message == nil {
		message := ""
		if condition := c.subject.Conditions.Get("PodScheduled"); condition.Status == "False" {
			message = condition.Message
		}
		e := inspect.NewestEvent(inspect.PodEvents(c.s, c.subject, "FailedScheduling"), func(e *kube.Event) bool { return !fromKarpenter(e) })
		if message == "" && e != nil && c.subject.NodeName == "" && !strings.HasPrefix(e.Message, "skip schedule") {
			message = e.Message
		}
		// A pod keeps the gates' condition until the scheduler first fails it.
		if len(c.subject.Spec.SchedulingGates) == 0 && message == reasonGate.text {
			message = ""
		}
		c.message = new(parseMessage(message))
		if c.speaksOtherwise(*c.message) {
			c.message.foreign, c.message.nodes, c.message.counts = true, -1, nil
		}
	}
	return *c.message
}

// speaksOtherwise reports a message that is about a queue or a gang, or in the words of another scheduler than Kubernetes' own.
func (c *cluster) speaksOtherwise(v schedulerMessage) bool {
	other := !forDefaultScheduler(c.subject)
	if v.text == "" || !other && podGroup(c.subject).Name == "" {
		return false
	}
	detail, _ := queueReason([]string{v.text})
	return detail != "" || other && v.nodes < 0 && !slices.Contains([]reason{reasonGate, reasonNoNodes, reasonClaim, reasonUnbound}, reasonOf(v.text))
}

func (c *cluster) schedulerSays(phrase string) bool {
	return strings.Contains(c.verdict().text, phrase)
}

func (t *trial) hiddenNote(f failure, v schedulerMessage) string {
	if v.text == "" || v.foreign || v.mentions(f.reason()) || f.reason() == reasonScheduler {
		return ""
	}
	return " (the scheduler's message hides this one)"
}

// onlySchedulerKnows reports whether the scheduler has a reason that we were in no position to see.
func (t *trial) onlySchedulerKnows(survey *nodeSurvey, unexplained []reasonCount) bool {
	if len(unexplained) == 0 || len(t.nodes) > 0 && len(survey.fitting) == 0 || t.awaitedClaim() != nil {
		return false
	}
	return len(t.unchecked) > 0 && unexplained[0].reason != reasonNoNodes ||
		slices.ContainsFunc(unexplained, func(c reasonCount) bool { return c.reason.code == report.CodeUnknown || c.reason == reasonStorage })
}

func (t *trial) relayScheduler(r *report.Report, unexplained []reasonCount) {
	// The nodes that got furthest through the filters are the closest, and taints and selectors come early.
	early := func(c reasonCount) int {
		return inspect.OneIf(c.reason.code == report.CodeTaint || c.reason.code == report.CodeCordoned) + 2*inspect.OneIf(c.reason.code == report.CodeNodeSelector)
	}
	unexplained = slices.Clone(unexplained)
	slices.SortStableFunc(unexplained, func(a, b reasonCount) int { return early(a) - early(b) })
	for _, c := range unexplained[:min(len(unexplained), maxBlockers)] {
		message := fmt.Sprintf("the scheduler reports “%s”", t.o.Quote(c.text))
		if c.nodes > 0 {
			message += " on " + words.Count(c.nodes, "node")
		}
		r.Findings = append(r.Findings, report.Finding{Code: c.reason.code, Message: message + ", which could not be checked here", Confidence: report.Inferred})
	}
}

func (t *trial) addSchedulerSection(r *report.Report, survey *nodeSurvey, unexplained []reasonCount, relayed bool) {
	v := t.verdict()
	if v.text == "" {
		return
	}
	lines := []string{t.o.Quote(v.text)}
	if v.foreign || r.Cause().Code == CodeFargate {
		// Another scheduler's words may hold values in any form, and the answer may have quoted them.
		if (!v.foreign || !t.o.HideValues) && !strings.Contains(r.Summary, lines[0]) {
			report.AddLines(r, "The scheduler says", lines)
		}
		return
	}
	// A binding that timed out is no verdict on the nodes.
	if t.awaitedClaim() != nil && strings.Contains(v.text, "VolumeBinding") {
		report.AddLines(r, "The scheduler says", lines)
		return
	}
	var hidden []string
	for reason := range survey.failing {
		if !v.mentions(reason) && reason != reasonScheduler && reason != reasonPinned {
			hidden = append(hidden, string(reason.code))
		}
	}
	if hidden = slices.Compact(slices.Sorted(slices.Values(hidden))); len(hidden) > 0 {
		lines = append(lines, "It stops at each node's first failing filter, and so leaves out blockers of these kinds: "+strings.Join(hidden, ", ")+".")
	}
	switch {
	case !t.s.Covers(kube.KindNode), len(t.nodes) == 0 && v.mentions(reasonNoNodes):
	case v.nodes >= 0 && v.nodes != len(t.nodes):
		lines = append(lines, fmt.Sprintf("It disagrees with this answer: it counts %s, and %d were read. Nodes may have come or gone since.", words.Count(v.nodes, "node"), len(t.nodes)))
	case len(unexplained) > 0 && !relayed:
		lines = append(lines, fmt.Sprintf("It disagrees with this answer on “%s”. Its message may be older than a change, or rest on something that was not checked.", t.o.Quote(unexplained[0].text)))
	}
	report.AddLines(r, "The scheduler says", lines)
}

// preemption describes a nomination, as long as it can still come true.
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
