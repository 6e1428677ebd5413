package inspect

import (
	"cmp"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"k8sdiag/kube"
)

// StoppedForDeletion reports a container that ended because its pod was being deleted.
func StoppedForDeletion(s *kube.Snapshot, p *kube.Pod, c kube.ContainerStatus) bool {
	switch {
	case c.Terminated == nil || p.Deleting.IsZero():
		return false
	case !c.Terminated.Finished.Before(p.DeletionStart()):
		return true
	case p.DeletionGrace+p.DeletionMoved > 0 || p.Reason != "":
		return false
	}
	// The kubelet's last delete may have overwritten the start before the pod was first seen.
	return p.Spec.RestartPolicy == corev1.RestartPolicyAlways && c.Restarts == 0 || slices.ContainsFunc(EventsOfPod(s, p), func(e *kube.Event) bool {
		return e.Reason == "Killing" && e.Message == "Stopping container "+c.Name && !e.Last.Before(c.Terminated.Started)
	})
}

// Leaving reports a pod that is being deleted or has finished.
func Leaving(p *kube.Pod) bool { return !p.Deleting.IsZero() || p.Finished() }

// Static reports a pod that a kubelet runs from a file.
func Static(p *kube.Pod) bool {
	return p.Owner != nil && p.Owner.Kind == kube.KindNode || p.Annotations["kubernetes.io/config.mirror"] != ""
}

// UsualStart is how long a pod may take to become ready without being taken to fail.
const UsualStart = 3 * time.Minute

// BelongsToNode reports a pod that exists for its node, and is not missed when the node goes.
func BelongsToNode(p *kube.Pod) bool {
	return Static(p) || p.Owner != nil && p.Owner.Kind == kube.KindDaemonSet
}

// Restarts adds up those of all containers.
func Restarts(p *kube.Pod) int {
	n := 0
	for _, status := range slices.Concat(p.InitContainers, p.Containers) {
		n += int(status.Restarts)
	}
	return n
}

// LivePods returns the pods that are not leaving.
func LivePods(pods []*kube.Pod) []*kube.Pod {
	return slices.DeleteFunc(slices.Clone(pods), Leaving)
}

// ContainerNamed returns a container or init container, or nil.
func ContainerNamed(spec *kube.PodSpec, name string) *corev1.Container {
	for _, list := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range list {
			if list[i].Name == name {
				return &list[i]
			}
		}
	}
	return nil
}

// Containers yields a spec's containers, init containers first, each with its JSON path.
func Containers(spec *corev1.PodSpec) iter.Seq2[string, *corev1.Container] {
	return func(yield func(string, *corev1.Container) bool) {
		for i := range spec.InitContainers {
			if !yield(fmt.Sprint("/initContainers/", i), &spec.InitContainers[i]) {
				return
			}
		}
		for i := range spec.Containers {
			if !yield(fmt.Sprint("/containers/", i), &spec.Containers[i]) {
				return
			}
		}
	}
}

// Sidecar reports an init container that keeps running.
func Sidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// ContainerAt is ContainerNamed with the container's JSON path.
func ContainerAt(spec *corev1.PodSpec, name string) (path string, _ *corev1.Container) {
	for path, c := range Containers(spec) {
		if c.Name == name {
			return path, c
		}
	}
	return "", nil
}

// ClaimName returns the claim behind a volume, or "".
func ClaimName(p *kube.Pod, v *corev1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName
	case v.Ephemeral != nil:
		return p.Name + "-" + v.Name
	}
	return ""
}

// NeedsClaim reports whether one of the pod's volumes, ephemeral or not, is that claim.
func NeedsClaim(p *kube.Pod, claim string) bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return ClaimName(p, &v) == claim })
}

// HasClaim reports whether the pod has a claim that outlives it.
func HasClaim(p *kube.Pod) bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// ServiceSelects reports whether the Service's selector matches the pod.
func ServiceSelects(service *corev1.Service, p *kube.Pod) bool {
	for key, value := range service.Spec.Selector {
		if got, ok := p.Labels[key]; !ok || got != value {
			return false
		}
	}
	return len(service.Spec.Selector) > 0
}

// Selects reports whether a selector is valid and matches the labels.
func Selects(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(set))
}

// BudgetSelects reports whether the budget covers the pod.
func BudgetSelects(b *policyv1.PodDisruptionBudget, p *kube.Pod) bool {
	return Selects(b.Spec.Selector, p.Labels)
}

// Budgets lists the PodDisruptionBudgets that cover a pod.
func Budgets(s *kube.Snapshot, p *kube.Pod) []*policyv1.PodDisruptionBudget {
	return slices.DeleteFunc(slices.Clone(s.Budgets(p.Namespace)), func(b *policyv1.PodDisruptionBudget) bool { return !BudgetSelects(b, p) })
}

// Controllers end a pod's name with five random characters, and a StatefulSet with the ordinal.
var (
	GeneratedName = regexp.MustCompile(`^(.+)-[a-z0-9]{5}$`)
	OrdinalName   = regexp.MustCompile(`^(.+)-(\d+)$`)
)

// Ordinal reads the number that ends the name of a StatefulSet's pod.
func Ordinal(pod string) (int, bool) {
	m := OrdinalName.FindStringSubmatch(pod)
	if m == nil {
		return 0, false
	}
	n, err := strconv.Atoi(m[2])
	return n, err == nil
}

// Ending says how a container's latest run ended, in a form that is equal for runs that ended alike.
func Ending(c kube.ContainerStatus) string {
	end := cmp.Or(c.Terminated, c.LastRun)
	if end == nil {
		return ""
	}
	return fmt.Sprint(end.Reason, " ", end.ExitCode)
}

// LimitRangeSet reports whether a container's limit is a LimitRange's default. The admission plugin
// lists what it set in an annotation: "LimitRanger plugin set: cpu, memory limit for container app; …".
func LimitRangeSet(p *kube.Pod, container string, name corev1.ResourceName) bool {
	for clause := range strings.SplitSeq(strings.TrimPrefix(p.Annotations["kubernetes.io/limit-ranger"], "LimitRanger plugin set: "), "; ") {
		names, target, _ := strings.Cut(clause, " limit for ")
		if strings.TrimPrefix(target, "init ") == "container "+container && slices.Contains(strings.Split(names, ", "), string(name)) {
			return true
		}
	}
	return false
}

var networkPluginName = regexp.MustCompile(`aws-node$|calico-node|cilium$|flannel|canal|weave-net|kindnet|antrea-agent|ovnkube-node|kube-router|\bcni\b`)

// NetworkPlugin knows a plugin's DaemonSet by its name, or by the mount with which it installs itself.
func NetworkPlugin(daemonSet string, spec *kube.PodSpec) bool {
	return networkPluginName.MatchString(daemonSet) ||
		slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil && strings.Contains(v.HostPath.Path, "cni/net.d") })
}
