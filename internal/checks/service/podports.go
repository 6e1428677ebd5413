package service

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

var (
	auxiliaryName = regexp.MustCompile(`metric|prom|health|probe|live|readiness|readyz|admin|manage|mgmt|debug|pprof|status|monitor|telemetry|exporter|jmx|webhook`)
	// tcpName is a port's name that tells its protocol.
	tcpName = regexp.MustCompile(`^(?:tcp|http|http2|grpc|web|ws|redis|mysql|postgres(?:ql)?|mongo(?:db)?|amqp)(?:$|-)`)
	// meshProxies have ports of their own, which no Service of the app is meant for.
	meshProxies = []string{"istio-proxy", "linkerd-proxy", "envoy-sidecar", "consul-dataplane", "kuma-sidecar", "daprd", "queue-proxy"}
)

// podPort is a port of which a pod's spec shows some sign.
type podPort struct {
	number   int32
	protocol corev1.Protocol
	name     string
	// declared is false for the ports of a mesh's proxy.
	declared, probed bool
	// setting says where the container's settings have the number.
	setting string
}

type podPorts []podPort

func portsOf(spec *kube.PodSpec) (ports podPorts) {
	var probed []intstr.IntOrString
	for _, c := range inspect.Containers(&spec.PodSpec) {
		for _, p := range c.Ports {
			ports = append(ports, podPort{number: p.ContainerPort, protocol: inspect.Protocol(p.Protocol), name: p.Name, declared: !slices.Contains(meshProxies, c.Name)})
		}
		for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
			switch {
			case probe == nil:
			case probe.HTTPGet != nil:
				probed = append(probed, probe.HTTPGet.Port)
			case probe.TCPSocket != nil:
				probed = append(probed, probe.TCPSocket.Port)
			case probe.GRPC != nil:
				probed = append(probed, intstr.FromInt32(probe.GRPC.Port))
			}
		}
	}
	for _, target := range probed {
		if i := slices.IndexFunc(ports, func(p podPort) bool { return p.is(target) && p.protocol == corev1.ProtocolTCP }); i >= 0 {
			ports[i].probed = true
		} else if target.Type == intstr.Int {
			ports = append(ports, podPort{number: target.IntVal, protocol: corev1.ProtocolTCP, probed: true})
		}
	}
	for _, a := range spec.Addresses {
		if a.Host != "" {
			continue
		}
		setting := "the arguments of container " + a.Container
		if a.Variable != "" {
			setting = "the variable " + a.Variable
		}
		if i := slices.IndexFunc(ports, func(p podPort) bool { return p.number == a.Port }); i >= 0 {
			ports[i].setting = setting
		} else {
			ports = append(ports, podPort{number: a.Port, setting: setting})
		}
	}
	return ports
}

func (p podPort) is(target intstr.IntOrString) bool {
	if target.Type == intstr.String {
		return p.name == target.StrVal
	}
	return p.number == target.IntVal
}

// takes reports whether a Service's port leads here. A setting gives no protocol.
func (p podPort) takes(port corev1.ServicePort) bool {
	return p.is(inspect.TargetPort(port)) && (p.protocol == "" || p.protocol == inspect.Protocol(port.Protocol))
}

func (ports podPorts) serve(port corev1.ServicePort) bool {
	return slices.ContainsFunc(ports, func(p podPort) bool { return p.takes(port) })
}

func (ports podPorts) find(target intstr.IntOrString) (podPort, bool) {
	if i := slices.IndexFunc(ports, func(p podPort) bool { return p.is(target) }); i >= 0 {
		return ports[i], true
	}
	return podPort{}, false
}

// free lists the declared ports that a Service could be meant for, and does not lead to.
func (ports podPorts) free(service *corev1.Service, protocol corev1.Protocol) podPorts {
	return slices.DeleteFunc(slices.Clone(ports), func(p podPort) bool {
		wanted := slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Name == p.name })
		return !p.declared || p.protocol != protocol || auxiliaryName.MatchString(p.name) && !wanted || slices.ContainsFunc(service.Spec.Ports, p.takes)
	})
}

func declaresTarget(service *corev1.Service, spec *kube.PodSpec) bool {
	return slices.ContainsFunc(service.Spec.Ports, portsOf(spec).serve)
}

func hasPort(service *corev1.Service, number int32) bool {
	return slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == number })
}
