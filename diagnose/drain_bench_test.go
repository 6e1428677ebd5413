package diagnose_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/diagnose"
	"k8sdiag/internal/testenv/refload"
	"k8sdiag/kube"
)

// guarded gives each set of pods a budget, and every second one anti-affinity by host and a spread over zones.
func guarded(size refload.Size) *kube.Snapshot {
	s := size.Snapshot()
	for i := range size.Pods {
		p := size.Pod(i)
		own := &metav1.LabelSelector{MatchLabels: map[string]string{"app": p.Labels["app"]}}
		s.Put(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Labels["app"]},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: own}, Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1},
		})
		if i/refload.Replicas%2 == 0 {
			p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: own, TopologyKey: corev1.LabelHostname}}}}
			p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 2, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: own, NodeTaintsPolicy: new(corev1.NodeInclusionPolicyHonor),
			}}
			s.Put(p)
		}
	}
	return s
}

func BenchmarkCanDrain(b *testing.B) {
	size := refload.Size{Nodes: 1000, Pods: 30_000, History: 2}
	for name, build := range map[string]func(refload.Size) *kube.Snapshot{"plain": refload.Size.Snapshot, "guarded": guarded} {
		s := build(size)
		zone := slices.DeleteFunc(slices.Clone(s.Nodes()), func(n *kube.Node) bool { return n.Labels[corev1.LabelTopologyZone] != "zone-0" })
		for _, c := range []struct {
			name  string
			nodes []*kube.Node
			want  diagnose.Answer
		}{
			// This node has 60 pods, twice as many as most.
			{"node", []*kube.Node{s.Node("node-1")}, diagnose.Yes},
			{"zone", zone, diagnose.Yes},
			{"too-many", s.Nodes()[:800], diagnose.No},
		} {
			b.Run(name+"/"+c.name, func(b *testing.B) {
				var r diagnose.Report
				for b.Loop() {
					r = diagnose.CanDrain(s, c.nodes, diagnose.Options{})
				}
				if r.Answer != c.want {
					b.Error(r.Summary)
				}
			})
		}
	}
}
