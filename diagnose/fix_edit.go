package diagnose

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// Costs say how far an edit departs from what the pod's author meant. The cheapest fix leads.
const (
	fixCostSlip      = 1
	fixCostModest    = 4
	fixCostLoosens   = 8
	fixCostOverrides = 14
	fixCostIntrudes  = 20
	fixCostDrastic   = 40
)

// fixEdit is one change to the pod's spec, to the node being tried, or to a claim.
type fixEdit struct {
	// what is an imperative clause, and caution a sentence on what the change gives up.
	what, caution string
	cost          int

	// spec makes the change and returns the patch for it, or nil if the spec has nothing to change.
	// It is applied to the pod and to its template, which may differ.
	spec func(*corev1.PodSpec) []fixOp
	// live tells that the API allows the change on an existing pod, and podOnly that the template needs none.
	live, podOnly bool
	// perTerm tells that a plan may need it several times, in the same words.
	perTerm bool

	// node changes a shallow copy of the node, and claim stands in for the claim of its name.
	node     func(*kube.Node)
	claim    *corev1.PersistentVolumeClaim
	commands []string
	// assumes is what must also happen, which the analysis cannot check.
	assumes string
}

// fixOp is one operation of a JSON patch. Its paths start at a pod spec.
type fixOp struct {
	Op    string   `json:"op"`
	From  string   `json:"from,omitempty"`
	Path  string   `json:"path"`
	Value fixValue `json:"value,omitempty"`
}

type fixValue = json.RawMessage

func fixJSON[T any](value T) fixValue {
	// API types always encode.
	encoded, _ := json.Marshal(value)
	return encoded
}

func fixAdd[T any](path string, value T) []fixOp {
	return []fixOp{{Op: "add", Path: path, Value: fixJSON(value)}}
}

func fixRemove(path string) []fixOp { return []fixOp{{Op: "remove", Path: path}} }

// fixAppend adds to a list. The API refuses to append to one that is absent.
func fixAppend[T any](path string, list *[]T, item T) []fixOp {
	if *list = append(*list, item); len(*list) == 1 {
		return fixAdd(path, *list)
	}
	return fixAdd(path+"/-", item)
}

// fixEscape makes a map key one step of a JSON pointer.
func fixEscape(key string) string {
	return strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// fixUnder moves operations to where the spec lies in its object.
func fixUnder(base string, ops []fixOp) []fixOp {
	moved := make([]fixOp, len(ops))
	for i, op := range ops {
		if op.Path = base + op.Path; op.From != "" {
			op.From = base + op.From
		}
		moved[i] = op
	}
	return moved
}

func patchCommand(o Options, ref kube.Ref, ops []fixOp, flags ...string) string {
	args := []string{"patch", strings.ToLower(string(ref.Kind)), ref.Name, "--type=json", "-p", string(fixJSON(ops))}
	return o.Kubectl(ref.Namespace, append(args, flags...)...)
}

// recreate changes what is immutable. If the patch fails, nothing is deleted.
func recreateCommand(o Options, ref kube.Ref, ops []fixOp) string {
	return patchCommand(o, ref, ops, "--dry-run=client", "-o", "json") + " | " + o.Kubectl(ref.Namespace, "replace", "--force", "-f", "-")
}

func deletePodCommand(o Options, p *kube.Pod) string {
	return o.Kubectl(p.Namespace, "delete", "pod", p.Name, "--wait=false", "--ignore-not-found")
}
