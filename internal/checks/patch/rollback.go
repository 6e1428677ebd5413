package patch

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Revision is where a rollback leads: a Deployment's has a number, and a StatefulSet's or DaemonSet's
// the name of its ControllerRevision. With neither, it is the one before the present.
type Revision struct {
	Number int
	Name   string
}

// String is how a sentence names it.
func (r Revision) String() string {
	switch {
	case r.Number > 0:
		return fmt.Sprint("revision ", r.Number)
	case r.Name != "":
		return "revision " + r.Name
	}
	return "the previous revision"
}

// Rollback takes a controller back to a revision. Broken are the pods of its present one that fail.
func Rollback(s *kube.Snapshot, ref kube.Ref, to Revision, broken []*kube.Pod, o report.Options) report.Fix {
	w, description := s.Workload(ref), "Roll back to "+to.String()+"."
	if w == nil {
		return report.Advice(description + " Make the change in " + ref.String() + ".").As(report.FixRestore)
	}
	x := onWorkload(w, o)
	fix := report.Advice(description).As(report.FixRestore).Disturbing(RollsOut(w))
	if d := w.Deployment; d != nil && d.Status.UpdatedReplicas < d.Status.Replicas {
		fix.Disturbs = "Replaces the pods of Deployment " + w.Name + " that are not of that revision; those that are keep running."
	}
	if x.Operator() != "" {
		return x.Change(fix)
	}
	undo := o.Kubectl(ref.Namespace, "rollout", "undo", report.KubectlTarget(ref))
	switch {
	case to.Number > 0:
		undo += fmt.Sprint(" --to-revision=", to.Number)
	case to.Name != "":
		// A bare undo leads back to the broken revision when it is run twice. ControllerRevisions are not read, so kubectl finds the number.
		undo += ` --to-revision="$(` + o.Kubectl(ref.Namespace, "get", "controllerrevision", to.Name, "-o", "jsonpath={.revision}") + `)"`
	}
	fix.Commands = []string{undo}
	switch {
	case w.Deployment != nil && w.Deployment.Spec.Paused:
		fix.Commands = []string{o.Kubectl(ref.Namespace, "rollout", "resume", report.KubectlTarget(ref)), undo}
		fix.Description += " A paused Deployment must be resumed first."
	case len(broken) > 0 && (w.StatefulSet != nil || w.DaemonSet != nil && w.DaemonSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType):
		const mostPods = 20
		args := []string{"delete", "pod"}
		for _, p := range broken[:min(len(broken), mostPods)] {
			args = append(args, p.Name)
		}
		fix.Commands = append(fix.Commands, o.Kubectl(ref.Namespace, append(args, "--wait=false")...))
		fix.Description += fmt.Sprintf(" The %s does not replace a broken pod by itself.", ref.Kind)
		fix.Disturbs = "Deletes " + words.Count(min(len(broken), mostPods), "broken pod") + "."
		if replacesPods(w) {
			fix.Disturbs += " Any other that is not of that revision restarts in its turn."
		}
	}
	return x.Change(fix)
}
