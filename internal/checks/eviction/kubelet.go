package eviction

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/startup"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Kubelets have changed the words around these over the years, so only the parts that stayed are matched.
var (
	kubeletLowOn      = regexp.MustCompile(`low on resource: \[?([\w/-]+)`)
	kubeletThreshold  = regexp.MustCompile(`Threshold quantity: (\S+), available: (\S+?)\.(?: |$)`)
	kubeletUsage      = regexp.MustCompile(`Container (\S+) was using (\S+), (?:request is|which exceeds its request of) (\S+?)[,.](?: |$)`)
	kubeletPodLimit   = regexp.MustCompile(`exceeds the total limit of containers (\S+?)\.?(?: |$)`)
	kubeletOwnLimit   = regexp.MustCompile(`Container (\S+) exceeded its local ephemeral storage limit(?: "([^"]+)")?`)
	kubeletEmptyDir   = regexp.MustCompile(`Usage of EmptyDir volume "([^"]+)" exceeds the limit "([^"]+)"`)
	kubeletConditions = regexp.MustCompile(`The node (?:had condition|was low on resource): \[([^\]]*Pressure)\]`)
)

// kubeletCause classifies the reason and message with which a kubelet fails a pod; it is empty for any other.
func kubeletCause(reason, message string) report.Code {
	switch {
	case reason == "NodeShutdown", reason == "Shutdown", strings.Contains(message, "imminent node shutdown"):
		return report.CodeNodeShutdown
	case reason == "Preempting", strings.Contains(message, "in order to admit critical pod"):
		return report.CodePreemption
	case kubeletConditions.MatchString(message), strings.HasPrefix(message, "Pod was rejected"), strings.HasPrefix(reason, "OutOf"), startup.RefusesSpec(reason), byTopologyManager(reason),
		slices.Contains([]string{"NodeAffinity", "MatchNodeSelector", "NodePorts", "TaintToleration", "UnexpectedAdmissionError"}, reason):
		return report.CodeAdmissionRejected
	case kubeletPodLimit.MatchString(message), kubeletOwnLimit.MatchString(message), kubeletEmptyDir.MatchString(message):
		return report.CodeStorageLimit
	case reason == "Evicted", kubeletLowOn.MatchString(message):
		return report.CodeNodePressure
	}
	return ""
}

func eventOfKubeletFailure(e *kube.Event) bool {
	return evictingTool(e) == "" && (e.Component == "kubelet" || e.Component == "") && kubeletCause(e.Reason, e.Message) != ""
}

// byKubelet explains a pod that its kubelet failed. The object stays, and any later deletion only tidies up.
func (c *departureCase) byKubelet() *departureCause {
	reason, message := c.Pod.Reason, c.Pod.Message
	if kubeletCause(reason, message) == "" {
		if e := c.event(eventOfKubeletFailure); e != nil && (c.Gone || !c.Pod.Ready()) {
			reason, message = e.Reason, e.Message
		} else if target := c.Pod.Conditions.Get("DisruptionTarget"); target.Status == "True" && target.Reason == "TerminationByKubelet" {
			reason, message = target.Reason, target.Message
		}
	}
	cause := &departureCause{actor: "kubelet", eviction: true}
	switch kubeletCause(reason, message) {
	case report.CodeNodeShutdown:
		cause.Explanation = c.nodeShutdown(message)
		cause.planned = c.drainedNode() != nil
	case report.CodePreemption:
		cause.Explanation = c.criticalPreemption()
	case report.CodeAdmissionRejected:
		if cause.ownSpec = startup.RefusesSpec(reason); cause.ownSpec {
			cause.Explanation = c.specRefusal(reason, message)
		} else if byTopologyManager(reason) {
			cause.Explanation = c.topologyRefusal()
		} else {
			cause.Explanation = c.admissionRefusal(reason, message)
		}
	case report.CodeStorageLimit:
		cause.Explanation = c.storageLimit(message)
	case report.CodeNodePressure:
		cause.Explanation = c.nodePressure(message)
	default:
		return nil
	}
	cause.Evidence = slices.Insert(cause.Evidence, 0, fmt.Sprintf("the kubelet says %s: %s", reason, report.Verbatim(message)))
	return cause
}

