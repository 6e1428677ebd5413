// Package backend does what people ask for in Slack, on any replica. Questions go to
// the replica's own caches and changes to the store, so none needs the leader.
package backend

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/client-go/rest"

	"k8sdiag/bot"
	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/digest"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/state/decisions"
	"k8sdiag/internal/state/departures"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/state/writecounts"
	"k8sdiag/kube"
)

// Cluster is one watched cluster.
type Cluster struct {
	Name string
	// Context is the kubeconfig context that printed commands name, if any.
	Context string
	Cache   *kube.Cache
	// Rest is nil for a recording.
	Rest *rest.Config
}

// Backend implements bot.Backend.
type Backend struct {
	Clusters []Cluster
	Config   func() *config.Config
	// Book returns the leader's incidents, or nil on a replica that does not lead.
	Book        func() *incident.Book
	Archive     *incident.Archive
	Ledger      *decisions.Ledger
	WriteCounts *writecounts.Counter
	Departures  *departures.Log
	Now         func() time.Time
	OnPanic     func(cluster string, err error)

	reading singleflight.Group
}

// Live lists the incidents that are open or may reopen, with people's latest decisions, which the leader may not have applied yet.
func (b *Backend) Live(ctx context.Context) (all []*incident.Incident, err error) {
	if book := b.Book(); book != nil {
		all = book.Copies()
	} else if all, err = b.stored(ctx); err != nil {
		return nil, err
	}
	b.applyDecisions(all...)
	return all, nil
}

// stored lets requests that come together share one read of the store.
func (b *Backend) stored(ctx context.Context) ([]*incident.Incident, error) {
	read := b.reading.DoChan("", func() (any, error) { return b.Archive.Live(context.WithoutCancel(ctx)) })
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-read:
		shared, _ := result.Val.([]*incident.Incident)
		own := make([]*incident.Incident, len(shared))
		for i, in := range shared {
			own[i] = in.Clone()
		}
		return own, result.Err
	}
}

// Crowded reports whether listing the incidents would keep a click waiting.
func (b *Backend) Crowded(ctx context.Context) bool {
	if book := b.Book(); book != nil {
		return book.Crowded()
	}
	return b.Archive.Crowded(ctx)
}

func (b *Backend) applyDecisions(incidents ...*incident.Incident) {
	inForce := b.Ledger.Silences()
	for _, in := range incidents {
		if in.Open() {
			in.Silence = in.MutedBy(inForce, b.Now())
			if ack, ok := b.Ledger.Ack(in.ID); ok {
				in.Ack = ack
			}
		}
	}
}

// find reads one record, however many there are.
func (b *Backend) find(ctx context.Context, id string) (in *incident.Incident, err error) {
	if book := b.Book(); book != nil {
		in = book.Copy(id)
	}
	if in == nil {
		if in, err = b.Archive.Get(ctx, id); errors.Is(err, store.ErrNotFound) || err == nil && (in == nil || len(in.Parts) == 0) {
			return nil, bot.ErrGone
		} else if err != nil {
			return nil, err
		}
	}
	b.applyDecisions(in)
	return in, nil
}

// Incident returns an incident's present state.
func (b *Backend) Incident(ctx context.Context, id string) (bot.Alert, error) {
	in, err := b.find(ctx, id)
	if err != nil {
		return bot.Alert{}, err
	}
	return in.Alert(), nil
}

// IncidentAt returns the incident whose thread that is.
func (b *Backend) IncidentAt(ctx context.Context, thread bot.MessageRef) (bot.Alert, error) {
	for _, list := range []func(context.Context) ([]*incident.Incident, error){b.Live, b.Archive.History} {
		all, err := list(ctx)
		if err != nil {
			return bot.Alert{}, err
		}
		if i := slices.IndexFunc(all, func(in *incident.Incident) bool { return in.Thread.Message.Ref == thread }); i >= 0 {
			return all[i].Alert(), nil
		}
	}
	return bot.Alert{}, bot.ErrGone
}

// Incidents lists the open incidents that the caller may learn of, worst first.
func (b *Backend) Incidents(ctx context.Context, by bot.Caller) ([]bot.Alert, error) {
	live, err := b.Live(ctx)
	slices.SortFunc(live, incident.Worse)
	var alerts []bot.Alert
	for _, in := range live {
		if !in.Open() || in.Quiet {
			continue
		}
		if view := in.ListedFor(by.Namespaces); view != nil {
			alerts = append(alerts, view.Alert())
		}
	}
	return alerts, err
}

// IncidentFor returns an incident as the caller may see it.
func (b *Backend) IncidentFor(ctx context.Context, by bot.Caller, id string) (bot.Alert, error) {
	in, err := b.find(ctx, id)
	if err != nil {
		return bot.Alert{}, err
	}
	return alertFor(by, in)
}

// viewFor returns nil unless the incident is in the caller's namespaces, or was posted for readers like the caller.
func viewFor(by bot.Caller, in *incident.Incident) *incident.Incident {
	if access.Same(by.Namespaces, in.Thread.Audience) {
		return in.For(by.Namespaces)
	}
	return in.ListedFor(by.Namespaces)
}

func alertFor(by bot.Caller, in *incident.Incident) (bot.Alert, error) {
	if view := viewFor(by, in); view != nil {
		return view.Alert(), nil
	}
	return bot.Alert{}, bot.ErrGone
}

// Acknowledge gives an incident to the caller, unless somebody has it.
func (b *Backend) Acknowledge(ctx context.Context, by bot.Caller, id string) (bot.Alert, error) {
	in, err := b.find(ctx, id)
	if err == nil {
		err = b.Ledger.Acknowledge(ctx, in, by.User)
	}
	if err != nil {
		return bot.Alert{}, err
	}
	in.Ack, _ = b.Ledger.Ack(id)
	return alertFor(by, in)
}

// Unacknowledge frees an incident.
func (b *Backend) Unacknowledge(ctx context.Context, _ bot.Caller, id string) error {
	in, err := b.find(ctx, id)
	if err != nil {
		return err
	}
	return b.Ledger.Acknowledge(ctx, in, "")
}

// Sources returns what digests are made from.
func (b *Backend) Sources() digest.Sources {
	return digest.Sources{Live: b.Live, Archive: b.Archive, WriteCounts: b.WriteCounts, Ledger: b.Ledger}
}

// Digest sums up the last period, in the time zone of the first schedule.
func (b *Backend) Digest(ctx context.Context, by bot.Caller, period time.Duration) (bot.Digest, error) {
	now := b.Now().UTC()
	if scheduled := b.Config().Digests; len(scheduled) > 0 {
		now = now.In(scheduled[0].Schedule.Location())
	}
	return b.Sources().Build(ctx, digest.Scope{From: now.Add(-period), To: now, Audience: by.Namespaces})
}
