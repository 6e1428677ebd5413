package backend

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"k8sdiag/bot"
	"k8sdiag/diagnose"
	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/state/decisions"
	"k8sdiag/internal/state/departures"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/state/writecounts"
	"k8sdiag/internal/testenv/faultystore"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

var (
	now = time.Date(2046, time.March, 5, 6, 0, 0, 0, time.UTC)
	// admin asks in an open channel, and shopper in #shop, which is confined to the namespace shop.
	admin, shopper = bot.Caller{User: "UADMIN"}, bot.Caller{User: "USHOP", Namespaces: []string{"shop"}}
)

// follower is a backend on a replica that does not lead, so it reads incidents from the store.
type follower struct {
	*Backend
	t     *testing.T
	store *faultystore.Store
}

func newFollower(t *testing.T, clusters ...string) follower {
	s, clock := faultystore.New(store.NewMemory()), func() time.Time { return now }
	cfg, err := config.Load("")
	f := follower{t: t, store: s}
	f.must(err)
	cfg.Access.Channels = []access.Channel{{Channel: "#shop", Namespaces: shopper.Namespaces}}
	settings := func() *config.Config { return cfg }
	f.Backend = &Backend{
		Config: settings, Now: clock, Book: func() *incident.Book { return nil }, Archive: incident.NewArchive(s),
		Ledger: decisions.New(s, settings, clock), WriteCounts: writecounts.New(s), Departures: departures.New(s, clock),
		OnPanic: func(_ string, err error) { t.Error(err) },
	}
	for _, name := range clusters {
		f.Clusters = append(f.Clusters, Cluster{Name: name, Cache: kube.NewReplayCache(name, clock)})
	}
	return f
}

func (f follower) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f follower) addPod(cluster int, name string) {
	f.Clusters[cluster].Cache.Seed(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, CreationTimestamp: metav1.NewTime(now.Add(-time.Hour))},
		Status:     corev1.PodStatus{Phase: corev1.PodPending},
	})
}

// pendingIncident is about the pod web in a namespace. Its ID is that namespace.
func pendingIncident(namespace, channel string) *incident.Incident {
	return &incident.Incident{ID: namespace, Cluster: "prod", Created: now, Opened: now, Since: now, Due: now, Parts: []*incident.Part{{
		Key: namespace, Rule: "pod-pending", Signal: rules.PodPending, Severity: rules.Warning, Count: 1,
		Group:  map[string]string{"namespace": namespace, "workload": "web"},
		Labels: silences.Labels{"cluster": "prod", "rule": "pod-pending", "namespace": namespace, "workload": "web"},
		About:  []kube.Ref{{Kind: kube.KindPod, Namespace: namespace, Name: "web"}}, Route: incident.Route{Channel: channel},
		Explanation: incident.Explanation{Code: diagnose.CodeHostPort, Cause: "bank/vault holds the port."},
	}}}
}

// save stores incidents as a leader does.
func (f follower) save(incidents ...*incident.Incident) {
	book := incident.NewBook()
	book.Edit(func(p *incident.Tx) {
		for _, in := range incidents {
			p.Incidents[in.ID] = in
			p.MarkUnsaved(in)
		}
	})
	f.must(f.Archive.Save(f.t.Context(), book, func() bool { return true }))
}

// ask returns all of an answer, or of its error, as text.
func (f follower) ask(by bot.Caller, q bot.Question) string {
	reports, err := f.Ask(f.t.Context(), by, q)
	if err != nil {
		return "error: " + err.Error()
	}
	return fmt.Sprintf("%+v", reports)
}

func inNamespace(namespace string) silences.Matchers {
	return silences.Matchers{{Key: "namespace", Op: silences.Equal, Value: namespace}}
}

func TestAskingSeveralClusters(t *testing.T) {
	f := newFollower(t, "prod", "test")
	f.addPod(0, "web")
	f.addPod(1, "web")
	f.addPod(0, "cart-2")
	f.addPod(1, "cart")
	for _, c := range []struct{ topic, target, cluster, want string }{
		{"pending", "web", "", `error: "web" is in 2 clusters`},
		{"pending", "web", "TEST", "Cluster:test Kind:Pod Namespace:shop Name:web"},
		{"pending", "cart", "", "[test] shop/cart "},
		{"pending", "zzz", "", `error: prod: there is no pod "zzz"; test: there is no pod "zzz"`},
		{"pending", "web", "dev", `error: there is no cluster "dev"; I watch prod, test`},
		{"scan", "", "", "Cluster:test"},
		{"reconcile", "deploy/web", "prod", "error: reconcile watches a cluster"},
	} {
		if got := f.ask(admin, bot.Question{Topic: c.topic, Target: c.target, Cluster: c.cluster}); !strings.Contains(got, c.want) {
			t.Errorf("%+v gives\n%s", c, got)
		}
	}
}

