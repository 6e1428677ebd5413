package question

import (
	"cmp"
	"slices"
	"strings"

	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// finding is the problems of one subject with one cause, as the part that they would be of an incident.
type finding struct {
	*incident.Part
	problem detect.Problem
	weight  int
	// parent is the finding that explains this one, if any.
	parent *finding
}

func newFinding(p detect.Problem) *finding {
	return &finding{problem: p, Part: &incident.Part{
		Signal: p.Signal.Kind, About: []kube.Ref{p.About}, Since: p.Since, BecauseOf: p.BecauseOf, Culprit: p.Culprit, Roots: p.Roots,
		Impact: p.Impact, Labels: p.Signal.MatchLabels(), Explanation: incident.Explanation{Code: report.Code(p.Signal.Cause)},
	}}
}

func (f *finding) add(p detect.Problem, weight int) {
	f.Count, f.weight = f.Count+1, max(f.weight, weight)
	// A culprit is blamed only if it caused every member.
	if p.Culprit != f.Culprit {
		f.Culprit, f.Roots = report.Culprit{}, nil
	}
}

func (f *finding) sharesCulprit(p *incident.Part) bool {
	return f.Culprit != report.Culprit{} && p.Culprit == f.Culprit
}

// vague reports a finding that names no cause of its own, and so may well follow from another that does.
func (f *finding) vague() bool {
	switch f.Code {
	case report.CodeUnknown, report.CodeCrash, report.CodeProbeFailing, report.CodeProbeTimeout:
		return f.problem.Signal.Detail == ""
	default:
		return false
	}
}

func (f *finding) root() *finding {
	for f.parent != nil {
		f = f.parent
	}
	return f
}

// follow puts f under the finding that explains it, unless that is nil or follows from f.
func (f *finding) follow(cause *finding) {
	if cause != nil && f.parent == nil && cause.root() != f {
		f.parent = cause
	}
}

// group is what would share a thread. The first finding leads.
type group []*finding

// groupByCause returns the groups, the worst first.
func groupByCause(s *kube.Snapshot, found []*finding) (groups []group) {
	slices.SortStableFunc(found, func(a, b *finding) int { return cmp.Or(b.weight-a.weight, a.Since.Compare(b.Since)) })
	link(s, found)
	index := map[*finding]int{}
	for _, f := range found {
		root := f.root()
		if _, ok := index[root]; !ok {
			index[root], groups = len(groups), append(groups, group{root})
		}
		if f != root {
			groups[index[root]] = append(groups[index[root]], f)
		}
	}
	slices.SortStableFunc(groups, func(a, b group) int {
		return cmp.Or(b.weight()-a.weight(), inspect.OneIf(b.down())-inspect.OneIf(a.down()),
			inspect.OneIf(a[0].Occurrence())-inspect.OneIf(b[0].Occurrence()), min(len(b.victims()), 1)-min(len(a.victims()), 1),
			inspect.OneIf(a[0].vague())-inspect.OneIf(b[0].vague()))
	})
	return groups
}

// link finds what explains each finding, by the rules that give incidents their threads.
func link(s *kube.Snapshot, found []*finding) {
	worst, byCulprit := map[kube.Ref]*finding{}, map[report.Culprit]*finding{}
	for _, f := range found {
		if known := worst[f.About[0]]; !f.Occurrence() && (known == nil || known.Symptom() && !f.Symptom()) {
			worst[f.About[0]] = f
		}
	}
	for _, f := range found {
		switch own := worst[f.About[0]]; {
		case f.Signal != rules.WorkloadProblem || !f.Symptom() || own.Signal == rules.WorkloadProblem:
		case awaitsDeletion(s, own.problem):
			own.follow(f)
		default:
			f.follow(own)
		}
		if node := worst[kube.Ref{Kind: kube.KindNode, Name: f.BecauseOf}]; node != nil && node.Kind().NodeHealth {
			f.follow(node)
		}
	}
	var outages []*finding
	for _, f := range found {
		for _, root := range f.Roots {
			f.follow(worst[root])
		}
		if f.Culprit != (report.Culprit{}) {
			key := f.Culprit
			if key.Kind == kube.KindNode {
				// A node has many ways to fail.
				key.Namespace = string(f.Code)
			}
			f.follow(byCulprit[key])
			byCulprit[key] = cmp.Or(byCulprit[key], f)
		} else if f.Signal == rules.NodeNotReady {
			if last := len(outages) - 1; last >= 0 && incident.Together(outages[last].Since, f.Since) {
				f.follow(outages[last].root())
			}
			outages = append(outages, f)
		}
	}
}

// awaitsDeletion reports a StatefulSet's pod with an earlier template. Its own fault may be mended already.
func awaitsDeletion(s *kube.Snapshot, p detect.Problem) bool {
	pod, owner := s.Pod(p.Signal.Namespace, p.Signal.Name), s.Workload(p.About)
	return pod != nil && owner != nil && owner.StatefulSet != nil && inspect.Outdated(s, pod, owner)
}

func (g group) weight() int {
	return slices.MaxFunc(g, func(a, b *finding) int { return a.weight - b.weight }).weight
}

func (g group) down() bool {
	return slices.ContainsFunc(g, func(f *finding) bool {
		return f.Impact.Down || f.Signal == rules.NodeNotReady || f.Signal == rules.ControlPlaneStopped
	})
}

// victims has one part for each subject but the leading one.
func (g group) victims() (parts []*incident.Part) {
	seen := map[kube.Ref]bool{g[0].About[0]: true}
	for _, f := range g {
		if !seen[f.About[0]] {
			seen[f.About[0]], parts = true, append(parts, f.Part)
		}
	}
	return parts
}

// report explains the group by its leading finding, and counts and lists the rest.
func (g group) report(s *kube.Snapshot, explain func(detect.Problem) *report.Report) report.Report {
	lead, victims := g[0], g.victims()
	problem, all := lead.problem, slices.Concat([]*incident.Part{lead.Part}, victims)
	if lead.Signal == rules.NodeNotReady {
		var nodes []string
		for _, p := range all {
			if p.Signal == rules.NodeNotReady {
				nodes = append(nodes, p.About[0].Name)
			}
		}
		problem, _ = detect.Outage(s, nodes) // the snapshot is the one in which they are down
		victims = slices.DeleteFunc(victims, func(p *incident.Part) bool { return p.Signal == rules.NodeNotReady })
	}
	lead.Report = explain(problem)
	r := *lead.Report
	r.Facts.Urgent = g.weight() == rules.SeverityRank(rules.Critical)
	if len(all) == 1 {
		return r
	}
	for _, p := range all {
		r.Affected = append(r.Affected, report.Subject{Cluster: s.Cluster, Kind: string(p.About[0].Kind), Namespace: p.About[0].Namespace, Name: p.About[0].Name})
	}
	switch {
	case len(victims) == 0:
		return r
	case lead.Signal != rules.NodeNotReady && slices.ContainsFunc(victims, lead.sharesCulprit):
		victims, r.Findings = all, slices.Clone(r.Findings)
		r.Summary = incident.VictimsTitle(victims) + "."
		for i := range r.Findings {
			r.Findings[i].InSummary = false
		}
	default:
		r.Summary = strings.TrimSuffix(r.Summary, ".") + incident.Consequence(victims) + "."
	}
	r.Fixes = slices.Concat(incident.OneFix(r, victims), r.Fixes[min(len(r.Fixes), 1):])
	r.Sections = slices.Concat([]report.Section{incident.VictimsSection(victims)}, r.Sections)
	return r
}
