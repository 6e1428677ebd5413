package containers

import (
	"slices"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// gateDelay is how long a controller may take to write a gate's first condition, which need not be True.
const gateDelay = 5 * time.Minute

// closedGate explains a pod whose containers are ready, and one of whose readiness gates is not. For any other it returns nil.
func closedGate(s *kube.Snapshot, p *kube.Pod, o report.Options) *report.Explanation {
	if e := abandonedGate(s, p, o); e != nil {
		return e
	}
	for _, gate := range p.Spec.ReadinessGates {
		if c := p.Conditions.Get(string(gate.ConditionType)); c.Status != "True" {
			e := report.Explain(report.CodeProbeFailing, report.Confirmed, "its readiness gate "+string(gate.ConditionType)+" is not True",
				"The containers are ready, but the readiness gate %s is not True. A controller outside the pod, often a load balancer's, sets it.", gate.ConditionType)
			e.Detail = DetailReadinessGate
			if c.Status != "" {
				e.Note("the gate is %s, %s: %s", c.Status, c.Reason, report.Verbatim(c.Message))
			}
			return e.Advise("Check the controller that sets the gate, and the health check that it waits for.")
		}
	}
	return nil
}

func abandonedGate(s *kube.Snapshot, p *kube.Pod, o report.Options) *report.Explanation {
	gate := inspect.UnsetGate(p)
	if gate == nil || s.Now.Sub(inspect.Later(p.Created, p.Conditions.Get("ContainersReady").Since)) < gateDelay {
		return nil
	}
	name := string(gate.ConditionType)
	e := report.Explain(report.CodeProbeFailing, report.Confirmed, "nothing has ever set its readiness gate "+name,
		"The containers are ready, but no controller has written a condition for the readiness gate %s, not even a failing one.", name)
	e.Detail = DetailReadinessGate
	const checkController = "Check that the controller for that gate runs, and that what the gate names exists."
	owner := s.Workload(inspect.Controller(p.Meta))
	if owner == nil || owner.Job != nil || slices.Contains(owner.Template.Spec.ReadinessGates, *gate) {
		return e.Advise(checkController)
	}
	e.Confidence = report.Inferred
	e.Say("The template lacks that gate, so a webhook probably added it, for a target that has been replaced since. A pod's gates cannot be changed.")
	e.Fixes = []report.Fix{report.Advice("Delete the pod, so that its replacement gets the present gates.", patch.DeletePod(o, p)).
		As(report.FixRestore).Disturbing("Stops " + p.Name + ", which is not ready.")}
	return e.Advise(checkController)
}
