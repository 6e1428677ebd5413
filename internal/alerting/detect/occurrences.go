package detect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/eviction"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/writes"
	"k8sdiag/internal/recovery"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

// nodeCauses are the evictions that can say more about the node than about the pod.
var nodeCauses = []report.Code{
	report.CodeTaintEviction, report.CodeNodeDeleted, report.CodeNodePressure,
	report.CodeNodeShutdown, report.CodeAdmissionRejected,
}

// Departed says why a pod left. If that fails it counts as an eviction, since it may have been one.
func (d *Detector) Departed(ctx context.Context, s *kube.Snapshot, left kube.Departure, o report.Options) (exit eviction.Exit) {
	if !d.OnPanic.Run(func() { exit = eviction.Departed(ctx, s, left, o) }) {
		return eviction.Exit{Eviction: true, Report: recovery.Unexplained(s.Cluster, left.Pod.Ref(), recovery.Bug)}
	}
	return exit
}

// PastEvictions lists the evictions that events and failed pods still show. It is not ok if a bug stopped it.
func (d *Detector) PastEvictions(ctx context.Context, s *kube.Snapshot) (left []kube.Departure, ok bool) {
	ok = d.OnPanic.Run(func() { left = eviction.PastEvictions(ctx, s) })
	return left, ok
}

// Eviction makes a problem of a departure that exit found to be one.
func Eviction(s *kube.Snapshot, d kube.Departure, exit eviction.Exit) Problem {
	cause := exit.Report.Cause()
	p := Problem{
		Signal: podSignal(rules.Eviction, d.Pod, d.Workload),
		About:  d.Workload, Since: d.At, Target: target(d.Pod.Ref()), Evident: true,
		Occurrence: cmp.Or(d.Pod.UID, target(d.Pod.Ref())),
		diagnose: func(ctx context.Context, s *kube.Snapshot, o report.Options) report.Report {
			if o.Visible == nil {
				return exit.Report
			}
			return eviction.Departed(ctx, s, d, o).Report
		},
	}
	p.Signal.Cluster = s.Cluster
	p.setCause(cause)
	p.Signal.Eviction = rules.EvictionFacts{Actor: exit.Actor, Planned: exit.Planned, NodeAnnounced: cause.Detail == eviction.DetailSpotInterruption || leftWithNotice(s, d, cause.Code)}
	p.Signal.Pod.Retrying = cause.Code != report.CodeAdmissionRejected && hasRetries(s, d.Pod)
	if d.Node != nil {
		p.Signal.NodeLabels = d.Node.Labels
	}
	// A refusal of the pod's own spec names no culprit.
	if slices.Contains(nodeCauses, cause.Code) && exit.Report.Facts.Culprit.Kind == kube.KindNode {
		p.BecauseOf = d.Pod.NodeName
	}
	return p
}

// leftWithNotice reports whether a pod went because its node did, and that was expected.
func leftWithNotice(s *kube.Snapshot, d kube.Departure, cause report.Code) bool {
	switch cause {
	case report.CodeNodeShutdown:
		return true
	case report.CodeNodePressure, report.CodeStorageLimit, report.CodePreemption, report.CodeAdmissionRejected:
		return false
	}
	return d.Node != nil && (announced(s, d.Node, d.At) || d.Node.Unschedulable && inspect.BelongsToNode(d.Pod))
}

var writeCauses = map[kube.WriteClass]report.Code{
	kube.WriteNoOp: report.CodeNoOpWrites, kube.WriteTimestampChurn: report.CodeTimestampChurn, kube.WriteFight: report.CodeWriterFight,
	kube.WriteEarlyHeartbeat: report.CodeFrequentWrites,
}

// Update makes a problem of a write.
func Update(s *kube.Snapshot, w kube.Write) Problem {
	signal := rules.Signal{
		Kind: rules.ObjectUpdate,
		Common: rules.Common{
			Cluster: s.Cluster, ObjectKind: string(w.Object.Kind), Namespace: w.Object.Namespace, Name: w.Object.Name,
			Cause: string(cmp.Or(writeCauses[w.Class], report.Code(w.Class))), Confidence: string(report.Confirmed),
		},
		Update: rules.UpdateFacts{
			Class: string(w.Class), Paths: paths(w), Writer: w.Writer.Name,
			WriterEvidence: string(w.Writer.Evidence), Generation: w.GenerationMoved,
		},
	}
	signal.Detail = string(writes.DetailOf(w.Object, w.Class, w.Writer, signal.Update.Paths))
	asked := kindTarget(w.Object)
	if w.Object.Kind == kube.KindNode {
		signal.Kind, signal.NodeName, asked = rules.NodeUpdate, w.Object.Name, w.Object.Name
		if n := s.Node(w.Object.Name); n != nil {
			signal.Labels = n.Labels
		}
	}
	return Problem{
		Signal: signal, About: w.Object, Since: w.At, Target: asked, Rival: w.Rival,
		Occurrence: fmt.Sprint(w.Object.Name, w.ResourceVersion, w.At.UnixNano()),
		// One report serves a writer's noise on all the objects of a kind.
		alike: fmt.Sprint(signal.Kind, w.Object.Kind, w.Object.Namespace, cmp.Or(signal.Detail, w.Writer.Name), w.Class),
		diagnose: func(ctx context.Context, s *kube.Snapshot, o report.Options) report.Report {
			return writes.Noise(ctx, s, w.Object, w.Writer.Name, o)
		},
	}
}

// Whitelistable is a write as whitelist entries see it.
func Whitelistable(cluster string, w kube.Write) silences.Write {
	writers := slices.DeleteFunc([]string{w.Writer.Name, w.Manager}, func(name string) bool { return name == "" })
	return silences.Write{
		Cluster: cluster, Kind: string(w.Object.Kind), Name: target(w.Object),
		Writers: slices.Compact(writers), Paths: paths(w),
	}
}

func paths(w kube.Write) []string {
	all := make([]string, len(w.Changes))
	for i, c := range w.Changes {
		all[i] = c.Path
	}
	return all
}

// StillRejected reports whether a pod that its node refused is still there, and nothing runs in its place.
func StillRejected(s *kube.Snapshot, ref kube.Ref) bool {
	pod := s.Pod(ref.Namespace, ref.Name)
	if pod == nil || pod.Phase != corev1.PodFailed {
		return !s.Fresh(kube.KindPod)
	}
	if pod.Owner == nil {
		return true
	}
	owner := s.TopOwner(pod)
	for other := range s.PodsIn(pod.Namespace) {
		if (other.Ready() || other.Phase == corev1.PodSucceeded) && s.TopOwner(other) == owner {
			return false
		}
	}
	return s.Workload(owner) != nil
}
