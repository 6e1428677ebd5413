package incident

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"k8sdiag/diagnose"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

// A thread has a line for each of the worst victims, and only the names of the next.
const victimLines, victimNames = 8, 40

func (p *Part) blames() bool { return p.Culprit != report.Culprit{} }

// victim reports whether other is active, and suffers from what p is about.
func (p *Part) victim(other *Part) bool {
	return other.Active() && slices.ContainsFunc(other.Roots, func(root kube.Ref) bool { return slices.Contains(p.About, root) })
}

// shared reports whether the incident is that of a culprit, and has more than one subject.
func (in *Incident) shared() bool { return sharedBy(in.Own()) }

func sharedBy(own []*Part) bool {
	return slices.ContainsFunc(own, (*Part).blames) && slices.ContainsFunc(own, func(p *Part) bool { return p.Topic != own[0].Topic })
}

// victimTopics holds the topics of the parts that suffer from another of the parts.
func victimTopics(parts []*Part) map[string]bool {
	if !slices.ContainsFunc(parts, func(p *Part) bool { return len(p.Roots) > 0 }) {
		return nil
	}
	present, victims := map[kube.Ref]bool{}, map[string]bool{}
	for _, p := range parts {
		present[p.About[0]] = true
	}
	for _, p := range parts {
		if slices.ContainsFunc(p.Roots, func(root kube.Ref) bool { return present[root] }) {
			victims[p.Topic] = true
		}
	}
	return victims
}

func culpritOf(own []*Part) report.Culprit {
	if i := slices.IndexFunc(own, (*Part).blames); i >= 0 {
		return own[i].Culprit
	}
	return report.Culprit{}
}

// withCulprit lets a silence on a culprit mute all of its thread, the culprit's own parts too.
func withCulprit(labels silences.Labels, culprit report.Culprit) silences.Labels {
	if culprit == (report.Culprit{}) || labels["culprit"] == culprit.Label() {
		return labels
	}
	with := silences.Labels{}
	maps.Copy(with, labels)
	with["culprit"] = culprit.Label()
	return with
}

// trimVictims keeps a record small, however many victims it has. A part that comes to lead gets its report in the next pass.
func trimVictims(own []*Part) {
	shared := sharedBy(own)
	for _, p := range own {
		if p.Terse = shared && p.Active() && p.Topic != own[0].Topic && !p.ofNode(); p.Terse {
			p.Report, p.Logs = nil, nil
		}
	}
}

// Victims returns one part for each subject that shares the thread for its culprit, the worst first. Most incidents have none.
func (in *Incident) Victims() (victims []*Part) {
	own := in.Own()
	if !sharedBy(own) {
		return nil
	}
	seen := map[string]bool{own[0].Topic: !ledByVictim(own)}
	for _, p := range own {
		if !seen[p.Topic] {
			seen[p.Topic], victims = true, append(victims, p)
		}
	}
	return victims
}

// ledByVictim is false where the culprit's own problem leads.
func ledByVictim(own []*Part) bool { return len(victimTopics(own)) == 0 }

func subjectsOf(victims []*Part) (refs []kube.Ref) {
	for _, p := range victims {
		refs = append(refs, p.About...)
	}
	return refs
}

func countOf(subjects []kube.Ref) string {
	nodes := len(slices.DeleteFunc(slices.Clone(subjects), func(ref kube.Ref) bool { return ref.Kind != kube.KindNode }))
	switch nodes {
	case 0:
		return words.Count(len(subjects), "workload")
	case len(subjects):
		return words.Count(nodes, "node")
	}
	return words.Count(nodes, "node") + " and " + words.Count(len(subjects)-nodes, "workload")
}

var victimStates = map[string]string{
	rules.PodPending: "cannot start", rules.PodCrashing: "are crash-looping", rules.PodUnready: "are not ready",
	rules.WorkloadProblem: "cannot get their pods", rules.NodeNotReady: "are not ready",
}

// victimsTitle gives "30 workloads cannot start because of Secret db-credentials".
func victimsTitle(victims []*Part) string {
	state := victimStates[victims[0].Signal]
	if state == "" || slices.ContainsFunc(victims, func(p *Part) bool { return p.Signal != victims[0].Signal }) {
		state = "are failing"
	}
	return fmt.Sprintf("%s %s because of %s", countOf(subjectsOf(victims)), state, culpritOf(victims))
}

// victimsCause adds to the leading part's cause who suffers from it.
func victimsCause(own, victims []*Part) string {
	subjects, lead := subjectsOf(victims), own[0]
	if !ledByVictim(own) {
		return fmt.Sprintf("%s This affects %s: %s.", lead.cause(), countOf(subjects), words.List(namesOf(subjects), 5))
	}
	if lead.ofNode() {
		return lead.cause()
	}
	var namespaces []string
	for _, ref := range subjects {
		namespaces = append(namespaces, ref.Namespace)
	}
	return fmt.Sprintf("They are in %s. For example, %s", words.List(report.Distinct(namespaces), 5), lead.Line())
}

func victimsSection(victims []*Part) diagnose.Section {
	section := diagnose.Section{Title: countOf(subjectsOf(victims)) + " affected"}
	for _, p := range victims[:min(len(victims), victimLines)] {
		section.Lines = append(section.Lines, p.Title())
	}
	if len(victims) > victimLines {
		section.Lines = append(section.Lines, "also "+words.List(namesOf(subjectsOf(victims[victimLines:])), victimNames))
	}
	return section
}

// victimsScope is the narrowest silence for a culprit's thread. It names the namespaces, so that victims in other channels are still heard.
func victimsScope(own []*Part) silences.Matchers {
	scope := silences.Matchers{anyOf("culprit", []string{culpritOf(own).Label()})}
	var namespaces []string
	for _, ref := range subjectsOf(own) {
		namespaces = append(namespaces, ref.Namespace)
	}
	const mostNamespaces = 14 // of 63 characters, within a matcher's limit
	if namespaces = report.Distinct(namespaces); namespaces[0] != "" && len(namespaces) <= mostNamespaces {
		scope = append(scope, anyOf("namespace", namespaces))
	}
	return scope
}

func namesOf(refs []kube.Ref) []string {
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = path.Join(ref.Namespace, ref.Name)
	}
	slices.Sort(names)
	return names
}
