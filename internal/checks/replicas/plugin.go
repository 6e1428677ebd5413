package replicas

import (
	"slices"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// BlameNetworkPlugin makes the DaemonSet of a failing pod of the network plugin the culprit.
func BlameNetworkPlugin(e *report.Explanation, p *kube.Pod, o report.Options) {
	plugin := inspect.Controller(p.Meta)
	e.Culprit, e.Fault = o.Blame(plugin), "the network plugin, "+plugin.String()+", fails"
	ask := report.Advice("Get "+plugin.String()+" running again. Ask why it fails.", "k8sdiag workload "+report.ShellQuote(report.Target(plugin)))
	e.Fixes = slices.Insert(e.Fixes, 0, ask)
}
