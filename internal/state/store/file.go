package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// ErrInUse means that another process has the embedded store open.
var ErrInUse = errors.New("it is in use by another process; the embedded store serves one process, and several replicas need Redis (REDIS_URL)")

const (
	// lockWait covers a predecessor that is just exiting.
	lockWait = time.Second
	// A stored value starts with its expiry, in big-endian Unix milliseconds.
	expirySize = 8
)

// File is the embedded store: one bbolt file, synced on every write.
type File struct{ checked }

// OpenFile opens the embedded store at path, creating it and its folder if need be.
// It refuses a damaged file with ErrDamaged, and leaves it as it is.
func OpenFile(path string) (*File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("opening the store %s: %w", path, err)
	}
	var db *bolt.DB
	err := verifyFile(path)
	if err == nil {
		db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait})
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = ErrInUse
	}
	if err != nil {
		return nil, fmt.Errorf("opening the store %s: %w", path, err)
	}
	return &File{checked{&boltFile{db: db}}}, nil
}

// Exclusive says that no other process can be using this store.
func (*File) Exclusive() bool { return true }

type boltFile struct {
	// mu admits one transaction at a time: after a panic bbolt may keep its own locks for good.
	mu        sync.Mutex
	db        *bolt.DB
	damage    error
	collected time.Time
}

// transact runs the database's View or Update. Once the file is found damaged, it is not touched again.
func (f *boltFile) transact(run func(func(*bolt.Tx) error) error, do func(*bolt.Tx) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.damage != nil {
		return f.damage
	}
	panicked, err := guarded(func() error { return run(do) })
	if panicked {
		f.damage = fmt.Errorf("the store %s: %w", f.db.Path(), err)
		return f.damage
	}
	return err
}

// decodeStored returns a record whose value is only valid during the transaction.
func decodeStored(key, stored []byte) (Record, error) {
	if len(stored) < expirySize {
		return Record{}, fmt.Errorf("the stored record %q is %w", key, ErrDamaged)
	}
	return Record{string(key), stored[expirySize:], fromMillis(int64(binary.BigEndian.Uint64(stored)))}, nil
}

// liveValue returns a record's value, or nil if there is none.
func liveValue(b *bolt.Bucket, key string) ([]byte, error) {
	if b == nil {
		return nil, nil
	}
	stored := b.Get([]byte(key))
	if stored == nil {
		return nil, nil
	}
	r, err := decodeStored([]byte(key), stored)
	if err != nil || r.expired(time.Now()) {
		return nil, err
	}
	return slices.Clone(r.Value), nil
}

func (f *boltFile) get(_ context.Context, bucket, key string) (value []byte, err error) {
	err = f.transact(f.db.View, func(tx *bolt.Tx) error {
		value, err = liveValue(tx.Bucket([]byte(bucket)), key)
		return err
	})
	if err == nil && value == nil {
		return nil, ErrNotFound
	}
	return value, err
}

func (f *boltFile) list(_ context.Context, bucket string) (records []Record, err error) {
	now := time.Now()
	err = f.transact(f.db.View, func(tx *bolt.Tx) error {
		b := tx.Bucket([]byte(bucket))
		if b == nil {
			return nil
		}
		return b.ForEach(func(key, stored []byte) error {
			r, err := decodeStored(key, stored)
			if err == nil && !r.expired(now) {
				r.Value = slices.Clone(r.Value)
				records = append(records, r)
			}
			return err
		})
	})
	return records, err
}

func (f *boltFile) buckets(context.Context) (names []string, err error) {
	err = f.transact(f.db.View, func(tx *bolt.Tx) error {
		return tx.ForEach(func(name []byte, _ *bolt.Bucket) error {
			names = append(names, string(name))
			return nil
		})
	})
	return names, err
}

func (f *boltFile) apply(_ context.Context, w write) error {
	return f.transact(f.db.Update, func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists([]byte(w.bucket))
		if err != nil {
			return err
		}
		if w.compare {
			current, err := liveValue(b, w.Key)
			if err != nil {
				return err
			}
			if !w.allows(current) {
				return ErrConflict
			}
		}
		if err := f.collect(tx, time.Now()); err != nil {
			return err
		}
		if w.remove {
			return b.Delete([]byte(w.Key))
		}
		stored := binary.BigEndian.AppendUint64(nil, uint64(toMillis(w.Expires)))
		return b.Put([]byte(w.Key), append(stored, w.Value...))
	})
}

func (f *boltFile) collect(tx *bolt.Tx, now time.Time) error {
	if now.Sub(f.collected) < collectEvery {
		return nil
	}
	f.collected = now
	return tx.ForEach(func(_ []byte, b *bolt.Bucket) error {
		// Deleting under a bbolt cursor skips keys, so they are gathered first.
		var expired []string
		cursor := b.Cursor()
		for key, stored := cursor.First(); key != nil; key, stored = cursor.Next() {
			if r, err := decodeStored(key, stored); err == nil && r.expired(now) {
				expired = append(expired, r.Key)
			}
		}
		for _, key := range expired {
			if err := b.Delete([]byte(key)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *boltFile) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.damage != nil {
		return f.damage
	}
	return f.db.Close()
}
