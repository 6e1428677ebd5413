package startup

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// The finer kinds of mount.
const (
	detailMultiAttach   report.Detail = "multi-attach"
	detailHostPath      report.Detail = "host-path"
	detailDriverMissing report.Detail = "driver-not-registered"
	detailDriverSilent  report.Detail = "driver-not-answering"
	detailMountHelper   report.Detail = "mount-helper"
	detailNodeFull      report.Detail = "node-full"
	detailStorageDenied report.Detail = "storage-denied"
)

var mountSigns = []sign{
	{detailMultiAttach, anyCase(`multi-attach`), "it is still attached to another node (Multi-Attach)", "Stop the pod that uses it there, or wait for the detach. A Deployment with a ReadWriteOnce volume needs the strategy Recreate.", inPod},
	{detailMissingKey, anyCase(`non-existent (?:config|secret) key`), "it lists a key that its ConfigMap or Secret lacks", "Add the key, or correct the volume's items.", inPod},
	{detailHostPath, anyCase(`hostpath type check failed: (.+) is not a ([a-z ]+)`), "its hostPath ${1} is missing on the node, or is not a ${2}", "Create ${1} on the node, send the pod to nodes that have it, or correct the volume's path and type.", inPodOrNode},
	{detailDriverMissing, anyCase(`not found in the list of registered csi drivers|does not contain driver`), "is not registered on the node", "Get the driver's DaemonSet to run on that node: check its pod there, its tolerations and its nodeSelector.", inDriver},
	{detailDriverSilent, anyCase(`waiting for external-attacher|attachment timeout for volume`), "does not attach it in time", "Check the driver's controller pods, and the log of their csi-attacher container.", inDriver},
	{detailDriverSilent, anyCase(`dial unix|code = (?:unavailable|deadlineexceeded)`), "does not answer", "Check the driver's pod on that node, and its log: it may be waiting for the storage behind it.", inDriver},
	{detailMountHelper, anyCase(`bad option|helper program`), "the node lacks the mount helper for its file system", "Install the file system's client, such as nfs-common, on the node.", inNode},
	{detailNodeFull, anyCase(`/kubelet/pods/.*no space left`), "the node has no room for the pod's files", "See whether the kubelet's directory on the node is out of space or inodes.", inNode},
	{detailStorageDenied, anyCase(`access denied|permission ?denied|unauthorized|operation not permitted`), "permission to use its storage is denied", "Check the permissions of the directory, the export or the driver.", inPod},
}

var (
	volumeName = regexp.MustCompile(`for volume "([^"]+)"`)
	driverName = regexp.MustCompile(`(?:driver name|does not contain driver|external-attacher of) (\S+)`)
	missingKey = regexp.MustCompile(`non-existent (?:config|secret) key: (\S+)`)
)

// mountFaults gives one fault for each volume that an event names. The kubelet's
// "timed out waiting for the condition" only follows from those.
func (c *startCase) mountFaults() (faults []*report.Explanation) {
	events := inspect.PodEvents(c.s, c.subject, "FailedAttachVolume", "FailedMount", "FailedMapVolume", "SuccessfulAttachVolume")
	var seen []string
	var vague *kube.Event
	// A cache that was slow to sync recovers by itself, and is never the first cause.
	var transient []*report.Explanation
	for _, e := range slices.Backward(events) {
		m := volumeName.FindStringSubmatch(e.Message)
		switch {
		case m == nil:
			vague = cmp.Or(vague, e)
		case slices.Contains(seen, m[1]):
		case e.Reason == "SuccessfulAttachVolume":
			seen = append(seen, m[1])
		case strings.Contains(e.Message, "failed to sync"):
			seen, transient = append(seen, m[1]), append(transient, c.mountFault(m[1], e))
		default:
			seen, faults = append(seen, m[1]), append(faults, c.mountFault(m[1], e))
		}
	}
	faults = append(faults, transient...)
	if len(faults) == 0 && vague != nil {
		f := report.Because(report.CodeMount, "its volumes cannot be mounted").Quote(c.o, "Event "+vague.Reason, vague.Message)
		found := recognise(mountSigns, vague.Message)
		if found.fault == inDriver {
			found.cause = "a CSI driver " + found.cause
		}
		faults = append(faults, c.complete(f, found, "", "Check the claims of the volumes that the event names."))
	}
	return faults
}