func (c *departureCase) nodeShutdown(message string) report.Explanation {
	e := report.Explain(report.CodeNodeShutdown, report.Confirmed, c.nodeName()+" shut down",
		"The kubelet terminated the pod because %s was shutting down (graceful node shutdown), as on a reboot or when a spot machine is reclaimed.", c.nodeName())
	if strings.Contains(message, "rejected") {
		e.Message = fmt.Sprintf("The kubelet refused the pod, which never ran, because %s was shutting down (graceful node shutdown).", c.nodeName())
	}
	e.Cite(c.nodeEvent("Rebooted"))
	e.Advise("The workload is not at fault. If the shutdown was not planned, ask the machine's journal or the cloud's activity log for its cause.")
	return e
}

func (c *departureCase) criticalPreemption() report.Explanation {
	e := report.Explain(report.CodePreemption, report.Confirmed, "the kubelet made room for a critical pod",
		"The kubelet of %s, not the scheduler, preempted the pod%s to admit a critical pod for which the node had no room.", c.nodeName(), priorityNote(c.Pod))
	const systemCritical = 2_000_000_000
	for _, p := range c.s.PodsOn(c.Pod.NodeName) {
		critical := inspect.Static(p) || p.Spec.Priority != nil && *p.Spec.Priority >= systemCritical
		if critical && p.Created.Sub(c.At).Abs() < 2*inspect.EventLag {
			e.Note("%s%s arrived on the node at that time", c.o.Name(p.Ref()), priorityNote(p))
		}
	}
	e.Advise("Leave room on the node for its static and system-critical pods.")
	return e
}

func (c *departureCase) specRefusal(reason, message string) report.Explanation {
	e := *startup.RefusedSpec(c.s, c.Pod, reason, message, c.o)
	e.Brief, e.Message = e.Message, fmt.Sprintf("The kubelet of %s refused the pod because %s. It never ran, and a pod with the same spec will be refused too.", c.nodeName(), e.Message)
	return e
}

func (c *departureCase) admissionRefusal(reason, message string) report.Explanation {
	node := c.nodeName()
	why, advice := reason+": "+report.Verbatim(strings.TrimPrefix(strings.TrimPrefix(message, "Pod was rejected: "), "Pod ")), ""
	switch m := kubeletConditions.FindStringSubmatch(message); {
	case m != nil:
		why, advice = "the node had "+m[1], "Relieve the node's "+m[1]+". The pod used nothing, so its size is not the cause."
		for _, t := range c.Pod.Spec.Tolerations {
			if t.Key == "" && t.Operator == corev1.TolerationOpExists && !inspect.BelongsToNode(c.Pod) {
				advice += " It tolerates every taint, so the scheduler keeps sending it there."
			}
		}
	case strings.HasPrefix(reason, "OutOf"):
		advice = "The kubelet counted less room than the scheduler did: a static pod, a pod still stopping, a second scheduler or a node that has just restarted."
	case reason == "NodeAffinity" || reason == "MatchNodeSelector":
		advice = "The node's labels did not match the pod's nodeSelector or affinity when the kubelet checked, as can happen right after a node restarts."
		for _, key := range slices.Sorted(maps.Keys(c.Pod.Spec.NodeSelector)) {
			if want := c.Pod.Spec.NodeSelector[key]; c.Node != nil && c.Node.Labels[key] != want {
				advice += fmt.Sprintf(" The node lacks %s=%s.", key, c.o.Value(want))
			}
		}
	case reason == "UnexpectedAdmissionError":
		advice = "Check the node's device plugins: after a restart, pods can be admitted before their devices are registered."
	}
	e := report.Explain(report.CodeAdmissionRejected, report.Confirmed, "the kubelet of "+node+" did not admit it", "The kubelet of %s refused to start the pod: %s.", node, why)
	if kubeletConditions.MatchString(message) {
		e.Say("It is shown as Evicted, but it never ran.")
	}
	if w := c.s.Workload(inspect.Controller(c.Pod.Meta)); w != nil && w.Template.Spec != nil && w.Template.Spec.NodeName != "" {
		e.Say("Its template sets nodeName, which bypasses the scheduler, so every replacement meets the same refusal.")
		e.Advise("Remove nodeName from the template, and use a nodeSelector if the pod needs that node.")
	}
	if advice != "" {
		e.Advise(advice, c.describeNode()...)
	}
	return e
}

func (c *departureCase) describeNode() []string {
	if c.s.Node(c.Pod.NodeName) == nil {
		return nil
	}
	return []string{c.o.Kubectl("", "describe", "node", c.Pod.NodeName)}
}
