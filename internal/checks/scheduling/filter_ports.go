package scheduling

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// heldPort is a host port and the pod that holds it.
type heldPort struct {
	port corev1.ContainerPort
	pod  *kube.Pod
}

func hostPorts(p *kube.Pod, held []heldPort) []heldPort {
	add := func(c *corev1.Container) {
		for _, port := range c.Ports {
			if p.Spec.HostNetwork {
				port.HostPort = port.ContainerPort
			}
			if port.HostPort > 0 {
				port.Protocol, port.HostIP = cmp.Or(port.Protocol, corev1.ProtocolTCP), cmp.Or(port.HostIP, "0.0.0.0")
				held = append(held, heldPort{port, p})
			}
		}
	}
	for i := range p.Spec.InitContainers {
		if c := &p.Spec.InitContainers[i]; inspect.Sidecar(c) {
			add(c)
		}
	}
	for i := range p.Spec.Containers {
		add(&p.Spec.Containers[i])
	}
	return held
}

// portTaken is a host port that the pod wants and another pod holds.
type portTaken struct {
	port   corev1.ContainerPort
	holder *kube.Pod
}

func (t *trial) portFilter() filter {
	wanted := hostPorts(t.pod, nil)
	if len(wanted) == 0 {
		return nil
	}
	return func(n *kube.Node, d podDelta, out []failure) []failure {
		held, ok := t.ports[n.Name]
		if !ok {
			for p := range t.podsOn(n.Name) {
				held = hostPorts(p, held)
			}
			t.ports[n.Name] = held
		}
		for _, p := range d.added {
			held = hostPorts(p, slices.Clip(held))
		}
		for _, w := range wanted {
			for _, h := range held {
				sameAddress := w.port.HostIP == h.port.HostIP || w.port.HostIP == "0.0.0.0" || h.port.HostIP == "0.0.0.0"
				if sameAddress && w.port.HostPort == h.port.HostPort && w.port.Protocol == h.port.Protocol && !slices.Contains(d.removed, h.pod) {
					out = append(out, portTaken{w.port, h.pod})
					break
				}
			}
		}
		return out
	}
}

func (portTaken) reason() reason { return reasonPort }

func (portTaken) distance() int { return distanceCrowded }

func (f portTaken) alike() string { return fmt.Sprint(f.port.HostPort, "/", f.port.Protocol) }

func (f portTaken) describe(t *trial, n *kube.Node) string {
	text := fmt.Sprintf("hostPort %s is held on %s by %s", f.alike(), n.Name, t.podName(f.holder))
	if t.pod.Spec.HostNetwork {
		text += " (with hostNetwork, every containerPort is a host port)"
	}
	return text
}

func (f portTaken) details(t *trial, _ *kube.Node) []string {
	owner := t.s.TopOwner(f.holder)
	switch {
	case owner == t.s.TopOwner(t.subject):
		return []string{"The holder is a replica of the same workload: a hostPort allows one replica per node."}
	case owner.Kind != kube.KindPod && t.o.Sees(owner.Namespace):
		return []string{fmt.Sprintf("The holder of port %d belongs to %s.", f.port.HostPort, owner)}
	}
	return nil
}

func (f portTaken) remedies(t *trial, _ *kube.Node) []patch.Edit {
	if t.pod.Spec.HostNetwork {
		return nil
	}
	return []patch.Edit{{
		Verb: "drop", What: fmt.Sprintf("hostPort %d", f.port.HostPort),
		Kind: report.FixTradeOff, GivesUp: "The port on the node's address: its clients then need a Service.",
		Cost: patch.CostOverrides,
		Spec: func(spec *corev1.PodSpec) (ops []patch.Op) {
			for path, c := range inspect.Containers(spec) {
				for i := range c.Ports {
					if port := &c.Ports[i]; port.HostPort == f.port.HostPort && cmp.Or(port.Protocol, corev1.ProtocolTCP) == f.port.Protocol {
						port.HostPort = 0
						ops = append(ops, patch.Remove(fmt.Sprintf("%s/ports/%d/hostPort", path, i))...)
					}
				}
			}
			return ops
		},
	}}
}

// daemonPortAdvice is for a DaemonSet, which a new node does not help. Another DaemonSet would also bring back a holder that was stopped.
func (t *trial) daemonPortAdvice(f portTaken, own, other kube.Ref) string {
	otherPort := fmt.Sprintf("Give %s another port than %d", own, f.port.HostPort)
	if other.Kind != kube.KindDaemonSet || !t.o.Sees(other.Namespace) {
		return otherPort + ", or move " + t.podName(f.holder) + " off its node."
	}
	return otherPort + " or, if it does the same work as " + other.String() + ", keep only one of the two."
}
