package deletion

import (
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/webhook"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// These read the namespace controller's conditions.
var (
	failingAPI    = regexp.MustCompile(`([a-z0-9.-]+)/(v[a-z0-9]+): `)
	leftResource  = regexp.MustCompile(`([a-z0-9-]+)\.([a-z0-9.-]*) has \d+ resource`)
	leftFinalizer = regexp.MustCompile(`(\S+) in \d+ resource`)
)

// trouble returns the message of a namespace's condition, if that is true.
func (d deletion) trouble(condition corev1.NamespaceConditionType) string {
	if c := d.Conditions.Get(string(condition)); c.Status == "True" {
		return c.Message
	}
	return ""
}

// namespaceHold leads with one obstacle, and adds the others, since all must go.
func (d deletion) namespaceHold() hold {
	var holds []hold
	for _, find := range []func() (hold, bool){d.apiUnavailable, d.contentHold} {
		if h, found := find(); found {
			holds = append(holds, h)
		}
	}
	switch {
	case len(holds) == 2 && holds[1].stuck:
		holds[0].Also, holds[0].Fixes = append(holds[0].Also, holds[1].Finding), append(holds[0].Fixes, holds[1].Fixes[:min(len(holds[1].Fixes), 1)]...)
	case len(holds) > 0:
	case !d.has(string(corev1.FinalizerKubernetes)):
		return d.finalizerHold()
	default:
		h := d.held(patience, DetailContent, report.Inferred, "the namespace controller has not finished with it")
		h.Say("Its conditions name nothing that remains, and the namespace controller has not released it.")
		h.Advise("Check that kube-controller-manager runs, and read its log.")
		return h
	}
	return holds[0]
}

func (d deletion) apiUnavailable() (hold, bool) {
	message := d.trouble(corev1.NamespaceDeletionDiscoveryFailure)
	var apis []string
	for _, m := range failingAPI.FindAllStringSubmatch(message, -1) {
		apis = append(apis, m[2]+"."+m[1])
	}
	if apis = report.Distinct(apis); len(apis) == 0 {
		return hold{}, false
	}
	h := d.held(slack, DetailAPIUnavailable, report.Confirmed, "APIService "+apis[0]+" is unavailable")
	h.Say("The namespace controller must list every kind to empty it, and cannot reach the aggregated API %s. No namespace can be deleted until that answers or is removed.", words.List(apis, 3))
	h.Quote(d.o, "condition "+string(corev1.NamespaceDeletionDiscoveryFailure), message)
	h.Culprit, h.Fault = report.Culprit{Kind: inspect.KindAPIService, Name: apis[0]}, h.Brief
	if server := inspect.MetricsServer(d.s, apis[0]); server.Name != "" && d.o.Sees(server.Namespace) {
		h.Behind = server
	}
	h.Advise("See which Service is behind it, and get that running again.", d.o.Kubectl("", append([]string{"get", "apiservice"}, apis...)...))
	h.Offer(report.Advice("If its server was uninstalled on purpose, delete the APIService that it left behind.", d.o.Kubectl("", "delete", "apiservice", apis[0])).
		GivingUp("That API is then gone for all its clients.").Disturbing(report.RestartsNothing))
	return h, true
}

func (d deletion) contentHold() (hold, bool) {
	failure := d.trouble(corev1.NamespaceDeletionContentFailure)
	if outage, refused := webhook.Unanswered(d.s, failure, webhook.Request{}); refused {
		h := d.held(slack, DetailWebhook, report.Confirmed, "webhook "+outage.Name+" refuses the deletion of its content")
		h.Say("Its content cannot be deleted, since the API server cannot call webhook %s.", outage.Name)
		outage.Explain(&h.Explanation, d.o)
		return h, true
	}
	var content []kube.Ref
	for ref := range candidates(d.s) {
		if ref.Namespace == d.ref.Name {
			content = append(content, ref)
		}
	}
	// While it has pods, the controller's conditions tell of nothing else.
	if h, waits := d.behindAny(DetailContent, content, "It goes only when it is empty."); waits && (h.stuck || h.waitsFor.Kind == kube.KindPod) {
		return h, true
	}
	return d.unreadContent(failure)
}

// unreadContent goes by the conditions, for the kinds that a snapshot lacks.
func (d deletion) unreadContent(failure string) (h hold, found bool) {
	var resources []string
	var update webhook.Request
	left := leftResource.FindAllStringSubmatch(d.trouble(corev1.NamespaceContentRemaining), -1)
	for _, m := range left {
		resources = append(resources, strings.TrimSuffix(m[1]+"."+m[2], "."))
		request := webhook.Request{Operation: admissionv1.Update, Group: m[2], Resource: m[1], Namespace: d.ref.Name}
		if _, refused := webhook.Refusing(d.s, request); refused {
			update = request
		}
	}
	var finalizers []kube.Finalizer
	for _, m := range leftFinalizer.FindAllStringSubmatch(d.trouble(corev1.NamespaceFinalizersRemaining), -1) {
		finalizers = append(finalizers, kube.Finalizer{Name: m[1]})
	}
	list := d.o.Kubectl(d.ref.Name, "get", strings.Join(resources, ","), "-o", "custom-columns=KIND:.kind,NAME:.metadata.name,FINALIZERS:.metadata.finalizers")
	switch {
	case len(finalizers) > 0 && len(resources) > 0:
		f := finalizers[max(0, slices.IndexFunc(finalizers, func(f kube.Finalizer) bool { return ownerOf(d.s, f).down }))]
		if h = d.heldBy(f, update, "what is left in it"); h.Detail != DetailWebhook {
			fix := lastResort(f.Name, list)
			fix.Description += " This lists the objects to edit. Leave the namespace's own finalizer alone: without it they would stay stored, out of sight."
			h.Offer(fix)
		}
	case failure != "":
		h = d.held(patience, DetailContent, report.Confirmed, "some of its content cannot be deleted")
		h.Say("The namespace controller says: %s.", report.Excerpt(failure, 400))
		h.Advise("Mend what that message names. The controller retries by itself.")
	case len(resources) > 0:
		h = d.held(patience, DetailContent, report.Confirmed, "it still has "+words.List(resources, 3))
		h.Say("It goes only when it is empty, and still has %s.", words.List(resources, 5))
		h.Advise("See what is left.", list)
	default:
		return hold{}, false
	}
	h.Quote(d.o, "condition "+string(corev1.NamespaceContentRemaining), d.trouble(corev1.NamespaceContentRemaining))
	h.Quote(d.o, "condition "+string(corev1.NamespaceFinalizersRemaining), d.trouble(corev1.NamespaceFinalizersRemaining))
	return h, true
}
