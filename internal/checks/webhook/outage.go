package webhook

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// The finer kinds of webhook-down.
const (
	DetailNoService     report.Detail = "webhook-service-missing"
	DetailNoReadyPod    report.Detail = "webhook-without-pods"
	DetailBlocksOwnPods report.Detail = "webhook-blocks-itself"
)

var (
	failedCall = regexp.MustCompile(`calling webhook "([^"]+)"`)
	serviceURL = regexp.MustCompile(`https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b`)
)

// Outage is a webhook that the API server cannot call.
type Outage struct {
	// Name is the webhook's.
	Name string
	backend
	s *kube.Snapshot
	// hooks are those to relax: the webhook, and others of its Service. They are none if its configuration was not read.
	hooks []hook
	// coversOwn tells that it would refuse a new pod of its server.
	coversOwn bool
}

// newOutage gathers the webhooks of a Service that are in the way: the named one, the wanted ones, and those that keep its own pods out.
func newOutage(s *kube.Snapshot, name string, b backend, wanted func(hook) bool) Outage {
	out := Outage{Name: name, backend: b, s: s}
	server := s.Workload(b.server)
	blocks := func(h hook) bool {
		return b.state == noReadyPod && server != nil && h.takes(s, PodCreation(server.Namespace, server.Template.Labels))
	}
	out.hooks = keep(closedHooks(s), func(h hook) bool {
		return h.Service == b.service && (h.Name == name || b.service.Name != "" && (wanted(h) || blocks(h)))
	})
	out.coversOwn = slices.ContainsFunc(out.hooks, blocks) || b.state == noReadyPod && b.pods == 0 && slices.ContainsFunc(refusals(s, b.server), func(message string) bool {
		return failedCall.MatchString(message) && serviceIn(message) == b.service
	})
	return out
}

// blocksOwn reports a deadlock. A pod that exists may yet become ready.
func (out Outage) blocksOwn() bool { return out.coversOwn && out.pods == 0 }

// Relaxed reports a webhook whose failurePolicy is now Ignore, so that a refusal by it is past.
func (out Outage) Relaxed() (relaxed bool) {
	for _, configuration := range out.s.WebhookConfigurations() {
		for _, h := range configuration.Webhooks {
			if h.Name == out.Name && h.FailsClosed {
				return false
			}
			relaxed = relaxed || h.Name == out.Name
		}
	}
	return relaxed
}

func serviceIn(message string) kube.Ref {
	if m := serviceURL.FindStringSubmatch(message); m != nil {
		return kube.Ref{Kind: kube.KindService, Namespace: m[2], Name: m[1]}
	}
	return kube.Ref{}
}

// Unanswered reads the API server's message that it failed to call a webhook for a request, which may be zero.
func Unanswered(s *kube.Snapshot, message string, r Request) (Outage, bool) {
	m := failedCall.FindStringSubmatch(message)
	if m == nil {
		return Outage{}, false
	}
	b := backendOf(s, serviceIn(message))
	if b.state == unseen && strings.Contains(message, fmt.Sprintf("service %q not found", b.service.Name)) {
		b.state = noService
	}
	return newOutage(s, m[1], b, func(h hook) bool { return h.takes(s, r) }), true
}

// Refusing finds a webhook with no backend that the request cannot get past.
func Refusing(s *kube.Snapshot, r Request) (Outage, bool) {
	takes := func(h hook) bool { return h.takes(s, r) }
	for _, h := range keep(closedHooks(s), takes) {
		if b := backendOf(s, h.Service); b.down() {
			return newOutage(s, h.Name, b, takes), true
		}
	}
	return Outage{}, false
}

// Explain makes the webhook the culprit of e, says what is wrong behind it, and adds the way out.
func (out Outage) Explain(e *report.Explanation, o report.Options) {
	e.Culprit, e.Fault = report.Culprit{Kind: report.KindWebhook, Name: out.Name}, "admission webhook "+out.Name+" does not answer"
	if !o.Sees(out.service.Namespace) {
		e.Advise("Ask the cluster's administrators to bring webhook " + out.Name + " back.")
		return
	}
	if e.Behind = out.service; out.s.Service(out.service.Namespace, out.service.Name) == nil && out.server.Name != "" {
		e.Behind = out.server
	}
	out.describe(e)
	e.Fixes = append(e.Fixes, out.fixes(o)...)
}

