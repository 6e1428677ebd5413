package dump

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/text/yamlalias"
)

// rawItem is the text of one object in a dump.
type rawItem struct {
	text []byte
	// line is where a YAML item starts, and 0 for JSON, whose items go by number.
	line, number int
	// entry tells YAML that starts with a dash. aliased is read in place of the text, if that has aliases.
	entry   bool
	aliased *yamlalias.Entry
	// listed tells an item of a list, and list is that list's type.
	listed bool
	list   metav1.TypeMeta
	// log is set in place of all else.
	log *Log
}

// Object is a decoded object. With a nil Object it only says that the kind was listed.
type Object struct {
	Kind   model.Kind
	Object model.APIObject
	// Listed tells an item of a list from a single object.
	Listed bool
	// NoNamespace tells an object that was given the namespace default.
	NoNamespace bool
	// Foreign, in place of all else, is the kind of an object that the model lacks. HasContainers tells that it has such a field.
	Foreign       string
	HasContainers bool
	// Log is set in place of all else.
	Log *Log
	// ClusterInfo, in place of all else, tells a list that `kubectl cluster-info dump` writes once for each namespace.
	ClusterInfo bool
}

func (item rawItem) place() string {
	if item.line > 0 {
		return fmt.Sprintf("line %d", item.line)
	}
	return fmt.Sprintf("item %d", item.number)
}

// decode appends what the item holds to found.
func (item rawItem) decode(found []Object) ([]Object, error) {
	if item.log != nil {
		return append(found, Object{Log: item.log}), nil
	}
	text := item.text
	if item.line > 0 {
		var err error
		if text, err = item.yamlToJSON(); err != nil {
			return nil, err
		} else if string(text) == "null" {
			return found, nil // as a chart's template may render, and kubectl passes over
		}
	}
	found, err := decodeObject(found, text, item.listed, item.list)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", item.place(), err)
	}
	return found, nil
}

func decodeObject(found []Object, text []byte, listed bool, list metav1.TypeMeta) ([]Object, error) {
	if jsontext.Value(text).Kind() != '{' {
		return nil, fmt.Errorf("%w: %s", errForeign, hint)
	}
	own := inProperCase(peekType(text))
	if own == (metav1.TypeMeta{}) && list.Kind == "" {
		return nil, fmt.Errorf("%w, for it has no kind: %s", errForeign, hint)
	}
	if list = inProperCase(list); own.Kind == "" {
		own = metav1.TypeMeta{APIVersion: list.APIVersion, Kind: strings.TrimSuffix(list.Kind, "List")}
	}
	switch {
	case own.Kind == "":
		return nil, errors.New("this object has no kind, so the file may be cut off: " + hint)
	case own.Kind == "Status" || own.Kind == "Table" || own.Kind == "Config" && own.APIVersion == "v1":
		return nil, fmt.Errorf("this is a %s, and no object of a cluster: %s", own.Kind, hint)
	case strings.HasSuffix(own.Kind, "List"):
		return decodeList(found, text, own)
	}
	gvk := own.GroupVersionKind()
	kind := model.APIKindOf(gvk)
	if kind == nil {
		return append(found, Object{Foreign: own.Kind, HasContainers: bytes.Contains(text, []byte(`"containers":`))}), nil
	}
	obj, err := kind.DecodeJSON(gvk.GroupVersion(), text)
	if err != nil {
		return nil, model.BadField(own.Kind, err)
	}
	if obj.GetName() == "" && obj.GetUID() == "" && obj.GetGenerateName() != "" {
		obj.SetName(obj.GetGenerateName() + "new")
	} else if obj.GetName() == "" {
		return nil, fmt.Errorf("this %s has no metadata.name, so the file may be cut off", own.Kind)
	}
	noNamespace := kind.Namespaced && obj.GetNamespace() == ""
	if !kind.Namespaced {
		obj.SetNamespace("")
	} else if noNamespace {
		obj.SetNamespace(metav1.NamespaceDefault)
	}
	if !kind.Holds(obj) {
		return found, nil
	}
	return append(found, Object{Kind: kind.Kind, Object: obj, Listed: listed, NoNamespace: noNamespace}), nil
}

// decodeList reads a list that was not split: an empty one, one in flow style, or what remains of one.
func decodeList(found []Object, text []byte, own metav1.TypeMeta) ([]Object, error) {
	var list struct {
		Metadata metav1.ListMeta  `json:"metadata"`
		Items    []jsontext.Value `json:"items"`
	}
	if err := json.Unmarshal(text, &list, model.LenientJSON); err != nil {
		return nil, model.BadField(own.Kind, err)
	}
	gvk := own.GroupVersionKind()
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	if kind := model.APIKindOf(gvk); kind != nil && kind.Kind != model.KindLease {
		found = append(found, Object{Kind: kind.Kind, Listed: true})
	}
	// `kubectl get` prints a plain List, and nothing else asks for this kind.
	if own.Kind == "ReplicationControllerList" {
		found = append(found, Object{ClusterInfo: true})
	}
	for _, item := range list.Items {
		var err error
		if found, err = decodeObject(found, item, true, own); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// inProperCase mends the letter case of the model's kinds and their lists, which would otherwise be skipped as foreign.
func inProperCase(t metav1.TypeMeta) metav1.TypeMeta {
	t.APIVersion = strings.ToLower(t.APIVersion)
	base, suffix := t.Kind, ""
	if at := len(base) - len("List"); at >= 0 && strings.EqualFold(base[at:], "List") {
		base, suffix = base[:at], "List"
	}
	if base == "" {
		t.Kind = suffix
	}
	for _, k := range model.APIKinds {
		if strings.EqualFold(base, string(k.Kind)) {
			t.Kind = string(k.Kind) + suffix
		}
	}
	return t
}

// peekType reads only as far as apiVersion and kind, which usually come first.
func peekType(text []byte) metav1.TypeMeta {
	var found metav1.TypeMeta
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), model.LenientJSON)
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return found
	}
	for decoder.PeekKind() == '"' && (found.Kind == "" || found.APIVersion == "") {
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			break
		}
		noteType(&found, name, value)
	}
	return found
}

// noteType fills in t if the field is one of its two. A value that is no string counts as absent.
func noteType(t *metav1.TypeMeta, field string, value jsontext.Value) {
	switch field {
	case "apiVersion":
		_ = json.Unmarshal(value, &t.APIVersion)
	case "kind":
		_ = json.Unmarshal(value, &t.Kind)
	}
}
