package delivery_test

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/state/store"
)

func thread(id string) []string {
	return []string{"post alert " + id + " at #shop", "post details at #shop " + id + "/0/alert"}
}

// resolution is what ends incident "a" after a minute.
func resolution() []string {
	return []string{"edit alert a at #shop a/0/alert", "post ✅ Resolved after 1m at #shop a/0/alert"}
}

func TestABrokenReceiverDelaysNoOther(t *testing.T) {
	for name, fault := range map[string]func(context.Context, string, notify.Message) error{
		"hangs": func(ctx context.Context, _ string, _ notify.Message) error { <-ctx.Done(); return ctx.Err() },
		"fails": func(context.Context, string, notify.Message) error { return errors.New("down") },
		"is throttled": func(context.Context, string, notify.Message) error {
			return &notify.DeliveryError{Class: notify.Throttled, RetryAfter: time.Hour}
		},
		"panics": func(context.Context, string, notify.Message) error { panic("a bug") },
	} {
		for _, which := range []string{"chat", "pager"} {
			t.Run(which+" "+name, func(t *testing.T) {
				run(t, 5, func(f *fixture) {
					broken, sound := f.chat, f.pager
					if which == "pager" {
						broken, sound = sound, broken
					}
					broken.fail(fault)
					f.open("a", "b")
					f.got(sound, slices.Concat(thread("a"), thread("b"))...)
					f.metric("k8sdiag_incidents_undelivered 2")
					f.pass(time.Minute)
					f.resolve("a")
					f.got(sound, resolution()...)
					f.pass(11 * time.Minute)
					f.stillLive(2)

					// The next leader knows how far each has got. The late one gets the present state, and no replay.
					broken.fail(nil)
					f.restart()
					f.got(broken, slices.Concat(thread("a"), thread("b"))...)
					f.got(sound)
					f.metric("k8sdiag_incidents_undelivered 0")
					f.stillLive(1)
				})
			})
		}
	}
}

func TestEachReceiverHasItsOwnBudgetAndSummaries(t *testing.T) {
	run(t, 1, func(f *fixture) {
		f.pager.failWith(notify.Transient, always)
		f.open("a", "b")
		f.got(f.chat, append(thread("a"), "post summary of 1 at #shop", "post page at #shop summary")...)
		f.open("c")
		f.pass(time.Minute)
		f.got(f.chat, "edit summary of 2 at #shop summary", "edit page at #shop "+pageKey(f.chat))
		f.pager.fail(nil)
		f.restart()
		f.got(f.pager, append(thread("a"), "post summary of 2 at #shop", "post page at #shop summary")...)
		f.got(f.chat)

		f.resolve("a", "b", "c")
		f.pass(time.Minute)
		f.stillLive(5)
		f.Receivers = f.Receivers[:1]
		f.restart()
		f.pass(10 * time.Minute)
		f.stillLive(0) // also the summary of the receiver that was removed
	})
}

func pageKey(s *sink) string {
	defer s.lock()()
	for key := range s.posted {
		if strings.HasSuffix(key, "/page0") {
			return key
		}
	}
	return ""
}

func TestAnUnusableChannelMovesOnlyThatReceiver(t *testing.T) {
	run(t, 1, func(f *fixture) {
		f.chat.failWith(notify.ChannelUnusable, func(channel string, _ notify.Message) bool { return channel == "#shop" })
		f.open("a", "b")
		f.got(f.chat, "post alert a Posted here because the bot cannot post in #shop. at #default", "post details at #default a/1/alert",
			"post summary of 1 at #default", "post page at #default summary")
		f.pass(time.Minute)
		f.resolve("a")
		f.got(f.pager, slices.Concat(thread("a"), resolution(), []string{"post summary of 1 at #shop", "post page at #shop summary"})...)
	})
}

func TestAPanicCostsOnlyItsMessage(t *testing.T) {
	run(t, 5, func(f *fixture) {
		f.open("a")
		f.got(f.chat, thread("a")...)
		f.pass(time.Minute)
		// A title needs a subject, so wording anything about this incident now panics, in planning too.
		f.Book.Edit(func(tx *incident.Tx) { tx.Incidents["a"].Parts[0].About = nil })
		f.resolve("a")
		f.metric(`k8sdiag_dropped_total{what="panic"} 6`) // two edits and a reply, for each receiver
		f.open("b")
		f.got(f.chat, thread("b")...)
	})
}

