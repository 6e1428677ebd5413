package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/alertlabels"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/checks/app"
	"k8sdiag/internal/link"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// alertFinding is what we can say of a group of alerts.
type alertFinding struct {
	// object is what was explained, if anything, and gone the pod or Job that its workload stands in for.
	object, gone kube.Ref
	// report is shared. Unless faulty is set, it has no fix.
	report *report.Report
	kin    []kube.Ref
	faulty bool
}

// diagnoseAlerts explains the one object that the alerts name, or else their workload. It is false if the pass has no time for that.
func (p *pass) diagnoseAlerts(ctx context.Context, g *alertGroup, audience []string) (alertFinding, bool) {
	if !g.known {
		f := alertFinding{report: nothingFound(report.CodeUnknown, report.Unknown, p.whyUnexplained(g))}
		if !g.elsewhere && g.about.Kind != incident.KindAlert {
			f.kin = []kube.Ref{g.about}
		}
		return f, true
	}
	object := g.members[0].object
	if !p.s.Has(object) || slices.ContainsFunc(g.members, func(m firing) bool { return m.object != object }) {
		object = g.about
	}
	options, name := p.options(), ""
	if audience != nil {
		options.Visible, name = access.Visible(audience), fmt.Sprint(audience)
	}
	found, ok := p.detector.Alerted(ctx, p.s, object, name, options)
	if !ok {
		return alertFinding{}, false
	}
	f := alertFinding{object: object, report: found.Report, kin: found.Kin, faulty: !app.Well(*found.Report)}
	if !f.faulty {
		f.report = nothingFound(report.CodeHealthy, report.Confirmed,
			"k8sdiag finds nothing wrong with "+object.String()+". It reads no metrics, so the alert may still be right.")
		f.report.Subject, f.report.NotChecked = found.Report.Subject, found.Report.NotChecked
		f.report.Facts.Gaps, f.report.Facts.WithAge = found.Report.Facts.Gaps, found.Report.Facts.WithAge
		f.report.Findings = append(f.report.Findings, found.Report.Published().Cause())
	}
	if named := g.members[0].object; named != object && !p.s.Has(named) {
		f.gone = named
	}
	return f, true
}

func nothingFound(code report.Code, confidence report.Confidence, text string) *report.Report {
	return &report.Report{Summary: text, Findings: []report.Finding{{Code: code, Confidence: confidence, Message: text, InSummary: true}}}
}

func (p *pass) whyUnexplained(g *alertGroup) string {
	const nothing = "k8sdiag found nothing to explain: "
	switch about, cluster := g.about, g.members[0].Labels["cluster"]; {
	case about.Kind == incident.KindAlert:
		return nothing + "the labels name no pod, workload, node, claim or autoscaler."
	case g.elsewhere && cluster == "":
		return nothing + "it watches several clusters, and the alert has no label cluster."
	case g.elsewhere:
		return nothing + "it watches no cluster named " + words.Clip(cluster, 100) + "."
	case about.Namespace != "" && !p.s.ReadsNamespace(about.Namespace):
		return nothing + "it does not watch namespace " + about.Namespace + "."
	case !p.synced:
		return nothing + "it cannot read the cluster."
	case !p.s.Fresh(about.Kind):
		return nothing + p.s.Gap(about.Kind) + "."
	default:
		return nothing + about.String() + " was not found."
	}
}

// explainAlerts puts what the first alert says before what we found, and adds the alert as it came to the evidence.
func explainAlerts(members []alertProblem, found alertFinding, censor alertlabels.Censor) incident.Explanation {
	first, r := members[0], *found.report
	e := incident.Explanation{Code: r.Cause().Code, Cause: r.Summary, Report: &r}
	if found.faulty {
		// The fault need not be why the alert fires, so it is not worded as its cause.
		if e.Cause = "k8sdiag finds: " + r.Summary; r.Cause().Confidence == report.Inferred {
			e.Cause += " (Inferred, not confirmed.)"
		}
	}
	if found.gone.Name != "" {
		gone := found.gone.String() + " was not found, so its workload was looked at."
		e.Cause, r.Findings = e.Cause+" "+gone, append(slices.Clip(r.Findings), report.Finding{Code: report.CodeUnknown, Confidence: report.Confirmed, Message: gone})
	}
	e.Cause = words.Inert(e.Cause)
	for _, name := range []string{"summary", "message", "description"} {
		if said := strings.TrimSpace(first.Annotations[name]); said != "" && !censor.Hides(said) {
			e.Cause = "Alertmanager: " + words.Clip(words.Inert(said), 300) + "\n" + e.Cause
			break
		}
	}
	r.Sections = append(slices.Clip(r.Sections), report.Section{Title: "The alert, as Alertmanager sent it", Lines: asSent(members, censor)})
	for _, l := range []link.Link{{Text: "Alert's source", URL: first.GeneratorURL}, {Text: "Alert's runbook", URL: first.Annotations["runbook_url"]}} {
		if isLink(l.URL) && !censor.Hides(l.URL) {
			e.Links = append(e.Links, l)
		}
	}
	return e
}

// isLink refuses other schemes, an address that was cut, and one that would not print as it is.
func isLink(text string) bool {
	web := strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://")
	return web && words.Inert(text) == text && !strings.ContainsAny(text, " <>|…")
}

func asSent(members []alertProblem, censor alertlabels.Censor) []string {
	first, hidden := members[0], 0
	var pairs, notes, others []string
	for _, name := range slices.Sorted(maps.Keys(first.Labels)) {
		if censor.HidesLabel(name) {
			hidden++
		} else if name != "alertname" {
			pairs = append(pairs, name+"="+words.Clip(first.Labels[name], 200))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(first.Annotations)) {
		if value := first.Annotations[name]; censor.Hides(value) {
			hidden++
		} else {
			notes = append(notes, name+": "+words.Clip(value, 1000))
		}
	}
	lines := slices.Concat([]string{strings.TrimSpace(first.Name() + " " + strings.Join(pairs, " "))}, report.FirstLines(notes, 10, "annotation"))
	if hidden > 0 {
		lines = append(lines, fmt.Sprintf("Labels and annotations left out, as they may name another namespace: %d.", hidden))
	}
	for _, m := range members[1:] {
		name := m.object.Name
		if name == "" && !censor.HidesLabel("pod") {
			name = cmp.Or(m.Labels["pod"], m.Labels["instance"])
		}
		if name != "" && name != cmp.Or(first.object.Name, first.Labels["pod"], first.Labels["instance"]) && !censor.Hides(name) {
			others = append(others, name)
		}
	}
	if others = report.Distinct(others); len(others) > 0 {
		lines = append(lines, "It also fires for "+words.List(others, 10)+".")
	}
	for i := range lines {
		lines[i] = words.Inert(lines[i])
	}
	return lines
}
