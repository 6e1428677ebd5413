package service

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// The details of CodePort.
const (
	DetailPortName   report.Detail = "port-name"
	DetailPortNumber report.Detail = "port-number"
	DetailProtocol   report.Detail = "protocol"
)

// portCase is one port of a Service, beside what its pods show.
type portCase struct {
	*survey
	service *corev1.Service
	index   int
	corev1.ServicePort
	pod   *kube.Pod
	owner kube.Ref
	ports podPorts
}

// judgePort explains a port that leads to none of the pods, or returns nil. The clients of a headless Service choose their port themselves.
func (v *survey) judgePort(service *corev1.Service, index int, pods []*kube.Pod) *verdict {
	port := service.Spec.Ports[index]
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		return nil
	}
	sample, seen := pods[0], map[*kube.PodSpec]bool{}
	for _, p := range pods {
		if !seen[p.Spec] && portsOf(p.Spec).serve(port) {
			return nil
		}
		if seen[p.Spec] = true; p.Ready() && !sample.Ready() {
			sample = p
		}
	}
	c := portCase{survey: v, service: service, index: index, ServicePort: port, pod: sample, owner: v.s.TopOwner(sample), ports: portsOf(sample.Spec)}
	c.TargetPort, c.Protocol = inspect.TargetPort(port), inspect.Protocol(port.Protocol)
	found := c.wrongProtocol()
	switch {
	case found != nil:
	case c.TargetPort.Type == intstr.String:
		found = c.wrongName()
	default:
		found = c.wrongNumber()
	}
	if found == nil {
		return nil
	}
	if found.workload = c.owner; found.harm > doubt {
		v.addCallers(found, service, c.portCallers())
	}
	if !sample.Ready() {
		found.harm = min(found.harm, latent)
	}
	return found
}

func (c *portCase) portCallers() []caller {
	return slices.DeleteFunc(c.othersCalling(c.service, c.owner), func(by caller) bool {
		return !by.uses(c.ServicePort) && (by.port != 0 || by.portName != "" || len(c.service.Spec.Ports) > 1)
	})
}

func (c *portCase) pods() string { return fmt.Sprintf("the pods of %s %s", c.owner.Kind, c.owner.Name) }

// set is the fix that changes a field of the port. It fails if the ports have been reordered since.
func (c *portCase) set(field string, value intstr.IntOrString) []report.Fix {
	base := fmt.Sprint("/spec/ports/", c.index)
	ops := append([]patch.Op{{Op: "test", Path: base + "/port", Value: patch.JSON(c.Port)}}, patch.Add(base+"/"+field, value)...)
	return []report.Fix{patch.On(c.s, refOf(c.service), c.o).Patch(fmt.Sprintf("Set the %s of port %d to %s.", field, c.Port, value.String()), ops)}
}

// wrongProtocol finds a target that the pods have for another protocol.
func (c *portCase) wrongProtocol() *verdict {
	other, ok := c.ports.find(c.TargetPort)
	if !ok || other.protocol == c.Protocol {
		return nil
	}
	paired := slices.ContainsFunc(c.service.Spec.Ports, func(p corev1.ServicePort) bool {
		return inspect.TargetPort(p) == c.TargetPort && inspect.Protocol(p.Protocol) == other.protocol
	})
	// A container's port is TCP unless it says otherwise, and many that take UDP do not say so.
	unsaid := c.TargetPort.Type == intstr.Int && other.protocol == corev1.ProtocolTCP && !tcpName.MatchString(c.Name) && !tcpName.MatchString(other.name)
	if paired || unsaid && (!other.probed || c.otherServiceTakes(other)) {
		return nil
	}
	found := newVerdict(hurts, CodePort, report.Inferred,
		fmt.Sprintf("its port %d has the protocol %s, but %s take %s on port %d", c.Port, c.Protocol, c.pods(), other.protocol, other.number))
	found.Detail, found.Fixes = DetailProtocol, c.set("protocol", intstr.FromString(string(other.protocol)))
	if c.TargetPort.Type == intstr.String {
		found.Confidence = report.Confirmed
	}
	c.noteEvidence(found, other)
	return found
}

