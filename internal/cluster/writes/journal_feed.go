package writes

import (
	"cmp"
	"slices"
	"time"
)

const (
	feedLength = 8192
	maxHeld    = 8192
)

// writeFeed numbers writes once they are settled, and keeps the latest for a reader.
type writeFeed struct {
	seq uint64
	// held are the writes that wait for their second source.
	held []*journalEntry
	// Routine writes have a queue of their own, so that they push out nothing else.
	routine, notable []*journalEntry
	// counted is the Seq up to which losses are in dropped.
	counted, dropped uint64
}

func (f *writeFeed) add(e *journalEntry) {
	if e.due.IsZero() {
		f.publish(e)
		return
	}
	if len(f.held) == maxHeld {
		f.publish(f.held[0])
		f.held = f.held[1:]
	}
	f.held = append(f.held, e)
}

func (f *writeFeed) publish(e *journalEntry) {
	f.seq++
	e.Seq = f.seq
	queue := &f.notable
	if e.Class.plentiful() {
		queue = &f.routine
	}
	if len(*queue) == feedLength {
		(*queue)[0] = nil
		*queue = (*queue)[1:]
	}
	*queue = append(*queue, e)
}

// after also returns the Seq of the first write that a watch showed later than now, or one above all.
func (f *writeFeed) after(seq uint64, now time.Time) (writes []Write, firstLater uint64) {
	f.held = slices.DeleteFunc(f.held, func(e *journalEntry) bool {
		// An API server's clock may be ahead of ours.
		if latest := now.Add(maxAuditWait); e.due.After(latest) {
			e.due = latest
		}
		settled := e.byWatch && e.byAudit || !e.due.After(now)
		if settled {
			f.publish(e)
		}
		return settled
	})
	firstLater = f.seq + 1
	for _, queue := range [][]*journalEntry{f.routine, f.notable} {
		first, _ := slices.BinarySearchFunc(queue, seq+1, func(e *journalEntry, seq uint64) int { return cmp.Compare(e.Seq, seq) })
		for _, e := range queue[first:] {
			writes = append(writes, e.Write)
			if e.byWatch && e.At.After(now) {
				firstLater = min(firstLater, e.Seq)
			}
		}
	}
	// A reader that starts from 0, as a new leader does, has lost nothing.
	if seq > 0 && seq >= f.counted && seq < f.seq {
		f.dropped += f.seq - seq - uint64(len(writes))
	}
	f.counted = f.seq
	slices.SortFunc(writes, func(a, b Write) int { return cmp.Compare(a.Seq, b.Seq) })
	return writes, firstLater
}
