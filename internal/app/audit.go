package app

import (
	"context"
	"sync"

	"k8sdiag/internal/auditwebhook"
	"k8sdiag/internal/state/auditrelay"
	"k8sdiag/kube"
)

// listenForAudit opens the webhook's port, and returns the function that serves it.
func (a *App) listenForAudit(ctx context.Context) (serve func(context.Context) error, err error) {
	o := a.options
	if o.Config.Audit.Listen == "" {
		return func(context.Context) error { return nil }, nil
	}
	var names []string
	journals := map[string]*kube.Journal{}
	for _, c := range o.Clusters {
		names, journals[c.Name] = append(names, c.Name), c.Cache.Journal()
	}
	record := func(cluster string, events []kube.AuditEvent) {
		for _, e := range events {
			if journal := journals[cluster]; journal != nil {
				journal.SawAudit(e)
			}
		}
	}
	relay := auditrelay.New(o.Store, record, func() { a.dropped("audit-relay") })
	shared := o.Secrets.RedisURL.IsSet()
	server, err := auditwebhook.Listen(ctx, auditwebhook.Options{
		Audit: o.Config.Audit, Token: o.Secrets.AuditToken, Clusters: names, Refused: a.dropped, Log: o.Log,
		Deliver: func(cluster string, events []kube.AuditEvent) {
			if record(cluster, events); shared {
				relay.Send(cluster, events)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		var relaying sync.WaitGroup
		defer relaying.Wait()
		defer cancel()
		if shared {
			relaying.Go(func() {
				every(ctx, auditrelay.Every, func() {
					if err := relay.Exchange(ctx); err != nil {
						a.noteStoreResult(ctx, err)
					}
				})
			})
		}
		return server.Serve(ctx)
	}, nil
}