// wrongName explains a name that no pod has. Such a port gets no endpoints, whatever the pods listen on.
func (c *portCase) wrongName() *verdict {
	name := c.TargetPort.StrVal
	found := newVerdict(doubt, CodePort, report.Confirmed, fmt.Sprintf("its port %d has the targetPort %s, but %s have no port of that name", c.Port, name, c.pods()))
	found.Detail = DetailPortName
	free := c.ports.free(c.service, c.Protocol)
	meant := slices.IndexFunc(free, func(p podPort) bool {
		return typo.Of(name, p.name) || p.number == c.Port || p.name != "" && p.name == c.Name
	})
	if meant < 0 && len(free) == 1 && !c.auxiliary() {
		meant = 0
	}
	switch {
	case len(c.portCallers()) > 0, !c.auxiliary() && (c.nothingServed() || meant >= 0):
		found.harm = hurts
	case c.nothingServed():
		found.harm = latent
	}
	if meant < 0 {
		found.Advise(fmt.Sprintf("Name the container's port %s, or set the targetPort to the number that the program listens on.", name))
		return found
	}
	to := intstr.FromInt32(free[meant].number)
	if free[meant].name != "" {
		to = intstr.FromString(free[meant].name)
		found.Say("They have %s (%d).", to.StrVal, free[meant].number)
	}
	found.Fixes = c.set("targetPort", to)
	found.Fixes[0].Checked = true
	return found
}

// wrongNumber finds a number that the pods show no sign of, while they show another that the Service leaves out.
// Declared ports are only a note, so a program may listen on more, and its note may be wrong.
func (c *portCase) wrongNumber() *verdict {
	free := c.ports.free(c.service, c.Protocol)
	if _, otherProtocol := c.ports.find(c.TargetPort); otherProtocol || len(free) == 0 {
		return nil
	}
	at := slices.IndexFunc(free, func(p podPort) bool { return p.number == c.Port || p.name != "" && p.name == c.Name })
	alike := at >= 0
	if !alike && (c.auxiliary() || !c.nothingServed()) {
		return nil
	}
	if !alike {
		at = max(0, slices.IndexFunc(free, func(p podPort) bool { return p.probed }))
	}
	meant := free[at]
	var numbers []string
	for _, p := range free {
		numbers = append(numbers, fmt.Sprint(p.number))
	}
	listens, has := meant.probed && c.pod.Ready() || meant.setting != "", "declare port "+words.List(numbers, 4)
	if listens {
		has = fmt.Sprint("listen on port ", meant.number)
	}
	found := newVerdict(doubt, CodePort, report.Inferred, fmt.Sprintf("its port %d has the targetPort %d, but %s %s", c.Port, c.TargetPort.IntVal, c.pods(), has))
	found.Detail, found.Fixes = DetailPortNumber, c.set("targetPort", intstr.FromInt32(meant.number))
	found.Say("Nothing in their spec has port %d.", c.TargetPort.IntVal)
	c.noteEvidence(found, meant)
	// Port 80 is what a template declares when nobody has changed it.
	if alike && (listens || meant.number != 80) || c.twinTakes(meant) || listens && (sameName(c.service.Name, c.owner.Name) || !c.otherServiceTakes(meant)) {
		found.harm = hurts
	}
	return found
}

func (c *portCase) noteEvidence(found *verdict, p podPort) {
	if p.probed {
		found.Note("the kubelet probes port %d, over TCP", p.number)
	}
	if p.setting != "" {
		found.Note("port %d is in %s", p.number, p.setting)
	}
}

// auxiliary reports a port or a Service that is for a side job, and often leads to a port that is undeclared or switched off.
func (c *portCase) auxiliary() bool {
	return auxiliaryName.MatchString(cmp.Or(c.Name, c.TargetPort.StrVal)) ||
		!sameName(c.service.Name, c.owner.Name) && auxiliaryName.MatchString(strings.TrimPrefix(c.service.Name, c.owner.Name))
}

func (c *portCase) nothingServed() bool {
	return !slices.ContainsFunc(c.service.Spec.Ports, c.ports.serve)
}

func (c *portCase) otherServiceTakes(p podPort) bool { return c.otherService(p.takes) }

// twinTakes reports another Service of the same pods that leads from the same port to p, while this one is the app's own or its way in.
func (c *portCase) twinTakes(p podPort) bool {
	wayIn := p.probed && (c.service.Spec.Type == corev1.ServiceTypeLoadBalancer || c.service.Spec.Type == corev1.ServiceTypeNodePort)
	return (wayIn || sameName(c.service.Name, c.owner.Name)) && c.otherService(func(port corev1.ServicePort) bool { return port.Port == c.Port && p.takes(port) })
}

func (c *portCase) otherService(has func(corev1.ServicePort) bool) bool {
	return slices.ContainsFunc(c.servicesIn(c.service.Namespace), func(other *corev1.Service) bool {
		return other != c.service && other.Spec.ClusterIP != corev1.ClusterIPNone && matches(other.Spec.Selector, c.pod.Labels) && slices.ContainsFunc(other.Spec.Ports, has)
	})
}
