package detect

import (
	"k8sdiag/internal/report"
	"k8sdiag/internal/signals"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// Impact says how a workload stands.
func (d *Detector) Impact(s *kube.Snapshot, workload kube.Ref) (impact report.Impact) {
	d.census.Looping = func(pod *kube.Pod) bool { return !d.crashSince[pod.UID].IsZero() }
	d.census.Reuse = walkEvery(s)
	d.OnPanic.Run(func() { impact = d.census.Of(s, workload) })
	return impact
}

// Assess adds to a problem how its workload stands, and the labels of its node and its namespace.
func (d *Detector) Assess(s *kube.Snapshot, p *Problem) {
	if n := s.Node(p.Signal.NodeName); n != nil {
		p.Signal.NodeLabels = n.Labels
	}
	if namespace := s.Namespace(p.Signal.Namespace); namespace != nil {
		p.Signal.NamespaceLabels = namespace.Labels
	}
	if about := signals.Named(p.Signal.Kind).About; about != signals.Pod && about != signals.Workload {
		return
	}
	p.Impact = d.Impact(s, p.About)
	p.Impact.Down = p.Impact.Down || p.cutOff
	p.Signal.Impact = rules.ImpactFacts{
		Ready: p.Impact.Ready, Desired: p.Impact.Desired, Down: p.Impact.Down, ServiceDown: p.Impact.Service != "", Role: string(p.Impact.Role),
	}
}
