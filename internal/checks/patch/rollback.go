package patch

import (
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Rollback takes a pod's workload back to a revision, which flags of kubectl rollout undo may name.
func Rollback(s *kube.Snapshot, p *kube.Pod, revision string, flags []string, o report.Options) report.Fix {
	t, description := TargetOf(s, p), "Roll back to "+revision+"."
	rollout := func(args ...string) string {
		return o.Kubectl(p.Namespace, append([]string{"rollout", args[0], report.KubectlTarget(t.Ref)}, args[1:]...)...)
	}
	commands, notes := []string{rollout(append([]string{"undo"}, flags...)...)}, []string{t.revertWarning()}
	switch w := t.Workload; {
	case w == nil || t.Top != t.Ref:
		return report.Advice(description + " Make the change in " + t.Top.String() + ", whose operator would undo a rollback.")
	case w.Deployment != nil && w.Deployment.Spec.Paused:
		commands, notes = append([]string{rollout("resume")}, commands...), append(notes, "A paused Deployment must be resumed first.")
	case w.StatefulSet != nil:
		commands, notes = append(commands, o.Kubectl(p.Namespace, "delete", "pod", p.Name, "--wait=false")), append(notes, "A StatefulSet does not replace a broken pod by itself, so it is deleted.")
	}
	return report.Advice(report.WithNotes(description, notes), commands...)
}
