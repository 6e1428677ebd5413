package scheduling

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// gated is a pod that the scheduler does not look at yet.
type gated struct {
	gates []string
}

func (t *trial) checkGates() {
	var gates []string
	for _, g := range t.pod.Spec.SchedulingGates {
		gates = append(gates, g.Name)
	}
	if len(gates) > 0 {
		t.podWide = append(t.podWide, gated{gates})
	}
}

func (gated) reason() reason { return reasonGate }

func (gated) alike() string { return "gate" }

func (gated) distance() int { return 0 }

func (f gated) describe(*trial, *kube.Node) string {
	text := fmt.Sprintf("spec.schedulingGates holds %s, so the scheduler does not consider the pod until whoever set the gate removes it", words.List(f.gates, 4))
	if strings.Contains(strings.Join(f.gates, " "), "kueue.x-k8s.io/") {
		text += "; Kueue does so once its queue admits the workload"
	}
	return text
}

func (f gated) remedies(*trial, *kube.Node) []patch.Edit {
	return []patch.Edit{{
		Verb: "remove", What: "the scheduling gate " + words.List(f.gates, 4),
		Kind: report.FixTradeOff, GivesUp: "Whatever the gate waits for, so ask its owner first.",
		Cost: patch.CostModest, Live: true, PodOnly: true,
		Spec: func(spec *corev1.PodSpec) []patch.Op {
			if len(spec.SchedulingGates) == 0 {
				return nil
			}
			spec.SchedulingGates = nil
			return patch.Remove("/schedulingGates")
		},
	}}
}

// schedulerMissing is a pod that names a scheduler of which there is no sign.
type schedulerMissing struct {
	name string
}

func (t *trial) checkSchedulerName() {
	name := t.pod.Spec.SchedulerName
	if name == "" || name == corev1.DefaultSchedulerName || name == fargateScheduler || t.subject.NodeName != "" || len(t.subject.Spec.SchedulingGates) > 0 || t.schedulerLooked() {
		return
	}
	// No scheduler can have looked at a pod that is only thought of.
	if f := (schedulerMissing{name}); !t.schedulerAlive(name) && (t.subject.UID != patch.Unmade || f.meansDefault()) {
		t.podWide = append(t.podWide, f)
	}
}

// schedulerLooked reports whether any scheduler has left a trace on the subject or its gang.
func (c *cluster) schedulerLooked() bool {
	return c.subject.Conditions.Get("PodScheduled").Status != "" || len(c.groupEvents()) > 0 ||
		slices.ContainsFunc(inspect.PodEvents(c.s, c.subject, "FailedScheduling"), func(e *kube.Event) bool { return !fromKarpenter(e) })
}

// schedulerAlive reports whether the scheduler has handled another pod since the subject was made.
func (c *cluster) schedulerAlive(name string) bool {
	for p := range c.s.Pods() {
		if p.Spec.SchedulerName != name || len(p.Spec.SchedulingGates) > 0 || p.NodeNameGiven {
			continue
		}
		if scheduled := p.Conditions.Get("PodScheduled"); scheduled.Status != "" && inspect.Later(p.Created, scheduled.Since).After(c.subject.Created) {
			return true
		}
	}
	return false
}

func (schedulerMissing) reason() reason { return reasonScheduler }

func (schedulerMissing) alike() string { return "scheduler" }

func (schedulerMissing) distance() int { return 0 }

func (f schedulerMissing) meansDefault() bool {
	return typo.Of(f.name, corev1.DefaultSchedulerName) || f.name == "default" || f.name == "kube-scheduler"
}

func (f schedulerMissing) describe(*trial, *kube.Node) string {
	text := fmt.Sprintf("spec.schedulerName is %s, and no scheduler of that name has looked at the pod: it has no PodScheduled condition and no scheduling event", f.name)
	if f.meansDefault() {
		return text + "; the built-in one is called default-scheduler"
	}
	return text + ", so that scheduler is not installed or not running"
}

func (f schedulerMissing) remedies(*trial, *kube.Node) []patch.Edit {
	kind, givesUp := report.FixCorrect, ""
	if !f.meansDefault() {
		kind, givesUp = report.FixTradeOff, "The way in which "+f.name+" places pods."
	}
	return []patch.Edit{{
		Verb: "use", What: "default-scheduler instead of " + f.name,
		Kind: kind, GivesUp: givesUp, Cost: patch.CostModest,
		Spec: func(spec *corev1.PodSpec) []patch.Op {
			if spec.SchedulerName != f.name {
				return nil
			}
			spec.SchedulerName = corev1.DefaultSchedulerName
			return patch.Add("/schedulerName", spec.SchedulerName)
		},
	}}
}
