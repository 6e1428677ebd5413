//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/diagnose"
	"k8sdiag/internal/testenv/lab"
)

var countedReason = regexp.MustCompile(`^(\d+) (.*)`)

// disagreement reads the scheduler's message with code of its own, so that our parser is not the judge.
func disagreement(r diagnose.Report, pod *corev1.Pod, version string) error {
	message := schedulerMessage(pod)
	if fits := r.Cause().Code == diagnose.CodeFits; fits != (pod.Spec.NodeName != "") {
		return fmt.Errorf("the scheduler chose node %q, and says %q", pod.Spec.NodeName, message)
	} else if fits {
		return nil
	}
	hasFinding := func(codes ...diagnose.Code) bool {
		return slices.ContainsFunc(r.Findings, func(f diagnose.Finding) bool { return slices.Contains(codes, f.Code) })
	}
	_, reasons, tried := strings.Cut(message, " nodes are available: ")
	reasons, _, _ = strings.Cut(reasons, ". ")
	theirs := map[string]int{}
	for reason := range strings.SplitSeq(strings.TrimSuffix(reasons, "."), ", ") {
		if m := countedReason.FindStringSubmatch(reason); m != nil {
			theirs[m[2]], _ = strconv.Atoi(m[1])
		}
	}
	switch {
	case !tried && hasFinding(diagnose.CodeSchedulingGate, diagnose.CodeSchedulerName, diagnose.CodeResourceClaim):
	case len(theirs) == 0 && strings.Contains(strings.ToLower(reasons), "persistentvolumeclaim") && hasFinding(diagnose.CodeVolume):
	case len(theirs) == 0 && strings.Contains(reasons, "device class") && hasFinding(diagnose.CodeResourceClaim):
	case version == lab.Oldest:
		return oldestDisagreement(r, message, theirs)
	case !maps.Equal(theirs, firstBlockers(r)) || len(theirs) == 0:
		return fmt.Errorf("the scheduler says %q, and our first blockers are %v", message, firstBlockers(r))
	}
	return nil
}

// firstBlockers counts, for each node, the reasons of the first filter that fails.
func firstBlockers(r diagnose.Report) map[string]int {
	filterOf := func(b diagnose.Blocker) string {
		switch {
		case b.Code == diagnose.CodeResources || b.Code == diagnose.CodePodLimit:
			return "NodeResourcesFit"
		case strings.Contains(b.Reason, "PersistentVolume's node affinity") || strings.Contains(b.Reason, "persistent volumes to bind"):
			return "VolumeBinding"
		}
		return b.Reason
	}
	counts := map[string]int{}
	for _, node := range r.Nodes {
		reasons := map[string]bool{}
		// We list a claim that cannot be allocated first, as it holds for every node; its filter runs last.
		if len(node.Blockers) > 1 && node.Blockers[0].Code == diagnose.CodeResourceClaim {
			node.Blockers = node.Blockers[1:]
		}
		for _, b := range node.Blockers {
			if filterOf(b) == filterOf(node.Blockers[0]) && !reasons[b.Reason] {
				reasons[b.Reason] = true
				counts[b.Reason]++
			}
		}
	}
	return counts
}

func schedulerMessage(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return cmp.Or(c.Message, c.Reason)
		}
	}
	return ""
}

// oldestFilters are those of Kubernetes 1.17 in its order, with a phrase of their messages.
var oldestFilters = []struct {
	phrase *regexp.Regexp
	codes  []diagnose.Code
}{
	{regexp.MustCompile(`were unschedulable`), []diagnose.Code{diagnose.CodeCordoned}},
	{regexp.MustCompile(`Insufficient`), []diagnose.Code{diagnose.CodeResources, diagnose.CodePodLimit}},
	{regexp.MustCompile(`free ports`), []diagnose.Code{diagnose.CodeHostPort}},
	{regexp.MustCompile(`node selector`), []diagnose.Code{diagnose.CodeNodeSelector}},
	{regexp.MustCompile(`had taints`), []diagnose.Code{diagnose.CodeTaint}},
	{regexp.MustCompile(`volume`), []diagnose.Code{diagnose.CodeVolume}},
	{regexp.MustCompile(`pods? (anti-)?affinity`), []diagnose.Code{diagnose.CodePodAffinity, diagnose.CodePodAntiAffinity}},
}

// oldestDisagreement compares how many nodes each filter stops. A filter may give a node several reasons, so the scheduler's counts are bounds.
func oldestDisagreement(r diagnose.Report, message string, theirs map[string]int) error {
	// An unbound claim ends the attempt with an error, at the first node that gets so far.
	if strings.Contains(strings.ToLower(message), "persistentvolumeclaim") && slices.ContainsFunc(r.Findings, func(f diagnose.Finding) bool { return f.Code == diagnose.CodeVolume }) {
		return nil
	}
	left := slices.Clone(r.Nodes)
	for _, filter := range oldestFilters {
		before := len(left)
		left = slices.DeleteFunc(left, func(n diagnose.NodeResult) bool {
			return slices.ContainsFunc(n.Blockers, func(b diagnose.Blocker) bool { return slices.Contains(filter.codes, b.Code) })
		})
		least, most := 0, 0
		for reason, nodes := range theirs {
			if filter.phrase.MatchString(reason) {
				least, most = max(least, nodes), most+nodes
			}
		}
		if ours := before - len(left); ours < least || ours > most {
			return fmt.Errorf("the scheduler says %q, and we stop %d nodes at %v", message, ours, filter.codes)
		}
	}
	return nil
}
