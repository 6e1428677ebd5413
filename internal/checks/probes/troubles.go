package probes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/containers"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// troublesShown bounds the diagnoses of pods that one answer makes.
const troublesShown = 3

// Trouble is the diagnosis of pods that fail alike.
type Trouble struct {
	Pods   []*kube.Pod
	Report report.Report
}

func (t Trouble) who() string {
	if len(t.Pods) == 1 {
		return "pod " + t.Pods[0].Name
	}
	return fmt.Sprintf("pod %s and %d more", t.Pods[0].Name, len(t.Pods)-1)
}

// Line names the pods and their cause.
func (t Trouble) Line() string { return t.who() + ": " + t.Report.Cause().Message }

// Brief is the end of the pod's summary, where its cause stands.
func (t Trouble) Brief() string {
	// For these the nodes are beside the point.
	ownWords := slices.Contains([]report.Code{report.CodeVolume, report.CodeQuota, report.CodeFits}, t.Report.Cause().Code)
	if t.Pods[0].NodeName == "" && !ownWords {
		return "its pods cannot be scheduled, since " + t.Report.Facts.Brief
	}
	return t.Report.Facts.Brief
}

// Finding is the cause as a finding of the pods' workload.
func (t Trouble) Finding() report.Finding {
	f := t.Report.Cause()
	f.Message = report.Capitalize(t.Line())
	return f
}

// FirstFix returns the recommended fix, if there is one.
func (t Trouble) FirstFix() []report.Fix {
	return slices.Clone(t.Report.Fixes[:min(len(t.Report.Fixes), 1)])
}

// Troubles diagnoses the pods that are not well, one of each sort, the most numerous sort first.
func Troubles(ctx context.Context, s *kube.Snapshot, pods []*kube.Pod, o report.Options) []Trouble {
	var groups []Trouble
	index := map[string]int{}
	for _, p := range pods {
		if ctx.Err() != nil {
			return nil
		}
		if sort := symptomKey(s, p); sort != "" {
			if _, ok := index[sort]; !ok {
				index[sort], groups = len(groups), append(groups, Trouble{})
			}
			groups[index[sort]].Pods = append(groups[index[sort]].Pods, p)
		}
	}
	slices.SortStableFunc(groups, func(a, b Trouble) int { return len(b.Pods) - len(a.Pods) })
	var found []Trouble
	for _, g := range groups[:min(len(groups), 2*troublesShown)] {
		g.Report = Probes(ctx, s, g.Pods[0], o)
		same := slices.IndexFunc(found, func(t Trouble) bool { return t.Report.Published().Cause() == g.Report.Published().Cause() })
		switch {
		case g.Report.Cause().Code == report.CodeHealthy:
		case symptomKey(s, g.Pods[0]) == newAndUnready && !cannotPass(g.Report.Cause()):
		case same >= 0:
			found[same].Pods = append(found[same].Pods, g.Pods...)
		case len(found) < troublesShown:
			found = append(found, g)
		}
	}
	return found
}

// newAndUnready is the symptomKey of a new pod whose only sign is a failed probe, as in most starts.
const newAndUnready = "new and unready"

// cannotPass reports a probe that more time will not help.
func cannotPass(f report.Finding) bool {
	return containers.Misaimed(f.Detail) && f.Confidence == report.Confirmed
}

// symptomKey is equal for pods that one diagnosis serves, and empty for a pod that is well or only new.
func symptomKey(s *kube.Snapshot, p *kube.Pod) string {
	if p.Phase == corev1.PodSucceeded || !p.Deleting.IsZero() {
		return ""
	}
	var signs []string
	_, looping := inspect.Crashing(p, s.Now, false)
	for _, c := range slices.Concat(p.InitContainers, p.Containers) {
		switch end := cmp.Or(c.Terminated, c.LastRun); {
		case c.Waiting != nil && !slices.Contains([]string{"ContainerCreating", "PodInitializing", "CrashLoopBackOff"}, c.Waiting.Reason):
			signs = append(signs, c.Name+" waits")
		case c.Ready && (c.Restarts < 2 || !looping):
		case end != nil && (end.ExitCode != 0 || c.Restarts > 0), c.Waiting != nil && c.Waiting.Reason == "CrashLoopBackOff":
			signs = append(signs, c.Name+" ends "+inspect.Ending(c))
		}
	}
	scheduled := p.Conditions.Get("PodScheduled")
	warned := slices.ContainsFunc(inspect.EventsOfPod(s, p), func(e *kube.Event) bool {
		return e.Type == corev1.EventTypeWarning && e.Reason != "Unhealthy" && e.Reason != "FailedScheduling"
	})
	young := s.Now.Sub(p.Created) < time.Minute && scheduled.Status != "False" && !warned && !p.Finished()
	switch {
	case len(signs) > 0 || !p.Ready() && !young:
	case !p.Ready() && slices.ContainsFunc(inspect.EventsOfPod(s, p), inspect.ReasonIs("Unhealthy")):
		return newAndUnready
	default:
		return ""
	}
	return fmt.Sprint(p.Phase, p.Reason, p.NodeName == "", scheduled.Message, signs)
}

// WithAge lists the texts of the diagnosis, as Line and Finding word it too, that change with the clock.
func (t Trouble) WithAge() []string {
	aged := t.Report.Facts.WithAge
	if slices.Contains(aged, t.Report.Cause().Message) {
		return append(slices.Clip(aged), t.Line(), t.Finding().Message)
	}
	return aged
}
