package diagnose

import (
	"fmt"
	"slices"
)

// podCause is a finding about a pod that has a node, with its evidence and fixes.
type podCause struct {
	Finding
	evidence []string
	fixes    []Fix
}

func newPodCause(code Code, format string, args ...any) *podCause {
	return &podCause{Finding: Finding{Code: code, Message: fmt.Sprintf(format, args...), Confidence: Confirmed}}
}

func (f *podCause) advise(text string, commands ...string) *podCause {
	f.fixes = append(f.fixes, Fix{Description: text, Commands: append([]string{}, commands...)})
	return f
}

func (f *podCause) cite(c *schedCluster, source, message string) *podCause {
	if message != "" {
		f.evidence = append(f.evidence, source+": "+c.quote(message))
	}
	return f
}

// addCauses adds as many of them as fit one screen.
func addCauses(r *Report, faults []*podCause) {
	var evidence []string
	for _, f := range faults[:min(len(faults), 4)] {
		r.Findings, evidence = append(r.Findings, f.Finding), append(evidence, f.evidence...)
		for _, fix := range f.fixes {
			if len(r.Fixes) < fixMaxShown && !slices.ContainsFunc(r.Fixes, func(had Fix) bool { return had.Description == fix.Description }) {
				r.Fixes = append(r.Fixes, fix)
			}
		}
	}
	if len(evidence) > 0 {
		r.Sections = append(r.Sections, Section{Title: "Evidence", Lines: slices.Compact(evidence)})
	}
}
