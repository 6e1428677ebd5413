package diagnose

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// schedGated is a pod that the scheduler does not look at yet.
type schedGated struct {
	gates []string
}

func (t *schedTrial) checkGates() {
	var gates []string
	for _, g := range t.pod.Spec.SchedulingGates {
		gates = append(gates, g.Name)
	}
	if len(gates) > 0 {
		t.podWide = append(t.podWide, schedGated{gates})
	}
}

func (schedGated) reason() schedReason { return schedReasonGate }
func (schedGated) alike() string       { return "gate" }
func (schedGated) distance() int       { return 0 }

func (f schedGated) describe(*schedTrial, *kube.Node) string {
	text := fmt.Sprintf("spec.schedulingGates holds %s, so the scheduler does not consider the pod until whoever set the gate removes it", words.List(f.gates, 4))
	if strings.Contains(strings.Join(f.gates, " "), "kueue.x-k8s.io/") {
		text += "; Kueue does so once its queue admits the workload"
	}
	return text
}

func (f schedGated) remedies(*schedTrial, *kube.Node) []fixEdit {
	return []fixEdit{{
		what:    "remove the scheduling gate " + words.List(f.gates, 4),
		caution: "That skips whatever the gate waits for, so ask its owner first.",
		cost:    fixCostModest, live: true, podOnly: true,
		spec: func(spec *corev1.PodSpec) []fixOp {
			if len(spec.SchedulingGates) == 0 {
				return nil
			}
			spec.SchedulingGates = nil
			return fixRemove("/schedulingGates")
		},
	}}
}

// schedUnserved is a pod that names a scheduler of which there is no sign.
type schedUnserved struct {
	name string
}

func (t *schedTrial) checkSchedulerName() {
	name := t.pod.Spec.SchedulerName
	if name == "" || name == corev1.DefaultSchedulerName || t.subject.NodeName != "" || len(t.subject.Spec.SchedulingGates) > 0 || t.schedulerLooked() {
		return
	}
	if !t.schedulerAlive(name) {
		t.podWide = append(t.podWide, schedUnserved{name})
	}
}

// schedulerLooked reports whether any scheduler has left a trace on the subject.
func (c *schedCluster) schedulerLooked() bool {
	return c.subject.Conditions.Get("PodScheduled").Status != "" || c.lastEvent("FailedScheduling") != nil
}

// schedulerAlive reports whether the scheduler has handled a pod made after the subject.
func (c *schedCluster) schedulerAlive(name string) bool {
	for p := range c.s.Pods() {
		if p.Spec.SchedulerName == name && p.Created.After(c.subject.Created) && len(p.Spec.SchedulingGates) == 0 &&
			p.Conditions.Get("PodScheduled").Status != "" {
			return true
		}
	}
	return false
}

func (schedUnserved) reason() schedReason { return schedReasonScheduler }
func (schedUnserved) alike() string       { return "scheduler" }
func (schedUnserved) distance() int       { return 0 }

func (f schedUnserved) describe(*schedTrial, *kube.Node) string {
	text := fmt.Sprintf("spec.schedulerName is %s, and no scheduler of that name has looked at the pod: it has no PodScheduled condition and no scheduling event", f.name)
	if schedTypo(f.name, corev1.DefaultSchedulerName) || f.name == "default" || f.name == "kube-scheduler" {
		return text + "; the built-in one is called default-scheduler"
	}
	return text + ", so that scheduler is not installed or not running"
}

func (f schedUnserved) remedies(*schedTrial, *kube.Node) []fixEdit {
	return []fixEdit{{
		what: "use default-scheduler instead of " + f.name,
		cost: fixCostModest,
		spec: func(spec *corev1.PodSpec) []fixOp {
			if spec.SchedulerName != f.name {
				return nil
			}
			spec.SchedulerName = corev1.DefaultSchedulerName
			return fixAdd("/schedulerName", spec.SchedulerName)
		},
	}}
}
