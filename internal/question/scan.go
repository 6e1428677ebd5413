package question

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/checks/eviction"
	"k8sdiag/internal/recovery"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// mostReports bounds a list.
const mostReports = 500

func tooMany(s *kube.Snapshot) report.Report {
	text := fmt.Sprintf("There are more than these %d. Ask about one namespace to see the rest.", mostReports)
	return report.Report{
		Subject: report.Subject{Cluster: s.Cluster, Kind: "Cluster", Name: s.Cluster}, Summary: text,
		Findings: []report.Finding{{Code: report.CodeUnknown, Message: text, Confidence: report.Unknown, InSummary: true}},
	}
}

// signalsNow finds the conditions that hold, and the evictions that events and pods still show.
func signalsNow(ctx context.Context, s *kube.Snapshot, q Question, only func(detect.Problem) bool) (*detect.Detector, detect.Pass) {
	detector := &detect.Detector{Exhaustive: true, Only: only, OnPanic: q.OnPanic}
	pass := detector.Conditions(ctx, s, q.Options, nil)
	seen := map[kube.Ref]bool{}
	past, ok := detector.PastEvictions(ctx, s)
	if !ok {
		pass.Failed = append(pass.Failed, rules.Eviction)
	}
	for _, d := range slices.Backward(slices.Concat(past, s.Departures(0))) {
		if seen[d.Pod.Ref()] || s.Now.Sub(d.At) > evictionsWithin || ctx.Err() != nil {
			continue
		}
		seen[d.Pod.Ref()] = true
		if !only(detect.Eviction(s, d, eviction.Exit{})) {
			continue
		}
		if exit := detector.Departed(ctx, s, d, q.Options); exit.Eviction {
			evicted := detect.Eviction(s, d, exit)
			detector.Assess(s, &evicted)
			pass.Problems = append(pass.Problems, evicted)
		}
	}
	return detector, pass
}

// scan runs detection and the rules once. What has failed already is listed even if its rule would wait longer.
func scan(ctx context.Context, s *kube.Snapshot, q Question) (reports []report.Report, err error) {
	if s.Live && !s.Fresh(kube.KindPod) {
		// Finding nothing would read as good news.
		return nil, errors.New("cannot tell what is wrong now: " + s.Gap(kube.KindPod))
	}
	detector, pass := signalsNow(ctx, s, q, func(p detect.Problem) bool {
		// Every namespace suffers when the control plane stops.
		return q.includes(p.About.Namespace) || p.Signal.Kind == rules.ControlPlaneStopped
	})
	type subject struct {
		about         kube.Ref
		cause, detail string
	}
	var found []*finding
	seen := map[subject]*finding{}
	for _, p := range pass.Problems {
		if p.Undecided {
			continue
		}
		decision, weight := q.Rules.Classify(p.Signal), rules.SeverityRank(rules.Warning)
		if rule := decision.Rule; rule != nil {
			over := p.Occurrence != "" && (rule.Verdict != rules.Alert || s.Now.Sub(p.Since) > rule.KeepFor && !stillRejected(s, p))
			if rule.Verdict == rules.Benign || over || !rule.Due(p.Signal) && !plainlyFailed(s, p) {
				continue
			}
			weight = rules.SeverityRank(rule.SeverityOf(p.Signal))
		} else if len(decision.Errors) == 0 {
			continue
		}
		this := subject{p.About, p.Signal.Cause, p.Signal.Detail}
		if seen[this] == nil {
			seen[this] = newFinding(p)
			found = append(found, seen[this])
		}
		seen[this].add(p, weight)
	}
	if len(pass.Failed) > 0 {
		reports = append(reports, recovery.Unexplained(s.Cluster, clusterOf(s), "while looking for "+strings.Join(pass.Failed, ", ")+", "+recovery.Bug))
	}
	for _, g := range groupByCause(s, found) {
		if len(reports) == mostReports || ctx.Err() != nil {
			return append(reports, tooMany(s)), nil
		}
		reports = append(reports, g.report(s, func(p detect.Problem) *report.Report { return detector.Explain(ctx, s, p, "", q.Options) }))
	}
	return reports, nil
}

// stillRejected reports a refusal that lasts, as it does for the running bot.
func stillRejected(s *kube.Snapshot, p detect.Problem) bool {
	pod := s.Pod(p.Signal.Namespace, p.Signal.Name)
	return p.Signal.Cause == string(report.CodeAdmissionRejected) && pod != nil && detect.StillRejected(s, pod.Ref())
}

var (
	scannedKinds = []kube.Kind{kube.KindPod, kube.KindNode, kube.KindEvent, kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindJob, kube.KindCronJob}
	// Few dumps have these, and many clusters have none, so only a cluster that withholds them leaves a gap.
	scannedIfLive = []kube.Kind{
		kube.KindReplicaSet, kube.KindService, kube.KindClaim, kube.KindPodDisruptionBudget,
		kube.KindIngress, kube.KindIngressClass, kube.KindAutoscaler, kube.KindQuota, kube.KindValidatingWebhooks, kube.KindMutatingWebhooks,
	}
)

// ScanGaps lists the kinds that a scan could not look at.
func ScanGaps(s *kube.Snapshot) (missing []string) {
	for _, kind := range slices.Concat(scannedKinds, scannedIfLive) {
		if !s.Fresh(kind) && (s.Live || slices.Contains(scannedKinds, kind)) {
			missing = append(missing, kind.Plural())
		}
	}
	return missing
}

// ScanCaveat returns ScanGaps as a report with no findings, to go with a scan's reports. It returns none if there is no gap.
func ScanCaveat(s *kube.Snapshot) []report.Report {
	gaps := ScanGaps(s)
	if len(gaps) == 0 {
		return nil
	}
	r, text := report.New(s, clusterOf(s)), words.List(gaps, len(gaps))
	if s.Cluster != "" {
		text += " in cluster " + s.Cluster
	}
	r.Summary = "Not checked, because they were not read: " + text + "."
	report.Admit(&r, report.Gap{Source: report.SourceObjects, Reason: report.Unread}, text)
	return []report.Report{r}
}

// IsCaveat tells a report of ScanCaveat from one of a problem.
func IsCaveat(r report.Report) bool { return len(r.Findings) == 0 && len(r.Facts.Gaps) > 0 }
