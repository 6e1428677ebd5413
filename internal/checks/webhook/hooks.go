package webhook

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

// hook is a webhook that fails closed, and the configuration that holds it.
type hook struct {
	kube.Webhook
	in *kube.WebhookConfiguration
}

// closedHooks lists the webhooks that fail closed and are called for something.
func closedHooks(s *kube.Snapshot) (hooks []hook) {
	for _, configuration := range s.WebhookConfigurations() {
		for _, h := range configuration.Webhooks {
			if h.FailsClosed && len(h.Scope.Rules) > 0 {
				hooks = append(hooks, hook{h, configuration})
			}
		}
	}
	return hooks
}

// Closed counts the webhooks that fail closed.
func Closed(s *kube.Snapshot) int { return len(closedHooks(s)) }

func keep(hooks []hook, wanted func(hook) bool) []hook {
	return slices.DeleteFunc(slices.Clone(hooks), func(h hook) bool { return !wanted(h) })
}

// Request is a write to the API server.
type Request struct {
	Operation                  admissionv1.OperationType
	Group, Resource, Namespace string
	Labels                     map[string]string
}

// PodCreation is the request of a controller for a pod with these labels.
func PodCreation(namespace string, labels map[string]string) Request {
	return Request{Operation: admissionv1.Create, Resource: "pods", Namespace: namespace, Labels: labels}
}

// takes reports whether the request is sure to go to the webhook.
func (h hook) takes(s *kube.Snapshot, r Request) bool {
	if h.Scope.Conditional || !h.hasRuleFor(r) || !selects(h.Scope.Objects, r.Labels) {
		return false
	}
	switch namespace := s.Namespace(r.Namespace); {
	case namespace != nil:
		return selects(h.Scope.Namespaces, namespace.Labels)
	case r.Namespace != "":
		return selects(h.Scope.Namespaces, map[string]string{corev1.LabelMetadataName: r.Namespace})
	}
	return r.Resource != "namespaces" || selects(h.Scope.Namespaces, r.Labels)
}

func selects(selector *metav1.LabelSelector, labels map[string]string) bool {
	return selector == nil || inspect.Selects(selector, labels)
}

func (h hook) hasRuleFor(r Request) bool {
	otherScope := admissionv1.ClusterScope
	if r.Namespace == "" {
		otherScope = admissionv1.NamespacedScope
	}
	return slices.ContainsFunc(h.Scope.Rules, func(rule admissionv1.RuleWithOperations) bool {
		return (rule.Scope == nil || *rule.Scope != otherScope) && lists(rule.Operations, r.Operation) && lists(rule.APIGroups, r.Group) &&
			(lists(rule.Resources, r.Resource) || slices.Contains(rule.Resources, "*/*") || slices.Contains(rule.Resources, r.Resource+"/*"))
	})
}

func lists[S ~string](list []S, item S) bool {
	return slices.Contains(list, item) || slices.Contains(list, "*")
}

func (h hook) takesPods() bool { return h.hasRuleFor(PodCreation("any", nil)) }

// resources names what the webhook is called for.
func (h hook) resources() (names []string) {
	for _, rule := range h.Scope.Rules {
		for _, resource := range rule.Resources {
			if strings.HasPrefix(resource, "*") {
				resource = "everything"
				if !lists(rule.APIGroups, "") {
					resource += " in " + strings.Join(rule.APIGroups, ", ")
				}
			}
			names = append(names, resource)
		}
	}
	return names
}
