package recording

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// demoNamespace holds the one fault of the real node that the demo shows.
const demoNamespace = "billing"

// Demo returns about nine minutes in which a pod stays pending, a node dies and another flaps, amid
// a rollout, a drain and a chatty agent. The real node of Faults joins for the last four, with one crash.
func Demo() (Recording, error) {
	r, err := read(demoFile, 0)
	if err != nil {
		return Recording{}, err
	}
	faults, err := Faults()
	if err == nil {
		// They end together, or one's nodes would seem to go silent.
		faults, err = read(faultsFile, r.End().Sub(faults.End()))
	}
	if err != nil {
		return Recording{}, err
	}
	r.Steps = append(r.Steps, slices.DeleteFunc(faults.Steps, func(s Step) bool { return !s.inDemo() })...)
	slices.SortStableFunc(r.Steps, func(a, b Step) int { return a.At.Compare(b.At) })
	return r, nil
}

func (s Step) inDemo() bool {
	switch object := s.Object.(type) {
	case *corev1.Node:
		return true
	case *corev1.Namespace:
		return object.Name == demoNamespace
	case metav1.Object:
		return object.GetNamespace() == demoNamespace || object.GetNamespace() == corev1.NamespaceNodeLease
	}
	return s.Log != nil && s.Log.Namespace == demoNamespace
}
