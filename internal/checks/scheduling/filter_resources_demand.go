package scheduling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// resourceDemand says how a pod's request for one resource comes about.
type resourceDemand struct {
	// parts are the requests made, the largest first.
	parts []demandPart
	// note follows the total in a message: its parts, or a suspected wrong unit.
	note string
	// meant is what the largest part probably should have been, or 0.
	meant int64
}

// demandPart is the request of one container or, with no name, of the pod as a whole.
type demandPart struct {
	container string
	// role is "init container ", "sidecar " or "".
	role   string
	amount int64
}

func amountOf(name corev1.ResourceName, q resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return q.MilliValue()
	}
	return q.Value()
}

func (t *trial) demand(name corev1.ResourceName) *resourceDemand {
	if d := t.demands[name]; d != nil {
		return d
	}
	d := &resourceDemand{parts: demandParts(&t.pod.Spec.PodSpec, name)}
	if t.demands == nil {
		t.demands = map[corev1.ResourceName]*resourceDemand{}
	}
	t.demands[name] = d
	if len(d.parts) == 0 {
		return d
	}
	var notes []string
	top, overhead := d.parts[0], amountOf(name, t.pod.Spec.Overhead[name])
	switch {
	case top.container == "":
		notes = append(notes, "set for the whole pod in spec.resources")
	case top.role == "init container " && top.amount+overhead == t.pod.Spec.Requests.Get(name):
		notes = append(notes, "for init container "+top.container+", which counts although it runs only at the start")
	case len(d.parts) > 1:
		var parts []string
		for _, p := range d.parts {
			parts = append(parts, p.role+p.container+" "+amountText(name, p.amount))
		}
		notes = append(notes, words.List(parts, 3))
	}
	if overhead > 0 {
		notes = append(notes, "with "+amountText(name, overhead)+" of RuntimeClass overhead")
	}
	if d.meant = t.inSmallerUnit(name, top.amount); d.meant > 0 {
		unit := ""
		if name == corev1.ResourceCPU {
			unit = " whole cores"
		}
		notes = append(notes, fmt.Sprintf("%s%s is more than any node has: probably %s was meant", amountText(name, top.amount), unit, amountText(name, d.meant)))
	}
	if len(notes) > 0 {
		d.note = " (" + strings.Join(notes, "; ") + ")"
	}
	return d
}

func demandParts(spec *corev1.PodSpec, name corev1.ResourceName) []demandPart {
	if spec.Resources != nil {
		if q, ok := spec.Resources.Requests[name]; ok {
			return []demandPart{{amount: amountOf(name, q)}}
		}
	}
	var parts []demandPart
	for path, c := range inspect.Containers(spec) {
		part := demandPart{container: c.Name, amount: amountOf(name, c.Resources.Requests[name])}
		if inspect.Sidecar(c) {
			part.role = "sidecar "
		} else if strings.HasPrefix(path, "/init") {
			part.role = "init container "
		}
		if part.amount > 0 {
			parts = append(parts, part)
		}
	}
	slices.SortStableFunc(parts, func(a, b demandPart) int { return cmp.Compare(b.amount, a.amount) })
	return parts
}

// inSmallerUnit returns what an amount would be with the next smaller unit, if it
// is far beyond every node as it stands: cpu 100 for 100m, 512Gi for 512Mi.
func (t *trial) inSmallerUnit(name corev1.ResourceName, amount int64) int64 {
	var largest int64
	for _, n := range t.nodes {
		largest = max(largest, n.Allocatable.Get(name))
	}
	switch {
	case amount <= largest, t.proven():
	case name == corev1.ResourceCPU && amount%1000 == 0 && amount >= 50_000 && (amount%50_000 == 0 || amount > 16*largest):
		return amount / 1000
	case name == corev1.ResourceMemory && amount%(1<<30) == 0 && amount >= 100<<30 && amount > 4*largest && !t.largerNodesExist():
		return amount >> 10
	}
	return 0
}

// requestOrigin points out requests that the template does not show.
func (t *trial) requestOrigin(name corev1.ResourceName) []string {
	if t.subject.Owner == nil {
		return nil
	}
	owner := t.s.Workload(kube.Ref{Kind: t.subject.Owner.Kind, Namespace: t.subject.Namespace, Name: t.subject.Owner.Name})
	if owner == nil || owner.Template.Spec == nil || owner.Kind != kube.KindReplicaSet && inspect.Outdated(t.s, t.subject, owner) {
		return nil
	}
	var lines []string
	for _, part := range t.demand(name).parts {
		if part.container == "" || len(lines) == 2 {
			break
		}
		_, c := inspect.ContainerAt(&owner.Template.Spec.PodSpec, part.container)
		if c == nil {
			lines = append(lines, fmt.Sprintf("Container %s is not in the template: an admission webhook injects it, and its request is set in that injector.", part.container))
		} else if _, ok := c.Resources.Requests[name]; ok {
			continue
		} else if _, ok := c.Resources.Limits[name]; !ok {
			lines = append(lines, fmt.Sprintf("The template sets no %s request for %s: a LimitRange or an admission webhook did.", name, c.Name))
		} else if !strings.Contains(string(name), "/") {
			lines = append(lines, fmt.Sprintf("The template sets only a %s limit for %s, so the request defaults to that limit.", name, c.Name))
		}
	}
	return lines
}
