package patch

import "k8sdiag/internal/report"

// Cordon is the fix that keeps new pods off a node.
func Cordon(node, description string, o report.Options) report.Fix {
	return report.Advice(description, o.Kubectl("", "cordon", node)).GivingUp("The node's room for new pods, until it is uncordoned.").Disturbing(report.RestartsNothing)
}

// Uncordon is the fix that lets a node take pods again.
func Uncordon(node, description string, o report.Options) report.Fix {
	return report.Advice(description, o.Kubectl("", "uncordon", node)).
		GivingUp("The cordon, which somebody set to keep new pods off the node.").Disturbing(report.RestartsNothing)
}
