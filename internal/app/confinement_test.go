package app_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/config"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/state/decisions"
	"k8sdiag/silences"
)

var confinementSeeds = flag.Int("confinement.seeds", 19, "how many random configs TestRandomConfigsConfineAndDeliver tries")

// tenants are namespaces. The name of each is in the names of all its objects, and in no other text.
var tenants = []string{"amber", "birch", "cedar"}

// room is a channel, and what the test knows of it apart from the config.
type room struct {
	name, id string
	// sees is nil for a channel that is not confined.
	sees []string
	// named is set once the config names it.
	named, archived bool
}

func (r *room) maySee(tenant string) bool { return r.sees == nil || slices.Contains(r.sees, tenant) }

// randomSetup draws a config. The first of its rooms is the default channel.
type randomSetup struct {
	*rand.Rand
	rooms []*room
}

func pick[T any](s randomSetup, from ...T) T { return from[s.IntN(len(from))] }

func (s randomSetup) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s randomSetup) spell(r *room) string { return pick(s, "#"+r.name, r.name, r.id) }

func (s randomSetup) name(r *room) string {
	r.named = true
	return s.spell(r)
}

// someTenants returns some tenants, and patterns for them as YAML.
func (s randomSetup) someTenants() (some []string, patterns string) {
	some = []string{}
	for _, tenant := range tenants {
		if s.IntN(5) < 2 {
			some, patterns = append(some, tenant), patterns+fmt.Sprintf("%q, ", pick(s, tenant, tenant[:3]+"*"))
		}
	}
	return some, "[" + patterns + "]"
}

func (s randomSetup) access() (entries string) {
	var others []string
	if s.oneIn(3) {
		var patterns string
		others, patterns = s.someTenants()
		entries = "  - {channel: '*', namespaces: " + patterns + "}\n"
	}
	for i, r := range s.rooms {
		patterns := "['*']"
		switch {
		case i != 1 && s.oneIn(3):
			r.sees = others
			continue
		case i == 1 || !s.oneIn(6):
			r.sees, patterns = s.someTenants()
		}
		entries += fmt.Sprintf("  - {channel: %q, namespaces: %s}\n", s.name(r), patterns)
	}
	return "access:\n  channels:\n" + entries
}

func (s randomSetup) config(apiURL string) string {
	var yaml strings.Builder
	fmt.Fprintf(&yaml, "slack: {apiURL: %q, channel: %q}\n%sstorm: {threads: %d}\nroutes:\n", apiURL, s.name(s.rooms[0]), s.access(), pick(s, 1, 3, 50, 50))
	for range 1 + s.IntN(4) {
		match := pick(s, "namespace="+pick(s, tenants...), "namespace="+pick(s, tenants...), "severity=critical", "cluster=prod",
			"rule=node-not-ready", "rule=pod-pending", "rule=pod-crashing", "node=n1", "culprit=Secret/token", "culprit=Service/cedar/cedar-db")
		fmt.Fprintf(&yaml, "- {match: %q, channel: %q}\n", match, s.name(pick(s, s.rooms...)))
	}
	yaml.WriteString("groupWait: 5s\nrules:\n- {id: node-not-ready, for: 5s}\n")
	for _, rule := range []string{"pod-pending, for: 10s", "pod-crashing, for: 10s", "eviction"} {
		fmt.Fprintf(&yaml, "- {id: %s, %s %s}\n", rule,
			pick(s, "", "", "groupBy: [cause],", "groupBy: [node],", "groupBy: [culprit],"), pick(s, "", "", "message: 'Blame {{ culprit }}.'"))
	}
	yaml.WriteString("maintenance: [{name: amber-birch-cedar, schedule: '1 6 * * *', duration: 1h, match: rule=eviction}]\ndigests:\n")
	for i := range 2 {
		fmt.Fprintf(&yaml, "- {name: d%d, schedule: '2 6 * * *', channel: %q}\n", i, s.name(pick(s, s.rooms...)))
	}
	return yaml.String()
}

// breakEverything gives each tenant a fault of each kind, and returns the workloads that must be heard of.
func (w *world) breakEverything() (broken []string) {
	w.onLog(func(out http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "-caller-") {
			fmt.Fprintln(out, "panic: dial tcp cedar-db.cedar.svc.cluster.local:443: connect: connection refused")
		}
	})
	w.deploy("cedar", "cedar-db", 1, "n2")
	w.expose("cedar", "cedar-db")
	w.crash("cedar-db", true)
	for _, tenant := range tenants {
		w.deploy(tenant, tenant+"-pending", 1, unschedulable)
		w.deploy(tenant, tenant+"-caller", 1, "n2")
		w.crash(tenant+"-caller", true)
		w.deploy(tenant, tenant+"-locked", 1, "n3")
		w.lack(tenant+"-locked", "CreateContainerConfigError", `secret "token" not found`)
		w.deploy(tenant, tenant+"-evicted", 1, "n1")
		broken = append(broken, tenant+"-pending", tenant+"-caller", tenant+"-locked", tenant+"-evicted")
	}
	w.setReady("n1", corev1.ConditionUnknown)
	w.pass(25 * time.Second)
	w.evict("n1", "DeletionByTaintManager")
	w.pass(25 * time.Second)
	return append(broken, "cedar-db")
}

