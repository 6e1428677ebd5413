package scheduling

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/packing"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Change is pods that are to come and to go.
type Change struct {
	// Cluster has all else that changes, such as cordons and claims. The rollouts' old pods are still in it.
	Cluster  *kube.Snapshot
	Rollouts []*Rollout
	// Drained names the nodes on which no fix may count.
	Drained map[string]bool
	// Draws says what a pod takes from quotas whose balance leaves out the old pods.
	Draws func(*kube.Pod) []packing.Draw
}

// Rollout is a packing.Rollout in terms of pods.
type Rollout struct {
	// Pod is what each new pod is like. It is nil if there are no replicas.
	Pod                                *kube.Pod
	Replicas, Kept, Surge, Unavailable int
	Old                                []*kube.Pod
	Remain                             int
	// Waiting is how many more old pods like Interim are being created.
	Waiting int
	Interim *kube.Pod
	// After must stand earlier in the change.
	After []*Rollout

	optional bool
}

// Prospect says whether all new pods of a change get a node.
type Prospect struct {
	Answer report.Answer
	// Orders is how many were tried, and zero if the answer holds for all.
	Orders int
	// Helper, where the answer depends on more than the order, is Preemption or the name of what adds nodes.
	Helper string
	// Stuck lists what is left without a node in the mildest failure, the hopeless first.
	Stuck []Stuck
	// Missing counts the pods that each owner lacks then.
	Missing map[kube.Ref]int
	// Requests words the CPU and the memory that those pods request in all.
	Requests []string
	// Gaps holds what was not checked, and nothing else.
	Gaps report.Report
}

// Preemption is the helper of pods that get a node only by taking the place of others.
const Preemption = "preemption"

// Stuck is a rollout whose next pod is not created, or gets no node.
type Stuck struct {
	*Rollout
	// Overdrawn are the quotas that refuse the pod.
	Overdrawn []*int64
	// Blocked is what pending would say of the pod. It is nil if that fits a node, and for all but the first few.
	Blocked *report.Report
}

// Together works out a change in every order in which it could happen.
func Together(ctx context.Context, change Change, o report.Options) Prospect {
	if !slices.ContainsFunc(change.Rollouts, func(r *Rollout) bool { return r.Replicas > r.Kept }) {
		return Prospect{Answer: report.Yes}
	}
	j := newJoint(ctx, change, nil, o)
	outcome := packing.Solve(ctx, j.problem)
	p := Prospect{Answer: report.Yes}
	if !outcome.Certain {
		p.Orders = outcome.Orders
	}
	for _, u := range j.unchecked {
		report.Admit(&p.Gaps, u.gap, u.text)
	}
	if outcome.Failure == nil || ctx.Err() != nil {
		return p
	}
	var adder string
	p.Stuck, adder = j.explain(outcome.Failure)
	p.Missing = map[kube.Ref]int{}
	requests := map[corev1.ResourceName]int64{}
	for i, r := range change.Rollouts {
		if missing := r.Replicas - r.Kept - len(outcome.Failure.Placed[i]); missing > 0 {
			p.Missing[change.Cluster.TopOwner(r.Pod)] += missing
			requests[corev1.ResourceCPU] += int64(missing) * r.Pod.Spec.Requests.MilliCPU
			requests[corev1.ResourceMemory] += int64(missing) * r.Pod.Spec.Requests.Memory
		}
	}
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if requests[name] > 0 {
			p.Requests = append(p.Requests, string(name)+" "+amountText(name, requests[name]))
		}
	}
	switch p.Answer = report.Depends; {
	case outcome.Succeeds:
	case adder != "":
		p.Helper = adder
	case j.preemptionHelps(p.Stuck):
		p.Helper = Preemption
	default:
		p.Answer = report.No
	}
	return p
}

// preemptionHelps reports whether the change could work without the pods that every stuck one outranks.
func (j *joint) preemptionHelps(stuck []Stuck) bool {
	lowest := priority(stuck[0].Pod)
	for _, s := range stuck {
		if policy := s.Pod.Spec.PreemptionPolicy; policy != nil && *policy == corev1.PreemptNever {
			return false
		}
		lowest = min(lowest, priority(s.Pod))
	}
	var victims []*kube.Pod
	for p := range j.base.s.Pods() {
		if p.NodeName != "" && !p.Finished() && priority(p) < lowest {
			victims = append(victims, p)
		}
	}
	return len(victims) > 0 && packing.Solve(j.base.ctx, newJoint(j.base.ctx, j.Change, victims, j.base.o).problem).Succeeds
}

// rivals are the pods that wait for a node already, and may take room that the change frees.
func rivals(s *kube.Snapshot) (rollouts []*Rollout) {
	const most = 200
	alike := map[string]*Rollout{}
	for _, p := range s.PendingPods() {
		if p.NodeName != "" || p.NominatedNode != "" || inspect.Leaving(p) {
			continue
		}
		if key := Likeness(p); alike[key] != nil {
			alike[key].Replicas++
		} else if len(rollouts) < most {
			alike[key] = &Rollout{Pod: p, Replicas: 1, optional: true}
			rollouts = append(rollouts, alike[key])
		}
	}
	return rollouts
}

// Likeness is equal for pods of one controller that the scheduler cannot tell apart.
func Likeness(p *kube.Pod) string {
	return fmt.Sprintf("%s %v %p %v", p.Namespace, inspect.Controller(p.Meta), p.Spec, p.Labels)
}
