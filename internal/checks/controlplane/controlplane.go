// Package controlplane finds a scheduler or a controller manager that has stopped, by the work that
// it leaves undone and by its static pods. Managed clusters show only the first.
package controlplane

import (
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// The codes of a part that has stopped.
const (
	CodeSchedulerStopped         report.Code = "scheduler-stopped"
	CodeControllerManagerStopped report.Code = "controller-manager-stopped"
)

// KindControllerManager is the kind of that culprit, which is no object of the API.
const KindControllerManager kube.Kind = "ControllerManager"

// component is a part of the control plane.
type component struct {
	ref  kube.Ref
	code report.Code
	// program names its Lease and its static pods, and title is what sentences call it.
	program, title, effect string
}

var (
	scheduler = component{scheduling.DefaultScheduler, CodeSchedulerStopped, "kube-scheduler", "scheduler", "no new pod gets a node"}

	controllerManager = component{
		kube.Ref{Kind: KindControllerManager, Name: "kube-controller-manager"}, CodeControllerManagerStopped,
		"kube-controller-manager", "controller manager", "nothing is rolled out, scaled or replaced",
	}
)

// Stop is a part of the control plane that does no work.
type Stop struct {
	component
	// Since is zero if no timestamp tells.
	Since time.Time
	// Waiting lists the workloads that it has left alone.
	Waiting []kube.Ref
	// Pods are its static pods, if it has some and none of them runs.
	Pods []*kube.Pod
}

// Ref names the part, which is no object of the API.
func (stop Stop) Ref() kube.Ref { return stop.ref }

// Restarting reports a part whose pods have only just gone down, as they do in an upgrade.
func (stop Stop) Restarting(now time.Time) bool {
	return now.Sub(stop.Since) < scheduling.Takeover && !slices.ContainsFunc(stop.Pods, func(p *kube.Pod) bool {
		_, looping := inspect.Crashing(p, now, false)
		return looping
	})
}

// Stops returns the parts that have stopped.
func Stops(ctx context.Context, s *kube.Snapshot) (stops []Stop) {
	if stop, stopped := schedulerStop(ctx, s); stopped {
		stops = append(stops, stop)
	}
	if stop, stopped := ControllerManagerStop(s); stopped {
		stops = append(stops, stop)
	}
	return stops
}

// StoppedWith reports a static pod of a part that has stopped, whose report explains the pod too.
func StoppedWith(ctx context.Context, s *kube.Snapshot, p *kube.Pod) bool {
	return (scheduler.runsIn(p) || controllerManager.runsIn(p)) &&
		slices.ContainsFunc(Stops(ctx, s), func(stop Stop) bool { return slices.Contains(stop.Pods, p) })
}

// podsTried bounds the search for a waiting pod that would fit.
const podsTried = 5

func schedulerStop(ctx context.Context, s *kube.Snapshot) (Stop, bool) {
	stop := Stop{component: scheduler}
	pods, since := scheduling.Unattended(s)
	seen, hurts := map[kube.Ref]bool{}, false
	for _, p := range pods {
		if owner := s.TopOwner(p); !seen[owner] {
			seen[owner], stop.Waiting = true, append(stop.Waiting, owner)
			// A pod that fits nowhere has its own answer, and would wait anyway.
			if !hurts && len(seen) <= podsTried {
				nodes, _ := scheduling.Fitting(ctx, s, p)
				hurts = len(nodes) > 0
			}
		}
	}
	if stop.Pods, stop.Since = scheduler.failingPods(s); len(stop.Pods) > 0 {
		if _, acted := scheduling.LastScheduled(s); hurts || !acted.After(stop.Since) {
			return stop, true
		}
	}
	stop.Since = since
	return stop, hurts
}

// failingPods returns the component's static pods if none of them runs, and since when that is so.
func (c component) failingPods(s *kube.Snapshot) (pods []*kube.Pod, since time.Time) {
	if !s.Listed(kube.KindPod) || !slices.ContainsFunc(s.TroubledPods(), c.runsIn) {
		return nil, time.Time{}
	}
	for p := range s.PodsIn(metav1.NamespaceSystem) {
		if !c.runsIn(p) {
			continue
		}
		_, looping := inspect.Crashing(p, s.Now, false)
		betweenCrashes := looping && s.Now.Sub(p.Conditions.Get("Ready").Since) < scheduling.Takeover
		// A pod may well run on a node that is not ready.
		if n := s.Node(p.NodeName); p.Ready() && !betweenCrashes || n != nil && !n.Ready() || apiFailsOn(s, p.NodeName) {
			return nil, time.Time{}
		}
		pods, since = append(pods, p), inspect.Later(since, inspect.Later(p.Created, p.Conditions.Get("Ready").Since))
	}
	return pods, since
}

// apiFailsOn reports a node on which the API server or etcd fails. The other parts there only follow, and share their thread.
func apiFailsOn(s *kube.Snapshot, node string) bool {
	return slices.ContainsFunc(s.PodsOn(node), func(p *kube.Pod) bool { return !p.Ready() && (runs(p, "etcd") || runs(p, "kube-apiserver")) })
}

func (c component) runsIn(p *kube.Pod) bool { return runs(p, c.program) }

func runs(p *kube.Pod, program string) bool {
	return p.Namespace == metav1.NamespaceSystem && inspect.Static(p) && strings.HasPrefix(p.Name, program+"-")
}

// Report says what has stopped, and what shows that.
func (stop Stop) Report(ctx context.Context, s *kube.Snapshot, o report.Options) report.Report {
	e := stop.Explain(ctx, s, o)
	r := e.Report(s, stop.ref, "")
	r.Summary = report.Sentence(e.Brief)
	return r
}

// Explain gives the stop as a cause, which may be that of a workload.
func (stop Stop) Explain(ctx context.Context, s *kube.Snapshot, o report.Options) report.Explanation {
	brief := "the " + stop.title + " has stopped"
	if len(stop.Pods) == 0 {
		brief = "the " + stop.title + " has probably stopped"
	}
	e := report.Explain(stop.code, report.Inferred, brief, "%s, so %s.", report.Capitalize(brief), stop.effect)
	e.Culprit = report.Culprit(stop.ref)
	var names []string
	for _, ref := range stop.Waiting {
		if o.Sees(ref.Namespace) {
			names = append(names, ref.String())
		}
	}
	switch {
	case len(names) == 0:
	case stop.component == scheduler:
		e.Say("No scheduler has looked at the new pods of %s, or at any later pod.", words.List(names, 3))
	default:
		e.Say("No controller has acted on the latest change of %s, or on anything since.", words.List(names, 3))
	}
	if !stop.Since.IsZero() {
		e.Note("it has done no work since %s; pods that run are not affected", report.Instant(stop.Since))
	} else {
		e.Say("Nothing says when that change was made: if it was a moment ago, ask again.")
	}
	if len(stop.Pods) > 0 && o.Sees(metav1.NamespaceSystem) {
		own := probes.Probes(ctx, s, stop.Pods[0], o)
		e.Confidence, e.Fixes = report.Confirmed, slices.Clone(own.Fixes[:min(len(own.Fixes), 1)])
		e.Say("Its pod %s is not ready: %s.", stop.Pods[0].Name, own.Facts.Brief)
	}
	e.Advise("On the control-plane nodes, check that "+stop.program+" runs, and read its log; on a managed cluster, ask the provider. Its Lease shows when it last ran.",
		o.Kubectl(metav1.NamespaceSystem, "get", "lease", stop.program, "-o", "yaml"))
	return e
}
