package compat

import (
	"bufio"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
)

const (
	secret        = "a-secret-for-this-test-only"
	noSuchName    = "zzzzzz"
	noSuchCommand = "is no command"
)

// buttonValues are what released buttons carry, where that is not an ID. Old messages keep them.
var buttonValues = map[string]string{
	"choose":              `{"verb":"pending","question":{"Topic":"pending","Target":"shop/web-1"}}`,
	"share":               `{"verb":"silences"}`,
	"whitelist_suggested": `{"kind":"Node","writer":"agent","paths":["metadata.labels[seen]"]}`,
}

// servedByTheBot tries the released routes, Slack commands and action ids on a running bot, and
// returns those that it knows. A bot cannot list them, so new ones are written into the record by hand.
func servedByTheBot(t *testing.T, released []string) []string {
	t.Helper()
	b := startBot(t)
	routes := slices.DeleteFunc(ofKind(released, "route"), func(route string) bool { return !b.serves(route) })
	if b.serves("GET /"+noSuchName) || b.serves("POST /audit/"+noSuchName) {
		t.Fatal("any path is served, so a route that is gone would pass")
	}

	commands, actions := ofKind(released, "slack-command"), ofKind(released, "slack-action")
	for _, id := range append(actions, noSuchName) {
		b.sendAsSlack(url.Values{"payload": {fmt.Sprintf(
			`{"type":"block_actions","user":{"id":"U1"},"channel":{"id":"C1"},"trigger_id":"1","response_url":%q,"actions":[{"action_id":%q,"value":%q}]}`,
			b.slack.URL+"/reply/action/"+id, id, cmp.Or(buttonValues[id], "an-id"))}})
	}
	for _, name := range append(commands, noSuchName) {
		b.sendAsSlack(url.Values{"command": {"/k8sdiag"}, "text": {name}, "user_id": {"U1"}, "channel_id": {"C1"}, "trigger_id": {"1"},
			"response_url": {b.slack.URL + "/reply/command/" + name}})
	}
	b.refused.Wait()
	// Some buttons rightly get no reply, so all replies are in only when the bot has finished its work.
	b.stop()
	if !strings.Contains(b.reply("command/"+noSuchName), noSuchCommand) {
		t.Fatal("an unknown command is not refused, so one that is gone would pass")
	}
	actions = slices.DeleteFunc(actions, func(id string) bool { return b.reply("action/"+id) == b.reply("action/"+noSuchName) })
	commands = slices.DeleteFunc(commands, func(name string) bool { return strings.Contains(b.reply("command/"+name), noSuchCommand) })
	return slices.Concat(prefixed("route", routes), prefixed("slack-command", commands), prefixed("slack-action", actions))
}

// runningBot is k8sdiag run, with a Slack that agrees to everything and a cluster that is down.
type runningBot struct {
	t             *testing.T
	slack         *httptest.Server
	client        *http.Client
	listen, audit string
	replies       sync.Map
	// refused is done when the unknown button and the unknown command have their replies.
	refused sync.WaitGroup
	stop    func()
}

func startBot(t *testing.T) *runningBot {
	t.Helper()
	b := &runningBot{t: t, audit: freeAddress(t)}
	b.refused.Add(2)
	b.slack = httptest.NewServer(http.HandlerFunc(b.actAsSlack))
	t.Cleanup(b.slack.Close)
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(cluster.Close)

	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	b.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}

	kubeconfig := writeFile(t, "kubeconfig", fmt.Sprintf(
		"{current-context: prod, contexts: [{name: prod, context: {cluster: prod}}], clusters: [{name: prod, cluster: {server: %q}}]}", cluster.URL))
	config := writeFile(t, "config.yaml", fmt.Sprintf(
		`{listen: "127.0.0.1:0", log: {format: json}, slack: {apiURL: %q}, audit: {listen: %q, certFile: %q, keyFile: %q}}`,
		b.slack.URL+"/api/", b.audit, writeFile(t, "tls.crt", string(certificate)), writeFile(t, "tls.key", string(key))))
	cmd := program(t, "run", "--config", config, "--kubeconfig", kubeconfig)
	cmd.Env = append(cmd.Env, "SLACK_BOT_TOKEN=xoxb-test", "SLACK_SIGNING_SECRET="+secret, "AUDIT_TOKEN="+secret, "ALERTMANAGER_TOKEN="+secret)
	stderr, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	log := bufio.NewScanner(stderr)
	for b.listen == "" && log.Scan() {
		t.Log(log.Text())
		var entry struct{ Listen string }
		if json.Unmarshal(log.Bytes(), &entry) == nil {
			b.listen = entry.Listen
		}
	}
	if b.listen == "" {
		t.Fatalf("the bot did not start: %v", cmd.Wait())
	}
	b.stop = func() {
		_ = cmd.Process.Signal(os.Interrupt) // Wait tells if it had died
		_, _ = io.Copy(io.Discard, stderr)
		if err := cmd.Wait(); err != nil {
			t.Errorf("the bot ended with %v", err)
		}
	}
	return b
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func (b *runningBot) actAsSlack(w http.ResponseWriter, r *http.Request) {
	if to, ok := strings.CutPrefix(r.URL.Path, "/reply/"); ok {
		body, _ := io.ReadAll(r.Body)
		if _, again := b.replies.LoadOrStore(to, string(body)); !again && strings.HasSuffix(to, noSuchName) {
			b.refused.Done()
		}
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, `{"ok":true}`)
}

func (b *runningBot) reply(to string) string {
	body, _ := b.replies.Load(to)
	text, _ := body.(string)
	return text
}

func (b *runningBot) serves(route string) bool {
	method, path, _ := strings.Cut(route, " ")
	address := "http://" + b.listen
	if strings.HasPrefix(path, "/audit") {
		address = "https://" + b.audit
	}
	status := b.request(method, address+strings.ReplaceAll(path, "CLUSTER", "prod"), "", http.Header{"Authorization": {"Bearer " + secret}})
	return status != http.StatusNotFound && status != http.StatusMethodNotAllowed
}

func (b *runningBot) sendAsSlack(form url.Values) {
	body, now := form.Encode(), strconv.FormatInt(time.Now().Unix(), 10)
	signature := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(signature, "v0:%s:%s", now, body)
	header := http.Header{"X-Slack-Request-Timestamp": {now}, "X-Slack-Signature": {fmt.Sprintf("v0=%x", signature.Sum(nil))}}
	if status := b.request(http.MethodPost, "http://"+b.listen+"/slack", body, header); status != http.StatusOK {
		b.t.Fatalf("POST /slack answers a signed request with %d", status)
	}
}

func (b *runningBot) request(method, address, body string, header http.Header) (status int) {
	request, err := http.NewRequestWithContext(b.t.Context(), method, address, strings.NewReader(body))
	if err != nil {
		b.t.Fatal(err)
	}
	request.Header = header
	response, err := b.client.Do(request)
	if err != nil {
		b.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}