func TestAClusterThatCannotAnswerIsNamed(t *testing.T) {
	answers := func() []found {
		return []found{{cluster: "prod", reports: []diagnose.Report{{Subject: diagnose.Subject{Name: "web"}}}}, {cluster: "test", err: errors.New("not read yet")}}
	}
	if all, err := joined(answers()); err != nil || len(all) != 2 || all[1].Summary != "Cluster test: not read yet" {
		t.Errorf("a list is %+v, %v", all, err)
	}
	if one, err := chosen(answers(), "web"); err != nil || fmt.Sprint(one[0].NotChecked) != "[whether it is also in cluster test: not read yet]" {
		t.Errorf("one answer is %+v, %v", one, err)
	}
	if _, err := joined(answers()[1:]); err == nil {
		t.Error("no answer at all passes for an empty list")
	}
}

func TestAPodThatLeftIsRecalledForThoseWhoMaySeeIt(t *testing.T) {
	f := newFollower(t, "prod")
	for _, pod := range [][2]string{{"shop", "web-1"}, {"bank", "vault-1"}} {
		full := diagnose.Report{Subject: diagnose.Subject{Cluster: "prod", Kind: "Pod", Namespace: pod[0], Name: pod[1]}, Summary: "preempted by bank/urgent"}
		confined := diagnose.Report{Subject: full.Subject, Summary: "preempted by a pod of another namespace"}
		f.Departures.Add(departures.Record{At: now, Eviction: true, Report: full, Confined: &confined})
	}
	f.must(f.Departures.Save(t.Context()))
	for _, c := range []struct {
		by           bot.Caller
		target, want string
	}{
		{admin, "web-1", "bank/urgent"}, {admin, "bank/web-1", "error: "},
		{shopper, "shop/web-1", "of another namespace"}, {shopper, "vault-1", "error: "},
	} {
		if got := f.ask(c.by, bot.Question{Topic: "evicted", Target: c.target}); !strings.Contains(got, c.want) {
			t.Errorf("%+v gives\n%s", c, got)
		}
	}
}

func TestWhySaysWhatBecameOfAnIncident(t *testing.T) {
	for want, change := range map[string]func(*incident.Incident){
		"None is open, or ended in the last 30m": func(in *incident.Incident) { in.Cluster = "test" },
		"its rule sends it to the digest":        func(in *incident.Incident) { in.Quiet = true },
		"listed in a summary":                    func(in *incident.Incident) { in.Thread.Summary = "s1" },
		"to be posted in 9s":                     func(in *incident.Incident) { in.Due = now.Add(9 * time.Second) },
		"due for 2m and not yet delivered":       func(in *incident.Incident) { in.Due = now.Add(-2 * time.Minute) },
		"over within groupWait; resolved 0s ago": func(in *incident.Incident) { in.Resolved = now },
		"not posted; ended by whitelist entry e": func(in *incident.Incident) { in.Parts[0].Whitelisted = &silences.Entry{ID: "e"} },
	} {
		f, in := newFollower(t, "prod"), pendingIncident("shop", "#shop")
		f.addPod(0, "web")
		change(in)
		f.save(in)
		if got := f.ask(admin, bot.Question{Topic: "why", Target: "pod/web"}); !strings.Contains(got, want) {
			t.Errorf("want %q in\n%s", want, got)
		}
	}
}

func TestIncidentsAsEachCallerSeesThem(t *testing.T) {
	f, ctx, shop := newFollower(t, "prod"), t.Context(), pendingIncident("shop", "#ops")
	shop.Thread.Message.Ref = bot.MessageRef{Channel: "C1", TS: "1.0"}
	f.save(shop, pendingIncident("bank", "#ops"))
	if all, err := f.Incidents(ctx, admin); err != nil || len(all) != 2 || !strings.Contains(all[0].Cause, "bank/vault") {
		t.Errorf("an open channel sees %+v, %v", all, err)
	}
	if own, err := f.Incidents(ctx, shopper); err != nil || len(own) != 1 || own[0].Cause != "Cause: host-port." {
		t.Errorf("a confined channel sees %+v, %v", own, err)
	}
	if d, err := f.Digest(ctx, shopper, time.Hour); err != nil || d.Fired != 1 {
		t.Errorf("its digest is %+v, %v", d, err)
	}

	_, err := f.Acknowledge(ctx, admin, "shop")
	f.must(err)
	if alert, err := f.IncidentAt(ctx, shop.Thread.Message.Ref); err != nil || alert.AckedBy != admin.User {
		t.Errorf("after the acknowledgement: %+v, %v", alert, err)
	}
	f.must(f.Unacknowledge(ctx, admin, "shop"))
	if alert, err := f.Incident(ctx, "shop"); err != nil || alert.AckedBy != "" {
		t.Errorf("after it was withdrawn: %+v, %v", alert, err)
	}

	for _, want := range []error{bot.ErrGone, faultystore.ErrDown} {
		_, byID := f.Incident(ctx, "other")
		_, byThread := f.IncidentAt(ctx, bot.MessageRef{Channel: "C1", TS: "2.0"})
		_, acknowledged := f.Acknowledge(ctx, admin, "other")
		for i, err := range []error{byID, byThread, acknowledged, f.Unacknowledge(ctx, admin, "other")} {
			if !errors.Is(err, want) {
				t.Errorf("call %d gives %v, want %v", i, err, want)
			}
		}
		f.store.Down.Store(true)
	}
}

