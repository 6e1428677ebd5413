package deletion

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// wellKnown is a finalizer, or a family of them, whose owner and purpose are known.
type wellKnown struct {
	prefix, owner string
	// leak is the price of removing it by hand.
	leak string
	// builtIn marks those that kube-controller-manager removes with no work outside the cluster.
	builtIn bool
	// workload is part of the name under which its owner usually runs.
	workload string
}

const (
	leaksDisk     = "The disk behind the volume is then never deleted, and may go on costing money."
	leaksBalancer = "The load balancer, its address and its firewall rules may then stay in the cloud, and go on costing money."
)

var wellKnownFinalizers = []wellKnown{
	{prefix: "batch.kubernetes.io/job-tracking", owner: "the Job controller", builtIn: true, leak: "Its Job, if that still exists, may then miss this pod's result and run its work again."},
	{prefix: claimProtection, owner: "the claim protection controller", builtIn: true, leak: "If a pod does use the claim, it may lose its data."},
	{prefix: volumeProtection, owner: "the volume protection controller", builtIn: true, leak: "If a claim does use the volume, it loses it."},
	{prefix: metav1.FinalizerDeleteDependents, owner: "the garbage collector", leak: "What the object owns may then outlast it."},
	{prefix: metav1.FinalizerOrphanDependents, owner: "the garbage collector", builtIn: true, leak: "What the object owns is then deleted with it, where it was meant to be kept."},
	{prefix: "kubernetes.io/pv-controller", owner: "the volume controller", leak: leaksDisk},
	{prefix: "external-provisioner.volume.kubernetes.io/", owner: "the CSI driver's provisioner", leak: leaksDisk},
	{prefix: "external-attacher/", owner: "the CSI driver's attacher", leak: "The disk may then stay attached to its node."},
	{prefix: "provisioner.storage.kubernetes.io/cloning-protection", owner: "the CSI driver's provisioner", leak: "A clone that is being made of the claim may then fail."},
	{prefix: "snapshot.storage.kubernetes.io/", owner: "the snapshot controller", workload: "snapshot-controller", leak: "A snapshot that is being taken of the claim may then fail."},
	{prefix: "service.kubernetes.io/load-balancer-cleanup", owner: "the cloud controller manager", workload: "cloud-controller-manager", leak: leaksBalancer},
	{prefix: "service.k8s.aws/", owner: "the AWS Load Balancer Controller", workload: "aws-load-balancer-controller", leak: leaksBalancer},
	{prefix: "ingress.k8s.aws/", owner: "the AWS Load Balancer Controller", workload: "aws-load-balancer-controller", leak: leaksBalancer},
	{prefix: "group.ingress.k8s.aws/", owner: "the AWS Load Balancer Controller", workload: "aws-load-balancer-controller", leak: leaksBalancer},
	{prefix: "networking.gke.io/", owner: "GKE's ingress controller", leak: leaksBalancer},
}

func knownAs(finalizer string) wellKnown {
	for _, known := range wellKnownFinalizers {
		if finalizer == known.prefix || strings.Contains(known.prefix, "/") && strings.HasPrefix(finalizer, known.prefix) {
			return known
		}
	}
	return wellKnown{leak: "Its owner's clean-up is then skipped: whatever that made for the object, in the cluster or outside it, stays behind."}
}

func builtIn(finalizer string) bool { return knownAs(finalizer).builtIn }

// owner is who removes a finalizer.
type owner struct {
	// known names a well-known one. workload is where it seems to run, if anywhere.
	known    string
	workload kube.Ref
	down     bool
}

func (w owner) name(o report.Options) string {
	if w.workload.Name != "" {
		return o.Name(w.workload)
	}
	return cmp.Or(w.known, "its owner")
}

// ownerOf goes by names, since nothing records who is to remove a finalizer. Of workloads that fit equally well, one that runs is chosen.
func ownerOf(s *kube.Snapshot, f kube.Finalizer) owner {
	known := knownAs(f.Name)
	found, best := owner{known: known.owner}, 0
	if known.owner != "" && known.workload == "" {
		return found
	}
	marks := marksOf(f.Name)
	for w := range s.CurrentWorkloads() {
		if w.Deployment == nil && w.StatefulSet == nil && w.DaemonSet == nil {
			continue
		}
		fit := inspect.OneIf(strings.Contains(w.Name, known.workload))
		if known.workload == "" {
			fit = fitOf(w, f.Manager, marks)
		}
		if fit > best || fit == best && found.down {
			best, found.workload, found.down = fit, w.Ref(), !runs(s, w)
		}
	}
	return found
}

func runs(s *kube.Snapshot, w *kube.Workload) bool {
	return w.Deployment != nil && w.Deployment.Status.ReadyReplicas > 0 || w.StatefulSet != nil && w.StatefulSet.Status.ReadyReplicas > 0 ||
		w.DaemonSet != nil && w.DaemonSet.Status.NumberReady > 0 || slices.ContainsFunc(inspect.PodsUnder(s, w.Ref()), (*kube.Pod).Ready)
}

var (
	controllerWords = []string{"operator", "controller", "manager"}
	// commonWords tell no project from another.
	commonWords = slices.Concat(controllerWords, strings.Fields("com org net dev app apps k8s kubernetes sigs cluster finalizer finalizers resources cleanup protection delete deletion"))
)

// marksOf lists the words of a finalizer's domain that may name its project.
func marksOf(finalizer string) []string {
	domain, _, _ := strings.Cut(finalizer, "/")
	return slices.DeleteFunc(strings.FieldsFunc(domain, func(r rune) bool { return r == '.' || r == '-' }), func(word string) bool {
		return len(word) < 3 || slices.Contains(commonWords, word)
	})
}

// fitOf scores a workload as a finalizer's owner: by the field manager's name, or as a controller that is named for the project.
func fitOf(w *kube.Workload, manager string, marks []string) (fit int) {
	const byManager = 10
	if manager != "" && !slices.Contains(commonWords, manager) && (w.Name == manager || strings.HasSuffix(w.Name, "-"+manager)) {
		return byManager
	}
	if !inspect.MentionsAny(w.Name, controllerWords...) {
		return 0
	}
	own := strings.Split(w.Name, "-")
	for _, mark := range marks {
		fit += inspect.OneIf(slices.Contains(own, mark))
	}
	return fit
}
