//go:build e2e

package e2e

import (
	"encoding/base64"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"k8sdiag/internal/testenv/lab"
)

var loginTime = flag.Duration("login", 21*time.Second, "how long the exec plugin of TestWaysToLogIn takes; longer than any timeout of a request")

func TestWaysToLogIn(t *testing.T) {
	t.Parallel()
	c := lab.StartCluster(t, lab.ClusterOptions{NoScheduler: true, NoControllers: true})
	c.Apply(cachePods("default", "waiting"))
	c.Kubectl("create", "serviceaccount", "reader")
	c.Kubectl("create", "clusterrolebinding", "readers", "--clusterrole=cluster-admin", "--serviceaccount=default:reader", "--group=readers")
	token := c.ServiceAccountConfig("default", "reader").BearerToken

	// The issuer exchanges a refresh token for that one, which is a JWT that the server accepts.
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("refresh_token") == "again" {
			fmt.Fprintf(w, `{"access_token":"unused","id_token":%q}`, token)
		} else {
			fmt.Fprintf(w, `{"token_endpoint":"http://%s/token"}`, r.Host)
		}
	}))
	t.Cleanup(issuer.Close)
	expired := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":1}`)) + ".x"
	const execVersion = "client.authentication.k8s.io/v1"
	login := fmt.Sprintf(`sleep %.0f; echo '{"apiVersion":%q,"kind":"ExecCredential","status":{"token":%q}}'`, loginTime.Seconds(), execVersion, token)

	dir := t.TempDir()
	write := func(name string, content []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	text, err := clientcmd.Write(api.Config{
		CurrentContext: "lab", Contexts: map[string]*api.Context{"lab": {Cluster: "lab", AuthInfo: "admin"}, "slow": {Cluster: "lab", AuthInfo: "slow"}},
		Clusters: map[string]*api.Cluster{
			"lab":       {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData},
			"untrusted": {Server: c.Config.Host},
		},
		AuthInfos: map[string]*api.AuthInfo{
			"admin":    {ClientCertificateData: c.Config.CertData, ClientKeyData: c.Config.KeyData},
			"stranger": {Token: "hunter2"},
			"slow":     {Exec: &api.ExecConfig{APIVersion: execVersion, Command: "sh", Args: []string{"-c", login}, InteractiveMode: api.NeverExecInteractiveMode}},
			"oidc": {AuthProvider: &api.AuthProviderConfig{Name: "oidc", Config: map[string]string{
				"idp-issuer-url": issuer.URL, "client-id": "k8sdiag", "id-token": expired, "refresh-token": "again",
			}}},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	frozen := lab.StartProxy(t, c.Addr)
	frozen.Hang()
	values := strings.NewReplacer("TOKEN", token, "SERVER", c.Config.Host, "FROZEN", "https://"+frozen.Addr, "EMPTY", write("empty", nil),
		"CA", write("ca", c.Config.CAData), "CERT", write("cert", c.Config.CertData), "KEY", write("key", c.Config.KeyData))
	kubeconfig := write("kubeconfig", text)

	const answered = "default/waiting"
	for args, want := range map[string]string{
		"pending waiting --as ann": `User "ann" cannot list resource "pods"`,
		"pending waiting --as ann --as-uid 7 --as-group other --as-group readers":                                            answered,
		"pending waiting --user stranger":                                                                                    "rejects the credentials",
		"pending waiting --user stranger --token TOKEN":                                                                      answered,
		"pending waiting --cluster untrusted":                                                                                "unknown authority",
		"pending waiting --cluster untrusted --insecure-skip-tls-verify":                                                     answered,
		"pending waiting --tls-server-name elsewhere":                                                                        "elsewhere",
		"pending waiting --kubeconfig EMPTY -s SERVER --certificate-authority CA --token TOKEN":                              answered,
		"pending waiting --kubeconfig EMPTY -s SERVER --certificate-authority CA --client-certificate CERT --client-key KEY": answered,
		"pending waiting --server FROZEN --request-timeout 2s":                                                               "no answer for 2s",
		"pending waiting --user oidc":                                                                                        answered,
		"pending waiting --user slow":                                                                                        answered,
		"reconcile pod/waiting --for 1s --user slow":                                                                         answered,
		"doctor --user slow":                                                                                                 "ok      Cluster lab",
	} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			result := c.For(t).Diag(strings.Fields("--kubeconfig " + kubeconfig + " " + values.Replace(args))...)
			said := result.Stdout + result.Stderr
			if !strings.Contains(said, want) || want == answered && result.ExitCode != 0 || strings.Contains(said, token) || strings.Contains(said, "hunter2") {
				t.Errorf("want %q and no token, got:\n%s", want, said)
			}
		})
	}
	t.Run("run", func(t *testing.T) {
		t.Parallel()
		bot := lab.NewBot(t, lab.BotOptions{Kubeconfig: kubeconfig, Config: "clusters: [{name: lab, context: slow}]\n"})
		bot.Start()
		bot.WaitReady()
		if said := bot.Logs(); strings.Contains(said, "cannot follow") || strings.Contains(said, "incident opened") {
			t.Errorf("the login was taken for an outage:\n%s", said)
		}
	})
}
