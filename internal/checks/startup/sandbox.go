package startup

import (
	"fmt"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/replicas"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// The finer kinds of sandbox.
const (
	detailSandboxOOM      report.Detail = "sandbox-memory"
	detailNoAddress       report.Detail = "no-ip-address"
	detailNetworkNotReady report.Detail = "network-not-ready"
	detailNetworkPlugin   report.Detail = "network-plugin"
	detailRuntimeHandler  report.Detail = "runtime-handler"
	detailRuntimeDown     report.Detail = "runtime-down"
	detailSandboxImage    report.Detail = "sandbox-image"
)

// runtimeNeeds is a memory limit below which a runtime may be killed as it sets up a sandbox.
const runtimeNeeds = 16 << 20

const raisePodLimit = "Raise the memory limits of the pod's containers: the runtime needs several MiB of their sum to start the sandbox."

var sandboxSigns = []sign{
	{detailSandboxOOM, anyCase(`oom-killed|memory limit too low|unable to set memory limit|memory\.(?:limit_in_bytes|max)\b.*busy`), "it is OOM-killed as it starts", raisePodLimit, inPod},
	{detailNoAddress, anyCase(`no ip addresses available|failed to assign an ip|failed to allocate for range|range is full|no (?:available|free) (?:ip|address)|no (?:more )?ips(?: currently)? available|assigned 0 out of|insufficientfreeaddresses|pool is (?:full|exhausted)`),
		"the pod network has no free IP address for the node", "Free or add addresses in the node's range or subnet.", inNode},
	{detailRuntimeHandler, anyCase(`(?:no runtime for|runtime ?handler) "?([\w.-]+)`), "the node's runtime lacks the handler ${1} of the pod's RuntimeClass",
		"Configure the handler ${1} in the node's runtime, or give the RuntimeClass a scheduling.nodeSelector for the nodes that have it.", inNode},
	{detailRuntimeDown, anyCase(`dial unix \S*(?:containerd|crio|dockerd|docker)\.sock`), "the node's container runtime is down", "Check the service of the container runtime on that node, and restart it.", inNode},
	{detailSandboxImage, anyCase(`sandbox image|failed pulling image`), "the node cannot pull the sandbox (pause) image", "Point the runtime's sandbox image at a registry that the node can reach.", inNode},
	{detailNetworkNotReady, anyCase(`network is not ready|networkpluginnotready|cni (?:plugin not |config un)initialized|no cni configuration file`), "the node's network plugin is not ready", "Check the network plugin's pod on that node, and /etc/cni/net.d there.", inNode},
	{detailNetworkPlugin, anyCase(`\bcni\b|networkplugin|(?:setup|set up|create pod|to) network|network for (?:pod|sandbox)`), "the node's network plugin fails", "Check the network plugin's pod on that node, and its log.", inNode},
}

func (c *startCase) sandboxFault(e *kube.Event) *report.Explanation {
	f := report.Because(report.CodeSandbox, "the kubelet cannot create its sandbox").Quote(c.o, "Event "+e.Reason, e.Message)
	found := recognise(sandboxSigns, e.Message)
	if (!found.known() || found.detail == detailSandboxOOM) && c.blameMemoryUnit(f) {
		return f
	}
	switch limit, limited := podMemoryLimit(c.subject); {
	case found.detail == detailSandboxOOM && limited:
		found.cause = fmt.Sprintf("it is OOM-killed at the pod's own memory limit of %s", &limit)
	case found.detail == detailSandboxOOM:
		found.advice = "The pod has no memory limit of its own: see whether " + c.subject.NodeName + " is out of memory."
	// A runtime that is killed half way reports only a broken pipe, or nothing.
	case !found.known() && limited && limit.Value() < runtimeNeeds:
		f.Confidence = report.Inferred
		found = sign{detail: detailSandboxOOM, cause: fmt.Sprintf("the pod's memory limit of %s is probably too low for it", &limit), advice: raisePodLimit}
	}
	if !found.known() {
		found = recognise(nodeSigns, e.Message)
	}
	if !found.known() && c.nodeStalls() {
		f.Confidence = report.Inferred
		found = sign{detail: DetailNodeStalled, cause: "the node's runtime fails to create sandboxes, for several workloads", fault: inNode,
			advice: "On the node, read the log of the container runtime, and restart it if it hangs."}
	}
	c.complete(f, found, e.Message, "Check the container runtime on "+c.subject.NodeName+".")
	if ofNetwork(found.detail) {
		c.blameNetworkPlugin(f)
	}
	return f
}

func ofNetwork(detail report.Detail) bool {
	return detail == detailNoAddress || detail == detailNetworkNotReady || detail == detailNetworkPlugin
}

// blameNetworkPlugin moves the blame from the node to the plugin, if its pod there does not run.
func (c *startCase) blameNetworkPlugin(f *report.Explanation) {
	plugin, pods := inspect.FailingNetworkPlugin(c.s, c.subject.NodeName)
	switch {
	case len(pods) == 0 && f.Detail == detailNetworkPlugin && c.pluginFailsWidely():
		c.blameRunningPlugin(f)
	case len(pods) > 0 && c.o.Sees(plugin.Namespace) && c.s.TopOwner(c.subject) != plugin:
		f.Message += ", as " + plugin.String() + " fails"
		replicas.BlameNetworkPlugin(f, pods[0], c.o)
	}
}

// pluginFailsWidely reports whether pods get no network on three nodes, or on both of two.
func (c *startCase) pluginFailsWidely() bool {
	nodes, enough := map[string]bool{}, min(max(len(c.s.Nodes()), 2), 3)
	for _, p := range c.s.PendingPods() {
		if p.NodeName == "" || nodes[p.NodeName] {
			continue
		}
		if e := setupEvent(c.s, p); e != nil && aboutSandbox(e) && recognise(sandboxSigns, e.Message).detail == detailNetworkPlugin {
			if nodes[p.NodeName] = true; len(nodes) == enough {
				return true
			}
		}
	}
	return false
}

// blameRunningPlugin is for a plugin whose pods look well.
func (c *startCase) blameRunningPlugin(f *report.Explanation) {
	plugin := inspect.NetworkPluginOn(c.s, c.subject.NodeName)
	f.Message += ", as it does on other nodes"
	f.Fixes = []report.Fix{report.Advice("Read the network plugin's log, and look for what its pods share: its credentials, its datastore or its last change. The nodes need no repair.").As(report.FixRestore)}
	if plugin.Name != "" && c.o.Sees(plugin.Namespace) {
		f.Culprit, f.Fault = report.Culprit(plugin), "the network plugin, "+plugin.String()+", sets up no network for pods on several nodes"
		f.Fixes[0].Commands = []string{c.o.Kubectl(plugin.Namespace, "logs", report.KubectlTarget(plugin), "--tail=100")}
	}
}

// NetworkFault explains a pod to which its node gives no network, or returns nil. Its message is the cause alone.
func NetworkFault(s *kube.Snapshot, p *kube.Pod, o report.Options) *report.Explanation {
	e := setupEvent(s, p)
	if e == nil || inspect.Leaving(p) || !aboutSandbox(e) {
		return nil
	}
	if found := recognise(sandboxSigns, e.Message); ofNetwork(found.detail) {
		f := report.Because(report.CodeSandbox, "%s", found.cause).Quote(o, "Event "+e.Reason+" of "+p.Ref().String(), e.Message)
		f.Detail = found.detail
		return f.Advise(found.advice)
	}
	return nil
}

func aboutSandbox(e *kube.Event) bool {
	return e.Reason == "FailedCreatePodSandBox" || e.Reason == "NetworkNotReady"
}
