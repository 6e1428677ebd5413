package service

import (
	"cmp"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/impact"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// spareName is that of a Service which has pods only during a release. Its Ingress stays in between.
var spareName = regexp.MustCompile(`-(?:canary|preview|standby)$`)

// caller is a running workload whose env names a Service, an Ingress, or a webhook. It is zero for all pods, which call the cluster's DNS.
type caller struct {
	kube.Ref
	// port and portName are both zero if it may use any port.
	port     int32
	portName string
}

func (c caller) isWorkload() bool {
	return c.Kind != kube.KindIngress && c.Kind != report.KindWebhook && c.Kind != ""
}

func (c caller) uses(port corev1.ServicePort) bool {
	return c.port == port.Port || c.portName != "" && c.portName == port.Name
}

// callersOf lists what is known to call a Service. An address in a ConfigMap, a Secret or an image is not seen.
func (v *survey) callersOf(service *corev1.Service) []caller {
	if impact.IsClusterDNS(service) {
		return []caller{{}}
	}
	if v.callers == nil {
		v.findCallers()
	}
	return v.callers[refOf(service)]
}

func (v *survey) findCallers() {
	v.callers = map[kube.Ref][]caller{}
	for _, configuration := range v.s.WebhookConfigurations() {
		for _, hook := range configuration.Webhooks {
			// One that fails open is often left behind on purpose.
			if hook.FailsClosed {
				v.callers[hook.Service] = append(v.callers[hook.Service], caller{Ref: kube.Ref{Kind: report.KindWebhook, Name: hook.Name}})
			}
		}
	}
	for ref := range v.s.Refs(kube.KindIngress) {
		for _, b := range backendsOf(v.s.Ingress(ref.Namespace, ref.Name)) {
			if to := Named(ref.Namespace, b.Name); !spareName.MatchString(to.Name) {
				v.callers[to] = append(v.callers[to], caller{ref, b.Port.Number, b.Port.Name})
			}
		}
	}
	seen := map[kube.Ref]bool{}
	for p := range v.s.Pods() {
		if len(p.Spec.Addresses) == 0 || inspect.Leaving(p) {
			continue
		}
		source := cmp.Or(inspect.Controller(p.Meta), p.Ref())
		if seen[source] {
			continue
		}
		seen[source] = true
		for _, a := range p.Spec.Addresses {
			if to := Resolve(v.s, p.Namespace, p.Spec, a.Host); to.Name != "" {
				v.callers[to.Ref] = append(v.callers[to.Ref], caller{Ref: v.s.TopOwner(p), port: a.Port})
			}
		}
	}
}

// othersCalling leaves out the workload behind the Service, which may name it to find its peers.
func (v *survey) othersCalling(service *corev1.Service, own kube.Ref) []caller {
	return slices.DeleteFunc(slices.Clone(v.callersOf(service)), func(c caller) bool { return c.Ref == own && own.Name != "" })
}

// calledBy gives "Ingress shop and Deployment web call it"; adverb is empty, or ends with a space.
func (v *survey) calledBy(callers []caller, namespace, adverb string) string {
	var names []string
	for _, c := range callers {
		switch {
		case c.Kind == "":
			names = append(names, "every pod")
		case c.Kind == report.KindWebhook:
			names = append(names, "the API server (for webhook "+c.Name+")")
		case c.Namespace == namespace:
			names = append(names, string(c.Kind)+" "+c.Name)
		default:
			names = append(names, v.o.Name(c.Ref))
		}
	}
	if names = report.Distinct(names); len(names) == 1 {
		return names[0] + " " + adverb + "calls it"
	}
	return words.List(names, 3) + " " + adverb + "call it"
}

// addCallers says who suffers, and raises the harm if anybody does.
func (v *survey) addCallers(found *verdict, service *corev1.Service, callers []caller) {
	if len(callers) > 0 {
		found.harm = cutsOff
		found.Say("%s", report.Sentence(v.calledBy(callers, service.Namespace, "")))
	}
}
