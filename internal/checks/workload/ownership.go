package workload

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

func (c *workloadCase) replicaSet() report.Explanation {
	c.state = c.readyOf(c.w.ReplicaSet.Status.ReadyReplicas, inspect.Replicas(c.w))
	if refusal := refusalOf(c.s, c.w); refusal.message != "" {
		return c.refused(refusal, report.CodeRolloutStuck)
	}
	e := c.settled(c.s.PodsOf(c.ref), inspect.Replicas(c.w))
	if owner := c.w.Owner; owner != nil {
		e.Note("%s %s manages it, and undoes changes made to it directly", owner.Kind, owner.Name)
	} else if overlap := c.overlap(); overlap != nil && e.Code == report.CodeHealthy {
		return *overlap
	}
	return e
}

// overlap finds other controllers whose pods this one's selector matches, or the reverse.
func (c *workloadCase) overlap() *report.Explanation {
	if c.w.Owner != nil && c.w.ReplicaSet != nil {
		return nil
	}
	var rivals []string
	for other := range c.s.CurrentWorkloads() {
		if other.Namespace != c.ref.Namespace || other == c.w || other.Job != nil || other.CronJob != nil || other.ReplicaSet != nil && other.Owner != nil {
			continue
		}
		if inspect.Selects(c.w.Selector, other.Template.Labels) || inspect.Selects(other.Selector, c.w.Template.Labels) {
			rivals = append(rivals, string(other.Kind)+" "+other.Name)
		}
	}
	if len(rivals) == 0 {
		return nil
	}
	e := report.Explain(report.CodeSelectorOverlap, report.Confirmed, "its selector overlaps that of "+words.List(rivals, 2),
		"The selector overlaps that of %s. Owner references keep their pods apart, but either may adopt a pod that has no owner, and Services, budgets and autoscalers that select these labels count the pods of both.", words.List(rivals, 3))
	e.Advise("Give each controller a label of its own. A selector cannot be edited, so one of them must be created again.")
	return &e
}

// formerOwner finds the controller that made a pod which no longer has an owner, or nil.
func formerOwner(s *kube.Snapshot, p *kube.Pod) *kube.Workload {
	end := strings.LastIndexByte(p.Name, '-')
	if end < 0 || p.Owner != nil {
		return nil
	}
	kinds := []kube.Kind{kube.KindReplicaSet, kube.KindDaemonSet}
	if inspect.OrdinalName.MatchString(p.Name) && p.Labels["statefulset.kubernetes.io/pod-name"] != "" {
		kinds = []kube.Kind{kube.KindStatefulSet}
	} else if !inspect.GeneratedName.MatchString(p.Name) {
		return nil
	}
	for _, kind := range kinds {
		w := s.Workload(kube.Ref{Kind: kind, Namespace: p.Namespace, Name: p.Name[:end]})
		if w != nil && !inspect.Selects(w.Selector, p.Labels) && !p.Created.Before(w.Created) {
			return w
		}
	}
	return nil
}

// orphans lists the pods that this workload made and then released.
func (c *workloadCase) orphans() []*kube.Pod {
	var strays []*kube.Pod
	for p := range c.s.PodsIn(c.ref.Namespace) {
		if w := formerOwner(c.s, p); w != nil && !inspect.Leaving(p) && (w == c.w || inspect.Controller(w.Meta) == c.ref) {
			strays = append(strays, p)
		}
	}
	return strays
}

func orphanExplanation(s *kube.Snapshot, p *kube.Pod, former *kube.Workload, o report.Options) report.Explanation {
	var differences, restore []string
	for _, key := range slices.Sorted(maps.Keys(former.Selector.MatchLabels)) {
		want := former.Selector.MatchLabels[key]
		if got, ok := p.Labels[key]; !ok {
			differences = append(differences, fmt.Sprintf("it lacks %s=%s", key, o.Value(want)))
		} else if got != want {
			differences = append(differences, fmt.Sprintf("it has %s=%s, not %s=%s", key, o.Value(got), key, o.Value(want)))
		} else {
			continue
		}
		restore = append(restore, key+"="+want)
	}
	if len(differences) == 0 {
		differences = []string{"see its matchExpressions"}
	}
	owner := fmt.Sprintf("%s %s", former.Kind, former.Name)
	e := report.Explain(report.CodeOrphanedPod, report.Inferred, fmt.Sprintf("a label change orphaned pod %s from %s", p.Name, owner),
		"Pod %s no longer matches the selector of %s (%s), which therefore released it. It keeps running, and nothing will update, scale down or recreate it.", p.Name, owner, strings.Join(differences, "; "))
	if former.StatefulSet != nil {
		e.Say("It still holds the name, so the StatefulSet cannot replace it.")
	}
	for _, service := range s.Services(p.Namespace) {
		if inspect.ServiceSelects(service, p) && len(e.Evidence) < 3 {
			e.Note("Service %s still sends it traffic", service.Name)
		}
	}
	e.Offer(patch.Replace("If it was set aside for debugging and that is over, delete it.", p, o))
	if len(restore) > 0 && !o.HideValues {
		e.Offer(report.Advice("Or restore its labels.", o.Kubectl(p.Namespace, slices.Concat([]string{"label", "pod", p.Name, "--overwrite"}, restore)...)).
			As(report.FixRestore).Disturbing(owner + " adopts it again, and deletes any pod too many."))
	}
	return e
}

// ownerlessPod answers for a pod that is its own workload.
func ownerlessPod(ctx context.Context, s *kube.Snapshot, p *kube.Pod, o report.Options) report.Report {
	c := &workloadCase{ctx: ctx, s: s, o: o, ref: p.Ref()}
	var e report.Explanation
	switch former := formerOwner(s, p); {
	case inspect.Static(p):
		e = report.Explain(report.CodeHealthy, report.Confirmed, "the kubelet of "+p.NodeName+" runs it from a file", "This is a static pod: the kubelet of %s runs it from a manifest on the node, and recreates it.", p.NodeName)
	case former != nil:
		e = orphanExplanation(s, p, former, o)
	case p.Labels["pod-template-hash"] != "" || p.Labels["controller-revision-hash"] != "":
		e = report.Explain(report.CodeOrphanedPod, report.Inferred, "a controller made it and owns it no more",
			"The pod has a controller's hash label and no owner: its labels were changed, or its controller was deleted with --cascade=orphan. Nothing will recreate it.")
	default:
		e = report.Explain(report.CodeUnmanagedPod, report.Confirmed, "nothing will recreate it",
			"This is a bare pod. Its kubelet may restart its containers, but if it is deleted or evicted, or its node fails, nothing will recreate it.")
		e.Advise("Run it under a Deployment, or under a Job if its work ends.")
	}
	if trouble := probes.Troubles(ctx, s, []*kube.Pod{p}, o); len(trouble) > 0 && e.Code == report.CodeHealthy {
		e = c.podsAtFault(trouble)
	} else {
		c.addTrouble(&e, trouble)
	}
	r := e.Report(s, c.ref, c.ref.String()+" has no controller")
	r.Sections, r.Facts.Impact = append(r.Sections, c.sections...), c.impact
	report.AdmitGaps(&r, s, kube.KindReplicaSet)
	return r
}
