package app_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/state/store"
)

// The fixtures of a format that was released are never written again.
var recordFixtures = flag.Bool("record-fixtures", false, "write the fixtures of a new store format")

// fillStore leaves records of every kind.
func fillStore(t *testing.T, s store.Store) {
	w := prepare(t, "storm: {threads: 3}", "prod")
	w.store = s
	w.start()
	w.broken("closed")
	w.fix("closed")
	w.pass(time.Hour)
	w.chatter(20*time.Second, "n1")
	w.pass(20 * time.Second)
	w.slack.OpenForm(ann, w.slack.AwaitAlert("writes by agent"), "whitelist")
	w.slack.Submit(ann, map[string]string{"reason": "inventory"})
	w.chatter(10*time.Second, "n1")
	alert := w.broken("web")
	w.slack.Click(ann, alert, "acknowledge")
	w.slack.Click(bob, alert, "silence_1d")
	w.deploy("bank", "batch", 1, "n2")
	w.deploy("bank", "overflow", 1, unschedulable)
	w.evict("n2", "PreemptionByScheduler")
	w.pass(4 * time.Minute)
}

// checkFormat1Records checks that no field of a stored incident is lost in reading.
func checkFormat1Records(t *testing.T, s store.Store) {
	archive := incident.NewArchive(s)
	for _, bucket := range []string{"incidents", "history"} {
		records, err := s.List(t.Context(), bucket)
		if len(records) == 0 {
			t.Errorf("there are no records in %s (%v)", bucket, err)
		}
		for _, record := range records {
			in, err := archive.Get(t.Context(), record.Key)
			if err != nil {
				t.Fatal(err)
			}
			var stored struct{ Data json.RawMessage }
			again, _ := json.Marshal(in)
			if json.Unmarshal(record.Value, &stored) != nil || !within(stored.Data, again) {
				t.Errorf("part of this record is lost in reading:\n%s", record.Value)
			}
		}
	}
}

// checkFormat1Answers starts a bot on what fillStore left in format 1.
func checkFormat1Answers(t *testing.T, s store.Store) {
	w := prepare(t, "", "prod")
	w.store = s
	w.deploy("shop", "web", 3, unschedulable)
	w.clock.Store(new(dawn.Add(75 * time.Minute)))
	thread := must(incident.NewArchive(s).Get(t.Context(), "0baaefb0864c")).Thread.Message.Ref
	w.start()
	if !slices.ContainsFunc(w.slack.Calls("chat.update"), func(c slackstandin.Call) bool { return c.Args["ts"] == thread.TS }) {
		t.Errorf("the stored thread %v was not continued", thread)
	}
	w.says(w.slack.Ask("silences"), "workload=web", bob)
	w.says(w.slack.Ask("whitelist"), "inventory", "5 hits")
	// This workspace is new, so that edit found no message, and the silence holds back another.
	w.says(w.slack.Ask("why deploy/web"), "incident 0baaefb0864c", "not posted; muted by silence 2ece389b")
	w.says(w.slack.Ask("ack 0baaefb0864c"), ann, "already", "shop/web")
	w.says(w.slack.Ask("digest"), "5 incidents fired", "shop/closed", "bank/overflow")
	w.says(w.slack.Ask("evicted bank/batch-rs-0036"), "reempt")
	if len(w.slack.Alerts("shop/web")) > 0 {
		t.Error("a thread was posted again")
	}
}

// within reports whether every field of the JSON value part is in whole.
func within(part, whole json.RawMessage) bool {
	var fields, allFields map[string]json.RawMessage
	var items, allItems []json.RawMessage
	switch {
	case json.Unmarshal(part, &fields) == nil && json.Unmarshal(whole, &allFields) == nil:
		for name, value := range fields {
			if !within(value, allFields[name]) {
				return false
			}
		}
		return true
	case json.Unmarshal(part, &items) == nil && json.Unmarshal(whole, &allItems) == nil && len(items) == len(allItems):
		for i := range items {
			if !within(items[i], allItems[i]) {
				return false
			}
		}
		return true
	}
	return bytes.Equal(part, whole)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func saveFixture(t *testing.T, name string, data []byte) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(w.Write(data))
	w.Close()
	if err := os.WriteFile(filepath.Join("testdata", name), zipped.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
}

func fixture(name string) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(filepath.Join("testdata", name))))))))
}

func TestAnEmbeddedStoreOfFormat1Opens(t *testing.T) {
	t.Parallel()
	const name = "format1.db.gz"
	path := filepath.Join(t.TempDir(), "k8sdiag.db")
	if *recordFixtures {
		s := must(store.OpenFile(path))
		synctest.Test(t, func(t *testing.T) { fillStore(t, s) })
		s.Close()
		saveFixture(t, name, must(os.ReadFile(path)))
	}
	if err := os.WriteFile(path, fixture(name), 0o600); err != nil {
		t.Fatal(err)
	}
	s := must(store.OpenFile(path))
	defer s.Close()
	checkFormat1Records(t, s)
	synctest.Test(t, func(t *testing.T) { checkFormat1Answers(t, s) })
}
