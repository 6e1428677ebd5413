package diagnose

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"k8sdiag/kube"
)

// schedTaintStates explains the taints that report a node's state, which no fix may tolerate.
var schedTaintStates = map[string]string{
	corev1.TaintNodeNotReady:                         "the node is NotReady",
	corev1.TaintNodeUnreachable:                      "its kubelet has stopped reporting",
	corev1.TaintNodeUnschedulable:                    "the node is or was just cordoned",
	corev1.TaintNodeMemoryPressure:                   "the node has MemoryPressure",
	corev1.TaintNodeDiskPressure:                     "the node has DiskPressure",
	corev1.TaintNodePIDPressure:                      "the node has PIDPressure",
	corev1.TaintNodeNetworkUnavailable:               "the node's network is not set up",
	corev1.TaintNodeOutOfService:                     "the node is marked out of service",
	"node.cloudprovider.kubernetes.io/uninitialized": "no cloud controller manager has initialised the node",
	"node.cloudprovider.kubernetes.io/shutdown":      "the machine is shut down",
	"ToBeDeletedByClusterAutoscaler":                 "the cluster autoscaler is removing the node",
	"DeletionCandidateOfClusterAutoscaler":           "the cluster autoscaler may remove the node",
	"karpenter.sh/disrupted":                         "Karpenter is removing the node",
	"karpenter.sh/disruption":                        "Karpenter is removing the node",
	"karpenter.sh/unregistered":                      "Karpenter has not registered the node yet",
	"cloud.google.com/impending-node-termination":    "the machine is about to be stopped",
}

// schedTaintState says what state of the node a taint reports, or "" if it reserves the node.
func schedTaintState(key string) string {
	switch state := schedTaintStates[key]; {
	case state != "":
		return state
	case strings.HasSuffix(key, "not-ready"), strings.HasPrefix(key, "startup-taint."):
		return "an agent on the node is not ready yet"
	case strings.HasPrefix(key, "aws-node-termination-handler/"):
		return "the machine is about to be stopped"
	}
	return ""
}

func schedControlPlaneKey(key string) bool {
	role, ok := strings.CutPrefix(key, schedRolePrefix)
	return ok && (role == "master" || role == "control-plane" || role == "controlplane" || role == "etcd")
}

func schedTolerates(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	// A server stores the operators Lt and Gt only where they are turned on.
	return corev1helpers.TolerationsTolerateTaint(klog.Logger{}, tolerations, taint, true)
}

// schedKeepsOff reports whether a taint stops the scheduler from placing a pod.
func schedKeepsOff(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && !schedTolerates(tolerations, taint)
}

// schedTainted is one taint that the pod does not tolerate.
type schedTainted struct {
	taint *corev1.Taint
	// near is a toleration that seems meant for the taint, and flaw what is wrong with it.
	near *corev1.Toleration
	flaw string
	// invited tells that the pod asks for this node, by its labels or its devices.
	invited bool
}

func (t *schedTrial) taintFilter() schedFilter {
	type identity struct{ key, value, effect string }
	nearMisses := map[identity]schedTainted{}
	return func(n *kube.Node, _ schedDelta, out []schedFailure) []schedFailure {
		for i := range n.Taints {
			taint := &n.Taints[i]
			if !schedKeepsOff(t.pod.Spec.Tolerations, taint) || n.Unschedulable && taint.Key == corev1.TaintNodeUnschedulable && taint.Effect == corev1.TaintEffectNoSchedule {
				continue
			}
			id := identity{taint.Key, taint.Value, string(taint.Effect)}
			f, ok := nearMisses[id]
			if !ok {
				f.near, f.flaw = t.nearToleration(taint)
				nearMisses[id] = f
			}
			f.taint, f.invited = taint, t.wanted.invites(n, schedControlPlaneKey(taint.Key))
			out = append(out, f)
		}
		return out
	}
}

// nearToleration finds a toleration that was probably written for the taint.
func (t *schedTrial) nearToleration(taint *corev1.Taint) (*corev1.Toleration, string) {
	if schedTaintState(taint.Key) != "" {
		return nil, ""
	}
	for i := range t.pod.Spec.Tolerations {
		toleration := &t.pod.Spec.Tolerations[i]
		var flaws []string
		switch {
		case toleration.Key == taint.Key, toleration.Key == "":
		case strings.EqualFold(toleration.Key, taint.Key):
			flaws = append(flaws, "letter case in the key")
		case schedKeySlip(toleration.Key, taint.Key) && schedTaintState(toleration.Key) == "":
			flaws = append(flaws, "key")
		default:
			continue
		}
		if toleration.Operator != corev1.TolerationOpExists && toleration.Value != taint.Value {
			// A toleration that fits another pool's taint is no slip.
			if t.toleratesSomeTaint(*toleration) {
				continue
			}
			if strings.EqualFold(toleration.Value, taint.Value) {
				flaws = append(flaws, "letter case in the value")
			} else {
				flaws = append(flaws, "value")
			}
		}
		if toleration.Effect != "" && toleration.Effect != taint.Effect {
			flaws = append(flaws, "effect")
		}
		if toleration.Key != "" && len(flaws) > 0 {
			return toleration, strings.Join(flaws, " and ")
		}
	}
	return nil, ""
}

