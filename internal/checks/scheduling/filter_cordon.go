package scheduling

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// longestMaintenance is how long a node may be cordoned for work on it.
const longestMaintenance = 24 * time.Hour

// cordoned is a node with spec.unschedulable set.
type cordoned struct {
	// forGood marks a control-plane node that some installers cordon, where others taint it.
	forGood bool
	// only is set if the pod asks for that node, and for no worker.
	only bool
	// drained marks a node that the pod is to leave.
	drained bool
}

func (t *trial) cordonFilter() filter {
	if inspect.Tolerates(t.pod.Spec.Tolerations, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		return nil
	}
	return func(n *kube.Node, _ podDelta, out []failure) []failure {
		if n.Unschedulable {
			f := cordoned{forGood: !t.drained[n.Name] && t.cordonedForGood(n), drained: t.drained[n.Name]}
			f.only = f.forGood && t.wanted.asksFor(n, false) &&
				!slices.ContainsFunc(t.nodes, func(other *kube.Node) bool {
					return !inspect.ControlPlaneNode(other) && len(t.wanted.unmet(other)) == 0
				})
			return append(out, f)
		}
		return out
	}
}

func (t *trial) cordonedForGood(n *kube.Node) bool {
	if !inspect.ControlPlaneNode(n) || t.s.Now.Sub(inspect.CordonTime(t.s, n)) < longestMaintenance {
		return false
	}
	// A node with the taint needs no cordon to keep pods off, and neither does one in a cluster without workers.
	reserved := slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return inspect.ControlPlaneKey(taint.Key) })
	return !reserved && slices.ContainsFunc(t.nodes, func(other *kube.Node) bool { return !inspect.ControlPlaneNode(other) })
}

func (cordoned) reason() reason { return reasonCordon }

func (f cordoned) alike() string {
	if f.drained {
		return "drained"
	}
	if f.forGood {
		return "control plane"
	}
	return "cordon"
}

func (f cordoned) distance() int {
	if f.drained {
		return distanceDrained
	}
	if f.forGood && !f.only {
		return distanceClosed
	}
	return distanceCrowded
}

func (f cordoned) describe(*trial, *kube.Node) string {
	if f.drained {
		return "the node is being drained"
	}
	if f.forGood {
		return "the node is kept for the control plane by a cordon (spec.unschedulable)"
	}
	return "the node is cordoned (spec.unschedulable, shown as SchedulingDisabled)"
}

func (f cordoned) remedies(t *trial, n *kube.Node) []patch.Edit {
	if f.forGood || t.departing(n) || inspect.Maintainer(n) != "" {
		return nil
	}
	edit := patch.Edit{
		Verb: "uncordon", What: n.Name,
		Caution: "Make sure first that nobody is still draining or repairing it.",
		Kind:    report.FixRestore, Cost: patch.CostModest,
		Node:     liftCordon,
		Commands: []string{t.o.Kubectl("", "uncordon", n.Name)},
	}
	switch since := inspect.CordonTime(t.s, n); {
	case inspect.ControlPlaneNode(n):
		edit.Kind, edit.GivesUp, edit.Cost = report.FixTradeOff, "The cordon that keeps new pods off a control-plane node.", patch.CostLoosens
	case !since.IsZero() && t.s.Now.Sub(since) > longestMaintenance:
		edit.Kind, edit.GivesUp = report.FixTradeOff, "A cordon that has stood for over a day, and may be meant to stay."
	}
	return []patch.Edit{edit}
}
