package scheduling

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

func (f insufficient) remedies(t *trial, n *kube.Node) []patch.Edit {
	if f.name == corev1.ResourcePods {
		return nil
	}
	if f.allocatable == 0 {
		return f.renamed(t, n)
	}
	demand := t.demand(f.name)
	if demand.meant > 0 {
		part := demand.parts[0]
		return []patch.Edit{{
			Verb: "correct", What: fmt.Sprintf("the %s request%s from %s to %s", f.name, part.of(), amountText(f.name, part.amount), amountText(f.name, demand.meant)),
			Kind: report.FixCorrect, Cost: patch.CostTypo,
			Spec: setRequest(part.container, f.name, demand.meant, t.inSmallerUnit),
		}}
	}
	var edits []patch.Edit
	for i, part := range demand.parts {
		amount := f.lowered(t, part)
		if amount <= 0 || i > 2 {
			continue
		}
		edit := patch.Edit{
			Verb: "lower", What: fmt.Sprintf("the %s request%s from %s to %s", f.name, part.of(), amountText(f.name, part.amount), amountText(f.name, amount)),
			Kind: report.FixTradeOff, GivesUp: fmt.Sprintf("Some of the %s that is reserved for it, so do this only if it needs no more.", f.name),
			// The deeper the cut, the less likely the program can live with it.
			Cost: patch.CostModest + 1 + int(float64(patch.CostDrastic-patch.CostModest)*float64(part.amount-amount)/float64(part.amount)*0.5),
			Spec: setRequest(part.container, f.name, amount, nil),
		}
		edits = append(edits, edit)
	}
	return edits
}

func (p demandPart) of() string {
	if p.container == "" {
		return " of the pod"
	}
	return " of container " + p.container
}

// lowered returns the largest round request for one part with which the pod
// fits, or 0. If no cut of that part is enough, the largest part is cut in
// proportion and the next round of the search goes on with the others.
func (f insufficient) lowered(t *trial, part demandPart) int64 {
	amount := part.amount - (f.want - f.free())
	if part.role == "init container " {
		// It counts with the sidecars started before it, and not with the other containers.
		alone := t.pod.Spec.DeepCopy()
		at := slices.IndexFunc(alone.InitContainers, func(c corev1.Container) bool { return c.Name == part.container })
		alone.Containers = nil
		alone.InitContainers = slices.DeleteFunc(alone.InitContainers[:at+1], func(c corev1.Container) bool { return c.RestartPolicy == nil && c.Name != part.container })
		over := kube.NewPodSpec(alone).Requests.Get(f.name) - f.free()
		if over <= 0 {
			return 0
		}
		amount = part.amount - over
	}
	if parts := t.demand(f.name).parts; amount < part.amount/10 && len(parts) > 1 && part == parts[0] {
		amount = int64(float64(part.amount) * float64(f.free()) / float64(f.want))
	}
	step := int64(1)
	switch {
	case f.name == corev1.ResourceCPU && amount >= 500:
		step = 100
	case f.name == corev1.ResourceCPU:
		step = 10
	case f.name == "hugepages-1Gi", inBytes(f.name) && amount >= 8<<30:
		step = 1 << 30
	case inBytes(f.name):
		step = 32 << 20
	}
	amount -= amount % step
	// A pod-level request may not be less than the containers' own.
	if part.container == "" {
		spec := t.pod.Spec.PodSpec
		spec.Resources, spec.Overhead = nil, nil
		if amount < kube.NewPodSpec(&spec).Requests.Get(f.name) {
			return 0
		}
	}
	return amount
}

// setRequest sets one request. The limit follows where the API wants the two
// equal, or where corrected finds the same mistake in it.
func setRequest(container string, name corev1.ResourceName, amount int64, corrected func(corev1.ResourceName, int64) int64) func(*corev1.PodSpec) []patch.Op {
	quantity := func(v int64) resource.Quantity { return resource.MustParse(amountText(name, v)) }
	return func(spec *corev1.PodSpec) []patch.Op {
		path, resources := "", spec.Resources
		if container != "" {
			var c *corev1.Container
			if path, c = inspect.ContainerAt(spec, container); c == nil {
				return nil
			}
			resources = &c.Resources
		}
		if resources == nil {
			return nil
		}
		ops := setQuantity(path+"/resources/requests", &resources.Requests, name, quantity(amount))
		limit, limited := resources.Limits[name]
		switch {
		case !limited:
		case name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage:
			ops = append(ops, setQuantity(path+"/resources/limits", &resources.Limits, name, quantity(amount))...)
		case corrected != nil && corrected(name, amountOf(name, limit)) >= amount:
			ops = append(ops, setQuantity(path+"/resources/limits", &resources.Limits, name, quantity(corrected(name, amountOf(name, limit))))...)
		}
		return ops
	}
}

func setQuantity(path string, list *corev1.ResourceList, name corev1.ResourceName, q resource.Quantity) []patch.Op {
	if len(*list) == 0 {
		*list = corev1.ResourceList{name: q}
		return patch.Add(path, *list)
	}
	(*list)[name] = q
	return patch.Add(path+"/"+patch.Escape(string(name)), q)
}

// renamed offers the resource that the node has under a name much like the one requested.
func (f insufficient) renamed(t *trial, n *kube.Node) []patch.Edit {
	if inBytes(f.name) || slices.ContainsFunc(t.nodes, func(n *kube.Node) bool { return n.Allocatable.Get(f.name) > 0 }) {
		return nil
	}
	for _, offered := range slices.Sorted(maps.Keys(n.Allocatable.Scalar)) {
		if !typo.Of(string(f.name), string(offered)) {
			continue
		}
		return []patch.Edit{{Verb: "request", What: fmt.Sprintf("%s instead of %s", offered, f.name), Kind: report.FixCorrect, Cost: patch.CostTypo, Spec: func(spec *corev1.PodSpec) (ops []patch.Op) {
			rename := func(path string, list corev1.ResourceList) {
				if q, ok := list[f.name]; ok {
					delete(list, f.name)
					list[offered] = q
					ops = append(ops, patch.Op{Op: "move", From: path + patch.Escape(string(f.name)), Path: path + patch.Escape(string(offered))})
				}
			}
			for path, c := range inspect.Containers(spec) {
				rename(path+"/resources/requests/", c.Resources.Requests)
				rename(path+"/resources/limits/", c.Resources.Limits)
			}
			return ops
		}}}
	}
	return nil
}
