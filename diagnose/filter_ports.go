package diagnose

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// schedHeldPort is a host port and the pod that holds it.
type schedHeldPort struct {
	port corev1.ContainerPort
	pod  *kube.Pod
}

// schedContainers yields a spec's containers, init containers first, each with its JSON path.
func schedContainers(spec *corev1.PodSpec) iter.Seq2[string, *corev1.Container] {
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

func schedSidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func schedHostPorts(p *kube.Pod, held []schedHeldPort) []schedHeldPort {
	add := func(c *corev1.Container) {
		for _, port := range c.Ports {
			if p.Spec.HostNetwork {
				port.HostPort = port.ContainerPort
			}
			if port.HostPort > 0 {
				port.Protocol, port.HostIP = cmp.Or(port.Protocol, corev1.ProtocolTCP), cmp.Or(port.HostIP, "0.0.0.0")
				held = append(held, schedHeldPort{port, p})
			}
		}
	}
	for i := range p.Spec.InitContainers {
		if c := &p.Spec.InitContainers[i]; schedSidecar(c) {
			add(c)
		}
	}
	for i := range p.Spec.Containers {
		add(&p.Spec.Containers[i])
	}
	return held
}

// schedPortTaken is a host port that the pod wants and another pod holds.
type schedPortTaken struct {
	port   corev1.ContainerPort
	holder *kube.Pod
}

func (t *schedTrial) portFilter() schedFilter {
	wanted := schedHostPorts(t.pod, nil)
	if len(wanted) == 0 {
		return nil
	}
	return func(n *kube.Node, d schedDelta, out []schedFailure) []schedFailure {
		held, ok := t.ports[n.Name]
		if !ok {
			for p := range t.tenants(n.Name) {
				held = schedHostPorts(p, held)
			}
			t.ports[n.Name] = held
		}
		for _, p := range d.added {
			held = schedHostPorts(p, slices.Clip(held))
		}
		for _, w := range wanted {
			for _, h := range held {
				sameAddress := w.port.HostIP == h.port.HostIP || w.port.HostIP == "0.0.0.0" || h.port.HostIP == "0.0.0.0"
				if sameAddress && w.port.HostPort == h.port.HostPort && w.port.Protocol == h.port.Protocol && !slices.Contains(d.removed, h.pod) {
					out = append(out, schedPortTaken{w.port, h.pod})
					break
				}
			}
		}
		return out
	}
}

func (schedPortTaken) reason() schedReason { return schedReasonPort }
func (schedPortTaken) distance() int       { return schedCrowded }
func (f schedPortTaken) alike() string     { return fmt.Sprint(f.port.HostPort, "/", f.port.Protocol) }

func (f schedPortTaken) describe(t *schedTrial, n *kube.Node) string {
	text := fmt.Sprintf("hostPort %s is held on %s by %s", f.alike(), n.Name, t.podName(f.holder))
	if t.pod.Spec.HostNetwork {
		text += " (with hostNetwork, every containerPort is a host port)"
	}
	return text
}

func (f schedPortTaken) details(t *schedTrial, _ *kube.Node) []string {
	owner := t.s.TopOwner(f.holder)
	switch {
	case owner == t.s.TopOwner(t.subject):
		return []string{"The holder is a replica of the same workload: a hostPort allows one replica per node."}
	case owner.Kind != kube.KindPod && t.o.Sees(owner.Namespace):
		return []string{fmt.Sprintf("The holder of port %d belongs to %s.", f.port.HostPort, owner)}
	}
	return nil
}

func (f schedPortTaken) remedies(t *schedTrial, _ *kube.Node) []fixEdit {
	if t.pod.Spec.HostNetwork {
		return nil
	}
	return []fixEdit{{
		what:    fmt.Sprintf("drop hostPort %d", f.port.HostPort),
		caution: "Clients that use the node's address then need a Service.",
		cost:    fixCostOverrides,
		spec: func(spec *corev1.PodSpec) (ops []fixOp) {
			for path, c := range schedContainers(spec) {
				for i := range c.Ports {
					if port := &c.Ports[i]; port.HostPort == f.port.HostPort && cmp.Or(port.Protocol, corev1.ProtocolTCP) == f.port.Protocol {
						port.HostPort = 0
						ops = append(ops, fixRemove(fmt.Sprintf("%s/ports/%d/hostPort", path, i))...)
					}
				}
			}
			return ops
		},
	}}
}
