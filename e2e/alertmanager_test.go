//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8sdiag/internal/notify/alertmanager"
	"k8sdiag/internal/testenv/lab"
)

func TestAlertmanager(t *testing.T) {
	t.Parallel()
	c := bareCluster(t)
	for name, test := range map[string]func(*testing.T, *lab.Cluster, string){"loop": pagesInALoop, "locked": pagesWithALoginAndNoSlack} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c, name)
		})
	}
}

// onCall is the receiver that wakes somebody. It keeps a line for each alert of each notification.
type onCall struct {
	t     *testing.T
	url   string
	mu    sync.Mutex
	lines []string
	// wanted is all that was awaited.
	wanted []string
}

func startOnCall(t *testing.T) *onCall {
	o := &onCall{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var notification struct {
			Alerts []struct {
				Status string
				Labels map[string]string
			}
		}
		if err := json.NewDecoder(r.Body).Decode(&notification); err != nil {
			t.Error(err)
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, a := range notification.Alerts {
			o.lines = append(o.lines, a.Status+" "+a.Labels["alertname"]+" "+a.Labels["workload"]+a.Labels["pod"])
		}
	}))
	t.Cleanup(server.Close)
	o.url = server.URL
	return o
}

func (o *onCall) heard() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Sorted(slices.Values(o.lines))
}

func (o *onCall) await(lines ...string) {
	o.t.Helper()
	o.wanted = slices.Sorted(slices.Values(append(o.wanted, lines...)))
	lab.Eventually(o.t, "pages", func() error { return lacks(strings.Join(o.heard(), "\n"), lines...) })
}

// nothingElse outwaits the second member of a pair, which sends what it has not seen the first one send.
func (o *onCall) nothingElse() {
	o.t.Helper()
	lab.Consistently(o.t, 8*time.Second, "one page for each problem", func() error {
		if got := o.heard(); !slices.Equal(got, o.wanted) {
			return fmt.Errorf("the person on call got:\n%s", strings.Join(got, "\n"))
		}
		return nil
	})
}

// A group for each alert makes each notification one page.
const routing = `
route:
  receiver: on-call
  group_by: ["..."]
  group_wait: 1s
  group_interval: 2s
  repeat_interval: 4h
  routes: [{receiver: on-call, continue: true}, {receiver: k8sdiag, repeat_interval: 5s}]
receivers:
  - {name: on-call, webhook_configs: [{url: %q}]}
  - {name: k8sdiag, webhook_configs: [%s]}
`

// pagesInALoop has a pair of Alertmanagers send all alerts, the bot's own too, to both of its replicas.
func pagesInALoop(t *testing.T, c *lab.Cluster, namespace string) {
	person, listen, hooks := startOnCall(t), []string{lab.FreeAddr(t), lab.FreeAddr(t)}, ""
	for _, address := range listen {
		hooks += fmt.Sprintf("{url: 'http://%s/alertmanager', http_config: {authorization: {credentials: hook-token}}},", address)
	}
	pair := lab.StartAlertmanagers(t, lab.AlertmanagerOptions{Members: 2, Config: fmt.Sprintf(routing, person.url, hooks), Flags: []string{"--cluster.peer-timeout=5s"}})
	s := newSite(t, c, namespace, fmt.Sprintf("alertmanager: {urls: ['http://%s', 'http://%s/']}", pair[0].Addr, pair[1].Addr))
	s.options.Env = append(s.options.Env, "ALERTMANAGER_TOKEN=hook-token")
	for _, s.options.Listen = range listen {
		s.start(1)
	}
	began := time.Now()
	prometheus := func(endsAt time.Time, to ...*lab.Alertmanager) {
		body, _ := json.Marshal([]alertmanager.Alert{
			{Labels: map[string]string{"alertname": "KubePodNotReady", "severity": "warning", "namespace": namespace, "pod": "kept"}, StartsAt: began, EndsAt: endsAt},
			{Labels: map[string]string{"alertname": "CheckoutSlow", "severity": "critical", "namespace": namespace}, StartsAt: began, EndsAt: endsAt},
		})
		for _, a := range to {
			response, err := http.Post("http://"+a.Addr+"/api/v2/alerts", "application/json", strings.NewReader(string(body)))
			s.must(err)
			s.must(response.Body.Close())
		}
	}
	holds := func(a *lab.Alertmanager, phrases ...string) {
		t.Helper()
		lab.Eventually(t, "alerts in "+a.Addr, func() error {
			alerts, _ := lab.Get("http://" + a.Addr + "/api/v2/alerts")
			return lacks(alerts, phrases...)
		})
	}

	kept := s.slack.AwaitAlert(s.breakPod("kept"))
	s.slack.AwaitAlert(s.breakPod("mended"))
	muted := s.slack.AwaitAlert(s.breakPod("muted"))
	person.await("firing pod-pending kept", "firing pod-pending mended", "firing pod-pending muted")
	prometheus(began.Add(time.Hour), pair...)
	s.slack.AwaitReply(kept, "KubePodNotReady")
	s.slack.AwaitAlert("CheckoutSlow")
	person.await("firing KubePodNotReady kept", "firing CheckoutSlow ")
	person.nothingElse()

	// One member loses all that it knew.
	pair[1].Kill()
	pair[1].Start()
	holds(pair[1], s.slack.Permalink(kept), s.slack.Permalink(muted), "pool=none")

	// Both are down, and the leader dies meanwhile.
	for _, a := range pair {
		a.Terminate()
	}
	s.slack.AwaitAlert(s.breakPod("during"))
	s.slack.AwaitAlert(s.breakPod("fleeting"))
	s.slack.Click(ann, muted, "silence_1h")
	s.mend("mended")
	s.mend("fleeting")
	s.slack.AwaitAlert("Resolved.*/mended")
	s.slack.AwaitReply(s.slack.AwaitAlert("Resolved.*/fleeting"), "Resolved")
	awaitMetric(t, s.bots[0], 2, "k8sdiag_alertmanager_errors_total", `class="unreachable"`)
	s.bots[0].Kill()
	s.breakPod("leaderless")
	s.slack.AwaitAlert("leaderless: Pending")
	for _, a := range pair {
		a.Start()
	}
	for _, a := range pair {
		holds(a, s.slack.Permalink(kept))
	}
	prometheus(began.Add(time.Hour), pair...)
	person.await("firing pod-pending during", "firing pod-pending fleeting", "firing pod-pending leaderless", "resolved pod-pending mended", "resolved pod-pending muted")
	person.nothingElse()

	// A pair repeats an alert that ends while its second member waits, whoever sent it. So one member sees the ends.
	pair[1].Terminate()
	prometheus(time.Now(), pair[0])
	person.await("resolved KubePodNotReady kept", "resolved CheckoutSlow ")
	s.slack.AwaitAlert("Resolved.*CheckoutSlow")
	for _, name := range []string{"kept", "during", "leaderless"} {
		s.mend(name)
	}
	for _, name := range []string{"kept", "during", "leaderless", "fleeting"} {
		person.await("resolved pod-pending " + name)
		s.slack.AwaitAlert("Resolved.*/" + name)
	}
	person.nothingElse()
	wantAlerts(t, s.slack, ".", 7)
}

