// Package find finds the object that a person means by a name, a prefix or a pasted row.
package find

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/suggest"
	"k8sdiag/kube"
)

const (
	maxChoices      = 12
	maxNearestNames = 3
)

// Pod finds the pod that a person means by NAME, a prefix, NAMESPACE/NAME,
// pod/NAME, deploy/NAME or a row of `kubectl get pods`. An empty namespace means
// any. Among the pods of a workload or a prefix, those for which prefer is true
// come first; prefer may be nil. Several matches, or none, give a *ChoiceError.
func Pod(ctx context.Context, s *kube.Snapshot, target Target, prefer func(*kube.Pod) bool, o report.Options) (*kube.Pod, error) {
	readings, err := target.readings()
	if err != nil {
		return nil, err
	}
	for _, r := range readings {
		if p := s.Pod(r.Namespace, r.Name); p != nil && cmp.Or(r.Kind, kube.KindPod) == kube.KindPod && o.Sees(p.Namespace) {
			return p, nil
		}
	}
	if len(readings) > 1 && slices.Contains(s.PodNamespaces(), readings[1].Namespace) && o.Sees(readings[1].Namespace) {
		if p, err := findPod(ctx, s, readings[1], prefer, o); err == nil {
			return p, nil
		}
	}
	return findPod(ctx, s, readings[0], prefer, o)
}

func findPod(ctx context.Context, s *kube.Snapshot, want reading, prefer func(*kube.Pod) bool, o report.Options) (*kube.Pod, error) {
	if want.Kind == kube.KindNode {
		return nil, fmt.Errorf("%s is a node, and this question is about a pod", want.Name)
	}
	if err := notOfPods(want); err != nil {
		return nil, err
	}
	if cmp.Or(want.Kind, kube.KindPod) != kube.KindPod {
		return findReplica(ctx, s, want, prefer, o)
	}
	var preferred func(kube.Ref) bool
	if prefer != nil {
		preferred = func(ref kube.Ref) bool { return prefer(s.Pod(ref.Namespace, ref.Name)) }
	}
	ref, err := among(ctx, s, refsOf(s.Pods()), want, "pod", preferred, o)
	return s.Pod(ref.Namespace, ref.Name), err
}

// notOfPods sends a question about a Service, a claim or the like to explain.
func notOfPods(want reading) error {
	if want.Kind == "" || want.Kind == kube.KindPod || ownsPods(want.Kind) {
		return nil
	}
	return fmt.Errorf("this question is about pods and their controllers; `explain %s` answers for a %s", report.Target(want.Ref), want.Kind)
}

// Replicas lists the pods of one workload that a prefix matches, and nothing if it matches pods of several.
func Replicas(s *kube.Snapshot, target Target, o report.Options) (pods []*kube.Pod) {
	readings, err := target.readings()
	if err != nil || readings[0].exact {
		return nil
	}
	want := readings[0]
	for p := range s.Pods() {
		if o.Sees(p.Namespace) && cmp.Or(want.Namespace, p.Namespace) == p.Namespace && abbreviates(want.Name, p.Name) {
			if pods = append(pods, p); s.TopOwner(p) != s.TopOwner(pods[0]) {
				return nil
			}
		}
	}
	return pods
}

// findReplica picks one pod of a workload, as `kubectl logs` does.
func findReplica(ctx context.Context, s *kube.Snapshot, want reading, prefer func(*kube.Pod) bool, o report.Options) (*kube.Pod, error) {
	candidates := workloadRefs(s)
	if !s.Covers(want.Kind) {
		owners := map[kube.Ref]bool{}
		candidates = func(yield func(kube.Ref) bool) {
			for p := range s.Pods() {
				if owner := s.TopOwner(p); !owners[owner] {
					if owners[owner] = true; !yield(owner) {
						return
					}
				}
			}
		}
		candidates = slices.Values(slices.Collect(candidates))
	}
	owner, err := among(ctx, s, candidates, want, string(want.Kind), nil, o)
	if err != nil {
		return nil, err
	}
	rank := func(p *kube.Pod) int {
		return 2*inspect.OneIf(prefer != nil && prefer(p)) + inspect.OneIf(!p.Finished() && p.Deleting.IsZero())
	}
	var best *kube.Pod
	direct := s.PodsOf(owner)
	for p := range s.PodsIn(owner.Namespace) {
		if s.TopOwner(p) != owner && !slices.Contains(direct, p) {
			continue
		}
		if best == nil || cmp.Or(rank(p)-rank(best), p.Created.Compare(best.Created)) > 0 {
			best = p
		}
	}
	if best == nil {
		return nil, fmt.Errorf("%s has no pods; `workload %s` says why", owner, report.Target(owner))
	}
	return best, nil
}

