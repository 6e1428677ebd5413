package startup

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

var volumeName = regexp.MustCompile(`for volume "([^"]+)"`)

var configHints = []errorHint{
	{[]string{"runasnonroot"}, "runAsNonRoot is set, and the image's user is root or not numeric", "Set a numeric runAsUser other than 0, or change the image's user.", inPod},
	{[]string{"executable file not found", "no command specified"}, "its command is not in the image", "Correct the container's command.", inPod},
	{[]string{"subpath"}, "a subPath of one of its volumes cannot be prepared", "Check the volumeMounts' subPath against what the volume holds.", inPod},
}

var mountHints = []errorHint{
	{[]string{"multi-attach"}, "it is still attached to another node (Multi-Attach)", "Stop the pod that uses it there, or wait for the detach. A Deployment with a ReadWriteOnce volume needs the strategy Recreate.", inPod},
	{[]string{"non-existent config key", "non-existent secret key"}, "it lists a key that its ConfigMap or Secret lacks", "Add the key, or correct the volume's items.", inPod},
	{[]string{"hostpath type check failed"}, "its hostPath is missing on the node, or of another type", "Create the path on the node, or correct the volume's path and type.", inNode},
	{[]string{"not found in the list of registered csi drivers", "does not contain driver"}, "its CSI driver does not run on the node", "Get the driver's DaemonSet to run on that node.", inNode},
	{[]string{"bad option", "helper program"}, "the node lacks the mount helper for its file system", "Install the file system's client, such as nfs-common, on the node.", inNode},
	{[]string{"access denied", "permission denied", "permissiondenied", "unauthorized"}, "the storage refuses access", "Check the export's or the driver's permissions.", inPod},
}

var sandboxHints = []errorHint{
	{[]string{"no ip addresses available", "failed to assign an ip", "failed to allocate for range", "range is full", "no available ip"}, "the pod network has no free IP address for the node", "Free or add addresses in the node's range or subnet.", inNode},
	{[]string{"no runtime for", "runtimehandler"}, "the node's runtime lacks the handler of the pod's RuntimeClass", "Configure that handler on the node, or select nodes that have it.", inNode},
	{[]string{"sandbox image"}, "the node cannot pull the sandbox (pause) image", "Point the runtime's sandbox image at a registry that the node can reach.", inNode},
	{[]string{"cni", "network"}, "the node's network plugin fails", "Check the network plugin's pod on that node, and its log.", inNode},
}

// complete adds to a fault the cause that the kubelet's message shows, and what to do about it.
func (c *startCase) complete(f *report.Explanation, hints []errorHint, message, fallback string) *report.Explanation {
	if ref, key := inspect.MissingConfig(c.subject.Namespace, message); ref.Name != "" {
		f.Culprit = c.o.Blame(ref)
		if key != "" {
			f.Message += fmt.Sprintf(": %s %s has no key %s", ref.Kind, ref.Name, key)
			return f.Advise("Add the key, or correct the reference to it. This lists the keys that are there.", c.o.Kubectl(ref.Namespace, "describe", report.KubectlTarget(ref)))
		}
		f.Message += fmt.Sprintf(": %s %s does not exist in namespace %s", ref.Kind, ref.Name, ref.Namespace)
		return f.Advise(fmt.Sprintf("Create %s %s in namespace %s; the kubelet retries by itself. This shows whether it was made in another namespace.", ref.Kind, ref.Name, ref.Namespace),
			c.o.Kubectl("", "get", strings.ToLower(string(ref.Kind)), "-A", "--field-selector", "metadata.name="+ref.Name))
	}
	if written, meant, ok := c.tinyLimit(); ok && f.Code != report.CodeMount {
		f.Message += fmt.Sprintf(": its memory limit is %s, where m means thousandths of a byte; probably %s was meant", written, meant)
		f.Fixes, c.blamesMillibytes = c.fixMillibytes(), append(c.blamesMillibytes, f)
		return f
	}
	if hint, ok := hintFor(hints, message); ok {
		f.Message += ": " + hint.cause
		if hint.fault == inNode {
			f.Culprit = report.BlameNode(c.subject.NodeName)
		}
		return f.Advise(hint.advice)
	}
	return f.Advise(fallback, c.o.Kubectl(c.subject.Namespace, "describe", "pod", c.subject.Name))
}

func (c *startCase) tinyLimit() (written, meant string, ok bool) {
	for _, container := range inspect.Containers(&c.subject.Spec.PodSpec) {
		if tinyMemory(container.Resources.Limits) {
			return millibytes(container)
		}
	}
	return "", "", false
}

func (c *startCase) configFault(status kube.ContainerStatus) *report.Explanation {
	f := report.Because(report.CodeContainerConfig, "container %s cannot be created", status.Name).Quote(c.o, status.Waiting.Reason, status.Waiting.Message)
	return c.complete(f, configHints, status.Waiting.Message, "Correct what the kubelet's message names.")
}

func (c *startCase) sandboxFault(e *kube.Event) *report.Explanation {
	f := report.Because(report.CodeSandbox, "the kubelet cannot create its sandbox").Quote(c.o, "Event "+e.Reason, e.Message)
	return c.complete(f, sandboxHints, e.Message, "Check the container runtime on "+c.subject.NodeName+".")
}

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
		default:
			seen = append(seen, m[1])
			label, claim := c.volumeLabel(m[1])
			f := report.Because(report.CodeMount, "volume %s cannot be mounted", label).Quote(c.o, "Event "+e.Reason, e.Message)
			f.Culprit = c.o.Blame(claim)
			c.complete(f, mountHints, e.Message, "Check the volume's storage, and its driver on "+c.subject.NodeName+".")
			if strings.Contains(e.Message, "failed to sync") {
				transient = append(transient, f)
			} else {
				faults = append(faults, f)
			}
		}
	}
	faults = append(faults, transient...)
	if len(faults) == 0 && vague != nil {
		f := report.Because(report.CodeMount, "its volumes cannot be mounted").Quote(c.o, "Event "+vague.Reason, vague.Message)
		faults = append(faults, c.complete(f, mountHints, vague.Message, "Check the claims of the volumes that the event names."))
	}
	return faults
}

// volumeLabel adds the pod's own names to that of a PersistentVolume, and returns its claim.
func (c *startCase) volumeLabel(name string) (string, kube.Ref) {
	for i := range c.subject.Spec.Volumes {
		v := &c.subject.Spec.Volumes[i]
		if claim := c.s.Claim(c.subject.Namespace, inspect.ClaimName(c.subject, v)); claim != nil && claim.Spec.VolumeName == name {
			return fmt.Sprintf("%s (claim %s, PersistentVolume %s)", v.Name, claim.Name, name), kube.Ref{Kind: kube.KindClaim, Namespace: claim.Namespace, Name: claim.Name}
		}
	}
	return name, kube.Ref{}
}
