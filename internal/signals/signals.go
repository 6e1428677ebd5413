// Package signals declares each kind of signal once. Rules, detection,
// incidents and the manual all read this table.
package signals

import (
	"slices"

	"k8sdiag/internal/cluster/model"
)

// The names that rules use.
const (
	PodPending         = "pod-pending"
	PodCrashing        = "pod-crashing"
	PodUnready         = "pod-unready"
	PodMisplaced       = "pod-misplaced"
	Eviction           = "eviction"
	EvictionLoop       = "eviction-loop"
	DrainBlocked       = "drain-blocked"
	NodeNotReady       = "node-not-ready"
	NodeFlapping       = "node-flapping"
	NodePressure       = "node-pressure"
	NodeUnfit          = "node-unfit"
	NodeUpdate         = "node-update"
	ObjectUpdate       = "object-update"
	WorkloadProblem    = "workload"
	ServiceBroken      = "service"
	IngressBroken      = "ingress"
	WrongAddress       = "wrong-address"
	DeletionStuck      = "deletion-stuck"
	Autoscaler         = "autoscaler"
	WebhookDown        = "webhook-down"
	ClusterUnreachable = "cluster-unreachable"

	QuotaExhausted      = "quota-exhausted"
	ControlPlaneStopped = "control-plane-stopped"

	// Alertmanager is an alert that came through the webhook. It is also the id of its default rule.
	Alertmanager = "alertmanager"
)

// Subject is what a signal is about.
type Subject int

// The subjects decide which fields a rule sees, and how it groups by default.
const (
	Pod Subject = iota + 1
	Node
	Workload
	Object
	Cluster
)

// Occurrence is what happened once.
type Occurrence int

// A signal with neither is a condition, which holds for a time.
const (
	Departure Occurrence = iota + 1
	Write
)

// Kind is a kind of signal.
type Kind struct {
	Name       string
	About      Subject
	Occurrence Occurrence
	// Needs lists the kinds without which a condition can neither be found nor called resolved.
	Needs []model.Kind
	// AnyDump signals are looked for in a dump that lacks some of those, since their checks mind the gaps.
	AnyDump bool
	// Question is the one that "Diagnose again" asks.
	Question string
	// State ends the title, as in "Node n1: not ready". Without one, the cause does.
	State string
	// Rank says which of an incident's signals of equal severity gives the title: the lowest.
	Rank int
	// NodeHealth signals share a thread with the evictions and pending pods that the node causes.
	NodeHealth bool
}

var (
	pods   = []model.Kind{model.KindPod}
	nodes  = []model.Kind{model.KindNode}
	served = []model.Kind{model.KindPod, model.KindService}
	both   = slices.Concat(pods, nodes)

	webhooks = []model.Kind{model.KindPod, model.KindService, model.KindValidatingWebhooks, model.KindMutatingWebhooks}
)

// All is in the order in which the manual and error messages list them.
var All = []Kind{
	{Name: PodPending, About: Pod, Needs: pods, Question: "pending", State: "Pending", Rank: 70},
	{Name: PodCrashing, About: Pod, Needs: pods, Question: "probes", State: "crash-looping", Rank: 60},
	{Name: PodUnready, About: Pod, Needs: pods, Question: "probes", State: "not ready", Rank: 90},
	{Name: PodMisplaced, About: Pod, Needs: both, Question: "placement", State: "on a tainted node", Rank: 110},
	{Name: Eviction, About: Pod, Occurrence: Departure, Question: "evicted", State: "evicted", Rank: 100},
	{Name: EvictionLoop, About: Workload, Needs: []model.Kind{model.KindPod, model.KindEvent}, Question: "evicted", State: "evicted over and over", Rank: 95},
	{Name: DrainBlocked, About: Node, Needs: both, Question: "node", State: "drain blocked", Rank: 50},
	{Name: NodeNotReady, About: Node, Needs: nodes, Question: "node", State: "not ready", Rank: 30, NodeHealth: true},
	// Flapping outranks not ready, so that the title stays while the node comes and goes.
	{Name: NodeFlapping, About: Node, Needs: nodes, Question: "node", State: "flapping", Rank: 20, NodeHealth: true},
	{Name: NodePressure, About: Node, Needs: nodes, Question: "node", State: "under pressure", Rank: 40, NodeHealth: true},
	{Name: NodeUnfit, About: Node, Needs: nodes, Question: "node", State: "unfit for pods", Rank: 45},
	{Name: NodeUpdate, About: Node, Occurrence: Write, Question: "node", Rank: 120},
	{Name: ObjectUpdate, About: Object, Occurrence: Write, Question: "reconcile", Rank: 130},
	{Name: WorkloadProblem, About: Workload, Needs: pods, Question: "workload", Rank: 80},
	{Name: QuotaExhausted, About: Object, Needs: []model.Kind{model.KindQuota, model.KindService}, Question: "explain", State: "used up", Rank: 55},
	{Name: ControlPlaneStopped, About: Object, Needs: pods, Question: "scan", State: "stopped", Rank: 15},
	{Name: ServiceBroken, About: Workload, Needs: served, Question: "explain", Rank: 55},
	{Name: IngressBroken, About: Workload, Needs: []model.Kind{model.KindIngress, model.KindService}, Question: "explain", Rank: 85},
	{Name: WrongAddress, About: Workload, Needs: served, Question: "explain", Rank: 86},
	{Name: DeletionStuck, About: Object, Needs: pods, AnyDump: true, Question: "explain", State: "stuck Terminating", Rank: 95},
	{Name: Autoscaler, About: Object, Needs: pods, AnyDump: true, Question: "explain", Rank: 96},
	{Name: WebhookDown, About: Object, Needs: webhooks, AnyDump: true, Question: "explain", State: "its webhook has no backend", Rank: 55},
	{Name: ClusterUnreachable, About: Cluster, Question: "scan", State: "cannot be followed", Rank: 10},
	{Name: Alertmanager, About: Object, Question: "explain", Rank: 140},
}

// Named returns the kind with that name, or the zero Kind.
func Named(name string) Kind { return byName[name] }

var byName = func() map[string]Kind {
	kinds := map[string]Kind{}
	for _, k := range All {
		kinds[k.Name] = k
	}
	return kinds
}()
