//go:build nodes

package nodes

import (
	"testing"

	"k8sdiag/internal/testenv/lab"
)

func TestMain(m *testing.M) {
	defer lab.RemoveBinary()
	m.Run()
}

// onBothVersions runs test in parallel for the newest and the oldest Kubernetes.
func onBothVersions(t *testing.T, test func(t *testing.T, version string)) {
	t.Parallel()
	for _, version := range []string{lab.Newest, lab.Oldest} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}
