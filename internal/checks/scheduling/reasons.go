package scheduling

import (
	"slices"
	"strings"

	"k8sdiag/internal/report"
)

// reason is a reason that the scheduler counts, in the words of Kubernetes 1.34.
type reason struct {
	code report.Code
	text string
}

var (
	reasonGate        = reason{report.CodeSchedulingGate, "Scheduling is blocked due to non-empty scheduling gates"}
	reasonScheduler   = reason{code: report.CodeSchedulerName}
	reasonClaim       = reason{report.CodeVolume, "persistentvolumeclaim is not usable"}
	reasonUnbound     = reason{report.CodeVolume, "pod has unbound immediate PersistentVolumeClaims"}
	reasonPinned      = reason{report.CodeNodeSelector, "node(s) didn't satisfy plugin(s) [NodeAffinity]"}
	reasonNodeName    = reason{report.CodeNodeName, "node(s) didn't match the requested node name"}
	reasonCordon      = reason{report.CodeCordoned, "node(s) were unschedulable"}
	reasonTaint       = reason{report.CodeTaint, "node(s) had untolerated taint(s)"}
	reasonSelector    = reason{report.CodeNodeSelector, "node(s) didn't match Pod's node affinity/selector"}
	reasonPort        = reason{report.CodeHostPort, "node(s) didn't have free ports for the requested pod ports"}
	reasonPodLimit    = reason{report.CodePodLimit, "Too many pods"}
	reasonDisk        = reason{report.CodeVolume, "node(s) had no available disk"}
	reasonOncePod     = reason{report.CodeVolume, "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"}
	reasonAttach      = reason{report.CodeVolume, "node(s) exceed max volume count"}
	reasonVolumeNode  = reason{report.CodeVolume, "node(s) didn't match PersistentVolume's node affinity"}
	reasonNoVolume    = reason{report.CodeVolume, "node(s) didn't find available persistent volumes to bind"}
	reasonVolumeGone  = reason{report.CodeVolume, "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"}
	reasonStorage     = reason{report.CodeVolume, "node(s) did not have enough free storage"}
	reasonVolumeZone  = reason{report.CodeVolume, "node(s) had no available volume zone"}
	reasonSpread      = reason{report.CodeTopologySpread, "node(s) didn't match pod topology spread constraints"}
	reasonSpreadLabel = reason{report.CodeTopologySpread, "node(s) didn't match pod topology spread constraints (missing required label)"}
	reasonAffinity    = reason{report.CodePodAffinity, "node(s) didn't match pod affinity rules"}
	reasonAnti        = reason{report.CodePodAntiAffinity, "node(s) didn't match pod anti-affinity rules"}
	reasonRepelled    = reason{report.CodePodAntiAffinity, "node(s) didn't satisfy existing pods anti-affinity rules"}
	reasonDevice      = reason{report.CodeResourceClaim, "resourceclaim not available on the node"}
	reasonNoDevice    = reason{report.CodeResourceClaim, "cannot allocate all claims"}
	reasonNoNodes     = reason{code: report.CodeNoNodes, text: "no nodes available to schedule pods"}
)

func reasonShort(resource string) reason {
	return reason{report.CodeResources, "Insufficient " + resource}
}

// wordings tells the reasons of all versions apart. The first match counts.
var wordings = []struct {
	phrase string
	reason reason
}{
	{"scheduling gates", reasonGate},
	{"no nodes available", reasonNoNodes},
	{"were unschedulable", reasonCordon},
	{"taint", reasonTaint},
	{"requested node name", reasonNodeName},
	{"requested hostname", reasonNodeName},
	{"plugin(s) [NodeAffinity]", reasonPinned},
	{"volume node affinity", reasonVolumeNode},
	{"PersistentVolume's node affinity", reasonVolumeNode},
	{"node affinity", reasonSelector},
	{"node selector", reasonSelector},
	{"free ports", reasonPort},
	{"Too many pods", reasonPodLimit},
	{"unbound immediate", reasonUnbound},
	{"ReadWriteOncePod", reasonOncePod},
	{"persistentvolumeclaim", reasonClaim},
	{"no available disk", reasonDisk},
	{"max volume count", reasonAttach},
	{"available persistent volumes", reasonNoVolume},
	{"non-existent pv", reasonVolumeGone},
	{"enough free storage", reasonStorage},
	{"volume zone", reasonVolumeZone},
	{"missing required label", reasonSpreadLabel},
	{"topology spread", reasonSpread},
	{"existing pods anti-affinity", reasonRepelled},
	{"anti-affinity", reasonAnti},
	{"pod affinity rules", reasonAffinity},
	{"allocate all claims", reasonNoDevice},
	{"resourceclaim", reasonDevice},
	{"ResourceClaim", reasonDevice},
	{"device class", reasonNoDevice},
}

// reasonOf classifies a scheduler's words. Unknown ones are kept as they are.
func reasonOf(text string) reason {
	if resource, ok := strings.CutPrefix(text, "Insufficient "); ok {
		if resource == "pods" {
			return reasonPodLimit
		}
		return reasonShort(resource)
	}
	for _, w := range wordings {
		if strings.Contains(text, w.phrase) {
			return w.reason
		}
	}
	return reason{code: report.CodeUnknown, text: text}
}

// dependsOnPods reports whether other pods, and not the node itself, give rise to the reason.
func (r reason) dependsOnPods() bool {
	return r == reasonAttach || slices.Contains([]report.Code{report.CodeResources, report.CodePodLimit, report.CodeHostPort, report.CodeTopologySpread, report.CodePodAntiAffinity}, r.code)
}
