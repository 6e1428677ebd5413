package incident

import (
	"slices"

	"k8sdiag/internal/signals"
)

// Received reports whether the part is an alert that came from Alertmanager, under whichever rule.
func (p *Part) Received() bool { return p.Signal == signals.Alertmanager }

// OnlyReceived reports whether all the incident's own parts came from Alertmanager, which must not be sent it back.
// It turns false if one of our rules comes to fire in its thread.
func (in *Incident) OnlyReceived() bool {
	return !slices.ContainsFunc(in.Parts, func(p *Part) bool { return in.owns(p) && !p.Received() })
}
