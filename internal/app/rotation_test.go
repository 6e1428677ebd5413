package app_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"k8sdiag/internal/config"
	"k8sdiag/internal/demo/slackstandin"
)

func TestRotatedTokenFilesAreReadAgain(t *testing.T) {
	folder := t.TempDir()
	write := func(botToken, appToken string) {
		for name, token := range map[string]string{"SLACK_BOT_TOKEN": botToken, "SLACK_APP_TOKEN": appToken} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(token), 0o600); err != nil {
				t.Error(err)
			}
		}
	}
	for _, name := range []string{"SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"} {
		t.Setenv(name, "")
		t.Setenv(name+"_FILE", filepath.Join(folder, name))
	}
	write(slackstandin.BotToken, slackstandin.AppToken)
	synctest.Test(t, func(t *testing.T) {
		w := prepare(t, "", "prod")
		secrets, err := config.LoadSecrets()
		w.must(err)
		w.secrets = &secrets
		w.start()

		// Files that are empty for a while, or have changed places, leave the old tokens in use.
		write("", slackstandin.BotToken)
		w.broken("web")
		w.slack.DropSockets()
		w.pass(10 * time.Second)
		w.says(w.slack.Ask("incidents"), "shop/web")

		w.slack.SetTokens("xoxb-new", "xapp-new")
		w.slack.DropSockets()
		w.deploy("shop", "cart", 1, unschedulable)
		w.pass(4 * time.Minute)
		write("xoxb-new\n", "xapp-new\n")
		w.pass(time.Minute)
		w.channel(alerts, "shop/web", "shop/cart")
		w.says(w.slack.Ask("incidents"), "shop/cart")
	})
}
