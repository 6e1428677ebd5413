package logged

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

func declares(c *corev1.Container, port int32) bool {
	return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
}

// neighbourOn returns another container of the pod that declares the port and keeps running, or nil.
func (r *reading) neighbourOn(port int32) *corev1.Container {
	for _, c := range inspect.Containers(&r.Pod.Spec.PodSpec) {
		if c.Name != r.Status.Name && declares(c, port) && !r.runsOnce(c) {
			return c
		}
	}
	return nil
}

// initIndex is the container's place among the init containers, or -1.
func (r *reading) initIndex(c *corev1.Container) int {
	return slices.IndexFunc(r.Pod.Spec.InitContainers, func(other corev1.Container) bool { return other.Name == c.Name })
}

func (r *reading) runsOnce(c *corev1.Container) bool {
	return r.initIndex(c) >= 0 && !inspect.Sidecar(c)
}

func (r *reading) portName() string {
	if r.cause.Port == 0 {
		return "its port"
	}
	return fmt.Sprint("port ", r.cause.Port)
}

func (r *reading) portInUse() *report.Explanation {
	e := r.finds("finds %s in use", r.portName())
	if other := r.neighbourOn(r.cause.Port); other != nil {
		e.Brief += ", and container " + other.Name + " declares that port"
		e.Say("The containers of a pod share their ports.")
		return e.Advise(fmt.Sprintf("Make %s or container %s listen on another port.", r.Title, other.Name))
	}
	if !r.Pod.Spec.HostNetwork {
		if len(r.Pod.Spec.Containers) > 1 || slices.ContainsFunc(r.Pod.Spec.InitContainers, func(c corev1.Container) bool { return inspect.Sidecar(&c) }) {
			e.Say("The containers of a pod share their ports, declared or not.")
			return e.Advise("Find which other container of the pod listens there, and move one of the two.")
		}
		e.Say("No other container shares its network, so it opens the port twice.")
		return e.Advise("Look for two listeners with one port in its settings, or for a command that starts the server twice.")
	}
	e.Brief += " on the host network of " + r.Pod.NodeName
	holder := "a process of the node, or another pod on its network,"
	for _, p := range inspect.LivePods(r.s.PodsOn(r.Pod.NodeName)) {
		if p.Ref() != r.Pod.Ref() && p.Spec.HostNetwork && slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool { return declares(&c, r.cause.Port) }) {
			holder, e.Culprit = r.o.Name(p.Ref()), r.o.Blame(r.s.TopOwner(p))
		}
	}
	e.Say("With hostNetwork it shares the node's ports, and %s holds this one.", holder)
	return e.Advise("Move one of the two to another port, or keep them on different nodes.")
}

func (r *reading) portDenied() *report.Explanation {
	e := r.finds("may not listen on %s", r.portName())
	if r.cause.Port >= 1024 {
		return e.Advise("Check the node's security policy, such as SELinux or AppArmor: a port from 1024 needs no privilege.")
	}
	e.Say("A port below 1024 needs root, or the capability NET_BIND_SERVICE.")
	return e.Advise("Make it listen on a port from 1024, and point its probes and its Service's targetPort there.")
}

// refusedPorts lists the ports that the kubelet probes at the pod's IP, unless an event shows that the program answered.
func (r *reading) refusedPorts() (ports []int32) {
	if r.Status.Ready || slices.ContainsFunc(inspect.PodEvents(r.s, r.Pod, "Unhealthy"), func(e *kube.Event) bool {
		return strings.HasSuffix(e.FieldPath, "{"+r.Status.Name+"}") && inspect.MentionsAny(e.Message, "statuscode", "awaiting headers", "HTTP response", "service unhealthy")
	}) {
		return nil
	}
	for _, p := range []*corev1.Probe{r.spec.StartupProbe, r.spec.LivenessProbe, r.spec.ReadinessProbe} {
		switch {
		case p == nil:
		case p.HTTPGet != nil && p.HTTPGet.Host == "":
			ports = append(ports, r.portNumber(p.HTTPGet.Port))
		case p.TCPSocket != nil && p.TCPSocket.Host == "":
			ports = append(ports, r.portNumber(p.TCPSocket.Port))
		case p.GRPC != nil:
			ports = append(ports, p.GRPC.Port)
		}
	}
	return ports
}

func (r *reading) portNumber(port intstr.IntOrString) int32 {
	for _, declared := range r.spec.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			return declared.ContainerPort
		}
	}
	return port.IntVal
}

func (r *reading) loopback() *report.Explanation {
	// A replica that passes the same probe does listen on its pod's IP.
	sameSettings := func(p *kube.Pod) bool { return p.Spec.Dropped[r.Status.Name] == r.Pod.Spec.Dropped[r.Status.Name] }
	if !r.cause.Sure && r.spec.ReadinessProbe != nil && slices.ContainsFunc(r.workingReplicas(), sameSettings) {
		return nil
	}
	e := r.finds("listens on port %d of the loopback address (127.0.0.1) only", r.cause.Port)
	e.Say("The kubelet and Services connect to the pod's IP, so more time will not help.")
	return e.Advise(fmt.Sprintf("Make the program listen on 0.0.0.0:%d.", r.cause.Port))
}
