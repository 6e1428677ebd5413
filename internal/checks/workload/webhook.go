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
		if outage.Relaxed() {
			e.Brief = "webhook " + outage.Name + " refused its pods and is now relaxed, and the controller has yet to try again"
			e.Message = "Webhook " + outage.Name + " did not answer when the controller last tried to create a pod. Its failurePolicy is now Ignore, so the next try gets past it."
			e.Fixes = []report.Fix{report.Advice("Make the controller try now, by any change of its object."+retriesAlone,
				c.o.Kubectl(c.ref.Namespace, "annotate", report.KubectlTarget(c.ref), "--overwrite")+` retried-at="$(date +%s)"`).As(report.FixRestore).Disturbing(report.RestartsNothing)}
		}
	} else if m := denyingWebhook.FindStringSubmatch(reason); m != nil {
		e.Culprit, e.Fault = report.Culprit{Kind: report.KindWebhook, Name: m[1]}, "admission webhook "+m[1]+" denies them"
	}
}
