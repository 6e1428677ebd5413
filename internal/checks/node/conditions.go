package node

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/eviction"
	"k8sdiag/internal/checks/fleet"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/writers"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// taintMirrorDelay is how soon the node controller mirrors a cordon in a taint.
const taintMirrorDelay = 2 * time.Second

// The finer kinds of pressure.
const (
	detailMemoryPressure report.Detail = "memory-pressure"
	detailDiskPressure   report.Detail = "disk-pressure"
	detailPIDPressure    report.Detail = "pid-pressure"
)

// pressures are keyed by their condition.
var pressures = map[string]struct {
	detail report.Detail
	step   report.Fix
}{
	"MemoryPressure": {detailMemoryPressure, report.Advice("On the node, see what holds the memory. Pods that use more than they request are evicted first.", "free -m", "ps -eo rss,pid,comm --sort=-rss | head")},
	"DiskPressure":   {detailDiskPressure, report.Advice("On the node, see which filesystem is short of space or inodes, and what fills it.", "df -h", "df -i")},
	"PIDPressure":    {detailPIDPressure, report.Advice("On the node, see what has the most threads.", "ps -eo nlwp,pid,comm --sort=-nlwp | head")},
}

// recentWrites are the timeline's writes that still bear on the verdict, the latest first.
func (c *nodeCase) recentWrites(class kube.WriteClass) []kube.Write {
	writes := slices.DeleteFunc(slices.Clone(c.a.Timeline), func(w kube.Write) bool {
		return w.Class != class || !c.fromLog && c.s.Now.Sub(w.At) > kube.FlapWindow
	})
	slices.Reverse(writes)
	return writes
}

// pressure explains pressure that holds now, which it also reports, or that is over.
func (c *nodeCase) pressure() (found []report.Explanation, now bool) {
	var names []string
	if c.node != nil {
		for _, condition := range c.node.Conditions {
			if _, ok := pressures[condition.Type]; ok && condition.Status == "True" {
				names = append(names, condition.Type)
			}
		}
	}
	var e report.Explanation
	since := c.s.Now.Add(-kube.FlapWindow)
	if now = len(names) > 0; now {
		first := c.node.Conditions.Get(names[0])
		since = cmp.Or(first.Since, since)
		e = report.Explain(report.CodePressure, report.Confirmed, "its kubelet reports "+words.List(names, 3),
			"The kubelet reports %s.", words.List(names, 3))
		if !first.Since.IsZero() {
			e.Note("%s since %s: %s", first.Type, report.Instant(first.Since), report.Verbatim(first.Message))
		}
		e.Cite(inspect.NewestEvent(inspect.NodeEvents(c.s, c.node.Name), inspect.ReasonIs("EvictionThresholdMet")))
	} else {
		if names = c.pastPressures(); len(names) == 0 {
			return nil, false
		}
		e = report.Explain(report.CodePressure, report.Confirmed, "its kubelet reported "+words.List(names, 3)+", now over",
			"The kubelet reported %s, and no longer does.", words.List(names, 3))
	}
	for _, name := range names {
		e.Fixes = append(e.Fixes, pressures[name].step)
	}
	e.Detail = pressures[names[0]].detail
	switch told := !c.fromLog && eviction.UnderPressure(&e, c.s, c.node.Name, names, since, c.o); {
	case told:
	case now:
		e.Say("It evicts pods until the pressure is gone, and a NoSchedule taint keeps new ones away.")
	default:
		e.Say("It may have evicted pods meanwhile.")
	}
	if now && !c.fromLog {
		c.sharePressure(&e, names[0])
	}
	return []report.Explanation{e}, now
}

// sharePressure looks past the node if most others came under the same pressure with it.
func (c *nodeCase) sharePressure(e *report.Explanation, condition string) {
	if culprit, shared := fleet.SharedPressure(c.s, c.node, condition); shared {
		e.Say("Most nodes came under it at once, so the cause is probably something that they all run.")
		e.Culprit, e.Fault = culprit, "something that they all run has brought "+condition
		e.Fixes = slices.Insert(e.Fixes, 0, report.Advice("Look for what reached all nodes just before: a DaemonSet's release, a large image, or a setting of logging. Replacing the nodes would not last."))
	}
}

func (c *nodeCase) pastPressures() []string {
	var names []string
	for _, w := range c.recentWrites(kube.WritePressure) {
		for _, change := range w.Changes {
			name := strings.TrimSuffix(strings.TrimPrefix(change.Path, "status.conditions["), "].status")
			if _, ok := pressures[name]; ok && (change.New == "True" || change.Old == "True") {
				names = append(names, name)
			}
		}
	}
	return report.Distinct(names)
}

func (c *nodeCase) badConditions() []report.Explanation {
	if c.node == nil || c.ready.Joining {
		return nil
	}
	var found []report.Explanation
	for _, condition := range inspect.BadConditions(c.node) {
		e := report.Explain(report.CodeNodeCondition, report.Confirmed, "it has the condition "+condition.Type,
			"The condition %s is True (%s): %s.", condition.Type, condition.Reason, report.Verbatim(condition.Message))
		found = append(found, *e.Advise("On the node, read what the kernel and the kubelet logged. If it does not recover, drain it, and reboot or replace it.", "dmesg --ctime | tail -n 50", c.kubeletLog))
	}
	return found
}

