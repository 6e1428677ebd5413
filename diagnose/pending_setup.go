package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8sdiag/kube"
)

var (
	startMissingObject = regexp.MustCompile(`(?i)\b(secret|configmap)s? "([^"]+)" not found`)
	startMissingKey    = regexp.MustCompile(`couldn't find key (\S+) in (Secret|ConfigMap) (?:\S+/)?(\S+)`)
	startVolumeName    = regexp.MustCompile(`for volume "([^"]+)"`)
)

var startConfigHints = []startHint{
	{[]string{"runasnonroot"}, "runAsNonRoot is set, and the image's user is root or not numeric", "Set a numeric runAsUser other than 0, or change the image's user."},
	{[]string{"executable file not found", "no command specified"}, "its command is not in the image", "Correct the container's command."},
	{[]string{"subpath"}, "a subPath of one of its volumes cannot be prepared", "Check the volumeMounts' subPath against what the volume holds."},
}

var startMountHints = []startHint{
	{[]string{"multi-attach"}, "it is still attached to another node (Multi-Attach)", "Stop the pod that uses it there, or wait for the detach. A Deployment with a ReadWriteOnce volume needs the strategy Recreate."},
	{[]string{"non-existent config key", "non-existent secret key"}, "it lists a key that its ConfigMap or Secret lacks", "Add the key, or correct the volume's items."},
	{[]string{"hostpath type check failed"}, "its hostPath is missing on the node, or of another type", "Create the path on the node, or correct the volume's path and type."},
	{[]string{"not found in the list of registered csi drivers", "does not contain driver"}, "its CSI driver does not run on the node", "Get the driver's DaemonSet to run on that node."},
	{[]string{"bad option", "helper program"}, "the node lacks the mount helper for its file system", "Install the file system's client, such as nfs-common, on the node."},
	{[]string{"access denied", "permission denied", "permissiondenied", "unauthorized"}, "the storage refuses access", "Check the export's or the driver's permissions."},
}

var startSandboxHints = []startHint{
	{[]string{"no ip addresses available", "failed to assign an ip", "failed to allocate for range", "range is full", "no available ip"}, "the pod network has no free IP address for the node", "Free or add addresses in the node's range or subnet."},
	{[]string{"no runtime for", "runtimehandler"}, "the node's runtime lacks the handler of the pod's RuntimeClass", "Configure that handler on the node, or select nodes that have it."},
	{[]string{"sandbox image"}, "the node cannot pull the sandbox (pause) image", "Point the runtime's sandbox image at a registry that the node can reach."},
	{[]string{"cni", "network"}, "the node's network plugin fails", "Check the network plugin's pod on that node, and its log."},
}

// missingObject completes a fault whose message tells of a ConfigMap or Secret that is not there.
func (c *schedCluster) missingObject(f *podCause, message string) bool {
	namespace := c.subject.Namespace
	if m := startMissingKey.FindStringSubmatch(message); m != nil {
		f.Message += fmt.Sprintf(": %s %s has no key %s", m[2], m[3], m[1])
		f.advise("Add the key, or correct the reference to it. This lists the keys that are there.", c.o.Kubectl(namespace, "describe", strings.ToLower(m[2])+"/"+m[3]))
		return true
	}
	m := startMissingObject.FindStringSubmatch(message)
	if m == nil {
		return false
	}
	kind := "ConfigMap"
	if strings.EqualFold(m[1], "secret") {
		kind = "Secret"
	}
	f.Message += fmt.Sprintf(": %s %s does not exist in namespace %s", kind, m[2], namespace)
	f.advise(fmt.Sprintf("Create %s %s in namespace %s; the kubelet retries by itself. This shows whether it was made in another namespace.", kind, m[2], namespace),
		c.o.Kubectl("", "get", strings.ToLower(kind), "-A", "--field-selector", "metadata.name="+m[2]))
	return true
}

func (c *schedCluster) complete(f *podCause, hints []startHint, message, fallback string) *podCause {
	if c.missingObject(f, message) {
		return f
	}
	if written, meant, ok := c.tinyLimit(); ok && f.Code != CodeMount {
		f.Message += fmt.Sprintf(": its memory limit is %s, where m means thousandths of a byte; probably %s was meant", written, meant)
		f.fixes = c.fixMillibytes()
		return f
	}
	if hint, ok := startHintFor(hints, message); ok {
		f.Message += ": " + hint.cause
		return f.advise(hint.advice)
	}
	return f.advise(fallback, c.o.Kubectl(c.subject.Namespace, "describe", "pod", c.subject.Name))
}

func (c *schedCluster) tinyLimit() (written, meant string, ok bool) {
	for _, container := range schedContainers(&c.subject.Spec.PodSpec) {
		if schedTinyMemory(container.Resources.Limits) {
			return schedMillibytes(container)
		}
	}
	return "", "", false
}

func (c *schedCluster) configFault(status kube.ContainerStatus) *podCause {
	f := newPodCause(CodeContainerConfig, "container %s cannot be created", status.Name).cite(c, status.Waiting.Reason, status.Waiting.Message)
	return c.complete(f, startConfigHints, status.Waiting.Message, "Correct what the kubelet's message names.")
}

func (c *schedCluster) sandboxFault(e *kube.Event) *podCause {
	f := newPodCause(CodeSandbox, "the kubelet cannot create its sandbox").cite(c, "Event "+e.Reason, e.Message)
	return c.complete(f, startSandboxHints, e.Message, "Check the container runtime on "+c.subject.NodeName+".")
}

// mountFaults gives one fault for each volume that an event names. The kubelet's
// "timed out waiting for the condition" only follows from those.
func (c *schedCluster) mountFaults() (faults []*podCause) {
	events := c.events("FailedAttachVolume", "FailedMount", "FailedMapVolume", "SuccessfulAttachVolume")
	var seen []string
	var vague *kube.Event
	for _, e := range slices.Backward(events) {
		m := startVolumeName.FindStringSubmatch(e.Message)
		switch {
		case m == nil:
			vague = cmp.Or(vague, e)
		case slices.Contains(seen, m[1]):
		case e.Reason == "SuccessfulAttachVolume":
			seen = append(seen, m[1])
		default:
			seen = append(seen, m[1])
			f := newPodCause(CodeMount, "volume %s cannot be mounted", c.volumeLabel(m[1])).cite(c, "Event "+e.Reason, e.Message)
			faults = append(faults, c.complete(f, startMountHints, e.Message, "Check the volume's storage, and its driver on "+c.subject.NodeName+"."))
		}
	}
	// A cache that was slow to sync is the kubelet's passing trouble, and never the first cause.
	passing := func(f *podCause) int { return schedBit(strings.Contains(f.evidence[0], "failed to sync")) }
	slices.SortStableFunc(faults, func(a, b *podCause) int { return passing(a) - passing(b) })
	if len(faults) == 0 && vague != nil {
		f := newPodCause(CodeMount, "its volumes cannot be mounted").cite(c, "Event "+vague.Reason, vague.Message)
		faults = append(faults, c.complete(f, startMountHints, vague.Message, "Check the claims of the volumes that the event names."))
	}
	return faults
}

// volumeLabel adds the pod's own names to that of a PersistentVolume.
func (c *schedCluster) volumeLabel(name string) string {
	for i := range c.subject.Spec.Volumes {
		v := &c.subject.Spec.Volumes[i]
		if claim := c.s.Claim(c.subject.Namespace, schedClaimName(c.subject, v)); claim != nil && claim.Spec.VolumeName == name {
			return fmt.Sprintf("%s (claim %s, PersistentVolume %s)", v.Name, claim.Name, name)
		}
	}
	return name
}
