package incident

import (
	"cmp"
	"slices"

	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
)

// fights reports whether other holds the writes that p's undo.
func (p *Part) fights(other *Part) bool {
	return other.Active() && other.Rule == p.Rule && other.Group["writer"] == p.Rival && slices.Contains(other.About, p.About[0])
}

// fighters returns the parts of writers that undo each other's changes, if the incident has several.
func (in *Incident) fighters() []*Part {
	own := in.Own()
	if len(own) < 2 || !slices.ContainsFunc(own, func(p *Part) bool { return p.Rival != "" }) {
		return nil
	}
	return own
}

func fightTitle(fighters []*Part) string {
	var writers []string
	for _, p := range fighters {
		writers = append(writers, cmp.Or(p.Group["writer"], "another writer"))
	}
	return fighters[0].subject() + ": " + words.List(report.Distinct(writers), 3) + " undo each other's writes"
}
