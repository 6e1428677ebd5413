package app_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/demo/slackstandin"
)

// fault is one problem that the test causes, and so knows the truth of.
type fault struct {
	// subject and state are how a title names it, and secret is its culprit, if it has one.
	subject, state, secret string
	matcher                string
	wait                   time.Duration
	critical               bool
	start, mend            func()

	// since is zero while it is not there. heard is when a channel last got a message on it.
	since, heard, silencedUntil time.Time
	episodes                    int
}

func (f *fault) namedIn(text string) bool {
	return strings.Contains(text, f.subject) && strings.Contains(text, f.state) || f.secret != "" && strings.Contains(text, "because of Secret "+f.secret)
}

func faultsOf(w *world) (faults []*fault) {
	for i := range 3 {
		node := fmt.Sprint("node", i)
		w.addNodes(node)
		faults = append(faults, &fault{
			subject: node, state: "not ready", matcher: "node=" + node + " rule=node-not-ready", wait: 30 * time.Second, critical: true,
			start: func() { w.setReady(node, corev1.ConditionUnknown) }, mend: func() { w.setReady(node, corev1.ConditionTrue) },
		}, &fault{
			subject: node, state: "under pressure", matcher: "node=" + node + " rule=node-pressure",
			start: func() { w.setPressure(node, true) }, mend: func() { w.setPressure(node, false) },
		})
	}
	for i := range 8 {
		crasher, needy, secret := fmt.Sprint("crasher", i), fmt.Sprint("needy", i), fmt.Sprint("key", i%2)
		w.deploy("shop", crasher, 1, "n1")
		faults = append(faults, &fault{
			subject: crasher, state: "crash-looping", matcher: "workload=" + crasher, critical: true,
			start: func() { w.crash(crasher, true) }, mend: func() { w.fix(crasher) },
		}, &fault{
			subject: needy, state: "Pending", secret: secret, matcher: "workload=" + needy, wait: 3 * time.Minute,
			start: func() { w.lackSecret("shop", needy, secret) }, mend: func() { w.scaleToZero(needy) },
		})
	}
	return faults
}

// promises follows a channel, and fails the test when one of them is broken.
type promises struct {
	*world
	faults []*fault
	// about holds, by message, the states that its first version named.
	about   map[string]string
	replied map[string]bool
}

var states = regexp.MustCompile(`not ready|under pressure|crash-looping|Pending|cannot start`)

func isSummary(m slackstandin.Message) bool {
	return strings.Contains(m.PlainText(), "This thread lists every one")
}

func (p *promises) check() {
	p.Helper()
	for _, m := range p.slack.Messages(alerts) {
		title, _, _ := strings.Cut(m.PlainText(), "\n")
		state := strings.Replace(states.FindString(title), "cannot start", "Pending", 1)
		first, known := p.about[m.TS]
		if !known {
			p.about[m.TS] = state
			p.noteHeard(m, title)
		} else if first != state && !isSummary(m) {
			p.Fatalf("a message about %q was rewritten to %q", first, title)
		}
		for _, reply := range p.slack.Replies(m) {
			if text := reply.PlainText(); !p.replied[reply.TS] && strings.HasPrefix(text, "✅") && !isSummary(m) {
				p.checkResolved(text)
			}
			p.replied[reply.TS] = true
		}
	}
	const groupWait, slack = 15 * time.Second, 5 * time.Second
	for _, f := range p.faults {
		due := slices.MaxFunc([]time.Time{f.since.Add(f.wait), f.silencedUntil}, time.Time.Compare).Add(groupWait + slack)
		// After its first return within an hour, a problem counts as flapping until it has lasted five minutes.
		if f.episodes > 2 && f.since.Sub(f.heard) < time.Hour {
			due = due.Add(5 * time.Minute)
		}
		if f.critical && !f.since.IsZero() && p.now().After(due) && f.heard.Before(f.since) {
			p.Fatalf("at %s nobody has heard that %s is %s, as it is since %s", p.now().Format(time.TimeOnly), f.subject, f.state, f.since.Format(time.TimeOnly))
		}
	}
}

func (p *promises) noteHeard(m slackstandin.Message, title string) {
	lines := []string{title}
	if isSummary(m) {
		for _, page := range p.slack.Replies(m) {
			lines = append(lines, strings.Split(page.PlainText(), "\n")...)
		}
	}
	for _, f := range p.faults {
		if slices.ContainsFunc(lines, f.namedIn) {
			f.heard = p.now()
		}
	}
}

func (p *promises) checkResolved(text string) {
	p.Helper()
	for _, f := range p.faults {
		// The thread of a culprit does not answer for victims that are silenced, or whose rule still waits.
		elsewhere := !strings.Contains(text, f.subject) && (p.now().Sub(f.since) <= f.wait+step || f.silencedUntil.After(p.now().Add(-step)))
		if f.namedIn(text) && !f.since.IsZero() && !elsewhere {
			p.Fatalf("%s is %s since %s, yet: %s", f.subject, f.state, f.since.Format(time.TimeOnly), text)
		}
	}
}

const step = 5 * time.Second

func (p *promises) follow(d time.Duration) {
	p.Helper()
	for range d / step {
		p.clock.Store(new(p.now().Add(step)))
		settle()
		p.check()
	}
}

func (p *promises) toggle(f *fault) {
	if f.since.IsZero() {
		f.since = p.now()
		f.episodes++
		f.start()
		return
	}
	f.since = time.Time{}
	f.mend()
}

func TestWhatAChannelIsPromised(t *testing.T) {
	// Nodes that flap have a test of their own.
	const settings = "storm: {threads: 3}\nrules: [{id: node-flapping, disabled: true}, {id: pod-crashing, severity: critical}]\n"
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, settings, func(w *world) {
				random := rand.New(rand.NewPCG(seed, 13))
				p := &promises{w, faultsOf(w), map[string]string{}, map[string]bool{}}
				for range 45 {
					switch f, roll := p.faults[random.IntN(len(p.faults))], random.IntN(20); {
					case roll == 0:
						w.start()
					case roll == 1:
						cfg, err := w.load(settings + fmt.Sprintf("reopenWithin: %dm\n", 10+random.IntN(50)))
						w.must(err)
						w.bot.Reload(cfg, nil)
					case roll < 5 && f.silencedUntil.Before(w.now()):
						minutes := 1 + random.IntN(6)
						w.says(w.slack.Ask(fmt.Sprintf("silence %dm %s", minutes, f.matcher)), "until")
						f.silencedUntil = w.now().Add(time.Duration(minutes) * time.Minute)
					case roll < 8:
						for _, i := range random.Perm(len(p.faults))[:10] {
							p.toggle(p.faults[i])
						}
					default:
						p.toggle(f)
					}
					p.follow(time.Duration(1+random.IntN(20)) * step)
				}
				p.follow(6 * time.Minute)
				if !slices.ContainsFunc(w.slack.Messages(alerts), isSummary) {
					w.Error("there was no storm")
				}
			})
		})
	}
}
