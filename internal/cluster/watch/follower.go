package watch

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"k8sdiag/internal/cluster/model"
)

const (
	// catchUpTime is how long a resumed watch gets to replay what was missed, or to say that it cannot.
	catchUpTime = time.Second

	firstRetry, lastRetry = 250 * time.Millisecond, 15 * time.Second
	unservedRetry         = time.Minute
)

// follower keeps one collection of a Sink current, and knows when it is behind.
type follower struct {
	*collection
	cluster *Cluster
	// health is guarded by the cluster's lock. The rest belongs to the goroutine in run.
	health collectionHealth

	// resourceVersion is where to resume, or empty when a list is needed.
	resourceVersion string
	listed          bool
	// After a streaming list has failed, one list in pages must succeed, and streamAfter pass, before the next.
	streamFailed bool
	streamAfter  time.Time
	// current means that nothing has been missed since the last list or renewal.
	current atomic.Bool
	// others holds the names of a kind outside the model, which the Sink does not.
	others sets.Set[Key]
}

// run lists and watches until ctx ends. It may be called again, and then resumes.
func (f *follower) run(ctx context.Context) {
	for retry := firstRetry; ctx.Err() == nil; retry = min(2*retry, lastRetry) {
		started := time.Now()
		err := f.locate(ctx)
		if err == nil {
			err = f.reflect(ctx)
		}
		if f.current.Store(false); ctx.Err() != nil {
			return
		}
		if time.Since(started) > lastRetry {
			retry = firstRetry
		}
		f.cluster.markBehind(f, err)
		delay := retry
		switch {
		case errors.Is(err, errUnserved):
			delay = unservedRetry
		case apierrors.IsNotFound(err):
			f.resource, f.resourceVersion = Resource{}, "" // an upgrade has removed this version
		case apierrors.IsResourceExpired(err), apierrors.IsGone(err), apierrors.HasStatusCause(err, "ResourceVersionTooLarge"):
			f.resourceVersion = ""
		}
		sleep(ctx, wait.Jitter(max(delay, retryAfter(err)), 0.25))
	}
}

// reflect runs a Reflector until something fails.
func (f *follower) reflect(ctx context.Context) (err error) {
	source := ByFirstList
	if f.listed {
		source = ByRelist
	}
	caughtUp := func() {
		f.current.Store(true)
		f.cluster.markCurrent(f)
	}
	var missing sets.Set[Key]
	var catchingUp *time.Timer
	done := make(chan struct{})
	r := reflection{
		collection: f.collection, from: f.resourceVersion,
		// Servers before 1.19 take the request for an ordinary watch and never end the list. None before 1.27 can honour it.
		stream: f.kind != nil && !f.streamFailed && !time.Now().Before(f.streamAfter) && f.cluster.serverVersion().AtLeast(1, 27),
		// After the first, a list must not come from a cache that may be behind what was seen already.
		cached:    !f.listed,
		onListing: func() { missing = f.held() },
		onItem: func(obj model.APIObject) {
			missing.Delete(keyOf(obj))
			f.deliver(Event{Object: obj, Source: source})
		},
		onStreamFailed: func(err error) {
			f.streamFailed, f.streamAfter = true, time.Now().Add(streamPause(err))
			f.cluster.log.Debug("listing in pages, because streaming failed", "kind", f.String(), "error", err)
		},
		onListed: func() {
			f.remove(missing, source)
			missing = nil // or it would be kept for as long as the watch runs
			f.listed, f.streamFailed = true, false
			f.cluster.markListed(f)
		},
		onWatching: func() {
			switch {
			case f.current.Load() || catchingUp != nil:
			case f.resourceVersion == "":
				caughtUp()
			default:
				catchingUp = time.AfterFunc(catchUpTime, func() { defer close(done); caughtUp() })
			}
		},
		onEvent: func(eventType apiwatch.EventType, obj model.APIObject) {
			event := Event{Object: obj, Deleted: eventType == apiwatch.Deleted}
			if !f.current.Load() {
				event.Source = ByResumedWatch
			}
			f.deliver(event)
		},
	}
	r.onSlowWatch = func() {
		// The run cannot report this itself: a login does not end when its request is cancelled.
		if f.current.Swap(false) {
			f.cluster.markBehind(f, errSlowRenewal)
			r.fail(errSlowRenewal)
		}
	}
	f.resourceVersion, err = r.run(ctx)
	if catchingUp != nil && !catchingUp.Stop() {
		<-done // so that it cannot undo the failure that is reported next
	}
	return err
}

func (f *follower) deliver(event Event) {
	f.cluster.hear()
	if f.kind != nil {
		f.cluster.sink.Apply(f.kind.Kind, event)
		return
	}
	key := keyOf(event.Object)
	known := f.others.Has(key)
	if f.others.Insert(key); event.Deleted {
		f.others.Delete(key)
	}
	f.cluster.sink.ApplyOther(event, known)
}

func (f *follower) held() sets.Set[Key] {
	if f.kind == nil {
		return f.others.Clone()
	}
	return f.cluster.sink.Keys(f.kind.Kind, f.namespace)
}

// remove takes out the objects that a whole list lacked, whose deletion was not seen.
func (f *follower) remove(missing sets.Set[Key], source Source) {
	for key := range missing {
		if f.kind != nil {
			f.cluster.sink.Vanish(f.kind.Kind, key, source)
			continue
		}
		gone := &unstructured.Unstructured{}
		gone.SetGroupVersionKind(f.resource.groupVersionKind())
		gone.SetNamespace(key.Namespace)
		gone.SetName(key.Name)
		f.deliver(Event{Object: gone, Deleted: true, Source: source})
	}
}

// streamPause is how long to list in pages after a streaming list has failed. Most failures
// pass, and cost little if they do not, so the next list is streamed again.
func streamPause(err error) time.Duration {
	_, heldBack := errors.AsType[silenceError](err)
	switch {
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return time.Hour // the server lacks the feature, until it is upgraded
	case heldBack:
		return 10 * time.Minute
	}
	return 0
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
