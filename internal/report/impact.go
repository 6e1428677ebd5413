package report

import (
	"fmt"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Role is what a workload does for the whole cluster.
type Role string

// The roles, as rules spell them.
const (
	RoleDNS     Role = "dns"
	RoleNetwork Role = "network"
	RoleWebhook Role = "webhook" // an admission webhook that fails closed
)

// Outage says what the cluster has lost, as in "Cluster DNS is down", or is empty.
func (i Impact) Outage() string {
	switch {
	case !i.RoleDown:
		return ""
	case i.Role == RoleDNS:
		return "Cluster DNS is down"
	case i.Role == RoleNetwork:
		return "The network plugin is down"
	}
	return "Webhook " + i.Webhook + " is down, and fails closed"
}

// Readiness gives "0 of 3 pods ready".
func (i Impact) Readiness() string {
	return fmt.Sprintf("%d of %s ready", i.Ready, words.Count(i.Desired, "pod"))
}

// AddImpact adds how a pod's workload stands to the facts and the summary of a report on what is wrong with the pod.
func AddImpact(r *Report, owner kube.Ref, impact Impact) {
	if impact.Desired == 0 || r.Facts.Unexplained || r.Cause().Code == CodeHealthy || r.Cause().Code == CodeAsIntended {
		return
	}
	impact.Pods, impact.Restarts = r.Facts.Impact.Pods, r.Facts.Impact.Restarts
	r.Facts.Impact = impact
	text := fmt.Sprintf("%s %s has %s", owner.Kind, owner.Name, impact.Readiness())
	switch bare := owner.Kind == kube.KindPod; {
	case bare && impact.Service == "":
		return
	case bare:
		text = "Service " + impact.Service + " has no ready pod"
	case impact.Service != "":
		text += ", and Service " + impact.Service + " has none"
	}
	if impact.RoleDown {
		text = impact.Outage() + ": " + text
	}
	r.Summary += " " + text + "."
}
