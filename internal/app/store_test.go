package app_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8sdiag/internal/app"
	"k8sdiag/internal/testenv/faultystore"
)

func readiness(replica *app.App) string {
	recorder := httptest.NewRecorder()
	replica.Handler().ServeHTTP(recorder, httptest.NewRequest("GET", "/readyz", nil))
	return fmt.Sprint(recorder.Code, " ", recorder.Body)
}

func TestARestartIntoAStoreThatRefusesWritesStillAlerts(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "", "prod")
		s := faultystore.New(w.store)
		w.store = s
		w.start()
		w.says(w.slack.Ask("silence 1d workload=muted"), "Silenced by")
		w.broken("before")

		s.ReadOnly.Store(true)
		var log bytes.Buffer
		w.log = slog.New(slog.NewTextHandler(&log, nil))
		w.start()
		w.deploy("shop", "muted", 1, unschedulable)
		w.broken("during")
		w.says(readiness(w.bot), "200")

		s.ReadOnly.Store(false)
		w.pass(time.Minute)
		w.stop()
		for _, line := range []string{"the store fails", "the store works again", `"this replica leads"`} {
			if n := strings.Count(log.String(), line); n != 1 {
				t.Errorf("%s is logged %d times", line, n)
			}
		}
		if strings.Count(log.String(), "level=WARN") > 5 {
			t.Errorf("the log repeats itself:\n%.3000s", &log)
		}
		w.start()
		w.fix("during")
		w.pass(time.Minute)
		w.channel(alerts, `^\[warning.*shop/before`, "Resolved.*shop/during")
	})
}

func TestAFollowerThatCannotTakeOverIsNotReady(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "", "prod")
		s := faultystore.New(w.store)
		w.store = s
		w.start()
		follower, stopFollower := w.startReplica(s)
		defer stopFollower()
		w.pass(time.Minute)
		w.says(readiness(follower), "200")

		// While the leader lives, nothing is posted twice, and it keeps its place whenever the outage ends.
		for i := range 11 {
			s.ReadOnly.Store(true)
			w.pass(time.Duration(20+i) * time.Second)
			w.says(readiness(w.bot), "200")
			s.ReadOnly.Store(false)
			w.pass(3 * time.Second)
			w.says(metricsOf(follower), "k8sdiag_leader 0")
			w.says(readiness(follower), "200")
		}

		s.ReadOnly.Store(true)
		w.broken("web")
		w.stop()
		w.says(readiness(follower), "503 alerts may not be posted")
		s.ReadOnly.Store(false)
		w.pass(15 * time.Second)
		w.says(metricsOf(follower), "k8sdiag_leader 1")
		w.says(readiness(follower), "200")
	})
}

func TestDamagedBookkeepingDoesNotStopAlerts(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "", "prod")
		for bucket, key := range map[string]string{"leader": "claim", "quiet": "version", "book": "mark"} {
			w.must(w.store.Put(t.Context(), bucket, key, []byte{0, 0}, time.Time{}))
		}
		w.start()
		w.broken("web")
		w.says(w.slack.Ask("silence 1d workload=muted"), "Silenced by")
		w.says(w.metrics(), "k8sdiag_store_errors_total 0")
	})
}
