package startup

import (
	"slices"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// The finer kinds that lie with a node, whichever step of a pod's start shows them.
const (
	DetailNodeStalled report.Detail = "node-stalled"
	detailNodeLimit   report.Detail = "node-limit"
)

// nodeSigns are tried after those of a step.
var nodeSigns = []sign{
	{detailNodeLimit, anyCase(`/sys/fs/cgroup.*(?:no space left|cannot allocate memory)`), "the node's kernel can make no more cgroups", "Drain and reboot the node, which frees the cgroups that have leaked.", inNode},
	{detailNodeFull, anyCase(`no space left on device|disk quota exceeded`), "the node is out of disk space or inodes", "On the node, free space and inodes under the directories of the runtime and the kubelet.", inNode},
	{detailNodeFull, anyCase(`(?:mkdir|open|write) /(?:var/lib|var/log|run)/\S*: (?:read-only file system|input/output error)`), "the node's disk cannot be written", "Check the node's disk and kernel log, or replace the node.", inNode},
	{detailNodeLimit, anyCase(`(?:fork|pthread_create|new os thread).*resource temporarily unavailable|failed to create new os thread`), "the node is out of process IDs", "On the node, find and stop what holds the most threads, and set the kubelet's podPidsLimit.", inNode},
	{detailNodeLimit, anyCase(`too many open files`), "the node is out of file descriptors or inotify instances", "On the node, raise fs.inotify.max_user_instances or the runtime's limit on open files, or stop what uses them up.", inNode},
}

// StopsEveryPod reports a fault of a node that does not depend on what a pod asks for.
func StopsEveryPod(detail report.Detail) bool {
	return slices.Contains([]report.Detail{DetailNodeStalled, detailNodeLimit, detailNodeFull, detailRuntimeDown, detailSandboxImage}, detail)
}

// StartedSince reports whether a pod that came to the node after all of the stuck ones has become ready there.
func StartedSince(s *kube.Snapshot, node string, stuck []*kube.Pod) bool {
	arrival := func(p *kube.Pod) time.Time { return inspect.Later(p.Created, p.Conditions.Get("PodScheduled").Since) }
	var last time.Time
	for _, p := range stuck {
		last = inspect.Later(last, arrival(p))
	}
	return slices.ContainsFunc(s.PodsOn(node), func(p *kube.Pod) bool { return p.Ready() && arrival(p).After(last) })
}

// nodeStalls reports whether the sandboxes of another workload fail on the subject's node too, for no reason that is known.
func (c *startCase) nodeStalls() bool {
	var stuck []*kube.Pod
	for _, p := range inspect.LivePods(c.s.PodsOn(c.subject.NodeName)) {
		if limit, limited := podMemoryLimit(p); limited && limit.Value() < runtimeNeeds {
			continue
		}
		if e := setupEvent(c.s, p); e != nil && aboutSandbox(e) && !recognise(sandboxSigns, e.Message).known() {
			stuck = append(stuck, p)
		}
	}
	return slices.ContainsFunc(stuck, func(p *kube.Pod) bool { return c.s.TopOwner(p) != c.s.TopOwner(c.subject) }) && !StartedSince(c.s, c.subject.NodeName, stuck)
}
