package watch_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	batchv1beta1 "k8s.io/api/batch/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/testenv/apistandin"
	"k8sdiag/kube"
)

func pod(namespace, name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.PodSpec{NodeName: "n1", Containers: []corev1.Container{{Name: "app", Image: "app"}}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning},
	}
}

func manyPods(n int) (pods []model.APIObject) {
	for i := range n {
		pods = append(pods, pod("shop", fmt.Sprint("web-", i)))
	}
	return pods
}

// followed is a running Cache of a stand-in.
type followed struct {
	*kube.Cache
	t *testing.T

	mu  sync.Mutex
	log bytes.Buffer
}

func follow(t *testing.T, server *apistandin.Server, o kube.CacheOptions) *followed {
	t.Helper()
	f := &followed{t: t}
	o.Log = slog.New(slog.NewTextHandler(f, nil))
	var err error
	if f.Cache, err = kube.NewCache(server.Config, o); err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { f.Run(t.Context()) })
	t.Cleanup(running.Wait)
	synctest.Wait()
	return f
}

func (f *followed) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *followed) logged(text string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Count(f.log.String(), text)
}

func (f *followed) synced() bool {
	select {
	case <-f.Synced():
		return true
	default:
		return false
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// expectPods takes the pods held, and those that left, with "(missed)" after one whose deletion was not seen.
func (f *followed) expectPods(held, departed string) {
	f.t.Helper()
	synctest.Wait()
	f.View(func(s *kube.Snapshot) {
		var names, left []string
		for p := range s.Pods() {
			names = append(names, p.Name)
		}
		for _, d := range s.Departures(0) {
			left = append(left, d.Pod.Name+map[bool]string{true: "(missed)"}[d.Missed])
		}
		slices.Sort(left)
		equal(f.t, "pods held and departed", []string{held, departed}, []string{strings.Join(names, " "), strings.Join(left, " ")})
	})
}

func (f *followed) gap(kind kube.Kind) (gap string) {
	synctest.Wait()
	f.View(func(s *kube.Snapshot) { gap = s.Gap(kind) })
	return gap
}

func (f *followed) expectGap(kind kube.Kind, want string) {
	f.t.Helper()
	equal(f.t, "the gap of "+string(kind), want, f.gap(kind))
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func onEachServer(t *testing.T, test func(*testing.T, *apistandin.Server, apistandin.Options)) {
	for name, o := range map[string]apistandin.Options{"streaming": {}, "old etcd": {NoStreaming: true}, "1.17": {Old: true}, "JSON": {JSONOnly: true}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, apistandin.Start(t, o), o) })
		})
	}
}

func onServer(t *testing.T, test func(*testing.T, *apistandin.Server)) {
	synctest.Test(t, func(t *testing.T) { test(t, apistandin.Start(t, apistandin.Options{})) })
}

func TestCacheListsOnceAndThenWatches(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *apistandin.Server, o apistandin.Options) {
		nightly := metav1.ObjectMeta{Namespace: "shop", Name: "nightly"}
		server.Put(pod("shop", "a"), pod("shop", "b"))
		if o.Old {
			server.Put(&batchv1beta1.CronJob{ObjectMeta: nightly, Spec: batchv1beta1.CronJobSpec{Schedule: "@daily"}})
		} else {
			server.Put(&batchv1.CronJob{ObjectMeta: nightly, Spec: batchv1.CronJobSpec{Schedule: "@daily"}})
		}
		f := follow(t, server, kube.CacheOptions{})
		equal(t, "synced", true, f.synced())
		f.expectPods("a b", "")
		f.View(func(s *kube.Snapshot) {
			equal(t, "the schedule", "@daily", s.Workload(kube.Ref{Kind: kube.KindCronJob, Namespace: "shop", Name: "nightly"}).CronJob.Spec.Schedule)
			equal(t, "a new version", !o.Old, s.Version.AtLeast(1, 34))
		})
		f.expectGap(kube.KindResourceClaim, map[bool]string{true: "ResourceClaims could not be read: the server does not serve this kind"}[o.Old])

		server.Delete(pod("shop", "a"))
		f.expectPods("b", "a")
		for range 11 * 6 {
			pass(10 * time.Second)
			f.expectGap(kube.KindPod, "")
		}
		server.Put(pod("shop", "c"))
		f.expectPods("b c", "a")

		streams, lists := len(server.Requests("/pods?", "sendInitialEvents")), len(server.Requests("/pods?", "limit=500", "resourceVersion=0"))
		equal(t, "streaming lists", map[bool]int{false: 1}[o.Old], streams)
		equal(t, "plain lists", map[bool]int{true: 1}[o.Old || o.NoStreaming], lists)
		if renewals := len(server.Requests("/pods?", "watch=true")); renewals < 11 || renewals > 18 {
			t.Errorf("%d watches in 11 minutes, want one every 40 to 60 s", renewals)
		}
		equal(t, "requests other than GET", len(server.Requests()), len(server.Requests("GET /")))
		equal(t, "requests for Secrets", 0, len(server.Requests("secrets")))
		equal(t, "log lines", 0, f.logged("\n"))
	})
}

