package scheduling

import (
	"regexp"
	"slices"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
)

var poolAtLimit = regexp.MustCompile(`exceed limits for nodepool(?: \(NodePool=|:? ")([\w.-]+)`)

// blamePoolLimit leads with the NodePool that would have added a node but for its limits. It returns what the summary says of that.
func (t *trial) blamePoolLimit(r *report.Report) string {
	var pool string
	for _, e := range inspect.PodEvents(t.s, t.subject, "FailedScheduling", "Nominated") {
		if m := poolAtLimit.FindStringSubmatch(e.Message); m != nil {
			pool = m[1]
		} else if e.Component == "karpenter" {
			pool = ""
		}
	}
	// A pool's name is the value of a label.
	if pool == "" || t.o.HideValues {
		return ""
	}
	r.Fixes = slices.Insert(r.Fixes, 0, report.Advice("Raise the limits of NodePool "+pool+", which costs more nodes, or free some of what it holds.", t.o.Kubectl("", "describe", "nodepool", pool)))
	return "; Karpenter adds no node, as NodePool " + pool + " has reached its limits"
}
