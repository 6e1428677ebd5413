package store

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"
)

func TestFileServesOneProcessAndOutlivesIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	first := openFile(t, path)
	ok(t, first.Put(t.Context(), "b", "k", []byte("v"), never))

	_, err := OpenFile(path)
	wantError(t, err, ErrInUse)

	ok(t, first.Close())
	wantValue(t, openFile(t, path), "b", "k", "v")
}

func TestAnotherKindOfFileIsLeftAlone(t *testing.T) {
	for _, lines := range []int{1, 5000} {
		path, content := filepath.Join(t.TempDir(), "config.yaml"), strings.Repeat("groupWait: 15s\n", lines)
		ok(t, os.WriteFile(path, []byte(content), 0o600))
		if _, err := OpenFile(path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want an error that names the file", err)
		}
		if after, _ := os.ReadFile(path); string(after) != content {
			t.Error("the file was changed")
		}
	}
}

func TestOpenRefusesANewerStoreAndLetsGoOfIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	s := openFile(t, path)
	ok(t, s.Put(t.Context(), "b", "k", []byte(`{"format":2}`), never))
	ok(t, s.Close())

	_, err := Open(t.Context(), "", path, slog.New(slog.DiscardHandler))
	wantError(t, err, ErrNewerFormat)
	wantValue(t, openFile(t, path), "b", "k", `{"format":2}`)
}

func TestExpiredRecordsAreCollected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file, inMemory := openFile(t, filepath.Join(t.TempDir(), "state.db")), NewMemory()
		for _, s := range []Store{file, inMemory} {
			ok(t, s.Put(t.Context(), "old", "kept", nil, never))
			for i := range 20 {
				ok(t, s.Put(t.Context(), "old", fmt.Sprint(i), nil, time.Now().Add(time.Second)))
			}
			time.Sleep(collectEvery)
			ok(t, s.Put(t.Context(), "other", "k", nil, never))
		}
		ok(t, file.backend.(*boltFile).db.View(func(tx *bolt.Tx) error {
			if n := tx.Bucket([]byte("old")).Stats().KeyN; n != 1 {
				t.Errorf("the file holds %d records, want 1", n)
			}
			return nil
		}))
		if n := len(inMemory.(checked).backend.(*memory).records["old"]); n != 1 {
			t.Errorf("memory holds %d records, want 1", n)
		}
	})
}
