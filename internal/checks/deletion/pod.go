package deletion

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/webhook"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Stranded reports a deleted pod whose end no kubelet will confirm.
func Stranded(s *kube.Snapshot, p *kube.Pod) bool {
	n := s.Node(p.NodeName)
	if p.Deleting.IsZero() || n == nil || n.Ready() || released(p) {
		return false
	}
	// A kubelet that still reports may yet stop it.
	return inspect.Unreachable(n) || s.Now.Sub(p.Deleting) > slack
}

// Blocks reports a deleted pod that should be gone, or will not go.
func Blocks(s *kube.Snapshot, p *kube.Pod) bool {
	return !p.Deleting.IsZero() && s.Now.Sub(p.Deleting) > slack || Stranded(s, p)
}

// released reports a pod that only its finalizers keep: its kubelet, or a forced deletion, has ended the grace period.
func released(p *kube.Pod) bool {
	return p.DeletionGrace == 0 && p.Held != nil && len(p.Held.Finalizers) > 0
}

func stopped(p *kube.Pod) bool {
	return p.Finished() || !slices.ContainsFunc(p.Containers, func(c kube.ContainerStatus) bool { return !c.RunningSince.IsZero() })
}

func (d deletion) podHold(p *kube.Pod) hold {
	if Stranded(d.s, p) {
		return d.onDeadNode(p)
	}
	failure := inspect.NewestEvent(inspect.EventsOfPod(d.s, p), inspect.ReasonIs("FailedKillPod"))
	if released(p) || len(d.Finalizers) > 0 && (failure == nil || stopped(p)) {
		return d.finalizerHold()
	}
	if d.s.Node(p.NodeName) == nil && d.s.Listed(kube.KindNode) {
		h := d.held(patience, DetailDeadNode, report.Inferred, "its node "+p.NodeName+" no longer exists")
		h.Culprit = report.BlameNode(p.NodeName)
		h.Say("Its node %s no longer exists, and kube-controller-manager, which removes such pods, has not done so.", p.NodeName)
		h.Advise("Check that kube-controller-manager runs, and read its log.")
		h.Offer(d.force("Only if the machine is surely gone, release the pod by force.", twoCopies))
		return h
	}
	if outage, refused := webhook.Refusing(d.s, d.request(admissionv1.Delete)); refused && failure == nil {
		h := d.held(slack, DetailWebhook, report.Inferred, "webhook "+outage.Name+" refuses its kubelet's request to remove it")
		h.Say("Its kubelet ends the deletion with a request of its own, which must pass webhook %s.", outage.Name)
		outage.Explain(&h.Explanation, d.o)
		return h
	}
	h := d.held(slack, DetailKubelet, report.Inferred, "the kubelet of "+p.NodeName+" has not finished stopping it")
	h.Culprit, h.Fault = report.BlameNode(p.NodeName), "its kubelet does not finish stopping pods"
	switch {
	case failure != nil:
		h.Confidence, h.Brief = report.Confirmed, "the kubelet of "+p.NodeName+" cannot stop it"
		h.Say("The kubelet of %s fails to stop it (FailedKillPod).", p.NodeName)
		h.Cite(failure)
	case stopped(p):
		h.Say("No finalizer holds it and its containers have ended, but the kubelet of %s has not finished with its volumes and its sandbox.", p.NodeName)
	default:
		h.Say("No finalizer holds it, and the kubelet of %s has not stopped its containers.", p.NodeName)
	}
	h.Advise("On "+p.NodeName+", read what the kubelet says of the pod.", "journalctl -u kubelet --since '1 hour ago' | grep -F "+report.ShellQuote(p.Name))
	h.Offer(d.force("As a last resort, release the pod by force.", "Its processes and mounts may then stay on the node, beside its replacement."))
	d.admit(&h, kube.KindNode)
	return h
}

const twoCopies = "If the machine still runs, two copies may run and write the same data."

func (d deletion) force(description, risk string) report.Fix {
	return report.Advice(description, d.o.Kubectl(d.ref.Namespace, "delete", "pod", d.ref.Name, "--force", "--grace-period=0", "--wait=false")).
		GivingUp(risk).Disturbing("Removes pod " + d.ref.Name + " without waiting for it to stop.")
}

func (d deletion) onDeadNode(p *kube.Pod) hold {
	h := d.held(0, DetailDeadNode, report.Confirmed, "its node "+p.NodeName+" is NotReady, and cannot confirm that it has stopped")
	h.stuck, h.deadNode, h.Culprit = true, p.NodeName, report.BlameNode(p.NodeName)
	h.Say("Its node %s is NotReady, and no kubelet confirms that it has stopped. It stays until the node returns or is deleted.", p.NodeName)
	h.Advise("Bring "+p.NodeName+" back.", "k8sdiag node "+report.ShellQuote(p.NodeName))
	const onlyIfOff = "Only if the machine is surely off, "
	claims := slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	if claims && d.s.Version.AtLeast(1, 26) {
		h.Offer(report.Advice(onlyIfOff+"mark the node out of service. Take the taint off before the node returns.",
			d.o.Kubectl("", "taint", "node", p.NodeName, corev1.TaintNodeOutOfService+"=nodeshutdown:NoExecute")).
			GivingUp(twoCopies).Disturbing("Removes all the node's pods, and detaches their volumes at once."))
	} else {
		h.Offer(d.force(onlyIfOff+"release the pod by force.", twoCopies))
	}
	return h
}
