package app_test

import (
	"testing"
	"time"
)

func TestCanDrainAnswersInSlack(t *testing.T) {
	inWorld(t, shopConfined, func(w *world) {
		w.deploy("bank", "ledger", 1, "n1")
		w.deploy("shop", "web", 2, "n1")
		w.pass(time.Second)
		w.says(w.slack.Ask("can-drain `n1`"), "Yes, node n1 can be drained", "3 pods that move", "Deployment bank/ledger and Deployment shop/web")
		const zone = "can-drain -l topology.kubernetes.io/zone=zone-a,pool!=gpu"
		w.says(w.slack.Ask(zone), "No, nodes n1, n2 and n3 cannot be drained", "bank/ledger would get no node", "nvidia.com/gpu")
		w.says(w.askIn("shop", zone), "No, nodes", "shop/web would get no node", "in another namespace", "!bank", "!ledger")
		w.says(w.slack.Ask("can-drain"), "Usage: can-drain NODE…")
		w.channel(alerts)
	})
}
