package startup

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// The finer kinds of admission-rejected that come from the pod's spec.
const (
	detailForbiddenSysctl report.Detail = "forbidden-sysctl"
	detailUnsupportedSpec report.Detail = "unsupported-spec"
)

const reasonSysctl = "SysctlForbidden"

// unsupported has the other reasons for which a kubelet refuses a spec.
var unsupported = map[string]struct{ cause, advice string }{
	"AppArmor":                             {"it asks for an AppArmor profile that the node cannot enforce", "Load the profile on the nodes and send the pod to those, or remove it from the pod."},
	"PodOSNotSupported":                    {"its spec.os is not the node's operating system", "Give the pod a nodeSelector for kubernetes.io/os: the scheduler does not read spec.os."},
	"PodOSSelectorNodeLabelDoesNotMatch":   {"its label kubernetes.io/os is not the node's operating system", "Correct that label of the pod, or give the pod a nodeSelector for kubernetes.io/os."},
	"SMTAlignmentError":                    {"its CPU request is not a number of whole cores that the node has free", "Request a multiple of the node's threads per core."},
	"InitContainerRestartPolicyForbidden":  {"it has a sidecar, which this kubelet does not support", "Move the sidecar from initContainers to containers, or upgrade the node."},
	"SupplementalGroupsPolicyNotSupported": {"it sets supplementalGroupsPolicy, which the node's runtime does not support", "Remove supplementalGroupsPolicy, or upgrade the node's runtime."},
	"PodLevelResourcesNotSupported":        {"it sets spec.resources, which the node does not support", "Set the resources on its containers instead."},
}

// RefusesSpec reports whether a kubelet's reason for refusing a pod lies in the pod's spec.
func RefusesSpec(reason string) bool {
	_, ok := unsupported[reason]
	return ok || reason == reasonSysctl
}

var (
	sysctlName = regexp.MustCompile(`sysctl:? "([^"]+)"`)
	// namespacedSysctl matches those that the kernel keeps per pod. No kubelet can allow any other.
	namespacedSysctl = regexp.MustCompile(`^(?:kernel[./](?:shm|msg|sem)|fs[./]mqueue[./]|net[./])`)
)

// RefusedSpec explains, in a clause, a reason for which RefusesSpec holds.
func RefusedSpec(s *kube.Snapshot, p *kube.Pod, reason, message string, o report.Options) *report.Explanation {
	if known, ok := unsupported[reason]; ok {
		f := report.Because(report.CodeAdmissionRejected, "%s", known.cause)
		f.Detail = detailUnsupportedSpec
		return f.Advise(known.advice)
	}
	f := report.Because(report.CodeAdmissionRejected, "it sets a sysctl that the kubelet forbids")
	f.Detail = detailForbiddenSysctl
	m := sysctlName.FindStringSubmatch(message)
	if m == nil {
		return f.Advise("Remove it from securityContext.sysctls, or allow it in the kubelet's allowedUnsafeSysctls.")
	}
	name := m[1]
	f.Message = "it sets the sysctl " + name + ", which the kubelet forbids"
	switch {
	case strings.Contains(message, "with host"):
		f.Message += " in a pod that shares the host's network or IPC"
	case namespacedSysctl.MatchString(name):
		f.Advise("If the program needs it, add " + name + " to allowedUnsafeSysctls in the kubelet's configuration on the nodes that it may use, and create the pod again.")
	default:
		f.Message += ", since it holds for the whole node"
	}
	f.Fixes = append(f.Fixes, removeSysctl(s, p, name, o)...)
	return f
}

func removeSysctl(s *kube.Snapshot, p *kube.Pod, name string, o report.Options) []report.Fix {
	names := func(spec *corev1.PodSpec) (all []string) {
		if spec.SecurityContext != nil {
			for _, sysctl := range spec.SecurityContext.Sysctls {
				all = append(all, sysctl.Name)
			}
		}
		return all
	}
	template := names(patch.TargetOf(s, p).Template)
	i, what := slices.Index(template, name), name+" from securityContext.sysctls"
	switch {
	case i < 0:
		return []report.Fix{report.Advice("Remove " + what + ", if that has not been done since.")}
	// The kubelet names only the first that it forbids.
	case i < len(template)-1:
		return []report.Fix{report.Advice("Remove " + what + ". The kubelet stopped there, and may also forbid " + words.List(template[i+1:], 4) + ".")}
	}
	return patch.Fix(s, p, patch.Edit{Verb: "remove", What: what, Kind: report.FixTradeOff, GivesUp: "The program then runs with the default value.", Spec: func(spec *corev1.PodSpec) []patch.Op {
		if i := slices.Index(names(spec), name); i >= 0 {
			return patch.Remove("/securityContext/sysctls/" + strconv.Itoa(i))
		}
		return nil
	}}, o)
}
