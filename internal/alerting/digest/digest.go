// Package digest sums up a period from the incidents and the counts of writes, and posts it on schedule.
package digest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/state/decisions"
	"k8sdiag/internal/state/writecounts"
	"k8sdiag/silences"
)

const examples = 3

// Sources are what a digest is made from.
type Sources struct {
	// Live lists the incidents that are open or may reopen.
	Live        func(context.Context) ([]*incident.Incident, error)
	Archive     *incident.Archive
	WriteCounts *writecounts.Counter
	Ledger      *decisions.Ledger
}

// Scope says what a digest is about. The period includes To and not From.
type Scope struct {
	Name     string
	From, To time.Time
	Match    silences.Matchers
	// Audience, if not nil, has patterns for the namespaces that its readers may learn of.
	Audience []string
}

func (s Scope) has(t time.Time) bool { return t.After(s.From) && !t.After(s.To) }

func (s Scope) before() Scope {
	s.From, s.To = s.From.Add(-s.To.Sub(s.From)), s.From
	return s
}

func (s Scope) fired(in *incident.Incident) bool { return s.has(in.Created) || s.has(in.Opened) }

// touches reports whether the incident was open at some time in the period.
func (s Scope) touches(in *incident.Incident) bool {
	return !in.Created.After(s.To) && (in.Open() || in.Resolved.After(s.From))
}

// Build makes a digest. It fails rather than sum up a part of the period as if it were all.
func (src Sources) Build(ctx context.Context, scope Scope) (notify.Digest, error) {
	live, err1 := src.Live(ctx)
	closed, err2 := src.Archive.History(ctx)
	sheets, err3 := src.WriteCounts.Sheets(ctx)
	if err := errors.Join(err1, err2, err3); err != nil {
		return notify.Digest{}, fmt.Errorf("reading the period's incidents: %w", cmp.Or(err1, err2, err3))
	}
	byID := map[string]*incident.Incident{}
	for _, in := range slices.Concat(closed, live) {
		if in = in.ListedFor(scope.Audience); in != nil && !passing(in) && scope.Match.Match(in.Lead().Labels) {
			byID[in.ID] = in
		}
	}
	joinMoved(byID)
	d := notify.Digest{Name: scope.Name, From: scope.From, To: scope.To}
	countIncidents(&d, scope, slices.SortedFunc(maps.Values(byID), incident.Worse))
	countWrites(&d, scope, sheets, src.Ledger.Entries())
	for _, s := range src.Ledger.Silences() {
		soon := s.End.Before(scope.To.Add(scope.To.Sub(scope.From)))
		if soon && !s.IsWindow() && incident.OwnSilence(scope.Audience, s.Matchers) {
			d.Expiring = append(d.Expiring, s)
		}
	}
	return d, nil
}

// passing tells a condition that was over before anybody had to hear of it.
func passing(in *incident.Incident) bool {
	return !in.Open() && !in.Lead().Occurrence() && !in.Resolved.After(in.Due) && in.Opened.Equal(in.Created)
}

// Empty reports whether a digest has nothing to tell. Routine writes are nothing.
func Empty(d notify.Digest) bool {
	return d.Fired+d.Resolved+d.Closed+d.Open+len(d.Quiet)+len(d.Silenced)+len(d.Whitelisted)+len(d.Expiring)+len(d.Suggestions) == 0
}

func countIncidents(d *notify.Digest, scope Scope, worstFirst []*incident.Incident) {
	alerted, quieted, silenced := causes{}, causes{}, map[string]int{}
	var toResolve []time.Duration
	for _, in := range worstFirst {
		lead := in.Lead()
		if in.Quiet {
			quieted.add(lead.Rule, in, scope.touches(in), scope.before().touches(in))
			continue
		}
		alerted.add(string(lead.Code), in, scope.fired(in), scope.before().fired(in))
		switch {
		case in.Open():
			d.Open++
		case !scope.has(in.Resolved):
		case lead.Outcome != "":
			d.Closed++
		default:
			d.Resolved++
			// An occurrence ends by a timer, which says nothing of how fast anybody was.
			if !lead.Occurrence() {
				toResolve = append(toResolve, in.Resolved.Sub(in.Since))
			}
		}
		for id, matchers := range in.Muted {
			switch {
			case !scope.touches(in):
			case id == "":
				silenced["silences that reach beyond this channel"]++
			default:
				silenced[matchers+" ("+id+")"]++
			}
		}
	}
	for _, c := range alerted {
		d.Fired, d.FiredBefore = d.Fired+c.Count, d.FiredBefore+c.Before
	}
	if slices.Sort(toResolve); len(toResolve) > 0 {
		d.MedianToResolve = (toResolve[(len(toResolve)-1)/2] + toResolve[len(toResolve)/2]) / 2
	}
	d.Causes, d.Quiet, d.Silenced = alerted.ranked(), quieted.ranked(), ranked(silenced)
}

type causes map[string]notify.CauseCount

func (all causes) add(cause string, in *incident.Incident, now, before bool) {
	c := all[cause]
	c.Cause = cause
	if before {
		c.Before++
	}
	if now {
		if c.Count++; len(c.Examples) < examples {
			c.Examples = append(c.Examples, in.Alert())
		}
	}
	all[cause] = c
}

func (all causes) ranked() []notify.CauseCount {
	list := slices.SortedFunc(maps.Values(all), func(a, b notify.CauseCount) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Cause, b.Cause)) })
	return slices.DeleteFunc(list, func(c notify.CauseCount) bool { return c.Count == 0 })
}

func ranked(counts map[string]int) (list []notify.Tally) {
	for name, count := range counts {
		list = append(list, notify.Tally{Name: name, Count: count})
	}
	slices.SortFunc(list, func(a, b notify.Tally) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Name, b.Name)) })
	return list
}
