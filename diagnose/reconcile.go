package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const generationPredicate = "Or watch the object with predicate.GenerationChangedPredicate. That also filters out changes to its labels and annotations, " +
	"status written by others and periodic resyncs, and it helps only if status is a subresource."

// reconcileCase is an observation, cut down to what the reader may see.
type reconcileCase struct {
	kube.Observation
	o Options
	// writes counts those to all objects, the hidden ones too.
	writes, hidden int
}

// Reconcile says what kept triggering an object's controller while it was observed.
func Reconcile(seen kube.Observation, o Options) Report {
	s := kube.NewSnapshot(seen.Cluster, seen.Start)
	if !o.Sees(seen.Target.Namespace) {
		e := explained(CodeUnknown, Unknown, "it is in a namespace that cannot be shown here", "The object is in another namespace.")
		return e.report(s, kube.Ref{Kind: seen.Target.Kind}, "The writes to "+o.Name(seen.Target)+" are not explained")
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
	found := append(c.loops(), c.requeues()...)
	if len(found) == 0 {
		found = []explanation{c.unexplained()}
	}
	r := verdictReport(s, seen.Target, found[:min(len(found), 4)])
	opening := fmt.Sprintf("%s, watched for %s", seen.Target, words.Duration(seen.Length))
	if seen.Length == 0 {
		opening = seen.Target.String() + ", as saved"
	}
	r.Summary = opening + ": " + found[0].brief + "."
	c.addEvidence(&r)
	return r
}

// loops explains the repeated writes to each object, the likeliest origin first.
func (c *reconcileCase) loops() []explanation {
	type loop struct {
		explanation
		weight int
	}
	var loops []loop
	for i := range c.Objects {
		object := &c.Objects[i]
		if !object.Merged && slices.ContainsFunc(object.Groups, isFight) {
			loops = append(loops, loop{c.about(object, writerFight(&object.Activity, c.o)), 4 * object.Writes()})
		}
		for _, g := range busiestGroups(&object.Activity) {
			switch {
			case isFight(g) || !wasteful(g) || object.Merged:
			case object.Relation == kube.RelationSelf && c.ownWrite(object, g):
				// A controller that stamps its status on every run does so once for each outside trigger too.
				loops = append(loops, loop{c.selfTrigger(g), g.Count})
			default:
				loops = append(loops, loop{c.about(object, wastedWrites(g, c.o)), 2 * g.Count})
			}
		}
	}
	slices.SortStableFunc(loops, func(a, b loop) int { return b.weight - a.weight })
	var found []explanation
	for _, l := range loops {
		l.fixes = slices.DeleteFunc(l.fixes, func(f Fix) bool { return f.Description == whitelistAdvice })
		found = append(found, l.explanation)
	}
	return found
}

// ownWrite reports whether the object's controller made the writes: it is the one that writes the status.
func (c *reconcileCase) ownWrite(object *kube.ObservedObject, g kube.WriteGroup) bool {
	if object.Object.Kind == kube.KindNode || object.Object.Kind == kube.KindPod {
		return false
	}
	return g.Subresource == "status" || slices.ContainsFunc(g.Paths, func(p kube.PathCount) bool { return strings.HasPrefix(p.Path, "status.") }) ||
		slices.ContainsFunc(object.Managers, func(m kube.FieldManager) bool { return m.Subresource == "status" && m.Name == g.Manager })
}

func (c *reconcileCase) selfTrigger(g kube.WriteGroup) explanation {
	who, fields := writerText(c.o, g.Writer), words.List(changedPaths(g), 2)
	e := explained(CodeSelfTrigger, Inferred, "its controller triggers itself by rewriting "+fields,
		"%s [%s] made %s to %s. Each comes back to the controller as an update event, unless a predicate drops it.", who, writerSource(g.Writer), writeRate(g), fields)
	if len(g.Sample) > 0 {
		e.note("latest write of %s: %s", who, changesText(c.o, g.Sample))
	}
	e.advise("Compare before writing: leave " + fields + " alone, and skip the write, unless something else has changed.")
	if g.GenerationMoved == 0 {
		e.say("The generation did not move, so nobody asked for a change.")
		e.advise(generationPredicate)
	} else {
		e.say("They move the generation, so a generation predicate would not stop them: the field is in the spec, or status is not a subresource.")
	}
	return e
}

// about says how writes to an object reach the target's controller.
func (c *reconcileCase) about(object *kube.ObservedObject, e explanation) explanation {
	switch object.Relation {
	case kube.RelationOwned:
		e.brief = fmt.Sprintf("its child %s is noisy, as %s", object.Object, e.brief)
		e.Message = fmt.Sprintf("On its child %s, %s A controller that watches what it owns runs for each.", object.Object, e.Message)
		e.advise("Or put a predicate on the watch of " + string(object.Object.Kind) + " that ignores those fields. A generation predicate there would also hide the child's status, and all changes to kinds that have no generation.")
	case kube.RelationAlso:
		e.brief = fmt.Sprintf("%s is noisy, as %s", object.Object, e.brief)
		e.Message = fmt.Sprintf("On %s, %s If the controller watches it, it runs for each.", object.Object, e.Message)
		if e.Confidence == Confirmed {
			e.Confidence = Inferred
		}
	default:
		moved := slices.ContainsFunc(object.Groups, func(g kube.WriteGroup) bool { return g.GenerationMoved > 0 })
		if !moved && c.Generation > 0 && e.Code != CodeWriterFight {
			e.advise(generationPredicate)
		}
	}
	return e
}

// requeues explains the reconciles that the controller counted and no event accounts for.
func (c *reconcileCase) requeues() []explanation {
	n := c.Counters
	if n == nil {
		return nil
	}
	events := c.writes + c.PeerWrites
	counted := fmt.Sprintf("Controller %s ran %s against %s seen", n.Controller, words.Count(n.Reconciles, "reconcile"), words.Count(events, "event"))
	// The counters are for all of the controller's objects.
	confidence := Confirmed
	if c.Peers > 0 {
		confidence = Inferred
	}
	var e explanation
	switch {
	case n.Errors >= 2 && n.Errors*2 >= n.Reconciles-events:
		e = explained(CodeReconcileErrors, confidence, "its controller fails, and retries with backoff",
			"%s, and %d returned an error. Each error is retried with backoff, without any event.", counted, n.Errors)
		e.advise(`Search the controller's log for "Reconciler error", which names the object and the error.`)
	case n.Reconciles-events < 2 || events > 0 && n.Reconciles < 2*events:
		return nil
	case n.RequeuesAfter >= 2:
		e = explained(CodeRequeue, confidence, "its controller requeues on a timer",
			"%s, and %d returned RequeueAfter: it asks to run again on a timer, whatever happens to the object.", counted, n.RequeuesAfter)
		e.advise("Lengthen RequeueAfter, or return an empty Result once the object is as desired and watch what it waits for.")
	case n.Requeues >= 2:
		e = explained(CodeRequeue, confidence, "its controller requeues itself",
			"%s, and %d returned Requeue, which retries with backoff.", counted, n.Requeues)
		e.advise("Return an empty Result once the object is as desired, and watch what it waits for.")
	default:
		e = explained(CodeUnknown, Unknown, "its controller runs more often than the events seen explain",
			"%s, and did not requeue. It may be serving other objects, resyncing, or watching a kind that was not observed.", counted)
		e.fixes = reconcileNextSteps(true)
	}
	if c.Peers > 0 {
		e.say("The counters also cover %s of this kind.", words.Count(c.Peers, "other object"))
	}
	return []explanation{e}
}

func (c *reconcileCase) unexplained() explanation {
	var e explanation
	switch n := c.Counters; {
	case c.Length == 0:
		e = explained(CodeUnknown, Unknown, "one moment does not show what triggers a controller",
			"A dump shows who has written the object, but no events. Run this against the cluster to watch it.")
	case n != nil && n.Reconciles <= c.writes+c.PeerWrites+1:
		return explained(CodeSteady, Confirmed, fmt.Sprintf("its controller is not looping, with %s and %s", words.Count(n.Reconciles, "reconcile"), words.Count(c.writes, "write")),
			"Controller %s ran %s, which the events seen account for.", n.Controller, words.Count(n.Reconciles, "reconcile"))
	case c.writes == 0:
		e = explained(CodeSteady, Inferred, "nothing wrote it or what it owns",
			"No event was seen. If its controller still runs, the cause is a requeue on a timer, a retry after an error, a resync, or a kind that was not watched.")
	default:
		e = explained(CodeSteady, Inferred, words.Count(c.writes, "write")+" and no loop among them",
			"Each of these writes can trigger the controller, but none repeats for nothing. More reconciles than that come from a requeue, a retry after an error, or a kind that was not watched.")
	}
	e.fixes = reconcileNextSteps(c.Counters != nil)
	return e
}

func reconcileNextSteps(hasCounters bool) []Fix {
	var e explanation
	e.advise(`Make the controller log its reconciles: controller-runtime logs "Reconciling" with --zap-log-level=5 (debug is not enough). That names the object but not the cause, so log the cause in a predicate or an event handler.`)
	if !hasCounters {
		e.advise("On the command line, add --metrics with the controller's metrics URL to count its requeues and errors.")
	}
	e.advise("Name with --also the kinds that the controller watches without owning them.")
	return e.fixes
}
