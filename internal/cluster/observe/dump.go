package observe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/text/textfile"
	"k8sdiag/internal/text/yamlalias"
)

// maxObservedDump is small, because any kind may be asked about and so the dump is decoded whole.
const maxObservedDump = 32 << 20

// shortKindNames are kubectl's for the built-in kinds; a dump has no discovery to ask.
var shortKindNames = map[string]string{
	"deploy": "deployment", "rs": "replicaset", "sts": "statefulset", "ds": "daemonset", "cj": "cronjob", "po": "pod", "no": "node",
	"svc": "service", "cm": "configmap", "ing": "ingress", "pvc": "persistentvolumeclaim", "pv": "persistentvolume",
}

// FromDump gives what one moment shows of the target in kubectl's YAML or JSON
// output: its generations and its field managers. It reports false if the target is not there.
func FromDump(r io.Reader, o Options) (Observation, bool, error) {
	t, err := parseTarget(o.Target, true)
	if err != nil {
		return Observation{}, false, err
	}
	if t.namespace == "" {
		t.namespace = o.Namespace
	}
	kind, _, _ := strings.Cut(t.kind, ".")
	var found []*unstructured.Unstructured
	consider := func(object runtime.Object) error {
		u, _ := object.(*unstructured.Unstructured)
		name := strings.ToLower(u.GetKind())
		sameKind := kind == name || kind == model.ResourceOfKind(name) || shortKindNames[kind] == name
		inPlace := t.namespace == "" || u.GetNamespace() == "" || u.GetNamespace() == t.namespace
		if sameKind && inPlace && name != "secret" && strings.EqualFold(u.GetName(), t.name) {
			found = append(found, u)
		}
		return nil
	}
	text, err := readDump(r)
	if err != nil {
		return Observation{}, false, err
	}
	for decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096); ; {
		var raw runtime.RawExtension
		var document unstructured.Unstructured
		if err = decoder.Decode(&raw); err == nil && len(raw.Raw) > 0 {
			err = json.Unmarshal(raw.Raw, &document.Object)
		}
		if err != nil {
			break
		}
		if !document.IsList() {
			err = consider(&document)
		} else {
			err = document.EachListItem(consider)
		}
		if err != nil {
			break
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return Observation{}, false, fmt.Errorf("it is not the YAML or JSON that kubectl get prints: %w", err)
	case len(found) == 0:
		return Observation{}, false, nil
	case found[0].GetNamespace() != found[len(found)-1].GetNamespace():
		return Observation{}, false, fmt.Errorf("several namespaces have a %s %s: name one with -n", found[0].GetKind(), t.name)
	}
	ob := observer{objects: map[model.Ref]*observed{}, result: observationOf(o.Cluster, found[0])}
	ob.saw("list", found[0], RelationSelf)
	return ob.finish(time.Time{}, 0), true, nil
}

func readDump(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), maxObservedDump))
	if err != nil {
		return nil, err
	}
	if len(text) == maxObservedDump {
		return nil, fmt.Errorf("it is over the limit of %d MiB: save the one object", maxObservedDump>>20)
	}
	return text, (&yamlalias.Budget{Limit: yamlalias.MaxData}).SpendText(text)
}
