package command

import (
	"fmt"
	"strings"
	"testing"

	"k8sdiag/internal/demo/slackstandin"
)

var typedCommands = map[string]string{
	"":                                       "help",
	"PENDING  shop/web-1":                    "pending shop/web-1",
	"`pending web -n shop`":                  "pending web -n shop",
	"k8sdiag pending --namespace=shop web":   "pending web -n shop",
	`pending "web" --cluster 上海`:             "pending web cluster=上海",
	"node ip-10-0-0-1.ec2.internal":          "node ip-10-0-0-1.ec2.internal",
	"why is shop/web pending?":               "pending shop/web",
	"pending\u3000shop/web":                  "pending shop/web",
	`silence 2h namespace=shop new pool`:     `silence 2h0m0s namespace=shop: new pool`,
	`mute 1d node=a.example.com rule!=x`:     `silence 24h0m0s node=a.example.com rule!=x: `,
	`silence 30m workload=~"web-.*" it's ok`: `silence 30m0s workload=~web-.*: it's ok`,
	"pendig web":                             "Did you mean pending?",
	"pending web --watch":                    "no option --watch",
	"pending web -n":                         "needs a value",
	"silence forever namespace=shop":         "30m",
	"silence 2h namspace=shop":               "namespace",
	"silence 2h workload=~(":                 "missing closing )",
	"can-run app.yaml":                       "command of the k8sdiag CLI",
	"can-drain n1 and n2?":                   "can-drain n1 and n2",
	"Can-Drain -l pool=gpu cluster=prod":     "can-drain -l pool=gpu cluster=prod",
	"can-drain —selector=pool!=gpu":          "can-drain -l pool!=gpu",
	"can-drain -l cluster=blue":              "can-drain -l cluster=blue",
	"can-drain -l ‘zone in (a, b)’ n1":       "can-drain n1 -l zone in (a, b)",
	"Can I drain n1?":                        "can-drain n1",
	"can–drain n1":                           "can-drain n1",
	"doctor":                                 "command of the k8sdiag CLI",
	"pending " + strings.Repeat("x", 4001):   "4000 characters",
	strings.Repeat("x", 40_001):              "explain 40000",

	"node n1 is down?":                     "explain node n1 is down?",
	"scan shows web is down":               "explain scan shows web is down",
	"pending pods in shop":                 "explain pending pods in shop",
	"probes app web-1 0/1 Running 0 5m":    "probes app web-1 0/1 Running 0 5m",
	"why is checkout down?":                "explain why is checkout down?",
	"Why does web keep restarting -n shop": "explain Why does web keep restarting -n shop",
	"why is my web pending?":               "explain why is my web pending?",
	"why checkout 挂了":                      "explain why checkout 挂了",
	"为什么 checkout 挂了":                      "explain 为什么 checkout 挂了",
	"what is wrong with web":               "explain what is wrong with web",
	"can you look at web":                  "explain can you look at web",
	"code is broken in web":                "explain code is broken in web",
	"help web is down":                     "explain help web is down",
	"status web":                           "explain status web",
	"checkout":                             "explain checkout",
	"explain web cluster=prod":             "explain web cluster=prod",
	"explain web --watch":                  "no option --watch",
	"Name: db Labels: cluster=pg --port=1": "explain Name: db Labels: cluster=pg --port=1",
	"why deploy web":                       "why deploy web",
	"why web --cluster=上海":                 "why web cluster=上海",
	"why web --cluster 上海":                 "why web cluster=上海",
	"why web-1 0/1 Running 0 5m":           "why web-1 0/1 Running 0 5m",
	"status namespace=shop":                "incidents namespace=shop",
	"explian web":                          "Did you mean explain?",
	"silnce web for now, it is known":      "Did you mean silence?",
	"please mute checkout for 2h":          "Nothing was changed",
	"can you ack this":                     "Nothing was changed",
}

func reading(text string) string {
	c, err := Parse(text)
	switch {
	case err != nil:
		return err.Error()
	case c.Verb == Silence:
		return fmt.Sprintf("silence %s %s: %s", c.Length, c.Matchers, c.Reason)
	}
	return c.String()
}

func TestCommandsAsPeopleTypeThem(t *testing.T) {
	for text, want := range typedCommands {
		for _, typed := range []string{text, slackstandin.AsTyped(text)} {
			if got := reading(typed); !strings.Contains(strings.ReplaceAll(got, "’", "'"), want) {
				t.Errorf("%.80q reads as %q, want %q", typed, got, want)
			}
		}
	}
}

func TestLengthsOfSilences(t *testing.T) {
	const clock, vague = "time zone", "Say for how long"
	for text, want := range map[string]string{
		"two hours": "2h0m0s : ", "2 hours": "2h0m0s : ", "For TWO Hours.": "2h0m0s : ", "for 2h": "2h0m0s : ", "2H": "2h0m0s : ", "２h": "2h0m0s : ",
		`"two hours"`: "2h0m0s : ", "*two hours*": "2h0m0s : ", "a couple of hours": "2h0m0s : ", "for the next 2 hours": "2h0m0s : ", "2-hour": "2h0m0s : ",
		"half an hour": "30m0s : ", "a quarter of an hour": "15m0s : ", "forty‑five minutes": "45m0s : ", "another hour": "1h0m0s : ", "a day": "24h0m0s : ",
		"90 min": "1h30m0s : ", "1h 30m": "1h30m0s : ", "1,5h": "1h30m0s : ", "an hour and a half": "1h30m0s : ", "one and a half hours": "1h30m0s : ",
		"1 hour and 30 minutes": "1h30m0s : ", "1h30m!": "1h30m0s : ",

		"2h, deploying": "2h0m0s : deploying", "two hours -- new pool": "2h0m0s : new pool", "deploying for two hours": "2h0m0s : deploying",
		"deploying 2h": "2h0m0s : deploying", "2h until the fix is out": "2h0m0s : until the fix is out", "1d a second try": "24h0m0s : a second try",
		"2h two days of moving": "2h0m0s : two days of moving", "namespace=shop two hours": "2h0m0s namespace=shop: ",
		"": "0s : ", "known issue": "0s : known issue", "a bad deploy": "0s : a bad deploy",

		"until 9am": clock, "Till 17:30": clock, "’til Monday": clock, "tomorrow": clock, "9am": clock, "9 PM": clock, "over the weekend": clock,
		"namespace=shop until 9am": clock, "deploying until noon": clock, "到明天": clock, "tomorrow for 2h": "starts now",
		"forever": vague, "for a while": vague, "a few hours": vague, "two huors": vague, "one month": vague, "for 2y": vague, "两小时": vague,
		"two or three hours": vague, "rollout takes two hours": vague, "all day": vague,
		"2": "needs a unit", "3M": "minutes or months", "-1h": "not a duration", "2-3 hours": "not a duration", "ninety weeks": "at most",
	} {
		for _, typed := range []string{text, slackstandin.AsTyped(text)} {
			got := reading("silence " + typed)
			if understood := strings.Contains(want, ": "); understood && got != "silence "+want || !strings.Contains(got, want) {
				t.Errorf("%q reads as %q, want %q", typed, got, want)
			}
		}
	}
}

func FuzzParseCommand(f *testing.F) {
	for text := range typedCommands {
		f.Add(slackstandin.AsTyped(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse(text)
		if err != nil {
			return
		}
		if _, known := verbNamed(c.Verb); !known && c.Verb != Unwhitelist {
			t.Errorf("unknown verb %q", c.Verb)
		}
		if c.Question.For > longestWatch || c.Length < 0 {
			t.Errorf("out of bounds: %+v", c)
		}
	})
}
