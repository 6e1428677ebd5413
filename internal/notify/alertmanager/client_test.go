package alertmanager

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"k8sdiag/diagnose"
	"k8sdiag/internal/config"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/testenv/lab"
)

func clientOf(t *testing.T, address string, files config.ClientTLS, login config.AlertmanagerLogin) *Client {
	c := Clients(config.Alertmanager{URLs: []string{address}, TLS: files}, login, nil)[0]
	t.Cleanup(c.Close)
	return c
}

// outcome is all that a person would be shown of a call.
func outcome(t *testing.T, c *Client) string {
	_, err := c.Send(t.Context(), nil)
	if f, ok := errors.AsType[*Failure](err); ok {
		return fmt.Sprint(c.Name, " ", f.Class, ": ", f.Text, " ", f.Remedy)
	}
	return fmt.Sprint("accepted ", err)
}

func TestOnlyAnAlertmanagersAnswerCountsAsSent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/am/api/v2/alerts":
		case "/moved/api/v2/alerts":
			http.Redirect(w, r, "/am/api/v2/alerts", http.StatusFound)
		case "/login/api/v2/alerts":
			fmt.Fprint(w, "<html>Sign in</html>")
		case "/locked/api/v2/alerts":
			http.Error(w, "hunter2 is wrong", http.StatusUnauthorized)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	host := "ann:hunter2@" + server.Listener.Addr().String()
	for address, want := range map[string]string{
		"http://" + host + "/am":                "accepted <nil>",
		"http://" + host + "/moved":             "refused: it answers 302 Found Redirects",
		"http://" + host + "/login":             "refused: it answers with a web page",
		"http://" + host + "/locked":            "credentials: it answers 401",
		"http://" + host:                        "route-prefix",
		"https://" + host:                       "does not speak TLS",
		"http://ann:hunter2@" + lab.FreeAddr(t): "unreachable",
	} {
		if got := outcome(t, clientOf(t, address, config.ClientTLS{}, config.AlertmanagerLogin{})); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: want %q, got %q", address, want, got)
		}
	}
}

func TestTheLoginInAnAddressGoesFirst(t *testing.T) {
	shown := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { shown <- r.Header.Get("Authorization") }))
	defer server.Close()
	token := config.AlertmanagerLogin{BearerToken: config.NewSecret("t")}
	for _, c := range []struct {
		user  string
		login config.AlertmanagerLogin
		want  string
	}{
		{"", config.AlertmanagerLogin{}, ""},
		{"", token, "Bearer t"},
		{"", config.AlertmanagerLogin{Username: config.NewSecret("a"), Password: config.NewSecret("b")}, "Basic YTpi"},
		{"a:%2F@", token, "Basic YTov"},
	} {
		outcome(t, clientOf(t, "http://"+c.user+server.Listener.Addr().String(), config.ClientTLS{}, c.login))
		if got := <-shown; got != c.want {
			t.Errorf("want %q, got %q", c.want, got)
		}
	}
}

func TestCertificatesAreCheckedAndFollowTheirFiles(t *testing.T) {
	certFile, keyFile, caFile := lab.ServingCertificate(t)
	_, _, otherCA := lab.ServingCertificate(t)
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	for files, want := range map[config.ClientTLS]string{
		{CAFile: otherCA}:                        "Set alertmanager.tls.caFile",
		{CAFile: caFile, ServerName: "am.other"}: "alertmanager.tls.serverName",
		{CAFile: keyFile}:                        "holds no certificate",
		{CertFile: caFile, KeyFile: keyFile}:     "private key does not match",
	} {
		if got := outcome(t, clientOf(t, server.URL, files, config.AlertmanagerLogin{})); !strings.Contains(got, " tls: ") || !strings.Contains(got, want) {
			t.Errorf("%+v: want %q, got %q", files, want, got)
		}
	}

	right, _ := os.ReadFile(caFile)
	wrong, _ := os.ReadFile(otherCA)
	path := filepath.Join(t.TempDir(), "ca.crt")
	c := clientOf(t, server.URL, config.ClientTLS{CAFile: path}, config.AlertmanagerLogin{})
	if got := outcome(t, c); !strings.Contains(got, "caFile: open") {
		t.Errorf("without the file: %s", got)
	}
	for i, step := range []struct{ text, want string }{
		{string(wrong), "unknown authority"},
		{"\ufeff" + strings.ReplaceAll(string(right), "\n", "\r\n"), "accepted"},
		{"", "accepted"},
		{string(wrong), "unknown authority"},
	} {
		if err := os.WriteFile(path, []byte(step.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := outcome(t, c); !strings.Contains(got, step.want) {
			t.Errorf("step %d: want %q, got %q", i, step.want, got)
		}
	}
}

func TestAnnotationsAreBoundedTextAndCutNoCommand(t *testing.T) {
	long := strings.Repeat("值\xff\x1b[31m", 5000)
	fix := diagnose.Fix{Description: long, Commands: []string{"kubectl delete pod a", "kubectl apply " + long}}
	annotations := Annotations(notify.Alert{Title: long, Cause: long, Runbook: long, Report: diagnose.Report{Fixes: []diagnose.Fix{fix}}}, "")
	if len(annotations) != 4 {
		t.Errorf("want a summary, a description, a cause and a fix, got %d annotations", len(annotations))
	}
	for name, text := range annotations {
		if len(text) > maxText || !utf8.ValidString(text) || strings.Contains(text, "\x1b") || strings.Contains(text, "kubectl") {
			t.Errorf("%s has %d bytes: %.60q", name, len(text), text)
		}
	}
}