// sentTo is all that a channel was ever sent, with what was edited away, private answers and the values of buttons.
func (w *world) sentTo(r *room) string {
	var sent []string
	for _, call := range slices.Concat(w.slack.Calls("chat.postMessage"), w.slack.Calls("chat.update")) {
		if to := strings.TrimPrefix(call.Args["channel"], "#"); call.Error == "" && (to == r.id || to == r.name) {
			sent = append(sent, call.Args["text"], call.Args["blocks"])
		}
	}
	for _, m := range w.slack.AllMessages() {
		if m.Channel == r.id && m.User == slackstandin.BotUserID {
			blocks, err := json.Marshal(m.Blocks)
			w.must(err)
			sent = append(sent, m.Text, string(blocks))
		}
	}
	return strings.Join(sent, "\n")
}

func (w *world) clickEach(m slackstandin.Message, action string) {
	for _, c := range m.Controls() {
		if c.ActionID == action {
			w.slack.Click(ann, m, c.Block.BlockID+"/"+action)
		}
	}
}

func (w *world) checkDelivered(rooms []*room, broken []string, logged string) {
	w.Helper()
	// A summary's row may count a culprit's victims, and leave their names to its button.
	for _, m := range w.slack.AllMessages() {
		w.clickEach(m, "details")
	}
	unheard := 0
	for _, name := range append(broken, "Node n1") {
		tenant, _, namespaced := strings.Cut(name, "-")
		possible := slices.ContainsFunc(rooms, func(r *room) bool { return r.named && !r.archived && (!namespaced || r.maySee(tenant)) })
		if heard := slices.ContainsFunc(rooms, func(r *room) bool { return strings.Contains(w.sentTo(r), name) }); !heard && possible {
			w.Errorf("%s is in no channel, though one may see it", name)
		} else if !heard {
			unheard++
		}
	}
	if counted := !strings.Contains(w.metrics(), "\nk8sdiag_incidents_undelivered 0\n"); counted != (unheard > 0) {
		w.Errorf("%d alerts are in no channel, and the metric is above zero: %t", unheard, counted)
	}
	if unheard > 0 && !strings.Contains(logged, "is not delivered") && !strings.Contains(logged, "cannot deliver") {
		w.Errorf("%d alerts are in no channel, and the log does not say so", unheard)
	}
}

// poke uses a channel as its people do, and returns the forms that they saw.
func (w *world) poke(r *room) (forms string) {
	user := w.slack.User(ann)
	for _, command := range []string{"incidents", "digest", "silences", "scan", "why n1", "node n1"} {
		w.askIn(r.id, command)
	}
	for _, m := range slices.Concat(w.slack.Messages(r.id), user.Ephemerals()) {
		if m.Channel != r.id {
			continue
		}
		w.clickEach(m, "details")
		w.clickEach(m, "diagnose_again")
		if _, has := m.Control("silence_custom"); has {
			form, err := json.Marshal(w.slack.OpenForm(ann, m, "silence_custom").Blocks)
			w.must(cmp.Or(err, user.CloseModal()))
			forms += string(form)
		}
	}
	return forms
}

// silenceWidely makes silences as another replica does. Their reason names every tenant.
func (w *world) silenceWidely(matchers ...string) {
	cfg, err := w.load(w.settings)
	w.must(err)
	ledger := decisions.New(w.store, func() *config.Config { return cfg }, w.now)
	for _, text := range matchers {
		m, err := silences.ParseMatchers(strings.Fields(text))
		w.must(err)
		s, err := silences.New(m, bob, strings.Join(tenants, " and "), w.now(), time.Hour)
		w.must(err)
		_, _, err = ledger.AddSilence(w.Context(), s)
		w.must(err)
	}
}

func TestRandomConfigsConfineAndDeliver(t *testing.T) {
	t.Parallel()
	// Under this one, an alert joins a summary that is stuck in an archived channel.
	seeds := map[int]bool{109: true}
	for seed := range *confinementSeeds {
		seeds[seed] = true
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			withLogs(t, "", func(w *world, logged func() string) {
				s := randomSetup{Rand: rand.New(rand.NewPCG(uint64(seed), 16))}
				for i := range 4 {
					r := &room{name: fmt.Sprint("room", i)}
					r.id = w.slack.AddChannel(slackstandin.Channel{Name: r.name, Private: s.oneIn(3)})
					s.rooms = append(s.rooms, r)
				}
				w.settings = s.config(w.slack.APIURL())
				for i, r := range s.rooms {
					// With an open default channel, a group may span namespaces, and then needs one channel that sees them all.
					r.archived = s.oneIn(5) && (i > 0 || r.sees != nil)
					w.slack.SetArchived(r.id, r.archived)
					w.Logf("%+v", *r)
				}
				w.Log(w.settings)
				for _, tenant := range tenants {
					annotations := map[string]string{"k8sdiag.io/channel": pick(s, "", s.spell(pick(s, s.rooms...)))}
					w.put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenant, Annotations: annotations}})
				}
				w.start()
				w.checkDelivered(s.rooms, w.breakEverything(), logged())

				w.silenceWidely("namespace=~amber|birch|cedar cause!=x", "node=n1", "culprit=Service/cedar/cedar-db")
				if s.oneIn(2) {
					w.start()
				}
				w.pass(70 * time.Second)
				for _, r := range s.rooms {
					if r.sees == nil || r.archived {
						continue
					}
					seen := w.poke(r) + w.sentTo(r)
					for _, tenant := range tenants {
						if i := strings.Index(seen, tenant); i >= 0 && !r.maySee(tenant) {
							w.Errorf("%s sees %s: %s", r.name, tenant, seen[max(0, i-300):min(len(seen), i+100)])
						}
					}
				}
			})
		})
	}
}