// Node finds a node by its name, a prefix, node/NAME or a row of `kubectl get nodes`.
func Node(ctx context.Context, s *kube.Snapshot, target Target) (*kube.Node, error) {
	target.Namespace = ""
	readings, err := target.readings()
	if err != nil {
		return nil, err
	}
	want := readings[0]
	if want.Namespace != "" || cmp.Or(want.Kind, kube.KindNode) != kube.KindNode {
		return nil, fmt.Errorf("%q does not name a node: give NAME or node/NAME", strings.TrimSpace(target.Text))
	}
	if !s.Covers(kube.KindNode) {
		return nil, fmt.Errorf("cannot find node %s: %s", want.Name, s.Gap(kube.KindNode))
	}
	ref, err := among(ctx, s, refsOf(slices.Values(s.Nodes())), want, "node", nil, report.Options{})
	return s.Node(ref.Name), err
}

// NodeEvenIfDeleted is Node, and also finds by its whole name a node that was seen deleted.
func NodeEvenIfDeleted(ctx context.Context, s *kube.Snapshot, target Target) (*kube.Node, error) {
	if readings, err := target.readings(); err == nil {
		if n, _, deleted := s.DeletedNode(readings[0].Name); deleted {
			return n, nil
		}
	}
	return Node(ctx, s, target)
}

// Workload finds a controller by KIND/NAME, NAMESPACE/KIND/NAME, a name or a
// prefix. A pod stands for its top-level owner, which may be the pod itself.
func Workload(ctx context.Context, s *kube.Snapshot, target Target, o report.Options) (kube.Ref, error) {
	readings, err := target.readings()
	if err != nil {
		return kube.Ref{}, err
	}
	ref, err := findWorkload(ctx, s, readings[0], o)
	if err != nil && len(readings) > 1 {
		if ref, err := findWorkload(ctx, s, readings[1], o); err == nil {
			return ref, nil
		}
	}
	return ref, err
}

func findWorkload(ctx context.Context, s *kube.Snapshot, want reading, o report.Options) (kube.Ref, error) {
	ofPod := func() (kube.Ref, error) {
		p, err := findPod(ctx, s, want, nil, o)
		if err != nil {
			return kube.Ref{}, err
		}
		if owner := s.TopOwner(p); s.Workload(owner) != nil {
			return owner, nil
		}
		return p.Ref(), nil
	}
	switch {
	case want.Kind == kube.KindPod:
		return ofPod()
	case want.Kind == kube.KindNode:
		return kube.Ref{}, fmt.Errorf("%s is a node, not a workload", want.Name)
	case notOfPods(want) != nil:
		return kube.Ref{}, notOfPods(want)
	case want.Kind != "" && !s.Covers(want.Kind):
		return kube.Ref{}, fmt.Errorf("cannot find %s %s: %s", want.Kind, want.Name, s.Gap(want.Kind))
	}
	topLevel := func(ref kube.Ref) bool { return s.Workload(ref).Owner == nil }
	ref, err := among(ctx, s, workloadRefs(s), want, cmp.Or(string(want.Kind), "workload"), topLevel, o)
	if err != nil && want.Kind == "" {
		if p, _ := findPod(ctx, s, want, nil, o); p != nil && p.Name == want.Name {
			return ofPod()
		}
	}
	return ref, err
}

