package auditwebhook

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/cert"

	"k8sdiag/internal/config"
	"k8sdiag/internal/testenv/lab"
	"k8sdiag/kube"
)

func eventList(events int) string {
	items := make([]string, events)
	for i := range items {
		items[i] = fmt.Sprintf(`{"level":"Metadata","auditID":"%d","stage":"ResponseComplete","verb":"update","user":{"username":"agent"},`+
			`"objectRef":{"resource":"nodes","name":"n1","apiVersion":"v1"},"responseStatus":{"code":200},"stageTimestamp":"2046-03-05T06:00:00.000000Z"}`, i)
	}
	return `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","items":[` + strings.Join(items, ",") + "]}"
}

// receiver records what a webhook hands on, as "cluster:events", and what it refuses.
type receiver struct {
	mu  sync.Mutex
	got []string
}

func (r *receiver) note(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.got = append(r.got, what)
}

func (r *receiver) take() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	got := strings.Join(r.got, " ")
	r.got = nil
	return got
}

func (r *receiver) options(t *testing.T, clusters ...string) Options {
	o := Options{
		Audit: config.Audit{Listen: "127.0.0.1:0", MaxBodyBytes: 200_000}, Token: config.NewSecret("token"), Clusters: clusters,
		Deliver: func(cluster string, events []kube.AuditEvent) { r.note(fmt.Sprint(cluster, ":", len(events))) },
		Refused: r.note, Log: slog.New(slog.DiscardHandler),
	}
	o.CertFile, o.KeyFile, o.ClientCAFile = lab.ServingCertificate(t)
	return o
}

func listen(t *testing.T, o Options) *Server {
	t.Helper()
	s, err := Listen(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.listener.Close() })
	return s
}

func send(s *Server, method, path, authorization string, body io.Reader) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, path, body), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	s.ServeHTTP(response, request)
	return response
}

func TestRequests(t *testing.T) {
	var r receiver
	s := listen(t, r.options(t, "prod", "test"))
	for name, c := range map[string]struct {
		method, path, authorization, body string
		chunked                           bool
		status                            int
		want                              string
	}{
		"a batch":               {path: "/audit/test/", authorization: "bearer token", body: eventList(2), status: 200, want: "test:2"},
		"a long batch in parts": {body: eventList(500), status: 200, want: "prod:437 prod:63"},
		"a wrong token":         {authorization: "Bearer guess", body: eventList(1), status: 401, want: Unauthorized},
		"another scheme":        {authorization: "Basic token", body: eventList(1), status: 401, want: Unauthorized},
		"no cluster named":      {path: "/audit", body: eventList(1), status: 404, want: Misdirected},
		"an unknown cluster":    {path: "/audit/dev", body: eventList(1), status: 404, want: Misdirected},
		"not a post":            {method: "GET", status: 405, want: Misdirected},
		"too large":             {body: eventList(1000), status: 413, want: TooLarge},
		"too large, in chunks":  {body: strings.Replace(eventList(1), "]}", strings.Repeat(" ", 200_000)+"]}", 1), chunked: true, status: 413, want: "prod:1 " + TooLarge},
		"cut off":               {body: strings.TrimSuffix(eventList(3), `Z"}]}`), status: 400, want: "prod:2 " + Malformed},
	} {
		var body io.Reader = strings.NewReader(c.body)
		if c.chunked {
			body = io.MultiReader(body) // which hides the length
		}
		status := send(s, cmp.Or(c.method, "POST"), cmp.Or(c.path, "/audit/prod"), cmp.Or(c.authorization, "Bearer token"), body).Code
		if got := r.take(); status != c.status || got != c.want {
			t.Errorf("%s: status %d and %q, want %d and %q", name, status, got, c.status, c.want)
		}
	}
}

func TestABusyWebhookAsksForARetry(t *testing.T) {
	var r receiver
	o := r.options(t, "prod")
	synctest.Test(t, func(t *testing.T) {
		s := listen(t, o)
		stalled, sender := io.Pipe()
		for range maxInFlight {
			go send(s, "POST", "/audit", "Bearer token", stalled)
		}
		synctest.Wait()
		post := func() *httptest.ResponseRecorder {
			return send(s, "POST", "/audit", "Bearer token", strings.NewReader(eventList(1)))
		}
		if response, got := post(), r.take(); response.Code != 429 || response.Header().Get("Retry-After") != "1" || got != Busy {
			t.Errorf("while busy: status %d, headers %v, %q", response.Code, response.Header(), got)
		}
		sender.Close()
		synctest.Wait()
		if status := post().Code; status != 200 {
			t.Errorf("afterwards: status %d", status)
		}
	})
}

func TestAClientCertificateAdmitsOverTLS(t *testing.T) {
	var r receiver
	o := r.options(t, "prod")
	o.Token = config.Secret{}
	s := listen(t, o)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- s.Serve(ctx) }()

	roots, err := cert.NewPool(o.ClientCAFile)
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	for want, certificates := range map[string][]tls.Certificate{"prod:1": {pair}, Unauthorized: nil} {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: certificates}}}
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+s.Addr().String()+"/audit", strings.NewReader(eventList(1)))
		request.Header.Set("Authorization", "Bearer ") // an unset token must not equal an empty one
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if got := r.take(); got != want {
			t.Errorf("with %d certificates: %q, want %q", len(certificates), got, want)
		}
	}
	stop()
	if err := <-served; err != nil {
		t.Error(err)
	}
}

func TestARenewedCertificateIsServedOnceBothFilesMatch(t *testing.T) {
	var r receiver
	o, renewed := r.options(t, "prod"), r.options(t, "prod")
	synctest.Test(t, func(t *testing.T) {
		s := listen(t, o)
		first, _ := s.keyPair(nil)
		for i, files := range [][2]string{{renewed.CertFile, o.CertFile}, {renewed.KeyFile, o.KeyFile}} {
			if err := os.Rename(files[0], files[1]); err != nil {
				t.Fatal(err)
			}
			time.Sleep(certificateAge)
			served, err := s.keyPair(nil)
			if err != nil || slices.Equal(served.Certificate[0], first.Certificate[0]) != (i == 0) {
				t.Errorf("with %d of the 2 files renewed, the wrong certificate is served (%v)", i+1, err)
			}
		}
	})
}

func TestBadOptionsNameTheirKey(t *testing.T) {
	var r receiver
	taken := listen(t, r.options(t, "prod")).Addr().String()
	for want, spoil := range map[string]func(*Options){
		"would admit nobody":         func(o *Options) { o.Token, o.ClientCAFile = config.Secret{}, "" },
		"reading audit.certFile":     func(o *Options) { o.KeyFile += ".missing" },
		"reading audit.clientCAFile": func(o *Options) { o.ClientCAFile = o.KeyFile },
		"audit.listen":               func(o *Options) { o.Listen = taken },
	} {
		o := r.options(t, "prod")
		spoil(&o)
		if _, err := Listen(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
