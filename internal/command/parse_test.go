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
	"doctor":                                 "command of the k8sdiag CLI",
	strings.Repeat("x", 4001):                "4000 characters",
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
