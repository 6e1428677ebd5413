package diagnose

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8sdiag/kube"
)

// maxTargetBytes leaves room for a row of `kubectl get pods -o wide` under its header.
const maxTargetBytes = 2048

// findKinds maps the names that kubectl takes to kinds.
var findKinds = func() map[string]kube.Kind {
	kinds := map[string]kube.Kind{}
	for kind, short := range map[kube.Kind]string{
		kube.KindPod: "po", kube.KindNode: "no", kube.KindDeployment: "deploy", kube.KindReplicaSet: "rs",
		kube.KindStatefulSet: "sts", kube.KindDaemonSet: "ds", kube.KindJob: "job", kube.KindCronJob: "cj",
	} {
		name := strings.ToLower(string(kind))
		kinds[short], kinds[name], kinds[name+"s"] = kind, kind, kind
	}
	return kinds
}()

func findKind(word string) kube.Kind {
	name, _, _ := strings.Cut(word, ".")
	return findKinds[name]
}

// findCell matches the first cell after the name in a row of kubectl get: "0/1", "3", or a node's status.
var findCell = regexp.MustCompile(`^(\d+/\d+|\d+|(not)?ready(,\w+)?|running|complete|failed|suspended|\*.*)$`)

// findReadings returns what a target may mean, the likelier first: "jobs/x" is
// a pod in the namespace jobs, or a Job. Empty fields are left open.
func findReadings(target, namespace string) ([]kube.Ref, error) {
	if len(target) > maxTargetBytes {
		return nil, fmt.Errorf("the name is %d bytes long, and the limit is %d", len(target), maxTargetBytes)
	}
	target = strings.NewReplacer("`", " ", `"`, " ", "'", " ", "“", " ", "”", " ", "‘", " ", "’", " ", "\ufeff", "", "\u200b", "", "／", "/").Replace(target)
	rows := strings.Split(strings.TrimSpace(target), "\n")
	if len(rows) > 1 && strings.HasPrefix(rows[0], "NAME") {
		rows = rows[1:]
	}
	if len(rows) > 1 {
		return nil, fmt.Errorf("that is %d rows: give one name or one row", len(rows))
	}
	cells := strings.Fields(strings.ToLower(rows[0]))
	if len(cells) == 0 {
		return nil, errors.New("no name was given")
	}
	if i := slices.IndexFunc(cells[1:], findCell.MatchString); i >= 0 {
		cells = cells[:i+1]
	}
	parts := strings.Split(strings.TrimRight(strings.Join(cells, "/"), ".,:;?。，？"), "/")
	namespace = strings.ToLower(namespace)
	switch {
	case slices.Contains(parts, ""):
	case len(parts) == 1:
		return []kube.Ref{{Namespace: namespace, Name: parts[0]}}, nil
	case len(parts) == 2 && findKind(parts[0]) != "":
		return []kube.Ref{{Kind: findKind(parts[0]), Namespace: namespace, Name: parts[1]}, {Namespace: parts[0], Name: parts[1]}}, nil
	case len(parts) == 2:
		return []kube.Ref{{Namespace: parts[0], Name: parts[1]}}, nil
	case len(parts) == 3 && findKind(parts[1]) != "":
		return []kube.Ref{{Kind: findKind(parts[1]), Namespace: parts[0], Name: parts[2]}}, nil
	case len(parts) == 3 && findKind(parts[0]) != "":
		return []kube.Ref{{Kind: findKind(parts[0]), Namespace: parts[1], Name: parts[2]}}, nil
	}
	return nil, fmt.Errorf("cannot read %q: give NAME, NAMESPACE/NAME, KIND/NAME or NAMESPACE/KIND/NAME", strings.Join(cells, " "))
}

// findTarget writes a reference so that findReadings gives it back.
func findTarget(ref kube.Ref) string {
	switch {
	case ref.Namespace == "":
		return ref.Name
	case ref.Kind == kube.KindPod && findKind(ref.Namespace) == "":
		return ref.Namespace + "/" + ref.Name
	}
	return ref.Namespace + "/" + strings.ToLower(string(ref.Kind)) + "/" + ref.Name
}
