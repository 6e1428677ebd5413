package scheduling

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// CodeFargate is for a pod that waits for a Fargate node, or will never get one.
const CodeFargate report.Code = "fargate"

const (
	detailNoProfile    report.Detail = "no-profile"
	detailBadProfile   report.Detail = "profile-misconfigured"
	detailUnsupported  report.Detail = "unsupported-pod"
	detailTooLarge     report.Detail = "pod-too-large"
	detailProvisioning report.Detail = "provisioning"
)

const (
	fargateScheduler = "fargate-scheduler"
	// fargateKey is that of a label and a taint of each Fargate node, and of the annotation that keeps a pod off Fargate.
	fargateKey = "eks.amazonaws.com/compute-type"
	// fargateStart is generous: a node usually comes within a minute or two.
	fargateStart = 5 * time.Minute
)

func fargateNode(n *kube.Node) bool {
	return n.Labels[fargateKey] == "fargate" || slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return taint.Key == fargateKey && taint.Value == "fargate" })
}

// forFargate reports a pod for which Fargate makes a node of its own, so that the present nodes do not matter.
func (t *trial) forFargate() bool {
	return t.pod.Spec.SchedulerName == fargateScheduler && len(t.podWide) == 0
}

// explainFargate reads the word of Fargate's scheduler.
func (t *trial) explainFargate(r *report.Report) {
	said, profile := t.verdict().text, "its Fargate profile"
	if name := t.subject.Labels["eks.amazonaws.com/fargate-profile"]; name != "" && !t.o.HideValues {
		profile = "Fargate profile " + name
	}
	finding, fix := report.Finding{Code: CodeFargate, Confidence: report.Confirmed}, report.Fix{}
	explain := func(detail report.Detail, message string, advice report.Fix) {
		finding.Detail, finding.Message, fix = detail, message, advice
	}
	var why string
	if !t.o.HideValues {
		why = " (“" + report.Excerpt(said, maxQuote) + "”)"
	}
	switch cloud := cloudRefusal(said); {
	case strings.Contains(said, "Misconfigured Fargate Profile"):
		explain(detailBadProfile, "Fargate makes no node for it, as "+profile+" is misconfigured or does not select it"+why,
			t.recreate("Mend or replace "+profile+": it must select the pod, and have private subnets and a pod execution role that Fargate may assume."))
	case strings.Contains(said, "not supported on Fargate"):
		explain(detailUnsupported, "Fargate cannot run this pod"+why,
			report.Advice("Take out of the pod what Fargate does not support, or keep the pod out of "+profile+" so that it runs on EC2 nodes."))
	case strings.Contains(said, "exceed the max Fargate"):
		explain(detailTooLarge, "the pod requests more cpu or memory than Fargate's largest size has",
			report.Advice("Keep the pod out of "+profile+" so that it runs on EC2 nodes, or lower its requests. Fargate adds 256Mi of memory to them."))
	case cloud != nil:
		explain(cloud.detail, "Fargate makes no node for it, as "+cloud.because, cloud.fix.As(report.FixRestore))
		if cloud.detail == detailStockOut {
			fix = report.Advice("Wait, since Fargate tries again. A profile with subnets in more zones has more to choose from.").As(report.FixWait)
		}
		r.Facts.Culprit, r.Facts.Fault = cloud.culprit, "Fargate makes no node, as "+cloud.because
	case said == "" && t.s.Now.Sub(t.subject.Created) < fargateStart:
		explain(detailProvisioning, "it waits for the node that Fargate makes for each pod", report.Advice("Wait: that takes a minute or two.").As(report.FixWait))
		r.Progress = "Fargate is starting a node for this pod."
	default:
		explain(detailNodeLate, "the node that Fargate makes for each pod has not come",
			t.recreate("Check that the subnets of "+profile+" have free addresses, DNS, and a route to the API server and the registry."))
		finding.Confidence = report.Inferred
	}
	r.Findings, r.Fixes, r.Nodes = []report.Finding{finding}, []report.Fix{fix}, r.Nodes[:0]
}

// recreate adds to advice the step that makes Fargate look again: it matches a pod to a profile only when the pod is created.
func (t *trial) recreate(advice string) report.Fix {
	fix := report.Advice(advice + " Then create the pod again.").As(report.FixRestore)
	switch owner := t.s.TopOwner(t.subject); {
	case owner.Kind == kube.KindDeployment:
		return patch.Restart(t.s, owner, fix.Description, t.o)
	case t.subject.Owner != nil:
		// A StatefulSet's rollout would wait for this very pod.
		return patch.Replace(fix.Description, t.subject, t.o)
	}
	return fix
}

// strandedAmongFargate explains a pod of another scheduler that has only Fargate's nodes to choose from, and reports whether it is one.
func (t *trial) strandedAmongFargate(r *report.Report) bool {
	nodes := t.nodes
	if pins, pinned := pinnedNodes(&t.pod.Spec.PodSpec); pinned {
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *kube.Node) bool { return !slices.Contains(pins, n.Name) })
	}
	if len(t.podWide) > 0 || len(nodes) == 0 || slices.ContainsFunc(nodes, func(n *kube.Node) bool { return !fargateNode(n) }) {
		return false
	}
	finding := report.Finding{Code: CodeFargate, Detail: detailNoProfile, Confidence: report.Confirmed}
	const only = "the cluster has only Fargate nodes, each made for one pod, and "
	var fix report.Fix
	switch {
	case inspect.BelongsToNode(t.subject):
		finding.Detail, finding.Message = detailUnsupported, "its node "+nodes[0].Name+" is a Fargate node, which is made for one pod and runs no DaemonSet"
		fix = report.Advice("Keep the DaemonSet off Fargate nodes, with a required node affinity for " + fargateKey + " NotIn fargate.").As(report.FixCorrect)
	case t.karpenterStance().weight() > 1, inspect.LastEvent(t.s, t.subject, "TriggeredScaleUp") != nil:
		return false
	case t.subject.Annotations[fargateKey] == "ec2":
		finding.Message = only + "the annotation " + fargateKey + "=ec2 keeps this pod off Fargate"
		fix = t.recreate("Remove the annotation " + fargateKey + " from the pod's template, and make sure that a Fargate profile selects the pod.")
	default:
		finding.Message = only + "no Fargate profile selected this pod when it was created"
		fix = t.recreate("Make sure that a Fargate profile selects the pod's namespace and labels.")
	}
	r.Findings, r.Fixes, r.Sections, r.Facts.Culprit = []report.Finding{finding}, []report.Fix{fix}, nil, report.Culprit{}
	return true
}