// The hash is that of the password hunter2.
const lockedWeb = `
tls_server_config: {cert_file: %q, key_file: %q, client_ca_file: %q, client_auth_type: RequireAndVerifyClientCert}
basic_auth_users: {bot: "$2b$04$xAwf8DyQBe0QyUQ9jOIjxOwq8XrO4UeB/7Vtw5HbYMQBcC7kDY45e"}
`

func pagesWithALoginAndNoSlack(t *testing.T, c *lab.Cluster, namespace string) {
	person := startOnCall(t)
	certFile, keyFile, caFile := lab.ServingCertificate(t)
	a := lab.StartAlertmanagers(t, lab.AlertmanagerOptions{
		Members: 1, Config: fmt.Sprintf(routing, person.url, ""), WebConfig: fmt.Sprintf(lockedWeb, certFile, keyFile, caFile), Flags: []string{"--web.route-prefix=/am"},
	})[0]
	s := newSite(t, c, namespace, fmt.Sprintf("alertmanager: {urls: ['https://%s/am/'], tls: {caFile: %q, certFile: %q, keyFile: %q}}", a.Addr, caFile, certFile, keyFile))
	password := filepath.Join(t.TempDir(), "password")
	s.options.Env = []string{"ALERTMANAGER_USERNAME=bot", "ALERTMANAGER_PASSWORD_FILE=" + password}
	s.must(os.WriteFile(password, []byte("outdated\n"), 0o600))
	bot := s.start(1)
	doctor := func(env ...string) string {
		env = slices.Concat(s.options.Env, env, []string{"KUBECONFIG=" + c.Kubeconfig, "REDIS_URL=" + s.redis.URL})
		return lab.Command{Program: lab.Binary(t), Args: []string{"doctor", "--config", bot.ConfigFile}, Env: env}.Run(t).Stdout
	}
	says(t, doctor(), "failed  Alertmanager https://"+a.Addr+"/am\n", "401 Unauthorized", "Alertmanager's webhook is off")

	s.breakPod("web")
	awaitMetric(t, bot, 1, "k8sdiag_alertmanager_errors_total", `class="credentials"`)
	s.must(os.WriteFile(password, []byte("hunter2\r\n"), 0o600))
	says(t, doctor("ALERTMANAGER_TOKEN=hook-token"), "ok      Alertmanager https://"+a.Addr+"/am takes alerts", "ok      Alertmanager's webhook is on")
	person.await("firing pod-pending web")
	s.mend("web")
	person.await("resolved pod-pending web")
	person.nothingElse()
	logs := bot.Logs()
	says(t, logs, "locked/web: Pending", "takes alerts again")
	if strings.Contains(logs, "hunter2") || strings.Contains(logs, "outdated") {
		t.Errorf("a password was logged:\n%s", logs)
	}
}
