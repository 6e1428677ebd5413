package watch_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"k8sdiag/internal/testenv/apistandin"
	"k8sdiag/kube"
)

func TestFetchReadsPagesAndSaysWhatItCouldNot(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *apistandin.Server, _ apistandin.Options) {
		server.Put(manyPods(501)...)
		server.Refuse(http.StatusForbidden, "/services")
		s, err := kube.Fetch(t.Context(), server.Config, kube.FetchOptions{Cluster: "prod"})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "pods and pages", []int{501, 2}, []int{len(s.PodsOn("n1")), len(server.Requests("/pods?"))})
		equal(t, "gaps", []string{"", "Services could not be read: forbidden"}, []string{s.Gap(kube.KindPod), s.Gap(kube.KindService)})
	})
}

func TestFetchWaitsForABusyServer(t *testing.T) {
	onServer(t, func(t *testing.T, server *apistandin.Server) {
		server.Put(pod("shop", "a"))
		server.Refuse(http.StatusTooManyRequests, "/")
		time.AfterFunc(5*time.Second, func() { server.Refuse(http.StatusTooManyRequests, "/csinodes") })
		s, err := kube.Fetch(t.Context(), server.Config, kube.FetchOptions{})
		if err != nil || s.Pod("shop", "a") == nil || s.Gap(kube.KindCSINode) != "CSINodes could not be read: too many requests" {
			t.Errorf("got %v, %v", s, err)
		}
	})
}

func TestWhyFetchFails(t *testing.T) {
	list, _ := (&corev1.PodList{Items: []corev1.Pod{*pod("shop", "a")}}).Marshal()
	envelope := "k8s\x00\x12" + string([]byte{byte(len(list))})
	pods := func(code int, body string) func(*apistandin.Server) {
		return func(server *apistandin.Server) {
			server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path == "/api/v1/pods" {
					w.WriteHeader(code)
					fmt.Fprint(w, body)
				}
				return r.URL.Path == "/api/v1/pods"
			})
		}
	}
	for _, tc := range []struct {
		prepare func(*apistandin.Server)
		want    string
	}{
		{(*apistandin.Server).Freeze, "reaching the API server at 127.0.0.1:1: no answer for 10s"},
		{func(s *apistandin.Server) { s.Freeze(); s.Config.Timeout = 2 * time.Second }, "reaching the API server at 127.0.0.1:1: no answer for 2s"},
		{func(s *apistandin.Server) { s.Refuse(http.StatusUnauthorized, "/") }, "the API server rejects the credentials: Unauthorized"},
		{func(s *apistandin.Server) { s.Refuse(http.StatusForbidden, "/") }, "listing pods: forbidden"},
		{func(s *apistandin.Server) { s.Config.Host, s.Config.CAData = "https://127.0.0.1:1", []byte("junk") }, "preparing the connection to the API server: "},
		{pods(http.StatusBadGateway, "<html>proxy</html>"), "listing pods: the API server answered 502 Bad Gateway"},
		{pods(http.StatusOK, "<html>login</html>"), "listing pods: the API server's reply is not a list"},
		{pods(http.StatusOK, ""), "listing pods: unexpected EOF"},
		{pods(http.StatusOK, `{"items":[{"spec":{"nodeName":["hunter2"]}}]}`), `listing pods: Pod: the value of "spec.nodeName" is not a valid string`},
		{pods(http.StatusOK, envelope+string(list[:len(list)-5])), "listing pods: unexpected EOF"},
		{pods(http.StatusOK, envelope), "listing pods: unexpected EOF"},
		{pods(http.StatusOK, "k8s\x00\x08\x01"), "listing pods: the API server's reply is not valid protobuf"},
		{pods(http.StatusOK, envelope+"\x12\xff\xff\xff\x7f"), "listing pods: one object is larger than the limit of 16 MiB"},
	} {
		onServer(t, func(t *testing.T, server *apistandin.Server) {
			tc.prepare(server)
			if _, err := kube.Fetch(t.Context(), server.Config, kube.FetchOptions{}); err == nil || !strings.HasPrefix(err.Error(), tc.want) {
				t.Errorf("got %v, want %s", err, tc.want)
			}
		})
	}
}

