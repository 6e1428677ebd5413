package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alertwebhook"
)

// Handler serves /healthz, /readyz, /metrics, /slack in HTTP mode, and /alertmanager if that has a token.
func (a *App) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", a.serveReady)
	var measuring sync.Mutex
	journalDrops, exposition := map[string]uint64{}, a.metrics.Handler()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		measuring.Lock()
		for _, c := range a.options.Clusters {
			s, age := c.Cache.Snapshot(), 0.0
			if since := detect.StaleSince(s, a.started); !since.IsZero() {
				age = s.Now.Sub(since).Seconds()
			}
			a.metrics.CacheAge.WithLabelValues(c.Name).Set(age)
			// A follower reads no writes, and so loses none.
			dropped := c.Cache.Journal().Dropped()
			if a.book() != nil {
				a.metrics.Dropped.WithLabelValues("write").Add(float64(dropped - journalDrops[c.Name]))
			}
			journalDrops[c.Name] = dropped
		}
		measuring.Unlock()
		exposition.ServeHTTP(w, r)
	})
	if a.slack != nil {
		mux.Handle("/slack", a.slack.Handler())
	}
	if o := a.options; o.Secrets.AlertmanagerToken.IsSet() {
		mux.Handle("/alertmanager", alertwebhook.New(alertwebhook.Options{Token: o.Secrets.AlertmanagerToken, Inbox: a.inbox, Now: o.Now, Refused: a.dropped, Log: o.Log}))
	}
	return mux
}

// serveReady fails while the store keeps alerts from being posted, and waits for each cluster's first reading.
// One that cannot be reached does not count against the bot, which must then take clicks on the alert that says so.
func (a *App) serveReady(w http.ResponseWriter, _ *http.Request) {
	switch elector := a.elector.Load(); {
	case elector == nil:
	case elector.Vacant():
		http.Error(w, "alerts may not be posted: no leader renews its claim, and the store does not let this replica take over", http.StatusServiceUnavailable)
		return
	case elector.Leading() && a.loadFailed.Load():
		http.Error(w, "alerts are not posted: this replica leads, but cannot load its state from the store", http.StatusServiceUnavailable)
		return
	}
	for _, c := range a.options.Clusters {
		select {
		case <-c.Cache.Synced():
		default:
			if _, err := c.Cache.Unreachable(); err == nil {
				http.Error(w, "reading the cluster "+c.Name, http.StatusServiceUnavailable)
				return
			}
		}
	}
	fmt.Fprintln(w, "ok")
}

// Serve is Run with the HTTP server and, if it is configured, the audit webhook. It fails if a port cannot be had.
func (a *App) Serve(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", a.options.Config.Listen)
	if err != nil {
		return fmt.Errorf("%w; the config key listen sets the address", err)
	}
	defer listener.Close()
	serveAudit, err := a.listenForAudit(ctx)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: a.Handler(), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: time.Minute,
	}
	a.options.Log.Info("started", "listen", listener.Addr().String(), "clusters", len(a.options.Clusters), "slack", a.slack != nil)

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var running sync.WaitGroup
	var httpErr, auditErr error
	running.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			httpErr = err
			fail(err)
		}
	})
	running.Go(func() {
		if auditErr = serveAudit(ctx); auditErr != nil {
			fail(auditErr)
		}
	})
	a.Run(ctx)
	_ = server.Close() // what was acknowledged has been finished by Run
	running.Wait()
	a.options.Log.Info("stopped")
	return errors.Join(httpErr, auditErr)
}
