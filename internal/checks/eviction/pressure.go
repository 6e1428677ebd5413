package eviction

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
)

// The finer kinds of storage-limit.
const (
	detailEmptyDirLimit  report.Detail = "empty-dir-limit"
	detailEphemeralLimit report.Detail = "ephemeral-storage-limit"
)

// negligibleUse is so little that evicting the pod freed next to nothing: it was first in line, not the cause.
// But the figure is some seconds old, and a real kubelet has given 2Mi for a container that had just taken 350Mi.
const negligibleUse = 64 << 20

func (c *departureCase) storageLimit(message string) report.Explanation {
	var what, container, limit string
	var volumes []string
	for _, v := range c.Pod.Spec.Volumes {
		if v.EmptyDir != nil && v.EmptyDir.Medium == corev1.StorageMediumDefault {
			volumes = append(volumes, v.Name)
		}
	}
	emptyDir := kubeletEmptyDir.FindStringSubmatch(message)
	if m := kubeletOwnLimit.FindStringSubmatch(message); m != nil {
		container, limit = m[1], m[2]
		what = strings.TrimSpace(fmt.Sprintf("container %s passed its ephemeral-storage limit %s", container, limit))
	} else if m := kubeletPodLimit.FindStringSubmatch(message); m != nil {
		limit = m[1]
		what = "it passed its own ephemeral-storage limit of " + limit
		var largest resource.Quantity
		for _, candidate := range c.Pod.Spec.Containers {
			if q := candidate.Resources.Limits[corev1.ResourceEphemeralStorage]; q.Cmp(largest) > 0 {
				container, largest = candidate.Name, q
			}
		}
	} else {
		what = fmt.Sprintf("its emptyDir volume %s passed its sizeLimit of %s", emptyDir[1], emptyDir[2])
	}
	e := report.Explain(report.CodeStorageLimit, report.Confirmed, what, "The kubelet of %s evicted the pod because %s. The limit is the pod's own, so this will recur on any node.", c.nodeName(), what)
	if kubeletPodLimit.MatchString(message) {
		counted := "the limit is the sum over the containers that set one, and counts the logs and writable layers of all"
		if len(volumes) > 0 {
			counted += ", and the emptyDir " + words.List(volumes, 3) + " whatever its sizeLimit"
		}
		e.Note("%s", counted)
	}
	e.Detail = detailEphemeralLimit
	if emptyDir != nil {
		e.Detail = detailEmptyDirLimit
		e.Advise(fmt.Sprintf("Raise the sizeLimit of volume %s, or have the program write less there.", emptyDir[1]))
	} else if q, err := model.ParseQuantity(limit); err == nil && container != "" {
		more := patch.RoundBytes(2 * q.Value())
		e.Fixes = append(e.Fixes, patch.Resize(c.s, c.Pod, container, corev1.ResourceEphemeralStorage, resource.Quantity{}, more,
			fmt.Sprintf("Raise the limit of container %s (%s is a guess: the kubelet does not say how much was used), or move the data to a persistent volume.", container, &more), c.o))
	}
	return e
}

// containerUsage is what the kubelet measured of a container that used more than it requested.
type containerUsage struct {
	container     string
	used, request resource.Quantity
}

func usagesIn(message string) (usages []containerUsage) {
	for _, m := range kubeletUsage.FindAllStringSubmatch(message, -1) {
		used, err1 := model.ParseQuantity(m[2])
		request, err2 := model.ParseQuantity(m[3])
		if cmp.Or(err1, err2) == nil {
			usages = append(usages, containerUsage{m[1], used, request})
		}
	}
	return usages
}

