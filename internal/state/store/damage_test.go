package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// filledFile has branch pages, overflow pages and free pages.
func filledFile(t *testing.T) (path string, content []byte) {
	path = filepath.Join(t.TempDir(), "state.db")
	s := openFile(t, path)
	for i := range 40 {
		ok(t, NewTable[string](s, fmt.Sprint("b", i%3)).Put(t.Context(), fmt.Sprint(i), strings.Repeat("x", 4*i*i), never))
	}
	ok(t, s.Close())
	content, err := os.ReadFile(path)
	ok(t, err)
	return path, content
}

func TestADamagedFileIsNamedAndLeftAlone(t *testing.T) {
	_, whole := filledFile(t)
	used, refused := len(bytes.TrimRight(whole, "\x00")), map[string]int{}
	for at := 0; at < used; at += 2048 {
		overwritten := func(with byte, length int) []byte {
			content := bytes.Clone(whole)
			copy(content[at:], bytes.Repeat([]byte{with}, length))
			return content
		}
		for damage, content := range map[string][]byte{
			"cut": whole[:at+1], "zeroed to the end": overwritten(0, len(whole)), "zeroed in part": overwritten(0, 2048), "scrambled": overwritten(0xa5, 2048),
			"page too long": slices.Concat(whole[:at+15], []byte{0x7f}, whole[at+16:]),
		} {
			path := filepath.Join(t.TempDir(), "state.db")
			ok(t, os.WriteFile(path, content, 0o600))
			s, err := OpenFile(path)
			if err == nil { // the damage is in a free page, or within a value
				_, err = Unreadable(t.Context(), s)
				ok(t, errors.Join(err, s.Put(t.Context(), "b0", "new", nil, never), s.Close()))
				continue
			}
			refused[damage]++
			if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "state import") {
				t.Errorf("%s at %d: got %v, want the file and the remedy", damage, at, err)
			}
			if after, _ := os.ReadFile(path); !bytes.Equal(after, content) {
				t.Errorf("%s at %d: the file was changed", damage, at)
			}
		}
	}
	if len(refused) != 5 || refused["cut"] < used/2048 {
		t.Errorf("too few were refused: %v", refused)
	}
}

func TestAFileThatIsCutWhileOpenGivesErrors(t *testing.T) {
	path, _ := filledFile(t)
	s, err := OpenFile(path)
	ok(t, err)
	ok(t, os.Truncate(path, 0))
	_, err = s.List(t.Context(), "b0")
	wantError(t, err, ErrDamaged)
	wantError(t, s.Put(t.Context(), "b0", "k", nil, never), ErrDamaged)
	wantError(t, s.Close(), ErrDamaged)
}

func TestUnreadableRecordsAreNamed(t *testing.T) {
	s := NewMemory()
	for key, value := range map[string]string{"good": `{"format":1,"data":1}`, "mistyped": `{"format":1,"data":"one"}`, "zeroed": "\x00\x00"} {
		ok(t, s.Put(t.Context(), "numbers", key, []byte(value), never))
	}
	unread, err := Unreadable(t.Context(), s, NewTable[int](s, "numbers"), NewTable[bool](s, "other"))
	ok(t, err)
	if len(unread) != 2 || !strings.Contains(unread[0].Error(), `"mistyped"`) || !strings.Contains(unread[1].Error(), `"zeroed"`) {
		t.Errorf("got %q", unread)
	}
}
