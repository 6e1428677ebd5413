package question

import (
	"cmp"
	"fmt"
	"slices"

	"k8sdiag/diagnose"
	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// mostReports bounds a list, and with it how long one answer holds up a cluster's watches.
const mostReports = 500

func tooMany(s *kube.Snapshot) diagnose.Report {
	text := fmt.Sprintf("There are more than these %d. Ask about one namespace to see the rest.", mostReports)
	return diagnose.Report{
		Subject: diagnose.Subject{Cluster: s.Cluster, Kind: "Cluster", Name: s.Cluster}, Summary: text,
		Findings: []diagnose.Finding{{Code: diagnose.CodeUnknown, Message: text, Confidence: diagnose.Unknown}},
	}
}

// signalsNow finds the conditions that hold, and the evictions that events and pods still tell of.
func signalsNow(s *kube.Snapshot, o diagnose.Options, only func(detect.Problem) bool) (*detect.Detector, []detect.Problem) {
	detector := &detect.Detector{Exhaustive: true, Only: only}
	problems := detector.Conditions(s, o, nil).Problems
	seen := map[kube.Ref]bool{}
	for _, d := range slices.Backward(slices.Concat(diagnose.PastEvictions(s), s.Departures(0))) {
		if seen[d.Pod.Ref()] || s.Now.Sub(d.At) > evictionsWithin {
			continue
		}
		seen[d.Pod.Ref()] = true
		if !only(detect.Eviction(s, d, diagnose.Exit{})) {
			continue
		}
		if exit := diagnose.Departed(s, d, o); exit.Eviction {
			problems = append(problems, detect.Eviction(s, d, exit))
		}
	}
	return detector, problems
}

// scan runs detection and the rules once. What has failed already is listed even if its rule would wait longer.
func scan(s *kube.Snapshot, q Question) []diagnose.Report {
	detector, problems := signalsNow(s, q.Options, func(p detect.Problem) bool { return q.includes(p.About.Namespace) })
	type finding struct {
		problem detect.Problem
		weight  int
	}
	type subject struct {
		about kube.Ref
		cause string
	}
	var found []finding
	seen, podsTold := map[subject]bool{}, map[kube.Ref]bool{}
	for _, p := range problems {
		if p.Undecided {
			continue
		}
		decision, weight := q.Rules.Classify(p.Signal), incident.Weight(rules.Warning)
		if rule := decision.Rule; rule != nil {
			over := p.Occurrence != "" && (rule.Verdict != rules.Alert || s.Now.Sub(p.Since) > rule.KeepFor)
			if rule.Verdict == rules.Benign || over || !p.Evident && !rule.Due(p.Signal) {
				continue
			}
			weight = incident.Weight(rule.Severity)
		} else if len(decision.Errors) == 0 {
			continue
		}
		// A stuck rollout and the pods behind it are one problem. Pods are found first.
		behindPods := p.Signal.Cause == string(diagnose.CodeRolloutStuck) && podsTold[p.About]
		if this := (subject{p.About, p.Signal.Cause}); !seen[this] && !behindPods {
			seen[this], podsTold[p.About] = true, p.Occurrence == ""
			found = append(found, finding{p, weight})
		}
	}
	slices.SortStableFunc(found, func(a, b finding) int { return cmp.Or(b.weight-a.weight, a.problem.Since.Compare(b.problem.Since)) })
	var reports []diagnose.Report
	for _, f := range found {
		if len(reports) == mostReports {
			return append(reports, tooMany(s))
		}
		reports = append(reports, *detector.Explain(s, f.problem, "", q.Options).Report)
	}
	return reports
}

// ScanGaps lists the kinds that a scan could not look at.
func ScanGaps(s *kube.Snapshot) (missing []string) {
	for _, kind := range []kube.Kind{kube.KindPod, kube.KindNode, kube.KindEvent, kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindJob, kube.KindCronJob} {
		if !s.Fresh(kind) {
			missing = append(missing, string(kind)+"s")
		}
	}
	return missing
}
