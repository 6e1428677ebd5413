package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"k8sdiag/internal/checks/deletion"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// daemonGap is nodes that lack the pod for the same reason.
type daemonGap struct {
	nodes []string
	why   string
	// taints are the untolerated ones, on nodes that the template selects.
	taints []corev1.Taint
	// intent is how likely it is that the author meant the gap.
	intent int
}

const (
	gapUnexplained = iota
	gapWrongToleration
	gapTainted
	gapControlPlane
	gapUnselected
	gapOtherPlatform
)

// daemonGaps applies the controller's own test, which is of selector, affinity and taints only, to the nodes without a pod.
func (c *workloadCase) daemonGaps() []daemonGap {
	has := map[string]bool{}
	for _, p := range c.s.PodsOf(c.ref) {
		has[inspect.DaemonNode(p)] = true
	}
	spec := c.w.Template.Spec
	wanted, tolerations := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: spec.PodSpec}), inspect.DaemonTolerations(spec)
	var gaps []daemonGap
	index := map[string]int{}
	for _, n := range c.s.Nodes() {
		if c.ctx.Err() != nil {
			break
		}
		if has[n.Name] {
			continue
		}
		var gap daemonGap
		if ok, _ := wanted.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}); !ok || spec.NodeName != "" && spec.NodeName != n.Name {
			gap = c.unselected(n)
		} else {
			gap = c.untolerated(n, tolerations)
		}
		if gap.intent == gapUnexplained && !c.s.Listed(kube.KindPod) {
			continue
		}
		if _, ok := index[gap.why]; !ok {
			index[gap.why], gaps = len(gaps), append(gaps, gap)
		}
		gaps[index[gap.why]].nodes = append(gaps[index[gap.why]].nodes, n.Name)
	}
	slices.SortStableFunc(gaps, func(a, b daemonGap) int { return cmp.Or(a.intent-b.intent, len(b.nodes)-len(a.nodes)) })
	return gaps
}

func (c *workloadCase) unselected(n *kube.Node) daemonGap {
	gap := daemonGap{intent: gapUnselected}
	var whys []string
	for _, b := range scheduling.Blockers(c.ctx, c.s, &kube.Pod{Meta: kube.Meta{Namespace: c.ref.Namespace}, Spec: &kube.PodSpec{PodSpec: corev1.PodSpec{
		NodeSelector: c.w.Template.Spec.NodeSelector, Affinity: nodeAffinityOnly(c.w.Template.Spec.Affinity),
	}}}, n, c.o) {
		if b.Code == report.CodeNodeSelector {
			whys = append(whys, b.Message)
		}
	}
	gap.why = cmp.Or(strings.Join(whys, "; "), "the template sets nodeName to another node")
	for _, key := range []string{corev1.LabelOSStable, corev1.LabelArchStable} {
		if want := c.w.Template.Spec.NodeSelector[key]; want != "" && n.Labels[key] != "" && !strings.EqualFold(want, n.Labels[key]) {
			gap.intent = gapOtherPlatform
		}
	}
	return gap
}

func nodeAffinityOnly(a *corev1.Affinity) *corev1.Affinity {
	if a == nil {
		return nil
	}
	return &corev1.Affinity{NodeAffinity: a.NodeAffinity}
}

func (c *workloadCase) untolerated(n *kube.Node, tolerations []corev1.Toleration) daemonGap {
	gap := daemonGap{intent: gapUnexplained, why: "the node qualifies, and the controller has not created the pod"}
	var whys []string
	for _, taint := range n.Taints {
		if !inspect.KeepsOff(tolerations, &taint) {
			continue
		}
		intent, why := gapTainted, "the taint "+c.o.Taint(&taint)+" is not tolerated"
		controlPlane := func(key string) bool {
			return slices.Contains([]string{"master", "control-plane", "controlplane", "etcd"}, strings.TrimPrefix(key, "node-role.kubernetes.io/"))
		}
		if controlPlane(taint.Key) {
			intent = gapControlPlane
		}
		for _, t := range c.w.Template.Spec.Tolerations {
			if t.Key == taint.Key || controlPlane(t.Key) && controlPlane(taint.Key) {
				intent = gapWrongToleration
				why += fmt.Sprintf(" (the template tolerates %s)", c.o.Taint(&corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}))
				break
			}
		}
		gap.taints, gap.intent, whys = append(gap.taints, taint), max(gap.intent, intent), append(whys, why)
		gap.why = strings.Join(whys, "; ")
	}
	return gap
}

// daemonRolloutStall is when a rolling update last moved, if it has stood for too long since.
func daemonRolloutStall(s *kube.Snapshot, w *kube.Workload) time.Time {
	status := w.DaemonSet.Status
	if w.DaemonSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType || status.UpdatedNumberScheduled >= status.CurrentNumberScheduled {
		return time.Time{}
	}
	var moved time.Time
	waits := false
	for _, p := range s.PodsOf(w.Ref()) {
		moved = inspect.Later(moved, inspect.Later(p.Created, p.Deleting))
		if p.Ready() {
			moved = inspect.Later(moved, p.Conditions.Get("Ready").Since.Add(inspect.Seconds(w.DaemonSet.Spec.MinReadySeconds)))
		}
		waits = waits || !p.Ready() || !p.Deleting.IsZero()
	}
	if !waits || s.Now.Sub(moved) < stallTimeout {
		return time.Time{}
	}
	return moved
}

func daemonSetStuckSince(s *kube.Snapshot, w *kube.Workload) time.Time {
	return cmp.Or(refusalOf(s, w).since, daemonRolloutStall(s, w))
}

