// Package writecounts counts the writes that make no incident, for digests and for
// the whitelist's hit counts. Counts are kept in sheets of up to an hour.
package writecounts

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/state/store"
	"k8sdiag/silences"
)

const (
	// The name of the bucket is part of the stored format.
	bucket      = "tallies"
	sheetLength = time.Hour
	// maxRows bounds a sheet. Past it, the least busy row gives way to a new one.
	maxRows = 200
)

// Sheet is the counts of one stretch of time. Its JSON form is stored.
type Sheet struct {
	Start time.Time `json:"start"`
	Last  time.Time `json:"last"`
	Rows  []Row     `json:"rows"`
}

// Row counts writes that are alike.
type Row struct {
	Write silences.Write `json:"write"`
	Count int            `json:"count"`
	// Entry is the ID of the whitelist entry that covered them, and EntryText what it said.
	Entry     string `json:"entry,omitempty"`
	EntryText string `json:"entryText,omitempty"`
	// Noise is set if no rule classified them as benign.
	Noise bool `json:"noise,omitempty"`
	// Fight is set if any of them undid another writer's change.
	Fight bool `json:"fight,omitempty"`
	// Spans say when they were made; see Sheet.Between. Older records have none.
	Spans []span `json:"spans,omitempty"`
}

// Counter is safe for concurrent use.
type Counter struct {
	table *store.Table[Sheet]

	mu      sync.Mutex
	current string
	// sheets holds the current sheet, and the closed ones that are not in the store yet.
	sheets map[string]*Sheet
	dirty  bool
	saving sync.Mutex
}

// New returns a counter that saves to s.
func New(s store.Store) *Counter {
	return &Counter{table: store.NewTable[Sheet](s, bucket), sheets: map[string]*Sheet{}}
}

// Add counts one write, described by row.
func (c *Counter) Add(row Row, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sheet := c.sheets[c.current]
	if sheet == nil || now.Sub(sheet.Start) >= sheetLength {
		sheet, c.current = &Sheet{Start: now}, rand.Text()
		c.sheets[c.current] = sheet
	}
	sheet.Last, c.dirty = now, true
	// An entry's hits share one row, so that none is pushed out.
	if row.Entry != "" {
		row.Write = silences.Write{Cluster: row.Write.Cluster, Kind: row.Write.Kind}
	}
	least, second := -1, int(now.Sub(sheet.Start).Seconds())
	for i := range sheet.Rows {
		known := &sheet.Rows[i]
		if known.Entry == row.Entry && known.Noise == row.Noise && incident.SameWrite(known.Write, row.Write) {
			known.Count++
			known.Fight, known.Spans = known.Fight || row.Fight, withWrite(known.Spans, second)
			return
		}
		if known.Entry == "" && (least < 0 || known.Count < sheet.Rows[least].Count) {
			least = i
		}
	}
	if row.Count, row.Spans = 1, withWrite(nil, second); len(sheet.Rows) >= maxRows && least >= 0 {
		sheet.Rows[least] = row
	} else {
		sheet.Rows = append(sheet.Rows, row)
	}
}

// Cut closes the current sheet, so that no sheet spans two digests.
func (c *Counter) Cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = ""
}

func (c *Counter) copies() map[string]Sheet {
	all := map[string]Sheet{}
	for key, sheet := range c.sheets {
		rows := slices.Clone(sheet.Rows)
		for i := range rows {
			rows[i].Spans = slices.Clone(rows[i].Spans)
		}
		all[key] = Sheet{sheet.Start, sheet.Last, rows}
	}
	return all
}

// Save writes the counts that have changed.
func (c *Counter) Save(ctx context.Context) error {
	c.saving.Lock()
	defer c.saving.Unlock()
	c.mu.Lock()
	var sheets map[string]Sheet
	if c.dirty {
		sheets = c.copies()
	}
	current := c.current
	c.dirty = false
	c.mu.Unlock()

	for key, sheet := range sheets {
		err := c.table.Put(ctx, key, sheet, sheet.Last.Add(incident.Retention))
		c.mu.Lock()
		if c.dirty = c.dirty || err != nil; err == nil && key != current {
			delete(c.sheets, key)
		}
		c.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// Sheets returns all sheets, oldest first. If the store fails it returns those in memory, with the error.
func (c *Counter) Sheets(ctx context.Context) ([]Sheet, error) {
	all := map[string]Sheet{}
	c.mu.Lock()
	unsaved := c.copies()
	c.mu.Unlock()
	stored, err := c.table.List(ctx)
	maps.Copy(all, stored)
	maps.Copy(all, unsaved)
	if stored != nil {
		err = nil
	}
	return slices.SortedFunc(maps.Values(all), func(a, b Sheet) int { return a.Start.Compare(b.Start) }), err
}

// Table is where the counts are kept.
func (c *Counter) Table() store.AnyTable { return c.table }
