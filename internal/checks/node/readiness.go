package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	// settledDown is how long a node must stay down before that says more than its flaps do.
	settledDown = 10 * time.Minute
	// joinTimeout is how long a new node may take to become ready.
	joinTimeout = 10 * time.Minute
	// deadLease is well past every default grace period of the node controller.
	deadLease = 5 * time.Minute
)

// Flaps counts how often a node stopped being ready within the window. Where
// the transitions were not watched, it goes by the node's events, which undercount.
func Flaps(_ context.Context, s *kube.Snapshot, name string, window time.Duration) int {
	watched, _ := lossesSince(s.Transitions(name), s.Now.Add(-window))
	inEvents, _ := lossesInEvents(s, name, s.Now.Add(-window))
	return max(watched, inEvents)
}

// lossesSince counts a fall from False to Unknown, or the reverse, as part of the same outage.
func lossesSince(transitions []kube.Transition, since time.Time) (losses, silent int) {
	was := "True"
	for _, t := range transitions {
		if was == "True" && t.Status != "True" && !t.At.Before(since) {
			if losses++; t.Status == "Unknown" {
				silent++
			}
		}
		was = t.Status
	}
	return losses, silent
}

// lossesInEvents takes the larger count, since the kubelet and the node controller may both report one outage.
func lossesInEvents(s *kube.Snapshot, name string, since time.Time) (losses, silent int) {
	n := s.Node(name)
	if n == nil {
		return 0, 0
	}
	// A kubelet may report NotReady while it starts for the first time.
	since = inspect.Later(since, n.Created.Add(5*time.Second))
	reported := 0
	for _, e := range inspect.NodeEvents(s, name) {
		if e.Reason != "NodeNotReady" || e.Last.Before(since) {
			continue
		}
		// Of a series that began earlier, only the last is known to be in the window.
		count := 1
		if !e.First.Before(since) {
			count = max(int(e.Count), 1)
		}
		if e.Component == "kubelet" {
			reported += count
		} else {
			silent += count
		}
	}
	return max(silent, reported), silent
}

func readinessOf(s *kube.Snapshot, n *kube.Node) kube.Readiness {
	ready, since := n.Conditions.Get("Ready"), s.Now.Add(-kube.FlapWindow)
	r := kube.Readiness{Status: ready.Status, Transitions: s.Transitions(n.Name)}
	r.Joining = neverReady(s, n) && s.Now.Sub(n.Created) < joinTimeout
	r.Outages, r.Silent = lossesSince(r.Transitions, since)
	if losses, silent := lossesInEvents(s, n.Name, since); losses > r.Outages {
		r.Outages, r.Silent, r.Inferred = losses, silent, true
	}
	r.Flaps = r.Outages
	return r
}

func neverReady(s *kube.Snapshot, n *kube.Node) bool {
	ready := n.Conditions.Get("Ready")
	return ready.Status == "" || ready.Reason == "NodeStatusNeverUpdated" ||
		ready.Status == "False" && ready.Since.Sub(n.Created) < 5*time.Second && len(s.Transitions(n.Name)) == 0
}

func (c *nodeCase) readinessConfidence() report.Confidence {
	if c.ready.Inferred {
		return report.Inferred
	}
	return report.Confirmed
}

// lastLoss is the latest transition away from Ready, or the zero one.
func (c *nodeCase) lastLoss() (loss kube.Transition, back time.Time) {
	for _, t := range c.ready.Transitions {
		if t.Status != "True" && (loss.Status == "" || !back.IsZero()) {
			loss, back = t, time.Time{}
		} else if t.Status == "True" {
			back = t.At
		}
	}
	return loss, back
}

func (c *nodeCase) downSince() time.Time {
	if loss, back := c.lastLoss(); loss.Status != "" && back.IsZero() {
		return loss.At
	}
	if c.node == nil {
		return time.Time{}
	}
	return cmp.Or(c.node.Conditions.Get("Ready").Since, c.node.Created)
}

func (c *nodeCase) flapping() []report.Explanation {
	r := c.ready
	if r.Flaps < 2 {
		return nil
	}
	if e, ok := c.shortGrace(); ok {
		return []report.Explanation{e}
	}
	how := fmt.Sprintf("its kubelet fell silent %s and reported NotReady %s", words.Count(r.Silent, "time"), words.Count(r.Outages-r.Silent, "time"))
	switch r.Silent {
	case r.Outages:
		how = "each time its kubelet fell silent"
	case 0:
		how = "each time its kubelet reported NotReady"
	}
	e := report.Explain(report.CodeFlapping, c.readinessConfidence(), fmt.Sprintf("it flapped %d times, and %s", r.Outages, how),
		"It stopped being ready %d times within %s: %s.", r.Flaps, words.Duration(kube.FlapWindow), how)
	if r.Outages > r.Flaps {
		e.Say("In all it did so %d times.", r.Outages)
	}
	if loss, _ := c.lastLoss(); loss.Status == "False" && loss.Message != "" {
		e.Say("It last said: %s.", report.Verbatim(loss.Message))
	}
	if r.Inferred && !c.fromLog {
		e.Say("The count is that of its NodeNotReady events, which can undercount.")
	}
	e.Say("The writes of node-controller only follow these transitions, so muting that user would hide real outages.")
	name := c.a.Object.Name
	if c.node == nil || !c.node.Unschedulable {
		e.Offer(patch.Cordon(name, "Keep new pods off the node until it is stable.", c.o))
	}
	e.Fixes = append(e.Fixes, c.kubeletSteps(r.Silent > 0)...)
	if r.Silent > 0 {
		e.Fixes = append(e.Fixes, c.graceStep(c.o))
	}
	return []report.Explanation{e}
}

