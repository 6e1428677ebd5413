package cow

import (
	"iter"
	"slices"
	"sort"
	"sync/atomic"
)

const maxChunk = 256

// List is a sorted list in chunks, of which a write copies at most one. The zero List is empty.
//
// A B-tree library would need an item to search by, or a key beside each item, and
// could not hand out a short list as the slice that it already is.
type List[T any] struct {
	owner Generation
	// chunks are never empty.
	chunks []chunk[T]
	// joined is filled by the first reader that wants several chunks as one slice.
	joined *atomic.Pointer[[]T]
}

type chunk[T any] struct {
	owner Generation
	items []T
}

// Position is a place in a list. It compares an item to that place, and is negative for those before it.
type Position[T any] func(item T) int

// search returns the chunk in which the position is, and the index within that. The list must not be empty.
func (l List[T]) search(at Position[T]) (c, i int, found bool) {
	c = sort.Search(len(l.chunks)-1, func(c int) bool { return at(l.chunks[c+1].items[0]) > 0 })
	items := l.chunks[c].items
	i, found = sort.Find(len(items), func(i int) int { return -at(items[i]) })
	return c, i, found
}

// Len is the number of items.
func (l List[T]) Len() (n int) {
	for _, c := range l.chunks {
		n += len(c.items)
	}
	return n
}

// Get returns the item at a position, or the zero value.
func (l List[T]) Get(at Position[T]) (item T) {
	if len(l.chunks) > 0 {
		if c, i, found := l.search(at); found {
			item = l.chunks[c].items[i]
		}
	}
	return item
}

// All walks the items.
func (l List[T]) All() iter.Seq[T] { return func(yield func(T) bool) { l.walk(0, 0, yield) } }

// From walks the items at and after a position.
func (l List[T]) From(at Position[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		if len(l.chunks) > 0 {
			c, i, _ := l.search(at)
			l.walk(c, i, yield)
		}
	}
}

func (l List[T]) walk(c, i int, yield func(T) bool) {
	for ; c < len(l.chunks); c, i = c+1, 0 {
		for _, item := range l.chunks[c].items[i:] {
			if !yield(item) {
				return
			}
		}
	}
}

// Slice returns the items, which must not be changed. It has no spare capacity, so an append cannot reach the list.
func (l List[T]) Slice() []T {
	switch len(l.chunks) {
	case 0:
		return nil
	case 1:
		return slices.Clip(l.chunks[0].items)
	}
	if joined := l.joined.Load(); joined != nil {
		return *joined
	}
	joined := make([]T, 0, l.Len())
	for _, c := range l.chunks {
		joined = append(joined, c.items...)
	}
	l.joined.Store(&joined)
	return joined
}

// Put inserts an item at its position, or replaces the one that is there.
func (l *List[T]) Put(g Generation, at Position[T], item T) {
	if len(l.chunks) == 0 {
		*l = List[T]{owner: g, chunks: []chunk[T]{{g, []T{item}}}}
		return
	}
	c, i, found := l.search(at)
	items := l.writable(g, c)
	if found {
		(*items)[i] = item
	} else if *items = slices.Insert(*items, i, item); len(*items) > maxChunk {
		second := chunk[T]{g, slices.Clone((*items)[maxChunk/2:])}
		*items = slices.Clone((*items)[:maxChunk/2])
		l.chunks = slices.Insert(l.chunks, c+1, second)
	}
	l.changed()
}

// Remove reports whether there was an item at the position.
func (l *List[T]) Remove(g Generation, at Position[T]) bool {
	if len(l.chunks) == 0 {
		return false
	}
	c, i, found := l.search(at)
	if !found {
		return false
	}
	items := l.writable(g, c)
	if *items = slices.Delete(*items, i, i+1); len(*items) == 0 {
		l.chunks = slices.Delete(l.chunks, c, c+1)
	} else if len(*items) < cap(*items)/4 {
		*items = slices.Clone(*items)
	}
	l.changed()
	return true
}

func (l *List[T]) writable(g Generation, c int) *[]T {
	if l.owner != g {
		l.owner, l.chunks = g, slices.Clone(l.chunks)
	}
	if l.chunks[c].owner != g {
		l.chunks[c] = chunk[T]{g, slices.Clone(l.chunks[c].items)}
	}
	return &l.chunks[c].items
}

func (l *List[T]) changed() {
	if l.joined = nil; len(l.chunks) > 1 {
		l.joined = new(atomic.Pointer[[]T])
	}
}

// Groups is a sorted list for each key. It keeps no empty list. The zero Groups is empty.
type Groups[K comparable, T any] struct{ Map[K, List[T]] }

// Put is List.Put on one key's list.
func (x *Groups[K, T]) Put(g Generation, key K, at Position[T], item T) {
	list := x.Get(key)
	list.Put(g, at, item)
	x.Set(g, key, list)
}

// Remove is List.Remove on one key's list.
func (x *Groups[K, T]) Remove(g Generation, key K, at Position[T]) bool {
	list := x.Get(key)
	switch {
	case !list.Remove(g, at):
		return false
	case len(list.chunks) == 0:
		x.Delete(g, key)
	default:
		x.Set(g, key, list)
	}
	return true
}
