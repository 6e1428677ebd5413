package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Format is the version of the records that this release writes, and the newest that it reads.
const Format = 1

// ErrNewerFormat means that a later release wrote a record. It is neither read nor overwritten.
var ErrNewerFormat = errors.New("written by a newer k8sdiag: upgrade, or use another store")

// maxSwaps bounds the retries of one update. Every lost round is another writer's success.
const maxSwaps = 200

type envelope struct {
	Format int             `json:"format"`
	Data   json.RawMessage `json:"data"`
}

// unwrap returns the data of a stored value.
func unwrap(value []byte) (json.RawMessage, error) {
	var e envelope
	if err := json.Unmarshal(value, &e); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	switch {
	case e.Format > Format:
		return nil, fmt.Errorf("format %d, and this release reads up to %d: %w", e.Format, Format, ErrNewerFormat)
	case e.Format < 1 || e.Data == nil:
		return nil, fmt.Errorf("%w: it lacks a format version or data", ErrDamaged)
	}
	return e.Data, nil
}

// Table is a bucket of values of one type, stored as JSON with a format version.
type Table[T any] struct {
	store  Store
	bucket string
}

// NewTable returns the table kept in a bucket of s.
func NewTable[T any](s Store, bucket string) *Table[T] {
	return &Table[T]{s, bucket}
}

// Get returns the value under key, or ErrNotFound.
func (t *Table[T]) Get(ctx context.Context, key string) (T, error) {
	value, err := t.store.Get(ctx, t.bucket, key)
	if err != nil {
		var zero T
		return zero, err
	}
	return t.decode(key, value)
}

// List returns the table's values by key. The map is nil only if the store could not be read.
// Damaged or newer records are left out and named in the error, so that one does not hide the rest.
func (t *Table[T]) List(ctx context.Context) (map[string]T, error) {
	records, err := t.store.List(ctx, t.bucket)
	if err != nil {
		return nil, err
	}
	values := make(map[string]T, len(records))
	var unread []error
	for _, r := range records {
		v, err := t.decode(r.Key, r.Value)
		if err != nil {
			unread = append(unread, err)
			continue
		}
		values[r.Key] = v
	}
	return values, errors.Join(unread...)
}

// Put stores v under key, in place of anything but a record of a newer format.
func (t *Table[T]) Put(ctx context.Context, key string, v T, expires time.Time) error {
	return t.swap(ctx, key, expires, func(old []byte) (T, error) {
		return v, t.refuseNewer(key, old)
	})
}

// Update reads the value under key, lets change edit it, and stores it unless another writer came
// between, in which case it starts again: change may run several times. An error from change
// leaves the record as it is and is returned.
func (t *Table[T]) Update(ctx context.Context, key string, expires time.Time, change func(v *T, found bool) error) error {
	return t.swap(ctx, key, expires, func(old []byte) (v T, err error) {
		if old != nil {
			if v, err = t.decode(key, old); err != nil {
				return v, err
			}
		}
		err = change(&v, old != nil)
		return v, err
	})
}

// Delete removes the record under key, unless it is of a newer format. An absent record is no error.
func (t *Table[T]) Delete(ctx context.Context, key string) error {
	old, err := t.store.Get(ctx, t.bucket, key)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := t.refuseNewer(key, old); err != nil {
		return err
	}
	return t.store.Delete(ctx, t.bucket, key)
}

func (t *Table[T]) swap(ctx context.Context, key string, expires time.Time, next func(old []byte) (T, error)) error {
	for range maxSwaps {
		old, err := t.store.Get(ctx, t.bucket, key)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		v, err := next(old)
		if err != nil {
			return err
		}
		value, err := wrap(v)
		if err != nil {
			return recordError(t.bucket, key, err)
		}
		if err := t.store.Swap(ctx, t.bucket, key, old, value, expires); !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return recordError(t.bucket, key, ErrConflict)
}

func wrap[T any](v T) ([]byte, error) {
	return json.Marshal(struct {
		Format int `json:"format"`
		Data   T   `json:"data"`
	}{Format, v})
}

func (t *Table[T]) decode(key string, value []byte) (v T, err error) {
	data, err := unwrap(value)
	if err == nil {
		if err = json.Unmarshal(data, &v); err != nil {
			err = fmt.Errorf("%w: %w", ErrDamaged, err)
		}
	}
	if err != nil {
		return v, recordError(t.bucket, key, err)
	}
	return v, nil
}

func (t *Table[T]) refuseNewer(key string, value []byte) error {
	if _, err := unwrap(value); errors.Is(err, ErrNewerFormat) {
		return recordError(t.bucket, key, err)
	}
	return nil
}

func recordError(bucket, key string, err error) error {
	return fmt.Errorf("record %q in %q: %w", key, bucket, err)
}
