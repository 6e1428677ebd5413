package writecounts

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/state/store"
	"k8sdiag/internal/testenv/faultystore"
	"k8sdiag/silences"
)

func writeTo(node, entry string) Row {
	return Row{Write: silences.Write{Kind: "Node", Name: node}, Entry: entry}
}

// counts gives each sheet's counts by node or by whitelist entry.
func counts(t *testing.T, c *Counter, wantErr error) (all []map[string]int) {
	t.Helper()
	sheets, err := c.Sheets(t.Context())
	if !errors.Is(err, wantErr) {
		t.Fatalf("reading gives %v, want %v", err, wantErr)
	}
	for _, sheet := range sheets {
		byName := map[string]int{}
		for _, row := range sheet.Rows {
			byName[row.Write.Name+row.Entry] = row.Count
		}
		all = append(all, byName)
	}
	return all
}

func TestCountsSurviveAnOutageAndARestart(t *testing.T) {
	s, now := faultystore.New(store.NewMemory()), time.Now()
	c := New(s)
	for _, row := range []Row{writeTo("n1", ""), writeTo("n1", ""), writeTo("n1", "entry"), writeTo("n2", "entry")} {
		c.Add(row, now)
	}
	c.Add(writeTo("n1", ""), now.Add(time.Hour))
	c.Cut()
	c.Add(writeTo("n2", ""), now.Add(time.Hour+time.Second))
	want := []map[string]int{{"n1": 2, "entry": 2}, {"n1": 1}, {"n2": 1}}

	s.Down.Store(true)
	if err := c.Save(t.Context()); !errors.Is(err, faultystore.ErrDown) {
		t.Errorf("saving: %v", err)
	}
	if diff := cmp.Diff(want, counts(t, c, faultystore.ErrDown)); diff != "" {
		t.Errorf("in memory (-want +got):\n%s", diff)
	}
	s.Down.Store(false)
	if err := c.Save(t.Context()); err != nil || len(c.sheets) != 1 {
		t.Errorf("saving gives %v, and leaves %d sheets in memory, want the current one", err, len(c.sheets))
	}
	if diff := cmp.Diff(want, counts(t, New(s), nil)); diff != "" {
		t.Errorf("after a restart (-want +got):\n%s", diff)
	}
}

func TestAFullSheetKeepsBusyRowsAndWhitelistHits(t *testing.T) {
	c, now := New(store.NewMemory()), time.Now()
	for _, row := range []Row{writeTo("n1", "entry"), writeTo("busy", ""), writeTo("busy", "")} {
		c.Add(row, now)
	}
	for i := range 2 * maxRows {
		c.Add(writeTo(fmt.Sprint(i), ""), now)
	}
	got := counts(t, c, nil)[0]
	if len(got) != maxRows || got["entry"] != 1 || got["busy"] != 2 || got[fmt.Sprint(2*maxRows-1)] != 1 {
		t.Errorf("%d rows: %v", len(got), got)
	}
}

func TestAPeriodCountsItsOwnWrites(t *testing.T) {
	s, start := store.NewMemory(), time.Now()
	c, end := New(s), start.Add(50*time.Minute)
	for at := start; !at.After(end); at = at.Add(10 * time.Second) {
		c.Add(writeTo("steady", ""), at)
		if age := end.Sub(at); age > 6*time.Minute && age <= 10*time.Minute {
			c.Add(writeTo("burst", ""), at)
		}
	}
	if err := c.Save(t.Context()); err != nil {
		t.Fatal(err)
	}
	sheets, err := New(s).Sheets(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	sheet, withoutSpans := sheets[0], Row{Count: 301}
	for period, want := range map[time.Duration][]int{3 * time.Minute: {18, 0, 18}, 8 * time.Minute: {48, 11, 48}, time.Hour: {301, 24, 301}} {
		var got []int
		for _, row := range append(sheet.Rows[:2:2], withoutSpans) {
			got = append(got, sheet.Between(row, end.Add(-period), end))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("the last %s (-want +got):\n%s", period, diff)
		}
	}
}
