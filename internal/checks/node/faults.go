package node

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/checks/containers"
	"k8sdiag/internal/checks/fleet"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/replicas"
	"k8sdiag/internal/checks/startup"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// The finer kinds of outage.
const (
	detailRuntimeDown     report.Detail = "runtime-down"
	detailRuntimeStalled  report.Detail = "runtime-stalled"
	detailNetworkNotReady report.Detail = "network-not-ready"
	detailPoweredOff      report.Detail = "powered-off"
	detailRebooted        report.Detail = "rebooted"
	detailKubeletSilent   report.Detail = "kubelet-silent"
)

// kubeletFault is a reason that a kubelet gives for NotReady. Its cause follows "its" or "their".
type kubeletFault struct {
	detail      report.Detail
	phrases     []string
	cause, step string
}

// kubeletFaults are in the order of cause and effect: a kubelet lists all that hold, and a dead runtime brings the others.
var kubeletFaults = []kubeletFault{
	{detailPoweredOff, []string{"shutting down"}, "operating system is shutting down", "Check whether the shutdown was planned."},
	{detailRuntimeDown, []string{"container runtime is down", "container runtime not ready"}, "container runtime is down or frozen",
		"On the node, check the service of the container runtime (containerd, crio or docker), and restart it if it hangs."},
	{detailRuntimeStalled, []string{"pleg is not healthy"}, "container runtime has stopped answering (PLEG is not healthy)",
		"On the node, look for a hung runtime or container, and for disk or CPU saturation. Restart the runtime if it hangs."},
	{detailRuntimeDown, []string{"runtime status check"}, "container runtime has not answered yet", "On the node, check that the service of the container runtime starts."},
	{detailNetworkNotReady, []string{"network plugin", "networkpluginnotready", "cni"}, "network plugin is not ready", "Check the network plugin's pod on the node, and /etc/cni/net.d there."},
}

// faultIn returns the zero fault for a message that it does not know.
func faultIn(message string) kubeletFault {
	for _, fault := range kubeletFaults {
		if inspect.MentionsAny(strings.ToLower(message), fault.phrases...) {
			return fault
		}
	}
	return kubeletFault{}
}

// explainFault gives an outage the detail and first steps of the fault that all the nodes report.
func (c *nodeCase) explainFault(e *report.Explanation, fault kubeletFault, nodes []*kube.Node) {
	e.Detail = fault.detail
	if fault.detail == detailNetworkNotReady && !c.fromLog {
		c.blameNetworkPlugin(e, nodes)
	}
	e.Advise(fault.step)
}

// FailingPlugin returns the network plugin's DaemonSet, if the node's kubelet reports NotReady because that fails.
func FailingPlugin(s *kube.Snapshot, n *kube.Node) (kube.Ref, bool) {
	if ready := n.Conditions.Get("Ready"); ready.Status != "False" || faultIn(ready.Message).detail != detailNetworkNotReady {
		return kube.Ref{}, false
	}
	plugin, pods := inspect.FailingNetworkPlugin(s, n.Name)
	return plugin, len(pods) > 0
}

// blameNetworkPlugin names the plugin's DaemonSet, if its pods on the nodes do not run.
func (c *nodeCase) blameNetworkPlugin(e *report.Explanation, nodes []*kube.Node) {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	plugin, pods := inspect.FailingNetworkPlugin(c.s, names...)
	if len(pods) == 0 || !c.o.Sees(plugin.Namespace) {
		return
	}
	e.Brief += ", as " + plugin.String() + " fails"
	e.Say("The plugin is %s, which has %s failing there.", plugin, words.Count(len(pods), "pod"))
	if why := containers.Explain(c.ctx, c.s, pods[0], c.o); why.Cause().Code != report.CodeOutage && why.Facts.Brief != "" {
		e.Note("pod %s: %s", pods[0].Name, why.Facts.Brief)
	}
	replicas.BlameNetworkPlugin(e, pods[0], c.o)
}

// offTaint allows for a node that a log does not show.
func offTaint(n *kube.Node) string {
	if n == nil {
		return ""
	}
	return fleet.OffTaint(n)
}

// reboot explains a machine that has lately started anew, and is ready.
func (c *nodeCase) reboot() (report.Explanation, bool) {
	if c.fromLog {
		return report.Explanation{}, false
	}
	recent := func(t time.Time) bool { return c.s.Now.Sub(t) < kube.FlapWindow }
	event := inspect.NewestEvent(inspect.NodeEvents(c.s, c.node.Name), func(e *kube.Event) bool { return e.Reason == "Rebooted" && recent(e.Last) })
	// A runtime that comes back and finds its containers gone ends them so.
	cutOff := 0
	for _, p := range c.s.PodsOn(c.node.Name) {
		cutOff += inspect.OneIf(slices.ContainsFunc(p.Containers, func(status kube.ContainerStatus) bool {
			end := cmp.Or(status.Terminated, status.LastRun)
			return end != nil && end.ExitCode == 255 && end.Reason == "Unknown" && recent(end.Finished)
		}))
	}
	var e report.Explanation
	switch {
	case cutOff > 1 || cutOff == 1 && (event != nil || c.ready.Silent > 0):
		e = report.Explain(report.CodeOutage, report.Inferred, "it lost power or was reset, and is back",
			"The machine lost power or was reset, and is back: the containers of %s ended with no exit status.", words.Count(cutOff, "pod"))
	case event != nil:
		e = report.Explain(report.CodeOutage, report.Confirmed, "it was rebooted, and is back", "The machine was rebooted, and has been back since %s.", report.Instant(event.Last))
	default:
		return e, false
	}
	e.Detail = detailRebooted
	e.Cite(event)
	e.Advise("If that was not planned, ask the cloud's activity log or, on the node, the end of the last boot's journal.", "journalctl -b -1 -n 100")
	return e, true
}

// networkless explains a node that is Ready and gives new pods no network.
func (c *nodeCase) networkless() []report.Explanation {
	var shown *report.Explanation
	stuck := 0
	for _, p := range c.s.PodsOn(c.node.Name) {
		fault := startup.NetworkFault(c.s, p, c.o)
		if fault == nil {
			continue
		}
		if stuck++; !c.o.Sees(p.Namespace) {
			fault.Evidence = nil
		}
		if shown == nil || len(shown.Evidence) == 0 {
			shown = fault
		}
	}
	if shown == nil {
		return nil
	}
	shown.Brief, shown.Message = shown.Message, fmt.Sprintf("It is Ready, yet %s on it cannot start: %s.", words.Count(stuck, "pod"), shown.Message)
	c.adviseCordon(shown)
	return []report.Explanation{*shown}
}
