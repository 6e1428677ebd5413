// Package deploy holds only tests: they tie the files in this folder to the code.
package deploy

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"k8sdiag/bot"
	"k8sdiag/internal/metrics"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// scopesByMethod is from Slack's reference, for public and private channels.
var scopesByMethod = map[string][]string{
	"apps.connections.open": nil,
	"auth.test":             nil,
	"chat.delete":           {"chat:write"},
	"chat.getPermalink":     nil,
	"chat.postEphemeral":    {"chat:write"},
	"chat.postMessage":      {"chat:write"},
	"chat.update":           {"chat:write"},
	"conversations.history": {"channels:history", "groups:history"},
	"conversations.info":    {"channels:read", "groups:read"},
	"conversations.list":    {"channels:read", "groups:read"},
	"conversations.replies": {"channels:history", "groups:history"},
	"usergroups.users.list": {"usergroups:read"},
	"views.open":            nil,
	"views.publish":         nil,
	"views.update":          nil,
}

func TestSlackManifestAsksForWhatTheBotUses(t *testing.T) {
	manifest := decode[struct {
		OAuth struct {
			Scopes struct{ Bot []string }
		} `json:"oauth_config"`
		Settings struct {
			Subscriptions struct {
				Events []string `json:"bot_events"`
			} `json:"event_subscriptions"`
		}
	}](t, readFile(t, "slack-app.yaml"))

	needed := []string{"commands", "app_mentions:read"} // to be sent the command and mentions
	for _, method := range bot.Methods() {
		scopes, known := scopesByMethod[method]
		if !known {
			t.Errorf("the bot calls %s: look up its scopes", method)
		}
		needed = append(needed, scopes...)
	}
	slices.Sort(needed)
	asked := slices.Sorted(slices.Values(manifest.OAuth.Scopes.Bot))
	if diff := cmp.Diff(slices.Compact(needed), asked); diff != "" {
		t.Errorf("scopes (-needed +asked):\n%s", diff)
	}
	if diff := cmp.Diff(bot.Scopes(), asked); diff != "" {
		t.Errorf("scopes (-checked by doctor +asked):\n%s", diff)
	}
	if diff := cmp.Diff([]string{"app_mention", "app_home_opened"}, manifest.Settings.Subscriptions.Events); diff != "" {
		t.Errorf("events (-handled +subscribed):\n%s", diff)
	}
}

func TestAlertsUseMetricsThatExistAndAreDocumented(t *testing.T) {
	file := decode[struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}](t, readFile(t, "helm/k8sdiag/alerts.yaml"))
	manual, names := readFile(t, "../docs/deploy.md"), metrics.New().Names()
	for _, rule := range file.Groups[0].Rules {
		metric := regexp.MustCompile(`k8sdiag_\w+`).FindString(rule.Expr)
		if !slices.Contains(names, strings.TrimSuffix(metric, "_bucket")) {
			t.Errorf("%s reads %q, which the bot does not export", rule.Alert, metric)
		}
		if !strings.Contains(manual, "`"+rule.Alert+"`") {
			t.Errorf("docs/deploy.md lacks %s", rule.Alert)
		}
	}
}

func TestImageIsBuiltWithTheModulesGo(t *testing.T) {
	release := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(readFile(t, "../go.mod"))[1]
	if !strings.Contains(readFile(t, "Dockerfile"), " golang:"+release+" ") {
		t.Errorf("the Dockerfile does not build with Go %s", release)
	}
}
