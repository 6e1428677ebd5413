package logs

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// maxTransfer bounds one response. The API's limitBytes would cut off the end, which matters most.
	maxTransfer = 4 << 20
	// fewLines are asked for when MaxLines are over maxTransfer.
	fewLines = 5
	// clockSlack allows for a status whose times are cut to whole seconds.
	clockSlack = 1500 * time.Millisecond
)

var errTooLong = errors.New("its last lines are over 4 MiB")

// Request is one call of pods/log.
type Request struct {
	Namespace, Pod, Container string
	Previous, Timestamps      bool
	Lines                     int
}

// Opener makes a request. Its errors are those of the API.
type Opener func(context.Context, Request) (io.ReadCloser, error)

// Get reads the end of what a request returns.
func (open Opener) Get(ctx context.Context, request Request) (Tail, error) {
	body, err := open(ctx, request)
	if err != nil {
		return Tail{}, err
	}
	defer body.Close()
	var c Collector
	switch n, err := io.Copy(&c, io.LimitReader(body, maxTransfer+1)); {
	case err != nil:
		return Tail{}, err
	case n <= maxTransfer:
		return c.Tail(), nil
	case request.Lines <= fewLines:
		return Tail{}, errTooLong
	}
	body.Close()
	request.Lines = fewLines
	return open.Get(ctx, request)
}

// fetch reads one run's log. The kubelet knows runs only as "current" and "previous", and in a
// crash loop they move on while the request is under way. The lines' times tell which run came.
func (open Opener) fetch(ctx context.Context, run Run) Tail {
	tail, last := open.timed(ctx, run, run.Previous)
	if !run.Ended || tail.State != Read && tail.State != Absent {
		return tail
	}
	later := !run.Finished.IsZero() && last.After(run.Finished.Add(clockSlack))
	// Any previous run has ended. The current one may be the next, which has said little or nothing yet.
	if tail.State == Read && (run.Previous || len(tail.Lines) > 0 && !later) {
		return tail
	}
	other, last := open.timed(ctx, run, !run.Previous)
	switch {
	case len(other.Lines) > 0 && !last.Before(run.Started) && (!run.Previous || !last.After(run.Finished.Add(clockSlack))):
		return other
	case later:
		return Tail{State: Absent}
	}
	return tail
}

// timed returns a log without the kubelet's timestamps, and the last of them.
func (open Opener) timed(ctx context.Context, run Run, previous bool) (tail Tail, last time.Time) {
	tail, err := open.Get(ctx, Request{run.Namespace, run.Pod, run.Container, previous, true, MaxLines})
	switch {
	case apierrors.IsForbidden(err):
		return Tail{State: Forbidden}, last
	case apierrors.IsNotFound(err), apierrors.IsBadRequest(err):
		return Tail{State: Absent}, last
	case err != nil:
		return Tail{State: Failed}, last
	}
	for i, line := range tail.Lines {
		stamp, rest, _ := strings.Cut(line, " ")
		if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
			tail.Lines[i], last = rest, at
		}
	}
	return tail, last
}
