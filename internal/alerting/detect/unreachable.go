package detect

import (
	"cmp"
	"context"
	"time"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// StaleSince returns since when Pods or Nodes have not been watched, or zero.
// Nodes that were never readable only degrade the answers.
func StaleSince(s *kube.Snapshot, started time.Time) time.Time {
	switch {
	case !s.Fresh(kube.KindPod):
		return cmp.Or(s.StaleSince(kube.KindPod), started)
	case s.Covers(kube.KindNode) && !s.Fresh(kube.KindNode):
		return cmp.Or(s.StaleSince(kube.KindNode), started)
	}
	return time.Time{}
}

// Unreachable is the problem of a cluster that has not been watched since then.
// The error is the last one in reaching its API server, or nil if that answers.
func Unreachable(s *kube.Snapshot, since time.Time, err error) Problem {
	return Problem{
		Signal: rules.Signal{Kind: rules.ClusterUnreachable, Common: rules.Common{
			Cluster: s.Cluster, ObjectKind: "Cluster", Name: s.Cluster, Age: s.Now.Sub(since),
			Cause: string(report.CodeUnknown), Confidence: string(report.Confirmed),
		}},
		About: kube.Ref{Kind: "Cluster", Name: s.Cluster}, Since: since,
		diagnose: func(_ context.Context, s *kube.Snapshot, _ report.Options) report.Report {
			cause := "The bot cannot watch the cluster: " + cmp.Or(s.Gap(kube.KindPod), s.Gap(kube.KindNode))
			if err != nil {
				cause = "The API server does not answer: " + err.Error()
			}
			return report.Report{
				Subject:  report.Subject{Cluster: s.Cluster, Kind: "Cluster", Name: s.Cluster},
				Summary:  "Until the bot can follow the cluster again, it finds no new problems there and resolves none.",
				Findings: []report.Finding{{Code: report.CodeUnknown, Message: cause, Confidence: report.Confirmed}},
				Fixes:    []report.Fix{{Description: "Check the bot's access, kind by kind, where the bot runs.", Commands: []string{"k8sdiag doctor"}}},
			}
		},
	}
}
