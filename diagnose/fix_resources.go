package diagnose

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/kube"
)

func (f schedShort) remedies(t *schedTrial, n *kube.Node) []fixEdit {
	if f.name == corev1.ResourcePods {
		return nil
	}
	if f.allocatable == 0 {
		return f.renamed(t, n)
	}
	demand := t.demand(f.name)
	if demand.meant > 0 {
		part := demand.parts[0]
		return []fixEdit{{
			what: fmt.Sprintf("correct the %s request%s from %s to %s", f.name, part.of(), schedAmount(f.name, part.amount), schedAmount(f.name, demand.meant)),
			cost: fixCostSlip,
			spec: fixSetRequest(part.container, f.name, demand.meant, t.unitSlip),
		}}
	}
	var edits []fixEdit
	for i, part := range demand.parts {
		amount := f.lowered(t, part)
		if amount <= 0 || i > 2 {
			continue
		}
		edit := fixEdit{
			what:    fmt.Sprintf("lower the %s request%s from %s to %s", f.name, part.of(), schedAmount(f.name, part.amount), schedAmount(f.name, amount)),
			caution: "Do so only if it needs no more; otherwise add capacity.",
			// The deeper the cut, the less likely the program can live with it.
			cost: fixCostModest + 1 + int(float64(fixCostDrastic-fixCostModest)*float64(part.amount-amount)/float64(part.amount)*0.5),
			spec: fixSetRequest(part.container, f.name, amount, nil),
		}
		edits = append(edits, edit)
	}
	return edits
}

func (p schedDemandPart) of() string {
	if p.container == "" {
		return " of the pod"
	}
	return " of container " + p.container
}

// lowered returns the largest round request for one part with which the pod
// fits, or 0. If no cut of that part is enough, the largest part is cut in
// proportion and the next round of the search goes on with the others.
func (f schedShort) lowered(t *schedTrial, part schedDemandPart) int64 {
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
	case f.name == "hugepages-1Gi", schedInBytes(f.name) && amount >= 8<<30:
		step = 1 << 30
	case schedInBytes(f.name):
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

// fixSetRequest sets one request. The limit follows where the API wants the two
// equal, or where slip finds the same mistake in it.
func fixSetRequest(container string, name corev1.ResourceName, amount int64, slip func(corev1.ResourceName, int64) int64) func(*corev1.PodSpec) []fixOp {
	quantity := func(v int64) resource.Quantity { return resource.MustParse(schedAmount(name, v)) }
	return func(spec *corev1.PodSpec) []fixOp {
		path, resources := "", spec.Resources
		if container != "" {
			var c *corev1.Container
			if path, c = schedContainer(spec, container); c == nil {
				return nil
			}
			resources = &c.Resources
		}
		if resources == nil {
			return nil
		}
		ops := fixSetQuantity(path+"/resources/requests", &resources.Requests, name, quantity(amount))
		limit, limited := resources.Limits[name]
		switch {
		case !limited:
		case name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage:
			ops = append(ops, fixSetQuantity(path+"/resources/limits", &resources.Limits, name, quantity(amount))...)
		case slip != nil && slip(name, schedValue(name, limit)) >= amount:
			ops = append(ops, fixSetQuantity(path+"/resources/limits", &resources.Limits, name, quantity(slip(name, schedValue(name, limit))))...)
		}
		return ops
	}
}

func fixSetQuantity(path string, list *corev1.ResourceList, name corev1.ResourceName, q resource.Quantity) []fixOp {
	if len(*list) == 0 {
		*list = corev1.ResourceList{name: q}
		return fixAdd(path, *list)
	}
	(*list)[name] = q
	return fixAdd(path+"/"+fixEscape(string(name)), q)
}

// renamed offers the resource that the node has under a name much like the one requested.
func (f schedShort) renamed(t *schedTrial, n *kube.Node) []fixEdit {
	if schedInBytes(f.name) || slices.ContainsFunc(t.nodes, func(n *kube.Node) bool { return n.Allocatable.Get(f.name) > 0 }) {
		return nil
	}
	for _, offered := range slices.Sorted(maps.Keys(n.Allocatable.Scalar)) {
		if !schedTypo(string(f.name), string(offered)) {
			continue
		}
		return []fixEdit{{what: fmt.Sprintf("request %s instead of %s", offered, f.name), cost: fixCostSlip, spec: func(spec *corev1.PodSpec) (ops []fixOp) {
			rename := func(path string, list corev1.ResourceList) {
				if q, ok := list[f.name]; ok {
					delete(list, f.name)
					list[offered] = q
					ops = append(ops, fixOp{Op: "move", From: path + fixEscape(string(f.name)), Path: path + fixEscape(string(offered))})
				}
			}
			for path, c := range schedContainers(spec) {
				rename(path+"/resources/requests/", c.Resources.Requests)
				rename(path+"/resources/limits/", c.Resources.Limits)
			}
			return ops
		}}}
	}
	return nil
}
