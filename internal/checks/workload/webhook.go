package workload

import (
	"regexp"

	"k8sdiag/internal/checks/webhook"
	"k8sdiag/internal/report"
)

var denyingWebhook = regexp.MustCompile(`admission webhook "([^"]+)"`)

// blameWebhook names the webhook in the API server's refusal, if there is one, and gives the way past one that does not answer.
func (c *workloadCase) blameWebhook(e *report.Explanation, reason string) {
	if outage, ok := webhook.Unanswered(c.s, reason, webhook.PodCreation(c.ref.Namespace, c.w.Template.Labels)); ok {
		e.Fixes = nil
		outage.Explain(e, c.o)
		e.Fixes[0].Description += retriesAlone
	} else if m := denyingWebhook.FindStringSubmatch(reason); m != nil {
		e.Culprit, e.Fault = report.Culprit{Kind: report.KindWebhook, Name: m[1]}, "admission webhook "+m[1]+" denies them"
	}
}
