package watch

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"k8sdiag/internal/cluster/model"
)

// watchLength is shorter than a Reflector's five minutes, because only the renewal
// of a watch shows that it hung or that its rights were withdrawn.
const watchLength = 40 * time.Second

// slowRenewal is how long a watch may take to open, as during a login, before its data counts as old.
const slowRenewal = 5 * time.Second

var errSlowRenewal = errors.New("the watch is slow to renew")

// errShortWatch marks a watch that the server ended at once. It can be resumed.
var errShortWatch = errors.New("the server ends each watch at once")

// reflection is one run of a Reflector, of which it is both the source and the store. The Reflector
// streams or pages, falls back from one to the other, tracks the resource version and renews the watch.
//
// The items of a list go past it, to onItem. It would hold them until the list ends, and even with a
// transform that leaves only their names, that raised peak memory by nearly a tenth on 30,000 pods.
//
// The run ends at the first failure. Left alone, a Reflector would only log it, and
// then list anew where resuming replays each write that was missed.
type reflection struct {
	*collection
	// from is the resource version at which to resume. If it is empty, a list comes first.
	from string
	// stream allows a streaming list, and cached a plain one from the server's cache, which may lag.
	stream, cached bool

	// onListing is called before a list's first item, and again if the list starts over.
	onListing, onListed     func()
	onItem                  func(model.APIObject)
	onStreamFailed          func(error)
	onWatching, onSlowWatch func()
	onEvent                 func(apiwatch.EventType, model.APIObject)

	ctx  context.Context
	fail context.CancelCauseFunc
}

// run returns why it ended, and where to resume.
func (r *reflection) run(ctx context.Context) (resourceVersion string, err error) {
	ctx = WithoutClientLogs(ctx)
	r.ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	reflector := cache.NewReflectorWithOptions(r, nil, r, cache.ReflectorOptions{Name: r.name, Logger: &klog.Logger{}})
	// Its requests are cancelled instead: a cancelled Reflector returns while its list still delivers.
	err = reflector.ListAndWatchWithContext(context.WithoutCancel(ctx))
	return cmp.Or(reflector.LastSyncResourceVersion(), r.from), cmp.Or(context.Cause(r.ctx), errors.Unwrap(err), err, errShortWatch)
}

// IsWatchListSemanticsUnSupported is asked by the Reflector.
func (r *reflection) IsWatchListSemanticsUnSupported() bool { return !r.stream || r.from != "" }

func (r *reflection) List(options metav1.ListOptions) (_ runtime.Object, err error) {
	list := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: r.from}}
	if r.from != "" {
		return list, nil
	}
	if options.TimeoutSeconds = ListOptions().TimeoutSeconds; !r.cached {
		options.ResourceVersion = ""
	}
	if options.Continue == "" {
		r.onListing()
	}
	list.ListMeta, err = r.page(r.ctx, options, r.onItem)
	return list, err
}

func (r *reflection) Watch(options metav1.ListOptions) (apiwatch.Interface, error) {
	events := &eventDecoder{collection: r.collection, fail: r.fail}
	streaming := options.SendInitialEvents != nil
	if options.Watch = true; streaming {
		r.onListing()
		events.onItem, events.fail = r.onItem, r.failStream
	} else {
		options.TimeoutSeconds = new(int64(wait.Jitter(watchLength, 0.5).Seconds()))
	}
	if r.onSlowWatch != nil {
		defer time.AfterFunc(slowRenewal, r.onSlowWatch).Stop()
	}
	var err error
	if events.body, err = r.open(r.ctx, options); err != nil {
		events.fail(err)
		return nil, errors.New(err.Error()) // the Reflector would retry some, and not wake for cancellation
	}
	if !streaming {
		r.onWatching()
	}
	return apiwatch.NewStreamWatcherWithLogger(klog.Logger{}, events, nil), nil
}

// failStream lets the Reflector fall back to a list, unless that would be refused as well, or the server asks for a pause first.
func (r *reflection) failStream(err error) {
	if r.ctx.Err() != nil || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsTooManyRequests(err) {
		r.fail(err)
		return
	}
	if r.onStreamFailed(err); retryAfter(err) > 0 {
		r.fail(err)
	}
}

func (r *reflection) Replace([]any, string) error {
	if r.from == "" {
		r.onListed()
	}
	return nil
}

func (r *reflection) Add(obj any) error    { return r.event(apiwatch.Added, obj) }
func (r *reflection) Update(obj any) error { return r.event(apiwatch.Modified, obj) }
func (r *reflection) Delete(obj any) error { return r.event(apiwatch.Deleted, obj) }
func (r *reflection) Resync() error        { return nil }

func (r *reflection) event(eventType apiwatch.EventType, obj any) error {
	r.onEvent(eventType, obj.(model.APIObject))
	return nil
}

// Watch hands over the events of any resource after a resource version, as unstructured objects, until
// ctx ends or the watch fails. One that merely broke is resumed.
func (c *Client) Watch(ctx context.Context, resource Resource, namespace, from string, each func(apiwatch.EventType, model.APIObject)) error {
	source := &collection{client: c, name: resource.Resource, namespace: namespace, resource: resource}
	for {
		var err error
		from, err = (&reflection{collection: source, from: from, onWatching: func() {}, onEvent: each}).run(ctx)
		if !errors.Is(err, errBroken) && !errors.Is(err, errShortWatch) {
			return err
		}
		sleep(ctx, firstRetry)
	}
}
