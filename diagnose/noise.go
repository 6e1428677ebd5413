package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	// writeMemory is how far back an answer looks at the writes that a journal remembers.
	writeMemory = time.Hour
	// Waste is wasteRun writes in a row or wasteCount at any pace; fewer are isolated.
	wasteRun, wasteCount = 3, 10
	// busyRun is how often in a row a field must really change to count as noise.
	busyRun = 5
)

// Noise explains one writer's repeated writes to an object. The writer is empty if it is unknown.
func Noise(s *kube.Snapshot, ref kube.Ref, writer string, o Options) Report {
	if !o.Sees(ref.Namespace) {
		e := explained(CodeUnknown, Unknown, "it is in a namespace that cannot be shown here", "The object is in another namespace.")
		return e.report(s, kube.Ref{Kind: ref.Kind}, "The writes to "+o.Name(ref)+" are not explained")
	}
	a, _ := s.Journal.Activity(ref, s.Now.Add(-writeMemory))
	found := wasteIn(&a, o, func(g kube.WriteGroup) bool { return g.Writer.Name == writer && g.Class.Noisy() })
	if len(found) == 0 {
		found = wasteIn(&a, o, wasteful)
	}
	found = append(found, steadyWrites(&a))
	r := verdictReport(s, ref, found)
	addLines(&r, "Writers", writerLines(o, &a))
	if !a.Audited {
		r.NotChecked = append(r.NotChecked, withoutAudit)
	}
	return r
}

const (
	withoutAudit    = "no-op writes, and the user behind each write: only audit events show them"
	whitelistAdvice = "If these writes are expected, whitelist this writer for these fields only. Muting a whole user would also hide what it writes in an outage."
)

// wasteful reports whether a group is more than the odd write.
func wasteful(g kube.WriteGroup) bool {
	switch g.Class {
	case kube.WriteFight:
		return true
	case kube.WriteNoOp, kube.WriteTimestampChurn, kube.WriteReorder:
		// Kubernetes' own controllers repeat a write now and then, from a stale cache.
		return g.Count >= wasteCount || g.Run >= wasteRun && !partOfKubernetes(g.Writer)
	case kube.WriteOpaque:
		return g.Run >= busyRun && !partOfKubernetes(g.Writer)
	case kube.WriteOther:
		return g.Run >= busyRun && !partOfKubernetes(g.Writer) &&
			slices.ContainsFunc(g.Paths, func(p kube.PathCount) bool { return p.Count >= busyRun })
	}
	return false
}

// wasteIn explains the groups that count: a fight first, and then the busiest.
func wasteIn(a *kube.Activity, o Options, counts func(kube.WriteGroup) bool) []explanation {
	groups := slices.DeleteFunc(busiestGroups(a), func(g kube.WriteGroup) bool { return !counts(g) })
	var found []explanation
	if slices.ContainsFunc(groups, isFight) {
		found = append(found, writerFight(a, o))
	}
	for _, g := range groups {
		if !isFight(g) && len(found) < 3 {
			found = append(found, wastedWrites(g, o))
		}
	}
	return found
}

func isFight(g kube.WriteGroup) bool { return g.Class == kube.WriteFight }

func confidenceIn(g kube.WriteGroup) Confidence {
	if g.Inferred*2 > g.Count {
		return Inferred
	}
	return Confirmed
}

func wastedWrites(g kube.WriteGroup, o Options) explanation {
	who, fields := userText(o, g.Writer.Name), words.List(changedPaths(g), 2)
	tell := func(code Code, confidence Confidence, brief, meaning string) explanation {
		e := explained(code, confidence, brief, "%s [%s] made %s. %s", writerText(o, g.Writer), writerSource(g.Writer), writeRate(g), meaning)
		if len(g.Sample) > 0 {
			e.note("latest write of %s: %s", who, changesText(o, g.Sample))
		}
		return e
	}
	var e explanation
	switch g.Class {
	case kube.WriteNoOp:
		e = tell(CodeNoOpWrites, confidenceIn(g), who+" writes back unchanged content",
			"None changed anything: the resourceVersion stays, no watch sees them, and only the audit log fills up.")
		e.advise("Have "+who+" compare before writing, and skip the write when nothing differs.", findWriter(o, g.Writer)...)
	case kube.WriteReorder:
		e = tell(CodeNoOpWrites, confidenceIn(g), who+" only reorders "+fields,
			"They only change the order of "+fields+", yet each is stored and wakes every watcher.")
		e.advise("Have "+who+" sort the list, and compare before writing.", findWriter(o, g.Writer)...)
	case kube.WriteTimestampChurn:
		e = tell(CodeTimestampChurn, confidenceIn(g), who+" keeps rewriting a timestamp in "+fields,
			"They change only a time in "+fields+", yet each is stored and wakes every watcher.")
		e.advise("Have "+who+" write the time only when something else changes, or keep it in a Lease.", findWriter(o, g.Writer)...)
	case kube.WriteOpaque:
		e = tell(CodeUnknown, Unknown, who+" keeps writing it, and the log does not show what",
			"The log does not hold their content, so it cannot be known which fields changed, or whether any did.")
		e.advise("Audit this kind at level RequestResponse, as deploy/audit/policy.yaml does for Nodes, or watch it with k8sdiag reconcile.")
		return e
	default:
		e = tell(CodeFrequentWrites, confidenceIn(g), who+" keeps changing "+fields,
			"They change "+fields+" again and again; each is stored and wakes every watcher.")
		e.advise("If the value is a counter or a measurement, have "+who+" publish it as a metric, or write it less often.", findWriter(o, g.Writer)...)
	}
	e.advise(whitelistAdvice)
	return e
}

