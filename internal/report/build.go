package report

import (
	"k8sdiag/kube"
)

// New returns an empty report about an object. Its lists print as [], not as null.
func New(s *kube.Snapshot, about kube.Ref) Report {
	return Report{
		Subject: Subject{Cluster: s.Cluster, Kind: string(about.Kind), Namespace: about.Namespace, Name: about.Name},
		Nodes:   []NodeResult{}, Fixes: []Fix{}, NotChecked: []string{},
	}
}

// Hidden is the answer about an object whose namespace the reader may not see. It names only the kind.
func Hidden(s *kube.Snapshot, kind kube.Kind, noun string) Report {
	e := Explain(CodeUnknown, Unknown, "its namespace is not visible here", "The %s's namespace is not visible here.", noun)
	return e.Report(s, kube.Ref{Kind: kind}, "No answer")
}

// ForPod starts a report on where a pod is or could go, which needs current pods and nodes.
func ForPod(s *kube.Snapshot, p *kube.Pod) Report {
	r := New(s, p.Ref())
	r.Facts.Impact.Pods = 1
	for _, kind := range []kube.Kind{kube.KindPod, kube.KindNode} {
		if s.Covers(kind) && !s.Fresh(kind) {
			Admit(&r, KindGap(s, kind), "Recent changes: "+s.Gap(kind))
		}
	}
	return r
}

// AddLines adds a section, unless it would be empty.
func AddLines(r *Report, title string, lines []string) {
	if len(lines) > 0 {
		r.Sections = append(r.Sections, Section{Title: title, Lines: lines})
	}
}
