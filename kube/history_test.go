package kube_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"k8sdiag/kube"
)

func evicted(p *corev1.Pod) *corev1.Pod {
	p = p.DeepCopy()
	p.Status.Phase, p.Status.Reason = corev1.PodFailed, "Evicted"
	return p
}

func TestAPodDepartsOnceWithTheEvidenceOfThatMoment(t *testing.T) {
	cache, pod := newReplay(), runningPod("shop", "web-abc-1", "n1")
	pod.ObjectMeta = ownedBy(pod.ObjectMeta, "ReplicaSet", "web-abc")
	cache.Seed(replicaSet("web-abc", "web"))
	cache.Seed(node("n1", "True"))
	cache.Seed(pod)

	cache.Apply(watch.Modified, terminating(pod, start))
	leaving := cache.Snapshot()
	cache.now = start.Add(time.Minute)
	cache.Apply(watch.Modified, tainted(node("n1", "False")))
	cache.Apply(watch.Deleted, terminating(pod, start))

	got := cache.Snapshot().Departures(0)
	if len(got) != 1 || leaving.Departures(0)[0].Gone || len(cache.Snapshot().Departures(got[0].Seq)) != 0 {
		t.Fatalf("the departures are %+v, and were %+v", got, leaving.Departures(0))
	}
	if d := got[0]; !d.Gone || !d.At.Equal(start) || d.Workload.String() != "Deployment shop/web" || !d.Node.Ready() || !d.Before.Deleting.IsZero() {
		t.Errorf("the departure is %+v", d)
	}
}

func TestWhatCountsAsADeparture(t *testing.T) {
	running := runningPod("shop", "web", "n1")
	with := func(phase corev1.PodPhase, reason string, conditions ...corev1.PodCondition) *corev1.Pod {
		p := running.DeepCopy()
		p.Status = corev1.PodStatus{Phase: phase, Reason: reason, Conditions: conditions}
		return p
	}
	disrupted := corev1.PodCondition{Type: corev1.DisruptionTarget, Status: "True"}
	replacement := running.DeepCopy()
	replacement.UID = "another"
	for name, c := range map[string]struct {
		next    *corev1.Pod
		departs bool
	}{
		"evicted by its kubelet":       {evicted(running), true},
		"failed after a disruption":    {with(corev1.PodFailed, "", disrupted), true},
		"replaced under the same name": {replacement, true},
		"only marked for disruption":   {with(corev1.PodRunning, "", disrupted), false},
		"completed":                    {with(corev1.PodSucceeded, ""), false},
		"past its own deadline":        {with(corev1.PodFailed, "DeadlineExceeded"), false},
	} {
		cache := newReplay()
		cache.Seed(running)
		cache.Apply(watch.Modified, c.next)
		if got := cache.Snapshot().Departures(0); (len(got) == 1) != c.departs {
			t.Errorf("%s: the departures are %+v", name, got)
		}
	}
}

func TestAPodThatWasLeavingAtTheStartIsFoundButNotListed(t *testing.T) {
	cache, since := newReplay(), start.Add(-time.Hour)
	pod := terminating(runningPod("shop", "web", "n1"), since)
	cache.Seed(pod)
	cache.Apply(watch.Deleted, pod)
	s := cache.Snapshot()
	if d, found := s.Departure("shop", "web"); !found || !d.At.Equal(since) || len(s.Departures(0)) != 0 {
		t.Errorf("found %+v, and listed %+v", d, s.Departures(0))
	}
}

func TestADepartureGetsTheTaintThatArrivedJustAfterIt(t *testing.T) {
	cache := newReplay()
	cache.Seed(node("n1", "True"))
	cache.Seed(node("n2", "True"))
	cache.Apply(watch.Deleted, runningPod("shop", "earlier", "n1"))
	cache.now = start.Add(time.Minute)
	cache.Apply(watch.Deleted, runningPod("shop", "victim", "n1"))
	cache.Apply(watch.Deleted, runningPod("shop", "elsewhere", "n2"))
	cache.Apply(watch.Modified, tainted(node("n1", "True")))
	for _, d := range cache.Snapshot().Departures(0) {
		if (len(d.Node.Taints) > 0) != (d.Pod.Name == "victim") {
			t.Errorf("%s left a node with the taints %v", d.Pod.Name, d.Node.Taints)
		}
	}
}

func TestRoutineDeletionsDoNotPushOutAnEviction(t *testing.T) {
	cache := newReplay()
	cache.Apply(watch.Deleted, evicted(runningPod("shop", "evicted", "")))
	for i := range 12_000 {
		cache.Apply(watch.Deleted, &corev1.Pod{ObjectMeta: meta("shop", fmt.Sprint("job-", i))})
	}
	s := cache.Snapshot()
	for name, want := range map[string]bool{"evicted": true, "job-0": false, "job-11999": true} {
		if _, kept := s.Departure("shop", name); kept != want {
			t.Errorf("%s kept: %v", name, kept)
		}
	}
	if n := len(s.Departures(0)); n > 10_000 {
		t.Errorf("%d departures are kept", n)
	}
}

