package decisions

import (
	"context"
	"time"

	"k8sdiag/internal/alerting/incident"
)

func ackExpiry(a incident.Ack) time.Time { return a.At.Add(incident.Retention) }

// Ack returns an incident's latest acknowledgement.
func (l *Ledger) Ack(id string) (incident.Ack, bool) {
	a, ok := l.known.Load().acks[id]
	return a, ok
}

// Acknowledge gives an incident to by, unless somebody has taken it since it opened.
// An empty by frees it.
func (l *Ledger) Acknowledge(ctx context.Context, in *incident.Incident, by string) error {
	return l.change(ctx, func(next *records) error {
		ack := incident.Ack{By: by, At: l.now()}
		err := l.acks.Update(ctx, in.ID, ackExpiry(ack), func(held *incident.Ack, _ bool) error {
			if by == "" || held.By == "" || held.At.Before(in.Opened) {
				*held = ack
			}
			next.acks[in.ID] = *held
			return nil
		})
		if err != nil {
			return unsaved(err)
		}
		return nil
	})
}
