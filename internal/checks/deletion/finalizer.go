package deletion

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/webhook"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	claimProtection  = "kubernetes.io/pvc-protection"
	volumeProtection = "kubernetes.io/pv-protection"
)

func (d deletion) has(finalizer string) bool {
	return slices.ContainsFunc(d.Finalizers, func(f kube.Finalizer) bool { return f.Name == finalizer })
}

// finalizerHold looks first for what a finalizer rightly waits for, and then for what stops its owner.
func (d deletion) finalizerHold() hold {
	for _, wait := range []func() (hold, bool){d.claimInUse, d.volumeInUse, d.dependentsRemain} {
		if h, waits := wait(); waits {
			return h
		}
	}
	if len(d.Finalizers) == 0 {
		// The next event removes it.
		return hold{Explanation: d.held(0, DetailFinalizer, report.Unknown, "nothing holds it").Explanation}
	}
	// One whose owner is down leads: the others may be waiting for it.
	i := max(0, slices.IndexFunc(d.Finalizers, func(f kube.Finalizer) bool { return ownerOf(d.s, f).down }))
	name := d.Finalizers[i].Name
	h := d.heldBy(d.Finalizers[i], d.request(admissionv1.Update), "it")
	if len(d.Finalizers) > 1 {
		var all []string
		for _, f := range d.Finalizers {
			all = append(all, f.Name)
		}
		h.Note("all its finalizers must go: %s", words.List(all, 5))
	}
	if h.Detail == DetailWebhook {
		return h
	}
	// The test keeps the patch from removing another finalizer if the list has changed.
	patch := []string{"patch", report.KubectlTarget(d.ref), "--type=json", "-p",
		fmt.Sprintf(`[{"op":"test","path":"/metadata/finalizers/%d","value":%q},{"op":"remove","path":"/metadata/finalizers/%[1]d"}]`, i, name)}
	if builtIn(name) {
		h.Fixes = slices.Insert(h.Fixes, 0, report.Advice("See whether an admission webhook refuses the update. This dry run changes nothing, and prints the API server's answer.",
			d.o.Kubectl(d.ref.Namespace, append(patch, "--dry-run=server")...)))
	}
	h.Offer(lastResort(name, d.o.Kubectl(d.ref.Namespace, patch...)))
	return h
}

func lastResort(finalizer, command string) report.Fix {
	return report.Advice("As a last resort, remove the finalizer by hand.", command).GivingUp(knownAs(finalizer).leak).Disturbing("The deletion goes on, and cannot be taken back.")
}

// heldBy says who owns a finalizer on what, and what stops them from making the update that removes it.
func (d deletion) heldBy(f kube.Finalizer, update webhook.Request, what string) hold {
	owner, holds := ownerOf(d.s, f), "finalizer "+f.Name+" holds "+what
	if outage, refused := webhook.Refusing(d.s, update); refused {
		h := d.held(slack, DetailWebhook, report.Inferred, holds+", and webhook "+outage.Name+" refuses its removal")
		h.Say("%s. Removing that takes an update, which must pass webhook %s, whether %s makes it or you do.", report.Capitalize(holds), outage.Name, owner.name(d.o))
		outage.Explain(&h.Explanation, d.o)
		return h
	}
	h := d.held(patience, DetailFinalizer, report.Confirmed, holds+", and "+owner.name(d.o)+" has not removed that")
	h.Culprit, h.Fault = report.Culprit{Kind: KindFinalizer, Name: f.Name}, "finalizer "+f.Name+" is not removed"
	h.Say("%s.", report.Capitalize(holds))
	visible := d.o.Sees(owner.workload.Namespace)
	switch {
	case owner.down:
		h.stuck, h.Detail, h.Confidence = d.late(slack), DetailOwnerDown, report.Inferred
		h.Brief = holds + ", and its owner, " + owner.name(d.o) + ", has no ready pod"
		h.Say("Going by the names, that belongs to %s, which has no ready pod.", owner.name(d.o))
		if visible {
			h.Behind = owner.workload
			h.Advise("Get "+owner.workload.String()+" running again. It then finishes the deletion.", "k8sdiag explain "+report.ShellQuote(report.Target(owner.workload)))
		}
	case owner.workload.Name != "":
		h.Confidence = report.Inferred
		h.Say("Going by the names, that belongs to %s, which runs and has not removed it.", owner.name(d.o))
		if visible {
			h.Advise("Read why its clean-up fails.", d.o.Kubectl(owner.workload.Namespace, "logs", report.KubectlTarget(owner.workload), "--all-containers", "--tail=100"))
		}
	case builtIn(f.Name):
		h.Say("That belongs to %s, which has nothing to wait for, and has not removed it.", owner.known)
		h.Advise("If no webhook is in the way, check that kube-controller-manager runs, and read its log.")
	case owner.known != "":
		h.Say("That belongs to %s, which has not finished its clean-up.", owner.known)
		h.Advise("Check that " + owner.known + " runs, and read its log.")
	default:
		h.Brief = holds + ", and no controller for that was found"
		h.Say("No workload's name ties it to that finalizer, so its controller may have been uninstalled.")
		h.Advise("Find the controller that sets " + f.Name + ", and run it until it has cleaned up.")
	}
	if !visible {
		h.Advise("Ask the cluster's administrators to look at the finalizer's controller.")
	}
	if f.Manager != "" {
		h.Note("field manager %s added the finalizer", f.Manager)
	}
	h.Cite(inspect.NewestEvent(d.s.Events(d.ref), func(e *kube.Event) bool { return e.Type == corev1.EventTypeWarning && e.Last.After(d.due) }))
	d.admit(&h, kube.KindValidatingWebhooks, kube.KindMutatingWebhooks)
	if !builtIn(f.Name) {
		d.admit(&h, kube.KindDeployment)
	}
	return h
}

func (d deletion) dependentsRemain() (hold, bool) {
	if !d.has(metav1.FinalizerDeleteDependents) {
		return hold{}, false
	}
	var dependents []kube.Ref
	for _, p := range inspect.PodsUnder(d.s, d.ref) {
		dependents = append(dependents, p.Ref())
	}
	for _, child := range d.s.Children(d.ref) {
		dependents = append(dependents, child.Ref())
	}
	return d.behindAny(DetailContent, dependents, "Finalizer "+metav1.FinalizerDeleteDependents+" holds it until all that it owns is gone.")
}

// behindAny is behind for the first of the objects that is stuck or, failing that, is being deleted.
func (d deletion) behindAny(detail report.Detail, refs []kube.Ref, how string) (first hold, found bool) {
	const mostTried = 20
	tried := 0
	for _, ref := range refs {
		other, deleted := deletionOf(d.s, ref, d.o)
		// Owner references may form a loop.
		if other.depth = d.depth + 1; !deleted || other.depth > maxDepth {
			continue
		}
		if h := d.behind(detail, other, how); h.stuck || !found {
			first, found = h, true
		}
		if tried++; first.stuck || tried == mostTried {
			break
		}
	}
	return first, found
}
