package kube_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"k8sdiag/kube"
)

// There are enough pods for a namespace's list to have several chunks.
const randomPods, randomNodes, randomOwners = 900, 4, 3

var eventReasons = []string{"Pulled", "BackOff"}

func nodeName(i int) string  { return fmt.Sprint("n", i) }
func ownerName(i int) string { return fmt.Sprint("owner-", i) }

func randomPod(random *rand.Rand, now time.Time) *corev1.Pod {
	i := random.IntN(randomPods)
	p := runningPod([]string{"shop", "shop", "shop", "ops"}[i%4], fmt.Sprint("p", i), nodeName(random.IntN(randomNodes)))
	p.ObjectMeta = ownedBy(p.ObjectMeta, "ReplicaSet", ownerName(random.IntN(randomOwners)))
	p.Generation = random.Int64()
	switch random.IntN(8) {
	case 0:
		p.Status = corev1.PodStatus{Phase: corev1.PodPending, NominatedNodeName: p.Spec.NodeName}
		p.Spec.NodeName = ""
	case 1:
		p.Status.Phase = corev1.PodSucceeded
	case 2:
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", RestartCount: 1}}
	case 3:
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: make([]corev1.PodAffinityTerm, 1)}}
	case 4:
		p = terminating(p, now)
	case 5:
		p.Spec.Containers[0].Resources.Requests = nil
	}
	return p
}

func randomObject(random *rand.Rand, now time.Time) runtime.Object {
	owner, onNode := ownerName(random.IntN(randomOwners)), nodeName(random.IntN(randomNodes))
	changing := meta("shop", owner)
	changing.Generation = random.Int64()
	switch random.IntN(20) {
	case 0, 1:
		return node(onNode, []corev1.ConditionStatus{"True", "False", "Unknown"}[random.IntN(3)])
	case 2:
		return tainted(node(onNode, "True"))
	case 3, 4:
		return podEvent(fmt.Sprint("e", random.IntN(200)), owner, eventReasons[random.IntN(2)], now)
	case 5:
		return &coordinationv1.Lease{ObjectMeta: meta(corev1.NamespaceNodeLease, onNode), Spec: coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: now}}}
	case 6:
		return &appsv1.ReplicaSet{ObjectMeta: ownedBy(changing, "Deployment", ownerName(random.IntN(randomOwners)))}
	case 7:
		return &corev1.Service{ObjectMeta: changing}
	}
	return randomPod(random, now)
}

func randomEventType(random *rand.Rand) watch.EventType {
	if random.IntN(6) == 0 {
		return watch.Deleted
	}
	return watch.Modified
}

// render writes out all that a snapshot tells, so that it shares no memory with it.
func render(t *testing.T, s *kube.Snapshot) map[string]string {
	out := map[string]string{}
	add := func(name string, values ...any) {
		text, err := json.Marshal(values)
		if err != nil {
			t.Error(err)
		}
		out[name] = string(text)
	}
	// A pod's random generation stands for its content, which is written once.
	versions := func(pods ...*kube.Pod) (found []int64) {
		for _, p := range pods {
			found = append(found, p.Generation)
		}
		return found
	}
	for p := range s.Pods() {
		add(p.Ref().String(), p.Generation, p.NodeName, p.Phase, p.Owner, p.Conditions, p.Containers, p.Spec.Requests)
	}
	for _, d := range s.Departures(0) {
		latest, _ := s.Departure(d.Pod.Namespace, d.Pod.Name)
		add(fmt.Sprint("departure ", d.Seq), d.At, versions(d.Pod), d.Gone, d.Node, latest.Seq)
	}
	add("pods", s.PodNamespaces(), versions(s.PendingPods()...), versions(s.TroubledPods()...), versions(s.PodsWithAntiAffinity()...))
	add("objects", s.Nodes(), s.Services("shop"), slices.Collect(s.Workloads()), s.Version, s.Gap(kube.KindService))
	for i := range randomNodes {
		name := nodeName(i)
		renewed, _ := s.Lease(name)
		deleted, deletedAt, _ := s.DeletedNode(name)
		add(name, versions(s.PodsOn(name)...), versions(s.NominatedTo(name)...), s.Requested(name), renewed, s.Transitions(name), deleted, deletedAt)
	}
	for i := range randomOwners {
		ref := func(kind kube.Kind) kube.Ref { return kube.Ref{Kind: kind, Namespace: "shop", Name: ownerName(i)} }
		add(ownerName(i), versions(s.PodsOf(ref(kube.KindReplicaSet))...), s.Children(ref(kube.KindDeployment)), s.Events(ref(kube.KindPod)))
	}
	for _, reason := range eventReasons {
		add(reason, s.EventsByReason(reason))
	}
	return out
}

// checkPodIndexes compares the indexes to a walk of all pods.
func checkPodIndexes(t *testing.T, s *kube.Snapshot) {
	t.Helper()
	var pending []*kube.Pod
	onNode, milliCPU := map[string][]*kube.Pod{}, map[string]int64{}
	for p := range s.Pods() {
		if onNode[p.NodeName] = append(onNode[p.NodeName], p); !p.Finished() {
			milliCPU[p.NodeName] += p.Spec.Requests.MilliCPU
		}
		if p.Phase == corev1.PodPending {
			pending = append(pending, p)
		}
	}
	if !slices.Equal(pending, s.PendingPods()) {
		t.Errorf("pending are %v, want %v", names(s.PendingPods()), names(pending))
	}
	for i := range randomNodes {
		name := nodeName(i)
		if got := s.Requested(name); !slices.Equal(onNode[name], s.PodsOn(name)) || got.MilliCPU != milliCPU[name] || got.Get("example.com/gpu") != milliCPU[name]/100 {
			t.Errorf("%s has %v with %+v, want %v with %dm", name, names(s.PodsOn(name)), got, names(onNode[name]), milliCPU[name])
		}
	}
}

