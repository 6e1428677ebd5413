package compat

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var record = flag.Bool("record", false, "add what is new to the records, as a release does")

// readRecord returns a record's lines, each of which is one promise.
func readRecord(t *testing.T, path string) []string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	released := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(released) == 0 && !*record {
		t.Fatalf("%s is empty", path)
	}
	return released
}

// writeRecord replaces a record under -record, unless that would hide a break.
func writeRecord(t *testing.T, path string, current []string) {
	t.Helper()
	if !*record || t.Failed() {
		return
	}
	text := strings.Join(slices.Compact(slices.Sorted(slices.Values(current))), "\n") + "\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func missing(released, current []string) (gone []string) {
	current = slices.Sorted(slices.Values(current))
	for _, line := range released {
		if _, found := slices.BinarySearch(current, line); !found {
			gone = append(gone, line)
		}
	}
	return gone
}

func TestOnlyRemovalsAreMissing(t *testing.T) {
	if diff := cmp.Diff([]string{"removed"}, missing([]string{"kept", "removed"}, []string{"kept", "added"})); diff != "" {
		t.Error(diff)
	}
}
