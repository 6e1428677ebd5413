package diagnose_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/diagnose"
	"k8sdiag/internal/testenv/refload"
)

// choosy spreads over zones and hosts, and will not share a node with any pod of any namespace.
func choosy(size refload.Size) *corev1.Pod {
	p := size.Pending()
	p.Name, p.Namespace, p.Labels, p.Status.Conditions = "choosy", "team-0", map[string]string{"app": "app-0", "pod-template-hash": "x"}, nil
	p.Spec.NodeSelector, p.Spec.Containers[0].Resources = nil, corev1.ResourceRequirements{}
	all := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "pod-template-hash", Operator: "Exists"}}}
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelHostname} {
		p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: all})
	}
	p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{LabelSelector: all, TopologyKey: corev1.LabelHostname, NamespaceSelector: &metav1.LabelSelector{}},
	}}}
	return p
}

func BenchmarkPending(b *testing.B) {
	for _, size := range []refload.Size{{Nodes: 1000, Pods: 30_000}, {Nodes: 5000, Pods: 150_000}} {
		s := size.Snapshot()
		s.Put(choosy(size))
		for _, pod := range [][2]string{{"bench", "gpu-app"}, {"team-0", "choosy"}} {
			b.Run(fmt.Sprint(pod[1], "/", size.Pods), func(b *testing.B) {
				var r diagnose.Report
				for b.Loop() {
					r = diagnose.Pending(s, s.Pod(pod[0], pod[1]), diagnose.Options{})
				}
				if screenText(b, r); !slices.ContainsFunc(r.Fixes, func(f diagnose.Fix) bool { return f.Checked }) {
					b.Errorf("no checked fix: %s", r.Summary)
				}
			})
		}
	}
}

func BenchmarkSnapshot(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	for _, size := range []refload.Size{{Nodes: 500, Pods: 15_000}, {Nodes: 5000, Pods: 150_000}} {
		b.Run(fmt.Sprint(size.Pods), func(b *testing.B) {
			for b.Loop() {
				before, s := heap(), size.Snapshot()
				b.ReportMetric(heap()-before, "MiB")
				runtime.KeepAlive(s)
			}
		})
	}
}