func (c *startCase) mountFault(name string, e *kube.Event) *report.Explanation {
	volume, claim := c.volumeNamed(name)
	f := report.Because(report.CodeMount, "volume %s cannot be mounted", name).Quote(c.o, "Event "+e.Reason, e.Message)
	if claim != nil {
		f.Message = fmt.Sprintf("volume %s (claim %s, PersistentVolume %s) cannot be mounted", volume.Name, claim.Name, name)
		f.Culprit = c.o.Blame(kube.Ref{Kind: kube.KindClaim, Namespace: claim.Namespace, Name: claim.Name})
	}
	if ref, key := inspect.MissingConfig(c.subject.Namespace, e.Message); ref.Name != "" {
		return c.blameMissing(f, ref, key)
	}
	if m, source := missingKey.FindStringSubmatch(e.Message), c.sourceOf(volume); m != nil && source.Name != "" {
		return c.blameMissing(f, source, m[1])
	}
	// Tokens and Secrets are written to a tmpfs as large as the pod's memory limit.
	if claim == nil && inspect.MentionsAny(e.Message, "no space left", "cannot allocate memory") && c.blameMemoryUnit(f) {
		return f
	}
	found := recognise(mountSigns, e.Message)
	if found.fault == inDriver {
		driver := c.driverOf(name, volume, e.Message)
		f.Fault = "CSI driver " + driver + " " + found.cause
		if behind := inspect.FailingStorageDriver(c.s, c.subject.NodeName, driver); behind.Name != "" && c.o.Sees(behind.Namespace) {
			f.Behind = behind
			f.Note("The driver's pod on %s, of %s, is not ready.", c.subject.NodeName, behind)
		}
		found.cause = strings.TrimSpace("its CSI driver "+driver) + " " + found.cause
		f.Culprit = cmp.Or(c.o.Blame(kube.Ref{Kind: "CSIDriver", Name: driver}), f.Culprit)
		if found.detail == detailDriverMissing && driver != "" {
			c.absentDriver(f, &found, driver)
		}
	}
	return c.complete(f, found, e.Message, "Check the volume's storage, and its driver on "+c.subject.NodeName+".")
}

// volumeNamed finds the volume that the kubelet calls by its own name, or by that of its claim's PersistentVolume.
func (c *startCase) volumeNamed(name string) (corev1.Volume, *corev1.PersistentVolumeClaim) {
	for _, v := range c.subject.Spec.Volumes {
		if claim := c.s.Claim(c.subject.Namespace, inspect.ClaimName(c.subject, &v)); claim != nil && claim.Spec.VolumeName == name {
			return v, claim
		}
		if v.Name == name {
			return v, nil
		}
	}
	return corev1.Volume{}, nil
}

func (c *startCase) sourceOf(v corev1.Volume) kube.Ref {
	switch {
	case v.ConfigMap != nil:
		return kube.Ref{Kind: "ConfigMap", Namespace: c.subject.Namespace, Name: v.ConfigMap.Name}
	case v.Secret != nil:
		return kube.Ref{Kind: "Secret", Namespace: c.subject.Namespace, Name: v.Secret.SecretName}
	}
	return kube.Ref{}
}

func (c *startCase) driverOf(name string, v corev1.Volume, message string) string {
	switch m, persistent := driverName.FindStringSubmatch(message), c.s.Volume(name); {
	case m != nil:
		return m[1]
	case v.CSI != nil:
		return v.CSI.Driver
	case persistent != nil && persistent.Spec.CSI != nil:
		return persistent.Spec.CSI.Driver
	}
	return ""
}
