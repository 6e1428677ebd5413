package app_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"k8sdiag/internal/app"
	"k8sdiag/internal/backend"
	"k8sdiag/internal/config"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/testenv/lab"
	"k8sdiag/kube"
)

// onLoopback is a replica without Slack, for real ports.
func onLoopback(t *testing.T, shared store.Store, audit config.Audit) app.Options {
	cfg := must(config.Load(""))
	cfg.Listen, cfg.Audit = lab.FreeAddr(t), audit
	cfg.Audit.Listen = lab.FreeAddr(t)
	return app.Options{
		Config: cfg, Store: shared, Out: io.Discard, Log: slog.New(slog.DiscardHandler), Now: time.Now,
		// The URL only says that the store is shared.
		Secrets:  config.Secrets{AuditToken: config.NewSecret("token"), RedisURL: config.NewSecret("redis://unused")},
		Clusters: []backend.Cluster{{Name: "prod", Cache: kube.NewReplayCache("prod", time.Now)}},
	}
}

func TestServingHealthAndAuditEvents(t *testing.T) {
	t.Parallel()
	certFile, keyFile, caFile := lab.ServingCertificate(t)
	shared, audit := store.NewMemory(), config.Audit{CertFile: certFile, KeyFile: keyFile, MaxBodyBytes: 1 << 20}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: must(cert.NewPool(caFile))}, DisableKeepAlives: true}}
	request := func(method, url, body string) error {
		r := must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))
		r.Header.Set("Authorization", "Bearer token")
		response, err := client.Do(r)
		if err != nil {
			return err
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s", url, response.Status)
		}
		return nil
	}

	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	replicas := []app.Options{onLoopback(t, shared, audit), onLoopback(t, shared, audit)}
	for _, o := range replicas {
		running.Go(func() {
			if err := app.New(o).Serve(ctx); err != nil {
				t.Error(err)
			}
		})
		for _, path := range []string{"/healthz", "/readyz"} {
			lab.Eventually(t, path, func() error { return request("GET", "http://"+o.Config.Listen+path, "") })
		}
	}

	if err := request("POST", "https://"+replicas[0].Config.Audit.Listen+"/audit", fmt.Sprintf(`{"kind":"EventList","apiVersion":"audit.k8s.io/v1","items":[
		{"level":"Metadata","auditID":"1","stage":"ResponseComplete","verb":"update","user":{"username":"agent"},"responseStatus":{"code":200},
		"objectRef":{"resource":"nodes","name":"n1","apiVersion":"v1"},"stageTimestamp":%q}]}`, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"))); err != nil {
		t.Fatal(err)
	}
	for _, o := range replicas {
		lab.Eventually(t, "the write to reach each replica", func() error {
			if writes := o.Clusters[0].Cache.Journal().Writes(kube.Ref{Kind: kube.KindNode, Name: "n1"}); len(writes) != 1 {
				return fmt.Errorf("its journal has %v", writes)
			}
			return nil
		})
	}

	for key, takePort := range map[string]func(*config.Config){
		"the config key listen": func(c *config.Config) { c.Listen = replicas[0].Config.Listen },
		"audit.listen":          func(c *config.Config) { c.Audit.Listen = replicas[0].Config.Audit.Listen },
	} {
		o := onLoopback(t, shared, audit)
		takePort(o.Config)
		if err := app.New(o).Serve(ctx); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("a port that is taken gives %v, want %q", err, key)
		}
	}
}

func TestAReplayPrintsAlertsAndADigest(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var out strings.Builder
		c := newCluster("prod", time.Now)
		replay := app.New(app.Options{
			Config: must(config.Load("")), Store: store.NewMemory(), Out: &out, Log: slog.New(slog.DiscardHandler), Now: time.Now,
			Clusters: []backend.Cluster{{Name: c.name, Cache: c.list()}},
		})
		c.deploy("shop", "web", 2, unschedulable)
		for range 5 {
			time.Sleep(time.Minute)
			if err := replay.Step(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		if err := replay.PostDigest(t.Context()); err != nil {
			t.Fatal(err)
		}
		(&world{T: t}).says(out.String(), "[WARNING, prod] Deployment shop/web: 2 pods Pending", "1 incident fired")
	})
}
