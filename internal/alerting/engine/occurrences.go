package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/state/departures"
	"k8sdiag/internal/state/writecounts"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

const (
	// settle is how long a departure waits for the events and audit entries that name its actor.
	settle = 3 * time.Second
	// lookBack is how old an eviction may be and still be posted on a first start; after a restart it is longestCatchUp, the life of events.
	lookBack, longestCatchUp = 5 * time.Minute, time.Hour
	progressEvery            = 30 * time.Second
	departuresPerPass        = 200
)

// feed tracks which evictions and writes have been put to the rules.
type feed struct {
	// from is the time before which an earlier leader handled them.
	from             time.Time
	caughtUp         bool
	departure, write uint64
	backlog          time.Time
	counter          rules.Counter
	belowCount       map[string]pendingCount
	expired          time.Time
}

// pendingCount counts occurrences that have not yet made a rule's count.
type pendingCount struct {
	count   int
	expires time.Time
}

func (f *feed) begin(progress, now time.Time) {
	f.from, f.belowCount = progress, map[string]pendingCount{}
	if progress.IsZero() {
		f.from = now.Add(-lookBack)
	} else if now.Sub(progress) > longestCatchUp {
		f.from = now.Add(-longestCatchUp)
	}
}

func (f *feed) noteProgress(tx *incident.Tx, cluster string, now time.Time) {
	done := now.Add(-settle)
	if !f.backlog.IsZero() && f.backlog.Before(done) {
		done = f.backlog
	}
	if done.Sub(tx.Progress[cluster]) >= progressEvery {
		tx.Progress[cluster] = done
	}
}

func (p *pass) findEvictions(ctx context.Context) {
	f := &p.feed
	if !f.caughtUp && p.stale.IsZero() {
		f.caughtUp = true
		past, ok := p.detector.PastEvictions(ctx, p.s)
		if !ok {
			p.detectionFailed([]string{"earlier evictions"})
		}
		for _, d := range past {
			if _, watched := p.s.Departure(d.Pod.Namespace, d.Pod.Name); !watched && !d.At.Before(f.from) {
				p.departed(ctx, d)
			}
		}
	}
	f.backlog = time.Time{}
	left := departuresPerPass
	for d := range p.s.EachDeparture(f.departure) {
		ready := d.At.Add(settle)
		if left--; ready.After(p.s.Now) || left < 0 {
			f.backlog = d.At
			p.again(ready)
			return
		}
		if f.departure = d.Seq; !d.At.Before(f.from) {
			p.departed(ctx, d)
		}
	}
}

func (p *pass) departed(ctx context.Context, d kube.Departure) {
	options := p.options()
	exit := p.detector.Departed(ctx, p.s, d, options)
	record := departures.Record{At: d.At, Eviction: exit.Eviction, Report: exit.Report}
	if len(p.cfg.Access.Channels) > 0 {
		options.Visible = access.Visible([]string{d.Pod.Namespace})
		record.Confined = new(p.detector.Departed(ctx, p.s, d, options).Report)
	}
	if ctx.Err() != nil {
		return
	}
	if !p.Departures.Add(record) {
		p.Metrics.Dropped.WithLabelValues("exit-record").Inc()
	}
	if exit.Eviction {
		p.occurred(ctx, detect.Eviction(p.s, d, exit), nil)
	}
}

func (p *pass) findWrites(ctx context.Context) {
	f := &p.feed
	for _, w := range p.s.WritesAfter(f.write) {
		if f.write = w.Seq; w.At.Before(f.from) {
			continue
		}
		problem, write := detect.Update(p.s, w), detect.Whitelistable(p.Cluster, w)
		row := writecounts.Row{Write: write, Fight: w.Class == kube.WriteFight}
		if entry := p.covering(write); entry != nil && w.Class != kube.WriteHeartbeat {
			row.Entry, row.EntryText = entry.ID, entry.String()
			p.Metrics.Signals.WithLabelValues(p.Cluster, problem.Signal.Kind, verdictWhitelisted).Inc()
		} else {
			verdict := p.occurred(ctx, problem, []silences.Write{write})
			row.Noise = verdict != string(rules.Benign) && verdict != verdictNone
		}
		if w.Class != kube.WriteHeartbeat {
			p.WriteCounts.Add(row, p.s.Now)
		}
	}
	if p.s.Now.Sub(f.expired) >= time.Minute {
		f.expired = p.s.Now
		f.counter.Expire(p.s.Now)
		maps.DeleteFunc(f.belowCount, func(_ string, s pendingCount) bool { return p.s.Now.After(s.expires) })
	}
}

func (p *pass) covering(w silences.Write) *silences.Entry {
	if i := slices.IndexFunc(p.entries, func(e silences.Entry) bool { return e.Matches(w) }); i >= 0 {
		return &p.entries[i]
	}
	return nil
}

// occurred puts one eviction or write to the rules, and returns their verdict.
func (p *pass) occurred(ctx context.Context, problem detect.Problem, writes []silences.Write) string {
	p.detector.Assess(p.s, &problem)
	rule, verdict := p.classify(problem)
	p.Metrics.Signals.WithLabelValues(p.Cluster, problem.Signal.Kind, verdict).Inc()
	if rule == nil || rule.Verdict == rules.Benign {
		return verdict
	}
	group := rule.Labels(problem.Signal)
	count := p.feed.count(rule, keyOf(rule, group)+problem.About.String(), problem.Since)
	if count == 0 {
		return verdict
	}
	// What a node did to many workloads is one incident.
	if problem.BecauseOf != "" {
		group = map[string]string{"node": problem.BecauseOf}
	}
	part := newPart(rule, problem, p.apart(rule, &problem, group))
	part.Route = p.route(rule, &part)
	// Each channel has a part of its own, so that none hears what is meant for another.
	part.Key += " " + part.Route.Channel
	part.Count, part.Seen, part.Writes, part.Rival = count, []string{problem.Occurrence}, writes, problem.Rival
	part.Lapsed, part.KeepFor = problem.Since, max(rule.KeepFor, rule.Window, time.Second)
	part.Explanation = p.explain(ctx, &part, problem, p.message(rule, problem))
	p.fired = append(p.fired, part)
	return verdict
}

// count returns how many occurrences to report: none until the rule's count is reached, and then the earlier ones too.
func (f *feed) count(rule *rules.Rule, key string, at time.Time) int {
	earlier := min(f.belowCount[key].count, max(rule.Count-1, 0))
	if f.counter.Add(rule, key, at) {
		delete(f.belowCount, key)
		return earlier + 1
	}
	f.belowCount[key] = pendingCount{earlier + 1, at.Add(rule.Window)}
	return 0
}
