//go:build e2e

package e2e

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
)

func auditBatch(batch, events int, node func(i int) string) []byte {
	var items []string
	for i := range events {
		now := time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
		items = append(items, fmt.Sprintf(`{"level":"Metadata","auditID":"%d-%d","stage":"ResponseComplete","verb":"update","user":{"username":"cmdb-sync"},`+
			`"objectRef":{"resource":"nodes","name":%q,"apiVersion":"v1"},"responseStatus":{"code":200},"requestReceivedTimestamp":%[4]q,"stageTimestamp":%[4]q}`, batch, i, node(i), now))
	}
	return []byte(`{"kind":"EventList","apiVersion":"audit.k8s.io/v1","items":[` + strings.Join(items, ",") + "]}")
}

func badRequests(t *testing.T, c *lab.Cluster, namespace string) {
	s := newSite(t, c, namespace, "")
	certFile, keyFile, caFile := lab.ServingCertificate(t)
	s.options.Env = append([]string{"REDIS_URL=" + s.redis.URL, "AUDIT_TOKEN=audit-token"}, lab.HTTPEnv...)
	var webhook string
	for settings, i := s.options.Config, 0; i < 2; i++ {
		webhook = lab.FreeAddr(t)
		s.options.Config = settings + fmt.Sprintf("audit: {listen: %q, certFile: %q, keyFile: %q, maxBodyBytes: 2000000}", webhook, certFile, keyFile)
		s.start(1)
	}
	follower := s.bots[1]
	s.slack.SetRequestURLs(follower.URL + "/slack")
	authority, err := cert.NewPool(caFile)
	s.must(err)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority}, ExpectContinueTimeout: time.Minute}}
	defer client.CloseIdleConnections()
	post := func(url string, body []byte, prepare func(http.Header)) int {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body))
		prepare(request.Header)
		request.Header.Set("Expect", "100-continue") // so that a refusal can come before the body
		response, err := client.Do(request)
		if err != nil {
			t.Error(err)
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	command := func(body []byte, secret string, age time.Duration) int {
		return post(follower.URL+"/slack", body, func(h http.Header) {
			if h.Set("Content-Type", "application/x-www-form-urlencoded"); secret != "" {
				slackstandin.Sign(h, secret, time.Now().Add(-age), body)
			}
		})
	}
	audit := func(body []byte, token string) int {
		return post("https://"+webhook+"/audit", body, func(h http.Header) { h.Set("Authorization", "Bearer "+token) })
	}
	typed := func(text string) []byte {
		return []byte(url.Values{"command": {"/k8sdiag"}, "text": {text}, "user_id": {"UFLOOD"}, "channel_id": {alerts}, "team_id": {slackstandin.TeamID}}.Encode())
	}
	silence, huge := typed("silence 1h name=x"), bytes.Repeat([]byte("x"), 8<<20)
	for what, status := range map[string][2]int{
		"unsigned":        {command(silence, "", 0), http.StatusUnauthorized},
		"wrongly signed":  {command(silence, "guess", 0), http.StatusUnauthorized},
		"stale":           {command(silence, slackstandin.SigningSecret, time.Hour), http.StatusUnauthorized},
		"oversized":       {command(huge, slackstandin.SigningSecret, 0), http.StatusRequestEntityTooLarge},
		"audit, no token": {audit([]byte("{}"), "guess"), http.StatusUnauthorized},
		"audit, too big":  {audit(huge, "audit-token"), http.StatusRequestEntityTooLarge},
		"audit, garbled":  {audit([]byte(`{"items":[{`), "audit-token"), http.StatusBadRequest},
	} {
		if status[0] != status[1] {
			t.Errorf("%s: status %d, want %d", what, status[0], status[1])
		}
	}
	awaitMetric(t, follower, 7, "k8sdiag_dropped_total")
	says(t, s.slack.Ask("silences"), "No silences")

	// What the follower is sent reaches the leader.
	audit(auditBatch(0, 8, func(int) string { return "n1" }), "audit-token")
	s.slack.AwaitAlert("Node n1: repeated writes by cmdb-sync")

	var flood sync.WaitGroup
	for worker := range 4 {
		flood.Go(func() {
			for i := range 250 {
				command(typed("scan"), slackstandin.SigningSecret, 0)
				if i%10 == 0 {
					audit(auditBatch(1+worker*1000+i, 1000, func(n int) string { return fmt.Sprint("ghost-", worker, "-", i, "-", n) }), "audit-token")
				}
			}
		})
	}
	flood.Wait()
	awaitMetric(t, follower, 500, "k8sdiag_dropped_total")
	for _, bot := range s.bots {
		if memory, err := bot.Metric("process_resident_memory_bytes"); err != nil || memory == 0 || memory > 250<<20 {
			t.Errorf("%.0f MiB after the flood (%v)", memory/(1<<20), err)
		} else {
			t.Logf("%.0f MiB after 1,000 commands and 100,000 audit events", memory/(1<<20))
		}
	}
	s.slack.AwaitAlert(s.breakPod("after"))
}
