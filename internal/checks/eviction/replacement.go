package eviction

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	// replacedWithin is how soon a controller answers a pod's leaving. It allows for a kubelet or PodGC to end the pod first.
	replacedWithin = 2 * time.Minute
	// jobRetriesWithin covers a Job's longest back-off.
	jobRetriesWithin = 7 * time.Minute
	// manyPending is from how many pending pods on an eviction no longer says why its replacement is one. There would be thousands to work out.
	manyPending = 500
)

// offspring is a pod that a controller has made.
type offspring struct {
	name    string
	created time.Time
	// pod is nil once it is leaving or gone.
	pod *kube.Pod
}

// offspringOf lists a controller's pods: those that exist, those seen to leave, and those that only its events tell of.
func offspringOf(s *kube.Snapshot, owner kube.Ref) (all []offspring) {
	listed := map[string]bool{}
	add := func(o offspring) {
		if !listed[o.name] {
			listed[o.name], all = true, append(all, o)
		}
	}
	for _, p := range s.PodsOf(owner) {
		if inspect.Leaving(p) {
			add(offspring{p.Name, p.Created, nil})
		} else {
			add(offspring{p.Name, p.Created, p})
		}
	}
	for d := range s.EachDeparture(0) {
		if d.Workload.Namespace == owner.Namespace && inspect.Controller(d.Pod.Meta) == owner {
			add(offspring{d.Pod.Name, d.Pod.Created, nil})
		}
	}
	for _, e := range s.Events(owner) {
		if name, ok := strings.CutPrefix(e.Message, "Created pod: "); ok && s.Listed(kube.KindPod) {
			add(offspring{name, e.Last, nil})
		}
	}
	return all
}

// replacementsOf picks the pod that was made in answer to the leaving of p. Several tie if they were made in the same second.
func replacementsOf(p *kube.Pod, left time.Time, siblings []offspring) (closest []offspring) {
	limit := replacedWithin
	switch p.Owner.Kind {
	case kube.KindStatefulSet:
		return slices.DeleteFunc(slices.Clone(siblings), func(o offspring) bool { return o.name != p.Name || o.pod == nil || o.pod.UID == p.UID })
	case kube.KindJob:
		limit = jobRetriesWithin
	}
	for _, o := range siblings {
		after := o.created.Sub(left.Truncate(time.Second))
		if o.name == p.Name || !o.created.After(p.Created) || after < -inspect.ClockSkew || after.Abs() > limit {
			continue
		}
		if after.Abs() < limit {
			limit, closest = after.Abs(), nil
		}
		closest = append(closest, o)
	}
	return closest
}

// remaining returns those of the pods that have not left, by name.
func remaining(made []offspring) (pods []*kube.Pod) {
	for _, o := range made {
		if o.pod != nil {
			pods = append(pods, o.pod)
		}
	}
	slices.SortFunc(pods, func(a, b *kube.Pod) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(pods)
}

// replacement says what took the pod's place, if the time of its leaving points to one.
func (c *departureCase) replacement() []string {
	if c.At.IsZero() || c.onlyStartIsKnown() && c.Pod.Reason == "Evicted" {
		return nil
	}
	made := replacementsOf(c.Pod, c.At, offspringOf(c.s, inspect.Controller(c.Pod.Meta)))
	switch pods := remaining(made); {
	case len(made) == 1 && len(pods) == 0:
		return []string{"Its replacement, " + made[0].name + ", has ended or left since."}
	case len(pods) == 0:
		return nil
	case len(made) == 1:
		return []string{"Replacement: " + replacementState(c.ctx, c.s, pods, true, c.o) + "."}
	default:
		return []string{fmt.Sprintf("Its replacement is one of %d pods that were created together: %s.", len(made), replacementState(c.ctx, c.s, pods, true, c.o))}
	}
}

// replacementState says where pods went, and with why, what keeps the others waiting.
func replacementState(ctx context.Context, s *kube.Snapshot, pods []*kube.Pod, why bool, o report.Options) string {
	var ready, unready, parts []string
	var waiting []*kube.Pod
	for _, p := range pods {
		switch {
		case p.NodeName == "":
			waiting = append(waiting, p)
		case p.Ready():
			ready = append(ready, p.NodeName)
		default:
			unready = append(unready, p.NodeName)
		}
	}
	who := func(n int) string {
		if len(pods) == 1 {
			return pods[0].Name + " is"
		}
		return fmt.Sprint(n)
	}
	if len(ready) > 0 {
		parts = append(parts, who(len(ready))+" ready on "+words.List(report.Distinct(ready), 3))
	}
	if len(unready) > 0 {
		parts = append(parts, who(len(unready))+" not ready yet on "+words.List(report.Distinct(unready), 3))
	}
	if len(waiting) > 0 {
		part := who(len(waiting)) + " Pending"
		if o.OmitNodes = true; why && len(s.PendingPods()) <= manyPending {
			part += ": " + report.Excerpt(scheduling.Pending(ctx, s, waiting[0], o).Cause().Message, 220)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}
