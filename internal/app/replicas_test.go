package app_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/faultystore"
)

func TestAFollowerAnswersAndTakesOverAfterACleanStop(t *testing.T) {
	inWorld(t, `digests: [{schedule: "0 7 * * *", channel: "#ops"}]`, func(w *world) {
		follower, stopFollower := w.startReplica(w.store)
		defer stopFollower()
		alert := w.broken("web")
		w.says(metricsOf(follower), "k8sdiag_leader 0")
		// The stand-in gives each request to the next replica in turn.
		w.says(w.slack.Click(ann, alert, "acknowledge"), "Acknowledged by")
		w.says(w.slack.Click(bob, alert, "acknowledge"), "already acknowledged")
		for range 2 {
			w.says(w.slack.Ask("incidents"), "1 open incident", "shop/web")
		}
		w.pass(time.Hour)

		w.stop()
		w.pass(time.Second)
		w.says(metricsOf(follower), "k8sdiag_leader 1")
		w.fix("web")
		w.pass(time.Minute)
		w.thread(w.only("Resolved.*shop/web"), "Resolved")
		w.channel("ops", "1 incident fired")
	})
}

func TestALeaderThatWasCutOffFromTheStoreStepsDown(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "", "prod")
		shared, connection := w.store, faultystore.New(w.store)
		w.store = connection
		w.start()
		second, stopSecond := w.startReplica(shared)
		defer stopSecond()
		w.broken("web")

		connection.Down.Store(true)
		w.pass(5 * time.Second)
		w.says(metricsOf(second), "k8sdiag_leader 0")
		w.pass(10 * time.Second)
		w.says(metricsOf(second), "k8sdiag_leader 1")
		connection.Down.Store(false)
		w.pass(2 * time.Second)
		w.says(w.metrics(), "k8sdiag_leader 0")
		w.broken("cart")

		// Its next term starts from the store, and not from what it remembers.
		stopSecond()
		w.pass(2 * time.Second)
		w.fix("cart")
		w.pass(time.Minute)
		w.channel(alerts, `^\[warning.*shop/web`, "Resolved.*shop/cart")
	})
}

func TestAlertsGoOnWhileTheStoreIsDownAndWhatItLostIsWrittenBack(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "", "prod")
		s := faultystore.New(w.store)
		w.store = s
		w.start()
		w.says(w.slack.Ask("silence 1d workload=muted"), "Silenced by")
		w.broken("before")

		s.Down.Store(true)
		w.deploy("shop", "muted", 1, unschedulable)
		during := w.broken("during")
		w.says(w.slack.Click(ann, during, "silence_1h"), "not saved")
		w.says(w.metrics(), "k8sdiag_store_errors_total", "!k8sdiag_store_errors_total 0")
		w.must(faultystore.Wipe(t.Context(), s.Store))
		s.Down.Store(false)
		w.pass(20 * time.Second)

		w.start()
		w.fix("during")
		w.pass(time.Minute)
		w.channel(alerts, `^\[warning.*shop/before`, "Resolved.*shop/during")
		w.says(w.slack.Ask("silences"), "1 silence in force", "workload=muted")
	})
}

// In a pod there is no kubeconfig whose context would name the cluster.
func TestAClusterWithoutANameIsStored(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "", "")
		w.start()
		w.broken("web")
		w.says(w.metrics(), "k8sdiag_store_errors_total 0")
		book, err := incident.NewArchive(w.store).Load(w.Context())
		w.must(err)
		book.Edit(func(tx *incident.Tx) {
			if !tx.Progress[""].After(dawn) || len(tx.Progress) != 1 {
				t.Errorf("the next leader would go on from %v", tx.Progress)
			}
		})
	})
}

func TestAPostUnderWayAtShutdownIsSavedForTheNextLeader(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.slack.SetScopes("chat:write", "commands") // so that the post cannot be found in the channel's history
		w.deploy("shop", "web", 1, unschedulable)
		w.pass(3 * time.Minute)
		held := w.slack.Inject(slackstandin.Fault{Method: "chat.postMessage", Times: 1, HoldReply: true})
		w.pass(15 * time.Second)
		w.only("shop/web")
		time.AfterFunc(time.Second, held.Heal)
		w.start()
		w.pass(time.Minute)
		w.thread(w.only("shop/web"))
	})
}

// Other timelines do one thing at a time. This one gives the race detector goroutines that wake together.
func TestEverythingAtOnce(t *testing.T) {
	inWorld(t, "", func(w *world) {
		follower, stopFollower := w.startReplica(w.store)
		defer stopFollower()
		alert, cfg, node := w.broken("web"), must(w.load("")), w.node("n1").DeepCopy()
		w.deploy("shop", "cart", 2, unschedulable)
		w.pass(3 * time.Minute)

		const rounds = 120
		var busy sync.WaitGroup
		repeat := func(do func(round int)) {
			busy.Go(func() {
				for round := range rounds {
					time.Sleep(250 * time.Millisecond)
					do(round)
				}
			})
		}
		repeat(func(round int) {
			node.ResourceVersion, node.Annotations = fmt.Sprint(1000+round), map[string]string{"example.com/round": fmt.Sprint(round)}
			for _, cache := range w.caches {
				cache.Apply(watch.Modified, node.DeepCopy())
			}
		})
		repeat(func(round int) {
			commands := []string{"scan", "why deploy/web", "incidents", "digest", "node n1", "whitelist", "silences"}
			w.says(w.slack.Ask(commands[round%len(commands)]), "[Share]") // which no error has
		})
		repeat(func(round int) { w.slack.Click(ann, alert, []string{"acknowledge", "silence_1h"}[round%2]) })
		repeat(func(int) { w.bot.Reload(cfg, nil) })
		repeat(func(int) {
			w.says(w.metrics(), "k8sdiag_leader 1")
			w.says(metricsOf(follower), "k8sdiag_leader 0")
		})
		w.pass(rounds / 4 * time.Second)
		busy.Wait()

		w.pass(time.Minute)
		for _, pattern := range []string{"shop/web.*Acknowledged by.*Silenced by", "shop/cart", "Node n1: repeated writes"} {
			w.expect("the channel", w.slack.Alerts(pattern), []string{pattern})
		}
		w.says(w.slack.Ask("silences"), "1 silence in force")
	})
}
