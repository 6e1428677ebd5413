package inspect

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Protocol fills in the default, which a manifest may leave out.
func Protocol(p corev1.Protocol) corev1.Protocol { return cmp.Or(p, corev1.ProtocolTCP) }

// TargetPort is where a Service's port leads: by default, to its own number.
func TargetPort(port corev1.ServicePort) intstr.IntOrString {
	if port.TargetPort.IntVal == 0 && port.TargetPort.StrVal == "" {
		return intstr.FromInt32(port.Port)
	}
	return port.TargetPort
}
