//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
)

// site is one namespace of a bare API server, with a workspace and the bots that watch it.
type site struct {
	*testing.T
	cluster   *lab.Cluster
	namespace string
	slack     *lab.Slack
	redis     *lab.Redis
	options   lab.BotOptions
	bots      []*lab.Bot
}

func bareCluster(t *testing.T) *lab.Cluster {
	c := lab.StartCluster(t, lab.ClusterOptions{NoScheduler: true, NoControllers: true})
	c.StartKubelet("n1")
	return c
}

func newSite(t *testing.T, c *lab.Cluster, namespace, settings string) *site {
	s := &site{T: t, cluster: c.For(t), namespace: namespace, slack: lab.StartSlack(t, slackstandin.Options{}), redis: lab.StartRedis(t, lab.RedisOptions{})}
	s.cluster.Namespace(namespace)
	s.options = lab.BotOptions{
		Kubeconfig: c.Kubeconfig, Env: append([]string{"REDIS_URL=" + s.redis.URL}, lab.SocketEnv...),
		Config: fmt.Sprintf("%snamespaces: [%s]\ngroupWait: 0s\nstorm: {threads: 500}\nrules: [{id: pod-pending, for: 0s}, {id: cluster-unreachable, for: 10s}]\n%s\n", s.slack.Config(), namespace, settings),
	}
	return s
}

// start adds replicas. The first one leads.
func (s *site) start(replicas int) *lab.Bot {
	for range replicas {
		s.bots = append(s.bots, lab.StartBot(s.T, s.options))
		awaitMetric(s.T, s.bots[0], 1, "k8sdiag_leader")
	}
	if slices.Contains(s.options.Env, lab.SocketEnv[1]) {
		s.slack.Await("connections", func() bool { return s.slack.Connections() == len(s.bots) })
	}
	return s.bots[0]
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// breakPod makes a pod that fits no node, and returns a pattern for its message.
func (s *site) breakPod(name string) string {
	s.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeSelector: map[string]string{"pool": "none"}, Containers: []corev1.Container{{Name: "main", Image: "main"}}}}
	s.must(errorOf(s.cluster.Client.CoreV1().Pods(s.namespace).Create(s.Context(), pod, create)))
	return s.namespace + "/" + name + ": Pending"
}

func (s *site) mend(name string) {
	s.Helper()
	s.must(s.cluster.Client.CoreV1().Pods(s.namespace).Delete(s.Context(), name, metav1.DeleteOptions{}))
}

// evictPod has the kubelet evict a pod, of which nothing then remains.
func (s *site) evictPod(name string) {
	pods := s.cluster.Client.CoreV1().Pods(s.namespace)
	s.must(errorOf(pods.Create(s.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: "n1", Containers: []corev1.Container{{Name: "main", Image: "main"}}}}, create)))
	lab.Eventually(s, "the eviction of "+name, func() error {
		pod, err := pods.Get(s.Context(), name, metav1.GetOptions{})
		if err != nil || pod.Status.Phase != corev1.PodRunning {
			return fmt.Errorf("it does not run: %w", err)
		}
		pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, "Evicted", "The node was low on resource: memory. "
		return errorOf(pods.UpdateStatus(s.Context(), pod, metav1.UpdateOptions{}))
	})
	s.mend(name)
}

func TestFaults(t *testing.T) {
	t.Parallel()
	c := bareCluster(t)
	for name, test := range map[string]func(*testing.T, *lab.Cluster, string){
		"slack-fails": slackFails, "reply-is-lost": replyIsLost, "slack-changes": slackChanges,
		"redis-fails": redisFails, "leader-fails": leaderFails, "bad-requests": badRequests,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c, name)
		})
	}
}

