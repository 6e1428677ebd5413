package access

import (
	"slices"
	"strings"
)

// HiddenUser stands for a user whose name Foreign rejects.
const HiddenUser = "a service account of another namespace"

// Foreign reports whether the value of a label of routes and silences names a namespace that an audience may not see.
func Foreign(patterns []string, label, value string) bool {
	if patterns == nil {
		return false
	}
	var namespace string
	switch path := strings.Split(value, "/"); {
	case label == "namespace":
		namespace = strings.ToLower(value)
	case label == "writer" && strings.HasPrefix(value, "system:serviceaccount:"):
		namespace = strings.Split(value, ":")[2]
	case label != "culprit":
	// The names of queues and finalizers have a slash of their own.
	case len(path) == 2 && path[0] == "Namespace", len(path) > 2 && path[0] != "Queue" && path[0] != "Finalizer":
		namespace = path[1]
	}
	return namespace != "" && !Sees(patterns, namespace)
}

// SeesObject reports whether an audience may learn of an object that is named as NAMESPACE/NAME.
func SeesObject(patterns []string, name string) bool {
	namespace, _, namespaced := strings.Cut(name, "/")
	return patterns == nil || namespaced && Sees(patterns, namespace)
}

// Covers reports whether an audience surely sees all that another does.
func Covers(patterns, other []string) bool {
	return patterns == nil || other != nil && !slices.ContainsFunc(other, func(pattern string) bool {
		return !slices.Contains(patterns, pattern) && (strings.ContainsAny(pattern, `*?[\`) || !Sees(patterns, pattern))
	})
}

// Same reports whether two audiences are written alike.
func Same(a, b []string) bool { return (a == nil) == (b == nil) && slices.Equal(a, b) }
