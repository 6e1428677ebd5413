// Package store keeps the bot's state: records of bytes, in buckets, with an optional expiry.
//
// Redis, an embedded file and memory stand behind one interface and pass one conformance suite.
// Table adds types and a format version on top.
package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Limits on what a record may hold.
const (
	MaxKeySize   = 4 << 10
	MaxValueSize = 8 << 20
)

// ClaimBucket holds the leader's claim, which is small and does not grow. Redis takes it even when it is out of memory.
const ClaimBucket = "leader"

var (
	// ErrNotFound means that a record is absent or has expired.
	ErrNotFound = errors.New("no such record")
	// ErrConflict means that a record no longer held the value that the caller expected.
	ErrConflict = errors.New("the record was changed by another writer")
)

// Record is one stored value.
type Record struct {
	Key   string
	Value []byte
	// Expires is kept to the millisecond. Zero means that the record is kept until deleted.
	Expires time.Time
}

// Store is safe for concurrent use. An expired record is invisible at once, by the caller's clock,
// and is collected during later writes. A write that failed with anything but ErrConflict may
// still have been applied.
type Store interface {
	// Get returns a record's value, or ErrNotFound.
	Get(ctx context.Context, bucket, key string) ([]byte, error)
	// List returns a bucket's records, ordered by key.
	List(ctx context.Context, bucket string) ([]Record, error)
	// Buckets names, in order, every bucket that holds records, and perhaps some that once did.
	Buckets(ctx context.Context) ([]string, error)
	// Swap writes value if the record still holds old, and else returns ErrConflict.
	// A nil old means that the record must be absent.
	Swap(ctx context.Context, bucket, key string, old, value []byte, expires time.Time) error
	// Put writes value, whatever the record holds.
	Put(ctx context.Context, bucket, key string, value []byte, expires time.Time) error
	// Delete removes a record. An absent record is no error.
	Delete(ctx context.Context, bucket, key string) error
	Close() error
}

// A backend is the part that differs between stores.
type backend interface {
	get(ctx context.Context, bucket, key string) ([]byte, error)
	list(ctx context.Context, bucket string) ([]Record, error)
	buckets(ctx context.Context) ([]string, error)
	apply(ctx context.Context, w write) error
	close() error
}

// A write is a Swap, a Put or a Delete.
type write struct {
	Record
	bucket  string
	remove  bool
	compare bool
	old     []byte
}

// allows reports whether the write may replace current, which is nil for an absent record.
func (w write) allows(current []byte) bool {
	return !w.compare || ((w.old == nil) == (current == nil) && bytes.Equal(w.old, current))
}

func (r Record) expired(now time.Time) bool {
	return !r.Expires.IsZero() && !r.Expires.After(now)
}

func (r Record) validate(bucket string) error {
	switch {
	case bucket == "" || r.Key == "":
		return errors.New("a record needs a bucket and a key")
	case len(bucket) > MaxKeySize || len(r.Key) > MaxKeySize:
		return fmt.Errorf("a bucket name or key is over the limit of %d bytes", MaxKeySize)
	case len(r.Value) > MaxValueSize:
		return fmt.Errorf("a value of %d bytes is over the limit of %d", len(r.Value), MaxValueSize)
	}
	return nil
}

// toMillis encodes an expiry. Zero stands for none, so times before 1970 become its first millisecond.
func toMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(t.UnixMilli(), 1)
}

func fromMillis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}

// checked makes a Store of a backend, adding the checks and the order that all stores share.
type checked struct{ backend backend }

func (c checked) Get(ctx context.Context, bucket, key string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return c.backend.get(ctx, bucket, key)
}

func (c checked) List(ctx context.Context, bucket string) ([]Record, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	records, err := c.backend.list(ctx, bucket)
	slices.SortFunc(records, func(a, b Record) int { return strings.Compare(a.Key, b.Key) })
	return records, err
}

func (c checked) Buckets(ctx context.Context) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	names, err := c.backend.buckets(ctx)
	slices.Sort(names)
	return names, err
}

func (c checked) Swap(ctx context.Context, bucket, key string, old, value []byte, expires time.Time) error {
	return c.apply(ctx, write{bucket: bucket, Record: Record{key, value, expires}, compare: true, old: old})
}

func (c checked) Put(ctx context.Context, bucket, key string, value []byte, expires time.Time) error {
	return c.apply(ctx, write{bucket: bucket, Record: Record{key, value, expires}})
}

func (c checked) Delete(ctx context.Context, bucket, key string) error {
	return c.apply(ctx, write{bucket: bucket, Record: Record{Key: key}, remove: true})
}

func (c checked) Close() error { return c.backend.close() }

func (c checked) apply(ctx context.Context, w write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := w.validate(w.bucket); err != nil {
		return err
	}
	return c.backend.apply(ctx, w)
}
