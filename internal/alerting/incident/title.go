package incident

import (
	"cmp"
	"fmt"
	"strings"

	"k8sdiag/diagnose"
	"k8sdiag/internal/checks/autoscaler"
	"k8sdiag/internal/checks/service"
	"k8sdiag/internal/signals"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// Title names what the part is about, its state, and the damage.
func (p *Part) Title() string {
	if p.Received() {
		return p.alertTitle()
	}
	subject, state, impact := p.subject(), p.state(), p.Impact
	// Beside "Resolved", the last count would read as the present one.
	if len(p.About) > 1 || impact.Desired == 0 || !p.Active() {
		return subject + ": " + state
	}
	if impact.RoleDown {
		return fmt.Sprintf("%s: %s has %s (%s)", impact.Outage(), subject, impact.Readiness(), state)
	}
	switch {
	case p.About[0].Kind == kube.KindPod:
	case p.Kind().About == signals.Pod:
		state += fmt.Sprintf(", %d of %d ready", impact.Ready, impact.Desired)
	default:
		state += ", " + impact.Readiness()
	}
	if impact.Service != "" {
		state += "; Service " + impact.Service + " has no ready pod"
	}
	return subject + ": " + state
}

func (p *Part) state() string {
	switch kind := p.Kind(); {
	case kind.Occurrence == signals.Write:
		// The cause has the count, over the time that the journal remembers.
		state := "repeated writes"
		if p.Count == 1 {
			state = "a write"
		}
		if writer := p.Labels["writer"]; writer != "" {
			state += " by " + writer
		} else if p.Rival != "" {
			state = "writers undo each other's writes"
		}
		return state
	case kind.Occurrence == signals.Departure && p.Code == diagnose.CodeAdmissionRejected && p.BecauseOf == "":
		return p.podsState("rejected by the kubelet")
	case kind.Occurrence == signals.Departure && p.BecauseOf != "":
		return p.podsState(kind.State + " from " + p.BecauseOf)
	case kind.About == signals.Pod:
		return p.podsState(kind.State)
	default:
		return cmp.Or(kind.State, workloadStates[p.Code], strings.ReplaceAll(string(p.Code), "-", " "))
	}
}

var workloadStates = map[diagnose.Code]string{
	autoscaler.CodeNoTarget: "no target", autoscaler.CodeNoMetrics: "no metrics", autoscaler.CodeAtMaximum: "held at its maximum", autoscaler.CodeFight: "in a fight over replicas",
	diagnose.CodeQuota: "held back by a quota", diagnose.CodeJobFailed: "failed", diagnose.CodeDaemonSetGap: "missing on some nodes",
	diagnose.CodeCronJobBlocked: "blocked by its last run", diagnose.CodeCronJobMissed: "missing its runs", diagnose.CodeCronJobSuspended: "suspended",
	service.CodeSelector: "selects no pod", service.CodePort: "leads to the wrong port", service.CodeIngressBackend: "backend missing",
	service.CodeIngressClass: "class missing", service.CodeDNSPolicy: "cannot resolve Services",
}

func (p *Part) podsState(state string) string {
	switch {
	case len(p.About) != 1 || p.About[0].Kind != kube.KindPod:
		return words.Count(p.Count, "pod") + " " + state
	case p.Object.Kind == kube.KindPod && p.Object != p.About[0]:
		// The pod in the title may run well, as a driver does whose executors wait.
		return words.Count(p.Count, "pod") + " that it owns " + state
	}
	return state
}

func (p *Part) subject() string {
	if len(p.About) == 1 {
		return strings.TrimSpace(p.About[0].String())
	}
	names := namesOf(p.About)
	noun := p.noun(p.About[0])
	if p.Signal == rules.ObjectUpdate && p.About[0].Kind != kube.KindNode {
		noun = "object"
	}
	return fmt.Sprintf("%s (%s)", words.Count(len(names), noun), words.List(names, 5))
}
