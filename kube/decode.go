package kube

import (
	"path"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// lenientJSON accepts what kubectl accepts.
var lenientJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// modelled returns obj in the Go type that the model reads, or a nil kind if the model has no place for it.
func modelled(obj runtime.Object) (*apiKind, apiObject) {
	typed, ok := obj.(apiObject)
	if !ok {
		return nil, nil
	}
	goType := reflect.TypeOf(obj).Elem()
	for _, k := range apiKinds {
		if k.goType == goType && k.holds(typed) {
			return k, typed
		}
	}
	gvk := obj.GetObjectKind().GroupVersionKind()
	if pkg, builtIn := strings.CutPrefix(goType.PkgPath(), "k8s.io/api/"); builtIn {
		// Typed objects, such as a batch/v1beta1 CronJob, seldom have their TypeMeta set.
		gvk = schema.GroupVersionKind{Version: path.Base(pkg), Kind: goType.Name()}
		if k := apiKindNamed(Kind(gvk.Kind)); k != nil {
			gvk.Group = k.group
		}
		if path.Dir(pkg) == "events" {
			gvk.Group = eventsv1.GroupName
		}
	}
	k := apiKindOf(gvk)
	if k == nil {
		return nil, nil
	}
	text, err := runtimeJSON(obj)
	if err == nil {
		typed, err = k.decodeJSON(gvk.GroupVersion(), text)
	}
	if err != nil || !k.holds(typed) {
		return nil, nil
	}
	return k, typed
}

func runtimeJSON(obj runtime.Object) ([]byte, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	return json.Marshal(fields, lenientJSON)
}

// holds is false for the Leases of leader elections, which say nothing of nodes.
func (k *apiKind) holds(obj apiObject) bool {
	return k.kind != KindLease || obj.GetNamespace() == corev1.NamespaceNodeLease
}

// decodeJSON reads any version of the kind into its newest Go type.
func (k *apiKind) decodeJSON(gv schema.GroupVersion, text []byte) (apiObject, error) {
	if gv.Group == eventsv1.GroupName {
		return decodeNewStyleEvent(text)
	}
	obj := k.newObject()
	if err := json.Unmarshal(text, obj, lenientJSON); err != nil {
		return nil, err
	}
	switch obj := obj.(type) {
	case *policyv1.PodDisruptionBudget:
		// An empty selector selects no pod in v1beta1, and every pod in v1.
		if selector := obj.Spec.Selector; gv.Version == "v1beta1" && selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
			obj.Spec.Selector = nil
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
	if err := json.Unmarshal(text, &old, lenientJSON); err != nil {
		return err
	}
	for i, request := range old.Spec.Devices.Requests {
		if request.DeviceClassName != "" {
			claim.Spec.Devices.Requests[i].Exactly = &request
		}
	}
	return nil
}

func decodeNewStyleEvent(text []byte) (apiObject, error) {
	var in eventsv1.Event
	if err := json.Unmarshal(text, &in, lenientJSON); err != nil {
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
