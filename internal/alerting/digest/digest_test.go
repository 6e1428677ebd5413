package digest

import (
	"context"
	"testing"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/state/decisions"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/state/writecounts"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

func minute(n int) time.Time { return time.Date(2046, time.March, 5, 6, n, 0, 0, time.UTC) }

func build(t *testing.T, from int, counts *writecounts.Counter, incidents ...*incident.Incident) notify.Digest {
	t.Helper()
	s := store.NewMemory()
	d, err := Sources{
		Live:    func(context.Context) ([]*incident.Incident, error) { return incidents, nil },
		Archive: incident.NewArchive(s), WriteCounts: counts, Ledger: decisions.New(s, func() *config.Config { return &config.Config{} }, time.Now),
	}.Build(t.Context(), Scope{From: minute(from), To: minute(60)})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func ended(id, pod string, from, to int, outcome notify.Outcome) *incident.Incident {
	at := minute(from)
	return &incident.Incident{ID: id, Created: at, Opened: at, Since: at, Due: at, Resolved: minute(to), Parts: []*incident.Part{{
		Key: id, Signal: rules.PodPending, About: []kube.Ref{{Kind: kube.KindPod, Namespace: "shop", Name: pod}}, Fired: at, Ended: minute(to), Outcome: outcome,
	}}}
}

func TestAProblemThatMovesCountsOnce(t *testing.T) {
	all := []*incident.Incident{
		ended("a", "web", 1, 11, notify.Moved), ended("b", "web", 10, 21, notify.Moved), ended("c", "web", 20, 41, ""),
		ended("d", "db", 6, 8, notify.Closed), ended("e", "cart", 6, 8, notify.Moved),
	}
	for from, fired := range map[int]int{0: 3, 5: 2} {
		d := build(t, from, writecounts.New(store.NewMemory()), all...)
		if d.Fired != fired || d.Outcomes() != "1 resolved, 2 closed or moved, 0 still open" || d.MedianToResolve != 40*time.Minute {
			t.Errorf("from minute %d: %d fired, %s, median %s", from, d.Fired, d.Outcomes(), d.MedianToResolve)
		}
	}
}

func TestNoEntryIsSuggestedForALoopOrAFight(t *testing.T) {
	counts := writecounts.New(store.NewMemory())
	for i, c := range []struct {
		writer, kind, path string
		every              time.Duration
		fight              bool
	}{
		{"inventory", "Node", "metadata.annotations[sync]", 5 * time.Second, false},
		{"hot", "Node", "metadata.annotations[seen]", time.Second / 5, false},
		{"operator", "Widget", "status.checked", 2 * time.Second, false},
		{"marked", "Node", "metadata.labels[pool]", 5 * time.Second, true},
		{"left", "Node", "metadata.labels[tier]", 5 * time.Second, false},
		{"right", "Node", "metadata.labels[tier]", 5 * time.Second, false},
	} {
		for n := range 30 {
			w := silences.Write{Kind: c.kind, Name: "n1", Writers: []string{c.writer}, Paths: []string{c.path}}
			counts.Add(writecounts.Row{Write: w, Noise: true, Fight: c.fight}, minute(1+5*i).Add(time.Duration(n)*c.every))
		}
	}
	if got := build(t, 0, counts).Suggestions; len(got) != 1 || got[0].Entry.Writer != "inventory" || got[0].Writes != 30 {
		t.Errorf("suggested %+v", got)
	}
}
