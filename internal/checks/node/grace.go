package node

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const detailShortGrace report.Detail = "grace-period"

const (
	defaultLeaseInterval = 10 * time.Second
	// leastDefaultGrace is the default node-monitor-grace-period before 1.32.
	leastDefaultGrace = 40 * time.Second
	// blink is the longest outage of a kubelet that is well: it corrects its status at its next look, every 10s.
	blink = 15 * time.Second
	// regularRun is how many outages must keep one pace for that to say anything.
	regularRun = 5
)

// gracePeriod is the culprit that all such nodes share.
var gracePeriod = report.Culprit{Kind: "Setting", Name: "node-monitor-grace-period"}

// ShortGrace explains a node that flaps only because the node controller does not wait for its next Lease renewal.
func ShortGrace(s *kube.Snapshot, n *kube.Node) (report.Explanation, bool) {
	c := nodeCase{s: s, a: kube.Activity{Object: n.Ref()}, node: n, ready: readinessOf(s, n), platform: platformOf(s.Version, n)}
	return c.shortGrace()
}

func (c *nodeCase) leaseInterval() time.Duration {
	return cmp.Or(c.s.LeaseDuration(c.a.Object.Name)/4, defaultLeaseInterval)
}

// onTime allows for the kubelet's jitter, and for the time that a write takes.
func (c *nodeCase) onTime(leaseAge time.Duration) bool {
	return leaseAge <= c.leaseInterval()*21/20+time.Second
}

// rhythm holds, for each of a node's recent outages, what is known of it.
type rhythm struct {
	// lengths are those of the outages, ups of the ready spells before them, and periods the times from one to the next.
	lengths, ups, periods []time.Duration
	// leaseAges say how long ago the Lease had been renewed when each began.
	leaseAges []time.Duration
}

func rhythmOf(transitions []kube.Transition) (r rhythm) {
	var lost, back time.Time
	for _, t := range transitions {
		if transitions[len(transitions)-1].At.Sub(t.At) > kube.FlapWindow {
			continue
		}
		if t.Status == "True" {
			if back = t.At; !lost.IsZero() {
				r.lengths = append(r.lengths, back.Sub(lost))
			}
			continue
		}
		if !lost.IsZero() && back.After(lost) {
			r.ups, r.periods = append(r.ups, t.At.Sub(back)), append(r.periods, t.At.Sub(lost))
		}
		if lost = t.At; !t.Renewed.IsZero() {
			r.leaseAges = append(r.leaseAges, t.At.Sub(t.Renewed))
		}
	}
	return r
}

// quantile gives the value that so many quarters of the others do not exceed.
func quantile(values []time.Duration, quarters int) time.Duration {
	return slices.Sorted(slices.Values(values))[len(values)*quarters/4]
}

func (r rhythm) regular() bool {
	return len(r.periods)+1 >= regularRun && quantile(r.periods, 3) <= min(quantile(r.periods, 1)*5/4, 3*time.Minute)
}

// graceEvidence says what shows that the kubelet was never late, and is empty if nothing does.
func (c *nodeCase) graceEvidence() (string, report.Confidence) {
	r := rhythmOf(c.ready.Transitions)
	if len(r.periods) == 0 {
		return c.graceInEvents(), report.Inferred
	}
	length, known := quantile(r.lengths, 2), len(r.leaseAges) > 1
	switch {
	case known && c.onTime(quantile(r.leaseAges, 3)) && quantile(r.leaseAges, 1) >= 0 && length <= max(blink, c.leaseInterval()):
		return "Its Lease was not yet due when it was marked Unknown, so the kubelet was never silent.", report.Confirmed
	case length > blink, known && quantile(r.leaseAges, 2) >= leastDefaultGrace:
		return "", report.Unknown
	case quantile(r.ups, 2) <= blink:
		return "Each outage lasts seconds, and the next begins seconds after the kubelet has reported.", report.Inferred
	case r.regular():
		return "Each outage lasts seconds, and they come at a steady pace.", report.Inferred
	}
	return "", report.Unknown
}

