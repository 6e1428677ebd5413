package model

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WebhookConfiguration is a validating or a mutating one, without its URLs and certificates.
type WebhookConfiguration struct {
	Meta
	Kind     Kind
	Webhooks []Webhook
}

// Ref names the configuration.
func (c *WebhookConfiguration) Ref() Ref { return Ref{Kind: c.Kind, Name: c.Name} }

// Webhook is one admission webhook.
type Webhook struct {
	Name string
	// Service is zero for a webhook that is called by URL.
	Service Ref
	// FailsClosed tells that the API server refuses requests while it cannot call the webhook.
	FailsClosed bool
	Scope       *WebhookScope
}

// WebhookScope says which requests go to a webhook. A nil selector matches all.
type WebhookScope struct {
	Rules               []admissionv1.RuleWithOperations
	Namespaces, Objects *metav1.LabelSelector
	// Conditional tells that matchConditions, which are not kept, narrow it further.
	Conditional bool
}

func (c *Compactor) validatingWebhooks(in *admissionv1.ValidatingWebhookConfiguration) *WebhookConfiguration {
	out := &WebhookConfiguration{Meta: c.meta(&in.ObjectMeta), Kind: KindValidatingWebhooks}
	for _, hook := range in.DeepCopy().Webhooks {
		scope := &WebhookScope{hook.Rules, hook.NamespaceSelector, hook.ObjectSelector, len(hook.MatchConditions) > 0}
		out.Webhooks = append(out.Webhooks, webhookOf(hook.Name, hook.ClientConfig.Service, hook.FailurePolicy, scope))
	}
	return out
}

func (c *Compactor) mutatingWebhooks(in *admissionv1.MutatingWebhookConfiguration) *WebhookConfiguration {
	out := &WebhookConfiguration{Meta: c.meta(&in.ObjectMeta), Kind: KindMutatingWebhooks}
	for _, hook := range in.DeepCopy().Webhooks {
		scope := &WebhookScope{hook.Rules, hook.NamespaceSelector, hook.ObjectSelector, len(hook.MatchConditions) > 0}
		out.Webhooks = append(out.Webhooks, webhookOf(hook.Name, hook.ClientConfig.Service, hook.FailurePolicy, scope))
	}
	return out
}

func webhookOf(name string, service *admissionv1.ServiceReference, policy *admissionv1.FailurePolicyType, scope *WebhookScope) Webhook {
	hook := Webhook{Name: name, FailsClosed: policy == nil || *policy == admissionv1.Fail, Scope: scope}
	if service != nil {
		hook.Service = Ref{KindService, service.Namespace, service.Name}
	}
	return hook
}
