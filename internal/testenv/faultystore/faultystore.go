// Package faultystore is a store in memory that a test can take down, as Redis goes down.
package faultystore

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"k8sdiag/internal/state/store"
)

// ErrDown is what every read and write returns while the store is down.
var ErrDown = errors.New("the store is down")

// Store passes calls on to another store, unless it is down.
type Store struct {
	store.Store
	Down atomic.Bool
	// ReadOnly fails the writes alone, as a Redis does that is out of memory.
	ReadOnly atomic.Bool
}

// New returns one replica's connection to s.
func New(s store.Store) *Store { return &Store{Store: s} }

// Wipe deletes every record of s, as a restart of a Redis without persistence does.
func Wipe(ctx context.Context, s store.Store) error {
	buckets, err := s.Buckets(ctx)
	for _, bucket := range buckets {
		records, listErr := s.List(ctx, bucket)
		err = errors.Join(err, listErr)
		for _, r := range records {
			err = errors.Join(err, s.Delete(ctx, bucket, r.Key))
		}
	}
	return err
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, bucket, key string) ([]byte, error) {
	if s.Down.Load() {
		return nil, ErrDown
	}
	return s.Store.Get(ctx, bucket, key)
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, bucket string) ([]store.Record, error) {
	if s.Down.Load() {
		return nil, ErrDown
	}
	return s.Store.List(ctx, bucket)
}

// Swap implements store.Store.
func (s *Store) Swap(ctx context.Context, bucket, key string, old, value []byte, expires time.Time) error {
	return s.write(func() error { return s.Store.Swap(ctx, bucket, key, old, value, expires) })
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, bucket, key string, value []byte, expires time.Time) error {
	return s.write(func() error { return s.Store.Put(ctx, bucket, key, value, expires) })
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, bucket, key string) error {
	return s.write(func() error { return s.Store.Delete(ctx, bucket, key) })
}

func (s *Store) write(do func() error) error {
	if s.Down.Load() || s.ReadOnly.Load() {
		return ErrDown
	}
	return do()
}
