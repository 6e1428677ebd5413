package app_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"k8sdiag/internal/state/store"
)

// listCounter counts how often all incidents are read.
type listCounter struct {
	store.Store
	lists atomic.Int32
}

func (c *listCounter) List(ctx context.Context, bucket string) ([]store.Record, error) {
	if bucket == "incidents" {
		c.lists.Add(1)
	}
	return c.Store.List(ctx, bucket)
}

func TestAClickOnAFollowerReadsOneIncidentOfMany(t *testing.T) {
	inWorld(t, "", func(w *world) {
		alert, seen := w.broken("web"), &listCounter{Store: w.store}
		for i := range 510 {
			w.crashLoop(fmt.Sprint("app-", i), 1)
		}
		w.pass(5 * time.Second)
		w.skip(2 * time.Minute)
		w.pass(5 * time.Second)
		_, stopFollower := w.startReplica(seen)
		defer stopFollower()
		// The stand-in gives each request to the next replica in turn.
		for _, action := range []string{"acknowledge", "acknowledge", "silence_1h", "silence_1h"} {
			w.says(w.slack.Click(ann, alert, action), "!could not", "!matches")
		}
		if n := seen.lists.Load(); n > 0 {
			t.Errorf("the follower listed all incidents %d times", n)
		}
	})
}
