package eviction

import (
	"fmt"
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// CodeLoop is the code of evictions that repeat without effect.
const CodeLoop report.Code = "eviction-loop"

// What such evictions fail to change.
const (
	detailSameRequests report.Detail = "same-requests"
	detailSameNode     report.Detail = "same-node"
)

// vpaWebhook is the name under which the VPA's admission controller registers itself.
const vpaWebhook = "vpa.k8s.io"

// Report answers about the loop's workload.
func (l Loop) Report(s *kube.Snapshot, o report.Options) report.Report {
	e := l.Explain(s, o)
	r := e.Report(s, l.Workload, l.Workload.String()+" keeps losing its pods")
	r.Facts.Impact.Pods = len(l.moves)
	return r
}

// Explain says who evicts the pods, and why that changes nothing.
func (l Loop) Explain(s *kube.Snapshot, o report.Options) report.Explanation {
	explain := l.explainDescheduler
	if l.last().tool == toolVPA {
		explain = l.explainVPA
	}
	e := explain(s, o)
	e.Note("%s from %s to %s, the latest of pod %s", words.Count(len(l.moves), "eviction"), report.Instant(l.Since), report.Instant(l.last().at), l.last().pod)
	return e
}

func (l Loop) explainVPA(s *kube.Snapshot, o report.Options) report.Explanation {
	fault, confidence, fix := l.webhookFault(s, o)
	e := report.Explain(CodeLoop, confidence, "the Vertical Pod Autoscaler evicts the pods over and over, since "+fault,
		"The Vertical Pod Autoscaler (VPA) evicts the pods over and over to change their requests, and the new pods get the old ones: %s.", fault)
	e.Detail, e.Fixes = detailSameRequests, []report.Fix{fix}
	e.Culprit, e.Fault = report.Culprit{Kind: report.KindWebhook, Name: vpaWebhook}, "the Vertical Pod Autoscaler's webhook does not change their requests"
	if l.newest != nil && l.newest.Annotations[vpaMark] == "" {
		e.Note("the newest pod, %s, lacks the annotation %s, which the webhook adds", l.newest.Name, vpaMark)
	}
	e.Advise("To stop the evictions meanwhile, set updateMode Initial in the workload's VerticalPodAutoscaler.", o.Kubectl(l.Workload.Namespace, "get", "verticalpodautoscalers"))
	if !s.Fresh(kube.KindMutatingWebhooks) {
		e.Admit(report.KindGap(s, kube.KindMutatingWebhooks), "whether the webhook is registered: "+s.Gap(kube.KindMutatingWebhooks))
	}
	return e
}

// webhookFault says why the VPA's webhook leaves the requests as they are.
func (l Loop) webhookFault(s *kube.Snapshot, o report.Options) (string, report.Confidence, report.Fix) {
	if l.newest != nil && l.newest.Annotations[vpaMark] != "" {
		return "its admission webhook runs, and what it sets does not reach the recommendation", report.Inferred,
			report.Advice("Look for a LimitRange that caps the requests, or a later admission webhook that overwrites them.", o.Kubectl(l.Workload.Namespace, "get", "limitranges"))
	}
	for _, configuration := range s.WebhookConfigurations() {
		for _, hook := range configuration.Webhooks {
			if hook.Name != vpaWebhook {
				continue
			}
			servers := inspect.WorkloadsBehind(s, hook.Service)
			if len(servers) > 0 && s.Listed(kube.KindPod) && !slices.ContainsFunc(inspect.LivePods(inspect.PodsUnder(s, servers[0])), (*kube.Pod).Ready) {
				fix := report.Advice("Get the VPA's admission controller running again.")
				if o.Sees(servers[0].Namespace) {
					fix.Commands = []string{"k8sdiag workload " + report.ShellQuote(report.Target(servers[0]))}
				}
				return "its admission webhook has no ready pod in " + o.Name(servers[0]), report.Confirmed, fix
			}
			return "its admission webhook is registered, and does not act on them", report.Inferred,
				report.Advice("Read the log of the VPA's admission controller, and check the webhook's certificate and the API server's way to it. The webhook fails open, so no error shows.")
		}
	}
	register := report.Advice("Get the VPA's admission controller running, or restart it: it registers its webhook when it starts.", o.Kubectl("", "get", "mutatingwebhookconfigurations"))
	for w := range s.CurrentWorkloads() {
		if w.Deployment != nil && o.Sees(w.Namespace) && inspect.Replicas(w) > 0 && strings.Contains(w.Name, "admission") && inspect.MentionsAny(w.Name, "vpa", "vertical-pod-autoscaler") {
			register = patch.Restart(s, w.Ref(), "Restart the VPA's admission controller, which registers its webhook when it starts.", o)
		}
	}
	// A managed cluster may run the webhook under a name of its own.
	if s.Listed(kube.KindMutatingWebhooks) {
		return "its admission webhook, " + vpaWebhook + ", is not registered", report.Inferred, register
	}
	return "its admission webhook does not act on them", report.Inferred, register
}

func (l Loop) explainDescheduler(_ *kube.Snapshot, o report.Options) report.Explanation {
	var nodes []string
	perNode := map[string]int{}
	for _, m := range l.moves {
		if perNode[m.node]++; perNode[m.node] == 2 && m.node != "" {
			nodes = append(nodes, m.node)
		}
	}
	where, strategy := words.List(report.Distinct(nodes), 3), "its policy"
	if name := l.last().strategy; name != "" && name != "Descheduled" {
		strategy = "its strategy " + name
	}
	e := report.Explain(CodeLoop, report.Confirmed, "the descheduler evicts the pods over and over, and the scheduler puts them back on "+where,
		"The descheduler evicts the pods over and over under %s, and the scheduler puts the new ones on %s again.", strategy, where)
	e.Detail = detailSameNode
	e.Culprit, e.Fault = report.Culprit{Kind: report.KindWriter, Name: "descheduler"}, "the scheduler puts back what the descheduler moves"
	e.Advise(fmt.Sprintf("Make the two agree: relax %s or exclude this workload from it, or give the pods another node that they fit.", strategy))
	if l.newest != nil && o.Sees(l.newest.Namespace) {
		e.Fixes[0].Commands = []string{"k8sdiag placement " + report.ShellQuote(report.Target(l.newest.Ref()))}
	}
	return e
}

// noteLoop adds to the cause of one eviction the loop that it is part of.
func (c *departureCase) noteLoop(cause *departureCause) {
	if cause.Code != report.CodeEvictionAPI {
		return
	}
	l, ok := LoopOf(c.ctx, c.s, c.Workload)
	if !ok || !slices.ContainsFunc(l.moves, func(m move) bool { return m.pod == c.Pod.Name }) {
		return
	}
	loop := l.Explain(c.s, c.o)
	// The loop gives the culprit, the fixes and the gaps, and the eviction stays the first finding.
	loop.Finding, loop.Also, loop.Evidence = cause.Finding, []report.Finding{loop.Finding}, append(cause.Evidence, loop.Evidence...)
	loop.Detail = loop.Also[0].Detail
	loop.Say("That is one of %d such evictions, which change nothing.", len(l.moves))
	cause.Explanation = loop
}
