package store

import (
	"errors"
	"strings"
	"testing"
)

func TestUpdateStartsAgainAfterAnotherWriter(t *testing.T) {
	s := NewMemory()
	table := NewTable[[]string](s, "b")
	ok(t, table.Update(t.Context(), "k", never, func(names *[]string, found bool) error {
		if !found {
			ok(t, table.Put(t.Context(), "k", []string{"rival"}, never))
		}
		*names = append(*names, "mine")
		return nil
	}))
	wantValue(t, s, "b", "k", `{"format":1,"data":["rival","mine"]}`)
}

func TestUpdateWritesNothingWhenTheChangeFails(t *testing.T) {
	s, refusal := NewMemory(), errors.New("no")
	wantError(t, NewTable[int](s, "b").Update(t.Context(), "k", never, func(*int, bool) error { return refusal }), refusal)
	wantAbsent(t, s, "b", "k")
}

func TestADamagedRecordIsNamedAndCanBeReplaced(t *testing.T) {
	for _, damaged := range []string{``, `{"format":1,"da`, `{"data":1}`, `{"format":1}`, `{"format":1,"data":"text"}`} {
		s := NewMemory()
		table := NewTable[int](s, "b")
		ok(t, s.Put(t.Context(), "b", "bad", []byte(damaged), never))
		ok(t, table.Put(t.Context(), "good", 1, never))

		values, err := table.List(t.Context())
		if len(values) != 1 || err == nil || !strings.Contains(err.Error(), `"bad"`) {
			t.Errorf("%s: listed %v, %v", damaged, values, err)
		}
		if table.Update(t.Context(), "bad", never, increment) == nil {
			t.Errorf("%s: updated as if it were absent", damaged)
		}
		ok(t, table.Put(t.Context(), "bad", 2, never))
		ok(t, table.Delete(t.Context(), "good"))
		wantList(t, s, "b", Record{Key: "bad", Value: []byte(`{"format":1,"data":2}`)})
	}
}
