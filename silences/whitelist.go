package silences

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// AnyWriter as an entry's Writer matches every writer.
const AnyWriter = "*"

const maxPaths = 100

// NewEntry checks e and returns it with a fresh ID, its author and its time.
func NewEntry(e Entry, author string, now time.Time) (Entry, error) {
	e.Paths = slices.Compact(slices.Sorted(slices.Values(e.Paths)))
	if err := e.Validate(); err != nil {
		return Entry{}, err
	}
	if author == "" {
		return Entry{}, errors.New("a whitelist entry needs an author")
	}
	e.ID, e.Author, e.Created, e.Reason = newID(), author, now, strings.TrimSpace(e.Reason)
	e.RemovedBy, e.Removed = "", time.Time{}
	return e, nil
}

// Validate refuses an entry that is malformed, or that names a field which tells of an outage.
func (e Entry) Validate() error {
	switch {
	case e.Kind == "":
		return errors.New("a whitelist entry needs a kind, such as Node")
	case len(e.Paths) > maxPaths:
		return fmt.Errorf("a whitelist entry may have %d paths at most", maxPaths)
	case utf8.RuneCountInString(e.Reason) > maxReasonLength:
		return fmt.Errorf("the reason is longer than %d characters", maxReasonLength)
	}
	for _, path := range e.Paths {
		if err := checkPath(path); err != nil {
			return err
		}
		if guarded(e.Kind, path) {
			return fmt.Errorf("%s cannot be whitelisted: it tells of outages, pressure or cordons", path)
		}
	}
	return nil
}

// Matches tells whether the entry covers the write: its object, its writer and
// every path that it changed. Whatever the entry says, it never covers a
// node's health conditions, its node.kubernetes.io taints or its cordon.
func (e Entry) Matches(w Write) bool {
	if e.RemovedBy != "" || !strings.EqualFold(e.Kind, w.Kind) || !e.writerAmong(w.Writers) ||
		e.Cluster != "" && e.Cluster != w.Cluster || e.Name != "" && e.Name != w.Name {
		return false
	}
	for _, changed := range w.Paths {
		if guarded(w.Kind, changed) || !slices.ContainsFunc(e.Paths, func(p string) bool { return covers(p, changed) }) {
			return false
		}
	}
	return true
}

func (e Entry) writerAmong(writers []string) bool {
	if e.Writer == "" {
		return cmp.Or(writers...) == ""
	}
	return e.Writer == AnyWriter || slices.Contains(writers, e.Writer)
}

// Equal tells whether both entries name the same writes, whoever made them and when.
func (e Entry) Equal(other Entry) bool {
	return e.Cluster == other.Cluster && e.Name == other.Name && strings.EqualFold(e.Kind, other.Kind) &&
		e.Writer == other.Writer && sameSet(e.Paths, other.Paths)
}

// String says in words what the entry covers.
func (e Entry) String() string {
	writer := cmp.Or(e.Writer, "an unknown writer")
	if e.Writer == AnyWriter {
		writer = "any writer"
	}
	text := writer + " changing " + cmp.Or(strings.Join(e.Paths, ", "), "nothing")
	if e.Name == "" {
		text += " on any " + e.Kind
	} else {
		text += " on " + e.Kind + " " + e.Name
	}
	if e.Cluster != "" {
		text += " in " + e.Cluster
	}
	return text
}

// Propose returns the narrowest entry that covers the writes, leaving out those that no entry may cover.
// If they have several writers it is for the busiest: it never proposes any writer.
func Propose(writes []Write) (Entry, bool) {
	writes = slices.DeleteFunc(slices.Clone(writes), func(w Write) bool {
		return slices.ContainsFunc(w.Paths, func(p string) bool { return guarded(w.Kind, p) || checkPath(p) != nil })
	})
	e, ok := busiest(writes)
	if !ok {
		return Entry{}, false
	}
	writes = slices.DeleteFunc(writes, func(w Write) bool { return w.Kind != e.Kind || !e.writerAmong(w.Writers) })
	e.Cluster, e.Name = writes[0].Cluster, writes[0].Name
	for _, w := range writes {
		if w.Cluster != e.Cluster {
			e.Cluster = ""
		}
		if w.Name != e.Name {
			e.Name = ""
		}
		e.Paths = append(e.Paths, w.Paths...)
	}
	e.Paths = slices.Compact(slices.Sorted(slices.Values(e.Paths)))
	if e.Validate() != nil {
		return Entry{}, false
	}
	return e, true
}

// busiest returns the kind and writer with the most writes. Of equals, the first named wins.
func busiest(writes []Write) (Entry, bool) {
	type source struct{ kind, writer string }
	var order []source
	counts := map[source]int{}
	for _, w := range writes {
		for _, name := range slices.Compact(append(slices.Clone(w.Writers), "")) {
			if s := (source{w.Kind, name}); name != AnyWriter && (Entry{Writer: name}).writerAmong(w.Writers) {
				if counts[s]++; counts[s] == 1 {
					order = append(order, s)
				}
			}
		}
	}
	if len(order) == 0 {
		return Entry{}, false
	}
	most := slices.MaxFunc(order, func(a, b source) int { return cmp.Compare(counts[a], counts[b]) })
	return Entry{Kind: most.kind, Writer: most.writer}, true
}
