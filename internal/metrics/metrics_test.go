package metrics

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func scrape(s *Set) []string {
	w := httptest.NewRecorder()
	s.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return strings.Split(w.Body.String(), "\n")
}

// An alert on a series that is absent never fires.
func TestAFreshBotHasTheSeriesThatAlertsRead(t *testing.T) {
	lines := scrape(New())
	for _, want := range []string{
		"k8sdiag_leader 0", "k8sdiag_config_last_reload_successful 1", "k8sdiag_incidents_undelivered 0",
		"k8sdiag_store_errors_total 0", "k8sdiag_delivery_lag_seconds_count 0", "# TYPE go_goroutines gauge",
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("no line %q", want)
		}
	}
}

func TestEachBotCountsForItself(t *testing.T) {
	const series = `k8sdiag_signals_total{cluster="east",signal="eviction",verdict="alert"} 1`
	one, other := New(), New()
	one.Signals.WithLabelValues("east", "eviction", "alert").Inc()
	if !slices.Contains(scrape(one), series) || slices.Contains(scrape(other), series) {
		t.Errorf("want %s from one bot alone", series)
	}
}

func TestNamesListsAllThatIsServed(t *testing.T) {
	s := New()
	for _, line := range scrape(s) {
		if strings.HasPrefix(line, "# TYPE k8sdiag_") && !slices.Contains(s.Names(), strings.Fields(line)[2]) {
			t.Errorf("not listed: %s", line)
		}
	}
}