func slackFails(t *testing.T, c *lab.Cluster, namespace string) {
	s := newSite(t, c, namespace, "")
	bot := s.start(1)
	for i, fault := range []slackstandin.Fault{{RetryAfter: 3 * time.Second}, {Status: 503}, {Hang: true}} {
		fault.Method, fault.Times = "chat.postMessage", 1
		s.slack.Inject(fault)
		s.slack.AwaitReply(s.slack.AwaitAlert(s.breakPod(fmt.Sprint("p", i))), "pool=none")
	}
	s.slack.SetDown(true)
	s.breakPod("meanwhile")
	s.evictPod("fleeting")
	s.mend("p0")
	awaitMetric(t, bot, 2, "k8sdiag_incidents_undelivered")
	s.slack.SetDown(false)
	s.slack.AwaitAlert("meanwhile: Pending")
	s.slack.AwaitAlert("fleeting: evicted.*memory")
	s.slack.AwaitAlert("Resolved.*/p0")
	// With no wait, the fleeting pod may also be seen Pending before its kubelet reports.
	wantAlerts(t, s.slack, `/p\d|meanwhile|evicted`, 5)
	awaitMetric(t, bot, 1, "k8sdiag_slack_errors_total", `class="throttled"`)
	if i := slices.IndexFunc(s.slack.Calls(""), func(c slackstandin.Call) bool { return c.TooSoon }); i >= 0 {
		t.Errorf("Retry-After was ignored by %+v", s.slack.Calls("")[i])
	}
}

func replyIsLost(t *testing.T, c *lab.Cluster, namespace string) {
	s := newSite(t, c, namespace, "")
	s.options.Env = lab.SocketEnv // the embedded store
	bot := s.start(1)
	s.slack.Inject(slackstandin.Fault{Method: "chat.postMessage", Times: 1, LoseReply: true})
	s.slack.AwaitReply(s.slack.AwaitAlert(s.breakPod("lost")), "pool=none")

	held := s.slack.Inject(slackstandin.Fault{Method: "chat.postMessage", Times: 1, HoldReply: true})
	alert := s.slack.AwaitAlert(s.breakPod("killed"))
	bot.Kill()
	held.Heal()
	bot.Start()
	s.slack.AwaitReply(alert, "pool=none")
	s.mend("killed")
	s.slack.AwaitReply(alert, "Resolved")
	wantAlerts(t, s.slack, ".", 2)
}

func slackChanges(t *testing.T, c *lab.Cluster, namespace string) {
	s := newSite(t, c, namespace, `routes: [{match: name=routed, channel: "#old"}]`)
	s.slack.AddChannel(slackstandin.Channel{Name: "old", Archived: true})
	s.start(1)
	s.slack.AwaitAlert(s.breakPod("routed") + ".*cannot post in #old")

	alert := s.slack.AwaitAlert(s.breakPod("deleted"))
	s.slack.AwaitReply(alert, "pool=none")
	s.slack.DeleteMessage(alert)
	s.slack.Click(ann, alert, "acknowledge")
	s.slack.AwaitReply(s.slack.AwaitAlert("deleted: Pending.*Acknowledged"), "pool=none")

	refused := s.slack.Inject(slackstandin.Fault{Method: "apps.connections.open", Status: 500})
	before := len(s.slack.Calls("apps.connections.open"))
	s.slack.DropSockets()
	s.slack.Await("four tries", func() bool { return len(s.slack.Calls("apps.connections.open")) >= before+4 })
	if tries := s.slack.Calls("apps.connections.open")[before:]; tries[3].Time.Sub(tries[0].Time) < 1500*time.Millisecond {
		t.Errorf("reconnects do not back off: %+v", tries)
	}
	refused.Heal()
	s.slack.Await("a connection", func() bool { return s.slack.Connections() > 0 })
	says(t, s.slack.Ask("incidents"), "2 open incidents")
}

func redisFails(t *testing.T, c *lab.Cluster, namespace string) {
	s := newSite(t, c, namespace, "")
	leader := s.start(2)
	says(t, s.slack.Ask("silence 1h name=muted"), "Silenced")
	first := s.slack.AwaitAlert(s.breakPod("first"))
	s.slack.Click(ann, first, "acknowledge")
	s.slack.AwaitAlert("Acknowledged")

	s.redis.Kill()
	s.breakPod("muted")
	second := s.slack.AwaitAlert(s.breakPod("second"))
	s.slack.AwaitReply(second, "pool=none")
	says(t, s.slack.Click(ann, second, "silence_1h"), "That failed")
	s.redis.Start()
	s.must(s.redis.Client.FlushAll(t.Context()).Err())

	lab.Eventually(t, "the state to be written back", func() error {
		backup := lab.Command{Program: lab.Binary(t), Args: []string{"state", "export"}, Env: s.options.Env}.Run(t)
		return lacks(backup.Stdout, `"silences"`, `"acks"`, first.TS, second.TS)
	})
	leader.Kill()
	s.mend("second")
	s.slack.AwaitReply(second, "Resolved")
	says(t, s.slack.Ask("silences"), "1 silence in force")
	wantAlerts(t, s.slack, ".", 2)
}