func TestAConfinedChannelHandlesOnlyItsOwnSilences(t *testing.T) {
	f, ctx, routed := newFollower(t, "prod"), t.Context(), pendingIncident("shop", "#shop")
	node := routed.Parts[0]
	node.About, node.Group, node.Labels = []kube.Ref{{Kind: kube.KindNode, Name: "n1"}}, map[string]string{"node": "n1"}, silences.Labels{"node": "n1"}
	routed.Thread.Audience = shopper.Namespaces
	f.save(routed)
	bank, _, err := f.Silence(ctx, admin, inNamespace("bank"), time.Hour, "")
	f.must(err)
	for _, refused := range []silences.Matchers{inNamespace("bank"), inNamespace("guest")} {
		if _, _, err := f.Silence(ctx, shopper, refused, time.Hour, ""); err == nil || !strings.Contains(err.Error(), "must name one of its namespaces") {
			t.Errorf("silencing %s: %v", refused, err)
		}
	}
	for _, allowed := range []silences.Matchers{inNamespace("shop"), routed.Alert().Scope} {
		_, _, err := f.Silence(ctx, shopper, allowed, time.Hour, "")
		f.must(err)
	}
	own, err := f.Silences(ctx, shopper)
	if err != nil || len(own) != 2 {
		t.Fatalf("it sees %v, %v", own, err)
	}
	if _, err := f.Unsilence(ctx, shopper, bank.ID); !errors.Is(err, bot.ErrGone) {
		t.Errorf("removing another's silence: %v", err)
	}
	_, err = f.Unsilence(ctx, shopper, own[0].ID)
	f.must(err)
	if all, _ := f.Silences(ctx, admin); len(all) != 2 {
		t.Errorf("in force: %v", all)
	}
}

func TestAConfinedChannelHandlesOnlyItsOwnWhitelistEntries(t *testing.T) {
	f, ctx := newFollower(t, "prod"), t.Context()
	onNodes := silences.Entry{Kind: "Node", Writer: "*", Paths: []string{"metadata.annotations"}}
	if _, _, err := f.Whitelist(ctx, shopper, onNodes); err == nil || !strings.Contains(err.Error(), "one object in its namespaces") {
		t.Errorf("whitelisting nodes: %v", err)
	}
	onNodes, _, err := f.Whitelist(ctx, admin, onNodes)
	f.must(err)
	own, _, err := f.Whitelist(ctx, shopper, silences.Entry{Kind: "ConfigMap", Name: "shop/state", Writer: "syncer", Paths: []string{"data"}})
	f.must(err)
	f.WriteCounts.Add(writecounts.Row{Entry: own.ID}, now)
	if uses, err := f.Entries(ctx, shopper); err != nil || len(uses) != 1 || uses[0].Entry.ID != own.ID || uses[0].Hits != 1 {
		t.Errorf("it sees %+v, %v", uses, err)
	}
	for id, want := range map[string]error{onNodes.ID: bot.ErrGone, own.ID: nil} {
		if _, err := f.Unwhitelist(ctx, shopper, id); !errors.Is(err, want) {
			t.Errorf("removing %s gives %v, want %v", id, err, want)
		}
	}
}

func TestTryingAnEntryOnRecentWrites(t *testing.T) {
	f := newFollower(t, "prod")
	cache := f.Clusters[0].Cache
	cache.Seed(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", ResourceVersion: "1"}})
	sync := map[string]string{"sync": "on"}
	cache.Apply(watch.Modified, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", ResourceVersion: "2", Annotations: sync}})
	cache.Apply(watch.Modified, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", ResourceVersion: "3", Annotations: sync, Labels: sync}})
	got, err := f.WouldMatch(t.Context(), silences.Entry{Kind: "Node", Writer: "*", Paths: []string{"metadata.annotations"}})
	if err != nil || got.Writes != 2 || got.Matched != 1 || fmt.Sprint(got.Objects) != "[n1]" {
		t.Errorf("%+v, %v", got, err)
	}
}
