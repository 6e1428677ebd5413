package scheduling

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8sdiag/internal/report"
)

// schedulerMessage is the scheduler's message about a pod, taken apart.
type schedulerMessage struct {
	// text lacks the part on preemption, which has counts of its own.
	text string
	// nodes is the N of "0/N nodes are available", or -1.
	nodes  int
	counts []reasonCount
	// preemption is what follows "preemption: ".
	preemption string
	// foreign is set for another scheduler's words, or words about a gang. They count no nodes, and have no reasons to hold against ours.
	foreign bool
}

// reasonCount is one reason of a message. nodes is 0 where it has no count.
type reasonCount struct {
	nodes  int
	reason reason
	text   string
}

var (
	messageHead = regexp.MustCompile(`^0/(\d{1,9}) nodes are available: ?`)
	// A comma alone does not end a reason: one wording for taints has a comma inside.
	messageCount = regexp.MustCompile(`(?:^|, )(\d{1,9}) `)
)

// parseMessage reads a FailedScheduling message of any version. Words that it does not know are kept.
func parseMessage(message string) schedulerMessage {
	v := schedulerMessage{nodes: -1}
	v.text, v.preemption, _ = strings.Cut(strings.TrimSpace(message), " preemption: ")
	for _, suffix := range []string{" no new claims to deallocate", " still not schedulable", " deallocation of ResourceClaim completed"} {
		v.text, _, _ = strings.Cut(v.text, suffix)
	}
	if before, found := strings.CutSuffix(v.text, ". not found"); found {
		v.text = before
	}
	v.text = strings.TrimRight(v.text, "., ")
	body := v.text
	if head := messageHead.FindStringSubmatch(body); head != nil {
		v.nodes, _ = strconv.Atoi(head[1])
		body = body[len(head[0]):]
	}
	add := func(nodes int, text string) {
		if text == "" {
			return
		}
		reason := reasonOf(text)
		// Before 1.34.2 each taint has a count of its own.
		if i := slices.IndexFunc(v.counts, func(c reasonCount) bool { return c.reason == reason && reason == reasonTaint }); i >= 0 {
			v.counts[i].nodes += nodes
			return
		}
		v.counts = append(v.counts, reasonCount{nodes, reason, text})
	}
	nodes, from := 0, 0
	if v.nodes >= 0 {
		for _, at := range messageCount.FindAllStringSubmatchIndex(body, -1) {
			add(nodes, body[from:at[0]])
			nodes, _ = strconv.Atoi(body[at[2]:at[3]])
			from = at[1]
		}
	}
	add(nodes, body[from:])
	return v
}

func (v schedulerMessage) mentions(reason reason) bool {
	return slices.ContainsFunc(v.counts, func(c reasonCount) bool { return accountsFor(reason, c) })
}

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

// wordings recognises the reasons of all versions. The first match counts.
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
