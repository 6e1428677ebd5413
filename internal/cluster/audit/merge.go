package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"k8sdiag/internal/cluster/writes"
)

// maxFiles is how many files one call of Read takes.
const maxFiles = 256

// File is one source of an audit log.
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
		if size += 600 + len(e.Request) + len(e.Response.JSON); size >= batchBytes {
			flush()
		}
	}
	s.err = s.reader.read(ctx, file)
	if len(batch) > 0 {
		flush()
	}
}

// Read adds the files' events, merged by time, so that rotated files and those of several
// API servers may come in any order. A file holds JSON lines, EventLists or indented
// events, and may be gzipped. What is damaged is skipped and counted; a file without one event is an error.
func (l *Log) Read(ctx context.Context, files ...File) error {
	if len(files) > maxFiles {
		return fmt.Errorf("%d files are more than the limit of %d: join them in order, as with zcat -f, and pipe them in", len(files), maxFiles)
	}
	var readers sync.WaitGroup
	streams := make([]*stream, len(files))
	for i, file := range files {
		streams[i] = &stream{batches: make(chan []*writes.AuditEvent, 1)}
		readers.Go(func() { streams[i].run(ctx, file, (512<<10)/len(files)) })
	}
	for open := append([]*stream(nil), streams...); len(open) > 0; {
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
			l.Add(open[first].batch[0])
			open[first].batch = open[first].batch[1:]
		}
	}
	// After a cancellation a goroutine may be blocked on its file, and ends when the caller closes that.
	if err := ctx.Err(); err != nil {
		return err
	}
	readers.Wait()
	var errs []error
	for _, s := range streams {
		l.Events, l.Started, l.Damaged = l.Events+s.reader.parser.events, l.Started+s.reader.parser.started, l.Damaged+s.reader.damaged
		l.Damage = append(l.Damage, s.reader.damage[:min(len(s.reader.damage), maxDamageNotes-len(l.Damage))]...)
		errs = append(errs, s.err)
	}
	return errors.Join(errs...)
}
