package detect

import (
	"cmp"
	"context"
	"time"

	"k8sdiag/internal/checks/webhook"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// installation is how long a webhook's Service may come after its configuration.
const installation = time.Minute

// abandonedWebhooks counts from its own first sight of each, since what is gone leaves no timestamp.
func abandonedWebhooks(_ context.Context, in search) (found []Problem) {
	s, since := in.snapshot, map[kube.Ref]time.Time{}
	for _, abandoned := range webhook.AllAbandoned(s) {
		ref := abandoned.Configuration.Ref()
		if _, listed := since[ref]; listed {
			continue
		}
		since[ref] = cmp.Or(in.abandonedSince[ref], s.Now)
		p := objectProblem(s, rules.WebhookDown, ref, since[ref], webhook.Configuration)
		p.Signal.Labels, p.Signal.Webhook.BlocksPods = abandoned.Configuration.Labels, abandoned.BlocksPods
		p.Evident = !s.Live || s.Now.Sub(abandoned.Configuration.Created) > installation
		found = append(found, p)
	}
	in.abandonedSince = since
	return found
}
