package writes

import (
	"slices"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/writers"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

func writerFight(a *kube.Activity, o report.Options) report.Explanation {
	var all kube.WriteGroup
	var paths, commands []string
	groups := slices.DeleteFunc(slices.Clone(a.Groups), func(g kube.WriteGroup) bool { return !isFight(g) })
	for _, g := range groups {
		if all.Count == 0 || g.First.Before(all.First) {
			all.First = g.First
		}
		all.Count, all.Inferred, all.Last, all.Sample = all.Count+g.Count, all.Inferred+g.Inferred, inspect.Later(all.Last, g.Last), g.Sample
		if g.Writer.Name != "" && all.Writer.Evidence != kube.ByAudit {
			all.Writer = g.Writer
		}
		paths, commands = append(paths, writers.ChangedPaths(g)...), append(commands, findWriter(o, g.Writer)...)
	}
	var names []string
	var culprit report.Culprit
	confidence := confidenceIn(all)
	for _, name := range fighters(groups) {
		if names = append(names, writers.User(o, name)); name == "" {
			confidence = report.Inferred
		}
		if culprit.Name == "" {
			culprit = writers.Culprit(o, name)
		}
	}
	if names = report.Distinct(names); len(names) == 1 {
		names = append(names, "another")
	}
	who, fields := words.List(names, 3), words.List(report.Distinct(paths), 2)
	e := report.Explain(report.CodeWriterFight, confidence, who+" fight over "+fields,
		"%s [%s] keep undoing each other's change to %s: %s. Whatever reads the field sees it go back and forth.",
		who, writers.Source(all.Writer), fields, writers.Rate(all))
	e.Culprit = culprit
	if len(all.Sample) > 0 {
		e.Note("latest write of the fight: %s", writers.Changes(o, all.Sample))
	}
	if e.Detail = DetailOf(a.Object, kube.WriteFight, all.Writer, paths); e.Detail == detailAddresses {
		e.Say("A kubelet sets the addresses itself unless it runs with --cloud-provider=external, which leaves them to the cloud controller.")
		e.Fixes = append(e.Fixes, addressesFix)
		return e
	}
	e.Advise("Give "+fields+" one owner: take it out of one writer's desired state, or make both want the same value.", report.Distinct(commands)...)
	return e
}

// fighters names the writers of a fight as well as is known, in order of name. A write that still waits for its
// audit event has a field manager for a name, or none, and is no third party.
func fighters(groups []kube.WriteGroup) []string {
	var proven, named, all []string
	for _, g := range groups {
		if g.Writer.Evidence == kube.ByAudit {
			proven = append(proven, g.Writer.Name)
		}
		for _, name := range []string{g.Writer.Name, g.Rival} {
			if i := slices.IndexFunc(groups, func(p kube.WriteGroup) bool { return p.Writer.Evidence == kube.ByAudit && p.Manager == name }); i >= 0 && name != "" {
				name = groups[i].Writer.Name
			}
			if all = append(all, name); name != "" {
				named = append(named, name)
			}
		}
	}
	for _, names := range [][]string{proven, named} {
		if names = report.Distinct(names); len(names) > 1 {
			return names
		}
	}
	return report.Distinct(all)
}
