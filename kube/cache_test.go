package kube

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/cluster/watch"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func TestARelistRecordsWhatWasMissedAtItsOwnTime(t *testing.T) {
	cache, earlier := NewReplayCache("", func() time.Time { return noon }), metav1.NewTime(noon.Add(-time.Hour))
	sink := cacheSink{cache}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: "Ready", Status: "True"}}}}
	pod := func(name string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	}
	cache.Seed(node)
	cache.Seed(pod("evicted"))
	cache.Seed(pod("gone"))

	evicted := pod("evicted")
	evicted.Status = corev1.PodStatus{Phase: corev1.PodFailed, Conditions: []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: "True", LastTransitionTime: earlier}}}
	node.Status.Conditions[0].Status, node.Status.Conditions[0].LastTransitionTime = "Unknown", earlier
	sink.Apply(KindPod, watch.Event{Object: evicted, Source: watch.ByRelist})
	sink.Apply(KindNode, watch.Event{Object: node, Source: watch.ByRelist})
	sink.Vanish(KindPod, watch.Key{Namespace: "shop", Name: "gone"}, watch.ByRelist)

	s := cache.Snapshot()
	if d := s.Departures(0); len(d) != 2 || !d[0].Missed || !d[0].At.Equal(earlier.Time) || !d[1].Missed || !d[1].Gone {
		t.Errorf("the departures are %+v", d)
	}
	if got := s.Transitions("n1"); len(got) != 1 || !got[0].At.Equal(earlier.Time) || len(s.WritesAfter(0)) > 0 {
		t.Errorf("the transitions are %+v, and the writes %+v", got, s.WritesAfter(0))
	}
	if pods, nodes := sink.Keys(KindPod, "shop"), sink.Keys(KindNode, ""); len(pods) != 1 || len(nodes) != 1 || len(sink.Keys(KindPod, "ops")) > 0 {
		t.Errorf("the cache holds %v and %v", pods, nodes)
	}
}

func TestASnapshotKeepsTheHealthOfItsTime(t *testing.T) {
	cache := newCache("", func() time.Time { return noon })
	before := cache.Snapshot()
	cacheSink{cache}.SetHealth(watch.Health{Kinds: map[Kind]watch.KindHealth{
		KindPod: {Listed: true}, KindNode: {Listed: true, StaleSince: noon, Problem: "the watch broke"}, KindEvent: {Problem: "forbidden"},
	}})
	after := cache.Snapshot()
	for kind, want := range map[Kind]string{
		KindPod: "", KindNode: "Nodes were last current at 2026-03-01 12:00:00 UTC: the watch broke", KindEvent: "Events could not be read: forbidden",
	} {
		if after.Gap(kind) != want || before.Gap(kind) != string(kind)+"s have not been read yet" {
			t.Errorf("%s: the gap is %q, and was %q", kind, after.Gap(kind), before.Gap(kind))
		}
	}
}
