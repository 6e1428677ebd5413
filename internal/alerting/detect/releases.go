package detect

import (
	"slices"

	"k8sdiag/internal/checks/containers"
	"k8sdiag/internal/checks/logged"
	"k8sdiag/internal/report"
	"k8sdiag/rules"
)

// patience is how many times its predecessors' start a new pod may take before it is no longer just slow.
const patience = 3

// misaimed are the faults of a probe that no wait mends.
var misaimed = []report.Detail{
	containers.DetailProbePort, containers.DetailProbePath, containers.DetailProbeScheme, containers.DetailProbeOnGRPC,
	containers.DetailProbeCommand, logged.DetailLoopbackOnly,
}

// releaseFailed reports an unready pod of a new release that is not just slow: its probe is misaimed
// or was just aimed elsewhere, or no pod serves any more.
func (p *Problem) releaseFailed(r *report.Report) bool {
	if p.Signal.Kind != rules.PodUnready || len(r.Changes) == 0 || r.Changes[0].Kind != report.ChangeRelease || r.Changes[0].Object.Name != p.About.Name ||
		p.Signal.Age <= patience*r.Facts.UsualStart {
		return false
	}
	// A probe that is new may be the first to show how long the start takes.
	reaimed := slices.ContainsFunc(r.Changes[0].Fields, func(f report.ChangedField) bool {
		return f.Field == "readinessProbe" && f.Key == "" && f.How == report.Changed
	})
	return slices.Contains(misaimed, r.Cause().Detail) || reaimed || p.Impact.Down
}
