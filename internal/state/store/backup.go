package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
	"unicode/utf8"
)

// backupFormat versions the file that Export writes, apart from the records in it.
const backupFormat = 1

// A backup is one JSON document, so that one cut short does not pass for a whole one.
type backup struct {
	Format  int            `json:"k8sdiagState"`
	Records []backupRecord `json:"records"`
}

// A backupRecord has Value if the stored bytes are compact JSON, as a Table's are, and else Bytes.
type backupRecord struct {
	Bucket  string          `json:"bucket"`
	Key     string          `json:"key"`
	Expires time.Time       `json:"expires,omitzero"`
	Value   json.RawMessage `json:"value,omitempty"`
	Bytes   []byte          `json:"bytes,omitzero"`
}

// Export writes every record of every bucket but the skipped ones to w, and counts them.
// It writes nothing unless all could be read. Buckets are read one after another, not at one instant.
func Export(ctx context.Context, s Store, w io.Writer, skip ...string) (int, error) {
	b := backup{Format: backupFormat, Records: []backupRecord{}}
	err := each(ctx, s, func(bucket string, r Record) error {
		if slices.Contains(skip, bucket) {
			return nil
		}
		record := backupRecord{Bucket: bucket, Key: r.Key, Expires: r.Expires.UTC(), Bytes: r.Value}
		if utf8.Valid(r.Value) && len(r.Value) > 0 && bytes.Equal(compact(r.Value), r.Value) {
			record.Value, record.Bytes = r.Value, nil
		}
		b.Records = append(b.Records, record)
		return nil
	})
	if err != nil {
		return 0, err
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	return len(b.Records), encoder.Encode(b)
}

// compact returns nil for what is not JSON.
func compact(value []byte) []byte {
	var out bytes.Buffer
	if json.Compact(&out, value) != nil {
		return nil
	}
	return out.Bytes()
}

// Backup is the checked content of a file that Export wrote.
type Backup struct {
	writes []write
}

// ParseBackup checks a whole backup, so that a bad one is refused before any store is touched.
func ParseBackup(data []byte) (*Backup, error) {
	var b backup
	err := json.Unmarshal(data, &b)
	switch {
	case b.Format > backupFormat:
		return nil, fmt.Errorf("a backup of format %d: %w", b.Format, ErrNewerFormat)
	case err != nil:
		return nil, fmt.Errorf("not a whole backup from `k8sdiag state export`: %w", err)
	case b.Format < 1 || b.Records == nil:
		return nil, errors.New("not a backup from `k8sdiag state export`: it lacks k8sdiagState or records")
	}
	parsed := &Backup{}
	seen := map[[2]string]bool{}
	for i, r := range b.Records {
		w, err := r.write()
		if name := [2]string{r.Bucket, r.Key}; seen[name] {
			err = errors.New("it comes twice")
		} else {
			seen[name] = true
		}
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, recordError(r.Bucket, r.Key, err))
		}
		parsed.writes = append(parsed.writes, w)
	}
	return parsed, nil
}

func (r backupRecord) write() (write, error) {
	w := write{bucket: r.Bucket, Record: Record{r.Key, r.Bytes, r.Expires}}
	if (r.Value == nil) == (r.Bytes == nil) {
		return w, errors.New("it needs either value or bytes")
	}
	if r.Value != nil {
		w.Value = compact(r.Value)
	}
	if _, err := unwrap(w.Value); errors.Is(err, ErrNewerFormat) {
		return w, err
	}
	return w, w.validate(w.bucket)
}

// Imported counts what became of a backup's records.
type Imported struct {
	// Kept counts those left out because the store already had their key.
	Written, Kept, Expired int
}

// Import adds a backup's records to s, and deletes nothing. What s already holds under the same key
// is kept unless overwrite is set. An import that failed halfway can be run again.
func (b *Backup) Import(ctx context.Context, s Store, overwrite bool) (Imported, error) {
	var counts Imported
	if _, err := checkFormat(ctx, s); err != nil {
		return counts, err
	}
	for _, w := range b.writes {
		var err error
		switch {
		case w.expired(time.Now()):
			counts.Expired++
			continue
		case overwrite:
			err = s.Put(ctx, w.bucket, w.Key, w.Value, w.Expires)
		default:
			err = s.Swap(ctx, w.bucket, w.Key, nil, w.Value, w.Expires)
		}
		switch {
		case err == nil:
			counts.Written++
		case errors.Is(err, ErrConflict):
			counts.Kept++
		default:
			return counts, recordError(w.bucket, w.Key, err)
		}
	}
	return counts, nil
}
