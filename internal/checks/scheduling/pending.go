// Package scheduling says why a pod has no node. The files filter_* model the scheduler's
// filters, and fix_* search for the cheapest change with which the pod fits.
// Other checks use the model through Fitting, Blockers and MatchNode, and for many pods at once through Together.
package scheduling

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/internal/checks/startup"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Pending says why a pod does not run: all that keeps it off each node or, once
// it has a node, what keeps its containers from starting.
func Pending(ctx context.Context, s *kube.Snapshot, p *kube.Pod, o report.Options) report.Report {
	if p.NodeName != "" || p.Finished() {
		return startup.Explain(ctx, s, p, o)
	}
	r := report.ForPod(s, p)
	t := newCluster(ctx, s, p, o).try(p, overrides{})
	survey := t.survey(&r)
	if ctx.Err() != nil {
		return r
	}
	verdict := t.verdict()
	unexplained := survey.unexplained(verdict)
	t.admitPartialView(unexplained)

	var before, after string
	relayed := false
	switch {
	case t.forFargate():
		t.explainFargate(&r)
	case len(t.podWide) == 0 && t.onlySchedulerKnows(survey, unexplained):
		t.relayScheduler(&r, unexplained)
		relayed = true
	case len(t.podWide) == 0 && len(t.nodes) == 0:
		t.explainNoNodes(&r)
	case len(survey.fitting) > 0:
		t.explainFit(&r, survey, verdict)
		r.Fixes = append(t.repairFitting(survey), r.Fixes...)
	default:
		if before, after = t.explainBlocked(&r, survey, verdict); t.lookPast(&r, survey) {
			before, after = "", ""
		}
	}
	before, after = t.heedOthers(&r, survey, before, after)
	state := " has been Pending" + report.PodAge(s, p)
	if !p.Deleting.IsZero() {
		state = " is being deleted, and never got a node"
	}
	report.Summarize(&r, report.PodAndOwner(p.Ref(), s.TopOwner(p))+state, before, after)
	t.addSchedulerSection(&r, survey, unexplained, relayed)
	for _, u := range slices.Concat(t.unchecked, t.remarks) {
		report.Admit(&r, u.gap, u.text)
	}
	return r
}

// heedOthers lets Fargate, a queue, a preemption or an autoscaler have the first word, where the pod waits for one of them.
func (t *trial) heedOthers(r *report.Report, survey *nodeSurvey, before, after string) (string, string) {
	if t.forFargate() || len(survey.fitting) == 0 && t.strandedAmongFargate(r) {
		t.unchecked, t.remarks = nil, nil
		return "", ""
	}
	if t.heedQueue(r, survey) {
		before, after = "", ""
	}
	if r.Progress = t.preemption(); r.Progress != "" {
		return before, after
	}
	return t.heedAdder(r, survey, before, after)
}

// admitPartialView notes the pods that were not read, which may fill any node.
func (t *trial) admitPartialView(unexplained []reasonCount) {
	const what = "The requests, ports and anti-affinity of pods in other namespaces: "
	partial := report.Gap{Source: report.SourceObjects, Kind: kube.KindPod, Reason: report.Partial}
	switch {
	case !t.s.Covers(kube.KindNode):
		t.notChecked("Which nodes the pod fits", kube.KindNode)
	case !t.s.AllNamespaces():
		t.unchecked = append(t.unchecked, unseen{partial, what + "only some namespaces are read"})
	case t.s.Live || len(t.s.PodNamespaces()) > 1:
	case slices.ContainsFunc(unexplained, func(c reasonCount) bool { return c.reason.dependsOnPods() }):
		t.unchecked = append(t.unchecked, unseen{partial, what + "the dump has only one namespace; take it with -A"})
	}
}

func (t *trial) explainNoNodes(r *report.Report) {
	if !t.s.Covers(kube.KindNode) && !t.schedulerSays(reasonNoNodes.text) {
		cause := "the scheduler has given no reason, and " + t.s.Gap(kube.KindNode)
		r.Findings = []report.Finding{{Code: report.CodeUnknown, Message: cause, Confidence: report.Unknown}}
		return
	}
	const cause = "the cluster has no nodes"
	r.Findings = []report.Finding{{Code: report.CodeNoNodes, Message: cause, Confidence: report.Confirmed}}
	r.Fixes = []report.Fix{report.Advice("Add a node, or find out why none has registered.", t.o.Kubectl("", "get", "nodes"))}
}

func (t *trial) explainFit(r *report.Report, survey *nodeSurvey, verdict schedulerMessage) {
	cause := fmt.Sprintf("it fits %d of %s (%s)", len(survey.fitting), words.Count(len(t.nodes), "node"), words.List(survey.fitting, 3))
	confidence := report.Confirmed
	if len(t.unchecked) > 0 {
		cause, confidence = cause+" as far as could be checked", report.Inferred
	}
	checkLease := []report.Fix{report.Advice("Check that the scheduler renews its lease.", t.o.Kubectl("kube-system", "get", "lease", "kube-scheduler", "-o", "yaml"))}
	var detail report.Detail
	switch waiting := t.awaitedClaim(); {
	case waiting != nil && t.explainAbsentDriver(r, waiting):
		return
	case waiting != nil:
		cause = fmt.Sprintf("node %s is chosen, and the scheduler waits for a volume to be provisioned for PersistentVolumeClaim %s", waiting.Annotations[volumehelpers.AnnSelectedNode], waiting.Name)
		if e := t.claimEvent(waiting); e != nil {
			cause += " (" + e.Reason + ": " + t.o.Quote(e.Message) + ")"
		}
		r.Findings = []report.Finding{{Code: report.CodeVolume, Message: cause, Confidence: report.Confirmed}}
		r.Facts.Culprit = t.blameClaim(waiting.Name)
		r.Fixes = []report.Fix{report.Advice("Check that the provisioner of its class runs, and read its errors.", t.o.Kubectl(waiting.Namespace, "describe", "pvc", waiting.Name))}
		return
	case verdict.text != "":
		cause, confidence = cause+" now, although the scheduler found no room at its last try; it tries again within five minutes", report.Inferred
	case t.unattended():
		cause, confidence, detail = cause+", but no scheduler has looked at it or at any later pod, so the scheduler has probably stopped", report.Inferred, DetailSchedulerStopped
		r.Facts.Culprit, r.Facts.Fault, r.Fixes = report.Culprit(DefaultScheduler), "the scheduler has stopped", checkLease
	case !t.schedulerLooked() && t.s.Now.Sub(t.subject.Created).Minutes() >= 1 && (!forDefaultScheduler(t.subject) || podGroup(t.subject).Name != "" && t.schedulerAlive(t.pod.Spec.SchedulerName)):
		name := cmp.Or(t.pod.Spec.SchedulerName, corev1.DefaultSchedulerName)
		cause, confidence = cause+", but scheduler "+name+", which places other pods, has said nothing of this one; it may wait in a queue or for its gang", report.Inferred
		r.Fixes = []report.Fix{report.Advice("Look for the pod in the queues and the log of " + name + ".")}
	case !t.schedulerLooked() && t.s.Now.Sub(t.subject.Created).Minutes() >= 1:
		cause, confidence, r.Fixes = cause+", but no scheduler has looked at it, so the scheduler may be down or far behind", report.Inferred, checkLease
	default:
		cause += ", and should be scheduled any moment"
	}
	r.Findings = []report.Finding{{Code: report.CodeFits, Message: cause, Confidence: confidence, Detail: detail}}
	report.AddLines(r, "Once it has a node", startup.Warnings(t.subject))
}
