package startup

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// The finer kinds of container-config. A volume can have the first three too.
const (
	detailMissingSecret    report.Detail = "missing-secret"
	detailMissingConfigMap report.Detail = "missing-configmap"
	detailMissingKey       report.Detail = "missing-key"
	detailRunAsNonRoot     report.Detail = "run-as-non-root"
	detailNoCommand        report.Detail = "command-not-found"
	detailSubPath          report.Detail = "subpath"
)

var configSigns = []sign{
	{detailRunAsNonRoot, anyCase(`runasnonroot and image has non-numeric user \(([^)]*)\)`), "runAsNonRoot is set, and the image's user ${1} is a name, which the kubelet cannot check", "Set runAsUser to the number of user ${1} in the image.", inPod},
	{detailRunAsNonRoot, anyCase(`runasuser breaks non-root policy`), "runAsNonRoot is set, and runAsUser is 0", "Set runAsUser to another number, or drop runAsNonRoot if the program needs root.", inPod},
	{detailRunAsNonRoot, anyCase(`runasnonroot`), "runAsNonRoot is set, and the image runs as root", "Set runAsUser to a number other than 0 under which the program works, or use an image with such a user.", inPod},
	{detailNoCommand, anyCase(`exec: \\*"([^"\\]+)\\*": (?:executable file not found|stat .*no such file)`), "its command ${1} is not in the image", "Correct the container's command, or its image.", inPod},
	{detailNoCommand, anyCase(`executable file .*not found`), "its command is not in the image", "Correct the container's command, or its image.", inPod},
	{detailNoCommand, anyCase(`no command specified`), "neither it nor its image has a command", "Give the container a command.", inPod},
	{detailSubPath, anyCase(`volume-subpaths/.*not a directory`), "a subPath is mounted as a directory onto a file, as happens when the volume has no such entry", "Set subPath to a name that the volume holds.", inPod},
	{detailSubPath, anyCase(`subpath`), "the kubelet cannot prepare a subPath", "Check that the volume holds that path, and that the kubelet may create it there. If the volume's content was replaced, a new pod mounts it afresh.", inPod},
}

func (c *startCase) configFault(status kube.ContainerStatus) *report.Explanation {
	message := status.Waiting.Message
	f := report.Because(report.CodeContainerConfig, "%s cannot be created", c.title(status.Name)).Quote(c.o, status.Waiting.Reason, message)
	if ref, key := inspect.MissingConfig(c.subject.Namespace, message); ref.Name != "" {
		return c.blameMissing(f, ref, key)
	}
	found := c.configSign(status.Name, message)
	if !found.known() && c.blameMemoryUnit(f) {
		return f
	}
	if !found.known() {
		found = recognise(nodeSigns, message)
	}
	return c.complete(f, found, message, "Correct what the kubelet's message names.")
}

var failedMountName = regexp.MustCompile(`volumeMount "([^"]+)"|volume-subpaths/([^/]+)/`)

// configSign adds to a fault of a subPath which ones are meant: the message names only their volume.
func (c *startCase) configSign(container, message string) sign {
	found, declared := recognise(configSigns, message), inspect.ContainerNamed(c.subject.Spec, container)
	m := failedMountName.FindStringSubmatch(message)
	if found.detail != detailSubPath || declared == nil || m == nil {
		return found
	}
	var paths []string
	for _, mount := range declared.VolumeMounts {
		if path := mount.SubPath + mount.SubPathExpr; mount.Name == m[1]+m[2] && path != "" {
			paths = append(paths, path)
		}
	}
	if len(paths) > 0 {
		found.cause += fmt.Sprintf(" (%s of volume %s)", words.List(paths, 3), m[1]+m[2])
	}
	return found
}

// blameMissing ends a fault with the ConfigMap or Secret that is absent, or that lacks the key.
func (c *startCase) blameMissing(f *report.Explanation, ref kube.Ref, key string) *report.Explanation {
	f.Culprit = c.o.Blame(ref)
	f.Fault = fmt.Sprintf("%s %s is missing", ref.Kind, ref.Name)
	if key != "" {
		f.Fault = fmt.Sprintf("%s %s lacks a key that they need", ref.Kind, ref.Name)
		f.Message, f.Detail = f.Message+fmt.Sprintf(": %s %s has no key %s", ref.Kind, ref.Name, key), detailMissingKey
		return f.Advise(fmt.Sprintf("Add the key %s to %s %s, or correct the reference to it. Letter case counts.", key, ref.Kind, ref.Name)).
			Advise("List the keys that are there.", c.o.Kubectl(ref.Namespace, "describe", report.KubectlTarget(ref)))
	}
	f.Message, f.Detail = f.Message+fmt.Sprintf(": %s %s does not exist in namespace %s", ref.Kind, ref.Name, ref.Namespace), detailMissingConfigMap
	if ref.Kind == "Secret" {
		f.Detail = detailMissingSecret
	}
	if use, full := inspect.FullQuota(c.s, ref.Namespace, corev1.ResourceName(strings.ToLower(string(ref.Kind))+"s")); full {
		f.Message += fmt.Sprintf(", and ResourceQuota %s leaves no room for it (%s)", use.Quota.Name, use)
		f.Offer(patch.RaiseQuota(c.s, use, resource.MustParse("1"), fmt.Sprintf("Raise the quota by one %s, or delete one that is no longer needed. Then create %s.", ref.Kind, ref.Name), c.o))
	}
	return f.Advise(fmt.Sprintf("Create %s %s in namespace %s; the kubelet retries by itself.", ref.Kind, ref.Name, ref.Namespace)).
		Advise("See whether "+ref.Name+" was made in another namespace.", c.o.Kubectl("", "get", strings.ToLower(string(ref.Kind)), "-A", "--field-selector", "metadata.name="+ref.Name))
}

// complete ends a fault with the cause that was found in the kubelet's message, or else with that message's last words.
func (c *startCase) complete(f *report.Explanation, found sign, message, fallback string) *report.Explanation {
	if !found.known() {
		if said := lastWords(message); said != "" {
			f.Message += ": " + said
		}
		return f.Advise(fallback).Advise("Read the pod's events.", c.o.Kubectl(c.subject.Namespace, "describe", "pod", c.subject.Name))
	}
	f.Message, f.Detail = f.Message+": "+found.cause, found.detail
	if found.fault == inNode {
		f.Culprit, f.Fault = report.BlameNode(c.subject.NodeName), found.cause
	}
	if nodes := c.nodesOfReadyReplicas(); found.fault == inPodOrNode && len(nodes) > 0 {
		f.Culprit = report.BlameNode(c.subject.NodeName)
		f.Note("Its replicas are ready on %s.", words.List(nodes, 3))
	}
	return f.Advise(found.advice)
}

// nodesOfReadyReplicas lists the other nodes on which a pod with the same host paths is ready.
func (c *startCase) nodesOfReadyReplicas() (nodes []string) {
	p := c.subject
	if p.Owner == nil {
		return nil
	}
	for _, other := range c.s.PodsOf(inspect.Controller(p.Meta)) {
		if other.Ready() && other.NodeName != p.NodeName && slices.Equal(hostPaths(other), hostPaths(p)) {
			nodes = append(nodes, other.NodeName)
		}
	}
	return report.Distinct(nodes)
}

func hostPaths(p *kube.Pod) (paths []string) {
	for _, v := range p.Spec.Volumes {
		if v.HostPath != nil {
			paths = append(paths, v.HostPath.Path)
		}
	}
	return paths
}