// workloadRefs names all controllers without reading them.
func workloadRefs(s *kube.Snapshot) iter.Seq[kube.Ref] {
	var refs []kube.Ref
	for _, kind := range model.WorkloadKinds {
		refs = slices.AppendSeq(refs, s.Refs(kind))
	}
	return slices.Values(refs)
}

func refsOf[T interface{ Ref() kube.Ref }](objects iter.Seq[T]) iter.Seq[kube.Ref] {
	return func(yield func(kube.Ref) bool) {
		for object := range objects {
			if !yield(object.Ref()) {
				return
			}
		}
	}
}

// among returns the one candidate with the wanted name or, failing that, prefix.
func among(ctx context.Context, s *kube.Snapshot, candidates iter.Seq[kube.Ref], want reading, noun string, prefer func(kube.Ref) bool, o report.Options) (kube.Ref, error) {
	var exact, prefixed, similar, others []kube.Ref
	for ref := range candidates {
		if ctx.Err() != nil {
			return kube.Ref{}, ctx.Err()
		}
		switch here := want.Namespace == "" || ref.Namespace == want.Namespace; {
		case want.Kind != "" && ref.Kind != want.Kind, !o.Sees(ref.Namespace):
		case here && ref.Name == want.Name:
			exact = append(exact, ref)
		case here && !want.exact && abbreviates(want.Name, ref.Name):
			prefixed = append(prefixed, ref)
		case strings.HasPrefix(ref.Name, want.Name):
			similar = append(similar, ref)
		case here:
			others = append(others, ref)
		}
	}
	matches := exact
	if len(matches) == 0 {
		matches = prefixed
		if prefer != nil && slices.ContainsFunc(matches, prefer) {
			matches = slices.DeleteFunc(matches, func(ref kube.Ref) bool { return !prefer(ref) })
		}
	}
	if len(matches) == 1 {
		return matches[0], nil
	}
	problem := fmt.Sprintf("%q matches %d %ss", want.Name, len(matches), noun)
	if len(matches) == 0 {
		problem, matches = fmt.Sprintf("there is no %s %q", noun, want.Name), similar
		if want.Namespace != "" {
			problem += " in namespace " + want.Namespace
		}
		if want.Namespace != "" && !s.ReadsNamespace(want.Namespace) {
			problem = "namespace " + want.Namespace + " is not among those that are read"
		} else if want.Namespace == "" && want.Kind != kube.KindNode && !s.Live && !s.AllNamespaces() {
			problem += " in the dump, which has only some namespaces"
		}
	}
	if len(matches) == 0 {
		matches = nearestNames(want.Name, others)
	}
	choice := &report.ChoiceError{Problem: problem}
	for _, ref := range matches[:min(len(matches), maxChoices)] {
		choice.Choices = append(choice.Choices, report.Choice{Cluster: s.Cluster, Target: report.Target(ref)})
	}
	return kube.Ref{}, choice
}

// abbreviates reports whether typed is the start of a name. db-1 is not that of db-10: it is another pod, which may be gone.
func abbreviates(typed, name string) bool {
	const digits = "0123456789"
	rest, ok := strings.CutPrefix(name, typed)
	after := strings.TrimLeft(rest, digits)
	longerNumber := strings.TrimRight(typed, digits) != typed && after != rest && (after == "" || after[0] == '.' || after[0] == '-')
	return ok && !longerNumber
}

// nearestNames compares only the start of each name, since a pod's ends in random letters.
func nearestNames(typed string, refs []kube.Ref) []kube.Ref {
	typed = typed[:min(len(typed), 40)]
	distances := map[string]int{}
	distance := func(ref kube.Ref) int {
		start := ref.Name[:min(len(ref.Name), len(typed)+1)]
		d, ok := distances[start]
		if !ok {
			d = suggest.Distance(typed, start)
			distances[start] = d
		}
		return d
	}
	var nearest []kube.Ref
	for _, ref := range refs {
		at, _ := slices.BinarySearchFunc(nearest, distance(ref)+1, func(r kube.Ref, d int) int { return distance(r) - d })
		nearest = slices.Insert(nearest, at, ref)
		nearest = nearest[:min(len(nearest), maxNearestNames)]
	}
	return nearest
}
