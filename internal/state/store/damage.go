package store

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"runtime/debug"
	"syscall"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// ErrDamaged means that a record, or the embedded store's file, cannot be read.
var ErrDamaged = errors.New("damaged")

// fileRemedy is what to do about a damaged embedded store.
const fileRemedy = "move the file aside, then load a backup with `k8sdiag state import`, or start without one: silences are then lost, and open problems are posted again"

func damagedFile(cause any) error {
	return fmt.Errorf("the file is %w (%v) and was left as it is; %s", ErrDamaged, cause, fileRemedy)
}

// guarded returns an error where bbolt, which trusts its file, panics or reads past the file's end.
func guarded(use func() error) (panicked bool, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if panicked = recover() != nil; panicked {
			err = damagedFile("a page is missing or unreadable")
		}
	}()
	return false, use()
}

// verifyFile reads all of an embedded store without writing to it. A missing or empty file is a new store.
func verifyFile(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // opening it reports what is wrong
	}
	// The list of free pages is loaded only once the file is known to be long enough.
	if err := readOnly(path, false, func(tx *bolt.Tx) error { return readAll(tx, path) }); err != nil {
		return err
	}
	// Check has its own goroutine, where a fault would end the process, so it comes last.
	return readOnly(path, true, func(tx *bolt.Tx) (first error) {
		if err := checkPageLengths(tx); err != nil {
			return err
		}
		for err := range tx.Check() {
			if first == nil {
				first = damagedFile(err)
			}
		}
		return first
	})
}

// checkPageLengths spares Check a walk through the billions of pages that a damaged header can claim.
func checkPageLengths(tx *bolt.Tx) error {
	pages := int(tx.Size()) / tx.DB().Info().PageSize
	for id := 0; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type != "free" {
			if id += page.OverflowCount; id >= pages {
				return damagedFile("a page runs past the end")
			}
		}
	}
	return nil
}

func readOnly(path string, freePages bool, view func(*bolt.Tx) error) error {
	_, err := guarded(func() error {
		db, err := bolt.Open(path, 0, &bolt.Options{Timeout: lockWait, ReadOnly: true, PreLoadFreelist: freePages})
		_, ofSystem := errors.AsType[syscall.Errno](err)
		if ofSystem || errors.Is(err, bolterrors.ErrTimeout) {
			return err
		} else if err != nil {
			return damagedFile("it is cut short, overwritten, or no store at all")
		}
		defer db.Close()
		return db.View(view)
	})
	return err
}

func readAll(tx *bolt.Tx, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() < tx.Size() {
		return damagedFile(fmt.Sprintf("it is cut off after %d of %d bytes", info.Size(), tx.Size()))
	}
	return tx.ForEach(func(_ []byte, b *bolt.Bucket) error {
		return b.ForEach(func(key, stored []byte) error {
			if len(key) == 0 || len(key) > MaxKeySize || len(stored) < expirySize || len(stored) > expirySize+MaxValueSize {
				return damagedFile("a record has an impossible size")
			}
			crc32.ChecksumIEEE(key) // reading them shows that they lie within the file
			crc32.ChecksumIEEE(stored)
			return nil
		})
	})
}

// AnyTable is a Table of any type.
type AnyTable interface {
	// check returns why a record cannot be read. It passes the records of other buckets.
	check(bucket string, r Record) error
}

func (t *Table[T]) check(bucket string, r Record) (err error) {
	if bucket == t.bucket {
		_, err = t.decode(r.Key, r.Value)
	}
	return err
}

// Unreadable returns an error for each record that lacks a format version, or does not have the type of its table.
func Unreadable(ctx context.Context, s Store, tables ...AnyTable) (unread []error, err error) {
	err = each(ctx, s, func(bucket string, r Record) error {
		if _, err := unwrap(r.Value); err != nil {
			unread = append(unread, recordError(bucket, r.Key, err))
			return nil
		}
		for _, table := range tables {
			if err := table.check(bucket, r); err != nil {
				unread = append(unread, err)
			}
		}
		return nil
	})
	return unread, err
}
