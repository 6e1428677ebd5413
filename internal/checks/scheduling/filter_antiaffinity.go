package scheduling

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/kube"
)

func antiAffinityTerms(spec *corev1.PodSpec) []corev1.PodAffinityTerm {
	if a := spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// podsByDomain holds, by domain, pods that the subject may not share it with.
// Two are enough: a check removes at most one pod of the workload.
type podsByDomain map[topologyDomain][2]*kube.Pod

// add keeps the first pods by name, so that an answer does not vary.
func (ns podsByDomain) add(domain topologyDomain, p *kube.Pod) {
	pods := ns[domain]
	switch {
	case pods[0] == p || pods[1] == p:
	case pods[0] == nil || p.Name < pods[0].Name:
		ns[domain] = [2]*kube.Pod{p, pods[0]}
	case pods[1] == nil || p.Name < pods[1].Name:
		ns[domain] = [2]*kube.Pod{pods[0], p}
	}
}

func (ns podsByDomain) in(domain topologyDomain, removed []*kube.Pod) *kube.Pod {
	for _, p := range ns[domain] {
		if p != nil && !slices.Contains(removed, p) {
			return p
		}
	}
	return nil
}

// antiAffinityConflict is a node near a pod that the subject's own anti-affinity avoids.
type antiAffinityConflict struct {
	term      *podTerm
	index     int
	text      string
	neighbour *kube.Pod
}

// avoided finds the pods that a term selects. Trials share the result unless a fix moves a node to another domain.
func (t *trial) avoided(term podTerm) podsByDomain {
	key := term.identity() + term.topologyKey
	for name, changed := range t.whatIf.nodes {
		if value := changed.Labels[term.topologyKey]; value != t.s.Node(name).Labels[term.topologyKey] {
			key += " " + name + "=" + value
		}
	}
	if t.avoiding[key] == nil {
		neighbours := podsByDomain{}
		for _, p := range t.placed(term) {
			if domain, ok := domainOf(t.node(p.node), term.topologyKey); ok {
				neighbours.add(domain, p.pod)
			}
		}
		t.avoiding[key] = neighbours
	}
	return t.avoiding[key]
}

func (t *trial) antiAffinityFilter() filter {
	terms := t.terms(antiAffinityTerms(&t.pod.Spec.PodSpec))
	if len(terms) == 0 {
		return nil
	}
	neighbours, texts := make([]podsByDomain, len(terms)), make([]string, len(terms))
	for i, term := range terms {
		neighbours[i] = t.avoided(term)
		texts[i] = "required podAntiAffinity forbids sharing a " + term.topologyKey + " with a pod with " + t.selectorText(term.selector)
	}
	return func(n *kube.Node, d podDelta, out []failure) []failure {
		for i := range terms {
			domain, ok := domainOf(n, terms[i].topologyKey)
			if !ok {
				continue
			}
			neighbour := neighbours[i].in(domain, d.removed)
			for _, p := range d.added {
				if neighbour == nil && terms[i].selects(t.s, p) {
					neighbour = p
				}
			}
			if neighbour != nil {
				out = append(out, antiAffinityConflict{&terms[i], i, texts[i], neighbour})
			}
		}
		return out
	}
}

func (antiAffinityConflict) reason() reason { return reasonAnti }

func (antiAffinityConflict) distance() int { return distanceCrowded }

func (f antiAffinityConflict) alike() string { return "anti " + strconv.Itoa(f.index) }

func (f antiAffinityConflict) describe(t *trial, _ *kube.Node) string {
	return f.text + ", and " + t.podName(f.neighbour) + " is on " + nodeOf(f.neighbour)
}

func nodeOf(p *kube.Pod) string {
	if p.NodeName == "" {
		return p.NominatedNode
	}
	return p.NodeName
}

func (f antiAffinityConflict) details(t *trial, _ *kube.Node) []string {
	owner := t.s.TopOwner(f.neighbour)
	if owner != t.s.TopOwner(t.subject) {
		if owner.Kind == kube.KindPod {
			return nil
		}
		return []string{"That pod belongs to another workload, " + t.o.Name(owner) + ", which the labelSelector matches too."}
	}
	domains := map[topologyDomain]bool{}
	for _, n := range t.nodes {
		if domain, ok := domainOf(n, f.term.topologyKey); ok && len(t.wanted.unmet(n)) == 0 && t.keptOff(n) == nil && !n.Unschedulable {
			domains[domain] = true
		}
	}
	if replicas, ok := inspect.DeclaredReplicas(t.s.Workload(owner)); ok {
		return []string{fmt.Sprintf("The rule allows one replica per %s: replicas is %d, and the pod may use %d of them.", f.term.topologyKey, replicas, len(domains))}
	}
	return nil
}

// repeller is a placed pod whose own anti-affinity term selects the subject.
type repeller struct {
	placedPod
	topologyKey string
}

// repellers returns the placed pods that will not have t.pod near them.
func (t *trial) repellers() []repeller {
	key := fmt.Sprint(t.pod.Namespace, t.pod.Labels)
	if found, ok := t.repelling[key]; ok {
		return found
	}
	var found []repeller
	for _, p := range t.wary(t.pod.Namespace) {
		for _, term := range t.repelledBy(p) {
			if n := t.s.Node(p.NodeName); n != nil && t.holdsPlace(p) {
				found = append(found, repeller{placedPod{p, n}, term.topologyKey})
			}
		}
	}
	t.repelling[key] = found
	return found
}

// wary returns the pods with an anti-affinity term that may look at a namespace.
func (c *cluster) wary(namespace string) []*kube.Pod {
	if len(c.waryOf) == 0 {
		c.waryOf[""] = nil
		for _, p := range c.s.PodsWithAntiAffinity() {
			key := p.Namespace
			if slices.ContainsFunc(antiAffinityTerms(&p.Spec.PodSpec), func(term corev1.PodAffinityTerm) bool {
				return term.NamespaceSelector != nil || len(term.Namespaces) > 0
			}) {
				key = ""
			}
			c.waryOf[key] = append(c.waryOf[key], p)
		}
	}
	return slices.Concat(c.waryOf[namespace], c.waryOf[""])
}

// repelledBy returns those of p's anti-affinity terms that select t.pod.
func (t *trial) repelledBy(p *kube.Pod) (selecting []podTerm) {
	terms := antiAffinityTerms(&p.Spec.PodSpec)
	for i := range terms {
		term := termOf(p, &terms[i])
		if term.needsNamespaces() && !t.s.Covers(kube.KindNamespace) && selects(term.selector, t.pod.Labels) {
			t.notChecked("The namespaceSelector of an affinity term", kube.KindNamespace)
		}
		if term.selects(t.s, t.pod) {
			selecting = append(selecting, term)
		}
	}
	return selecting
}

// repelled is a node near a pod whose anti-affinity avoids the subject.
type repelled struct {
	topologyKey string
	by          *kube.Pod
}

func (t *trial) repelledFilter() filter {
	neighbours := podsByDomain{}
	var keys []string
	for _, r := range t.repellers() {
		if domain, ok := domainOf(t.node(r.node), r.topologyKey); ok {
			neighbours.add(domain, r.pod)
			if !slices.Contains(keys, r.topologyKey) {
				keys = append(keys, r.topologyKey)
			}
		}
	}
	slices.Sort(keys)
	return func(n *kube.Node, d podDelta, out []failure) []failure {
		for _, key := range keys {
			if domain, ok := domainOf(n, key); ok {
				if p := neighbours.in(domain, d.removed); p != nil {
					out = append(out, repelled{key, p})
				}
			}
		}
		for _, p := range d.added {
			for _, term := range t.repelledBy(p) {
				if _, ok := n.Labels[term.topologyKey]; ok {
					out = append(out, repelled{term.topologyKey, p})
				}
			}
		}
		return out
	}
}

func (repelled) reason() reason { return reasonRepelled }

func (repelled) distance() int { return distanceCrowded }

func (f repelled) alike() string { return "repelled " + f.topologyKey }

func (repelled) remedies(*trial, *kube.Node) []patch.Edit { return nil }

func (f repelled) describe(t *trial, _ *kube.Node) string {
	return t.podName(f.by) + " on " + nodeOf(f.by) + " has a required podAntiAffinity that keeps this pod out of its " + f.topologyKey
}

func (f repelled) details(t *trial, _ *kube.Node) []string {
	terms := t.repelledBy(f.by)
	if len(terms) == 0 || !t.o.Sees(f.by.Namespace) {
		return nil
	}
	return []string{fmt.Sprintf("That rule belongs to %s and selects %s, which this pod has: narrow it there, or relabel this pod.", t.s.TopOwner(f.by), t.selectorText(terms[0].selector))}
}

// mirrors reports whether f only repeats, from the neighbour's side, an earlier failure.
func mirrors(f failure, earlier []failure) bool {
	repelled, ok := f.(repelled)
	return ok && slices.ContainsFunc(earlier, func(e failure) bool {
		avoids, ok := e.(antiAffinityConflict)
		return ok && avoids.neighbour == repelled.by
	})
}
