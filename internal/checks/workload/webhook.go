package workload

import (
	"regexp"
	"slices"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

var (
	refusingWebhook = regexp.MustCompile(`(calling|admission) webhook "([^"]+)"`)
	webhookService  = regexp.MustCompile(`https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b`)
)

// blameWebhook names the webhook in the API server's refusal, if there is one, and what serves a webhook that does not answer.
func (c *workloadCase) blameWebhook(e *report.Explanation, reason string) {
	m := refusingWebhook.FindStringSubmatch(reason)
	if m == nil {
		return
	}
	e.Culprit = report.Culprit{Kind: report.KindWebhook, Name: m[2]}
	if m[1] == "admission" {
		e.Fault = "admission webhook " + m[2] + " denies them"
		return
	}
	e.Fault = "admission webhook " + m[2] + " does not answer"
	relax := report.Advice("Find the configuration that holds webhook "+m[2]+", and set its failurePolicy to Ignore until the webhook runs again. Pods are then admitted without its checks and changes.",
		c.o.Kubectl("", "get", "validatingwebhookconfigurations,mutatingwebhookconfigurations", "-o", "custom-columns=KIND:.kind,NAME:.metadata.name,WEBHOOKS:.webhooks[*].name"))
	e.Fixes = append(e.Fixes, relax)
	url := webhookService.FindStringSubmatch(reason)
	if url == nil || !c.o.Sees(url[2]) {
		return
	}
	e.Behind = kube.Ref{Kind: kube.KindService, Namespace: url[2], Name: url[1]}
	servers := inspect.WorkloadsBehind(c.s, e.Behind)
	if len(servers) == 0 {
		// Without the Service, its name is the best sign of what serves it.
		if namesake := (kube.Ref{Kind: kube.KindDeployment, Namespace: url[2], Name: url[1]}); c.s.Workload(namesake) != nil {
			e.Behind, servers = namesake, []kube.Ref{namesake}
		} else {
			return
		}
	}
	ask := "k8sdiag workload " + report.ShellQuote(report.Target(servers[0]))
	switch {
	case slices.ContainsFunc(inspect.LivePods(inspect.PodsUnder(c.s, servers[0])), (*kube.Pod).Ready):
		e.Note("%s serves the webhook, and has a ready pod now", servers[0])
		e.Fixes[0] = report.Advice("If the webhook has just come back, wait."+retriesAlone+" If not, check the API server's way to "+e.Behind.String()+", and the webhook's certificate.", ask)
	case c.refusedBy(servers[0], m[2]):
		e.Say("The webhook is served by %s, whose own pods it keeps from being created, so it cannot recover alone.", servers[0])
		e.Fixes = []report.Fix{relax}
	default:
		e.Say("The webhook is served by %s, which has no ready pod.", servers[0])
		e.Fixes[0] = report.Advice("Get "+servers[0].String()+" running again."+retriesAlone, ask)
	}
}

func (c *workloadCase) refusedBy(ref kube.Ref, webhook string) bool {
	return slices.ContainsFunc(append(c.s.Children(ref), c.s.Workload(ref)), func(w *kube.Workload) bool {
		if w == nil {
			return false
		}
		m := refusingWebhook.FindStringSubmatch(refusalOf(c.s, w).message)
		return m != nil && m[2] == webhook
	})
}
