package store

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMemoryConforms(t *testing.T) { conforms(t, NewMemory()) }

func TestFileConforms(t *testing.T) {
	conforms(t, openFile(t, filepath.Join(t.TempDir(), "new folder", "状态.db")))
}

var never time.Time

// conforms is the behaviour that every store shares. Each case has a bucket of its own.
func conforms(t *testing.T, s Store) {
	for name, test := range map[string]func(*testing.T, Store, string){
		"round trip": testRoundTrip, "swap": testSwap, "expiry": testExpiry, "limits": testLimits,
		"buckets": testBuckets, "contention": testContention, "newer format": testNewerFormat,
	} {
		t.Run(name, func(t *testing.T) { test(t, s, name) })
	}
}

func testRoundTrip(t *testing.T, s Store, bucket string) {
	ctx := t.Context()
	want := []Record{
		{Key: "a", Value: []byte{0, 0xff, '\r', '\n'}},
		{Key: "empty", Value: []byte{}},
		{Key: "生产/{x} *", Value: []byte("值"), Expires: time.Now().Add(time.Hour).Truncate(time.Millisecond)},
	}
	wantList(t, s, bucket)
	for _, r := range slices.Backward(want) {
		given := slices.Clone(r.Value)
		ok(t, s.Put(ctx, bucket, r.Key, given, r.Expires))
		clear(given) // the store shares no bytes with its callers, in either direction
		clear(wantValue(t, s, bucket, r.Key, string(r.Value)))
	}
	wantList(t, s, bucket, want...)
	ok(t, s.Delete(ctx, bucket, "a"))
	ok(t, s.Delete(ctx, bucket, "a"))
	wantAbsent(t, s, bucket, "a")
	wantList(t, s, bucket, want[1:]...)
}

func testSwap(t *testing.T, s Store, bucket string) {
	one, two, empty := []byte("1"), []byte("2"), []byte{}
	for i, step := range []struct {
		old, value []byte
		want       error
	}{
		{one, two, ErrConflict},
		{empty, two, ErrConflict},
		{nil, one, nil},
		{nil, one, ErrConflict}, // a second writer of the same bytes has still lost
		{two, two, ErrConflict},
		{one, empty, nil},
		{nil, one, ErrConflict},
		{empty, two, nil},
	} {
		if err := s.Swap(t.Context(), bucket, "k", step.old, step.value, never); !errors.Is(err, step.want) {
			t.Fatalf("step %d: got %v, want %v", i, err, step.want)
		}
	}
	wantValue(t, s, bucket, "k", "2")
}

func testExpiry(t *testing.T, s Store, bucket string) {
	ctx, value := t.Context(), []byte("v")
	soon := time.Now().Add(50 * time.Millisecond)
	ok(t, s.Put(ctx, bucket, "soon", value, soon))
	ok(t, s.Put(ctx, bucket, "1970", value, time.Unix(0, 0)))
	ok(t, s.Put(ctx, bucket, "reprieved", value, soon))
	ok(t, s.Put(ctx, bucket, "reprieved", value, never))
	time.Sleep(time.Until(soon))

	wantAbsent(t, s, bucket, "soon")
	wantAbsent(t, s, bucket, "1970")
	wantList(t, s, bucket, Record{Key: "reprieved", Value: value})
	wantError(t, s.Swap(ctx, bucket, "soon", value, value, never), ErrConflict)
	ok(t, s.Swap(ctx, bucket, "soon", nil, []byte("anew"), never))
	wantValue(t, s, bucket, "soon", "anew")
	wantValue(t, s, bucket, "reprieved", "v")
}

func testLimits(t *testing.T, s Store, bucket string) {
	ctx := t.Context()
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	for name, err := range map[string]error{
		"no key":      s.Put(ctx, bucket, "", nil, never),
		"no bucket":   s.Put(ctx, "", "k", nil, never),
		"long key":    s.Put(ctx, bucket, strings.Repeat("k", MaxKeySize+1), nil, never),
		"large value": s.Put(ctx, bucket, "k", make([]byte, MaxValueSize+1), never),
		"cancelled":   s.Put(cancelled, bucket, "k", nil, never),
	} {
		if err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	wantList(t, s, bucket)
	ok(t, s.Put(ctx, bucket, strings.Repeat("k", MaxKeySize), bytes.Repeat([]byte("v"), 1<<20), never))
}

func testBuckets(t *testing.T, s Store, bucket string) {
	ok(t, s.Put(t.Context(), bucket, "a:b", []byte("1"), never))
	ok(t, s.Put(t.Context(), bucket+":a", "b", []byte("2"), never))
	wantList(t, s, bucket, Record{Key: "a:b", Value: []byte("1")})
	names, err := s.Buckets(t.Context())
	ok(t, err)
	if !slices.IsSorted(names) || !slices.Contains(names, bucket) || !slices.Contains(names, bucket+":a") {
		t.Errorf("buckets: %q", names)
	}
}

func testContention(t *testing.T, s Store, bucket string) {
	const writers, rounds = 5, 10
	counters := NewTable[int](s, bucket)
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for range rounds {
				if err := counters.Update(t.Context(), "n", never, increment); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	wantValue(t, s, bucket, "n", `{"format":1,"data":50}`)
}

func testNewerFormat(t *testing.T, s Store, bucket string) {
	const newer = `{"format":2,"data":{"shape":"unknown"}}`
	ctx, table := t.Context(), NewTable[int](s, bucket)
	ok(t, s.Put(ctx, bucket, "new", []byte(newer), never))
	ok(t, table.Put(ctx, "old", 7, never))

	_, getErr := table.Get(ctx, "new")
	readable, listErr := table.List(ctx)
	_, formatErr := checkFormat(ctx, s)
	for _, err := range []error{
		getErr, listErr, table.Put(ctx, "new", 1, never), table.Update(ctx, "new", never, increment), table.Delete(ctx, "new"), formatErr,
	} {
		wantError(t, err, ErrNewerFormat)
	}
	wantValue(t, s, bucket, "new", newer)
	if diff := cmp.Diff(map[string]int{"old": 7}, readable); diff != "" {
		t.Error(diff)
	}
}

func increment(n *int, _ bool) error {
	*n++
	return nil
}

func openFile(t *testing.T, path string) *File {
	t.Helper()
	s, err := OpenFile(path)
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	return s
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got the error %v, want %v", got, want)
	}
}

func wantValue(t *testing.T, s Store, bucket, key, want string) []byte {
	t.Helper()
	got, err := s.Get(t.Context(), bucket, key)
	if err != nil || got == nil || string(got) != want {
		t.Errorf("%s/%s: got %q, %v; want %q", bucket, key, got, err, want)
	}
	return got
}

func wantAbsent(t *testing.T, s Store, bucket, key string) {
	t.Helper()
	_, err := s.Get(t.Context(), bucket, key)
	wantError(t, err, ErrNotFound)
}

func wantList(t *testing.T, s Store, bucket string, want ...Record) {
	t.Helper()
	got, err := s.List(t.Context(), bucket)
	ok(t, err)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("bucket %s (-want +got):\n%s", bucket, diff)
	}
}
