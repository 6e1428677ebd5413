package audit

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"k8sdiag/internal/cluster/writes"
)

// sortLimits are in bytes, by the estimate of sizeOf.
type sortLimits struct {
	// window is how far an event of a file that is in order may be from its place.
	window int
	// memory is what is sorted at once, and disk what the temporary file may hold.
	memory int
	disk   int64
}

var defaultLimits = sortLimits{window: 1 << 20, memory: 12 << 20, disk: 4 << 30}

func sizeOf(e *writes.AuditEvent) int { return 600 + len(e.Request) + len(e.Response.JSON) }

// place is where an event belongs among others, whatever the order in which they are read.
type place struct {
	at, received time.Time
	version, id  string
	// noOp puts a write after the one that made its version.
	noOp int
}

func placeOf(e *writes.AuditEvent) place {
	p := place{at: e.At, received: e.Received, version: e.Response.Version, id: e.ID}
	if p.version != "" && p.version == e.Precondition {
		p.noOp = 1
	}
	return p
}

func (p place) compare(q place) int {
	if order := p.at.Compare(q.at); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(len(p.version), len(q.version)), cmp.Compare(p.version, q.version),
		cmp.Compare(p.noOp, q.noOp), p.received.Compare(q.received), cmp.Compare(p.id, q.id))
}

// tiesWith tells that nothing but chance put one of two writes to an object first.
func (p place) tiesWith(q place) bool {
	return p.at.Equal(q.at) && p.received.Equal(q.received) && (p.version == "" || q.version == "")
}

func compareEvents(a, b *writes.AuditEvent) int { return placeOf(a).compare(placeOf(b)) }

// insertSorted puts an item after its equals. It looks from the end, where most belong.
func insertSorted[T any](sorted []T, item T, compare func(a, b T) int) []T {
	i := len(sorted)
	for i > 0 && compare(sorted[i-1], item) > 0 {
		i--
	}
	return slices.Insert(sorted, i, item)
}

// sorter sorts more events than fit in memory: it writes sorted runs to a temporary file, and merges them.
// When the file is full or cannot be written, it gives out what it has and starts over.
type sorter struct {
	limits sortLimits
	emit   func(*writes.AuditEvent)
	// shortage is why it had to start over.
	shortage error

	held     []*writes.AuditEvent
	heldSize int
	file     *os.File
	// ends are the offsets at which the runs end, and spilled the estimated size of them all.
	ends    []int64
	spilled int64
}

func (s *sorter) add(ctx context.Context, e *writes.AuditEvent) error {
	s.held = append(s.held, e)
	if s.heldSize += sizeOf(e); s.heldSize < s.limits.memory {
		return nil
	}
	if err := s.spill(); err != nil {
		s.shortage = err
		return s.drain(ctx)
	}
	return nil
}

func (s *sorter) spill() (err error) {
	if s.spilled+int64(s.heldSize) > s.limits.disk {
		return fmt.Errorf("its writes take more than the limit of %d GiB", s.limits.disk>>30)
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "k8sdiag-audit-"); err != nil {
			return err
		}
		// Without a name the file goes with the process, however that ends. Windows refuses this.
		_ = os.Remove(s.file.Name())
	}
	slices.SortStableFunc(s.held, compareEvents)
	out := bufio.NewWriterSize(s.file, 256<<10)
	encoder := gob.NewEncoder(out)
	for _, e := range s.held {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	s.ends, s.spilled, s.held, s.heldSize = append(s.ends, end), s.spilled+int64(s.heldSize), nil, 0
	return nil
}

// run is a sorted sequence in the temporary file or, without a decoder, in memory.
type run struct {
	head    *writes.AuditEvent
	decoder *gob.Decoder
	rest    []*writes.AuditEvent
}

// advance moves head to the next event, and gives io.EOF at the end.
func (r *run) advance() error {
	switch {
	case r.decoder != nil:
		r.head = new(writes.AuditEvent)
		return r.decoder.Decode(r.head)
	case len(r.rest) == 0:
		return io.EOF
	}
	r.head, r.rest[0], r.rest = r.rest[0], nil, r.rest[1:]
	return nil
}

// drain gives out all events in order, and leaves the sorter empty.
func (s *sorter) drain(ctx context.Context) (err error) {
	defer s.close()
	// The run with the earliest head is last.
	var open []*run
	advance := func(r *run) {
		if cause := r.advance(); cause == nil {
			open = insertSorted(open, r, func(a, b *run) int { return compareEvents(b.head, a.head) })
		} else if !errors.Is(cause, io.EOF) {
			err = fmt.Errorf("reading back the sorted events: %w", cause)
		}
	}
	slices.SortStableFunc(s.held, compareEvents)
	advance(&run{rest: s.held})
	start := int64(0)
	for _, end := range s.ends {
		advance(&run{decoder: gob.NewDecoder(bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), 16<<10))})
		start = end
	}
	for len(open) > 0 && err == nil && ctx.Err() == nil {
		r := open[len(open)-1]
		open = open[:len(open)-1]
		s.emit(r.head)
		advance(r)
	}
	return cmp.Or(err, ctx.Err())
}

func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
	s.held, s.heldSize, s.file, s.ends, s.spilled = nil, 0, nil, nil, 0
}
