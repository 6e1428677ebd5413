package app_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/demo/slackstandin"
)

const linkPerField = `[
  {text: Namespace, url: 'https://x/{{cluster}}/{{namespace}}'}, {text: Workload, url: 'https://x/{{workload}}'},
  {text: Pod, url: 'https://x/{{pod}}'}, {text: Node, url: 'https://x/{{node}}'}]`

func (w *world) linksAre(m slackstandin.Message, want ...string) {
	w.Helper()
	var got []string
	for _, c := range m.Controls() {
		if c.URL != "" {
			got = append(got, c.URL)
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Errorf("the links are %q, want %q, in:\n%s", got, want, m.PlainText())
	}
}

func TestALinkStaysAsItIsUntilTheEnd(t *testing.T) {
	const route = "digests: []\nroutes: [{links: [{text: Dashboard, url: 'https://x/{{rule}}?from={{fromSeconds}}&to={{toSeconds}}'}]}]"
	onBothTransports(t, route, func(w *world) {
		began := w.now()
		address := func(to time.Time) string {
			return fmt.Sprintf("https://x/pod-pending?from=%d&to=%d", began.Add(-15*time.Minute).Unix(), to.Unix())
		}
		alert := w.broken("web")
		opened := began.Add(3*time.Minute + time.Second)
		w.linksAre(alert, address(opened.Add(time.Hour)))

		sent := func() int {
			return len(w.slack.Calls("chat.update")) + len(w.slack.Calls("chat.postEphemeral")) + len(w.slack.Calls(slackstandin.ResponseURL))
		}
		calls := sent()
		w.must(w.slack.User(ann).Click(alert, "link_1"))
		w.start()
		w.pass(3 * time.Hour)
		if now := sent(); now != calls {
			w.Errorf("a click, a restart and three hours made %d edits or answers", now-calls)
		}

		w.fix("web")
		w.pass(time.Second)
		w.linksAre(w.only("Resolved"), address(w.now().Add(5*time.Minute-time.Second)))
	})
}

func TestLinksNameOnlyWhatTheWholeIncidentIsAbout(t *testing.T) {
	for name, c := range map[string]struct {
		fail func(*world)
		want []string
	}{
		"one pod":      {func(w *world) { w.crashLoop("web", 1) }, []string{"prod/shop", "web", "POD", "n1"}},
		"pending pods": {func(w *world) { w.deploy("shop", "web", 3, unschedulable) }, []string{"prod/shop", "web"}},
		"two workloads": {func(w *world) {
			w.lackSecret("shop", "web", "db")
			w.lackSecret("shop", "api", "db")
		}, []string{"prod/shop", "n1"}},
		"two namespaces": {func(w *world) {
			w.lackSecret("shop", "web", "db")
			w.lackSecret("bank", "api", "db")
		}, []string{"n1"}},
		"one node": {func(w *world) { w.setReady("n1", corev1.ConditionUnknown) }, []string{"n1"}},
		"two nodes": {func(w *world) {
			w.setReady("n1", corev1.ConditionUnknown)
			w.setReady("n2", corev1.ConditionUnknown)
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, "routes: [{links: "+linkPerField+"}]", func(w *world) {
				c.fail(w)
				w.pass(5 * time.Minute)
				for i, path := range c.want {
					if path == "POD" {
						path = w.podsOf("web")[0].Name
					}
					c.want[i] = "https://x/" + path
				}
				w.linksAre(w.only("."), c.want...)
			})
		})
	}
}

func TestAConfinedChannelsLinksNameItsOwnNamespace(t *testing.T) {
	inWorld(t, shopConfined+"routes: [{channel: '#shop', links: "+linkPerField+"}]", func(w *world) {
		w.lackSecret("bank", "ledger", "db")
		w.lackSecret("shop", "web", "db")
		w.pass(5 * time.Minute)
		w.linksAre(w.channel("shop", "shop/web")[0], "https://x/prod/shop", "https://x/web", "https://x/n1")
		w.says(w.allIn("shop"), "!bank", "!ledger")
	})
}
