package scheduling

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

// proven reports whether the pod's selectors and requests are known to describe a real node, and so are no slip:
// an autoscaler has asked for one, or a pod like it has had one.
func (c *cluster) proven() bool {
	if c.isProven == nil {
		c.isProven = new(len(inspect.PodEvents(c.s, c.subject, "TriggeredScaleUp", "Nominated")) > 0 || c.twinPlaced() || c.rolledOut())
	}
	return *c.isProven
}

// twinPlaced reports a replica with the same demands that has a node, if only one that is gone.
func (c *cluster) twinPlaced() bool {
	own := c.subject.Spec
	twin := func(p *kube.Pod) bool {
		return p.NodeName != "" && p.Spec.Requests.MilliCPU == own.Requests.MilliCPU && p.Spec.Requests.Memory == own.Requests.Memory &&
			maps.Equal(p.Spec.NodeSelector, own.NodeSelector) && reflect.DeepEqual(nodeTerms(&p.Spec.PodSpec), nodeTerms(&own.PodSpec))
	}
	return c.subject.Owner != nil && slices.ContainsFunc(c.s.PodsOf(inspect.Controller(c.subject.Meta)), twin)
}

// rolledOut reports a Deployment whose present revision was complete before the pod came to replace one of its replicas.
func (c *cluster) rolledOut() bool {
	w := c.s.Workload(c.s.TopOwner(c.subject))
	if w == nil || w.Deployment == nil || w.Deployment.Status.ObservedGeneration < w.Generation || w.Deployment.Status.UpdatedReplicas < w.Deployment.Status.Replicas {
		return false
	}
	return slices.ContainsFunc(w.Deployment.Status.Conditions, func(condition appsv1.DeploymentCondition) bool {
		return condition.Reason == "NewReplicaSetAvailable" && condition.LastUpdateTime.Time.Before(c.subject.Created) && condition.LastUpdateTime.After(w.Created)
	})
}

// largerNodesExist reports a sign of nodes that are not in the cluster now, and whose size is therefore unknown.
// The first trial decides, since a fix may drop the very selector that is the sign.
func (t *trial) largerNodesExist() bool {
	if t.hasLarger == nil {
		t.hasLarger = new(t.signOfLargerNodes())
	}
	return *t.hasLarger
}

func (t *trial) signOfLargerNodes() bool {
	selectsNone := !slices.ContainsFunc(t.nodes, func(n *kube.Node) bool { return len(t.wanted.unmet(n)) == 0 })
	removed := slices.ContainsFunc(t.s.EventsByReason("RemovingNode"), func(e *kube.Event) bool { return e.Last.Sub(t.subject.Created).Abs() < scaleUpTimeout })
	limited := slices.ContainsFunc(inspect.PodEvents(t.s, t.subject, "FailedScheduling"), func(e *kube.Event) bool { return strings.Contains(e.Message, "exceed limits") })
	return selectsNone || removed || limited || t.vacantToleration() != nil
}
