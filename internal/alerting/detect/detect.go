// Package detect turns a snapshot into signals: the conditions that hold now,
// and the evictions and writes that have happened. It decides nothing; rules do.
package detect

import (
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// Problem is a signal, and what is needed to tell of it.
type Problem struct {
	Signal rules.Signal
	// About is the top-level workload, the node or the object.
	About kube.Ref
	Since time.Time
	// BecauseOf is the node whose trouble caused it, if any.
	BecauseOf string
	// Target names it in a question.
	Target string
	// Occurrence identifies something that happened once, and is empty for a condition.
	Occurrence string
	// Undecided problems have not been diagnosed. They keep an incident open, and open none.
	Undecided bool
	// Evident problems have failed already, and are not just taking their time.
	Evident bool
	// Crashed is the container whose last run is worth reading.
	Crashed string

	// alike is equal for problems that one diagnosis serves, such as replicas.
	alike    string
	diagnose func(*kube.Snapshot, diagnose.Options) diagnose.Report
}

// Pass is what one look at a snapshot found.
type Pass struct {
	// Problems has those of nodes first.
	Problems []Problem
	// Blind lists the signals that could not be looked for.
	Blind map[string]bool
	// Unfinished tells that diagnoses were put off, to keep the pass short.
	Unfinished bool
}

// Detector finds conditions. It remembers diagnoses between passes, and serves one goroutine.
type Detector struct {
	// Exhaustive diagnoses every problem at once, however young or many.
	Exhaustive bool
	// Only, if set, picks the problems to diagnose and return.
	Only func(Problem) bool

	memo       memo
	survey     survey
	crashSince map[string]time.Time
}

// Conditions looks for all that is wrong now. A problem is not diagnosed before
// wait says that some rule could fire on it.
func (d *Detector) Conditions(s *kube.Snapshot, o diagnose.Options, wait func(signal string) time.Duration) Pass {
	pass := Pass{Blind: blindSpots(s)}
	down := downNodes(s)
	found := nodeProblems(s)
	found = append(found, d.podProblems(s, down)...)
	found = append(found, d.survey.problems(s, o, down)...)

	d.memo.begin(s)
	for _, p := range found {
		if pass.Blind[p.Signal.Kind] || d.Only != nil && !d.Only(p) {
			continue
		}
		p.Signal.Cluster, p.Signal.Age = s.Cluster, max(0, s.Now.Sub(p.Since))
		if p.Signal.Cause == "" && !p.Undecided {
			switch {
			case !d.Exhaustive && p.Signal.Age < wait(p.Signal.Kind):
				p.Undecided = true
			case !d.Exhaustive && !d.memo.affords(p.alike):
				p.Undecided, pass.Unfinished = true, true
			default:
				report := d.Explain(s, p, "", o).Report
				if harmless(report.Cause().Code) {
					continue
				}
				p.Signal.Cause, p.Signal.Confidence = string(report.Cause().Code), string(report.Cause().Confidence)
				p.Signal.Pod.HelpOnWay = report.Progress != ""
			}
		}
		pass.Problems = append(pass.Problems, p)
	}
	return pass
}

func harmless(code diagnose.Code) bool {
	return code == diagnose.CodeHealthy || code == diagnose.CodeAsIntended
}

var controllers = []kube.Kind{
	kube.KindDeployment, kube.KindReplicaSet, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindJob, kube.KindCronJob,
}

// blindSpots lists the signals whose kinds are not being followed. Old data must
// neither resolve an incident nor let a rule's wait run out.
func blindSpots(s *kube.Snapshot) map[string]bool {
	pods, nodes := !s.Fresh(kube.KindPod), !s.Fresh(kube.KindNode)
	return map[string]bool{
		rules.PodPending: pods, rules.PodCrashing: pods, rules.PodUnready: pods, rules.WorkloadProblem: pods && s.Live,
		rules.PodMisplaced: pods || nodes, rules.DrainBlocked: pods || nodes,
		rules.NodeNotReady: nodes, rules.NodeFlapping: nodes, rules.NodePressure: nodes,
	}
}

// Unseen reports whether the snapshot cannot tell how a workload's controller is doing.
func Unseen(s *kube.Snapshot, about kube.Ref) bool {
	for _, kind := range controllers {
		if about.Kind == kind {
			return !s.Fresh(kind)
		}
	}
	return false
}

func target(ref kube.Ref) string {
	if ref.Namespace == "" {
		return ref.Name
	}
	return ref.Namespace + "/" + ref.Name
}

// kindTarget is how `workload` and `reconcile` name an object.
func kindTarget(ref kube.Ref) string {
	return target(kube.Ref{Namespace: ref.Namespace, Name: string(ref.Kind) + "/" + ref.Name})
}
