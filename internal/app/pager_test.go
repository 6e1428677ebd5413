package app_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8sdiag/internal/notify/alertmanager"
)

// pager stands in for Alertmanager inside a bubble, where no other process can. e2e/ has the real one.
type pager struct {
	w   *world
	url string

	mu sync.Mutex
	// status, if set, answers every call. While hangs is set, none is answered.
	status int
	hangs  bool
	// behind is how much its clock lags.
	behind time.Duration
	alerts map[string]alertmanager.Alert
	// firing has the alerts that somebody was paged for, and history every start and end of one.
	firing  map[string]bool
	history []string
}

// withPagers runs a timeline on a started bot with two Alertmanagers. Settings may go on with indented keys of alertmanager.
func withPagers(t *testing.T, settings string, timeline func(w *world, first, second *pager)) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "", "prod")
		first, second := w.startPager(), w.startPager()
		w.settings = fmt.Sprintf("alertmanager:\n  urls: [%s, %s]\n%s\n", first.url, second.url, settings)
		w.start()
		timeline(w, first, second)
	})
}

func (w *world) startPager() *pager {
	listener := w.network.Listen()
	p := &pager{w: w, url: "http://" + listener.Addr().String(), alerts: map[string]alertmanager.Alert{}, firing: map[string]bool{}}
	server := &http.Server{Handler: p, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends through Close
	w.Cleanup(func() { server.Close() })
	return p
}

func (p *pager) set(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *pager) now() time.Time { return p.w.now().Add(-p.behind) }

func (p *pager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var alerts []alertmanager.Alert
	if err := json.NewDecoder(r.Body).Decode(&alerts); err != nil || r.URL.Path != "/api/v2/alerts" {
		p.w.Errorf("%s: %v", r.URL, err)
	}
	p.mu.Lock()
	if p.hangs {
		p.mu.Unlock()
		<-r.Context().Done()
		return
	}
	defer p.mu.Unlock()
	w.Header().Set("Date", p.now().UTC().Format(http.TimeFormat))
	if p.status != 0 {
		w.WriteHeader(p.status)
		return
	}
	p.notify()
	for _, a := range alerts {
		if a.EndsAt.Before(a.StartsAt) || slices.Contains(slices.Collect(maps.Values(a.Labels)), "") {
			p.w.Errorf("not a valid alert: %+v", a)
		}
		// An end in the future never shortens an alert.
		key := fmt.Sprint(a.Labels)
		if old := p.alerts[key]; a.EndsAt.After(p.now()) && old.EndsAt.After(a.EndsAt) {
			a.EndsAt = old.EndsAt
		}
		p.alerts[key] = a
	}
	p.notify()
}

func (p *pager) notify() {
	for _, key := range slices.Sorted(maps.Keys(p.alerts)) {
		if fires := p.alerts[key].EndsAt.After(p.now()); fires != p.firing[key] {
			p.firing[key] = fires
			p.history = append(p.history, map[bool]string{true: "fires ", false: "ends "}[fires]+key)
		}
	}
}

// saw checks every start and end of an alert so far, in any order.
func (p *pager) saw(patterns ...string) {
	p.w.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notify()
	left := slices.Clone(p.history)
	for _, pattern := range patterns {
		i := slices.IndexFunc(left, regexp.MustCompile(pattern).MatchString)
		if i < 0 {
			break
		}
		left = slices.Delete(left, i, i+1)
	}
	if len(left) > 0 || len(patterns) != len(p.history) {
		p.w.Fatalf("want %q, and Alertmanager saw:\n%s", patterns, strings.Join(p.history, "\n"))
	}
}

// only returns the one alert that fires.
func (p *pager) only() (alert alertmanager.Alert) {
	p.w.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	count := 0
	for _, a := range p.alerts {
		if a.EndsAt.After(p.now()) {
			alert, count = a, count+1
		}
	}
	if count != 1 {
		p.w.Fatalf("%d alerts fire:\n%s", count, strings.Join(p.history, "\n"))
	}
	return alert
}
