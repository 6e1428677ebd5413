package delivery_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/rules"
)

// poison fails the messages whose description starts with prefix, and counts the tries.
func (s *sink) poison(class notify.Class, prefix string) (tries *atomic.Int64) {
	tries = new(atomic.Int64)
	s.fail(func(_ context.Context, _ string, m notify.Message) error {
		if !strings.HasPrefix(describe(m), prefix) {
			return nil
		}
		tries.Add(1)
		return &notify.DeliveryError{Class: class}
	})
	return tries
}

// keepBusy opens an incident every five minutes, and checks that each is posted within a second.
func (f *fixture) keepBusy(prefix string, d time.Duration) {
	f.Helper()
	for i := range int(d / (5 * time.Minute)) {
		id := fmt.Sprint(prefix, i)
		f.open(id)
		f.pass(time.Second)
		f.got(f.chat, thread(id)...)
		f.pass(5*time.Minute - time.Second)
	}
}

func TestAMessageThatKeepsFailingBlocksNobodyAndIsGivenUp(t *testing.T) {
	for _, class := range []notify.Class{notify.OutcomeUnknown, notify.Payload} {
		run(t, 5, func(f *fixture) {
			tries := f.chat.poison(class, "alert bad")
			f.open("bad")
			f.keepBusy("early", 3*time.Hour)
			f.metric(`k8sdiag_dropped_total{what="set-aside"} 1`)
			f.metric(`k8sdiag_dropped_total{what="given-up"} 1`)
			f.metric("k8sdiag_incidents_undelivered 1")
			before := tries.Load()
			f.keepBusy("late", time.Hour)
			if before > 50 || tries.Load() != before {
				f.Errorf("%s: %d tries in three hours, and %d in four", class, before, tries.Load())
			}

			f.chat.fail(nil)
			f.resolve("bad")
			f.got(f.chat, thread("bad")...)
		})
	}
}

func TestACriticalIncidentIsNeverGivenUp(t *testing.T) {
	run(t, 5, func(f *fixture) {
		f.chat.poison(notify.OutcomeUnknown, "alert bad")
		f.open("bad")
		f.Book.Edit(func(tx *incident.Tx) { tx.Incidents["bad"].Parts[0].Severity = rules.Critical })
		f.pass(5 * time.Second)
		f.keepBusy("other", 2*time.Hour)
		f.metric(`k8sdiag_dropped_total{what="set-aside"} 1`)
		f.resolve("bad")
		f.pass(5 * time.Second)
		f.keepBusy("later", 2*time.Hour)
		f.chat.fail(nil)
		f.pass(time.Minute)
		f.got(f.chat, thread("bad")...)
	})
}

func TestSeveralFailingMessagesCostTheNextASecondEach(t *testing.T) {
	run(t, 10, func(f *fixture) {
		f.chat.poison(notify.OutcomeUnknown, "alert bad")
		f.open("bad1", "bad2", "bad3", "bad4", "good")
		f.pass(4 * time.Second)
		f.got(f.chat, thread("good")...)
	})
}

func TestAFailingMessageHoldsUpNoOtherOfItsSubject(t *testing.T) {
	run(t, 5, func(f *fixture) {
		f.chat.poison(notify.OutcomeUnknown, "details")
		f.open("a")
		f.pass(time.Minute)
		f.resolve("a")
		f.got(f.chat, append(resolution(), "post alert a at #shop")...)
	})
	run(t, 5, func(f *fixture) {
		f.chat.poison(notify.Transient, "First")
		f.dispatcher.Announce("First")
		f.dispatcher.Announce("Second")
		f.pass(2 * time.Second)
		f.got(f.chat, "post Second at #default")
	})
}

func TestAnOutageGivesNothingUpHoweverLongItLasts(t *testing.T) {
	for _, class := range []notify.Class{notify.OutcomeUnknown, notify.Credentials} {
		run(t, 5, func(f *fixture) {
			f.chat.failWith(class, always)
			f.open("a", "b", "c")
			f.pass(4 * time.Hour)
			f.chat.fail(nil)
			f.pass(15 * time.Second)
			f.got(f.chat, slices.Concat(thread("a"), thread("b"), thread("c"))...)
			if f.stop(); f.chat.attempts > 4*60*4+20 {
				f.Errorf("%s: %d attempts, want about one in 15 s", class, f.chat.attempts)
			}
		})
	}
}

func TestOneArrivalInAnOutageCostsTheOthersNothingButTime(t *testing.T) {
	run(t, 5, func(f *fixture) {
		f.chat.failWith(notify.Transient, func(_ string, m notify.Message) bool { return !strings.HasPrefix(describe(m), "alert lucky") })
		f.open("a", "b", "lucky")
		f.pass(4 * time.Hour)
		f.chat.fail(nil)
		f.pass(15 * time.Second)
		f.got(f.chat, slices.Concat(thread("a"), thread("b"), thread("lucky"))...)
	})
}
