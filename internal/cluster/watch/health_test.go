package watch_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"k8sdiag/internal/testenv/apistandin"
	"k8sdiag/kube"
)

func (f *followed) expectUnreachable(want string) {
	f.t.Helper()
	synctest.Wait()
	got := ""
	if since, err := f.Unreachable(); err != nil {
		got = fmt.Sprintf("since %s: %v", since.UTC().Format("04:05"), err)
	}
	equal(f.t, "unreachable", want, got)
}

func TestAFrozenServerMakesTheDataStale(t *testing.T) {
	onServer(t, func(t *testing.T, server *apistandin.Server) {
		server.Put(pod("shop", "a"), pod("shop", "b"))
		f := follow(t, server, kube.CacheOptions{})
		pass(7 * time.Second)
		server.Freeze()
		server.Delete(pod("shop", "a"))
		pass(12 * time.Second)
		f.expectUnreachable("")
		pass(time.Second)
		const why = "reaching the API server at 127.0.0.1:1: no answer for 10s"
		f.expectUnreachable("since 00:05: " + why)
		f.expectGap(kube.KindService, "Services were last current at 2000-01-01 00:00:05 UTC: "+why)
		pass(time.Hour)
		f.expectPods("a b", "")

		server.Thaw()
		pass(10 * time.Second)
		f.expectUnreachable("")
		f.expectGap(kube.KindPod, "")
		f.expectPods("b", "a")
		equal(t, "log lines", []int{1, 1, 2}, []int{f.logged("cannot follow the cluster"), f.logged("answers again"), f.logged("\n")})
	})
}

func TestOneDeadWatchIsStaleFromWhenItFellSilent(t *testing.T) {
	onServer(t, func(t *testing.T, server *apistandin.Server) {
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			dead := r.URL.Path == "/api/v1/services" && r.FormValue("watch") != "" && r.FormValue("sendInitialEvents") == ""
			if dead {
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			}
			return dead
		})
		f := follow(t, server, kube.CacheOptions{})
		for start := time.Now(); f.gap(kube.KindService) == ""; pass(time.Second) {
			if time.Since(start) > 70*time.Second {
				t.Fatal("the dead watch was not noticed")
			}
		}
		if gap := f.gap(kube.KindService); !strings.HasPrefix(gap, "Services were last current at 2000-01-01 00:00:00 UTC: the watch broke: no answer for ") {
			t.Errorf("the gap is %q", gap)
		}
		f.expectGap(kube.KindPod, "")
	})
}

func TestRightsThatComeAndGo(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *apistandin.Server, _ apistandin.Options) {
		server.Put(pod("shop", "a"))
		server.Refuse(http.StatusForbidden, "/services", "/nodes", "/version")
		f := follow(t, server, kube.CacheOptions{})
		equal(t, "synced", true, f.synced())
		f.expectGap(kube.KindService, "Services could not be read: forbidden")
		pass(time.Minute)
		f.expectUnreachable("")
		equal(t, "warnings", 1, f.logged(`will say so" kind=services`))

		server.Intercept(nil)
		pass(20 * time.Second)
		f.expectGap(kube.KindService, "")
		equal(t, "notes", 1, f.logged(`following a kind again" kind=services`))

		pass(10 * time.Second)
		server.Refuse(http.StatusForbidden, "/pods", "/nodes")
		pass(8 * time.Second) // the ping notices, long before the watches are renewed
		if _, err := f.Unreachable(); !apierrors.IsForbidden(err) || !strings.HasSuffix(f.gap(kube.KindPod), ": forbidden") {
			t.Errorf("without the right to pods, the error is %v and the gap %q", err, f.gap(kube.KindPod))
		}
		f.expectGap(kube.KindService, "")
		f.expectPods("a", "")
	})
}

func TestOneForbiddenNamespaceMakesItsKindStale(t *testing.T) {
	onServer(t, func(t *testing.T, server *apistandin.Server) {
		server.Put(pod("shop", "a"), pod("ops", "b"))
		server.Refuse(http.StatusForbidden, "/ops/")
		f := follow(t, server, kube.CacheOptions{Namespaces: []string{"shop", "ops"}})
		f.expectPods("a", "")
		f.expectGap(kube.KindPod, "Pods were last current at 2000-01-01 00:00:00 UTC: forbidden")
		f.expectUnreachable("")
		equal(t, "lists after a forbidden stream", 0, len(server.Requests("/ops/", "limit=500")))
	})
}

func TestTheFirstSyncWaitsForABusyServerButNotForABrokenKind(t *testing.T) {
	for code, want := range map[int]bool{http.StatusTooManyRequests: false, http.StatusInternalServerError: true, http.StatusNotFound: true} {
		onServer(t, func(t *testing.T, server *apistandin.Server) {
			server.Refuse(code, "/services")
			f := follow(t, server, kube.CacheOptions{})
			equal(t, "synced at once", false, f.synced())
			pass(2 * time.Minute)
			equal(t, fmt.Sprint("synced after ", code), want, f.synced())
			if tries := len(server.Requests("/services")); tries > 30 {
				t.Errorf("%d requests in two minutes after %d", tries, code)
			}
			server.Intercept(nil)
			pass(20 * time.Second)
			f.expectGap(kube.KindService, "")
		})
	}
}

func TestWatchesThatEndAtOnceAreNotCurrent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := apistandin.Start(t, apistandin.Options{Old: true})
		server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			return r.URL.Path == "/api/v1/pods" && r.FormValue("watch") != ""
		})
		f := follow(t, server, kube.CacheOptions{})
		pass(time.Minute)
		f.expectUnreachable("since 00:00: the server ends each watch at once")
		equal(t, "lists", 1, len(server.Requests("/pods?", "limit=500")))
	})
}

func TestARestoreOfEtcdBringsARelist(t *testing.T) {
	onServer(t, func(t *testing.T, server *apistandin.Server) {
		server.Put(pod("shop", "a"), pod("shop", "b"), pod("shop", "c"))
		f := follow(t, server, kube.CacheOptions{})
		server.Undo(2)
		pass(6 * time.Second)
		f.expectPods("a", "b(missed) c(missed)")
		equal(t, "warnings", 1, f.logged("went back in time"))
	})
}

func TestAFailedPingIsNoOutageWhileObjectsArrive(t *testing.T) {
	onServer(t, func(t *testing.T, server *apistandin.Server) {
		f := follow(t, server, kube.CacheOptions{})
		var unanswered atomic.Int32
		server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			ping := strings.Contains(r.RequestURI, "k8sdiag-ping")
			if ping {
				unanswered.Add(1)
				<-r.Context().Done()
			}
			return ping
		})
		for range 20 {
			server.Put(pod("shop", "a"))
			pass(3 * time.Second)
			f.expectUnreachable("")
		}
		equal(t, "pings without an answer", 4, unanswered.Load())
	})
}

func TestAWatchThatIsSlowToRenewIsNotCurrent(t *testing.T) {
	onServer(t, func(t *testing.T, server *apistandin.Server) {
		f := follow(t, server, kube.CacheOptions{})
		server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, "/pods") {
				<-r.Context().Done()
			}
			return false
		})
		for renewals := len(server.Requests("/pods")); len(server.Requests("/pods")) == renewals; {
			pass(time.Second)
		}
		pass(6 * time.Second)
		if gap := f.gap(kube.KindPod); !strings.Contains(gap, "slow to renew") {
			t.Errorf("the gap is %q", gap)
		}
		server.Intercept(nil)
		pass(2 * time.Minute)
		f.expectGap(kube.KindPod, "")
	})
}