func (c *departureCase) nodePressure(message string) report.Explanation {
	node, short := c.nodeName(), "a resource"
	if m := kubeletLowOn.FindStringSubmatch(message); m != nil {
		short = m[1]
	}
	e := report.Explain(report.CodeNodePressure, report.Confirmed, node+" was low on "+short, "The kubelet evicted the pod because %s was low on %s", node, short)
	if m := kubeletThreshold.FindStringSubmatch(message); m != nil && inspect.MentionsAny(short, "memory", "storage") {
		e.Message += fmt.Sprintf(" (%s left, threshold %s)", readableAmount(m[2]), readableAmount(m[1]))
	}
	e.Message += "."
	e.Cite(c.nodeEvent("EvictionThresholdMet"))
	e.Cite(c.nodeEvent("FreeDiskSpaceFailed", "ImageGCFailed"))
	c.noteFellowVictims(&e)
	if usages := usagesIn(message); len(usages) > 0 {
		top := slices.MaxFunc(usages, func(a, b containerUsage) int {
			return cmp.Compare(a.used.Value()-a.request.Value(), b.used.Value()-b.request.Value())
		})
		request := "a request of " + top.request.String()
		if top.request.IsZero() {
			request = "no request (0)"
		}
		e.Say("Container %s used %s against %s.", top.container, readableAmount(top.used.String()), request)
		if top.used.Value() >= negligibleUse {
			c.adviseOnUsage(&e, corev1.ResourceName(short), top)
			return e
		}
		e.Say("That is too little to be the cause, unless it grew in the seconds since the kubelet measured it: the pod may only have been first in line.")
	}
	e.Advise(fmt.Sprintf("Find what uses the node's %s: other pods, images, logs or system daemons. The kubelet evicts first the pods that use more than they request, by priority.", short), c.describeNode()...)
	return e
}

func (c *departureCase) adviseOnUsage(e *report.Explanation, name corev1.ResourceName, u containerUsage) {
	spec := inspect.ContainerNamed(c.Pod.Spec, u.container)
	if spec != nil && c.seen {
		if limit, ok := spec.Resources.Limits[name]; ok {
			e.Note("container %s has a limit of %s for %s", u.container, &limit, name)
		} else {
			e.Note("container %s has no %s limit", u.container, name)
		}
		if c.Pod.Spec.Requests.MilliCPU == 0 && c.Pod.Spec.Requests.Memory == 0 {
			e.Note("the pod requests no CPU or memory (BestEffort), so any use is above its request")
		}
	}
	want := patch.RoundBytes(u.used.Value())
	if name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage {
		return
	}
	// A request for most of a node would only turn the eviction into a Pending pod.
	if c.Node != nil && want.Value() > c.Node.Allocatable.Get(name)*3/4 {
		e.Advise(fmt.Sprintf("Container %s used most of the node's %s. Look for a leak, and set a limit so that it cannot starve its neighbours; if it needs that much, request it, on a larger node.", u.container, name))
		return
	}
	e.Fixes = append(e.Fixes, patch.Resize(c.s, c.Pod, u.container, name, want, resource.Quantity{},
		fmt.Sprintf("Request what container %s uses (%s), so that the scheduler leaves room and the kubelet evicts it last. If that use is a leak, set a limit instead.", u.container, &want), c.o))
}

func (c *departureCase) noteFellowVictims(e *report.Explanation) {
	others := 0
	for _, p := range c.s.PodsOn(c.Pod.NodeName) {
		if p.Reason == "Evicted" && p.Ref() != c.Pod.Ref() {
			others++
		}
	}
	if others > 0 {
		e.Note("the node has %s", words.Count(others, "other Evicted pod"))
	}
	if n := c.s.Node(c.Pod.NodeName); n != nil {
		for _, condition := range n.Conditions {
			if condition.Status == "True" && strings.HasSuffix(condition.Type, "Pressure") {
				e.Note("%s still has %s", n.Name, condition.Type)
			}
		}
	}
}

// readableAmount turns a kubelet's "47210644Ki" into "45.0Gi".
func readableAmount(text string) string {
	q, err := model.ParseQuantity(text)
	switch n := q.Value(); {
	case err != nil || len(text) <= len("1000Mi"):
		return text
	case n >= 1<<30:
		return fmt.Sprintf("%.1fGi", float64(n)/(1<<30))
	case n >= 1<<20:
		return fmt.Sprintf("%dMi", n>>20)
	}
	return text
}
