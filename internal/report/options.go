package report

import (
	"regexp"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// Options say what an answer may show. The zero value shows everything but lines of logs.
type Options struct {
	// HideValues keeps the values of taints and labels out of answers and commands.
	HideValues bool
	// Visible, if set, says which namespaces the reader may learn names from.
	Visible func(namespace string) bool
	// Context, if set, is the kubeconfig context that printed commands name.
	Context string
	// QuoteLogs lets an answer quote the telling line of a log, with credentials masked.
	QuoteLogs bool
	// OmitNodes leaves a report's Nodes empty, which saves most of the work for a pending pod.
	OmitNodes bool
}

// Sees reports whether the reader may learn names from a namespace.
func (o Options) Sees(namespace string) bool {
	return namespace == "" || o.Visible == nil || o.Visible(namespace)
}

// Name is how an answer calls an object that may belong to somebody else.
func (o Options) Name(ref kube.Ref) string {
	if !o.Sees(ref.Namespace) {
		return "a " + string(ref.Kind) + " in another namespace"
	}
	return ref.String()
}

// Value is how an answer shows the value of a taint or label.
func (o Options) Value(v string) string {
	if o.HideValues && v != "" {
		return "<hidden>"
	}
	return v
}

// Pair shows a label: "pool=gpu".
func (o Options) Pair(key, value string) string {
	if value == "" {
		return key + `=""`
	}
	return key + "=" + o.Value(value)
}

// Label shows a node's value for a key: "pool=gpu", or "no label pool".
func (o Options) Label(n *kube.Node, key string) string {
	if value, ok := n.Labels[key]; ok {
		return o.Pair(key, value)
	}
	return "no label " + key
}

// Taint shows a taint as kubectl takes it: "pool=gpu:NoSchedule".
func (o Options) Taint(taint *corev1.Taint) string {
	text := taint.Key
	if taint.Value != "" {
		text += "=" + o.Value(taint.Value)
	} else if taint.Effect == "" {
		return text
	}
	return text + ":" + string(taint.Effect)
}

// Toleration shows a toleration in the form of the taint that it matches.
func (o Options) Toleration(toleration *corev1.Toleration) string {
	text := toleration.Key
	switch toleration.Operator {
	case corev1.TolerationOpExists:
	case "", corev1.TolerationOpEqual:
		text = o.Pair(text, toleration.Value)
	default:
		text += " " + string(toleration.Operator) + " " + o.Value(toleration.Value)
	}
	if toleration.Effect != "" {
		text += ":" + string(toleration.Effect)
	}
	return text
}

// quotedValue matches a taint as schedulers and autoscalers write it.
var quotedValue = regexp.MustCompile(`(\{[^{}:]+: )[^{}]+\}`)

// Quote is Verbatim for a message that may hold the values of taints.
func (o Options) Quote(message string) string {
	if o.HideValues {
		message = quotedValue.ReplaceAllString(message, "$1"+o.Value("any")+"}")
	}
	return Verbatim(message)
}
