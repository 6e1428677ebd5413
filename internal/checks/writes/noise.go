// Package writes judges repeated writes to an object: which are waste, and which keep
// triggering a controller.
package writes

import (
	"cmp"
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

// Window is how far back an answer looks at the writes that a journal remembers.
const Window = time.Hour

const (
	// Waste is wasteRun writes in a row or wasteCount at any pace; fewer are isolated.
	wasteRun, wasteCount = 3, 10
	// busyRun is how often in a row a field must really change to count as noise.
	busyRun = 5
)

// Noise explains one writer's repeated writes to an object. The writer is empty if it is unknown.
func Noise(_ context.Context, s *kube.Snapshot, ref kube.Ref, writer string, o report.Options) report.Report {
	if !o.Sees(ref.Namespace) {
		return hidden(s, ref, o)
	}
	a, _ := s.Journal.Activity(ref, s.Now.Add(-Window))
	own := func(g kube.WriteGroup) bool { return g.Writer.Name == writer && g.Class.Noisy() }
	found := wasteIn(&a, o, func(g kube.WriteGroup) bool { return own(g) && (g.Count >= wasteRun || isFight(g)) })
	if len(found) == 0 {
		found = Waste(&a, o)
	}
	if len(found) == 0 {
		// A rule may ask for fewer writes than make waste.
		found = wasteIn(&a, o, own)
	}
	found = append(found, Steady(&a))
	r := Verdict(s, ref, found)
	report.AddLines(&r, "Writers", writers.Lines(o, &a))
	if !a.Audited {
		report.Admit(&r, report.NoAudit, WithoutAudit)
	}
	return r
}

// WithoutAudit words the gap report.NoAudit for an answer about writes.
const WithoutAudit = "no-op writes, and the user behind each write: only audit events show them"

const whitelistAdvice = "If these writes are expected, whitelist this writer for these fields only. Muting a whole user would also hide what it writes in an outage."

// hidden is the answer about an object that the reader may not see.
func hidden(s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	e := report.Explain(report.CodeUnknown, report.Unknown, "it is in a namespace that cannot be shown here", "The object is in another namespace.")
	return e.Report(s, kube.Ref{Kind: ref.Kind}, "The writes to "+o.Name(ref)+" are not explained")
}

// wasteful reports whether a group is more than the odd write.
func wasteful(a *kube.Activity, g kube.WriteGroup) bool {
	if g.Class == kube.WriteEarlyHeartbeat || g.Class == kube.WriteReorder && detailOfGroup(a, g) != "" {
		// A kubelet that restarts posts its status at once.
		return g.Run >= wasteCount || g.Run >= wasteRun && g.Interval() < time.Minute
	}
	switch g.Class {
	case kube.WriteFight:
		return true
	case kube.WriteNoOp, kube.WriteTimestampChurn, kube.WriteReorder:
		// Kubernetes' own controllers repeat a write now and then, from a stale cache.
		return g.Count >= wasteCount || g.Run >= wasteRun && !writers.PartOfKubernetes(g.Writer)
	case kube.WriteOpaque:
		return g.Run >= busyRun && !writers.PartOfKubernetes(g.Writer)
	case kube.WriteOther:
		return g.Run >= busyRun && !writers.PartOfKubernetes(g.Writer) &&
			slices.ContainsFunc(g.Paths, func(p kube.PathCount) bool { return p.Count >= busyRun })
	}
	return false
}

// Waste explains the wasteful writes to an object: a fight first, and then the busiest writers.
func Waste(a *kube.Activity, o report.Options) []report.Explanation {
	return wasteIn(a, o, func(g kube.WriteGroup) bool { return wasteful(a, g) })
}

// wasteIn explains the groups that count: a fight first, and then the busiest.
func wasteIn(a *kube.Activity, o report.Options, counts func(kube.WriteGroup) bool) []report.Explanation {
	groups := slices.DeleteFunc(writers.BusiestGroups(a), func(g kube.WriteGroup) bool { return !counts(g) })
	var found []report.Explanation
	if slices.ContainsFunc(groups, isFight) {
		found = append(found, writerFight(a, o))
	}
	for _, g := range groups {
		if !isFight(g) && len(found) < 3 {
			found = append(found, wastedWrites(a, g, o))
		}
	}
	return found
}

func isFight(g kube.WriteGroup) bool { return g.Class == kube.WriteFight }

func confidenceIn(g kube.WriteGroup) report.Confidence {
	if g.Inferred*2 > g.Count {
		return report.Inferred
	}
	return report.Confirmed
}

func wastedWrites(a *kube.Activity, g kube.WriteGroup, o report.Options) report.Explanation {
	who, fields := writers.User(o, g.Writer.Name), words.List(writers.ChangedPaths(g), 2)
	explain := func(code report.Code, confidence report.Confidence, brief, meaning string) report.Explanation {
		e := report.Explain(code, confidence, brief, "%s [%s] made %s. %s", writers.Name(o, g.Writer), writers.Source(g.Writer), writers.Rate(g), meaning)
		e.Culprit = writers.Culprit(o, g.Writer.Name)
		if len(g.Sample) > 0 {
			e.Note("latest write of %s: %s", who, writers.Changes(o, g.Sample))
		}
		return e
	}
	var e report.Explanation
	if setting, ok := settings[detailOfGroup(a, g)]; ok && g.Count > 1 {
		e = explain(setting.code, confidenceIn(g), setting.brief, setting.meaning)
		setting.addTo(&e, a, g)
		e.Advise(whitelistAdvice)
		return e
	}
	if g.Count == 1 && g.Class != kube.WriteOpaque {
		return explain(report.CodeSteady, confidenceIn(g), who+" wrote it once", "It changed "+cmp.Or(fields, "nothing")+".")
	}
	switch g.Class {
	case kube.WriteEarlyHeartbeat:
		e = explain(report.CodeFrequentWrites, confidenceIn(g), who+" posts heartbeats far more often than needed",
			"They change only the time in "+cmp.Or(fields, "a heartbeat")+", yet each is stored and wakes every watcher.")
		e.Advise("Have "+who+" post when something changes, and otherwise every few minutes, as a kubelet does.", findWriter(o, g.Writer)...)
	case kube.WriteNoOp:
		e = explain(report.CodeNoOpWrites, confidenceIn(g), who+" writes back unchanged content",
			"None changed anything: the resourceVersion stays, no watch sees them, and only the audit log fills up.")
		e.Advise("Have "+who+" compare before writing, and skip the write when nothing differs.", findWriter(o, g.Writer)...)
	case kube.WriteReorder:
		e = explain(report.CodeNoOpWrites, confidenceIn(g), who+" only reorders "+fields,
			"They only change the order of "+fields+", yet each is stored and wakes every watcher.")
		e.Advise("Have "+who+" sort the list, and compare before writing.", findWriter(o, g.Writer)...)
	case kube.WriteTimestampChurn:
		e = explain(report.CodeTimestampChurn, confidenceIn(g), who+" keeps rewriting a timestamp in "+fields,
			"They change only a time in "+fields+", yet each is stored and wakes every watcher.")
		e.Advise("Have "+who+" write the time only when something else changes, or keep it in a Lease.", findWriter(o, g.Writer)...)
	case kube.WriteOpaque:
		e = explain(report.CodeUnknown, report.Unknown, who+" keeps writing it, and the log does not show what",
			"The log does not hold their content, so it cannot be known which fields changed, or whether any did.")
		e.Advise("Audit this kind at level RequestResponse, as deploy/audit/policy.yaml does for Nodes, or watch it with k8sdiag reconcile.")
		return e
	default:
		e = explain(report.CodeFrequentWrites, confidenceIn(g), who+" keeps changing "+fields,
			"They change "+fields+"; each is stored and wakes every watcher.")
		e.Advise("If the value is a counter or a measurement, have "+who+" publish it as a metric, or write it less often.", findWriter(o, g.Writer)...)
	}
	e.Advise(whitelistAdvice)
	return e
}

// findWriter gives the command that lists the pods behind a service account.
func findWriter(o report.Options, w kube.Writer) []string {
	namespace, name, ok := writers.ServiceAccount(w.Name)
	if !ok || !o.Sees(namespace) || writers.PartOfKubernetes(w) {
		return nil
	}
	return []string{o.Kubectl(namespace, "get", "pods", "--field-selector", "spec.serviceAccountName="+name)}
}

// Steady explains writes among which there is no waste.
func Steady(a *kube.Activity) report.Explanation {
	var classes []string
	unseen := 0
	for _, g := range a.Groups {
		class := writers.ClassNames[g.Class]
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
		return report.Explain(report.CodeSteady, report.Inferred, "no write was seen", "No write was seen.")
	}
	count := words.Count(a.Writes(), "write")
	e := report.Explain(report.CodeSteady, report.Confirmed, count+" and no sign of waste", "%s (%s), and no writer that repeats itself for nothing.", count, strings.Join(classes, "; "))
	if unseen > 0 || a.AtMetadata > 0 {
		e.Confidence = report.Inferred
	}
	return e
}

// verdictOpenings start a summary with whether the cause matters.
var verdictOpenings = map[report.Code]string{
	report.CodeSteady: "is in its normal control loop", report.CodeCordoned: "is in its normal control loop",
	report.CodeNoOpWrites: "gets harmless but wasteful writes", report.CodeTimestampChurn: "gets harmless but wasteful writes",
	report.CodeFrequentWrites: "gets harmless but wasteful writes", report.CodeUnknown: "cannot be judged",
	report.CodeDrainBlocked: "cannot be drained",
}

// IsProblem reports whether a verdict with this code needs somebody's attention.
func IsProblem(code report.Code) bool {
	return verdictOpenings[code] == "" || code == report.CodeDrainBlocked
}

// Verdict leads with the first explanation. Steady is said only if nothing else is.
func Verdict(s *kube.Snapshot, ref kube.Ref, found []report.Explanation) report.Report {
	e := found[0]
	for _, other := range found[1:] {
		if other.Code == report.CodeSteady {
			continue
		}
		e.Also, e.Evidence = append(e.Also, other.Finding), append(e.Evidence, other.Evidence...)
		for _, fix := range other.Fixes {
			if !slices.ContainsFunc(e.Fixes, func(f report.Fix) bool { return f.Description == fix.Description }) {
				e.Fixes = append(e.Fixes, fix)
			}
		}
	}
	return e.Report(s, ref, fmt.Sprint(ref, " ", cmp.Or(verdictOpenings[e.Code], "has a real problem")))
}
