// Package question declares the questions that people can ask, and answers them.
// The CLI, Slack, help, completion, "Diagnose again" and the manual's test all read Topics.
package question

import (
	"context"
	"slices"

	"k8sdiag/internal/checks/change"
	"k8sdiag/internal/checks/impact"
	"k8sdiag/internal/checks/placement"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// The questions that other code names.
const (
	Explain   = "explain"
	Pending   = "pending"
	Evicted   = "evicted"
	Workload  = "workload"
	Node      = "node"
	Reconcile = "reconcile"
	Scan      = "scan"
	Why       = "why"
	CanDrain  = "can-drain"
	CanRun    = "can-run"
)

// Topic is one question.
type Topic struct {
	Name string
	// Argument is what it is about, as help shows it. Example is a value for it.
	Argument, Example string
	// Short is its line in the CLI's help, and Asks its line in Slack's.
	Short, Asks string
	// None is the answer when its list is empty.
	None string
	// Local is set if it is asked about a file, and so only of the CLI.
	Local bool
	// Completes lists the kinds whose names a shell offers.
	Completes []kube.Kind

	// about answers for one object, and list when none is named. Reconcile has neither, since it watches
	// the cluster for a while and needs no snapshot.
	about func(context.Context, *kube.Snapshot, Question) (report.Report, error)
	list  func(context.Context, *kube.Snapshot, Question) ([]report.Report, error)
}

var (
	pods      = []kube.Kind{kube.KindPod}
	workloads = []kube.Kind{kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindCronJob, kube.KindJob}
)

// Topics is in the order of Slack's help.
var Topics = []Topic{{
	Name: Explain, Argument: "THING", Example: "checkout", Completes: slices.Concat(workloads, []kube.Kind{kube.KindService, kube.KindIngress, kube.KindNode}),
	Short: "Say what is wrong with an app, at any layer, and what changed",
	Asks:  "What is wrong with this app? Or just ask: why is checkout down?",
	about: explain,
}, {
	Name: Pending, Argument: "[POD]", Example: "ml/gpu-app-7d9f4b5c6-x2abc", Completes: pods,
	Short: "Say why a pod does not run; with no pod, list the pending workloads",
	Asks:  "Why does it not run? Without a pod, lists what is pending.",
	about: aboutPod(pendingPods, impact.With(change.With(scheduling.Pending))), list: pendingWorkloads, None: "No pod is pending.",
}, {
	Name: "placement", Argument: "POD", Example: "-n shop deploy/web", Completes: pods,
	Short: "Say why a pod is on its node, and why a template change has not reached it",
	Asks:  "Why is it on that node, and why did my template change not reach it?",
	about: aboutPod(misplacedPods, placement.Placement),
}, {
	Name: Evicted, Argument: "POD", Example: "shop/web-6d5f7c9b8-k2x4p", Completes: pods,
	Short: "Say who removed a pod, and why; the pod may be gone, and node/NAME lists a node's",
	Asks:  "Who removed it, and why? The pod may be gone. node/NAME lists those that a node lost.",
	about: aboutEviction,
}, {
	Name: "probes", Argument: "POD", Example: "shop/db-0", Completes: pods,
	Short: "Say why a pod restarts or stays unready",
	Asks:  "Why does it restart or stay unready?",
	about: aboutPod(troubledPods, impact.With(change.With(probes.Probes))),
}, {
	Name: Workload, Argument: "KIND/NAME", Example: "-n shop deploy/web", Completes: workloads,
	Short: "Say why a controller is not where it should be",
	Asks:  "Why is this controller not where it should be?",
	about: aboutWorkload,
}, {
	Name: Node, Argument: "NAME", Example: "worker-2", Completes: []kube.Kind{kube.KindNode},
	Short: "Say who writes a Node, what changes, and whether it matters",
	Asks:  "Who writes this Node, what changes, and does it matter?",
	about: aboutNode,
}, {
	Name: Reconcile, Argument: "KIND/NAME", Example: "-n shop widget/w1 --also configmap --for 1m",
	Short: "Say what keeps triggering an object's controller",
	Asks:  "What keeps triggering this object's controller?",
}, {
	Name: CanDrain, Argument: "NODE…", Example: "worker-2 worker-3", Completes: []kube.Kind{kube.KindNode},
	Short: "Say what would happen if these nodes were drained",
	Asks:  "What would happen if these nodes were drained? KEY=VALUE picks them by label.",
	about: canDrain,
}, {
	Name: CanRun, Argument: "FILE…", Example: "deployment.yaml", Local: true,
	Short: "Say whether all the pods of a manifest would get a node",
	about: canRun,
}, {
	Name: Scan, Example: "-n shop --fail",
	Short: "List what is wrong now, by cause, worst first",
	Asks:  "What is wrong now?",
	list:  scan, None: "No problems found.",
}, {
	Name: Why, Argument: "OBJECT", Example: "--config config.yaml shop/deploy/web", Completes: pods,
	Short: "Say which rule decides about a pod, workload or node",
	Asks:  "Which rule decided, and why was it posted or not?",
	about: why,
}}

// Named returns the topic with that name.
func Named(name string) (Topic, bool) {
	if i := slices.IndexFunc(Topics, func(t Topic) bool { return t.Name == name }); i >= 0 {
		return Topics[i], true
	}
	return Topic{}, false
}

// NeedsTarget reports whether an object must be named.
func (t Topic) NeedsTarget() bool { return t.list == nil }
