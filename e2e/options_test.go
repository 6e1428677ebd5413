//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"k8sdiag/internal/testenv/lab"
)

// withKubeletLogs is the API server behind a proxy that speaks HTTP/1, and serves logs in the kubelet's place.
func withKubeletLogs(s *site, logs string) *rest.Config {
	transport, err := rest.TransportFor(s.cluster.Config)
	s.must(err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: s.cluster.Addr})
	proxy.Transport, proxy.FlushInterval = transport, -1
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/log") && r.URL.Query().Get("previous") == "true" {
			fmt.Fprintln(w, logs)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	s.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func TestWhatIsOffByDefault(t *testing.T) {
	t.Parallel()
	c := lab.StartCluster(t, lab.ClusterOptions{NoScheduler: true, NoControllers: true})
	c.StartKubelet("n1").OnPod(behaveAsNamed)
	s := newSite(t, c, "default", "watchKinds: [configmaps]\ncrashLogLines: 0")
	s.options.Kubeconfig = lab.WriteKubeconfig(t, map[string]*rest.Config{"lab": withKubeletLogs(s, "panic: <!channel> no database")})
	bot := s.start(1)

	c.Apply("{apiVersion: v1, kind: Pod, metadata: {name: api}, spec: {nodeName: n1, containers: [{name: main, image: crashing}]}}")
	crash := s.slack.AwaitAlert("default/api: crash-looping")
	if evidence := s.slack.AwaitReply(crash, "exit code 1"); strings.Contains(evidence.PlainText(), "no database") {
		t.Error("the log was shown without being asked for")
	}
	settings, err := os.ReadFile(bot.ConfigFile)
	s.must(err)
	s.must(os.WriteFile(bot.ConfigFile, []byte(strings.Replace(string(settings), "crashLogLines: 0", "crashLogLines: 5", 1)), 0o600))
	s.must(syscall.Kill(bot.PID(), syscall.SIGHUP))
	s.slack.AwaitReply(crash, "panic: <!channel> no database")

	maps := c.ClientAs("syncer", "syncer/1").CoreV1().ConfigMaps("default")
	s.must(errorOf(maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "state"}, Data: map[string]string{"key": "hunter2"}}, create)))
	says(t, s.slack.Ask("reconcile cm/state for=5s"), "Watching")
	lab.Eventually(t, "an alert and an answer about the writes", func() error {
		s.must(errorOf(maps.Patch(t.Context(), "state", types.MergePatchType, fmt.Appendf(nil, `{"data":{"synced":"hunter2 %s"}}`, time.Now().Format(time.RFC3339Nano)), metav1.PatchOptions{})))
		if len(lab.Matching(s.slack.User("UASKER").Ephemerals(), `syncer.*data\[synced\]`)) == 0 {
			return errors.New("no answer yet")
		}
		return lacks(s.slack.Transcript(), "ConfigMap default/state: repeated writes by syncer")
	})
	if leaks := lab.Matching(s.slack.AllMessages(), "hunter2"); len(leaks) > 0 {
		t.Errorf("a ConfigMap's value was shown: %s", leaks[0].PlainText())
	}
}
