// Package backend does what people ask for in Slack, on any replica. Questions go to
// the replica's own caches and changes to the store, so none needs the leader.
package backend

import (
	"context"
	"errors"
	"slices"
	"time"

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

// Desk implements bot.Backend.
type Desk struct {
	Clusters []Cluster
	Config   func() *config.Config
	// Book returns the leader's incidents, or nil on a replica that does not lead.
	Book    func() *incident.Book
	Archive *incident.Archive
	Ledger  *decisions.Ledger
	Tally   *writecounts.Counter
	Exits   *departures.Log
	Now     func() time.Time
	OnPanic func(cluster string, err error)
}

// Live lists the incidents that are open or may reopen, with people's latest decisions, which the leader may not have applied yet.
func (d *Desk) Live(ctx context.Context) (all []*incident.Incident, err error) {
	if book := d.Book(); book != nil {
		all = book.Copies()
	} else if all, err = d.Archive.Live(ctx); err != nil {
		return nil, err
	}
	inForce := d.Ledger.Silences()
	for _, in := range all {
		if in.Open() {
			in.Silence = in.MutedBy(inForce, d.Now())
			if ack, ok := d.Ledger.Ack(in.ID); ok {
				in.Ack = ack
			}
		}
	}
	return all, nil
}

func (d *Desk) find(ctx context.Context, id string) (*incident.Incident, error) {
	live, err := d.Live(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(live, func(in *incident.Incident) bool { return in.ID == id }); i >= 0 {
		return live[i], nil
	}
	in, err := d.Archive.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, bot.ErrGone
	}
	return in, err
}

// Incident returns an incident's present state.
func (d *Desk) Incident(ctx context.Context, id string) (bot.Alert, error) {
	in, err := d.find(ctx, id)
	if err != nil {
		return bot.Alert{}, err
	}
	return in.Alert(), nil
}

// IncidentAt returns the incident whose thread that is.
func (d *Desk) IncidentAt(ctx context.Context, thread bot.MessageRef) (bot.Alert, error) {
	for _, list := range []func(context.Context) ([]*incident.Incident, error){d.Live, d.Archive.History} {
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
func (d *Desk) Incidents(ctx context.Context, by bot.Caller) ([]bot.Alert, error) {
	live, err := d.Live(ctx)
	slices.SortFunc(live, incident.Worse)
	var alerts []bot.Alert
	for _, in := range live {
		if in.Open() && !in.Quiet && in.VisibleTo(access.Visible(by.Namespaces)) {
			alerts = append(alerts, d.alertFor(by, in))
		}
	}
	return alerts, err
}

// alertFor leaves out the cause where it was worded for readers who see more than the caller.
func (d *Desk) alertFor(by bot.Caller, in *incident.Incident) bot.Alert {
	alert := in.Alert()
	if by.Namespaces != nil && !slices.Equal(by.Namespaces, d.Config().Access.Audience(in.Channel())) {
		alert.Cause = "Cause: " + string(in.Lead().Code) + "."
	}
	return alert
}

// Acknowledge gives an incident to the caller, unless somebody has it.
func (d *Desk) Acknowledge(ctx context.Context, by bot.Caller, id string) (bot.Alert, error) {
	in, err := d.find(ctx, id)
	if err == nil {
		err = d.Ledger.Acknowledge(ctx, in, by.User)
	}
	if err != nil {
		return bot.Alert{}, err
	}
	in.Ack, _ = d.Ledger.Ack(id)
	return d.alertFor(by, in), nil
}

// Unacknowledge frees an incident.
func (d *Desk) Unacknowledge(ctx context.Context, _ bot.Caller, id string) error {
	in, err := d.find(ctx, id)
	if err != nil {
		return err
	}
	return d.Ledger.Acknowledge(ctx, in, "")
}

// Sources returns what digests are made from.
func (d *Desk) Sources() digest.Sources {
	return digest.Sources{Live: d.Live, Archive: d.Archive, Tally: d.Tally, Ledger: d.Ledger}
}

// Digest sums up the last period, in the time zone of the first schedule.
func (d *Desk) Digest(ctx context.Context, by bot.Caller, period time.Duration) (bot.Digest, error) {
	now := d.Now().UTC()
	if scheduled := d.Config().Digests; len(scheduled) > 0 {
		now = now.In(scheduled[0].Schedule.Location())
	}
	return d.Sources().Build(ctx, digest.Scope{From: now.Add(-period), To: now, Visible: access.Visible(by.Namespaces)})
}
