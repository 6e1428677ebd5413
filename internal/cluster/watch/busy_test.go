package watch_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"k8sdiag/internal/testenv/apistandin"
	"k8sdiag/kube"
)

func TestRetryAfterIsHonoured(t *testing.T) {
	const pause = 40 * time.Second
	status := func(code int) string {
		return fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d}`, code)
	}
	for name, c := range map[string]struct {
		path, body string
		code       int
		asDate     bool
	}{
		"as text":              {"/api/v1/services", "Too many requests", 429, false},
		"beside a Status":      {"/api/v1/services", status(429), 429, false},
		"with 503":             {"/api/v1/services", status(503), 503, false},
		"as a date":            {"/api/v1/services", "busy", 503, true},
		"for the version":      {"/version", status(429), 429, false},
		"when reconnecting":    {"/version", status(503), 503, false},
		"for the sign of life": {"/api/v1/nodes", status(429), 429, false},
	} {
		t.Run(name, func(t *testing.T) {
			onServer(t, func(t *testing.T, server *apistandin.Server) {
				var mu sync.Mutex
				start, refused := time.Now(), 0
				server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
					mu.Lock()
					defer mu.Unlock()
					if r.URL.Path != c.path || time.Since(start) >= pause || c.path == "/api/v1/nodes" && r.FormValue("fieldSelector") == "" {
						return false
					}
					refused++
					w.Header().Set("Content-Type", "application/json")
					if w.Header().Set("Retry-After", "40"); c.asDate {
						w.Header().Set("Retry-After", time.Now().Add(pause).UTC().Format(http.TimeFormat))
					}
					w.WriteHeader(c.code)
					fmt.Fprint(w, c.body)
					return true
				})
				f := follow(t, server, kube.CacheOptions{})
				pass(2 * pause)
				equal(t, "requests during the pause", 1, refused)
				f.expectGap(kube.KindService, "")
				equal(t, "streaming lists of pods", 1, len(server.Requests("/pods?", "sendInitialEvents")))
			})
		})
	}
}

func TestStreamingResumesAfterAPassingFailure(t *testing.T) {
	for code, pause := range map[int]time.Duration{http.StatusInternalServerError: 0, http.StatusUnprocessableEntity: time.Hour} {
		onServer(t, func(t *testing.T, server *apistandin.Server) {
			server.Refuse(code, "sendInitialEvents")
			f := follow(t, server, kube.CacheOptions{})
			server.Intercept(nil)
			pass(pause + time.Second)
			server.Freeze()
			server.Put(pod("shop", "a"))
			server.Compact()
			server.Thaw()
			pass(time.Second)
			f.expectPods("a", "")
			equal(t, "streaming lists", 2, len(server.Requests("/pods?", "sendInitialEvents")))
			equal(t, "lists in pages", 1, len(server.Requests("/pods?", "limit=500")))
		})
	}
}