func TestARelistAfterGoneFindsWhatVanished(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *apistandin.Server, o apistandin.Options) {
		server.Put(pod("shop", "stays"), pod("shop", "goes"), pod("shop", "replaced"), pod("ops", "other"))
		f := follow(t, server, kube.CacheOptions{Namespaces: []string{"shop", "ops"}})
		server.Freeze()
		successor := pod("shop", "replaced")
		successor.UID = types.UID("second")
		server.Delete(pod("shop", "goes"))
		server.Put(successor, pod("shop", "new"), pod("unwatched", "x"))
		server.Compact()
		server.Thaw()
		f.expectGap(kube.KindPod, "Pods were last current at 2000-01-01 00:00:00 UTC: gone")
		pass(time.Second)
		f.expectGap(kube.KindPod, "")
		f.expectPods("other new replaced stays", "goes(missed) replaced(missed)")
		if o.Old || o.NoStreaming {
			equal(t, "lists that may lag", 1, len(server.Requests("shop/pods?", "resourceVersion=0")))
		}
		if o.NoStreaming {
			equal(t, "tries at streaming", 1, len(server.Requests("shop/pods?", "sendInitialEvents")))
		}
	})
}

func TestARelistInPagesRemovesNothingUntilItIsWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := apistandin.Start(t, apistandin.Options{Old: true})
		server.Put(manyPods(600)...)
		f := follow(t, server, kube.CacheOptions{})
		held := func() (n int) {
			f.View(func(s *kube.Snapshot) { n = len(s.PodsOn("n1")) })
			return n
		}
		server.Freeze()
		server.Delete(pod("shop", "web-0"))
		server.Compact()
		server.Refuse(http.StatusInternalServerError, "continue=")
		server.Thaw()
		pass(2 * time.Second)
		f.expectGap(kube.KindPod, "Pods were last current at 2000-01-01 00:00:00 UTC: internal server error")
		equal(t, "pods held while the second page fails", 600, held())
		server.Intercept(nil)
		pass(10 * time.Second)
		f.expectGap(kube.KindPod, "")
		equal(t, "pods held", 599, held())
	})
}

func TestABrokenWatchIsResumedAndNotRelisted(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *apistandin.Server, _ apistandin.Options) {
		server.Put(pod("shop", "a"), pod("shop", "b"))
		f := follow(t, server, kube.CacheOptions{})
		server.BreakWatches()
		server.Delete(pod("shop", "a"))
		f.expectGap(kube.KindPod, "Pods were last current at 2000-01-01 00:00:00 UTC: the watch broke: unexpected EOF")
		pass(500 * time.Millisecond)
		f.expectPods("b", "a")
		if f.gap(kube.KindPod) == "" {
			t.Error("a resumed watch counts as current before it has had time to catch up")
		}
		pass(time.Second)
		f.expectGap(kube.KindPod, "")
	})
}

func TestAStreamingListThatFailsGivesWayToAPlainOne(t *testing.T) {
	const added = `{"type":"ADDED","object":{"metadata":{"namespace":"shop","name":"stale"}}}`
	for name, reply := range map[string]string{
		"it ends early":          added,
		"a proxy holds it back":  "",
		"it goes on to changes":  added + strings.Replace(added, "ADDED", "MODIFIED", 1) + strings.Replace(added, "stale", "late", 1),
		"it reports an error":    `{"type":"ERROR","object":{"code":500,"message":"etcd is too old"}}`,
		"an object is malformed": `{"type":"ADDED","object":{"spec":7}}`,
	} {
		t.Run(name, func(t *testing.T) {
			onServer(t, func(t *testing.T, server *apistandin.Server) {
				server.Put(pod("shop", "a"))
				server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
					streaming := r.URL.Path == "/api/v1/pods" && r.FormValue("sendInitialEvents") != ""
					if streaming && reply == "" {
						<-r.Context().Done()
					} else if streaming {
						fmt.Fprint(w, reply)
					}
					return streaming
				})
				f := follow(t, server, kube.CacheOptions{})
				equal(t, "synced at once", reply != "", f.synced())
				pass(30 * time.Second)
				f.expectPods("a", "")
				f.expectGap(kube.KindPod, "")
			})
		})
	}
}

func TestWritesToOtherKindsAreJournalled(t *testing.T) {
	onServer(t, func(t *testing.T, server *apistandin.Server) {
		settings := func(name, tier string) *corev1.ConfigMap {
			return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{"tier": tier}}}
		}
		server.Put(settings("old", "1"))
		server.Refuse(http.StatusServiceUnavailable, "/apis/example.com")
		f := follow(t, server, kube.CacheOptions{Also: []string{"CM.v1", "nodes", "gadgets.elsewhere.io", "widgets.example.com"}})
		server.Put(settings("old", "2"), settings("new", "1"))
		server.Delete(settings("new", "1"))
		synctest.Wait()
		server.Freeze()
		server.Delete(settings("old", "2"))
		server.Compact()
		server.Thaw()
		pass(time.Minute)
		for name, want := range map[string][]string{"old": {"update", "delete"}, "new": {"create", "delete"}} {
			var verbs []string
			for _, w := range f.Journal().Writes(kube.Ref{Kind: "ConfigMap", Namespace: "shop", Name: name}) {
				verbs = append(verbs, w.Verb)
			}
			equal(t, "the writes to "+name, want, verbs)
		}
		equal(t, "synced", true, f.synced())
		equal(t, "warnings of an unknown kind", 1, f.logged(`kind=gadgets.elsewhere.io error="the server does not serve this kind"`))
		equal(t, "warnings of a broken group", 1, f.logged(`kind=widgets.example.com error="looking in example.com/v1: `))
	})
}

func TestSecretsAndBadNamespacesAreRefused(t *testing.T) {
	onServer(t, func(t *testing.T, server *apistandin.Server) {
		for want, o := range map[string]kube.CacheOptions{
			`cannot watch "Secrets.v1": k8sdiag never reads Secrets`:                                    {Also: []string{"Secrets.v1"}},
			`"shop/secrets" is not the name of a namespace: use lower-case letters, digits and hyphens`: {Namespaces: []string{"shop/secrets"}},
		} {
			_, err := kube.NewCache(server.Config, o)
			equal(t, "the error", want, fmt.Sprint(err))
		}
	})
}