// cordon explains a cordon that is in force, which it also reports, or that was lifted.
func (c *nodeCase) cordon() (found []report.Explanation, now bool) {
	writes := c.recentWrites(kube.WriteCordon)
	cordons := func(w kube.Write) bool {
		return slices.ContainsFunc(w.Changes, func(change kube.Change) bool { return change.Path == "spec.unschedulable" && change.New == "true" })
	}
	i := slices.IndexFunc(writes, cordons)
	if now = i == 0; c.node != nil {
		now = c.node.Unschedulable
	}
	if !now && i < 0 || !c.a.Deleted.IsZero() && !c.fromLog {
		return nil, false
	}
	state := "is cordoned"
	if !now && c.a.Deleted.IsZero() {
		state = "was cordoned"
	}
	e := report.Explain(report.CodeCordoned, report.Confirmed, "it "+state, "It %s.", state)
	if i >= 0 && writes[i].Writer.Name != "" {
		w := writes[i]
		e.Culprit = writers.Culprit(c.o, w.Writer.Name)
		e.Brief = writers.Name(c.o, w.Writer) + " cordoned it"
		e.Message = writers.Name(c.o, w.Writer) + " [" + writers.Source(w.Writer) + "] cordoned it at " + report.Instant(w.At) + "."
	} else if now && c.node != nil && !inspect.CordonTime(c.s, c.node).IsZero() {
		e.Message = "It is cordoned since " + report.Instant(inspect.CordonTime(c.s, c.node)) + "."
	}
	switch {
	case !c.a.Deleted.IsZero():
		e.Brief += ", and it was then deleted"
	case !now:
		e.Brief += ", and that was lifted"
		e.Say("It takes pods again.")
	case c.node != nil && inspect.NodeRemover(c.node) != "":
		e.Say("%s is removing it.", inspect.NodeRemover(c.node))
	case c.node != nil && inspect.Maintainer(c.node) != "":
		e.Say("%s is at work on it, and lifts the cordon when that is done.", report.Capitalize(inspect.Maintainer(c.node)))
	default:
		e.Say("It takes no new pods; those on it stay. The node controller mirrors that in the taint %s.", corev1.TaintNodeUnschedulable)
		if c.node != nil && inspect.ControlPlaneNode(c.node) {
			e.Advise("It runs the control plane, so leave its cordon to whoever set it.")
		} else {
			e.Offer(patch.Uncordon(c.a.Object.Name, "When the work on the node is done, let it take pods again.", c.o))
		}
	}
	return []report.Explanation{e}, now
}

// unexplainedTaints speaks of taints that the node controller changed for a reason that the log does not show.
func (c *nodeCase) unexplainedTaints(explainedAlready int) []report.Explanation {
	i := slices.IndexFunc(c.a.Groups, func(g kube.WriteGroup) bool {
		return g.Class == kube.WriteTaint && g.Writer.Controller() == "node-controller"
	})
	if i < 0 || explainedAlready > 0 || !c.fromLog || c.ready.Joining {
		return nil
	}
	taints := c.a.Groups[i]
	for _, g := range c.a.Groups {
		if lead := taints.First.Sub(g.First); g.Class == kube.WriteOpaque && g.Subresource == "" && !g.Writer.Kubelet() && lead.Abs() < taintMirrorDelay {
			return []report.Explanation{report.Explain(report.CodeCordoned, report.Inferred, writers.Name(c.o, g.Writer)+" probably cordoned it",
				"%s wrote it at %s and the node controller changed a taint at once, as it does after a cordon or an uncordon. The log does not hold the content.",
				writers.Name(c.o, g.Writer), report.Instant(g.First))}
		}
	}
	if len(taints.Paths) > 0 {
		return c.taintsByKey(taints)
	}
	return []report.Explanation{report.Explain(report.CodeUnknown, report.Unknown, "the node controller changed its taints, and the log does not show why",
		"The node controller made %s to its taints. It does that after a cordon, under pressure and when a kubelet reports NotReady, and never to a steady node.",
		words.Count(taints.Count, "write"))}
}

// taintsByKey reads the node's state off the taints that mirror it, for a policy that leaves out the kubelets' writes.
func (c *nodeCase) taintsByKey(taints kube.WriteGroup) []report.Explanation {
	for _, mirror := range []struct {
		key, state string
		code       report.Code
	}{
		{"/unreachable:", "was unreachable", report.CodeOutage}, {"/not-ready:NoExecute", "was not ready", report.CodeOutage},
		{"-pressure:", "was under pressure", report.CodePressure}, {"/unschedulable:", "was cordoned", report.CodeCordoned},
	} {
		for _, p := range taints.Paths {
			if strings.Contains(p.Path, mirror.key) {
				return []report.Explanation{report.Explain(mirror.code, report.Inferred, "its taints show that it "+mirror.state,
					"The node controller changed %s, so the node %s. The write that caused that is not in the log.", p.Path, mirror.state)}
			}
		}
	}
	return nil
}