func TestASnapshotStaysAsItWasTaken(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			// The control gets the same writes, and no snapshot is taken of it until the end.
			cache, control := newReplay(), newReplay()
			taken := map[*kube.Snapshot]map[string]string{}
			for step := range 3000 {
				cache.now = cache.now.Add(100 * time.Millisecond)
				control.now = cache.now
				eventType, obj := randomEventType(random), randomObject(random, cache.now)
				for _, c := range []*replay{cache, control} {
					c.Apply(eventType, obj)
					c.SetVersion(fmt.Sprint("v1.34.", step))
				}
				if random.IntN(200) > 0 {
					continue
				}
				kept, edited := cache.Snapshot(), cache.Snapshot()
				taken[kept] = render(t, kept)
				for range 30 {
					edited.Put(randomObject(random, cache.now))
					edited.Delete(randomObject(random, cache.now))
				}
				taken[edited] = render(t, edited)
			}
			for s, want := range taken {
				if diff := cmp.Diff(want, render(t, s)); diff != "" {
					t.Fatalf("the snapshot of %s changed (-then +now):\n%s", s.Now, diff)
				}
				checkPodIndexes(t, s)
			}
			if diff := cmp.Diff(render(t, control.Snapshot()), render(t, cache.Snapshot())); diff != "" {
				t.Errorf("snapshots changed their cache (-control +cache):\n%s", diff)
			}
			if diff := cmp.Diff(control.Journal().WritesAfter(0, cache.now), cache.Journal().WritesAfter(0, cache.now)); diff != "" {
				t.Errorf("snapshots changed the journal (-control +cache):\n%s", diff)
			}
		})
	}
}

// If a reader held a lock, this would never end. It is also meant for the race detector.
func TestABlockedReaderDelaysNobody(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	cache, err := kube.NewCache(&rest.Config{Host: server.URL}, kube.CacheOptions{})
	if err != nil {
		t.Fatal(err)
	}
	write := func(seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		for range 1500 {
			cache.Apply(randomEventType(random), randomObject(random, start))
		}
	}
	write(0)
	cache.View(func(blocked *kube.Snapshot) {
		before := render(t, blocked)
		var others sync.WaitGroup
		for seed := range uint64(2) {
			others.Go(func() { write(1 + seed) })
			others.Go(func() { checkPodIndexes(t, blocked) })
			others.Go(func() {
				for range 10 {
					s := cache.Snapshot()
					s.Put(node(nodeName(0), "False"))
					checkPodIndexes(t, s)
					render(t, s)
					s.Journal.Activity(kube.Ref{Kind: kube.KindNode, Name: nodeName(0)}, time.Time{})
					s.Journal.RecentWrites()
					s.WritesAfter(0)
					if _, err := cache.Unreachable(); err != nil {
						t.Error(err)
					}
				}
			})
		}
		others.Wait()
		if diff := cmp.Diff(before, render(t, blocked)); diff != "" {
			t.Errorf("the blocked reader's snapshot changed:\n%s", diff)
		}
		if cmp.Equal(before, render(t, cache.Snapshot())) {
			t.Error("the writes did not reach the cache")
		}
	})
}

func TestAPanicInAReaderLeavesTheCacheWorking(t *testing.T) {
	cache := newReplay()
	func() {
		defer func() { _ = recover() }()
		cache.View(func(*kube.Snapshot) { panic("a bug in a diagnosis") })
	}()
	cache.Apply(watch.Added, node("n1", "True"))
	if s := cache.Snapshot(); s.Node("n1") == nil || len(s.WritesAfter(0)) != 1 {
		t.Errorf("after a panic there are the nodes %v and the writes %v", names(s.Nodes()), s.WritesAfter(0))
	}
}

func TestASnapshotGivesNoWriteWhoseResultItLacks(t *testing.T) {
	cache := newReplay()
	cache.Apply(watch.Added, node("n1", "True"))
	early := cache.Snapshot()
	cache.now = cache.now.Add(time.Millisecond)
	cache.Apply(watch.Added, node("n2", "True"))

	first := early.WritesAfter(0)
	if len(first) != 1 || first[0].Object.Name != "n1" {
		t.Fatalf("the early snapshot gives %+v, want the write to n1", first)
	}
	if next := cache.Snapshot().WritesAfter(first[0].Seq); len(next) != 1 || next[0].Object.Name != "n2" || cache.Journal().Dropped() != 0 {
		t.Errorf("the next gives %+v, want the write to n2", next)
	}
}

func TestASnapshotAndAWriteCopyLittleOfALargeCluster(t *testing.T) {
	const pods = 20_000
	cache := newReplay()
	// One namespace, one owner and all unready: the largest lists that there can be.
	pod := runningPod("shop", "", "")
	pod.ObjectMeta, pod.Status.Conditions = ownedBy(pod.ObjectMeta, "Job", "batch"), nil
	for i := range pods {
		pod.Name, pod.Spec.NodeName = strconv.Itoa(i), nodeName(i/30)
		cache.Seed(pod)
	}
	const runs = 20
	bytes := allocated(func() {
		for range runs {
			pod.Generation++
			cache.Snapshot()
			cache.Apply(watch.Modified, pod)
		}
	})
	if onePointerEach := uint64(8 * pods); bytes/runs > onePointerEach/2 {
		t.Errorf("a snapshot and a write took %d bytes; a copy of one list of all pods takes %d", bytes/runs, onePointerEach)
	}
}
