package scheduling

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/packing"
	"k8sdiag/kube"
)

// tallies states spread, affinity and all that pods cannot share as counts by domain. Pods with the same rule share a tally.
type tallies struct {
	*cluster
	named map[string]*packing.Tally
	// layouts holds the domains of the topology keys, as tallies with no pods.
	layouts map[string]*packing.Tally
	// watchers are by the namespace that they look at, and under "" if that may be any.
	watchers map[string][]watcher
}

// watcher connects the pods that a rule selects. avoided may be nil.
type watcher struct {
	selects      func(*kube.Pod) bool
	fed, avoided *packing.Tally
}

// No label can have these keys. They stand for each node on its own, and for the whole cluster.
const byNode, everywhere = "(node)", "(cluster)"

func newTallies(c *cluster) tallies {
	return tallies{c, map[string]*packing.Tally{}, map[string]*packing.Tally{}, map[string][]watcher{}}
}

// layout numbers the domains of a key, among the nodes that count.
func layout(nodes []*kube.Node, key string, counts func(*kube.Node) bool) *packing.Tally {
	t, domains := &packing.Tally{Domain: make([]int32, len(nodes))}, map[string]int32{}
	for i, n := range nodes {
		value, labelled := n.Labels[key]
		if key == byNode {
			value = n.Name
		}
		if !labelled && key != byNode && key != everywhere || !counts(n) {
			t.Domain[i] = packing.Nowhere
			continue
		}
		if _, known := domains[value]; !known {
			domains[value] = int32(len(domains))
		}
		t.Domain[i] = domains[value]
	}
	t.Count = make([]int32, len(domains))
	return t
}

func (ts tallies) tally(key, name string) (t *packing.Tally, isNew bool) {
	if t := ts.named[key+name]; t != nil {
		return t, false
	}
	if ts.layouts[key] == nil {
		ts.layouts[key] = layout(ts.s.Nodes(), key, func(*kube.Node) bool { return true })
	}
	ts.named[key+name] = &packing.Tally{Domain: ts.layouts[key].Domain, Count: slices.Clone(ts.layouts[key].Count)}
	return ts.named[key+name], true
}

func (ts tallies) watch(term podTerm, w watcher) {
	namespaces := term.namespaces
	if term.namespaceSelector != nil {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		ts.watchers[namespace] = append(ts.watchers[namespace], w)
	}
}

func (ts tallies) selecting(term podTerm) func(*kube.Pod) bool {
	return func(p *kube.Pod) bool { return term.selects(ts.s, p) }
}

// connect has a pod counted by all the rules that select it.
func (ts tallies) connect(k *packing.Kind, p *kube.Pod) {
	for _, w := range slices.Concat(ts.watchers[p.Namespace], ts.watchers[""]) {
		if w.selects(p) {
			if k.Feeds = append(k.Feeds, w.fed); w.avoided != nil {
				k.Avoids = append(k.Avoids, w.avoided)
			}
		}
	}
}

// exclude states what a pod will not share: domains, host ports and disks.
func (ts tallies) exclude(k *packing.Kind, p *kube.Pod) {
	holds := func(key, name string) {
		t, _ := ts.tally(key, name)
		k.Feeds, k.Avoids = append(k.Feeds, t), append(k.Avoids, t)
	}
	for _, required := range antiAffinityTerms(&p.Spec.PodSpec) {
		term := termOf(p, &required)
		identity := term.identity()
		selected, isNew := ts.tally(term.topologyKey, "selected by "+identity)
		owners, _ := ts.tally(term.topologyKey, "owners of "+identity)
		if k.Feeds, k.Avoids = append(k.Feeds, owners), append(k.Avoids, selected); isNew {
			ts.watch(term, watcher{ts.selecting(term), selected, owners})
		}
	}
	for _, h := range hostPorts(p, nil) {
		port := fmt.Sprint("port ", h.port.HostPort, h.port.Protocol)
		onAny, _ := ts.tally(byNode, port)
		onAll, _ := ts.tally(byNode, port+"0.0.0.0")
		if holds(byNode, port+h.port.HostIP); h.port.HostIP == "0.0.0.0" {
			k.Avoids = append(k.Avoids, onAny)
		}
		k.Feeds, k.Avoids = append(k.Feeds, onAny), append(k.Avoids, onAll)
	}
	for _, v := range p.Spec.Volumes {
		if sameDisk(&v, &v) {
			holds(byNode, "disk "+v.VolumeSource.String())
		} else if v.PersistentVolumeClaim == nil {
			continue
		} else if claim := ts.s.Claim(p.Namespace, v.PersistentVolumeClaim.ClaimName); claim != nil && slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) {
			holds(everywhere, "claim "+claim.Namespace+"/"+claim.Name)
		}
	}
}

// follow states the rules that a pod must meet when it is placed, and not after: its spread and its affinity.
func (ts tallies) follow(k *packing.Kind, t *trial) {
	for _, sp := range t.spread {
		name := fmt.Sprintf("spread %p", sp.domainCounts)
		if ts.named[name] == nil {
			tally := layout(t.nodes, sp.TopologyKey, sp.counted)
			for i, domain := range tally.Domain {
				if domain != packing.Nowhere {
					tally.Count[domain] = int32(sp.counts[t.nodes[i].Labels[sp.TopologyKey]])
				}
			}
			if ts.named[name], tally.Enables = tally, true; sp.countsPods() {
				ts.watch(sp.term, watcher{selects: ts.selecting(sp.term), fed: tally})
			}
		}
		k.Spreads = append(k.Spreads, packing.Spread{Tally: ts.named[name], Lead: sp.MaxSkew - int32(sp.self), FromZero: sp.tooFewDomains()})
	}
	if t.affinity == nil {
		return
	}
	name, matches := "near ", func(p *kube.Pod) bool { return t.affinity.matches(t, p) }
	for _, term := range t.affinity.terms {
		name += term.identity()
	}
	for _, term := range t.affinity.terms {
		tally, isNew := ts.tally(term.topologyKey, name)
		if k.Near, k.Founds, tally.Enables = append(k.Near, tally), matches(t.pod), true; !isNew {
			continue
		}
		ts.watch(term, watcher{selects: matches, fed: tally})
		for _, p := range t.affinity.pods {
			if domain := tally.Domain[slices.Index(t.nodes, p.node)]; domain != packing.Nowhere {
				tally.Count[domain]++
			}
		}
	}
}
