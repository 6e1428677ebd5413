package paging

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify/alertmanager"
)

const (
	// An Alertmanager forgets its alerts when it restarts, so each is sent again after refresh, or after slowRefresh if there are many.
	refresh, slowRefresh, manyPages = 15 * time.Second, time.Minute, 500
	firstRetry, longestRetry        = time.Second, 5 * time.Second
	// batchSize keeps a call under the 1 MiB that proxies take by default.
	batchSize = 64
	// An end that lies in Alertmanager's future does not shorten an alert, so ends are dated back by skew.
	skew = 2 * time.Second
)

// sender is the loop of one Alertmanager.
type sender struct {
	*pager
	client *alertmanager.Client
	wake   chan struct{}
	// sent is what it has accepted since it last failed.
	sent map[string]receipt
}

type receipt struct {
	entry
	at time.Time
}

func newSender(p *pager, client *alertmanager.Client) *sender {
	// A counter that first shows at 1 has no increase.
	p.Metrics.AlertmanagerSends.WithLabelValues(client.Name)
	for _, class := range alertmanager.Classes {
		p.Metrics.AlertmanagerErrors.WithLabelValues(client.Name, string(class))
	}
	return &sender{pager: p, client: client, wake: make(chan struct{}, 1)}
}

// run looks at the pages again after each call, so that news does not wait behind a long refresh.
func (s *sender) run(ctx context.Context) {
	defer s.client.Close()
	// An address that was removed must not pass for one that works.
	defer s.Metrics.AlertmanagerErrors.DeletePartialMatch(map[string]string{"alertmanager": s.client.Name})
	log := s.Log.With("alertmanager", s.client.Name)
	var failing alertmanager.Class
	for retry := firstRetry; ctx.Err() == nil; {
		batch := s.due(s.Now())
		if len(batch) == 0 || !s.Leading() {
			sleep(ctx, longestPause, s.wake)
			continue
		}
		switch failure, failed := errors.AsType[*alertmanager.Failure](s.send(ctx, batch)); {
		case ctx.Err() != nil:
		case failed:
			s.Metrics.AlertmanagerErrors.WithLabelValues(s.client.Name, string(failure.Class)).Inc()
			if failure.Class != failing {
				log.Warn("cannot send to an Alertmanager; will keep trying", "error", failure, "remedy", failure.Remedy)
			}
			failing, s.sent = failure.Class, nil
			sleep(ctx, retry, nil)
			retry = min(2*retry, longestRetry)
		case failing != "":
			log.Info("an Alertmanager takes alerts again")
			failing, retry = "", firstRetry
		}
	}
}

// due returns the next batch: first what has started or ended, and then what was sent longest ago.
func (s *sender) due(now time.Time) []entry {
	wanted := s.wanted.Load()
	if wanted == nil {
		return nil
	}
	interval := refresh
	if len(*wanted) > manyPages {
		interval = slowRefresh
	}
	var news, stale []entry
	kept := make(map[string]receipt, len(s.sent))
	for _, e := range *wanted {
		last, known := s.sent[e.key]
		if known {
			kept[e.key] = last
		}
		switch {
		case slices.Contains(e.Told, s.client.Name):
		case !known || !last.Start.Equal(e.Start) || !last.End.Equal(e.End):
			news = append(news, e)
		case now.Sub(last.at).Abs() >= interval || !maps.Equal(last.annotations, e.annotations):
			stale = append(stale, e)
		}
	}
	s.sent = kept
	slices.SortStableFunc(stale, func(a, b entry) int { return kept[a.key].at.Compare(kept[b.key].at) })
	all := slices.Concat(news, stale)
	return all[:min(len(all), batchSize)]
}

func (s *sender) send(ctx context.Context, batch []entry) error {
	now := s.Now()
	alerts := make([]alertmanager.Alert, len(batch))
	for i, e := range batch {
		alerts[i] = alertmanager.Alert{
			Labels: e.Labels, Annotations: e.annotations, GeneratorURL: e.annotations["thread_url"],
			StartsAt: e.Start.Add(-skew), EndsAt: e.endsAt(now),
		}
	}
	theirTime, err := s.client.Send(ctx, alerts)
	if err != nil {
		return err
	}
	s.Metrics.AlertmanagerSends.WithLabelValues(s.client.Name).Inc()
	for _, e := range batch {
		s.sent[e.key] = receipt{e, now}
	}
	s.edit(batch, func(e entry, page *incident.Page) bool {
		switch {
		case e.End.IsZero() && page.Taken.IsZero():
			page.Taken = s.Now()
		case !e.End.IsZero() && (theirTime.IsZero() || !theirTime.Before(e.endsAt(now))):
			// Otherwise its clock is behind ours, and the end is sent again.
			page.Told = append(slices.Clone(page.Told), s.client.Name)
		default:
			return false
		}
		return true
	})
	return nil
}

// endsAt is never before the start, which Alertmanager would refuse, even if the last leader's clock was ahead.
func (e entry) endsAt(now time.Time) time.Time {
	end := now.Add(incident.PageLease)
	if !e.End.IsZero() {
		end = e.End
	}
	return slices.MaxFunc([]time.Time{e.Start, end}, time.Time.Compare).Add(-skew)
}