func writerFight(a *kube.Activity, o Options) explanation {
	var all kube.WriteGroup
	var names, paths, commands []string
	for _, g := range a.Groups {
		if !isFight(g) {
			continue
		}
		if all.Count == 0 || g.First.Before(all.First) {
			all.First = g.First
		}
		all.Count, all.Inferred, all.Last, all.Sample = all.Count+g.Count, all.Inferred+g.Inferred, laterOf(all.Last, g.Last), g.Sample
		if g.Writer.Name != "" {
			all.Writer = g.Writer
		}
		names, paths = append(names, userText(o, g.Writer.Name), userText(o, g.Rival)), append(paths, changedPaths(g)...)
		commands = append(commands, findWriter(o, g.Writer)...)
	}
	names = distinctNames(names)
	confidence := confidenceIn(all)
	if slices.Contains(names, userText(o, "")) {
		confidence = Inferred
	}
	if len(names) == 1 {
		names = append(names, "another")
	}
	who, fields := words.List(names, 3), words.List(distinctNames(paths), 2)
	e := explained(CodeWriterFight, confidence, who+" fight over "+fields,
		"%s [%s] keep undoing each other's change to %s: %s. Whatever reads the field sees it go back and forth.",
		who, writerSource(all.Writer), fields, writeRate(all))
	if len(all.Sample) > 0 {
		e.note("latest write of the fight: %s", changesText(o, all.Sample))
	}
	e.advise("Give "+fields+" one owner: take it out of one writer's desired state, or make both want the same value.", distinctNames(commands)...)
	return e
}

// findWriter gives the command that lists the pods behind a service account.
func findWriter(o Options, w kube.Writer) []string {
	namespace, name, ok := accountOf(w.Name)
	if !ok || !o.Sees(namespace) || partOfKubernetes(w) {
		return nil
	}
	return []string{o.Kubectl(namespace, "get", "pods", "--field-selector", "spec.serviceAccountName="+name)}
}

func steadyWrites(a *kube.Activity) explanation {
	var classes []string
	unseen := 0
	for _, g := range a.Groups {
		class := writeClassNames[g.Class]
		switch {
		case g.Verb == "create" && a.Object.Kind != kube.KindNode:
			class = "creation"
		case g.Class == kube.WriteOpaque:
			unseen += g.Count
		}
		if !slices.Contains(classes, class) {
			classes = append(classes, class)
		}
	}
	if len(classes) == 0 {
		return explained(CodeSteady, Inferred, "no write was seen", "No write was seen.")
	}
	count := words.Count(a.Writes(), "write")
	e := explained(CodeSteady, Confirmed, count+" and no sign of waste", "%s (%s), and no writer that repeats itself for nothing.", count, strings.Join(classes, "; "))
	if unseen > 0 || a.AtMetadata > 0 {
		e.Confidence = Inferred
	}
	return e
}

// verdictOpenings start a summary with whether the cause matters.
var verdictOpenings = map[Code]string{
	CodeSteady: "is in its normal control loop", CodeCordoned: "is in its normal control loop",
	CodeNoOpWrites: "gets harmless but wasteful writes", CodeTimestampChurn: "gets harmless but wasteful writes",
	CodeFrequentWrites: "gets harmless but wasteful writes", CodeUnknown: "cannot be judged",
}

// verdictReport leads with the first explanation. Steady is said only if nothing else is.
func verdictReport(s *kube.Snapshot, ref kube.Ref, found []explanation) Report {
	e := found[0]
	for _, other := range found[1:] {
		if other.Code == CodeSteady {
			continue
		}
		e.also, e.evidence = append(e.also, other.Finding), append(e.evidence, other.evidence...)
		for _, fix := range other.fixes {
			if !slices.ContainsFunc(e.fixes, func(f Fix) bool { return f.Description == fix.Description }) {
				e.fixes = append(e.fixes, fix)
			}
		}
	}
	return e.report(s, ref, fmt.Sprint(ref, " ", cmp.Or(verdictOpenings[e.Code], "has a real problem")))
}
