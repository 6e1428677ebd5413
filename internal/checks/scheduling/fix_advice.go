package scheduling

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// advice says how to clear a failure without changing what the pod asks for. It is never checked.
func (t *trial) advice(failure failure, n *kube.Node) (report.Fix, bool) {
	say := func(text string, commands ...string) (report.Fix, bool) {
		return report.Advice(text, commands...).As(report.FixRestore), true
	}
	namespace := t.subject.Namespace
	switch f := failure.(type) {
	case tainted:
		if f.lacksNetwork(n) {
			return say("Install a network plugin (CNI), or get its pod on "+n.Name+" running. Do not tolerate this taint; it goes when the node is ready.",
				t.o.Kubectl("", "get", "pods", "-A", "--field-selector", "spec.nodeName="+n.Name))
		}
		if state := inspect.TaintState(f.taint.Key); state != "" {
			return say("Repair or replace "+n.Name+": "+state+". Do not tolerate this taint; it goes when the node recovers.", t.o.Kubectl("", "describe", "node", n.Name))
		}
		if f.taint.Key == "eks.amazonaws.com/compute-type" && f.taint.Value == "fargate" {
			text := "A Fargate node is made for one pod, and only if a Fargate profile selects that pod when it is created. Make sure that one does, then create the pod again."
			if owner := t.s.TopOwner(t.subject); owner.Kind == kube.KindDeployment || owner.Kind == kube.KindStatefulSet {
				return patch.Restart(t.s, owner, text, t.o), true
			} else if owner.Kind != kube.KindDaemonSet {
				return say(text)
			}
			return say("Keep the DaemonSet off Fargate nodes, which run none, with a node affinity on " + f.taint.Key + ".")
		}
		if inspect.ControlPlaneKey(f.taint.Key) {
			return say("Add a worker node: " + n.Name + " is kept for the control plane.")
		}
	case unmatched:
		if f.meant != "" && t.o.HideValues {
			return report.Advice("Correct " + f.required.Key + " in the pod's " + f.required.source() + " to the label " + f.meant + " that " + n.Name + " has.").As(report.FixCorrect), true
		}
	case insufficient:
		return t.freeRoom(f, n)
	case cordoned:
		if f.only {
			return report.Advice("Let the pod use a worker node or, if it must run beside the control plane, have it tolerate " + corev1.TaintNodeUnschedulable + "."), true
		}
		if f.forGood {
			return say("Add a worker node: " + n.Name + " is kept for the control plane.")
		}
	case unusableClaim:
		if f.fix.Description != "" {
			return f.fix.As(cmp.Or(f.fix.Kind, report.FixRestore)), true
		}
		if f.ephemeral {
			return say("Find out why the controller manager has not made claim "+f.name+": the pod's events say what refused it. A claim made by hand is not used, since the pod must own it.",
				t.o.Kubectl(namespace, "describe", "pod", t.subject.Name))
		}
		if f.classless && t.classWasThere(f.faultyClass) {
			return say("Create StorageClass " + f.faultyClass + " again: it has provisioned volumes before.")
		}
		if f.claim == nil && t.s.Claim(namespace, f.name) == nil {
			return say("Create PersistentVolumeClaim "+f.name+" in namespace "+namespace+", or name an existing one.", t.o.Kubectl(namespace, "get", "pvc"))
		}
		return say("Get claim "+f.name+" bound: give it a class that provisions, or a PersistentVolume that matches it.", t.o.Kubectl(namespace, "describe", "pvc", f.name))
	case *delayedClaim:
		if nearest := f.nearest(t); len(nearest) > 0 && nearest[0].distance > 0 && !nearest[0].has(volumeTaken) && volumeReach(nearest[0].volume)(n) {
			return nearest[0].fix(t.s, t.o), true
		}
		return say("Provide a PersistentVolume for claim "+f.Name+" on a node that the pod may use.", t.o.Kubectl(namespace, "describe", "pvc", f.Name))
	case *volumeUnreachable:
		if len(t.drained) > 0 && !f.nowhere {
			return report.Advice("Move the data of claim " + f.claim + " first, or accept that the pod is down until a node with " + f.needs + " takes pods again. The volume cannot move."), true
		}
		return say("Bring back or add a node with " + f.needs + ": the volume cannot move. Deleting claim " + f.claim + " would free the pod, but loses its data.")
	case volumeInUse:
		return say("Stop " + t.podName(f.holder) + " first, or give this pod a volume of its own.")
	case attachLimit:
		return say("Move a pod with a volume of " + f.driver + " off " + n.Name + ".")
	case skewed:
		if f.spread.tooFewDomains() {
			return say("Add a node in another domain of " + f.spread.TopologyKey + ": there are fewer than the pod's minDomains.")
		}
	case affinityUnmet:
		if term := f.affinity.terms[f.index]; len(t.placed(term)) == 0 {
			return say("Get a pod with " + t.selectorText(term.selector) + " running: this pod must run beside one.")
		}
	case gated:
		return report.Advice("Let whoever set the gate " + words.List(f.gates, 4) + " remove it, and check that controller if it takes too long.").As(report.FixWait), true
	case antiAffinityConflict, repelled:
		if t.s.TopOwner(t.subject).Kind == kube.KindDaemonSet {
			return say("Move the pod that it may not share a node with off " + n.Name + ". A DaemonSet's pod can use no other node.")
		}
		return say("Add a node in another topology domain, or run fewer of the pods that exclude each other.")
	case portTaken:
		if own, other := t.s.TopOwner(t.subject), t.s.TopOwner(f.holder); own.Kind == kube.KindDaemonSet && own != other {
			return say(t.daemonPortAdvice(f, own, other))
		}
		return say(fmt.Sprintf("Free port %d on %s by moving or stopping %s, or use another port.", f.port.HostPort, n.Name, t.podName(f.holder)))
	case deviceUnavailable:
		return say("Check the pod's claims, and the devices that the drivers publish.", t.o.Kubectl(namespace, "get", "resourceclaims,resourceclaimtemplates,deviceclasses,resourceslices"))
	case schedulerMissing:
		return say("Install or restart the scheduler " + f.name + ", if the pod needs it.")
	}
	return report.Fix{}, false
}
