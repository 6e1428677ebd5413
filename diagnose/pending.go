package diagnose

import (
	"fmt"
	"slices"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Pending says why a pod does not run: all that keeps it off each node or, once
// it has a node, what keeps its containers from starting.
func Pending(s *kube.Snapshot, p *kube.Pod, o Options) Report {
	c := newSchedCluster(s, p, o)
	r := c.report()
	if p.NodeName != "" || p.Finished() {
		c.explainBound(&r)
		return r
	}
	t := c.try(p, schedWhatIf{})
	survey := t.survey(&r)
	verdict := t.verdict()
	unexplained := survey.unexplained(verdict)
	t.admitPartialView(unexplained)

	var cause string
	switch {
	case len(t.podWide) == 0 && t.onlySchedulerKnows(survey, unexplained):
		cause = t.relayScheduler(&r, unexplained)
	case len(t.podWide) == 0 && len(t.nodes) == 0:
		cause = t.explainNoNodes(&r)
	case len(survey.fitting) > 0:
		cause = t.explainFit(&r, survey, verdict)
	default:
		cause = t.explainBlocked(&r, survey, verdict)
	}
	r.Summary = fmt.Sprintf("%s has been Pending%s: %s.", c.subjectName(), c.age(), cause)
	if !p.Deleting.IsZero() {
		r.Summary = fmt.Sprintf("%s is being deleted, and never got a node: %s.", c.subjectName(), cause)
	}
	t.addSchedulerSection(&r, survey, verdict, unexplained)
	t.addProgress(&r)
	r.NotChecked = slices.Concat(r.NotChecked, t.unchecked, t.remarks)
	return r
}

func (c *schedCluster) report() Report {
	r := Report{
		Subject: Subject{Cluster: c.s.Cluster, Kind: string(kube.KindPod), Namespace: c.subject.Namespace, Name: c.subject.Name},
		Nodes:   []NodeResult{}, Fixes: []Fix{}, NotChecked: []string{},
	}
	for _, kind := range []kube.Kind{kube.KindPod, kube.KindNode} {
		if c.s.Covers(kind) && !c.s.Fresh(kind) {
			r.NotChecked = append(r.NotChecked, "Recent changes: "+c.s.Gap(kind))
		}
	}
	return r
}

func (c *schedCluster) subjectName() string {
	name := c.subject.Namespace + "/" + c.subject.Name
	if owner := c.s.TopOwner(c.subject); owner.Kind != kube.KindPod {
		name += fmt.Sprintf(" (%s %s)", owner.Kind, owner.Name)
	}
	return name
}

func (c *schedCluster) age() string {
	if c.subject.Created.IsZero() || c.s.Now.Sub(c.subject.Created).Seconds() < 1 {
		return ""
	}
	return " for " + words.Duration(c.s.Now.Sub(c.subject.Created))
}

// admitPartialView notes the pods that were not read, which may fill any node.
func (t *schedTrial) admitPartialView(unexplained []schedCount) {
	const what = "The requests, ports and anti-affinity of pods in other namespaces: "
	switch {
	case !t.s.Covers(kube.KindNode):
		t.notChecked("Which nodes the pod fits", kube.KindNode)
	case !t.s.AllNamespaces():
		t.unchecked = append(t.unchecked, what+"only some namespaces are read")
	case t.s.Live || len(t.s.PodNamespaces()) > 1:
	case slices.ContainsFunc(unexplained, func(c schedCount) bool { return c.reason.dependsOnPods() }):
		t.unchecked = append(t.unchecked, what+"the dump has only one namespace; take it with -A")
	}
}

func (t *schedTrial) explainNoNodes(r *Report) string {
	if !t.s.Covers(kube.KindNode) && !t.schedulerSays(schedReasonNoNodes.text) {
		cause := "the scheduler has given no reason, and " + t.s.Gap(kube.KindNode)
		r.Findings = []Finding{{Code: CodeUnknown, Message: cause, Confidence: Unknown}}
		return cause
	}
	const cause = "the cluster has no nodes"
	r.Findings = []Finding{{Code: CodeNoNodes, Message: cause, Confidence: Confirmed}}
	r.Fixes = []Fix{{Description: "Add a node, or find out why none has registered.", Commands: []string{t.o.Kubectl("", "get", "nodes")}}}
	return cause
}

func (t *schedTrial) explainFit(r *Report, survey *schedSurvey, verdict schedVerdict) string {
	cause := fmt.Sprintf("it fits %d of %s (%s)", len(survey.fitting), words.Count(len(t.nodes), "node"), words.List(survey.fitting, 3))
	confidence := Confirmed
	if len(t.unchecked) > 0 {
		cause, confidence = cause+" as far as could be checked", Inferred
	}
	switch waiting := t.awaitedClaim(); {
	case waiting != nil:
		cause = fmt.Sprintf("node %s is chosen, and the scheduler waits for a volume to be provisioned for PersistentVolumeClaim %s", waiting.Annotations[schedSelectedNode], waiting.Name)
		if e := t.claimEvent(waiting); e != nil {
			cause += " (" + e.Reason + ": " + t.quote(e.Message) + ")"
		}
		r.Findings = []Finding{{Code: CodeVolume, Message: cause, Confidence: Confirmed}}
		r.Fixes = []Fix{{Description: "Check that the provisioner of its class runs, and read its errors.", Commands: []string{t.o.Kubectl(waiting.Namespace, "describe", "pvc", waiting.Name)}}}
		return cause
	case verdict.text != "":
		cause, confidence = cause+" now, although the scheduler found no room at its last try; it tries again within five minutes", Inferred
	case !t.schedulerLooked() && t.s.Now.Sub(t.subject.Created).Minutes() >= 1:
		cause, confidence = cause+", but no scheduler has looked at it, so the scheduler may be down or far behind", Inferred
		r.Fixes = []Fix{{Description: "Check that the scheduler renews its lease.", Commands: []string{t.o.Kubectl("kube-system", "get", "lease", "kube-scheduler", "-o", "yaml")}}}
	default:
		cause += ", and should be scheduled any moment"
	}
	r.Findings = []Finding{{Code: CodeFits, Message: cause, Confidence: confidence}}
	addLines(r, "Once it has a node", t.slips())
	return cause
}