func (c *workloadCase) daemonSet() report.Explanation {
	status, pods := c.w.DaemonSet.Status, c.s.PodsOf(c.ref)
	c.state, c.needs = c.readyOf(status.NumberReady, int(status.DesiredNumberScheduled)), []kube.Kind{kube.KindNode}
	if n := len(c.s.Nodes()); n > int(status.DesiredNumberScheduled) {
		c.state = fmt.Sprintf("is ready on %d of %s", status.NumberReady, words.Count(n, "node"))
	}
	gaps := c.daemonGaps()
	var lines []string
	for _, gap := range gaps {
		lines = append(lines, words.List(gap.nodes, 3)+": "+gap.why)
	}
	trouble := c.troubles(pods, int(status.DesiredNumberScheduled))
	var e report.Explanation
	switch refusal := refusalOf(c.s, c.w); {
	case refusal.message != "":
		e = c.refused(refusal, report.CodeDaemonSetGap)
	case len(trouble) > 0 && trouble[0].Pods[0].NodeName == "":
		var nodes []string
		for _, p := range trouble[0].Pods {
			nodes = append(nodes, inspect.DaemonNode(p))
		}
		where := words.List(report.Distinct(nodes), 3)
		e = report.Explain(report.CodeDaemonSetGap, report.Confirmed, "its pod cannot be scheduled on "+where, "The DaemonSet has no running pod on %s: the pod was created, can go to no other node, and does not fit there.", where)
		c.addTrouble(&e, trouble)
	case !daemonRolloutStall(c.s, c.w).IsZero() || len(trouble) > 0 && status.UpdatedNumberScheduled < status.CurrentNumberScheduled && c.w.DaemonSet.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType:
		e = c.stalledDaemons(pods, trouble)
	case len(trouble) == 0 && len(gaps) > 0 && (gaps[0].intent < gapOtherPlatform || len(pods) == 0):
		e, lines = c.explainGap(gaps[0]), lines[1:]
	default:
		e = c.settled(pods, int(status.DesiredNumberScheduled))
		if behind := int(status.CurrentNumberScheduled - status.UpdatedNumberScheduled); e.Code == report.CodeHealthy && behind > 0 && c.w.DaemonSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			e = heldByOnDelete(words.Count(behind, "pod"))
		}
	}
	c.show("Other nodes without its pod", report.FirstLines(lines, 5, "group"))
	return e
}

func (c *workloadCase) stalledDaemons(pods []*kube.Pod, trouble []probes.Trouble) report.Explanation {
	status := c.w.DaemonSet.Status
	update := cmp.Or(c.w.DaemonSet.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
	allowed := "1"
	if update.MaxUnavailable != nil {
		allowed = update.MaxUnavailable.String()
	}
	e := report.Explain(report.CodeRolloutStuck, report.Confirmed, "its rollout is stuck", "The rollout stands at %d of %s. Every pod that is not available counts against maxUnavailable (%s), on a dead node too.",
		status.UpdatedNumberScheduled, words.Count(int(status.DesiredNumberScheduled), "node"), allowed)
	if i := slices.IndexFunc(pods, func(p *kube.Pod) bool { return deletion.Blocks(c.s, p) }); i >= 0 {
		c.stuckTerminating(&e, pods[i])
	}
	c.addTrouble(&e, trouble)
	if len(trouble) > 0 {
		e.Brief += ", because " + trouble[0].Brief()
		if !inspect.Outdated(c.s, trouble[0].Pods[0], c.w) {
			c.adviseRollback(&e)
		}
	}
	return e
}

func (c *workloadCase) explainGap(gap daemonGap) report.Explanation {
	where := words.List(gap.nodes, 3)
	c.impact.Nodes = len(gap.nodes)
	e := report.Explain(report.CodeDaemonSetGap, report.Confirmed, "it has no pod on "+where, "The DaemonSet has no pod on %s: %s.", where, gap.why)
	switch gap.intent {
	case gapUnexplained:
		e.Confidence = report.Unknown
		e.Advise("If that lasts beyond a few seconds, check kube-controller-manager.")
		return e
	case gapUnselected, gapOtherPlatform:
		e.Brief += ", which its template does not select"
		e.Say("That is as the template asks, and a fault only if the pod is meant to run there.")
		e.Advise("If the pod belongs there, label the nodes or change the template's selector.")
		return e
	}
	e.Brief += ", because of the taint " + gap.taints[0].Key
	e.Say("The controller leaves such nodes out of its desired count, so nothing else reports them.")
	for _, taint := range gap.taints {
		if strings.HasPrefix(taint.Key, "node.kubernetes.io/") || strings.HasPrefix(taint.Key, "node.cloudprovider.kubernetes.io/") {
			e.Advise("Kubernetes sets " + taint.Key + " while a node is not fit for pods, and the pod comes once it is. Only a daemon that the node needs to get there, such as its network plugin, should tolerate it.")
			return e
		}
	}
	fix, tolerations := patch.Tolerate(c.w, gap.taints, "If the pod belongs there, tolerate the taint.", c.o)
	e.Offer(fix.GivingUp("The taint no longer keeps this DaemonSet off the nodes that it sets apart."))
	tolerations = append(tolerations, inspect.DaemonTolerations(c.w.Template.Spec)...)
	e.Fixes[0].Checked = len(fix.Commands) > 0 && !slices.ContainsFunc(gap.nodes, func(name string) bool { return len(c.untolerated(c.s.Node(name), tolerations).taints) > 0 })
	return e
}
