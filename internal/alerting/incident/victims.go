package incident

import (
	"maps"
	"path"
	"slices"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/silences"
)

func (p *Part) blames() bool { return p.Culprit != report.Culprit{} }

// victim reports whether other is active, and suffers from what p is about.
func (p *Part) victim(other *Part) bool {
	return other.Active() && slices.ContainsFunc(other.Roots, func(root kube.Ref) bool { return slices.Contains(p.About, root) })
}

// shared reports whether the incident is that of a culprit, and has more than one subject.
func (in *Incident) shared() bool { return sharedAmong(in.Parts, in.owns) }

func (in *Incident) inEpisode(p *Part) bool {
	return !p.Follows && (p.Active() || !p.Ended.Before(in.Opened))
}

// episode returns the incident's own parts since it last opened, those that have ended too.
func (in *Incident) episode() []*Part {
	return slices.DeleteFunc(slices.Clone(in.Parts), func(p *Part) bool { return !in.inEpisode(p) })
}

// sharedAmong is asked for each victim in each pass, and so stops as soon as it knows.
func sharedAmong(parts []*Part, counts func(*Part) bool) bool {
	i := slices.IndexFunc(parts, func(p *Part) bool { return p.blames() && counts(p) })
	return i >= 0 && slices.ContainsFunc(parts, func(p *Part) bool { return p.Topic != parts[i].Topic && !p.Received() && counts(p) })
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
	shared := sharedAmong(own, func(*Part) bool { return true })
	for _, p := range own {
		if p.Terse = shared && p.Active() && p.Topic != own[0].Topic && !p.ofNode(); p.Terse {
			p.Report, p.Logs = nil, nil
		}
	}
}

// Victims returns one part for each subject that shares the thread for its culprit, the worst first. Most incidents have none.
func (in *Incident) Victims() (victims []*Part) {
	own := in.Own()
	if !sharedAmong(own, func(*Part) bool { return true }) {
		return nil
	}
	seen := map[string]bool{own[0].Topic: !ledByVictim(own)}
	for _, p := range own {
		if !seen[p.Topic] && !p.Received() {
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
