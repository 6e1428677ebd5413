package incident

import (
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/access"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/silences"
)

// An audience is the patterns for the namespaces that a channel may learn about, or nil for all.

// For returns the incident as an audience may see it, or nil if that is none of its own parts.
// Every incident passes through here on its way to a person. The result must not be changed.
func (in *Incident) For(audience []string) *Incident {
	if audience == nil {
		return in
	}
	view := in.Clone()
	view.Parts = slices.DeleteFunc(view.Parts, func(p *Part) bool { return !p.ShownTo(audience) })
	if len(view.Own()) == 0 {
		return nil
	}
	for _, p := range view.Parts {
		p.confine(audience)
	}
	if in.Widest != nil && !access.Covers(audience, in.Widest.Audience) {
		view.Widest = nil
	}
	view.confineSilences(audience)
	return view
}

// ListedFor is For, for lists and digests. Those of a confined audience leave out what is outside namespaces, such as nodes.
func (in *Incident) ListedFor(audience []string) *Incident {
	view := in.For(audience)
	if audience != nil && view != nil && slices.ContainsFunc(view.Own(), func(p *Part) bool { return NamespaceOf(p.About[0]) == "" }) {
		return nil
	}
	return view
}

// Hides reports whether For leaves out a problem that lasts.
func (in *Incident) Hides(audience []string) bool {
	return audience != nil && slices.ContainsFunc(in.Parts, func(p *Part) bool { return p.Active() && !p.ShownTo(audience) })
}

// NamespaceOf is the namespace that an object's name gives away, or "".
func NamespaceOf(ref kube.Ref) string {
	if ref.Kind == kube.KindNamespace {
		return ref.Name
	}
	return ref.Namespace
}

// ShownTo reports whether the part may be posted for an audience. One about nodes may be posted anywhere.
func (p *Part) ShownTo(audience []string) bool {
	foreign := func(ref kube.Ref) bool { return access.Foreign(audience, "namespace", NamespaceOf(ref)) }
	return audience == nil || !foreign(p.Object) && !slices.ContainsFunc(p.About, foreign)
}

// confine takes out of a copy of a part what it says of other namespaces.
func (p *Part) confine(audience []string) {
	if p.Cause != "" && !access.Covers(audience, p.Audience) {
		p.Cause, p.Report, p.Logs, p.Links = "Cause: "+string(p.Code)+".", nil, nil, nil
	}
	if access.Foreign(audience, "culprit", p.Culprit.Label()) {
		p.Culprit, p.Roots, p.Cleared = report.Culprit{}, nil, time.Time{}
	}
	foreign := func(label, value string) bool { return access.Foreign(audience, label, value) }
	p.Labels, p.Group = maps.Clone(p.Labels), maps.Clone(p.Group)
	maps.DeleteFunc(p.Labels, foreign)
	maps.DeleteFunc(p.Group, foreign)
	if namespace := p.Labels["namespace"]; namespace != "" && p.Group != nil {
		// The group gives the scope of its silence buttons.
		p.Group["namespace"] = namespace
	}
	p.Writes = slices.DeleteFunc(slices.Clone(p.Writes), func(w silences.Write) bool { return !OwnWriters(audience, w.Writers...) })
	if e := p.Whitelisted; e != nil && !OwnEntry(audience, *e) {
		p.Whitelisted = &silences.Entry{Author: e.Author}
	}
}

// confineSilences leaves of another's silence only who made it and when it ends. Even the ID may be the name of a maintenance window.
func (in *Incident) confineSilences(audience []string) {
	own := func(m silences.Matchers) bool {
		return OwnSilence(audience, m) || m != nil && m.Equal(in.scope(in.told(), in.Peers()))
	}
	if s := in.Silence; s != nil && !own(s.Matchers) {
		in.Silence = &silences.Silence{Author: s.Author, Start: s.Start, End: s.End}
	}
	muted := map[string]string{}
	for id, matchers := range in.Muted {
		if !own(in.Mutes[id]) {
			id, matchers = "", ""
		}
		muted[id] = matchers
	}
	in.Muted, in.Mutes = muted, nil
}

// OwnSilence reports whether matchers keep to an audience's namespaces, and name no other.
func OwnSilence(audience []string, matchers silences.Matchers) bool {
	return matchers.Within(access.Visible(audience)) &&
		!slices.ContainsFunc(matchers, func(m silences.Matcher) bool { return access.Foreign(audience, m.Key, m.Value) })
}

// OwnEntry is OwnSilence for a whitelist entry.
func OwnEntry(audience []string, e silences.Entry) bool {
	return access.SeesObject(audience, e.Name) && OwnWriters(audience, e.Writer)
}

// OwnWriters reports whether an audience may learn all these names of a writer.
func OwnWriters(audience []string, names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return access.Foreign(audience, "writer", name) })
}
