package startup

import (
	"regexp"
	"strings"

	"k8sdiag/internal/report"
)

// sign recognises a cause in a message of the kubelet. In a list, the first that matches counts.
type sign struct {
	detail  report.Detail
	pattern *regexp.Regexp
	// cause and advice may hold the pattern's groups, as in ${1}.
	cause, advice string
	fault         fault
}

// fault is where the cause of an error lies.
type fault int

const (
	// inPod covers the pod's spec and its volumes.
	inPod fault = iota
	inNode
	// inPodOrNode is the node's only if the same spec works on another.
	inPodOrNode
	inDriver
	inRegistry
	// onTheWay lies between the node and the registry, and may be the fault of either.
	onTheWay
	// inAccess is a registry that refuses this pod, which its imagePullSecrets may mend.
	inAccess
)

func anyCase(pattern string) *regexp.Regexp { return regexp.MustCompile("(?i)" + pattern) }

// recognise returns the first sign in the message with its groups filled in, or the zero sign.
func recognise(signs []sign, message string) sign {
	for _, s := range signs {
		if match := s.pattern.FindStringSubmatchIndex(message); match != nil {
			s.cause = string(s.pattern.ExpandString(nil, s.cause, message, match))
			s.advice = string(s.pattern.ExpandString(nil, s.advice, message, match))
			return s
		}
	}
	return sign{}
}

func (s sign) known() bool { return s.detail != "" }

// preamble is what the kubelet and the runtimes put before a cause, layer by layer.
var preamble = anyCase(`^(?:(?:\(combined from similar events\)|error|rpc error|errimagepull|error response from daemon` +
	`|(?:failed|unable) (?:to )?(?:create|start|setup|generate|pull|resolve) (?:"[^"]*"|[^:"])*|back-off pulling image "[^"]*"` +
	`|(?:oci runtime|runc) \w+ failed|error during container init|\w+\.go:\d+|\w+\.\w+ failed for volume "[^"]*" ?): |code = \w+ desc = )+`)

// lastWords is the end of a message that no sign fits, where its cause is.
func lastWords(message string) string {
	return report.Excerpt(preamble.ReplaceAllString(strings.TrimSuffix(report.Verbatim(message), ": unknown"), ""), 160)
}
