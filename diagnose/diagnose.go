package diagnose

import (
	"context"
	"time"

	"k8sdiag/internal/checks/app"
	"k8sdiag/internal/checks/auditlog"
	"k8sdiag/internal/checks/change"
	"k8sdiag/internal/checks/drain"
	"k8sdiag/internal/checks/eviction"
	"k8sdiag/internal/checks/impact"
	"k8sdiag/internal/checks/node"
	"k8sdiag/internal/checks/placement"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/checks/whatif"
	"k8sdiag/internal/checks/workload"
	"k8sdiag/internal/checks/writes"
	"k8sdiag/internal/question/find"
	"k8sdiag/kube"
)

type (
	// Exit says why a pod left, and who removed it.
	Exit = eviction.Exit
	// BlockedDrain is a node that a PodDisruptionBudget keeps from being emptied.
	BlockedDrain = drain.BlockedDrain
	// StuckWorkload is a workload that needs somebody's attention.
	StuckWorkload = workload.StuckWorkload
)

// Pending says why a pod does not run: all that keeps it off each node or, once
// it has a node, what keeps its containers from starting.
func Pending(s *kube.Snapshot, p *kube.Pod, o Options) Report {
	return impact.With(change.With(scheduling.Pending))(context.Background(), s, p, o)
}

// CanDrain says what would happen if the nodes, of which there is at least one, were drained.
func CanDrain(s *kube.Snapshot, nodes []*kube.Node, o Options) Report {
	return whatif.CanDrain(context.Background(), s, nodes, o)
}

// Placement says why a pod is on its node, and why a change of its template has not reached it.
func Placement(s *kube.Snapshot, p *kube.Pod, o Options) Report {
	return placement.Placement(context.Background(), s, p, o)
}

// Misplaced lists the running pods on nodes that a taint keeps for other work.
func Misplaced(s *kube.Snapshot) []*kube.Pod {
	return placement.Misplaced(context.Background(), s)
}

// Probes says why a pod restarts or stays unready.
func Probes(s *kube.Snapshot, p *kube.Pod, o Options) Report {
	return impact.With(change.With(probes.Probes))(context.Background(), s, p, o)
}

// Evicted says who removed a pod, and why. The pod may be gone. The error is a
// *ChoiceError, for a pod of which nothing is known.
func Evicted(s *kube.Snapshot, namespace, name string, o Options) (Report, error) {
	return eviction.Evicted(context.Background(), s, namespace, name, o)
}

// Departed classifies a departure. It is best asked a few seconds later, once the events have arrived.
func Departed(s *kube.Snapshot, d kube.Departure, o Options) Exit {
	return eviction.Departed(context.Background(), s, d, o)
}

// PastEvictions finds, oldest first, the evictions that pods and events still show.
func PastEvictions(s *kube.Snapshot) []kube.Departure {
	return eviction.PastEvictions(context.Background(), s)
}

// BlockedDrains finds the nodes being drained whose pods a budget holds.
func BlockedDrains(s *kube.Snapshot, o Options) []BlockedDrain {
	return drain.BlockedDrains(context.Background(), s, o)
}

// Explain says what is wrong with the app that an object belongs to, from its Ingress down to its nodes.
func Explain(s *kube.Snapshot, ref kube.Ref, o Options) Report {
	return app.Explain(context.Background(), s, ref, o)
}

// Workload says why a controller is not where it should be. For a pod it says what manages it.
// If the controller is well, it answers as Explain does.
func Workload(s *kube.Snapshot, ref kube.Ref, o Options) Report {
	return app.Workload(context.Background(), s, ref, o)
}

// StuckWorkloads finds the top-level workloads, and orphaned pods, with a fault of the controller's own.
func StuckWorkloads(s *kube.Snapshot) []StuckWorkload {
	return workload.StuckWorkloads(context.Background(), s)
}

// Node says who writes a Node, what changes, and whether it matters.
func Node(s *kube.Snapshot, name string, o Options) (Report, error) {
	n, err := find.NodeEvenIfDeleted(context.Background(), s, find.Target{Text: name})
	if err != nil {
		return Report{}, err
	}
	return node.Node(context.Background(), s, n, o), nil
}

// Outage explains nodes that are not ready, as one event, and what becomes of their pods.
func Outage(s *kube.Snapshot, nodes []*kube.Node, o Options) Report {
	return node.Outage(context.Background(), s, nodes, o)
}

// Flaps counts how often a node stopped being ready within the window.
func Flaps(s *kube.Snapshot, name string, window time.Duration) int {
	return node.Flaps(context.Background(), s, name, window)
}

// Noise explains one writer's repeated writes to an object. The writer is empty if it is unknown.
func Noise(s *kube.Snapshot, ref kube.Ref, writer string, o Options) Report {
	return writes.Noise(context.Background(), s, ref, writer, o)
}

// Reconcile says what kept triggering an object's controller while it was observed.
func Reconcile(seen kube.Observation, o Options) Report {
	return node.Reconcile(context.Background(), seen, o)
}

// Audit gives one report for each object written in a log, worst first. It empties the log.
func Audit(log *kube.AuditLog, o Options) []Report {
	return auditlog.Audit(context.Background(), log, o)
}

// FindPod finds the pod that a person means by NAME, a prefix, NAMESPACE/NAME,
// pod/NAME, deploy/NAME or a row of `kubectl get pods`. An empty namespace means
// any. Pods for which prefer, which may be nil, is true come first. Several
// matches, or none, give a *ChoiceError.
func FindPod(s *kube.Snapshot, target, namespace string, prefer func(*kube.Pod) bool, o Options) (*kube.Pod, error) {
	return find.Pod(context.Background(), s, find.Target{Text: target, Namespace: namespace}, prefer, o)
}

// FindEvicted is FindPod for a pod that may be gone.
func FindEvicted(s *kube.Snapshot, target, namespace string, o Options) (kube.Ref, error) {
	return find.Evicted(context.Background(), s, find.Target{Text: target, Namespace: namespace}, o)
}

// FindNode finds a node by its name, a prefix, node/NAME or a row of `kubectl get nodes`.
func FindNode(s *kube.Snapshot, target string) (*kube.Node, error) {
	return find.Node(context.Background(), s, find.Target{Text: target})
}

// FindWorkload finds a controller by KIND/NAME, NAMESPACE/KIND/NAME, a name or a prefix. A pod stands for its owner.
func FindWorkload(s *kube.Snapshot, target, namespace string, o Options) (kube.Ref, error) {
	return find.Workload(context.Background(), s, find.Target{Text: target, Namespace: namespace}, o)
}
