package incident

import (
	"slices"

	"k8sdiag/internal/link"
	"k8sdiag/kube"
)

// links are those of the lead's route, filled in with the names that the whole headline is about.
func (in *Incident) links() []link.Link {
	lead, parts := in.Lead(), in.Own()
	if len(lead.Route.Links) == 0 {
		return nil
	}
	if len(in.Victims()) > 0 && !ledByVictim(parts) {
		parts = slices.DeleteFunc(parts, func(p *Part) bool { return p.Topic != lead.Topic })
	}
	labels := lead.Labels
	for _, p := range parts {
		// A stuck rollout names no pod, and does not contradict the part that does.
		if p.Topic != lead.Topic || p.Labels["kind"] == lead.Labels["kind"] {
			labels = CommonLabels(labels, p.Labels)
		}
	}
	subject := link.Subject{
		Cluster: in.ShownCluster(), Rule: lead.Rule, Namespace: labels["namespace"], Node: labels["node"],
		Since: in.Since, Opened: in.Opened, Resolved: in.Resolved,
	}
	// Namesakes in several namespaces are not one workload.
	if subject.Namespace != "" {
		subject.Workload = labels["workload"]
		if labels["kind"] == string(kube.KindPod) {
			subject.Pod = labels["name"]
		}
	}
	return link.Fill(lead.Route.Links, subject)
}
