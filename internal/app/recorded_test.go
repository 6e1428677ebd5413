package app_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"k8sdiag/internal/demo/recording"
	"k8sdiag/internal/testenv/apistandin"
	"k8sdiag/internal/testenv/lab"
)

// recordedFaults are those of the recording's faults.yaml. says is a pattern for the message in the channel.
var recordedFaults = []struct{ subject, cause, detail, says string }{
	{"billing/invoices", "crash", "missing-variable", "LEDGER_URL.*LEGDER_URL"},
	{"faults/start-error", "crash", "command-not-found", "/bin/htppd"},
	{"faults/post-start", "crash", "post-start-hook", "postStart"},
	{"faults/probe-kill", "probe-failing", "probe-path", "404"},
	{"faults/oom", "oom-killed", "memory-limit", "32Mi"},
	{"faults/no-image", "image-pull", "image-not-found", "server:2"},
}

func TestRecordedFaultsArePostedOnceWithTheirCause(t *testing.T) {
	t.Parallel()
	faults, err := recording.Faults()
	if err != nil {
		t.Fatal(err)
	}
	// An alert reaches #ops only if its labels have the true cause.
	settings := "routes:\n"
	for _, f := range recordedFaults {
		settings += fmt.Sprintf("- {match: [cause=%s, detail=%s], channel: '#ops'}\n", f.cause, f.detail)
	}
	for name, restartEvery := range map[string]int{"one process": 1000, "restarts": 50} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				w, seconds := replayOnServer(t, settings, faults), 0
				for ; time.Now().Before(faults.End()); seconds++ {
					if seconds%restartEvery == 0 {
						w.start()
					}
					w.pass(time.Second)
					w.channel(alerts)
					for _, m := range lab.Matching(w.slack.AllMessages(), "Resolved|Back again") {
						t.Fatalf("after %ds, while every fault lasts: %s", seconds, m.PlainText())
					}
					for _, f := range recordedFaults {
						if posts := lab.Matching(w.slack.Messages("ops"), f.subject); len(posts) > 0 {
							w.expect(fmt.Sprintf("#ops after %ds", seconds), posts, []string{f.says})
						}
					}
				}
				for _, f := range recordedFaults {
					w.thread(w.expect("#ops", lab.Matching(w.slack.Messages("ops"), f.subject), []string{f.says})[0])
				}
				if posts := w.slack.Messages("ops"); len(posts) != len(recordedFaults) {
					t.Errorf("%d faults brought %d messages", len(recordedFaults), len(posts))
				}
			})
		})
	}
}

// replayOnServer makes a world whose API server plays a recording by the bubble's clock, logs included.
func replayOnServer(t *testing.T, settings string, r recording.Recording) *world {
	time.Sleep(time.Until(r.Steps[0].At))
	w := prepare(t, settings, "prod")
	w.clock.Store(nil)
	w.server, w.watchLog = apistandin.Start(t, apistandin.Options{}), w.log

	type request struct {
		pod      string
		previous bool
	}
	var mu sync.Mutex
	answers := map[request]*recording.Log{}
	w.onLog(func(out http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		answer := cmp.Or(answers[request{path.Base(strings.TrimSuffix(r.URL.Path, "/log")), r.URL.Query().Has("previous")}], &recording.Log{Status: http.StatusNotFound})
		out.WriteHeader(answer.Status)
		_, _ = io.WriteString(out, answer.Text) // the bot notices
	})

	var playing sync.WaitGroup
	t.Cleanup(playing.Wait)
	playing.Go(func() {
		for _, step := range r.Steps {
			time.Sleep(time.Until(step.At))
			switch {
			case step.Log != nil:
				mu.Lock()
				answers[request{step.Log.Pod, step.Log.Previous}] = step.Log
				mu.Unlock()
			case step.Type == watch.Deleted:
				w.server.Delete(step.Object.(object))
			default:
				w.server.Put(step.Object.(object))
			}
		}
	})
	return w
}
