package scheduling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// insufficient is a resource of which a node has less free than the pod requests.
type insufficient struct {
	name                    corev1.ResourceName
	want, allocatable, used int64
}

func (t *trial) resourceFilter() filter {
	requests := t.pod.Spec.Requests
	names := []corev1.ResourceName{corev1.ResourcePods, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}
	names = append(names, slices.DeleteFunc(slices.Sorted(maps.Keys(requests.Scalar)), t.leftToDeviceClass)...)
	t.resources = names
	return func(n *kube.Node, d podDelta, out []failure) []failure {
		requested := t.s.Requested(n.Name)
		for _, name := range names {
			f := insufficient{name: name, want: requestOf(t.pod, name)}
			if f.want == 0 {
				continue
			}
			f.allocatable, f.used = n.Allocatable.Get(name), requested.Get(name)
			for _, p := range d.added {
				f.used += requestOf(p, name)
			}
			for _, p := range d.removed {
				f.used -= requestOf(p, name)
			}
			if t.subject.NodeName == n.Name && !t.subject.Finished() && t.s.Pod(t.subject.Namespace, t.subject.Name) != nil {
				f.used -= requestOf(t.subject, name)
			}
			if f.want > f.allocatable-f.used {
				out = append(out, f)
			}
		}
		return out
	}
}

func requestOf(p *kube.Pod, name corev1.ResourceName) int64 {
	if name == corev1.ResourcePods {
		return 1
	}
	return p.Spec.Requests.Get(name)
}

func (f insufficient) free() int64 { return max(f.allocatable-f.used, 0) }

func (f insufficient) reason() reason {
	if f.name == corev1.ResourcePods {
		return reasonPodLimit
	}
	return reasonShort(string(f.name))
}

func (f insufficient) alike() string {
	if f.allocatable == 0 {
		return "no " + string(f.name)
	}
	return string(f.name)
}

func (f insufficient) distance() int {
	switch {
	case f.allocatable == 0:
		return distanceUnwanted
	case f.want > f.allocatable:
		return distanceTooSmall
	}
	return distanceCrowded
}

func (f insufficient) describe(t *trial, n *kube.Node) string {
	if f.name == corev1.ResourcePods {
		return fmt.Sprintf("%s already has %d of its %d pods (allocatable pods, the kubelet's maxPods)", n.Name, f.used, f.allocatable)
	}
	text := "the pod requests " + string(f.name) + " " + amountText(f.name, f.want) + t.demand(f.name).note + ", but " + n.Name
	switch {
	case f.allocatable == 0:
		return text + " has none"
	case f.want > f.allocatable:
		return text + " has only " + amountText(f.name, f.allocatable) + " allocatable in all"
	}
	return text + " has " + amountText(f.name, f.free()) + " free: other pods request " + amountText(f.name, f.used) + " of its " + amountText(f.name, f.allocatable)
}

func (f insufficient) details(t *trial, n *kube.Node) []string {
	var lines []string
	capacity := n.Capacity.Get(f.name)
	switch {
	case f.allocatable == 0:
		return f.absent(t, n)
	case f.want > f.allocatable && capacity >= f.want:
		lines = append(lines, fmt.Sprintf("%s has a capacity of %s %s, but pods get only what is allocatable: the rest is reserved for the system.", n.Name, f.name, amountText(f.name, capacity)))
	case f.want <= f.allocatable && f.name != corev1.ResourcePods:
		lines = append(lines, f.holders(t, n))
		if f.name == corev1.ResourceCPU || f.name == corev1.ResourceMemory {
			lines = append(lines, "The scheduler counts requests, not usage, so an idle node can be full.")
		}
	}
	if f.name != corev1.ResourcePods {
		lines = append(lines, t.requestOrigin(f.name)...)
	}
	return lines
}

// absent explains a resource that a node does not offer at all.
func (f insufficient) absent(t *trial, n *kube.Node) []string {
	offered := map[string]bool{}
	for _, other := range t.nodes {
		for name, amount := range other.Allocatable.Scalar {
			if amount > 0 {
				offered[string(name)] = true
			}
		}
	}
	names := slices.Sorted(maps.Keys(offered))
	switch meant, mistyped := typo.Among(string(f.name), names, typo.OfKey); {
	case offered[string(f.name)]:
		return nil
	case n.Capacity.Get(f.name) > 0:
		return []string{fmt.Sprintf("%s has a capacity of %d %s but none allocatable: its device plugin is down or reports the devices unhealthy.", n.Name, n.Capacity.Get(f.name), f.name)}
	case mistyped:
		return []string{fmt.Sprintf("No node offers %s, but some offer %s.", f.name, meant)}
	case strings.HasPrefix(string(f.name), corev1.ResourceHugePagesPrefix):
		return []string{fmt.Sprintf("No node offers %s: huge pages must be set aside on the node before its kubelet starts.", f.name)}
	case len(names) > 0:
		return []string{fmt.Sprintf("No node offers %s (on offer: %s): check the device plugin that should advertise it.", f.name, words.List(names, 4))}
	}
	return []string{fmt.Sprintf("No node offers %s: either none has the device, or its device plugin is not running.", f.name)}
}

func (f insufficient) holders(t *trial, n *kube.Node) string {
	pods := slices.AppendSeq(t.nominated(n), t.podsOn(n.Name))
	pods = slices.DeleteFunc(pods, func(p *kube.Pod) bool { return requestOf(p, f.name) == 0 })
	slices.SortFunc(pods, func(a, b *kube.Pod) int {
		return cmp.Or(cmp.Compare(requestOf(b, f.name), requestOf(a, f.name)), cmp.Compare(a.Name, b.Name))
	})
	held := make([]string, len(pods))
	for i, p := range pods {
		held[i] = t.podName(p) + " " + amountText(f.name, requestOf(p, f.name))
	}
	return fmt.Sprintf("%s on %s is held by %s.", f.name, n.Name, words.List(held, 4))
}

// amountText writes an amount exactly where a person would have, and rounds it down otherwise.
func amountText(name corev1.ResourceName, v int64) string {
	whole := func(n int64, unit string) string { return strconv.FormatInt(n, 10) + unit }
	switch {
	case name == corev1.ResourceCPU && v%1000 == 0:
		return whole(v/1000, "")
	case name == corev1.ResourceCPU:
		return whole(v, "m")
	case !inBytes(name) || v < 1<<20:
		return whole(v, "")
	case v%(1<<40) == 0:
		return whole(v>>40, "Ti")
	case v%(1<<30) == 0:
		return whole(v>>30, "Gi")
	case v%(1<<20) == 0:
		return whole(v>>20, "Mi")
	case v%1e9 == 0:
		return whole(v/1e9, "G")
	case v%1e6 == 0:
		return whole(v/1e6, "M")
	case v < 10<<30:
		return whole(v>>20, "Mi")
	}
	return whole(v>>30, ".") + whole(v%(1<<30)*10>>30, "Gi")
}

func inBytes(name corev1.ResourceName) bool {
	return name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}
