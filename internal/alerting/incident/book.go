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
	pages   Pages
	changed chan struct{}
}

// Pages is the content of a Book. It is valid inside Book.Edit only.
type Pages struct {
	Incidents map[string]*Incident
	Summaries map[string]*Summary
	// Progress is, by cluster, the time up to which occurrences have been taken in.
	Progress map[string]time.Time

	unsaved map[string]bool
	changed bool
}

// NewBook returns an empty book.
func NewBook() *Book {
	return &Book{changed: make(chan struct{}), pages: Pages{
		Incidents: map[string]*Incident{}, Summaries: map[string]*Summary{},
		Progress: map[string]time.Time{}, unsaved: map[string]bool{},
	}}
}

// Edit runs edit with the book locked. It must not block.
func (b *Book) Edit(edit func(*Pages)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit(&b.pages)
	if b.pages.changed {
		close(b.changed)
		b.changed, b.pages.changed = make(chan struct{}), false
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
	b.Edit(func(p *Pages) {
		for _, in := range p.Incidents {
			all = append(all, in.Clone())
		}
	})
	slices.SortFunc(all, func(a, b *Incident) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// Changed records a change that people might see.
func (p *Pages) Changed(in *Incident) {
	in.Revision++
	p.changed = true
	p.Noted(in)
}

// End resolves an incident that no pass will look at again, and says why.
func (p *Pages) End(in *Incident, ending string, now time.Time) {
	for _, part := range in.Parts {
		if part.Active() {
			part.Ended, part.Ending = now, ending
		}
	}
	in.Resolved = now
	p.Changed(in)
}

// Noted records a change that only the store needs.
func (p *Pages) Noted(in *Incident) { p.unsaved[in.ID] = true }

// NotedSummary records a change to a summary.
func (p *Pages) NotedSummary(s *Summary) { p.unsaved[s.ID] = true }