// graceInEvents is for one look at a node, which shows only how many outages it had in how long, and its Lease.
func (c *nodeCase) graceInEvents() string {
	renewed, ok := c.s.Lease(c.a.Object.Name)
	if !ok || !c.onTime(c.s.Now.Sub(renewed)) {
		return ""
	}
	for _, e := range inspect.NodeEvents(c.s, c.a.Object.Name) {
		if e.Reason == "NodeNotReady" && e.Component != "kubelet" && e.Count >= 3 && e.Last.Sub(e.First)/time.Duration(e.Count-1) <= 2*c.leaseInterval() {
			return "Its Lease is renewed on time, and its NodeNotReady events come about as often as the renewals."
		}
	}
	return ""
}

func (c *nodeCase) shortGrace() (report.Explanation, bool) {
	r := c.ready
	// A node that stays down has more wrong with it.
	if r.Silent < r.Outages*3/4 || r.Silent < 2 || r.Status != "True" && c.s.Now.Sub(c.downSince()) > 2*max(blink, c.leaseInterval()) {
		return report.Explanation{}, false
	}
	evidence, confidence := c.graceEvidence()
	if evidence == "" {
		return report.Explanation{}, false
	}
	renewals := "the time between a kubelet's Lease renewals"
	if c.s.LeaseDuration(c.a.Object.Name) > 0 {
		renewals = fmt.Sprintf("the %s between a kubelet's Lease renewals", words.Duration(c.leaseInterval()))
	}
	fault := "the controller manager's node-monitor-grace-period is shorter than " + renewals
	e := report.Explain(report.CodeFlapping, confidence, fmt.Sprintf("it flapped %d times, because %s", r.Outages, fault),
		"It stopped being ready %d times within %s, because %s, which is a quarter of nodeLeaseDurationSeconds. %s Each time, its pods are taken out of their Services.",
		r.Flaps, words.Duration(kube.FlapWindow), fault, evidence)
	e.Detail, e.Culprit, e.Fault, e.Fixes = detailShortGrace, gracePeriod, fault, c.graceFixes()
	if confidence != report.Confirmed {
		e.Advise("If those settings are right, the kubelet stalls or loses the API server at a steady pace: read its log.", c.kubeletLog)
	}
	return e, true
}

// graceFixes begins with the setting that has left its default. Cordoning is none: the node is well, and the next would flap too.
func (c *nodeCase) graceFixes() []report.Fix {
	lease := report.Advice("Set nodeLeaseDurationSeconds back to 40 in the kubelet's configuration, so that it renews its Lease every 10s, well within node-monitor-grace-period.").
		As(report.FixRestore).Disturbing("Each kubelet must be restarted, which leaves its pods running.")
	switch {
	case c.setting != "":
	case c.s.LeaseDuration(c.a.Object.Name) > 0 && c.leaseInterval() <= defaultLeaseInterval:
		return []report.Fix{report.Advice("Have whoever runs the control plane set node-monitor-grace-period back to 40s or more.").As(report.FixRestore)}
	default:
		return []report.Fix{lease}
	}
	grace := report.Advice(fmt.Sprintf("Raise node-monitor-grace-period to at least the kubelet's nodeLeaseDurationSeconds, %ds, %s.",
		int(max(4*c.leaseInterval(), leastDefaultGrace).Seconds()), c.setting)).As(report.FixRestore).Disturbing("The controller manager restarts.")
	switch {
	case c.s.LeaseDuration(c.a.Object.Name) == 0:
		grace.Description = "Set node-monitor-grace-period back to its default, 40s or more, " + c.setting + "."
		lease.Description += " That is the cure if the grace period has its default."
		return []report.Fix{grace, lease}
	case c.leaseInterval() > defaultLeaseInterval:
		return []report.Fix{lease, grace.GivingUp("A node that really dies is noticed later.")}
	}
	return []report.Fix{grace}
}
