package app_test

import (
	"testing"
	"testing/synctest"
	"time"

	"k8sdiag/internal/demo/slackstandin"
)

func TestDigests(t *testing.T) {
	onBothTransports(t, `
digests:
  - {name: all, schedule: "CRON_TZ=Asia/Shanghai 0 16 * * *", channel: "#ops"}
  - {name: bank, schedule: "0 8 * * *", channel: "#shop", match: namespace=bank}
`, func(w *world) {
		w.broken("web")
		w.slack.Click(ann, w.broken("cart"), "silence_1d")
		w.fix("web")
		w.chatter(time.Minute, "n2")
		w.pass(2 * time.Hour)
		first := w.channel("ops", `Mar 5 16:00 CST.*3 incidents fired \(3 more.*2 resolved, 1 still open.*6m40s`)[0]
		w.says(first.PlainText(), "taint: 2", "shop/web", "n2 (prod): 30 writes", "agent: 30 writes", "workload=cart", "Silences that end soon", "Suggested whitelist entry")
		w.channel("shop", `\b0 incidents fired`)
		w.slack.OpenForm(ann, first, "whitelist_suggested")
		w.slack.Submit(ann, nil)
		w.chatter(10*time.Second, "n2")

		w.start()
		w.clock.Store(&dawn)
		w.pass(3 * time.Hour)
		w.channel("ops", "Mar 5")

		w.clock.Store(new(dawn.Add(80 * time.Hour)))
		w.slack.Inject(slackstandin.Fault{Method: "chat.postMessage", Channel: "ops", Times: 1, LoseReply: true})
		w.start()
		w.start()
		w.pass(time.Minute)
		w.channel("ops", "Mar 5", `Mar 5 16:00 to Thu Mar 8 16:00 CST.*\(3 fewer.*Whitelisted.*5 writes`)
	})
}

func TestEachSlotPostsOnceWhenTheClocksChange(t *testing.T) {
	t.Parallel()
	for _, day := range []time.Time{time.Date(2046, time.March, 24, 12, 0, 0, 0, time.UTC), time.Date(2046, time.October, 27, 12, 0, 0, 0, time.UTC)} {
		synctest.Test(t, func(t *testing.T) {
			w := prepare(t, `digests: [{schedule: "CRON_TZ=Europe/Berlin 30 2 * * *"}]`, "prod")
			w.clock.Store(&day)
			w.start()
			w.pass(24 * time.Hour)
			w.only("Digest")
			w.pass(24 * time.Hour)
			w.channel(alerts, "Digest", "Digest")
		})
	}
}
