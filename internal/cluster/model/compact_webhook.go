package model

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
)

// WebhookConfiguration is a validating or a mutating one, without its URLs and certificates.
type WebhookConfiguration struct {
	Meta
	Webhooks []Webhook
}

// Webhook is one admission webhook.
type Webhook struct {
	Name string
	// Service is zero for a webhook that is called by URL.
	Service Ref
	// FailsClosed tells that the API server refuses requests while it cannot call the webhook.
	FailsClosed bool
}

func (c *Compactor) validatingWebhooks(in *admissionv1.ValidatingWebhookConfiguration) *WebhookConfiguration {
	out := &WebhookConfiguration{Meta: c.meta(&in.ObjectMeta)}
	for i := range in.Webhooks {
		hook := &in.Webhooks[i]
		out.Webhooks = append(out.Webhooks, webhookOf(hook.Name, hook.ClientConfig.Service, hook.FailurePolicy))
	}
	return out
}

func (c *Compactor) mutatingWebhooks(in *admissionv1.MutatingWebhookConfiguration) *WebhookConfiguration {
	out := &WebhookConfiguration{Meta: c.meta(&in.ObjectMeta)}
	for i := range in.Webhooks {
		hook := &in.Webhooks[i]
		out.Webhooks = append(out.Webhooks, webhookOf(hook.Name, hook.ClientConfig.Service, hook.FailurePolicy))
	}
	return out
}

func webhookOf(name string, service *admissionv1.ServiceReference, policy *admissionv1.FailurePolicyType) Webhook {
	hook := Webhook{Name: name, FailsClosed: policy == nil || *policy == admissionv1.Fail}
	if service != nil {
		hook.Service = Ref{KindService, service.Namespace, service.Name}
	}
	return hook
}
