package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// verdict returns the scheduler's latest word on the subject, which may be none.
func (c *schedCluster) verdict() schedVerdict {
	if c.said == nil {
		message := ""
		if condition := c.subject.Conditions.Get("PodScheduled"); condition.Status == "False" {
			message = condition.Message
		}
		if e := c.lastEvent("FailedScheduling"); message == "" && e != nil && e.Component != "karpenter" && c.subject.NodeName == "" && !strings.HasPrefix(e.Message, "skip schedule") {
			message = e.Message
		}
		// A pod keeps the gates' condition until the scheduler first fails it.
		if len(c.subject.Spec.SchedulingGates) == 0 && message == schedReasonGate.text {
			message = ""
		}
		c.said = new(schedParse(message))
	}
	return *c.said
}

func (c *schedCluster) schedulerSays(phrase string) bool {
	return strings.Contains(c.verdict().text, phrase)
}

// schedQuotedValue matches a taint as schedulers and autoscalers write it.
var schedQuotedValue = regexp.MustCompile(`(\{[^{}:]+: )[^{}]+\}`)

// quote makes a message of Kubernetes part of a line of ours.
func (c *schedCluster) quote(message string) string {
	if c.o.HideValues {
		message = schedQuotedValue.ReplaceAllString(message, "$1"+c.o.Value("any")+"}")
	}
	return words.Clip(strings.TrimRight(strings.Join(strings.Fields(message), " "), "."), 420)
}

func (t *schedTrial) hiddenNote(f schedFailure, v schedVerdict) string {
	if v.text == "" || v.mentions(f.reason()) || f.reason() == schedReasonScheduler {
		return ""
	}
	return " (the scheduler's message hides this one)"
}

// onlySchedulerKnows reports whether the scheduler has a reason that we were in no position to see.
func (t *schedTrial) onlySchedulerKnows(survey *schedSurvey, unexplained []schedCount) bool {
	if len(unexplained) == 0 || len(t.nodes) > 0 && len(survey.fitting) == 0 || t.awaitedClaim() != nil {
		return false
	}
	return len(t.unchecked) > 0 && unexplained[0].reason != schedReasonNoNodes ||
		slices.ContainsFunc(unexplained, func(c schedCount) bool { return c.reason.code == CodeUnknown || c.reason == schedReasonStorage })
}

func (t *schedTrial) relayScheduler(r *Report, unexplained []schedCount) string {
	// The nodes that got furthest through the filters are the closest, and taints and selectors come early.
	early := func(c schedCount) int {
		return schedBit(c.reason.code == CodeTaint || c.reason.code == CodeCordoned) + 2*schedBit(c.reason.code == CodeNodeSelector)
	}
	unexplained = slices.Clone(unexplained)
	slices.SortStableFunc(unexplained, func(a, b schedCount) int { return early(a) - early(b) })
	for _, c := range unexplained[:min(len(unexplained), schedMaxBlockers)] {
		message := fmt.Sprintf("the scheduler reports “%s”", t.quote(c.text))
		if c.nodes > 0 {
			message += " on " + words.Count(c.nodes, "node")
		}
		r.Findings = append(r.Findings, Finding{Code: c.reason.code, Message: message + ", which could not be checked here", Confidence: Inferred})
	}
	return r.Findings[0].Message
}

func (t *schedTrial) addSchedulerSection(r *Report, survey *schedSurvey, v schedVerdict, unexplained []schedCount) {
	if v.text == "" {
		return
	}
	lines := []string{t.quote(v.text)}
	var hidden []string
	for reason := range survey.failing {
		if !v.mentions(reason) && reason != schedReasonScheduler && reason != schedReasonPinned {
			hidden = append(hidden, string(reason.code))
		}
	}
	if hidden = slices.Compact(slices.Sorted(slices.Values(hidden))); len(hidden) > 0 {
		lines = append(lines, "It stops at each node's first failing filter, and so leaves out blockers of these kinds: "+strings.Join(hidden, ", ")+".")
	}
	switch {
	case !t.s.Covers(kube.KindNode):
	case v.nodes >= 0 && v.nodes != len(t.nodes):
		lines = append(lines, fmt.Sprintf("It disagrees with this answer: it counts %s, and %d were read. Nodes may have come or gone since.", words.Count(v.nodes, "node"), len(t.nodes)))
	case len(unexplained) > 0:
		lines = append(lines, fmt.Sprintf("It disagrees with this answer on “%s”. Its message may be older than a change, or rest on something that was not checked.", t.quote(unexplained[0].text)))
	}
	r.Sections = append(r.Sections, Section{Title: "The scheduler says", Lines: lines})
}
