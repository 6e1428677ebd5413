package kube

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// A watch is short, because only its renewal shows that it hung or that its rights were withdrawn.
	watchLength = 40 * time.Second
	// catchUpTime is how long a resumed watch gets to replay what was missed, or to say that it cannot.
	catchUpTime = time.Second

	firstRetry, lastRetry = 250 * time.Millisecond, 15 * time.Second
	unservedRetry         = time.Minute
)

// follower keeps one collection of a Cache current. It does what an informer
// does, but keeps no copy of the objects, and knows when it is behind.
type follower struct {
	*collection
	cache *Cache
	// health is guarded by the cache's lock. The rest belongs to the goroutine in run.
	health followerHealth

	// resourceVersion is where to resume, or empty when a list is needed.
	resourceVersion string
	listed          bool
	cannotStream    bool
	// current tells that nothing has been missed since the last list or renewal.
	current atomic.Bool
	// others holds the names of a kind outside the model, which the snapshot does not.
	others map[objectKey]struct{}
}

// run lists and watches until ctx ends. It may be called again, and then resumes.
func (f *follower) run(ctx context.Context, server Version) {
	defer f.current.Store(false)
	for retry := firstRetry; ctx.Err() == nil; {
		started := time.Now()
		err := f.step(ctx, server)
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > lastRetry {
			retry = firstRetry
		}
		if err == nil && time.Since(started) > catchUpTime {
			continue
		}
		if err == nil {
			err = errors.New("the server ends each watch at once")
		}
		f.current.Store(false)
		f.cache.markBehind(f, err)
		delay := retry
		switch {
		case errors.Is(err, errUnserved):
			delay = unservedRetry
		case apierrors.IsNotFound(err):
			f.served, f.resourceVersion = servedKind{}, "" // an upgrade has removed this version
		case apierrors.IsResourceExpired(err), apierrors.IsGone(err), apierrors.HasStatusCause(err, "ResourceVersionTooLarge"):
			f.resourceVersion = ""
		}
		if seconds, told := apierrors.SuggestsClientDelay(err); told {
			delay = max(delay, min(time.Duration(seconds)*time.Second, lastRetry))
		}
		pause(ctx, wait.Jitter(delay, 0.25))
		retry = min(2*retry, lastRetry)
	}
}

func (f *follower) step(ctx context.Context, server Version) error {
	if err := f.locate(ctx); err != nil {
		return err
	}
	justListed := f.resourceVersion == ""
	if justListed {
		if err := f.relist(ctx, server); err != nil {
			return err
		}
	}
	return f.watch(ctx, justListed)
}

// relist brings the snapshot to the server's state. What it lacks is removed only once it is whole.
func (f *follower) relist(ctx context.Context, server Version) error {
	source := byFirstList
	if f.listed {
		source = byRelist
	}
	var missing map[objectKey]struct{}
	see := func(obj apiObject) {
		delete(missing, keyOfObject(obj))
		f.deliver(sighting{object: obj, source: source})
	}
	var err error
	// Servers before 1.19 take the request for an ordinary watch, and none before 1.27 can honour it.
	streaming := f.kind != nil && !f.cannotStream && server.AtLeast(1, 27)
	if streaming {
		missing = f.held()
		if f.resourceVersion, err = f.stream(ctx, see); err != nil {
			if ctx.Err() != nil || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsTooManyRequests(err) {
				return err
			}
			f.cache.live.log.Debug("listing in pages, because streaming failed", "kind", f.String(), "error", err)
		}
	}
	if !streaming || err != nil {
		missing = f.held()
		// After the first, a list must not come from a cache that may be behind what was seen already.
		version, err := f.list(ctx, !f.listed, see)
		if err != nil {
			return err
		}
		f.resourceVersion, f.cannotStream = version, true
	}
	f.forget(missing, source)
	f.listed = true
	f.cache.markListed(f)
	return nil
}

func (f *follower) watch(ctx context.Context, justListed bool) error {
	reply, err := f.openWatch(ctx, f.resourceVersion, wait.Jitter(watchLength, 0.5))
	if err != nil {
		return err
	}
	defer reply.Close()
	caughtUp := func() {
		f.current.Store(true)
		f.cache.markCurrent(f)
	}
	if justListed {
		caughtUp()
	} else if !f.current.Load() {
		done := make(chan struct{})
		timer := time.AfterFunc(catchUpTime, func() { defer close(done); caughtUp() })
		defer func() {
			if !timer.Stop() {
				<-done // so that it cannot undo the failure that comes next
			}
		}()
	}
	return f.events(reply, func(eventType watch.EventType, obj apiObject) error {
		f.resourceVersion = obj.GetResourceVersion()
		if eventType != watch.Bookmark {
			seen := sighting{object: obj, deleted: eventType == watch.Deleted}
			if !f.current.Load() {
				seen.source = byResumedWatch
			}
			f.deliver(seen)
		}
		return nil
	})
}

func (f *follower) deliver(seen sighting) {
	f.cache.live.hear()
	if f.kind != nil {
		f.cache.apply(f.kind.Kind, seen)
		return
	}
	key := keyOfObject(seen.object)
	_, known := f.others[key]
	if f.others[key] = struct{}{}; seen.deleted {
		delete(f.others, key)
	}
	f.cache.applyOther(seen, known)
}

// held returns the names of this collection that the cache holds.
func (f *follower) held() map[objectKey]struct{} {
	held := map[objectKey]struct{}{}
	for key := range f.others {
		held[key] = struct{}{}
	}
	if f.kind != nil {
		f.cache.View(func(s *Snapshot) {
			for key := range s.indexOf(f.kind.Kind).keys() {
				if f.namespace == "" || key.namespace == f.namespace {
					held[key] = struct{}{}
				}
			}
		})
	}
	return held
}

func (f *follower) forget(missing map[objectKey]struct{}, source sightingSource) {
	if f.kind != nil {
		f.cache.vanishAll(f.kind.Kind, missing, source)
		return
	}
	for key := range missing {
		f.deliver(sighting{object: f.served.stub(key), deleted: true, source: source})
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