func (out Outage) describe(e *report.Explanation) {
	switch {
	case out.state == serving:
		e.Note("%s serves the webhook, and has a ready pod now", out.server)
	case out.state == noService:
		e.Say("The webhook's %s does not exist.", out.service)
	case out.state != noReadyPod:
	case out.server.Name == "":
		e.Say("The webhook's %s selects no pod.", out.service)
	case out.blocksOwn():
		e.Say("The webhook is served by %s, whose own pods it keeps from being created, so it cannot recover alone.", out.server)
	case out.scaledToZero(out.s):
		e.Say("The webhook is served by %s, which is scaled to zero.", out.server)
	default:
		e.Say("The webhook is served by %s, which has no ready pod.", out.server)
		if out.coversOwn {
			e.Say("It would refuse a new pod of its own too, so relax it before you replace one.")
		}
	}
}

func (out Outage) fixes(o report.Options) []report.Fix {
	relax := out.relax(o)
	restore := report.Advice("Get "+out.server.String()+" running again.", "k8sdiag explain "+report.ShellQuote(report.Target(out.server)))
	if out.scaledToZero(out.s) {
		restore = patch.Scale(out.s, out.server, 1, "Give "+out.server.String()+" a pod again.", o)
	}
	switch {
	case out.state == serving:
		restore.Description = "If the webhook has just come back, wait. If not, check the API server's way to " + out.service.String() + ", and the webhook's certificate."
	case out.state == unseen:
		restore = report.Advice("Bring the webhook's service back; with failurePolicy: Fail nothing that it covers can be written.")
	case out.blocksOwn():
		if out.scaledToZero(out.s) {
			relax.Description, relax.Commands = relax.Description+" "+restore.Description, append(relax.Commands, restore.Commands...)
			relax.Disturbs = restore.Disturbs
		}
		return []report.Fix{relax, report.Advice("So that this cannot happen again, exempt namespace " + out.server.Namespace + " in the webhook's namespaceSelector.")}
	case out.server.Name == "":
		restore = report.Advice("If the webhook is still wanted, install its Service and its pods again.")
		if out.state == noReadyPod {
			restore = report.Advice("If the webhook is still wanted, give its Service pods again.", "k8sdiag explain "+report.ShellQuote(report.Target(out.service)))
		}
		return append([]report.Fix{restore, relax}, out.remove(o)...)
	}
	return []report.Fix{restore, relax}
}

// byConfiguration groups the hooks, which are in the order of their configurations.
func (out Outage) byConfiguration() (groups [][]hook) {
	for i, h := range out.hooks {
		if i == 0 || h.in != out.hooks[i-1].in {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], h)
	}
	return groups
}

func (out Outage) names() (names []string) {
	for _, h := range out.hooks {
		names = append(names, h.Name)
	}
	return report.Distinct(names)
}

func (out Outage) relax(o report.Options) report.Fix {
	const price = "Requests are then admitted without its checks and changes, so set it back to Fail afterwards."
	if len(out.hooks) == 0 {
		return report.Advice("Find the configuration that holds webhook "+out.Name+", and set its failurePolicy to Ignore until the webhook runs again.",
			o.Kubectl("", "get", "validatingwebhookconfigurations,mutatingwebhookconfigurations", "-o", "custom-columns=KIND:.kind,NAME:.metadata.name,WEBHOOKS:.webhooks[*].name")).GivingUp(price)
	}
	fix := report.Advice("Set the failurePolicy of " + words.List(out.names(), 3) + " to Ignore until the webhook runs again.").GivingUp(price).Disturbing(report.RestartsNothing)
	var manifests []string
	for _, group := range out.byConfiguration() {
		var entries []string
		for _, h := range group {
			entries = append(entries, fmt.Sprintf(`{"name":%q,"failurePolicy":"Ignore"}`, h.Name))
		}
		// The command stays even if an operator owns the configuration: that operator may be the very pod that cannot start.
		ref, body := group[0].in.Ref(), `{"webhooks":[`+strings.Join(entries, ",")+`]}`
		fix.Commands, manifests = append(fix.Commands, o.Kubectl("", "patch", report.KubectlTarget(ref), "-p", body)), append(manifests, patch.MergeYAML(ref, "", body))
		fix.RevertedBy = cmp.Or(fix.RevertedBy, patch.On(out.s, ref, o).RevertedBy())
	}
	fix.YAML = patch.Documents(manifests...)
	return fix
}

// remove offers to delete the configurations that hold nothing but webhooks of this Service.
func (out Outage) remove(o report.Options) []report.Fix {
	fix := report.Advice("If it was uninstalled on purpose, delete the configuration that it left behind.").
		GivingUp("Its checks and changes end for good.").Disturbing(report.RestartsNothing)
	for _, group := range out.byConfiguration() {
		if in := group[0].in; !slices.ContainsFunc(in.Webhooks, func(h kube.Webhook) bool { return h.Service != out.service }) {
			fix.Commands = append(fix.Commands, o.Kubectl("", "delete", report.KubectlTarget(in.Ref())))
		}
	}
	if len(fix.Commands) == 0 {
		return nil
	}
	return []report.Fix{fix}
}
