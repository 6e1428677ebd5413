package writes

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Each detail is noise that one setting of a well-known program causes.
const (
	detailStatusRate   report.Detail = "status-frequency"
	detailDetectorRate report.Detail = "problem-detector-heartbeat"
	detailNodeLease    report.Detail = "node-lease-renewal"
	detailLeaderLease  report.Detail = "leader-lease-renewal"
	detailImageOrder   report.Detail = "image-order"
	detailVolumeOrder  report.Detail = "volume-order"
	detailAddressOrder report.Detail = "address-order"
	detailAddresses    report.Detail = "node-addresses"
)

// setting words such noise, and its cure.
type setting struct {
	code           report.Code
	brief, meaning string
	fix            report.Fix
}

const (
	restartsKubelet = "Each kubelet must be restarted, which leaves its pods running."
	storedForNought = ", yet each is stored and wakes every watcher."
)

var addressesFix = report.Advice("With a cloud controller, run the kubelet with --cloud-provider=external, and set --node-ip to an address that the cloud reports for the machine. " +
	"If this node is not that cloud's, keep the controller away from it.").As(report.FixCorrect).Disturbing(restartsKubelet)

var settings = map[report.Detail]setting{
	detailStatusRate: {
		report.CodeFrequentWrites, "its kubelet posts an unchanged status far more often than nodeStatusReportFrequency's default",
		"They change only the conditions' heartbeat times" + storedForNought + " The kubelet's nodeStatusReportFrequency is short, or is unset and silently follows a nodeStatusUpdateFrequency that is set.",
		report.Advice("Set nodeStatusReportFrequency: 5m in the kubelet's configuration. Changes are still posted at once, and the Lease still shows that the node is alive.").As(report.FixCorrect).Disturbing(restartsKubelet),
	},
	detailDetectorRate: {
		report.CodeFrequentWrites, "node-problem-detector posts unchanged conditions far more often than --k8s-exporter-heartbeat-period's default",
		"They change only its conditions' heartbeat times" + storedForNought + " By default it does so every 5m.",
		report.Advice("Set node-problem-detector's --k8s-exporter-heartbeat-period back to 5m, or upgrade one that lacks the flag. Problems are still posted at once.").As(report.FixCorrect).Disturbing("Its pods restart."),
	},
	detailNodeLease: {
		report.CodeFrequentWrites, "its kubelet renews it far more often than every 10s, as a short nodeLeaseDurationSeconds makes it",
		"They only renew the Lease" + storedForNought + " A kubelet does so four times in each nodeLeaseDurationSeconds.",
		report.Advice("Set nodeLeaseDurationSeconds back to 40 in the kubelet's configuration. First make sure that the controller manager's node-monitor-grace-period is 40s or more, or the node will flap.").As(report.FixCorrect).Disturbing(restartsKubelet),
	},
	detailLeaderLease: {
		report.CodeFrequentWrites, "its holder renews it far more often than the usual retry period of 2s",
		"They only renew the Lease" + storedForNought + " A leader does so once in each retry period.",
		report.Advice("Set the holder's retry period back to 2s: --leader-elect-retry-period, or RetryPeriod in its code. Its renew deadline and lease duration must stay longer, by default 10s and 15s.").As(report.FixCorrect).Disturbing("The holder restarts."),
	},
	detailImageOrder: {
		report.CodeNoOpWrites, "its kubelet keeps posting the same images in another order",
		"They only change the order of status.images" + storedForNought + " The kubelet lists up to nodeStatusMaxImages, and takes any new order for a change.",
		report.Advice("Upgrade the kubelet and the container runtime, so that the order is stable. Until then, nodeStatusMaxImages: 0 in the kubelet's configuration leaves the list out.").
			GivingUp("Without the list, the scheduler no longer prefers a node that has a pod's image.").Disturbing(restartsKubelet),
	},
	detailVolumeOrder: {
		report.CodeNoOpWrites, "the same volumes keep being posted in another order",
		"They only change the order of the node's volumes" + storedForNought,
		report.Advice("No setting changes the order: upgrade the writer. The kubelet writes volumesInUse, at most once in each nodeStatusUpdateFrequency, and the controller manager volumesAttached."),
	},
	detailAddressOrder: {
		report.CodeNoOpWrites, "the same addresses keep being posted in another order",
		"They only change the order of status.addresses" + storedForNought + " The first address of a type is the one that clients use, and --node-ip decides which that is.",
		report.Advice("Set the kubelet's --node-ip to the address that should come first. With a cloud controller, also run it with --cloud-provider=external.").As(report.FixCorrect).Disturbing(restartsKubelet),
	},
}

func (s setting) addTo(e *report.Explanation, a *kube.Activity, g kube.WriteGroup) {
	e.Detail, e.Fixes = detailOfGroup(a, g), append(e.Fixes, s.fix)
	if len(g.Paths) == 0 {
		e.Say("That is inferred from their pace alone: the log does not hold their content.")
	}
	if e.Detail == detailStatusRate && a.Version.Major == 1 && !a.Version.AtLeast(1, 17) {
		e.Say("Before 1.17 it also does so when its feature gate NodeLease is off.")
		e.Advise("If the feature gate NodeLease is off, turn it on first: in the controller manager, and then in the kubelets.")
	}
}

func detailOfGroup(a *kube.Activity, g kube.WriteGroup) report.Detail {
	paths := make([]string, len(g.Paths))
	for i, p := range g.Paths {
		paths[i] = p.Path
	}
	return DetailOf(a.Object, g.Class, g.Writer, paths)
}

// DetailOf names the setting behind writes of a class to those fields, and is empty if none is known.
// It goes by the fields first, since without managedFields or audit the writer is unknown.
func DetailOf(ref kube.Ref, class kube.WriteClass, writer kube.Writer, paths []string) report.Detail {
	changed := func(prefix string) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, prefix) })
	}
	early, reorder := class == kube.WriteEarlyHeartbeat, class == kube.WriteReorder
	switch {
	case early && ref.Kind == kube.KindLease && ref.Namespace == corev1.NamespaceNodeLease:
		return detailNodeLease
	case early && ref.Kind == kube.KindLease:
		return detailLeaderLease
	case ref.Kind != kube.KindNode:
		return ""
	case early && (changed("status.conditions[Ready]") || len(paths) == 0 && writer.Kubelet()):
		return detailStatusRate
	case early && (changed("status.conditions[KernelDeadlock]") || strings.Contains(writer.Name+writer.UserAgent, "node-problem-detector")):
		return detailDetectorRate
	case reorder && changed("status.images"):
		return detailImageOrder
	case reorder && changed("status.volumes"):
		return detailVolumeOrder
	case reorder && changed("status.addresses"):
		return detailAddressOrder
	case class == kube.WriteFight && changed("status.addresses"):
		return detailAddresses
	}
	return ""
}
