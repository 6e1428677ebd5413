package eviction

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// workloadsShown is how many workloads get a line of their own.
const workloadsShown = 10

// lostPods is what one workload had on the dead nodes.
type lostPods struct {
	workload         kube.Ref
	waiting, evicted []*kube.Pod
	// left has the time of each eviction.
	left          map[*kube.Pod]time.Time
	firstEviction time.Time
	// serving counts its ready pods on other nodes.
	serving int
}

// AfterNodeLoss adds to a report what the loss of nodes means for their pods: which are
// evicted, when and why, which will not recover alone, and where replacements
// went. Its text changes only when the facts do.
func AfterNodeLoss(ctx context.Context, r *report.Report, s *kube.Snapshot, nodes []string, o report.Options) {
	groups, local, hidden := lostPodsByWorkload(ctx, s, nodes, o)
	r.Facts.Impact.Pods = local + hidden
	for _, g := range groups {
		r.Facts.Impact.Pods += len(g.waiting) + len(g.evicted)
	}
	var lines []string
	for _, g := range groups[:min(len(groups), workloadsShown)] {
		lines = append(lines, g.line(ctx, s, o))
	}
	if more := len(groups) - workloadsShown; more > 0 {
		lines = append(lines, "and "+words.Count(more, "more workload"))
	}
	if slices.ContainsFunc(groups, func(g *lostPods) bool {
		return len(g.evicted) > 3 || len(g.evicted) > 0 && len(groups) > workloadsShown
	}) {
		lines = append(lines, "`evicted node/"+nodes[0]+"` names all that a node has lost")
	}
	if hidden > 0 {
		lines = append(lines, words.Count(hidden, "pod")+" in other namespaces")
	}
	if local > 0 {
		lines = append(lines, words.Count(local, "DaemonSet or static pod")+": never moved, back when the node is")
	}
	report.AddLines(r, "Workloads affected", lines)
	report.AddLines(r, "When pods are evicted", evictionDelay(s, nodes, groups))
	report.AddLines(r, "Will not recover alone", recoveryWarnings(s, groups, o))
}

// lostPodsByWorkload returns the workloads, those with nothing left serving first, and counts the pods left out.
func lostPodsByWorkload(ctx context.Context, s *kube.Snapshot, nodes []string, o report.Options) (groups []*lostPods, local, hidden int) {
	byWorkload, counted := map[kube.Ref]*lostPods{}, map[string]bool{}
	add := func(p *kube.Pod, workload kube.Ref, left time.Time) {
		key := p.Namespace + "/" + p.Name + "/" + p.UID
		if counted[key] {
			return
		}
		counted[key] = true
		switch {
		case inspect.BelongsToNode(p):
			local++
			return
		case !o.Sees(p.Namespace):
			hidden++
			return
		}
		g := cmp.Or(byWorkload[workload], &lostPods{workload: workload, left: map[*kube.Pod]time.Time{}})
		byWorkload[workload] = g
		if left.IsZero() {
			g.waiting = append(g.waiting, p)
			return
		}
		g.evicted, g.left[p] = append(g.evicted, p), left
		if g.firstEviction.IsZero() || left.Before(g.firstEviction) {
			g.firstEviction = left
		}
	}
	down := map[string]time.Time{}
	for _, name := range nodes {
		down[name] = outageStart(s, name)
		for _, p := range s.PodsOn(name) {
			if !p.Finished() {
				add(p, s.TopOwner(p), p.DeletionStart())
			}
		}
	}
	for d := range s.EachDeparture(0) {
		if since, ok := down[d.Pod.NodeName]; ok && !d.At.Before(since) {
			add(d.Pod, d.Workload, cmp.Or(d.Pod.DeletionStart(), d.At))
		}
	}
	for _, g := range byWorkload {
		if ctx.Err() != nil {
			break
		}
		for _, p := range inspect.PodsUnder(s, g.workload) {
			if _, lost := down[p.NodeName]; !lost && p.Ready() && !inspect.Leaving(p) {
				g.serving++
			}
		}
	}
	return slices.SortedFunc(maps.Values(byWorkload), func(a, b *lostPods) int {
		return cmp.Or(cmp.Compare(min(a.serving, 1), min(b.serving, 1)),
			cmp.Compare(len(b.waiting)+len(b.evicted), len(a.waiting)+len(a.evicted)), strings.Compare(a.workload.String(), b.workload.String()))
	}), local, hidden
}

// outageStart is when the node last stopped being ready, or was deleted.
func outageStart(s *kube.Snapshot, name string) time.Time {
	n := s.Node(name)
	if n == nil {
		var deleted time.Time
		if n, deleted, _ = s.DeletedNode(name); n == nil || n.Ready() {
			return deleted
		}
	}
	if n.Ready() {
		for _, t := range slices.Backward(s.Transitions(name)) {
			if t.Status != "True" {
				return t.At
			}
		}
	}
	return n.Conditions.Get("Ready").Since
}

