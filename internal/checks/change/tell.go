package change

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// tell writes the findings into the report. Its times are instants, so that no text changes with the clock.
func (t *trouble) tell(r *report.Report) {
	if len(t.found) == 0 {
		return
	}
	section := report.Section{Title: "What changed"}
	slices.SortStableFunc(t.found, func(a, b finding) int { return inspect.OneIf(t.elsewhere(a)) - inspect.OneIf(t.elsewhere(b)) })
	for _, f := range t.found[:min(len(t.found), mostChanges)] {
		f.Message = t.sentence(f)
		r.Changes, section.Lines = append(r.Changes, f.Change), append(section.Lines, f.lines()...)
	}
	r.Summary += " " + r.Changes[0].Message
	r.Sections = slices.Concat([]report.Section{section}, r.Sections)
	if i := slices.IndexFunc(t.found, func(f finding) bool { return f.release != nil }); i >= 0 {
		t.blame(r, t.found[i].release)
	}
}

// blame makes a release the culprit and its rollback the first fix, unless the fault is known to lie elsewhere.
func (t *trouble) blame(r *report.Report, release *release) {
	culprit := kube.Ref(r.Facts.Culprit)
	// For a pod without a node, the culprit is only what came closest to fitting it.
	// A namespace's rules were there before the release that breaks them.
	leads := culprit.Name == "" || culprit.Kind == kube.KindNamespace || culprit == release.workload || release.unscheduled
	r.Facts.UsualStart = release.usualStart
	if culprit.Name == "" && release.revision.Name != "" {
		r.Facts.Culprit = t.o.Blame(release.revision)
	}
	if culprit == release.workload && r.Facts.Fault != "" {
		r.Facts.Fault += " since its latest release"
	}
	if culprit.Name == "" && t.owns(release.workload) {
		r.Findings = slices.Clone(r.Findings)
		for i, f := range r.Findings {
			if i == 0 || f.Code == t.cause.code {
				r.Findings[i].Detail = cmp.Or(f.Detail, DetailNewRevision)
			}
		}
	}
	if release.fix.Description == "" {
		return
	}
	r.Fixes = slices.DeleteFunc(slices.Clone(r.Fixes), func(f report.Fix) bool { return f.Description == release.fix.Description })
	if leads && release.rollsBack {
		r.Fixes = slices.Insert(r.Fixes, 0, release.fix)
	} else {
		r.Fixes = append(r.Fixes, release.fix)
	}
}

func (f finding) object() kube.Ref {
	return kube.Ref{Kind: kube.Kind(f.Object.Kind), Namespace: f.Object.Namespace, Name: f.Object.Name}
}

// title gives "release of Deployment shop/web at Mar 2 11:50:00 UTC".
func (f finding) title(named bool) string {
	text := f.noun
	if named {
		text += " of " + f.object().String()
	}
	if f.Others > 0 {
		text += fmt.Sprintf(" and %d more", f.Others)
	}
	if !f.At.IsZero() {
		text += " at " + report.Instant(f.At)
	}
	return text
}

func (t *trouble) sentence(f finding) string {
	text := "This follows a " + f.title(f.Kind == report.ChangeNode || f.Kind == report.ChangeService || !t.owns(f.object()))
	if t.elsewhere(f) {
		text = "Another node would have taken it, until a " + f.title(true)
	}
	if who := cmp.Or(f.User, f.Manager); who != "" {
		text += " by " + who
	}
	var clauses []string
	for _, field := range f.Fields[:f.bearing] {
		if field.Field == "image" {
			field.From, field.To = shortImages(field.From, field.To)
		}
		clauses = append(clauses, field.Clause())
	}
	return text + " (" + words.List(clauses, 3) + ")."
}

// elsewhere reports a change that closed other nodes to a pod than the one whose state is given as the cause.
func (t *trouble) elsewhere(f finding) bool {
	if f.Kind != report.ChangeNode || t.cause.class() != placeClass {
		return false
	}
	if culprit := t.cause.culprit; culprit.Kind == kube.KindNode {
		return f.Object.Name != culprit.Name && !slices.Contains(f.nodes, culprit.Name)
	}
	n := t.s.Node(f.Object.Name)
	return t.cause.code == report.CodeCordoned && n != nil && !n.Unschedulable
}

// shortImages drops the registry and path that two images share, and most of a digest.
func shortImages(from, to string) (string, string) {
	if path := from[:strings.LastIndex(from, "/")+1]; path == to[:strings.LastIndex(to, "/")+1] {
		from, to = from[len(path):], to[len(path):]
	}
	short := func(image string) string {
		if name, digest, pinned := strings.Cut(image, "@"); pinned {
			return name + "@" + words.Clip(digest, 20)
		}
		return image
	}
	return short(from), short(to)
}

func (f finding) lines() []string {
	head := f.title(true)
	if f.Revision != "" && f.ComparedWith != "" {
		head += ", from revision " + f.ComparedWith + " to " + f.Revision
	}
	switch {
	case f.User != "" && f.Manager != "":
		head += ", by " + f.User + " (field manager " + f.Manager + ")"
	case f.User != "":
		head += ", by " + f.User
	case f.Manager != "":
		head += ", by field manager " + f.Manager
	}
	lines := []string{head}
	if f.Cause != "" {
		lines = append(lines, "its change-cause: "+f.Cause)
	}
	var fields []string
	for _, field := range f.Fields {
		fields = append(fields, field.String())
	}
	lines = append(lines, report.FirstLines(fields, 8, "change")...)
	if f.release != nil {
		lines = append(lines, f.release.comparison)
	}
	return lines
}
