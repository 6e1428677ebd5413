package diagnose

import (
	"slices"
	"strings"
)

// schedReason is a reason that the scheduler counts, in the words of Kubernetes 1.34.
type schedReason struct {
	code Code
	text string
}

var (
	schedReasonGate        = schedReason{CodeSchedulingGate, "Scheduling is blocked due to non-empty scheduling gates"}
	schedReasonScheduler   = schedReason{code: CodeSchedulerName}
	schedReasonClaim       = schedReason{CodeVolume, "persistentvolumeclaim is not usable"}
	schedReasonUnbound     = schedReason{CodeVolume, "pod has unbound immediate PersistentVolumeClaims"}
	schedReasonPinned      = schedReason{CodeNodeSelector, "node(s) didn't satisfy plugin(s) [NodeAffinity]"}
	schedReasonNodeName    = schedReason{CodeNodeName, "node(s) didn't match the requested node name"}
	schedReasonCordon      = schedReason{CodeCordoned, "node(s) were unschedulable"}
	schedReasonTaint       = schedReason{CodeTaint, "node(s) had untolerated taint(s)"}
	schedReasonSelector    = schedReason{CodeNodeSelector, "node(s) didn't match Pod's node affinity/selector"}
	schedReasonPort        = schedReason{CodeHostPort, "node(s) didn't have free ports for the requested pod ports"}
	schedReasonPodLimit    = schedReason{CodePodLimit, "Too many pods"}
	schedReasonDisk        = schedReason{CodeVolume, "node(s) had no available disk"}
	schedReasonOncePod     = schedReason{CodeVolume, "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"}
	schedReasonAttach      = schedReason{CodeVolume, "node(s) exceed max volume count"}
	schedReasonVolumeNode  = schedReason{CodeVolume, "node(s) didn't match PersistentVolume's node affinity"}
	schedReasonNoVolume    = schedReason{CodeVolume, "node(s) didn't find available persistent volumes to bind"}
	schedReasonVolumeGone  = schedReason{CodeVolume, "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"}
	schedReasonStorage     = schedReason{CodeVolume, "node(s) did not have enough free storage"}
	schedReasonVolumeZone  = schedReason{CodeVolume, "node(s) had no available volume zone"}
	schedReasonSpread      = schedReason{CodeTopologySpread, "node(s) didn't match pod topology spread constraints"}
	schedReasonSpreadLabel = schedReason{CodeTopologySpread, "node(s) didn't match pod topology spread constraints (missing required label)"}
	schedReasonAffinity    = schedReason{CodePodAffinity, "node(s) didn't match pod affinity rules"}
	schedReasonAnti        = schedReason{CodePodAntiAffinity, "node(s) didn't match pod anti-affinity rules"}
	schedReasonRepelled    = schedReason{CodePodAntiAffinity, "node(s) didn't satisfy existing pods anti-affinity rules"}
	schedReasonDevice      = schedReason{CodeResourceClaim, "resourceclaim not available on the node"}
	schedReasonNoDevice    = schedReason{CodeResourceClaim, "cannot allocate all claims"}
	schedReasonNoNodes     = schedReason{code: CodeNoNodes, text: "no nodes available to schedule pods"}
)

func schedReasonShort(resource string) schedReason {
	return schedReason{CodeResources, "Insufficient " + resource}
}

// schedWordings tells the reasons of all versions apart. The first match counts.
var schedWordings = []struct {
	phrase string
	reason schedReason
}{
	{"scheduling gates", schedReasonGate},
	{"no nodes available", schedReasonNoNodes},
	{"were unschedulable", schedReasonCordon},
	{"taint", schedReasonTaint},
	{"requested node name", schedReasonNodeName},
	{"requested hostname", schedReasonNodeName},
	{"plugin(s) [NodeAffinity]", schedReasonPinned},
	{"volume node affinity", schedReasonVolumeNode},
	{"PersistentVolume's node affinity", schedReasonVolumeNode},
	{"node affinity", schedReasonSelector},
	{"node selector", schedReasonSelector},
	{"free ports", schedReasonPort},
	{"Too many pods", schedReasonPodLimit},
	{"unbound immediate", schedReasonUnbound},
	{"ReadWriteOncePod", schedReasonOncePod},
	{"persistentvolumeclaim", schedReasonClaim},
	{"no available disk", schedReasonDisk},
	{"max volume count", schedReasonAttach},
	{"available persistent volumes", schedReasonNoVolume},
	{"non-existent pv", schedReasonVolumeGone},
	{"enough free storage", schedReasonStorage},
	{"volume zone", schedReasonVolumeZone},
	{"missing required label", schedReasonSpreadLabel},
	{"topology spread", schedReasonSpread},
	{"existing pods anti-affinity", schedReasonRepelled},
	{"anti-affinity", schedReasonAnti},
	{"pod affinity rules", schedReasonAffinity},
	{"allocate all claims", schedReasonNoDevice},
	{"resourceclaim", schedReasonDevice},
	{"ResourceClaim", schedReasonDevice},
	{"device class", schedReasonNoDevice},
}

// schedReasonOf classifies a scheduler's words. Unknown ones are kept as they are.
func schedReasonOf(text string) schedReason {
	if resource, ok := strings.CutPrefix(text, "Insufficient "); ok {
		if resource == "pods" {
			return schedReasonPodLimit
		}
		return schedReasonShort(resource)
	}
	for _, w := range schedWordings {
		if strings.Contains(text, w.phrase) {
			return w.reason
		}
	}
	return schedReason{code: CodeUnknown, text: text}
}

// dependsOnPods reports whether other pods, and not the node itself, give rise to the reason.
func (r schedReason) dependsOnPods() bool {
	return r == schedReasonAttach || slices.Contains([]Code{CodeResources, CodePodLimit, CodeHostPort, CodeTopologySpread, CodePodAntiAffinity}, r.code)
}