func (g *lostPods) line(ctx context.Context, s *kube.Snapshot, o report.Options) string {
	var parts []string
	if len(g.waiting) > 0 {
		parts = append(parts, words.Count(len(g.waiting), "pod")+" "+expectedEviction(s, g.waiting[0]))
	}
	if len(g.evicted) > 0 {
		var names []string
		for _, p := range g.evicted {
			names = append(names, p.Name)
		}
		parts = append(parts, fmt.Sprintf("%s evicted at %s", words.List(report.Distinct(names), 3), report.Instant(g.firstEviction)))
	}
	switch fresh := g.replacements(s); {
	case len(fresh) > 0:
		parts = append(parts, "replacements: "+replacementState(ctx, s, fresh, true, o))
	case g.workload.Kind == kube.KindPod:
	case g.serving == 0:
		parts = append(parts, "no ready pod elsewhere")
	default:
		parts = append(parts, fmt.Sprintf("%d ready elsewhere", g.serving))
	}
	return g.workload.String() + ": " + strings.Join(parts, "; ")
}

func (g *lostPods) replacements(s *kube.Snapshot) []*kube.Pod {
	var made []offspring
	siblings := map[kube.Ref][]offspring{}
	for _, p := range g.evicted {
		if owner := inspect.Controller(p.Meta); p.Owner != nil {
			if _, listed := siblings[owner]; !listed {
				siblings[owner] = offspringOf(s, owner)
			}
			made = append(made, replacementsOf(p, g.left[p], siblings[owner])...)
		}
	}
	return remaining(made)
}

func expectedEviction(s *kube.Snapshot, p *kube.Pod) string {
	n := s.Node(p.NodeName)
	if n == nil {
		return "to be removed within a minute, since the node is deleted"
	}
	if evicting, ok := firstEvictingTaint(p, n); ok {
		return "to be evicted " + evicting.when()
	}
	if n.Ready() {
		return "not evicted"
	}
	if evicting, ok := evictsPod(p, outageTaint(n)); ok && evicting.seconds != nil {
		return fmt.Sprintf("to be evicted %ds after the node is tainted NoExecute", *evicting.seconds)
	} else if ok {
		return "to be evicted when the node is tainted NoExecute"
	}
	return "never to be evicted: the toleration has no tolerationSeconds"
}

// outageTaint is the NoExecute taint that the node controller gives a node in this state.
func outageTaint(n *kube.Node) corev1.Taint {
	if inspect.Unreachable(n) {
		return corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}
	}
	return corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoExecute}
}

func evictionDelay(s *kube.Snapshot, nodes []string, groups []*lostPods) []string {
	var lines, untainted []string
	for _, name := range nodes {
		if n := s.Node(name); n != nil && !n.Ready() && !slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute }) {
			untainted = append(untainted, name)
		}
	}
	var taints, waits []string
	for _, g := range groups {
		for _, p := range slices.Concat(g.waiting, g.evicted) {
			if n := s.Node(p.NodeName); n != nil && !n.Ready() {
				if evicting, ok := evictsPod(p, outageTaint(n)); ok && evicting.seconds != nil {
					taints, waits = append(taints, evicting.taint.Key), append(waits, fmt.Sprint(*evicting.seconds))
				}
			}
		}
	}
	if len(waits) > 0 {
		lines = append(lines, fmt.Sprintf("These pods tolerate the NoExecute taint %s for tolerationSeconds: %s (the default is 300, five minutes), in case the node returns. Only then are they evicted and replaced.",
			words.List(report.Distinct(taints), 2), words.List(report.Distinct(waits), 3)))
	}
	switch {
	case len(untainted) == 0 || len(groups) == 0:
	case !slices.ContainsFunc(s.Nodes(), (*kube.Node).Ready):
		lines = append(lines, "No node is ready, so the node controller suspects its own view and evicts nothing.")
	default:
		lines = append(lines, fmt.Sprintf("No NoExecute taint yet on %s: the node controller taints one node every 10s, and slows or stops once 55%% of a zone is down.", words.List(untainted, 3)))
	}
	return lines
}

func recoveryWarnings(s *kube.Snapshot, groups []*lostPods, o report.Options) []string {
	var bare, lines []string
	var stuck []*kube.Pod
	for _, g := range groups {
		for _, p := range slices.Concat(g.waiting, g.evicted) {
			n, present := s.Node(p.NodeName), s.Pod(p.Namespace, p.Name)
			switch {
			case p.Owner == nil:
				bare = append(bare, p.Namespace+"/"+p.Name)
			case p.Owner.Kind == kube.KindStatefulSet && n != nil && inspect.Unreachable(n) && present != nil && present.UID == p.UID:
				stuck = append(stuck, p)
			}
		}
	}
	if len(bare) > 0 {
		lines = append(lines, fmt.Sprintf("Bare pods have no controller, so once evicted they do not come back: %s.", words.List(report.Distinct(bare), 5)))
	}
	if len(stuck) == 0 {
		return lines
	}
	var names []string
	for _, p := range stuck {
		names = append(names, p.Namespace+"/"+p.Name)
	}
	first := slices.MinFunc(stuck, func(a, b *kube.Pod) int { return strings.Compare(a.Name, b.Name) })
	release := o.Kubectl(first.Namespace, "delete", "pod", first.Name, "--force", "--grace-period=0")
	if s.Version.Minor >= 26 {
		release = o.Kubectl("", "taint", "node", first.NodeName, corev1.TaintNodeOutOfService+"=nodeshutdown:NoExecute")
	}
	return append(lines,
		fmt.Sprintf("StatefulSet pods stay Terminating, with no replacement, until the node returns or is deleted: %s.", words.List(report.Distinct(names), 5)),
		"Only if the machine is surely off (else two copies may write the same data), release them with: "+release)
}
