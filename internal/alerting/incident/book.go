package incident

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// Book holds the leader's live incidents in memory, which is the truth while it
// leads: alerts go on when the store is away. Archive writes it to the store.
type Book struct {
	mu      sync.Mutex
	tx      Tx
	changed chan struct{}
}

// Tx is the content of a Book while it is locked. It is valid inside Book.Edit only.
type Tx struct {
	Incidents map[string]*Incident
	Summaries map[string]*Summary
	// Progress is, by cluster, the time up to which occurrences have been taken in.
	Progress map[string]time.Time

	unsaved map[string]bool
	changed bool
}

// NewBook returns an empty book.
func NewBook() *Book {
	return &Book{changed: make(chan struct{}), tx: Tx{
		Incidents: map[string]*Incident{}, Summaries: map[string]*Summary{},
		Progress: map[string]time.Time{}, unsaved: map[string]bool{},
	}}
}

// Edit runs edit with the book locked. It must not block.
func (b *Book) Edit(edit func(*Tx)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit(&b.tx)
	if b.tx.changed {
		close(b.changed)
		b.changed, b.tx.changed = make(chan struct{}), false
	}
}

// Changed returns a channel that is closed at the next change that people might see.
func (b *Book) Changed() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.changed
}

// Copies returns the incidents as they are now.
func (b *Book) Copies() []*Incident {
	var all []*Incident
	b.Edit(func(tx *Tx) {
		for _, in := range tx.Incidents {
			all = append(all, in.Clone())
		}
	})
	slices.SortFunc(all, func(a, b *Incident) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// Copy returns one incident as it is now, or nil.
func (b *Book) Copy(id string) (in *Incident) {
	b.Edit(func(tx *Tx) {
		if live := tx.Incidents[id]; live != nil {
			in = live.Clone()
		}
	})
	return in
}

// manyIncidents is how many take too long to list for a mere footnote.
const manyIncidents = 500

// Crowded reports whether the book has very many incidents.
func (b *Book) Crowded() (crowded bool) {
	b.Edit(func(tx *Tx) { crowded = len(tx.Incidents) > manyIncidents })
	return crowded
}

// Changed records a change that people might see.
func (tx *Tx) Changed(in *Incident) {
	in.Revision++
	tx.changed = true
	tx.MarkUnsaved(in)
}

// End resolves an incident that no pass will look at again, and says why.
func (tx *Tx) End(in *Incident, ending Ending, now time.Time) {
	for _, part := range in.Parts {
		if part.Active() {
			part.Ended, part.Ending, part.Outcome = now, ending.Text, ending.Outcome
		}
	}
	in.Resolved = now
	tx.Changed(in)
}

// MarkUnsaved records a change that only the store needs.
func (tx *Tx) MarkUnsaved(in *Incident) { tx.unsaved[in.ID] = true }

// MarkSummaryUnsaved records a change to a summary.
func (tx *Tx) MarkSummaryUnsaved(s *Summary) { tx.unsaved[s.ID] = true }
