package model

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// maxAnnotationBytes leaves out the annotations that hold whole documents.
	maxAnnotationBytes = 1024
	// maxMessageBytes bounds the text of a condition, a container state or an event.
	maxMessageBytes       = 4096
	changeCauseAnnotation = "kubernetes.io/change-cause"
)

// keptAnnotations are the prefixes of the annotations that an answer may read.
var keptAnnotations = []string{
	// Who deploys the object, and would revert a patch.
	"meta.helm.sh/", "helm.sh/hook", "helm.sh/resource-policy", "argocd.argoproj.io/", "fluxcd.io/", "flux.weave.works/",
	"kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/",
	// Controllers.
	"deployment.kubernetes.io/", changeCauseAnnotation, "deprecated.daemonset.template.generation",
	"batch.kubernetes.io/", "cronjob.kubernetes.io/", "kubernetes.io/config.mirror", "kubernetes.io/config.source",
	// Admission that changes a pod.
	"sidecar.istio.io/inject", "sidecar.istio.io/status", "linkerd.io/inject", "linkerd.io/proxy-version",
	"vault.hashicorp.com/agent-inject-status", "kubernetes.io/limit-ranger", "scheduler.alpha.kubernetes.io/", "vpaUpdates",
	// Storage.
	"storageclass.kubernetes.io/", "storageclass.beta.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/",
	"pv.kubernetes.io/", "storage.alpha.kubernetes.io/migrated-plugins", "resource.kubernetes.io/",
	// Ingress.
	"kubernetes.io/ingress.class", "ingressclass.kubernetes.io/",
	// Autoscalers, and others that drain nodes.
	"cluster-autoscaler.kubernetes.io/", "karpenter.sh/", "descheduler.alpha.kubernetes.io/", "weave.works/kured-",
	"cluster.x-k8s.io/", "machineconfiguration.openshift.io/state",
	// Other schedulers, and clusters that make a node for a pod.
	"scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name", "scheduling.volcano.sh/queue-name",
	"eks.amazonaws.com/compute-type", "autopilot.gke.io/warden-version",
	// Distributions. The node-args and node-env annotations of RKE2 and K3s may hold tokens.
	"rke.cattle.io/", "rke2.io/hostname", "rke2.io/internal-ip", "k3s.io/hostname", "k3s.io/internal-ip",
	"kubeadm.alpha.kubernetes.io/cri-socket",
	"k8sdiag.io/",
}

// recordedValues finds where a command saved by `kubectl --record` may go on to env values or credentials.
var recordedValues = regexp.MustCompile(` (set env|patch|--env|--token|--password)\b`)

func keepsAnnotation(key string) bool {
	for _, prefix := range keptAnnotations {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return false
}

// keepsNamespaceAnnotation keeps nearly all: the key that names a namespace's channel is configurable.
func keepsNamespaceAnnotation(key string) bool { return key != corev1.LastAppliedConfigAnnotation }

func (c *Compactor) annotations(all map[string]string, keep func(key string) bool) map[string]string {
	var kept map[string]string
	for key, value := range all {
		if len(value) > maxAnnotationBytes || !keep(key) {
			continue
		}
		if key == changeCauseAnnotation && strings.Contains(value, "kubectl") {
			if at := recordedValues.FindStringIndex(value); at != nil {
				value = value[:at[1]] + " …"
			}
		}
		if kept == nil {
			kept = map[string]string{}
		}
		kept[key] = value
	}
	return c.textMap(kept)
}

func (c *Compactor) meta(m *metav1.ObjectMeta) Meta {
	return Meta{
		Namespace:   c.text(m.Namespace),
		Name:        m.Name,
		UID:         string(m.UID),
		Labels:      c.textMap(m.Labels),
		Annotations: c.annotations(m.Annotations, keepsAnnotation),
		Owner:       c.owner(m),
		Generation:  m.Generation,
		Created:     m.CreationTimestamp.UTC(),
		Deleting:    optionalTime(m.DeletionTimestamp),
		Held:        c.held(m),
	}
}

func (c *Compactor) namespace(ns *corev1.Namespace) *Meta {
	meta := c.meta(&ns.ObjectMeta)
	meta.Annotations = c.annotations(ns.Annotations, keepsNamespaceAnnotation)
	if meta.Held != nil {
		c.addNamespaceHolds(meta.Held, ns)
	}
	return &meta
}

func (c *Compactor) owner(m *metav1.ObjectMeta) *Owner {
	ref := metav1.GetControllerOfNoCopy(m)
	if ref == nil {
		return nil
	}
	key := Owner{APIVersion: ref.APIVersion, Kind: Kind(ref.Kind), Name: ref.Name, UID: string(ref.UID)}
	shared, found := c.owners.get(key)
	if !found {
		shared = new(key)
		c.owners.add(key, shared)
	}
	return shared
}

// objectMeta trims the metadata of the kinds that stay API objects.
func (c *Compactor) objectMeta(m *metav1.ObjectMeta) metav1.ObjectMeta {
	trimmed := metav1.ObjectMeta{
		Namespace: c.text(m.Namespace), Name: m.Name, UID: m.UID, Generation: m.Generation,
		CreationTimestamp: m.CreationTimestamp, DeletionTimestamp: m.DeletionTimestamp.DeepCopy(),
		Labels: c.textMap(m.Labels), Annotations: c.annotations(m.Annotations, keepsAnnotation),
	}
	if m.DeletionTimestamp != nil {
		trimmed.Finalizers = slices.Clone(m.Finalizers)
	}
	for i := range m.OwnerReferences {
		trimmed.OwnerReferences = append(trimmed.OwnerReferences, *m.OwnerReferences[i].DeepCopy())
	}
	return trimmed
}

func (c *Compactor) message(s string) string {
	if len(s) > maxMessageBytes {
		// The cause is at the end.
		s = strings.ToValidUTF8(s[:maxMessageBytes/2]+"…"+s[len(s)-maxMessageBytes/2:], "")
	}
	return c.text(s)
}

func (c *Compactor) condition(conditionType string, status corev1.ConditionStatus, reason, message string, since metav1.Time) Condition {
	return Condition{c.text(conditionType), c.text(string(status)), c.text(reason), c.message(message), since.UTC()}
}

func optionalTime(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.UTC()
}
