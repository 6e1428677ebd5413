// Package patch turns a change of a pod's spec into the kubectl commands that make it
// in the right object: the pod, its template, or a Job that must be created again.
package patch

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Costs say how far an edit departs from what the pod's author meant. Of fixes of one kind, the cheapest leads.
const (
	CostTypo      = 1
	CostModest    = 4
	CostLoosens   = 8
	CostOverrides = 14
	CostIntrudes  = 20
	CostDrastic   = 40
)

// Edit is one change to the pod's spec, to the node being tried, or to a claim.
type Edit struct {
	// Verb and What make an imperative clause, and Caution is a sentence on what to know before making the change.
	Verb, What, Caution string
	// Kind ranks edits, and Cost those of one kind. A trade-off has a sentence on what it GivesUp.
	Kind    report.FixKind
	GivesUp string
	Cost    int

	// Spec makes the change and returns the patch for it, or nil if the spec has nothing to change.
	// It is applied to the pod and to its template, which may differ.
	Spec func(*corev1.PodSpec) []Op
	// Live is set if the API allows the change on an existing pod, and PodOnly if the template needs none.
	Live, PodOnly bool
	// PerTerm is set if a plan may need it several times, in the same words.
	PerTerm bool

	// Node changes a shallow copy of the node, and claim stands in for the claim of its name.
	Node     func(*kube.Node)
	Claim    *corev1.PersistentVolumeClaim
	Commands []string
	// Disturbs, RevertedBy and YAML are those of the commands.
	Disturbs, RevertedBy, YAML string
	// Assumes is what must also happen, which the analysis cannot check.
	Assumes string
}

// Clause says what to do: "uncordon n1".
func (e Edit) Clause() string { return e.Verb + " " + e.What }

// Op is one operation of a JSON patch. Its paths start at a pod spec.
type Op struct {
	Op    string          `json:"op"`
	From  string          `json:"from,omitempty"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// JSON encodes a value or a patch.
func JSON[T any](value T) json.RawMessage {
	// API types always encode.
	encoded, _ := json.Marshal(value)
	return encoded
}

// Add sets the value at a path.
func Add[T any](path string, value T) []Op {
	return []Op{{Op: "add", Path: path, Value: JSON(value)}}
}

// Remove deletes the value at a path.
func Remove(path string) []Op { return []Op{{Op: "remove", Path: path}} }

// Append adds to a list. The API refuses to append to one that is absent.
func Append[T any](path string, list *[]T, item T) []Op {
	if *list = append(*list, item); len(*list) == 1 {
		return Add(path, *list)
	}
	return Add(path+"/-", item)
}

// Escape makes a map key one step of a JSON pointer.
func Escape(key string) string {
	return strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// under moves operations to where the spec lies in its object.
func under(base string, ops []Op) []Op {
	moved := make([]Op, len(ops))
	for i, op := range ops {
		if op.Path = base + op.Path; op.From != "" {
			op.From = base + op.From
		}
		moved[i] = op
	}
	return moved
}

// Command is the kubectl command that applies a JSON patch.
func Command(o report.Options, ref kube.Ref, ops []Op, flags ...string) string {
	args := []string{"patch", strings.ToLower(string(ref.Kind)), ref.Name, "--type=json", "-p", string(JSON(ops))}
	return o.Kubectl(ref.Namespace, append(args, flags...)...)
}

// recreate changes what is immutable. If the patch fails, nothing is deleted.
func recreate(o report.Options, server kube.Version, ref kube.Ref, ops []Op) string {
	dryRun := "--dry-run=client"
	if server.Major == 1 && !server.AtLeast(1, 18) {
		dryRun = "--dry-run" // the kubectl of those versions takes no value
	}
	return Command(o, ref, ops, dryRun, "-o", "json") + " | " + o.Kubectl(ref.Namespace, "replace", "--force", "-f", "-")
}

// DeletePod is the command that deletes a pod without waiting.
func DeletePod(o report.Options, p *kube.Pod) string {
	return o.Kubectl(p.Namespace, "delete", "pod", p.Name, "--wait=false", "--ignore-not-found")
}
