package report

import "k8sdiag/kube"

// Options say what an answer may show. The zero value shows everything.
type Options struct {
	// HideValues keeps the values of taints and labels out of answers and commands.
	HideValues bool
	// Visible, if set, tells which namespaces the reader may learn names from.
	Visible func(namespace string) bool
	// Context, if set, is the kubeconfig context that printed commands name.
	Context string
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