func leaderFails(t *testing.T, c *lab.Cluster, namespace string) {
	s := newSite(t, c, namespace, `digests: [{schedule: "* * * * *", channel: "#digests"}]`)
	s.slack.AddChannel(slackstandin.Channel{Name: "digests"})
	s.start(2)
	kept, other := s.slack.AwaitAlert(s.breakPod("kept")), s.slack.AwaitAlert(s.breakPod("other"))
	s.slack.AwaitReply(other, "pool=none")
	takesOver := func(next *lab.Bot) {
		began := time.Now()
		awaitMetric(t, next, 1, "k8sdiag_leader")
		t.Logf("another replica led after %s", time.Since(began).Round(100*time.Millisecond))
	}

	s.bots[0].Pause()
	takesOver(s.bots[1])
	s.mend("other")
	s.slack.AwaitReply(other, "Resolved")
	s.slack.AwaitAlert(s.breakPod("during"))
	s.bots[0].Resume()

	// The leader dies just after a digest has reached Slack.
	held := s.slack.Inject(slackstandin.Fault{Method: "chat.postMessage", Channel: "digests", Times: 1, HoldReply: true})
	<-held.Hit()
	s.bots[1].Kill()
	held.Heal()
	digests := len(s.slack.Messages("digests"))
	takesOver(s.bots[0])
	s.mend("kept")
	s.slack.AwaitReply(kept, "Resolved")
	wantAlerts(t, s.slack, ".", 3)
	if replies := len(s.slack.Replies(other)); replies != 2 {
		t.Errorf("%d replies, want the evidence and the resolution", replies)
	}
	last := strings.SplitN(s.slack.Messages("digests")[digests-1].Text, ". ", 2)[0]
	if same := lab.Matching(s.slack.Messages("digests"), last); len(same) != 1 {
		t.Errorf("%q was posted %d times", last, len(same))
	}
}

func TestWhenTheAPIServerFails(t *testing.T) {
	t.Parallel()
	c := bareCluster(t)
	c.Kubectl("create", "serviceaccount", "bot")
	grant := func() {
		c.Kubectl("create", "clusterrolebinding", "bot", "--clusterrole=cluster-admin", "--serviceaccount=default:bot")
	}
	grant()
	proxy := lab.StartProxy(t, c.Addr)
	s := newSite(t, c, "shop", "clusters: [{name: 上海, context: far}, {name: near, context: near}]")
	s.options.Kubeconfig = lab.WriteKubeconfig(t, map[string]*rest.Config{"far": lab.Via(proxy, c.ServiceAccountConfig("default", "bot")), "near": c.Config})
	s.start(2)
	s.slack.AwaitAlert("上海.*" + s.breakPod("stuck"))

	proxy.Cut()
	lost := s.slack.AwaitAlert("Cluster 上海: cannot be followed")
	s.slack.AwaitAlert("near.*" + s.breakPod("unseen"))
	says(t, s.slack.Ask("pending stuck cluster=上海"), "As of", "ago")
	proxy.Restore()
	s.slack.AwaitReply(lost, "Resolved")
	s.slack.AwaitAlert("上海.*unseen: Pending")

	// A watch that is open outlives its rights; the restart ends it, and leaves nothing to resume from.
	c.Kubectl("delete", "clusterrolebinding", "bot")
	c.RestartAPIServer()
	s.slack.AwaitReply(lost, "Back again")
	s.mend("unseen")
	s.slack.AwaitAlert("Resolved[^\n]*near.*unseen")
	wantAlerts(t, s.slack, "Resolved[^\n]*上海.*unseen", 0)
	grant()
	s.slack.AwaitAlert("Resolved[^\n]*上海.*unseen")
	wantAlerts(t, s.slack, "stuck: Pending", 2)
	for _, alert := range s.slack.Alerts("stuck: Pending") {
		if resolved := lab.Matching(s.slack.Replies(alert), "Resolved"); len(resolved) > 0 {
			t.Errorf("resolved falsely: %s", resolved[0].Text)
		}
	}
	wantAlerts(t, s.slack, `^\[.*Cluster 上海`, 1)
	wantAlerts(t, s.slack, "Back again: Cluster 上海", 1)
}
