package find

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// maxTargetBytes leaves room for a row of `kubectl get pods -o wide` under its header.
const maxTargetBytes = 2048

// statusCell matches the first cell after the name in a row of kubectl get: "0/1", "3", or a node's status.
var statusCell = regexp.MustCompile(`^(\d+/\d+|\d+|(not)?ready(,\w+)?|running|complete|failed|suspended|\*.*)$`)

// Target is what to find.
type Target struct {
	// Text is what a person typed. An empty Namespace means any.
	Text, Namespace string
	// Object, if set, is used instead. Only that very object matches, and none with a similar name.
	Object kube.Ref
}

// reading is one thing that a target may mean.
type reading struct {
	kube.Ref
	exact bool
}

func (t Target) readings() (all []reading, err error) {
	if t.Object != (kube.Ref{}) {
		return []reading{{t.Object, true}}, nil
	}
	refs, err := readTarget(t.Text, t.Namespace)
	for _, ref := range refs {
		all = append(all, reading{Ref: ref})
	}
	return all, err
}

// readTarget returns what a target may mean, the likelier first: "jobs/x" is
// a pod in the namespace jobs, or a Job. Empty fields are left open.
func readTarget(target, namespace string) ([]kube.Ref, error) {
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
	if i := slices.IndexFunc(cells[1:], statusCell.MatchString); i >= 0 {
		cells = cells[:i+1]
	}
	parts := strings.Split(strings.TrimRight(strings.Join(cells, "/"), ".,:;?。，？"), "/")
	namespace = strings.ToLower(namespace)
	switch {
	case slices.Contains(parts, ""):
	case len(parts) == 1:
		return []kube.Ref{{Namespace: namespace, Name: parts[0]}}, nil
	case len(parts) == 2 && report.KindNamed(parts[0]) != "":
		return []kube.Ref{{Kind: report.KindNamed(parts[0]), Namespace: namespace, Name: parts[1]}, {Namespace: parts[0], Name: parts[1]}}, nil
	case len(parts) == 2:
		return []kube.Ref{{Namespace: parts[0], Name: parts[1]}}, nil
	case len(parts) == 3 && report.KindNamed(parts[1]) != "":
		return []kube.Ref{{Kind: report.KindNamed(parts[1]), Namespace: parts[0], Name: parts[2]}}, nil
	case len(parts) == 3 && report.KindNamed(parts[0]) != "":
		return []kube.Ref{{Kind: report.KindNamed(parts[0]), Namespace: parts[1], Name: parts[2]}}, nil
	}
	return nil, fmt.Errorf("cannot read %q: give NAME, NAMESPACE/NAME, KIND/NAME or NAMESPACE/KIND/NAME", strings.Join(cells, " "))
}