// outage explains a node that is down, which it also reports, or the one outage that is over.
func (c *nodeCase) outage() (found []report.Explanation, down bool) {
	r := c.ready
	if !r.Joining && r.Status != "True" && (r.Status != "" || !c.fromLog) {
		return []report.Explanation{c.downNow()}, true
	}
	if e, stale := c.staleLease(); stale {
		return []report.Explanation{e}, false
	}
	if e, rebooted := c.reboot(); rebooted && r.Flaps < 2 && !r.Joining {
		return []report.Explanation{e}, false
	}
	if r.Outages == 0 || r.Flaps >= 2 {
		return nil, false
	}
	loss, back := c.lastLoss()
	how, length := "its kubelet reported NotReady", ""
	if loss.Status == "Unknown" || loss.Status == "" && r.Silent > 0 {
		how = "its kubelet fell silent"
	}
	if loss.Status != "" && !back.IsZero() {
		length = fmt.Sprintf(" for %s from %s", words.Duration(max(back.Sub(loss.At).Round(time.Second), time.Second)), report.Instant(loss.At))
	}
	e := report.Explain(report.CodeOutage, c.readinessConfidence(), "it had an outage, now over, in which "+how,
		"It was not ready%s because %s, and has recovered.", length, how)
	if loss.Status == "False" && loss.Message != "" {
		e.Detail = faultIn(loss.Message).detail
		e.Say("The kubelet said: %s.", report.Verbatim(loss.Message))
	}
	if r.Outages > 1 {
		e.Say("It had %d outages in all, far apart.", r.Outages)
	}
	e.Say("The writes of node-controller, to its status and taints, are the normal answer to that.")
	e.Fixes = c.kubeletSteps(r.Silent > 0)
	return []report.Explanation{e}, false
}

func (c *nodeCase) downNow() report.Explanation {
	ready := kube.Condition{Status: c.ready.Status}
	if c.node != nil && !c.ready.Inferred || !c.fromLog {
		ready = c.node.Conditions.Get("Ready")
	}
	confidence, since := report.Confirmed, report.Instant(c.downSince())
	if c.fromLog {
		confidence = c.readinessConfidence()
	}
	var e report.Explanation
	switch ready.Status {
	case "False":
		said := report.Verbatim(cmp.Or(ready.Message, ready.Reason, "no reason"))
		e = report.Explain(report.CodeOutage, confidence, "its kubelet reports NotReady ("+report.Excerpt(said, 100)+")",
			"It has not been ready since %s. The kubelet is alive and reports NotReady: %s.", since, said)
		if fault := faultIn(ready.Message); fault.detail != "" {
			e = report.Explain(report.CodeOutage, confidence, "its "+fault.cause, "Its %s, so its kubelet has reported NotReady since %s.", fault.cause, since)
			e.Note("the kubelet says: %s", said)
			// A stalled runtime's message says for how long.
			e.WithAge = slices.Clone(e.Evidence)
			c.explainFault(&e, fault, []*kube.Node{c.node})
		}
		e.Fixes = append(e.Fixes, c.kubeletSteps(false)...)
	case "Unknown":
		e = report.Explain(report.CodeOutage, confidence, "its kubelet has fallen silent, as when the machine is powered off or cut off",
			"It has not been ready since %s, when the node controller marked it Unknown: the kubelet had stopped posting its status. The machine, the kubelet or the network to it is down.", since)
		e.Detail = detailKubeletSilent
		if taint := offTaint(c.node); taint != "" {
			e = report.Explain(report.CodeOutage, confidence, "its machine is powered off", "Its machine is powered off, as its taint %s says. It has not been ready since %s.", taint, since)
			e.Detail = detailPoweredOff
			e.Advise("Start the machine, or delete the Node if it will not return.")
			break
		}
		if renewed, ok := c.s.Lease(c.a.Object.Name); ok && renewed.After(c.downSince()) {
			e.Note("its Lease was renewed after that, so the kubelet runs but has not posted its status")
		} else if ok {
			e.Note("its Lease was last renewed at %s", report.Instant(renewed))
		}
		e.Fixes = c.kubeletSteps(true)
	default:
		e = report.Explain(report.CodeOutage, confidence, "its kubelet has never reported", "It was created at %s, and no kubelet has posted its status.", since)
		e.Fixes = c.kubeletSteps(true)
	}
	switch {
	case !c.a.Deleted.IsZero():
		e.Say("The Node was deleted at %s.", report.Instant(c.a.Deleted))
		e.Fixes = nil
	case c.node != nil && inspect.NodeRemover(c.node) != "":
		e.Say("%s is removing it, so this is expected.", inspect.NodeRemover(c.node))
	}
	return e
}

// staleLease catches a dead kubelet that no node controller has marked.
func (c *nodeCase) staleLease() (report.Explanation, bool) {
	renewed, ok := c.s.Lease(c.a.Object.Name)
	if !ok || !c.s.Live || !c.s.Fresh(kube.KindLease) || c.ready.Joining || !c.a.Deleted.IsZero() ||
		c.s.Now.Sub(inspect.Later(renewed, c.node.Heartbeat)) < deadLease {
		return report.Explanation{}, false
	}
	e := report.Explain(report.CodeOutage, report.Inferred, "it shows Ready, but its kubelet has stopped renewing its Lease",
		"Its Lease was last renewed at %s, yet it still shows Ready. The kubelet seems down and the node controller has not noticed, or their clocks differ.", report.Instant(renewed))
	e.Fixes = append([]report.Fix{c.controllerStep(c.o)}, c.kubeletSteps(true)...)
	return e, true
}
