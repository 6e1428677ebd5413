// Package webhook finds the admission webhooks that fail closed and have no backend,
// the requests that they refuse, and the way out.
package webhook

import (
	"context"
	"slices"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/service"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// CodeDown is a webhook that fails closed and has no backend.
const CodeDown report.Code = "webhook-down"

// Configuration says whether the API server can call those webhooks of a configuration that fail closed.
func Configuration(_ context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	e := report.Explain(report.CodeHealthy, report.Confirmed, "nothing is wrong", "None of its webhooks fails closed without a backend.")
	if !s.Has(ref) {
		e = report.Explain(report.CodeUnknown, report.Unknown, "it was not read", "The configuration was not read.")
	}
	for _, h := range podsFirst(keep(closedHooks(s), func(h hook) bool { return h.in.Ref() == ref })) {
		b := backendOf(s, h.Service)
		if b.down() {
			e = newOutage(s, h.Name, b, func(hook) bool { return true }).ownExplanation(o)
			break
		}
		if b.state == unseen {
			e.Confidence = report.Inferred
			e.Admit(report.Gap{Source: report.SourceObjects, Kind: kube.KindService, Reason: report.Unread}, "what serves webhook "+h.Name)
		}
	}
	r := e.Report(s, ref, ref.String())
	report.AdmitGaps(&r, s, ref.Kind, kube.KindService, kube.KindPod)
	return r
}

func podsFirst(hooks []hook) []hook {
	slices.SortStableFunc(hooks, func(a, b hook) int { return inspect.OneIf(b.takesPods()) - inspect.OneIf(a.takesPods()) })
	return hooks
}

func (out Outage) ownExplanation(o report.Options) report.Explanation {
	var resources []string
	for _, h := range out.hooks {
		resources = append(resources, h.resources()...)
	}
	e := report.Explain(CodeDown, report.Confirmed, "webhook "+out.Name+" has no backend, and fails closed",
		"The API server cannot call webhook %s, and so refuses the writes to %s that it covers.", out.Name, words.List(report.Distinct(resources), 4))
	out.Explain(&e, o)
	// The configuration is the culprit itself.
	e.Culprit, e.Fault, e.Behind, e.Detail = report.Culprit{}, "", kube.Ref{}, DetailNoReadyPod
	switch {
	case out.state == noService:
		e.Detail = DetailNoService
	case out.blocksOwn():
		e.Detail, e.Brief = DetailBlocksOwnPods, "webhook "+out.Name+" has no backend, and blocks its own pods"
	}
	return e
}

// Abandoned is a configuration whose webhook has no backend, for a reason that no pod shows.
type Abandoned struct {
	Configuration *kube.WebhookConfiguration
	Service       kube.Ref
	BlocksPods    bool
}

// AllAbandoned gives one configuration for each such Service. It leaves out a webhook
// whose pods exist, or fail to be made for another reason: that trouble is their workload's. A selector that misses them is the Service's.
func AllAbandoned(s *kube.Snapshot) (found []Abandoned) {
	seen := map[kube.Ref]bool{}
	for _, h := range podsFirst(closedHooks(s)) {
		if seen[h.Service] {
			continue
		}
		seen[h.Service] = true
		b := backendOf(s, h.Service)
		if !b.down() || b.pods > 0 || b.server.Name == "" && len(service.Behind(s, h.Service)) > 0 {
			continue
		}
		if s.Workload(b.server) == nil || b.scaledToZero(s) || newOutage(s, h.Name, b, hook.takesPods).blocksOwn() {
			found = append(found, Abandoned{h.in, h.Service, h.takesPods()})
		}
	}
	return found
}

// ConfigurationsOf lists those with a webhook that has the Service of the named one.
func ConfigurationsOf(s *kube.Snapshot, name string) (refs []kube.Ref) {
	hooks := closedHooks(s)
	for _, named := range keep(hooks, func(h hook) bool { return h.Name == name && h.Service.Name != "" }) {
		for _, h := range hooks {
			if h.Service == named.Service && !slices.Contains(refs, h.in.Ref()) {
				refs = append(refs, h.in.Ref())
			}
		}
	}
	return refs
}
