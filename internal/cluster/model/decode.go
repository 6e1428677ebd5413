package model

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// MaxObjectBytes is ten times what etcd stores for one object.
const MaxObjectBytes = 16 << 20

// ErrObjectTooLarge refuses an object of more than MaxObjectBytes.
var ErrObjectTooLarge = fmt.Errorf("one object is larger than the limit of %d MiB", MaxObjectBytes>>20)

// LenientJSON accepts what kubectl accepts, except quantities that ParseQuantity refuses.
var LenientJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.WithUnmarshalers(json.UnmarshalFunc(unmarshalQuantity)))

// Typed returns obj in the Go type that the model reads, or a nil kind if the model has no place for it.
func Typed(obj runtime.Object) (*APIKind, APIObject) {
	typed, ok := obj.(APIObject)
	if !ok {
		return nil, nil
	}
	if k := apiKindOfType(typed); k != nil && k.Holds(typed) {
		return k, typed
	}
	goType, gvk := reflect.TypeOf(obj).Elem(), obj.GetObjectKind().GroupVersionKind()
	if pkg, builtIn := strings.CutPrefix(goType.PkgPath(), "k8s.io/api/"); builtIn {
		// Typed objects, such as a batch/v1beta1 CronJob, seldom have their TypeMeta set.
		gvk = schema.GroupVersionKind{Version: path.Base(pkg), Kind: goType.Name()}
		if k := APIKindNamed(Kind(gvk.Kind)); k != nil {
			gvk.Group = k.Group
		}
		if path.Dir(pkg) == "events" {
			gvk.Group = eventsv1.GroupName
		}
	}
	k := APIKindOf(gvk)
	if k == nil {
		return nil, nil
	}
	text, err := runtimeJSON(obj)
	if err == nil {
		typed, err = k.DecodeJSON(gvk.GroupVersion(), text)
	}
	if err != nil || !k.Holds(typed) {
		return nil, nil
	}
	return k, typed
}

func runtimeJSON(obj runtime.Object) ([]byte, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	return json.Marshal(fields, LenientJSON)
}

// Holds is false for the Leases of leader elections, which say nothing of nodes.
func (k *APIKind) Holds(obj APIObject) bool {
	return k.Kind != KindLease || obj.GetNamespace() == corev1.NamespaceNodeLease
}

// DecodeJSON reads any version of the kind into its newest Go type.
func (k *APIKind) DecodeJSON(gv schema.GroupVersion, text []byte) (APIObject, error) {
	if gv.Group == eventsv1.GroupName {
		return decodeNewStyleEvent(text)
	}
	obj := k.New()
	if err := json.Unmarshal(text, obj, LenientJSON); err != nil {
		return nil, err
	}
	switch obj := obj.(type) {
	case *policyv1.PodDisruptionBudget:
		// An empty selector selects no pod in v1beta1, and every pod in v1.
		if selector := obj.Spec.Selector; gv.Version == "v1beta1" && selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
			obj.Spec.Selector = nil
		}
	case *networkingv1.Ingress:
		if gv.Version == "v1beta1" {
			return obj, upgradeBackends(obj, text)
		}
	case *autoscalingv2.HorizontalPodAutoscaler:
		if gv.Version == "v1" {
			return obj, upgradeAutoscaler(obj, text)
		}
	case *resourcev1.ResourceClaim:
		if gv.Version == "v1beta1" {
			return obj, upgradeDeviceRequests(obj, text)
		}
	}
	return obj, nil
}

// upgradeDeviceRequests reads the fields that later versions moved under `exactly`.
func upgradeDeviceRequests(claim *resourcev1.ResourceClaim, text []byte) error {
	var old struct {
		Spec struct {
			Devices struct {
				Requests []resourcev1.ExactDeviceRequest `json:"requests"`
			} `json:"devices"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(text, &old, LenientJSON); err != nil {
		return err
	}
	for i, request := range old.Spec.Devices.Requests {
		if request.DeviceClassName != "" {
			claim.Spec.Devices.Requests[i].Exactly = &request
		}
	}
	return nil
}

func decodeNewStyleEvent(text []byte) (APIObject, error) {
	var in eventsv1.Event
	if err := json.Unmarshal(text, &in, LenientJSON); err != nil {
		return nil, err
	}
	out := &corev1.Event{
		ObjectMeta: in.ObjectMeta, InvolvedObject: in.Regarding, Related: in.Related,
		Type: in.Type, Reason: in.Reason, Message: in.Note, Action: in.Action,
		Source: in.DeprecatedSource, ReportingController: in.ReportingController, ReportingInstance: in.ReportingInstance,
		EventTime: in.EventTime, FirstTimestamp: in.DeprecatedFirstTimestamp, LastTimestamp: in.DeprecatedLastTimestamp,
		Count: in.DeprecatedCount,
	}
	if in.Series != nil {
		out.Series = &corev1.EventSeries{Count: in.Series.Count, LastObservedTime: in.Series.LastObservedTime}
	}
	return out, nil
}

// BadField names the field but not its value, which may be a secret.
func BadField(kind string, err error) error {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fmt.Errorf("%s: %w", kind, err)
	}
	field := strings.ReplaceAll(strings.TrimPrefix(string(semantic.JSONPointer), "/"), "/", ".")
	field = strings.NewReplacer("~1", "/", "~0", "~").Replace(field)
	return fmt.Errorf("%s: the value of %q is not a valid %s", kind, field, strings.TrimPrefix(fmt.Sprint(semantic.GoType), "*"))
}
