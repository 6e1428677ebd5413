package observe_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"k8sdiag/internal/cluster/observe"
	"k8sdiag/internal/testenv/apistandin"
)

func widget(namespace, name string, size int64) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Widget", "spec": map[string]any{"size": size},
		"metadata": map[string]any{"namespace": namespace, "name": name, "generation": size},
	}}
}

func settings(name, value string, owners ...metav1.OwnerReference) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, OwnerReferences: owners}, Data: map[string]string{"key": value}}
}

func onServer(t *testing.T, test func(*testing.T, *apistandin.Server)) {
	synctest.Test(t, func(t *testing.T) {
		server := apistandin.Start(t, apistandin.Options{})
		server.Put(widget("shop", "w", 1), widget("shop", "twin", 1), widget("ops", "twin", 1))
		test(t, server)
	})
}

// summary has a line for each thing that was seen or missed.
func summary(o observe.Observation, err error) (lines []string) {
	if err != nil {
		return []string{err.Error()}
	}
	lines = append(lines, fmt.Sprintf("%s for %v; %d peers with %d writes", o.Target, o.Length, o.Peers, o.PeerWrites))
	for _, object := range o.Objects {
		lines = append(lines, fmt.Sprintf("%s %s: %d writes", object.Relation, object.Object, object.Writes()))
	}
	for _, kind := range o.Forbidden {
		lines = append(lines, fmt.Sprintf("forbidden %s, asked: %v", kind.Resource, kind.Asked))
	}
	return append(lines, o.Gaps...)
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestObserveSeesEveryWriteAcrossBrokenAndRenewedWatches(t *testing.T) {
	onServer(t, func(t *testing.T, server *apistandin.Server) {
		owner := metav1.OwnerReference{Kind: "Widget", Name: "w", UID: "w"}
		server.Put(settings("child", "hunter2", owner), settings("asked", "a"), settings("unrelated", "a"))
		server.Refuse(http.StatusForbidden, "/services", "/deployments")
		time.AfterFunc(time.Second, func() {
			server.Put(widget("shop", "w", 2), widget("shop", "twin", 2), settings("unrelated", "b"))
			time.Sleep(time.Second)
			server.BreakWatches()
			server.Put(widget("shop", "w", 3), settings("child", "hunter3", owner))
			time.Sleep(90 * time.Second)
			server.Delete(settings("asked", "a"))
		})
		counted := 0
		seen, err := observe.Observe(t.Context(), server.Config, observe.Options{
			Target: "WG/W", Also: []string{"cm/asked, secrets", "deployments.v1.apps"}, For: 2 * time.Minute,
			Progress: func(_ time.Duration, writes int) { counted = writes },
		})
		expect(t, summary(seen, err), "Widget shop/w for 2m0s; 1 peers with 1 writes",
			"self Widget shop/w: 2 writes", "owned ConfigMap shop/child: 1 writes", "also ConfigMap shop/asked: 1 writes",
			"forbidden services, asked: false", "forbidden deployments, asked: true")
		if counted != 4 || seen.Generation != 1 || strings.Contains(fmt.Sprint(seen), "hunter") || len(server.Requests("secrets")) > 0 {
			t.Errorf("counted %d writes and asked for %q in %+v", counted, server.Requests("secrets"), seen)
		}
	})
}

func TestObserveSaysWhatItMissed(t *testing.T) {
	onServer(t, func(t *testing.T, server *apistandin.Server) {
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path == "/apis/policy/v1":
				w.WriteHeader(http.StatusServiceUnavailable)
			case strings.HasSuffix(r.URL.Path, "/configmaps") && r.FormValue("watch") != "":
				fmt.Fprint(w, `{"type":"ERROR","object":{"code":410,"message":"too old resource version"}}`)
			default:
				return false
			}
			return true
		})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		expect(t, summary(observe.Observe(ctx, server.Config, observe.Options{Target: "ops/widget/twin"})),
			"Widget ops/twin for 5s; 0 peers with 0 writes", "self Widget ops/twin: 0 writes",
			"configmaps: too old resource version", "the kinds of policy/v1: its API did not answer", "the time ran out early")
	})
}

func TestFindingTheTarget(t *testing.T) {
	shop := []string{"shop"}
	for _, tc := range []struct {
		options   observe.Options
		forbidden string
		want      string
	}{
		{observe.Options{Target: "widgets.example/twin", Namespaces: shop}, "", "Widget shop/twin for 30s; 1 peers with 0 writes"},
		{observe.Options{Target: "widget/twin", DefaultNamespace: "ops"}, "v1/widgets", "Widget ops/twin for 30s; 0 peers with 0 writes"},
		{observe.Options{Target: "widget/twin"}, "", "2 namespaces have a Widget twin; try ops/widget/twin, shop/widget/twin"},
		{observe.Options{Target: "widget/twim", Namespace: "shop"}, "", "there is no Widget shop/twim; try twin, w"},
		{observe.Options{Target: "widgit/w"}, "", `the cluster has no kind "widgit" that can be watched; try widget, event, node`},
		{observe.Options{Target: "widget"}, "", `"widget" is not KIND/NAME or NAMESPACE/KIND/NAME, such as deployment/web`},
		{observe.Options{Target: "secret/w"}, "", "k8sdiag never watches Secrets: ask about the object that owns this one"},
		{observe.Options{Target: "ops/widget/twin", Namespaces: shop}, "", `namespace "ops" may not be read here`},
		{observe.Options{Target: "widget/w", Also: []string{"storageclass"}, Namespaces: shop}, "", "StorageClass is cluster-wide, and only some namespaces may be read here"},
		{observe.Options{Target: "widget/w", For: time.Hour}, "", "cannot watch for 1h0m0s: choose from 1s to 30m0s"},
		{observe.Options{Target: "widget/w"}, "/widgets", `RBAC forbids reading widgets.example.com; add this rule to the role: {apiGroups: ["example.com"], resources: ["widgets"], verbs: [get, list, watch]}`},
	} {
		onServer(t, func(t *testing.T, server *apistandin.Server) {
			if tc.forbidden != "" {
				server.Refuse(http.StatusForbidden, tc.forbidden)
			}
			expect(t, summary(observe.Observe(t.Context(), server.Config, tc.options))[:1], tc.want)
		})
	}
}

func TestFromDump(t *testing.T) {
	const web = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: %s, generation: 4}, status: {observedGeneration: 3}}"
	one, two := fmt.Sprintf("---\n"+web, "shop"), fmt.Sprintf("kind: List\nitems: ["+web+", "+web+"]", "shop", "ops")
	for _, tc := range []struct{ target, dump, want string }{
		{"deploy/web", one, "Deployment shop/web 4 3 true <nil>"},
		{"ops/deployments.apps/web", two, "Deployment ops/web 4 3 true <nil>"},
		{"deploy/api", one, "0 0 false <nil>"},
		{"deploy/web", two, "0 0 false several namespaces have a Deployment web: name one with -n"},
		{"secret/web", strings.Replace(one, "Deployment", "Secret", 1), "0 0 false <nil>"},
	} {
		seen, found, err := observe.FromDump(strings.NewReader(tc.dump), observe.Options{Target: tc.target})
		expect(t, []string{strings.TrimSpace(fmt.Sprintln(seen.Target, seen.Generation, seen.ObservedGeneration, found, err))}, tc.want)
	}
}
