package writes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/checks/writers"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const generationPredicate = "Or watch the object with predicate.GenerationChangedPredicate. That also filters out changes to its labels and annotations, " +
	"status written by others and periodic resyncs, and it helps only if status is a subresource."

// reconcileCase is an observation, cut down to what the reader may see.
type reconcileCase struct {
	kube.Observation
	o report.Options
	// writes counts those to all objects, the hidden ones too.
	writes, hidden int
}

// Reconcile says what kept triggering an object's controller while it was observed. What is known of the object's health leads.
func Reconcile(_ context.Context, seen kube.Observation, o report.Options, health ...report.Explanation) report.Report {
	s := kube.NewSnapshot(seen.Cluster, seen.Start)
	if !o.Sees(seen.Target.Namespace) {
		return hidden(s, seen.Target, o)
	}
	c := reconcileCase{Observation: seen, o: o}
	c.Objects = nil
	for _, object := range seen.Objects {
		if c.writes += object.Writes(); o.Sees(object.Object.Namespace) {
			c.Objects = append(c.Objects, object)
		} else {
			c.hidden += object.Writes()
		}
	}
	found := slices.Concat(health, c.loops(), c.requeues())
	if len(found) == 0 {
		found = []report.Explanation{c.unexplained()}
	}
	r := Verdict(s, seen.Target, found[:min(len(found), 4)])
	opening := fmt.Sprintf("%s, watched for %s", seen.Target, words.Duration(seen.Length))
	if seen.Length == 0 {
		opening = seen.Target.String() + ", as saved"
	}
	r.Summary = opening + ": " + found[0].Brief + "."
	c.addEvidence(&r)
	return r
}

// loops explains the repeated writes to each object, the likeliest origin first.
func (c *reconcileCase) loops() []report.Explanation {
	type loop struct {
		report.Explanation
		weight int
	}
	var loops []loop
	for i := range c.Objects {
		object := &c.Objects[i]
		if !object.Merged && slices.ContainsFunc(object.Groups, isFight) {
			loops = append(loops, loop{c.about(object, writerFight(&object.Activity, c.o)), 4 * object.Writes()})
		}
		for _, g := range writers.BusiestGroups(&object.Activity) {
			switch {
			case isFight(g) || !c.repeats(&object.Activity, g) || object.Merged:
			case object.Relation == kube.RelationSelf && c.ownWrite(object, g):
				// A controller that stamps its status on every run does so once for each outside trigger too.
				loops = append(loops, loop{c.selfTrigger(g), g.Count})
			default:
				loops = append(loops, loop{c.about(object, wastedWrites(&object.Activity, g, c.o)), 2 * g.Count})
			}
		}
	}
	slices.SortStableFunc(loops, func(a, b loop) int { return b.weight - a.weight })
	var found []report.Explanation
	for _, l := range loops {
		l.Fixes = slices.DeleteFunc(l.Fixes, func(f report.Fix) bool { return f.Description == whitelistAdvice })
		found = append(found, l.Explanation)
	}
	return found
}

// repeats is wasteful, but allows for a watch so short that only two of a kubelet's reports fit in it.
func (c *reconcileCase) repeats(a *kube.Activity, g kube.WriteGroup) bool {
	return wasteful(a, g) || g.Count > 1 && c.Length <= time.Minute && detailOfGroup(a, g) != ""
}

// ownWrite reports whether the object's controller made the writes: it is the one that writes the status.
func (c *reconcileCase) ownWrite(object *kube.ObservedObject, g kube.WriteGroup) bool {
	if object.Object.Kind == kube.KindNode || object.Object.Kind == kube.KindPod {
		return false
	}
	return g.Subresource == "status" || slices.ContainsFunc(g.Paths, func(p kube.PathCount) bool { return strings.HasPrefix(p.Path, "status.") }) ||
		slices.ContainsFunc(object.Managers, func(m kube.FieldManager) bool { return m.Subresource == "status" && m.Name == g.Manager })
}

func (c *reconcileCase) selfTrigger(g kube.WriteGroup) report.Explanation {
	who, fields := writers.Name(c.o, g.Writer), words.List(writers.ChangedPaths(g), 2)
	e := report.Explain(report.CodeSelfTrigger, report.Inferred, "its controller triggers itself by rewriting "+fields,
		"%s [%s] made %s to %s. Each comes back to the controller as an update event, unless a predicate drops it.", who, writers.Source(g.Writer), writers.Rate(g), fields)
	e.Culprit = writers.Culprit(c.o, g.Writer.Name)
	if len(g.Sample) > 0 {
		e.Note("latest write of %s: %s", who, writers.Changes(c.o, g.Sample))
	}
	e.Advise("Compare before writing: leave " + fields + " alone, and skip the write, unless something else has changed.")
	if g.GenerationMoved == 0 {
		e.Say("The generation did not move, so nobody asked for a change.")
		e.Advise(generationPredicate)
	} else {
		e.Say("They move the generation, so a generation predicate would not stop them: the field is in the spec, or status is not a subresource.")
	}
	return e
}

