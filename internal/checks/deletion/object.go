package deletion

import (
	"cmp"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/webhook"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// maxDepth allows for a volume, its claim and a pod, in a namespace.
const maxDepth = 3

// deletion is an object of any kind that is being deleted.
type deletion struct {
	s *kube.Snapshot
	o report.Options

	ref    kube.Ref
	labels map[string]string
	// start is when it was deleted, and due the end of its grace period.
	start, due time.Time
	kube.Held
	// depth counts the objects that wait for this one in the present answer.
	depth int
}

func deletionOf(s *kube.Snapshot, ref kube.Ref, o report.Options) (d deletion, deleted bool) {
	var meta kube.Meta
	var start, due time.Time
	switch ref.Kind {
	case kube.KindPod:
		if p := s.Pod(ref.Namespace, ref.Name); p != nil {
			meta, start, due = p.Meta, p.DeletionStart(), podDue(s, p)
		}
	case kube.KindNamespace:
		meta = *cmp.Or(s.Namespace(ref.Name), &meta)
	case kube.KindClaim:
		meta = metaOf(s.Claim(ref.Namespace, ref.Name))
	case kube.KindVolume:
		meta = metaOf(s.Volume(ref.Name))
	case kube.KindService:
		meta = metaOf(s.Service(ref.Namespace, ref.Name))
	case kube.KindIngress:
		meta = metaOf(s.Ingress(ref.Namespace, ref.Name))
	default:
		if w := s.Workload(ref); w != nil {
			meta = w.Meta
		}
	}
	d = deletion{s: s, o: o, ref: ref, labels: meta.Labels, start: cmp.Or(start, meta.Deleting), due: cmp.Or(due, meta.Deleting)}
	if meta.Held != nil {
		d.Held = *meta.Held
	}
	return d, !meta.Deleting.IsZero()
}

// podDue starts the time again when a pod's node returns or is deleted, since nobody could remove the pod before.
func podDue(s *kube.Snapshot, p *kube.Pod) time.Time {
	if released(p) {
		return p.Deleting
	}
	if n := s.Node(p.NodeName); n != nil {
		return inspect.Later(p.Deleting, n.Conditions.Get("Ready").Since)
	}
	_, deleted, _ := s.DeletedNode(p.NodeName)
	return inspect.Later(p.Deleting, deleted)
}

// metaOf reads an API object, which may be nil, if it is being deleted.
func metaOf[T any, Object interface {
	*T
	metav1.Object
}](obj Object) kube.Meta {
	if obj == nil || obj.GetDeletionTimestamp() == nil {
		return kube.Meta{}
	}
	meta := kube.Meta{Labels: obj.GetLabels(), Deleting: obj.GetDeletionTimestamp().UTC(), Held: &kube.Held{}}
	for _, name := range obj.GetFinalizers() {
		meta.Held.Finalizers = append(meta.Held.Finalizers, kube.Finalizer{Name: name})
	}
	return meta
}

func (d deletion) request(operation admissionv1.OperationType) webhook.Request {
	kind := model.APIKindNamed(d.ref.Kind)
	return webhook.Request{Operation: operation, Group: kind.Group, Resource: kind.Resource, Namespace: d.ref.Namespace, Labels: d.labels}
}