func TestANodesHistoryOutlivesItButNotItsName(t *testing.T) {
	cache := newReplay()
	cache.Seed(node("n1", "True"))
	for i := range 70 {
		cache.now = start.Add(time.Duration(i) * time.Minute)
		cache.Apply(watch.Modified, node("n1", []corev1.ConditionStatus{"Unknown", "True"}[i%2]))
	}
	cache.Apply(watch.Deleted, node("n1", "True"))
	cache.Apply(watch.Deleted, runningPod("shop", "web", "n1"))

	s := cache.Snapshot()
	if got := s.Transitions("n1"); len(got) != 64 || got[63] != (kube.Transition{At: cache.now, Status: "True"}) {
		t.Errorf("the transitions are %v, want the latest 64", got)
	}
	if d, _ := s.Departure("shop", "web"); s.Node("n1") != nil || !d.NodeGone || d.Node == nil {
		t.Errorf("a pod of the deleted node departed as %+v", d)
	}

	cache.Apply(watch.Added, node("n1", "True"))
	cache.Apply(watch.Modified, node("n1", "False"))
	replacement := node("n1", "True")
	replacement.UID = "another"
	cache.Apply(watch.Modified, replacement)
	s = cache.Snapshot()
	if _, _, deleted := s.DeletedNode("n1"); deleted || len(s.Transitions("n1")) > 0 {
		t.Errorf("a new machine is deleted: %v, with the transitions %v", deleted, s.Transitions("n1"))
	}
}

func TestTheOldestDeletedNodeIsForgottenFirst(t *testing.T) {
	cache := newReplay()
	for i := range 2001 {
		cache.now = cache.now.Add(time.Second)
		cache.Apply(watch.Deleted, node(nodeName(i), "True"))
	}
	for name, want := range map[string]bool{"n0": false, "n1": true, "n2000": true} {
		if _, _, kept := cache.Snapshot().DeletedNode(name); kept != want {
			t.Errorf("%s kept: %v", name, kept)
		}
	}
}

func TestEventsAreBoundedAndRoutineOnesGoFirst(t *testing.T) {
	cache := newReplay()
	cache.Seed(podEvent("oldest", "web", "BackOff", start))
	for i := range 100 {
		cache.Seed(podEvent(fmt.Sprint("web-", i), "web", "Pulled", start.Add(time.Duration(100-i)*time.Second)))
	}
	got := cache.Snapshot().Events(podRef("web"))
	if len(got) != 64 || got[0].Name != "oldest" || !slices.IsSortedFunc(got, func(a, b *kube.Event) int { return a.Last.Compare(b.Last) }) {
		t.Errorf("one pod has %d events, from %s", len(got), got[0].Name)
	}

	for i := range 20_000 {
		cache.Seed(podEvent(fmt.Sprint("e", i), fmt.Sprint("p", i), "Pulled", start.Add(time.Hour+time.Duration(i)*time.Second)))
	}
	s := cache.Snapshot()
	if n := len(s.EventsByReason("Pulled")); n >= 20_000 || len(s.Events(podRef("web"))) != 1 || len(s.EventsByReason("BackOff")) != 1 || len(s.Events(podRef("p19999"))) != 1 {
		t.Errorf("%d routine events are kept, and %d of the oldest pod", n, len(s.Events(podRef("web"))))
	}
}

func TestOnlyChangesWakeTheReader(t *testing.T) {
	cache, pod, beating := newReplay(), runningPod("shop", "web", "n1"), node("n1", "True")
	beating.Status.Conditions[0].LastHeartbeatTime.Time = start
	event := podEvent("e", "web", "BackOff", start)
	var woke []string
	step := func(name string, do func()) {
		do()
		select {
		case <-cache.Changed():
			woke = append(woke, name)
		default:
		}
	}
	step("new pod", func() { cache.Apply(watch.Added, pod) })
	step("same pod", func() { cache.Apply(watch.Modified, pod) })
	step("bookmark", func() { cache.Apply(watch.Bookmark, evicted(pod)) })
	step("new node", func() { cache.Apply(watch.Added, node("n1", "True")) })
	step("heartbeat", func() { cache.Apply(watch.Modified, beating) })
	step("new event", func() { cache.Apply(watch.Added, event) })
	step("same event", func() { cache.Apply(watch.Modified, event) })
	step("expired event", func() { cache.Apply(watch.Deleted, event) })
	step("new workload", func() { cache.Apply(watch.Added, replicaSet("web-abc", "web")) })
	step("same workload", func() { cache.Apply(watch.Modified, replicaSet("web-abc", "web")) })
	step("deleted workload", func() { cache.Apply(watch.Deleted, replicaSet("web-abc", "web")) })
	step("Secret", func() { cache.Apply(watch.Added, custom("Secret")) })
	step("custom kind", func() { cache.Apply(watch.Added, custom("Certificate")) })
	if diff := cmp.Diff([]string{"new pod", "new node", "new event", "new workload", "deleted workload", "custom kind"}, woke); diff != "" {
		t.Error(diff)
	}
	if got := cache.Journal().RecentWrites(); len(got) != 2 || got[1].Object.Kind != "Certificate" {
		t.Errorf("the journal has %+v, want the node and the Certificate", got)
	}
}
