package autoscaler

import (
	"fmt"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// The finer kinds of autoscaler-no-target.
const (
	DetailTargetGone     report.Detail = "target-gone"
	DetailTargetMisnamed report.Detail = "target-misnamed"
)

const (
	noScale = "FailedGetScale"
	// installation is how long a target may come after its autoscaler.
	installation = time.Minute
)

func (a scaler) noTarget() *fault {
	c, failed := a.failure(autoscalingv2.AbleToScale, noScale)
	missing := strings.HasSuffix(c.Message, " not found")
	e := report.Explain(CodeNoTarget, report.Confirmed, "it cannot read the scale of "+a.targetName(),
		"It scales nothing, since it cannot read the scale of %s: %s.", a.targetName(), report.Verbatim(cause(c.Message)))
	if a.lacksStatusAndTarget() {
		c.Since, failed, missing = a.hpa.CreationTimestamp.UTC(), true, true
		e = report.Explain(CodeNoTarget, report.Inferred, "", "It has no status, and its target %s was not found.", a.target)
	}
	if !failed || a.s.Now.Sub(c.Since) < installation {
		return nil
	}
	f, meant := newFault(c.Since, "", e), a.meantTarget()
	switch {
	case missing && a.workload != nil:
		// The controller has yet to look again.
		return nil
	case meant.Name != "":
		f.Detail, f.Brief = DetailTargetMisnamed, fmt.Sprintf("its target %s does not exist, but %s does", a.target, meant)
		f.Say("%s was probably meant, and has no autoscaler.", meant)
		f.Fixes = append(f.Fixes, patch.On(a.s, a.ref, a.o).Merge("Point it at "+meant.String()+".",
			fmt.Sprintf(`{"spec":{"scaleTargetRef":{"apiVersion":"apps/v1","kind":%q,"name":%q}}}`, meant.Kind, meant.Name)).
			Disturbing("It then sets that workload's replicas."))
	case missing:
		f.Detail, f.Brief = DetailTargetGone, a.targetName()+" does not exist"
		f.Offer(patch.On(a.s, a.ref, a.o).Change(report.Advice("If the workload is gone for good, delete the autoscaler. If not, correct its scaleTargetRef.",
			a.o.Kubectl(a.ref.Namespace, "delete", report.KubectlTarget(a.ref)))))
	default:
		f.Advise("Correct the apiVersion and the kind in its scaleTargetRef. The kind must have a scale subresource.")
	}
	return f
}

// lacksStatusAndTarget reports a missing target that the controller has not noted, as when it is stopped.
func (a scaler) lacksStatusAndTarget() bool {
	return a.hpa != nil && len(a.hpa.Status.Conditions) == 0 && a.workload == nil && a.s.Listed(a.target.Kind) &&
		strings.HasPrefix(a.hpa.Spec.ScaleTargetRef.APIVersion, "apps/")
}

// cause drops the preamble of a condition's message, which its event lacks.
func cause(message string) string {
	if preamble, rest, found := strings.Cut(message, ": "); found && strings.HasPrefix(preamble, "the HPA ") {
		return rest
	}
	return message
}

// meantTarget finds a workload without an autoscaler whose name is the target's, or nearly.
func (a scaler) meantTarget() kube.Ref {
	if a.hpa == nil || a.workload != nil {
		return kube.Ref{}
	}
	for _, kind := range []kube.Kind{kube.KindDeployment, kube.KindStatefulSet} {
		for ref := range a.s.Refs(kind) {
			if ref.Namespace == a.ref.Namespace && (ref.Name == a.target.Name || typo.Of(a.target.Name, ref.Name)) && len(Of(a.s, ref)) == 0 {
				return ref
			}
		}
	}
	return kube.Ref{}
}
