package incident

import (
	"cmp"
	"fmt"
	"strings"

	"k8sdiag/diagnose"
	"k8sdiag/internal/signals"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// Title names what the part is about, and its state.
func (p *Part) Title() string {
	switch kind := p.Kind(); {
	case kind.Occurrence == signals.Write:
		// The cause has the count, over the time that the journal remembers.
		title := p.subject() + ": repeated writes"
		if p.Count == 1 {
			title = p.subject() + ": a write"
		}
		if writer := p.Labels["writer"]; writer != "" {
			title += " by " + writer
		}
		return title
	case kind.Occurrence == signals.Departure && p.Code == diagnose.CodeAdmissionRejected && p.BecauseOf == "":
		return p.podsTitle("rejected by the kubelet")
	case kind.Occurrence == signals.Departure && p.BecauseOf != "":
		return p.podsTitle(kind.State + " from " + p.BecauseOf)
	case kind.About == signals.Pod:
		return p.podsTitle(kind.State)
	default:
		return p.subject() + ": " + cmp.Or(kind.State, workloadStates[p.Code], strings.ReplaceAll(string(p.Code), "-", " "))
	}
}

var workloadStates = map[diagnose.Code]string{
	diagnose.CodeQuota: "held back by a quota", diagnose.CodeJobFailed: "failed", diagnose.CodeDaemonSetGap: "missing on some nodes",
	diagnose.CodeCronJobBlocked: "blocked by its last run", diagnose.CodeCronJobMissed: "missing its runs", diagnose.CodeCronJobSuspended: "suspended",
}

func (p *Part) podsTitle(state string) string {
	if len(p.About) == 1 && p.About[0].Kind == kube.KindPod {
		return p.subject() + ": " + state
	}
	return p.subject() + ": " + words.Count(p.Count, "pod") + " " + state
}

func (p *Part) subject() string {
	if len(p.About) == 1 {
		return strings.TrimSpace(p.About[0].String())
	}
	names := namesOf(p.About)
	noun := "workload"
	if p.About[0].Kind == kube.KindNode {
		noun = "node"
	} else if p.Signal == rules.ObjectUpdate {
		noun = "object"
	}
	return fmt.Sprintf("%s (%s)", words.Count(len(names), noun), words.List(names, 5))
}
