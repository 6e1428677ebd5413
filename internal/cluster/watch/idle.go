package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
)

const (
	// replyTimeout is how long the server may stay silent, beyond a request's own timeoutSeconds.
	replyTimeout = 10 * time.Second
	// streamTimeout ends a streaming list that a proxy holds back.
	streamTimeout = 30 * time.Second
	// podBatchInterval is the least time between reads of a pod watch that found little.
	podBatchInterval = 20 * time.Millisecond
)

// silenceError is a server that took a request and said nothing for this long.
type silenceError time.Duration

func (e silenceError) Error() string { return fmt.Sprintf("no answer for %v", time.Duration(e)) }

// idleTransport fails a request whose server stays silent, before or within its reply. client-go can
// only bound a whole request, which would cut off a long list, a watch or a slow login. This sits
// below the login in the chain of transports, so its clock starts when the credentials are there.
type idleTransport struct {
	next http.RoundTripper
	// requestTimeout is the user's, or zero.
	requestTimeout time.Duration
}

func (t idleTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	query := request.URL.Query()
	seconds, _ := strconv.Atoi(query.Get("timeoutSeconds"))
	body, watching := &idleBody{timeout: time.Duration(seconds)*time.Second + replyTimeout}, query.Has("watch")
	if query.Has("sendInitialEvents") {
		body.timeout, watching = streamTimeout, false
	} else if !watching {
		body.timeout = cmp.Or(t.requestTimeout, body.timeout)
	}
	body.ctx, body.cancel = context.WithCancelCause(request.Context())
	body.timer = time.AfterFunc(body.timeout, func() { body.cancel(silenceError(body.timeout)) })
	response, err := t.next.RoundTrip(request.WithContext(body.ctx))
	body.timer.Stop()
	if err != nil {
		defer body.cancel(nil)
		return nil, cmp.Or(context.Cause(body.ctx), err)
	}
	// Each read costs a wake-up and a packet for flow control, so the busiest watch is read in batches
	// (BenchmarkBusyWatch). The journal times the writes to other kinds, and over HTTP/1 a read gives one chunk only.
	if watching && path.Base(request.URL.Path) == "pods" && response.ProtoMajor == 2 &&
		strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeProtobuf) {
		body.batchInterval = podBatchInterval
	}
	body.ReadCloser, response.Body = response.Body, body
	return response, nil
}

type idleBody struct {
	io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration

	batchInterval time.Duration
	drained       time.Time
}

func (b *idleBody) Read(p []byte) (int, error) {
	time.Sleep(b.batchInterval - time.Since(b.drained))
	b.timer.Reset(b.timeout)
	n, err := b.ReadCloser.Read(p)
	b.timer.Stop()
	if n < len(p) {
		b.drained = time.Now()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

func (b *idleBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
