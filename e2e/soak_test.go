//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
)

var (
	soakSeed   = flag.Uint64("soak.seed", 1, "the seed of the faults")
	soakFaults = flag.Int("soak.faults", 6, "how many faults to inject")
	soakOnly   = flag.String("soak.only", "", "inject only the faults whose name has this text")
)

// A soakFault begins, and returns the function that ends it.
type soakFault struct {
	name  string
	begin func() (end func())
}

func (s *site) soakFaults(random *rand.Rand, api *lab.Proxy) []soakFault {
	inject := func(f slackstandin.Fault) func() func() {
		return func() func() { return s.slack.Inject(f).Heal }
	}
	leader := func() *lab.Bot {
		for _, bot := range s.bots {
			if leads, _ := bot.Metric("k8sdiag_leader"); leads == 1 {
				return bot
			}
		}
		return s.bots[random.IntN(2)]
	}
	restart := func(bot *lab.Bot) func() {
		return func() {
			bot.Start()
			bot.WaitReady()
		}
	}
	return []soakFault{
		{"429", inject(slackstandin.Fault{RetryAfter: 2 * time.Second})},
		{"5xx", inject(slackstandin.Fault{Status: 502})},
		{"Slack hangs", inject(slackstandin.Fault{Method: "chat.postMessage", Hang: true})},
		{"replies lost", inject(slackstandin.Fault{Method: "chat.postMessage", LoseReply: true})},
		{"Slack down", func() func() { s.slack.SetDown(true); return func() { s.slack.SetDown(false) } }},
		{"poisoned messages", inject(slackstandin.Fault{Containing: "-during", InBlocks: true, Error: "fatal_error"})},
		{"a proxy's 403", inject(slackstandin.Fault{Containing: "-during", InBlocks: true, Status: 403})},
		{"history fails", func() func() {
			s.slack.Inject(slackstandin.Fault{Method: "chat.postMessage", Error: "internal_error", Times: 1})
			return s.slack.Inject(slackstandin.Fault{Method: "conversations.history", Status: 500}).Heal
		}},
		{"undecodable history", func() func() {
			s.slack.PostAsAnotherApp(alerts)
			return s.slack.Inject(slackstandin.Fault{Method: "chat.postMessage", LoseReply: true}).Heal
		}},
		{"sockets dropped", func() func() { s.slack.DropSockets(); return func() {} }},
		{"Redis killed", func() func() { s.redis.Kill(); return s.redis.Start }},
		{"Redis paused", func() func() { s.redis.Pause(); return s.redis.Resume }},
		{"Redis out of memory", s.redisOutOfMemory},
		{"Redis out of memory, with a restart", s.restartUnder(s.redisOutOfMemory)},
		{"Redis read-only", s.redisReadOnly},
		{"Redis read-only, with a restart", s.restartUnder(s.redisReadOnly)},
		{"API cut off", func() func() { api.Cut(); return api.Restore }},
		{"API hangs", func() func() { api.Hang(); return api.Restore }},
		{"API restarts", func() func() { s.cluster.RestartAPIServer(); return func() {} }},
		{"leader killed", func() func() { bot := leader(); bot.Kill(); return restart(bot) }},
		{"leader stopped", func() func() { bot := leader(); bot.Terminate(); return restart(bot) }},
		{"leader paused", func() func() { bot := leader(); bot.Pause(); return bot.Resume }},
		{"replica killed", func() func() { bot := s.bots[random.IntN(2)]; bot.Kill(); return restart(bot) }},
	}
}

func TestSoak(t *testing.T) {
	t.Parallel()
	random, c := rand.New(rand.NewPCG(*soakSeed, 0)), bareCluster(t)
	s, api := newSite(t, c, "soak", ""), lab.StartProxy(t, c.Addr)
	s.slack.AllowLateAcks()
	s.options.Kubeconfig = lab.WriteKubeconfig(t, map[string]*rest.Config{format1Cluster: lab.Via(api, c.Config)})
	s.options.Config = strings.Replace(s.options.Config, "for: 0s", `for: 0s, criticalWhen: 'name endsWith "-during"'`, 1)
	checkUpgrade := s.upgradeFromFormat1()
	s.start(2)
	faults, user := s.soakFaults(random, api), s.slack.User(ann)
	faults = slices.DeleteFunc(faults, func(f soakFault) bool { return !strings.Contains(f.name, *soakOnly) })

	var pods, open []string
	mended := map[string]time.Time{}
	for i := range *soakFaults {
		broken := func(when string) {
			name := fmt.Sprintf("p%03d-%s", i, when)
			s.breakPod(name)
			pods, open = append(pods, name), append(open, name)
		}
		// The fault falls somewhere in the handling of the first pod and the silence.
		broken("before")
		silenced := make(chan error, 1)
		go func() { silenced <- user.Command(alerts, fmt.Sprintf("silence 1d name=quiet-%03d", i)) }()
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
		fault, length := faults[random.IntN(len(faults))], time.Duration(1+random.IntN(13))*time.Second
		t.Logf("%d: %s for %s", i, fault.name, length)
		end := fault.begin()
		broken("during")
		// A pod that nobody has seen may go unseen, so only those that were posted are mended.
		if at := random.IntN(len(open)); len(s.slack.Alerts("/"+open[at]+":")) > 0 {
			mended[open[at]] = time.Now()
			s.mend(open[at])
			open = slices.Delete(open, at, at+1)
		}
		time.Sleep(length)
		end()
		<-silenced // a command may fail under a fault; one that was answered must hold
		time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
	}

	duplicates := 0
	for _, name := range pods {
		state := `^\[warning`
		if _, ok := mended[name]; ok {
			state = `^\[Resolved`
		} else if strings.HasSuffix(name, "-during") {
			state = `^\[critical`
		}
		s.slack.AwaitAlert(state + "[^\n]*/" + name + ":")
		duplicates += len(s.slack.Alerts("/"+name+":")) - 1
		for _, call := range s.slack.Calls("") {
			text := call.Args["text"]
			if at, ok := mended[name]; strings.Contains(text, "Resolved") && strings.Contains(text, "/"+name+":") && (!ok || call.Time.Before(at)) {
				t.Errorf("%s was resolved falsely: %s", name, text)
			}
		}
	}
	checkUpgrade()
	backup, acknowledged := lab.Command{Program: lab.Binary(t), Args: []string{"state", "export"}, Env: s.options.Env}.Output(t), 0
	for i := range *soakFaults {
		if name := fmt.Sprintf("quiet-%03d", i); len(lab.Matching(user.Ephemerals(), "^Silenced name="+name)) > 0 {
			acknowledged++
			says(t, backup, name)
		}
	}
	if acknowledged == 0 {
		t.Error("no silence was acknowledged, so none was checked")
	}
	t.Logf("%d faults: all %d incidents arrived, half of them critical, %d of them resolved, and none falsely; all %d acknowledged silences are kept; %d duplicate messages",
		*soakFaults, len(pods), len(mended), acknowledged, duplicates)
}
