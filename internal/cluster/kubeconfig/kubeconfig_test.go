package kubeconfig

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

const twoClusters = `
clusters: [{name: east, cluster: {server: "https://127.0.0.1:1"}}, {name: west, cluster: {server: "https://127.0.0.1:2"}}]
users: [{name: ann, user: {token: of-ann}}, {name: bob, user: {token: of-bob}}]
contexts: [{name: prod, context: {cluster: east, user: ann, namespace: shop}}]
`

func TestLoad(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for name, text := range map[string]string{"current": twoClusters + "current-context: prod", "undecided": twoClusters, "empty": "", "broken": "{"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	type flags = clientcmd.ConfigOverrides
	for _, tc := range []struct {
		path  string
		flags flags
		want  string
	}{
		{"current", flags{}, "prod shop https://127.0.0.1:1 of-ann 0s"},
		{"current", flags{Context: api.Context{Cluster: "west", AuthInfo: "bob"}, Timeout: "3"}, "west shop https://127.0.0.1:2 of-bob 3s"},
		{"current", flags{AuthInfo: api.AuthInfo{Token: "hunter2", Impersonate: "eve"}}, "prod shop https://127.0.0.1:1 hunter2 0s eve"},
		{"undecided", flags{ClusterInfo: api.Cluster{Server: "https://me:hunter2@127.0.0.1:3"}}, "127.0.0.1:3 default"},
		{"undecided", flags{}, "undecided has no current context: choose one with --context (it has: prod)"},
		{"current", flags{CurrentContext: "test"}, `there is no context "test" in current (it has: prod)`},
		{"current", flags{Context: api.Context{AuthInfo: "eve"}}, `reading the kubeconfig current: auth info "eve" does not exist`},
		{"current", flags{Timeout: "soon"}, `--request-timeout is "soon"`},
		{"current", flags{Timeout: "-1s"}, `--request-timeout is "-1s"`},
		{"current", flags{ClusterInfo: api.Cluster{Server: "me:hunter2@a b"}}, "--server is not a URL, nor a host and a port"},
		{"empty", flags{}, "no cluster is configured in empty"},
		{"broken", flags{}, "reading the kubeconfig: "},
	} {
		cfg, name, namespace, err := Load(tc.path, tc.flags)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintln(name, namespace, cfg.Host, cfg.BearerToken, cfg.Timeout, cfg.Impersonate.UserName)
		}
		if !strings.HasPrefix(got, tc.want) {
			t.Errorf("got %s\nwant %s", got, tc.want)
		}
	}
}