func (t *schedTrial) toleratesSomeTaint(toleration corev1.Toleration) bool {
	one := []corev1.Toleration{toleration}
	return slices.ContainsFunc(t.nodes, func(n *kube.Node) bool {
		return slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return schedTolerates(one, &taint) })
	})
}

func (schedTainted) reason() schedReason { return schedReasonTaint }

func (f schedTainted) alike() string {
	return f.taint.Key + "=" + f.taint.Value + ":" + string(f.taint.Effect)
}

func (f schedTainted) distance() int {
	switch {
	case schedTaintState(f.taint.Key) != "":
		// A node that is down has both of these taints, for one fault.
		if f.taint.Effect == corev1.TaintEffectNoExecute {
			return 0
		}
		return schedCrowded
	case f.near != nil:
		return schedSlip
	case f.invited:
		return schedInvited
	case schedControlPlaneKey(f.taint.Key):
		return schedControlPlane
	}
	return schedDedicated
}

func (f schedTainted) describe(t *schedTrial, _ *kube.Node) string {
	text := "taint " + t.taintText(f.taint) + " is not tolerated"
	if state := schedTaintState(f.taint.Key); state != "" {
		return text + " (" + state + ")"
	}
	if f.near != nil {
		return text + "; the pod's toleration " + t.tolerationText(f.near) + " has the wrong " + f.flaw
	}
	return text
}

func (f schedTainted) details(t *schedTrial, n *kube.Node) []string {
	conditionType := map[string]string{
		corev1.TaintNodeNotReady: "Ready", corev1.TaintNodeUnreachable: "Ready",
		corev1.TaintNodeMemoryPressure: "MemoryPressure", corev1.TaintNodeDiskPressure: "DiskPressure",
		corev1.TaintNodePIDPressure: "PIDPressure", corev1.TaintNodeNetworkUnavailable: "NetworkUnavailable",
	}[f.taint.Key]
	if c := n.Conditions.Get(conditionType); c.Message != "" {
		return []string{fmt.Sprintf("%s reports %s=%s (%s): %s", n.Name, c.Type, c.Status, c.Reason, t.quote(c.Message))}
	}
	return nil
}

func (f schedTainted) remedies(t *schedTrial, n *kube.Node) []fixEdit {
	if schedTaintState(f.taint.Key) != "" {
		return nil
	}
	if schedControlPlaneKey(f.taint.Key) && !f.invited && f.near == nil {
		return f.openControlPlane(t, n)
	}
	toleration := corev1.Toleration{Key: f.taint.Key, Operator: corev1.TolerationOpEqual, Value: f.taint.Value, Effect: f.taint.Effect}
	if f.taint.Value == "" || t.o.HideValues {
		toleration.Operator, toleration.Value = corev1.TolerationOpExists, ""
	}
	edit := fixEdit{what: "tolerate " + t.taintText(f.taint), cost: fixCostSlip, live: true, spec: func(spec *corev1.PodSpec) []fixOp {
		return fixAppend("/tolerations", &spec.Tolerations, toleration)
	}}
	if f.near == nil && !f.invited {
		edit.cost, edit.caution = fixCostIntrudes, "The taint keeps those nodes for other work, so ask their owner first."
	}
	return []fixEdit{edit}
}

// openControlPlane offers to lift the taint where there are no workers at all, as after kubeadm init.
func (f schedTainted) openControlPlane(t *schedTrial, n *kube.Node) []fixEdit {
	same := func(taint corev1.Taint) bool { return taint.MatchTaint(f.taint) }
	for _, other := range t.s.Nodes() {
		if !slices.ContainsFunc(other.Taints, same) {
			return nil
		}
	}
	return []fixEdit{{
		what:     "remove the taint " + f.taint.Key + " from " + n.Name,
		caution:  "The cluster has no worker nodes; this lets any pod run beside the control plane. Otherwise join a worker.",
		cost:     fixCostIntrudes,
		node:     func(n *kube.Node) { n.Taints = slices.DeleteFunc(slices.Clone(n.Taints), same) },
		commands: []string{t.o.Kubectl("", "taint", "node", n.Name, f.taint.Key+":"+string(f.taint.Effect)+"-")},
	}}
}

func (c *schedCluster) taintText(taint *corev1.Taint) string {
	if taint.Value == "" {
		return taint.Key + ":" + string(taint.Effect)
	}
	return taint.Key + "=" + c.o.Value(taint.Value) + ":" + string(taint.Effect)
}

func (c *schedCluster) tolerationText(toleration *corev1.Toleration) string {
	text := toleration.Key
	switch toleration.Operator {
	case corev1.TolerationOpExists:
	case "", corev1.TolerationOpEqual:
		text = c.pair(text, toleration.Value)
	default:
		text += " " + string(toleration.Operator) + " " + c.o.Value(toleration.Value)
	}
	if toleration.Effect != "" {
		text += ":" + string(toleration.Effect)
	}
	return text
}