// about says how writes to an object reach the target's controller.
func (c *reconcileCase) about(object *kube.ObservedObject, e report.Explanation) report.Explanation {
	switch object.Relation {
	case kube.RelationOwned:
		e.Brief = fmt.Sprintf("its child %s is noisy, as %s", object.Object, e.Brief)
		e.Message = fmt.Sprintf("On its child %s, %s A controller that watches what it owns runs for each.", object.Object, e.Message)
		e.Advise("Or put a predicate on the watch of " + string(object.Object.Kind) + " that ignores those fields. A generation predicate there would also hide the child's status, and all changes to kinds that have no generation.")
	case kube.RelationAlso:
		e.Brief = fmt.Sprintf("%s is noisy, as %s", object.Object, e.Brief)
		e.Message = fmt.Sprintf("On %s, %s If the controller watches it, it runs for each.", object.Object, e.Message)
		if e.Confidence == report.Confirmed {
			e.Confidence = report.Inferred
		}
	default:
		moved := slices.ContainsFunc(object.Groups, func(g kube.WriteGroup) bool { return g.GenerationMoved > 0 })
		if !moved && c.Generation > 0 && e.Code != report.CodeWriterFight {
			e.Advise(generationPredicate)
		}
	}
	return e
}

// requeues explains the reconciles that the controller counted and no event accounts for.
func (c *reconcileCase) requeues() []report.Explanation {
	n := c.Counters
	if n == nil {
		return nil
	}
	events := c.writes + c.PeerWrites
	counted := fmt.Sprintf("Controller %s ran %s against %s seen", n.Controller, words.Count(n.Reconciles, "reconcile"), words.Count(events, "event"))
	// The counters are for all of the controller's objects.
	confidence := report.Confirmed
	if c.Peers > 0 {
		confidence = report.Inferred
	}
	var e report.Explanation
	switch {
	case n.Errors >= 2 && n.Errors*2 >= n.Reconciles-events:
		e = report.Explain(report.CodeReconcileErrors, confidence, "its controller fails, and retries with backoff",
			"%s, and %d returned an error. Each error is retried with backoff, without any event.", counted, n.Errors)
		e.Advise(`Search the controller's log for "Reconciler error", which names the object and the error.`)
	case n.Reconciles-events < 2 || events > 0 && n.Reconciles < 2*events:
		return nil
	case n.RequeuesAfter >= 2:
		e = report.Explain(report.CodeRequeue, confidence, "its controller requeues on a timer",
			"%s, and %d returned RequeueAfter: it asks to run again on a timer, whatever happens to the object.", counted, n.RequeuesAfter)
		e.Advise("Lengthen RequeueAfter, or return an empty Result once the object is as desired and watch what it waits for.")
	case n.Requeues >= 2:
		e = report.Explain(report.CodeRequeue, confidence, "its controller requeues itself",
			"%s, and %d returned Requeue, which retries with backoff.", counted, n.Requeues)
		e.Advise("Return an empty Result once the object is as desired, and watch what it waits for.")
	default:
		e = report.Explain(report.CodeUnknown, report.Unknown, "its controller runs more often than the events seen explain",
			"%s, and did not requeue. It may be serving other objects, resyncing, or watching a kind that was not observed.", counted)
		e.Fixes = reconcileNextSteps(true)
	}
	if c.Peers > 0 {
		e.Say("The counters also cover %s of this kind.", words.Count(c.Peers, "other object"))
	}
	return []report.Explanation{e}
}

func (c *reconcileCase) unexplained() report.Explanation {
	var e report.Explanation
	switch n := c.Counters; {
	case c.Length == 0:
		e = report.Explain(report.CodeUnknown, report.Unknown, "one moment does not show what triggers a controller",
			"A dump shows who has written the object, but no events. Run this against the cluster to watch it.")
	case c.hidden > 0:
		e = report.Explain(report.CodeUnknown, report.Unknown, words.Count(c.hidden, "write")+" in other namespaces cannot be judged here",
			"Of %s, %d went to namespaces that cannot be shown here, and a loop may be among those.", words.Count(c.writes, "write"), c.hidden)
		e.Advise("Ask where those namespaces are visible, or on the command line.")
		return e
	case n != nil && n.Reconciles <= c.writes+c.PeerWrites+1:
		return report.Explain(report.CodeSteady, report.Confirmed, fmt.Sprintf("its controller is not looping, with %s and %s", words.Count(n.Reconciles, "reconcile"), words.Count(c.writes, "write")),
			"Controller %s ran %s, which the events seen account for.", n.Controller, words.Count(n.Reconciles, "reconcile"))
	case c.writes == 0:
		e = report.Explain(report.CodeSteady, report.Inferred, "nothing wrote it or what it owns",
			"No event was seen. If its controller still runs, the cause is a requeue on a timer, a retry after an error, a resync, or a kind that was not watched.")
	default:
		e = report.Explain(report.CodeSteady, report.Inferred, words.Count(c.writes, "write")+" and no loop among them",
			"Each of these writes can trigger the controller, but none repeats for nothing. More reconciles than that come from a requeue, a retry after an error, or a kind that was not watched.")
	}
	e.Fixes = reconcileNextSteps(c.Counters != nil)
	return e
}

func reconcileNextSteps(hasCounters bool) []report.Fix {
	var e report.Explanation
	e.Advise(`Make the controller log its reconciles: controller-runtime logs "Reconciling" with --zap-log-level=5 (debug is not enough). That names the object but not the cause, so log the cause in a predicate or an event handler.`)
	if !hasCounters {
		e.Advise("On the command line, add --metrics with the controller's metrics URL to count its requeues and errors.")
	}
	e.Advise("Name with --also the kinds that the controller watches without owning them.")
	return e.Fixes
}
