package controllermetrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/kube"
)

// metricsPage has counters that are n times their first values. Older releases label a queue by name alone.
func metricsPage(n int) string {
	return fmt.Sprintf(`# TYPE controller_runtime_reconcile_total counter
controller_runtime_reconcile_total{controller="widget-controller",result="success"} %d
controller_runtime_reconcile_total{controller="widget-controller",result="error"} %d
controller_runtime_reconcile_total{controller="widget-controller",result="requeue"} %d
controller_runtime_reconcile_total{controller="widget-controller",result="requeue_after"} %d
controller_runtime_reconcile_total{controller="Gadget",result="success"} 1
workqueue_adds_total{name="widget-controller"} %d
workqueue_adds_total{name="no-controller"} 99
workqueue_retries_total{controller="widget-controller",name="queue"} %d
`, n, 2*n, 3*n, 4*n, 5*n, 6*n)
}

// serve returns the host and port of a controller's metrics.
func serve(t *testing.T) string {
	mux := http.NewServeMux()
	for path, page := range map[string]string{
		"/metrics": metricsPage(1), "/later": metricsPage(3), "/html": "<html>", "/other": "up 1\n",
		"/huge": strings.Repeat("#"+strings.Repeat("x", 1023)+"\n", maxPage/1024),
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
	}
	mux.HandleFunc("/guarded", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	mux.HandleFunc("/cut", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestCountersRiseBetweenTwoReadings(t *testing.T) {
	host := serve(t)
	first, err := Read(t.Context(), host)
	if err != nil {
		t.Fatal(err)
	}
	later, err := Read(t.Context(), "http://"+host+"/later/")
	if err != nil {
		t.Fatal(err)
	}
	got, err := later.Since(first, "widget-controller")
	want := &kube.ControllerCounters{Controller: "widget-controller", Reconciles: 20, Errors: 4, Requeues: 6, RequeuesAfter: 8, Adds: 10, Retries: 12}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	if _, err := first.Since(later, "widget-controller"); err == nil || !strings.Contains(err.Error(), "restarted") {
		t.Errorf("counters that fell: %v", err)
	}
}

func TestFindingTheController(t *testing.T) {
	two, one := Reading{"widget-controller": {}, "Gadget": {}}, Reading{"only": {}}
	for _, c := range []struct {
		reading    Reading
		name, want string
		kind       kube.Kind
	}{
		{two, "", "widget-controller", "Widget"}, {two, "gadget", "Gadget", "Widget"}, {two, "", "", "Pod"},
		{one, "", "only", "Widget"}, {one, "other", "", "Widget"},
	} {
		if got, err := c.reading.Controller(c.name, c.kind); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("Controller(%q, %s) = %q, %v; want %q", c.name, c.kind, got, err, c.want)
		}
	}
}

func TestErrorsNameTheCauseAndNoCredentials(t *testing.T) {
	host := serve(t)
	for path, want := range map[string]string{
		"/missing": "answered 404", "/guarded": "sends it no token", "/html": "not Prometheus text",
		"/other": "no controller_runtime_reconcile_total", "/huge": "limit of 16 MiB", "/cut": "EOF",
	} {
		_, err := Read(t.Context(), "http://ann:hunter2@"+host+path+"?token=hunter2")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %q", path, err, want)
		}
	}
	if _, err := Read(t.Context(), "ftp://"+host); err == nil || !strings.Contains(err.Error(), "--metrics needs a URL") {
		t.Errorf("another scheme: %v", err)
	}
}
