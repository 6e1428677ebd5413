package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"k8sdiag/internal/cluster/writes"
)

// maxFiles is how many files one call of Read takes.
const maxFiles = 256

// File is one source of an audit log. One that can seek needs no temporary file if it is in order.
type File struct {
	Name string
	io.Reader
}

// stream is one file, parsed ahead of the merge by a goroutine of its own.
type stream struct {
	batches chan []*writes.AuditEvent
	batch   []*writes.AuditEvent
	// The goroutine owns these until it closes batches.
	reader reader
	err    error
}

// head returns the stream's next event without taking it, or nil at the end.
func (s *stream) head(ctx context.Context) *writes.AuditEvent {
	if len(s.batch) == 0 {
		select {
		case s.batch = <-s.batches:
		case <-ctx.Done():
		}
	}
	if len(s.batch) == 0 {
		return nil
	}
	return s.batch[0]
}

func (s *stream) run(ctx context.Context, file File, batchBytes int) {
	defer close(s.batches)
	var batch []*writes.AuditEvent
	size := 0
	flush := func() {
		select {
		case s.batches <- batch:
		case <-ctx.Done():
		}
		batch, size = nil, 0
	}
	s.reader.name = file.Name
	s.reader.parser.emit = func(e *writes.AuditEvent) {
		batch = append(batch, e)
		if size += sizeOf(e); size >= batchBytes {
			flush()
		}
	}
	s.err = s.reader.read(ctx, file)
	if len(batch) > 0 {
		flush()
	}
}

// Read adds the files' events in the order of their times, in whatever order they come. A file holds an API
// server's events or a cloud's export of them, and may be gzipped. What is damaged is skipped and counted; a
// file without one event is an error, and so are the events of several clusters.
func (l *Log) Read(ctx context.Context, files ...File) error {
	if len(files) > maxFiles {
		return fmt.Errorf("%d files are more than the limit of %d: join them, as with zcat -f, and pipe them in", len(files), maxFiles)
	}
	// Most logs are in order. Trying that first spares them the temporary file.
	if rewind, ok := rewinder(files); ok && l.Events == 0 && len(l.objects) == 0 {
		if err := l.readInOrder(ctx, files); !errors.Is(err, errOutOfOrder) {
			return err
		}
		limits, budget := l.limits, l.budget
		*l = *NewLog()
		l.limits, l.budget = limits, budget
		if err := rewind(); err != nil {
			return err
		}
	}
	s := sorter{limits: l.limits, emit: l.Add}
	defer s.close()
	err := l.merge(ctx, files, func(e *writes.AuditEvent) error { return s.add(ctx, e) })
	if ctx.Err() == nil {
		err = errors.Join(err, s.drain(ctx))
	}
	l.Unsorted = s.shortage
	return err
}

// rewinder gives the function that takes the files back to where they are now, if all can seek.
func rewinder(files []File) (rewind func() error, ok bool) {
	var steps []func() error
	for _, file := range files {
		seeker, ok := file.Reader.(io.Seeker)
		if !ok {
			return nil, false
		}
		start, err := seeker.Seek(0, io.SeekCurrent)
		if err != nil {
			return nil, false
		}
		steps = append(steps, func() error {
			_, err := seeker.Seek(start, io.SeekStart)
			return err
		})
	}
	return func() (err error) {
		for _, step := range steps {
			err = errors.Join(err, step())
		}
		return err
	}, true
}

var errOutOfOrder = errors.New("the events are out of order")

// readInOrder mends only the slight disorder of concurrent requests, and gives up at any other.
func (l *Log) readInOrder(ctx context.Context, files []File) error {
	var window []*writes.AuditEvent
	size := 0
	release := func(keep int) error {
		for size > keep {
			e := window[0]
			window[0], window, size = nil, window[1:], size-sizeOf(e)
			// An object that was merged away no longer knows its last write, so a long step back counts too.
			if e.At.Before(l.Last.Add(-time.Minute)) || !l.add(e) {
				return errOutOfOrder
			}
		}
		return nil
	}
	err := l.merge(ctx, files, func(e *writes.AuditEvent) error {
		window, size = insertSorted(window, e, compareEvents), size+sizeOf(e)
		return release(l.limits.window)
	})
	if ctx.Err() != nil {
		return err
	}
	return errors.Join(err, release(0))
}

// merge parses the files at once, and hands over the earliest of their next events until take fails.
func (l *Log) merge(ctx context.Context, files []File, take func(*writes.AuditEvent) error) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	var readers sync.WaitGroup
	streams := make([]*stream, len(files))
	for i, file := range files {
		streams[i] = &stream{batches: make(chan []*writes.AuditEvent, 1)}
		readers.Go(func() { streams[i].run(reading, file, (512<<10)/len(files)) })
	}
	var refused error
	for open := slices.Clone(streams); len(open) > 0 && refused == nil; {
		first := 0
		for i := 0; i < len(open); i++ {
			if e := open[i].head(ctx); e == nil {
				open = append(open[:i], open[i+1:]...)
				i--
			} else if e.At.Before(open[first].batch[0].At) {
				first = i
			}
		}
		if len(open) > 0 {
			refused = take(open[first].batch[0])
			open[first].batch = open[first].batch[1:]
		}
	}
	// After a cancellation a goroutine may be blocked on its file, and ends when the caller closes that.
	if err := ctx.Err(); err != nil {
		return err
	}
	stop()
	readers.Wait()
	if refused != nil {
		return refused
	}
	return l.tally(streams)
}

func (l *Log) tally(streams []*stream) error {
	var errs []error
	var clusters []string
	for _, s := range streams {
		l.Events, l.Started, l.Damaged = l.Events+s.reader.parser.events, l.Started+s.reader.parser.started, l.Damaged+s.reader.damaged
		l.Damage = append(l.Damage, s.reader.damage[:min(len(s.reader.damage), maxDamageNotes-len(l.Damage))]...)
		errs, clusters = append(errs, s.err), append(clusters, s.reader.parser.clusters...)
	}
	// Objects of one name in two clusters would look like one that is fought over.
	if clusters = slices.Compact(slices.Sorted(slices.Values(clusters))); len(clusters) > 1 {
		errs = append(errs, fmt.Errorf("the events are of several clusters, such as %s: export those of one", strings.Join(clusters[:2], " and ")))
	}
	return errors.Join(errs...)
}
