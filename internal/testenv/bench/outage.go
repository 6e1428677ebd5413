package main

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"k8sdiag/internal/testenv/lab"
	"k8sdiag/internal/testenv/refload"
)

// chartMemoryMiB is the limit in the Helm chart's values.
const chartMemoryMiB = 512

// outage loses a zone under a bot in a cgroup, and then restarts the bot into that.
func (l live) outage(size refload.Size) {
	const settings = "rules: [{id: pod-pending, for: 10s}]\n"
	bot := lab.StartBot(l, lab.BotOptions{Kubeconfig: l.Kubeconfig, Config: l.slack.Config() + settings, Env: lab.SocketEnv, MemoryMiB: chartMemoryMiB})
	l.each(size.Nodes, func(i int) {
		if node := refload.DeadNode(i, time.Now()); refload.InLostZone(i) {
			_, err := l.Client.CoreV1().Nodes().Patch(l.ctx, node.Name, types.MergePatchType, statusPatch(node.Status), metav1.PatchOptions{}, "status")
			l.must(err)
			l.setTaints(node)
		}
	})
	l.each(size.Pods, func(i int) {
		if evicted, replacement := size.Stranded(i, time.Now()); evicted != nil {
			l.setStatus(evicted)
			l.must(l.Client.CoreV1().Pods(evicted.Namespace).Delete(l.ctx, evicted.Name, metav1.DeleteOptions{}))
			l.create(l.owned(replacement, i))
		}
	})
	l.slack.AwaitAlert("zone " + refload.LostZone + " is down")
	fmt.Printf("a third of the nodes down, and their pods' replacements Pending, in a cgroup of %d MiB\n", chartMemoryMiB)
	l.endure(bot, "through it")
	bot.Terminate()
	bot.Start()
	bot.WaitReady()
	l.endure(bot, "after a restart")
	bot.Kill()
}

// endure gives the bot time to diagnose all that there is, and measures the last part of that time.
func (l live) endure(bot *lab.Bot, when string) {
	const catchUp, measured = 60 * time.Second, 20 * time.Second
	time.Sleep(catchUp)
	before := cpuTime(bot.PID())
	if time.Sleep(measured); !bot.Running() {
		l.Fatalf("the bot has died")
	}
	fmt.Printf("  %-22s %9.2f MiB peak, then %.0f%% of a core; %d messages in the channel\n",
		when, peakMemory(bot.PID()), 100*(cpuTime(bot.PID())-before).Seconds()/measured.Seconds(), len(l.slack.Alerts(".")))
}