func TestCheckAccessTriesBothListAndWatch(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *apistandin.Server, o apistandin.Options) {
		server.Refuse(http.StatusForbidden, "/services", "/events?resourceVersion")
		var failed []string
		for _, a := range kube.CheckAccess(t.Context(), server.Config, []string{"shop"}) {
			if a.Forbidden && apierrors.IsForbidden(a.Err) {
				failed = append(failed, a.Namespace+"/"+a.Resource)
			} else if a.Err != nil || a.Unserved != (o.Old && a.Kind == kube.KindResourceClaim) {
				t.Errorf("got %+v", a)
			}
		}
		equal(t, "forbidden", []string{"shop/events", "shop/services"}, failed)

		server.Freeze()
		start := time.Now()
		first := kube.CheckAccess(t.Context(), server.Config, nil)[0]
		equal(t, "a frozen server", "pods: reaching the API server at 127.0.0.1:1: no answer for 10s after 10s", fmt.Sprintf("%s: %v after %v", first.Resource, first.Err, time.Since(start)))
	})
}

func TestPreviousLogs(t *testing.T) {
	onServer(t, func(t *testing.T, server *apistandin.Server) {
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			asked := r.RequestURI == "/api/v1/namespaces/shop/pods/a/log?container=app&previous=true&tailLines=20"
			if asked {
				fmt.Fprint(w, "one\r\ntw\xff\n", "a ", strings.Repeat("x", 100_000), " end")
			}
			return asked
		})
		f := follow(t, server, kube.CacheOptions{})
		lines, err := f.PreviousLogs(t.Context(), "shop", "a", "app", 20)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "lines", []string{"one", "tw\ufffd", "a … end"}, lines)
		for name, want := range map[string]string{"b": "reading the log of shop/b: not found", "../secrets/a": `"shop/../secrets/a" is not the name of a pod`} {
			_, err := f.PreviousLogs(t.Context(), "shop", name, "app", 20)
			equal(t, "the error", want, fmt.Sprint(err))
		}
	})
}

// slowLogin sits where an exec plugin does, and like one holds up all requests whatever their contexts say.
type slowLogin struct {
	next    http.RoundTripper
	turn    chan struct{}
	expires time.Time
}

const loginTime, loginLasts = 2 * time.Minute, 5 * time.Minute

func (l *slowLogin) Login() error { return nil }

func (l *slowLogin) WrapTransport(next http.RoundTripper) http.RoundTripper {
	l.next = next
	return l
}

func (l *slowLogin) RoundTrip(r *http.Request) (*http.Response, error) {
	l.turn <- struct{}{}
	if time.Now().After(l.expires) {
		time.Sleep(loginTime)
		l.expires = time.Now().Add(loginLasts)
	}
	<-l.turn
	return l.next.RoundTrip(r)
}

var errRegistering = rest.RegisterAuthProviderPlugin("slow", func(string, map[string]string, rest.AuthProviderConfigPersister) (rest.AuthProvider, error) {
	return &slowLogin{turn: make(chan struct{}, 1)}, nil
})

func TestNoTimeoutCutsOffASlowLogin(t *testing.T) {
	onServer(t, func(t *testing.T, server *apistandin.Server) {
		server.Put(pod("shop", "a"))
		server.Config.AuthProvider, server.Config.Timeout = &clientcmdapi.AuthProviderConfig{Name: "slow"}, time.Second
		ctx := t.Context()
		_, fetchErr := kube.Fetch(ctx, server.Config, kube.FetchOptions{})
		_, observeErr := kube.Observe(ctx, server.Config, kube.ObserveOptions{Target: "pod/a", For: time.Second})
		equal(t, "errors", []error{nil, nil, nil, nil}, []error{errRegistering, fetchErr, observeErr, kube.CheckAccess(ctx, server.Config, nil)[0].Err})

		f := follow(t, server, kube.CacheOptions{})
		pass(loginTime)
		equal(t, "synced", true, f.synced())
		pass(loginLasts + loginTime/2)
		if !strings.HasSuffix(f.gap(kube.KindPod), "the watch is slow to renew") {
			t.Errorf("during the next login, the gap is %q", f.gap(kube.KindPod))
		}
		pass(loginTime)
		f.expectGap(kube.KindPod, "")
		f.expectUnreachable("")
		equal(t, "log lines", 0, f.logged("\n"))
	})
}