func TestRetriesBackOff(t *testing.T) {
	// In 150 s: at 0, 1, 3, 7, 15 and then each 15 s; each Retry-After; at 0, 1, 3, 7, 15, 31, 63 and 127.
	for class, want := range map[notify.Class]int{notify.Transient: 14, notify.Throttled: 3, notify.Payload: 8} {
		run(t, 5, func(f *fixture) {
			f.chat.failWith(class, always)
			f.open("a")
			f.pass(150 * time.Second)
			if f.stop(); f.chat.attempts != want {
				f.Errorf("%s: %d attempts, want %d", class, f.chat.attempts, want)
			}
		})
	}
}

func TestAPostWhoseReplyIsLostIsAdopted(t *testing.T) {
	run(t, 5, func(f *fixture) {
		f.pager.loseReplies = true
		f.open("a")
		f.restart()
		f.pass(time.Minute)
		f.resolve("a")
		f.pass(time.Minute)
		// What an adopted message shows is not known, so each is edited once.
		f.got(f.pager, slices.Concat(thread("a"), resolution(), []string{"edit alert a at #shop a/0/alert", "edit details at #shop a/0/details"})...)
	})
}

func TestOnlyTheLeaderSendsAndOnlyTheChatGetsAnnouncements(t *testing.T) {
	run(t, 5, func(f *fixture) {
		f.deposed.Store(true)
		f.dispatcher.Announce("A rule fails")
		f.dispatcher.Announce("A rule fails")
		f.open("a")
		f.pass(time.Minute)
		f.got(f.chat)
		f.deposed.Store(false)
		f.pass(time.Second)
		f.got(f.chat, append(thread("a"), "post A rule fails at #default")...)
		f.got(f.pager, thread("a")...)
	})
}

func TestWhatAnotherSinkPostedIsPostedAgain(t *testing.T) {
	run(t, 5, func(f *fixture) {
		f.open("a")
		f.got(f.chat, thread("a")...)
		f.Receivers[0].Foreign = func(ref notify.MessageRef) bool { return ref.TS == "a/0/alert" }
		f.restart()
		f.got(f.chat, "post alert a at #shop", "post details at #shop a/1/alert")
		f.got(f.pager, thread("a")...)
	})
}

func TestAnIncidentThatCannotBeDeliveredIsGivenUpAfterAWeek(t *testing.T) {
	run(t, 5, func(f *fixture) {
		f.pager.failWith(notify.Credentials, always)
		f.open("a")
		f.pass(time.Minute)
		f.resolve("a")
		f.stop()
		f.pass(7*24*time.Hour - time.Second)
		f.stillLive(1)
		f.pass(time.Second)
		f.stillLive(0)
		f.metric(`k8sdiag_dropped_total{what="undeliverable"} 1`)
	})
}

func format1Store(t *testing.T) store.Store {
	zipped, err := os.Open("../../app/testdata/format1.db.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer zipped.Close()
	reader, err := gzip.NewReader(zipped)
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(reader)
	path := filepath.Join(t.TempDir(), "k8sdiag.db")
	if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	s, err := store.OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func TestRecordsOfTheFirstReleaseGoOnInTheirThreads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2046, time.March, 5, 7, 15, 0, 0, time.UTC))) // when they were stored
		f := newFixture(t, format1Store(t), 5)
		f.restart()
		f.pass(time.Minute)
		f.got(f.chat)
		if len(f.pager.calls) == 0 {
			t.Error("a new receiver is not sent the open incidents")
		}

		var open, stored []string
		f.Book.Edit(func(tx *incident.Tx) {
			for id, in := range tx.Incidents {
				message := in.Thread.Message
				if s := tx.Summaries[in.Thread.Summary]; s != nil {
					message = s.Message
				}
				if in.Open() {
					open, stored = append(open, id), append(stored, message.Ref.TS)
				}
			}
		})
		f.resolve(open...)
		f.pass(time.Minute)
		f.stop()
		calls := strings.Join(f.chat.calls, "\n")
		if strings.Contains(calls, "post alert") || strings.Contains(calls, "post summary") || !strings.Contains(calls, "post ✅ Resolved") || !strings.Contains(calls, "edit summary") {
			t.Errorf("want edits and replies, and no new channel message:\n%s", calls)
		}
		for _, ts := range stored {
			if ts == "" || !strings.Contains(calls, ts) {
				t.Errorf("the stored message %q was not edited:\n%s", ts, calls)
			}
		}
	})
}
