package app_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/demo/slackstandin"
)

var (
	fiveApps = []string{"a", "b", "c", "d", "e"}
	workers  = []string{"n1", "n2", "n3"}
)

func (c *cluster) expose(namespace, app string) {
	c.put(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app}, Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": app}, Ports: []corev1.ServicePort{{Port: 443}},
	}})
}

// refuse makes Deployments in shop whose pods the API server does not accept.
func (c *cluster) refuse(message string, apps ...string) {
	for _, app := range apps {
		c.deploy("shop", app, 1, "n1")
		c.scaleToZero(app)
		set := c.objects["*v1.ReplicaSet shop/"+app+"-rs"].(*appsv1.ReplicaSet)
		set.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: "True", Message: message, LastTransitionTime: metav1.NewTime(c.at())}}
		c.put(set)
	}
}

// stall makes Deployments in shop whose pods get no further on a node than an event says.
func (c *cluster) stall(node, reason, message string, apps ...string) {
	now := metav1.NewTime(c.at())
	for _, app := range apps {
		c.deploy("shop", app, 1, node)
		c.lack(app, "ContainerCreating", "")
		pod := c.podsOf(app)[0]
		c.put(&corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: pod.Name + "." + reason}, Type: corev1.EventTypeWarning, Reason: reason, Message: message,
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "shop", Name: pod.Name, UID: pod.UID}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
		})
	}
}

// release replaces a DaemonSet's pods on the nodes by those of a generation of its template. From the second on, they crash.
func (c *cluster) release(name, hostPath string, generation int, nodes ...string) {
	labels, version := map[string]string{"app": name}, fmt.Sprint(generation)
	spec := corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{{Name: "main", Image: name + ":v" + version}},
		Volumes: []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: hostPath}}}},
	}
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: name, CreationTimestamp: metav1.NewTime(c.at().Add(-time.Hour))}}
	if known, ok := c.objects[keyOf(set)].(*appsv1.DaemonSet); ok {
		set = known
	}
	set.Annotations = map[string]string{appsv1.DeprecatedTemplateGeneration: version}
	set.Spec = appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec}}
	set.Status = appsv1.DaemonSetStatus{DesiredNumberScheduled: 3, CurrentNumberScheduled: 3, UpdatedNumberScheduled: 3}
	c.put(set)
	for _, node := range nodes {
		for _, old := range c.pods(func(p *corev1.Pod) bool { return p.Labels["app"] == name && p.Spec.NodeName == node }) {
			c.remove(old)
		}
		pod := &corev1.Pod{Spec: *spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
			Namespace: "kube-system", Name: name + "-" + node + "-" + version,
			Labels:          map[string]string{"app": name, "pod-template-generation": version, appsv1.ControllerRevisionHashLabelKey: "hash" + version},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: name, UID: set.UID, Controller: new(true)}},
		}}
		if c.run(pod, node); generation > 1 {
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name: "main", RestartCount: 1, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1, FinishedAt: metav1.NewTime(c.at())}},
			}}
			c.setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: "False"})
		}
		c.put(pod)
	}
}

func (c *cluster) reportNotReady(message string, nodes ...string) {
	for _, name := range nodes {
		c.node(name).Status.Conditions[0] = corev1.NodeCondition{Type: corev1.NodeReady, Status: "False", Reason: "KubeletNotReady", Message: message, LastTransitionTime: metav1.NewTime(c.at())}
		c.put(c.node(name))
	}
}

// oneThread checks that the channel has one incident, beside any broadcasts from its thread, and returns its evidence.
func (w *world) oneThread(pattern string) string {
	w.Helper()
	var parents []slackstandin.Message
	for _, m := range w.slack.Messages(alerts) {
		if len(w.slack.Replies(m)) > 0 && !strings.Contains(m.PlainText(), "Worse") {
			parents = append(parents, m)
		}
	}
	alert := w.expect("the channel", parents, []string{pattern})[0]
	return w.slack.Replies(alert)[0].PlainText()
}

const (
	webhookDown = `Internal error occurred: failed calling webhook "policy.example.com": failed to call webhook: Post "https://gate.bank.svc:443/validate?timeout=10s": no endpoints available for service "gate"`
	noNetwork   = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized"
	cniPath     = "/etc/cni/net.d"
)

func (w *world) killWebhook() {
	w.crash("gate", true)
	pod := w.podsOf("gate")[0]
	end := pod.Status.ContainerStatuses[0].LastTerminationState.Terminated
	end.Reason, end.ExitCode = "OOMKilled", 137
	w.put(pod)
}

func TestRefusedWorkloadsJoinTheirWebhooksIncident(t *testing.T) {
	refuse := func(w *world) { w.refuse(webhookDown, fiveApps...) }
	for name, steps := range map[string][]func(*world){"webhook first": {(*world).killWebhook, refuse}, "victims first": {refuse, (*world).killWebhook}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				w.deploy("bank", "gate", 1, "n1")
				w.expose("bank", "gate")
				for _, step := range steps {
					step(w)
					w.pass(4 * time.Minute)
				}
				evidence := w.oneThread("bank/gate.*so 5 workloads cannot get their pods.*memory.*shop/a, shop/b")
				w.says(evidence, "shop/e", "!Also possible")
				w.says(w.slack.Ask("scan"), "bank/gate", "so 5 workloads cannot get their pods", "!results")
			})
		})
	}
}

func TestVictimsShareTheThreadOfACulpritWithNoIncident(t *testing.T) {
	for name, c := range map[string]struct {
		fail       func(*world)
		title, fix string
	}{
		"a webhook that denies": {
			func(w *world) {
				w.refuse(`admission webhook "policy.example.com" denied the request: no owner label`, fiveApps...)
			},
			"5 workloads cannot get their pods: admission webhook policy.example.com denies them", "meet the policy",
		},
		"a quota": {
			func(w *world) {
				w.refuse(`pods "x" is forbidden: exceeded quota: compute, requested: pods=1, used: pods=9, limited: pods=9`, fiveApps...)
			},
			"5 workloads cannot get their pods: ResourceQuota compute is used up", "allow for 4 more workloads",
		},
		"a node out of addresses": {
			func(w *world) {
				w.stall("n2", "FailedCreatePodSandBox", "failed to setup network for sandbox: failed to allocate for range 0: no IP addresses available in range set", fiveApps...)
			},
			"5 workloads cannot start on node n2: the pod network has no free IP address", "Free or add addresses",
		},
		"a storage driver": {
			func(w *world) { w.stall("n1", "FailedMount", noDriver, fiveApps...) },
			"5 workloads cannot start: CSI driver disk.example.com is not registered", "driver's DaemonSet",
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				c.fail(w)
				w.pass(5 * time.Minute)
				evidence := w.oneThread(c.title)
				w.says(evidence, c.fix, "shop/e")
				w.says(w.slack.Ask("scan"), c.title, c.fix, "!results")
			})
		})
	}
}

const noDriver = `MountVolume.MountDevice failed for volume "data" : driver name disk.example.com not found in the list of registered CSI drivers`

func TestPodsJoinTheIncidentOfTheDaemonThatTheyNeed(t *testing.T) {
	for daemon, c := range map[string]struct{ hostPath, reason, message string }{
		"disk-node": {"/var/lib/kubelet/plugins/disk.example.com/", "FailedMount", noDriver},
		"net":       {cniPath, "FailedCreatePodSandBox", `failed to setup network for sandbox: plugin type="net" failed (add): connection refused`},
	} {
		t.Run(daemon, func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				w.release(daemon, c.hostPath, 2, workers...)
				w.stall("n1", c.reason, c.message, "a", "b")
				w.stall("n2", c.reason, c.message, "c")
				w.pass(5 * time.Minute)
				w.oneThread("kube-system/" + daemon + ".*so 3 workloads cannot start")
			})
		})
	}
}

func TestANetworkPluginsReleaseIsOneThread(t *testing.T) {
	for name, pause := range map[string]time.Duration{"at once": 0, "one by one": 2 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				w.release("net", cniPath, 1, workers...)
				w.pass(5 * time.Minute)
				for _, node := range workers {
					w.release("net", cniPath, 2, node)
					w.reportNotReady(noNetwork, node)
					w.pass(pause)
				}
				w.pass(2 * time.Minute)
				evidence := w.oneThread(`^\[critical.*kube-system/net.*so 3 nodes are not ready.*release.*net:v2`)
				w.says(evidence, "rollout undo daemonset", "!API server", "!Also possible")
				w.says(w.slack.Ask("scan"), "so 3 nodes are not ready", "rollout undo daemonset", "!results")
				_, fixes, _ := strings.Cut(w.slack.Ask("node n1"), "Fix")
				w.says(strings.SplitN(fixes, "Also possible", 2)[0], "rollout undo daemonset")
			})
		})
	}
}

func TestClientsShareTheThreadOfAServiceThatIsDown(t *testing.T) {
	crash, remove := func(w *world) { w.crash("db", true) }, func(w *world) { w.scaleToZero("db") }
	for name, c := range map[string]struct {
		fail    func(*world)
		clients []string
		want    string
	}{
		"without an incident": {remove, []string{"api", "jobs"}, "2 workloads are crash-looping: Service shop/db has no ready pod"},
		"with an incident":    {crash, []string{"api", "jobs"}, "shop/db.*so 2 workloads are crash-looping"},
		"in a chain":          {crash, []string{"web", "api"}, "shop/db.*so 2 workloads are crash-looping.*shop/api and shop/web"},
	} {
		t.Run(name, func(t *testing.T) {
			withLogs(t, "", func(w *world, _ func() string) {
				w.onLog(func(out http.ResponseWriter, r *http.Request) {
					for client, peer := range map[string]string{"web": "api", "api": "db", "jobs": "db"} {
						if strings.Contains(r.URL.Path, "/"+client+"-rs") {
							fmt.Fprintf(out, "panic: dial tcp %s:443: connect: connection refused\n", peer)
						}
					}
				})
				for _, app := range append([]string{"db"}, c.clients...) {
					w.deploy("shop", app, 4, "n1")
					w.expose("shop", app)
				}
				for _, client := range c.clients {
					w.crash(client, true)
				}
				c.fail(w)
				w.pass(time.Minute)
				w.oneThread(c.want)
			})
		})
	}
}

func TestAVictimThatStaysBrokenGetsItsOwnThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		for _, app := range []string{"a", "b", "c"} {
			w.lackSecret("shop", app, "db")
		}
		w.pass(5 * time.Minute)
		w.fix("a")
		w.fix("b")
		w.pass(time.Minute)
		w.lack("c", "CreateContainerConfigError", "container has runAsNonRoot and image will run as root")
		w.pass(2 * time.Minute)
		w.says(w.only("no longer seems to be Secret db").PlainText(), "!runAsNonRoot")
		w.pass(5 * time.Minute)
		w.channel(alerts, "Resolved: 3 workloads.*Secret db", "shop/c.*runAsNonRoot")
	})
}

func TestNodesThatFailTogetherAreExplainedTogether(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.reportNotReady("container runtime is down", "n1", "n2")
		w.pass(time.Minute)
		const cause = "2 of 4 nodes.*their container runtime is down.*zone-a"
		w.only(cause)
		w.says(w.slack.Ask("scan"), "2 nodes (n1 and n2) are not ready", "!results")
		for _, node := range []string{"n2", "n1"} {
			w.setReady(node, corev1.ConditionTrue)
			w.pass(time.Minute)
		}
		w.only("Resolved: 2 nodes.*" + cause)
	})
}

func TestANodesThreadHoldsOnlyItsOwnEvidence(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.stamp("n1", "agent")
		w.setPressure("n1", true)
		w.setReady("n2", corev1.ConditionUnknown)
		w.pass(time.Minute)
		for _, alert := range w.channel(alerts, "under pressure", "not ready") {
			w.says(w.thread(alert), "!Writers", "!end of life")
		}
		w.says(w.slack.Ask("node n1"), "Writers", "end of life")
	})
}

func (w *world) fight(length time.Duration) {
	for range length / (4 * time.Second) {
		for _, writer := range []string{"argo", "tuner"} {
			node := w.node("n1")
			node.Labels["tier"] = writer
			node.ManagedFields = []metav1.ManagedFieldsEntry{{
				Manager: writer, Operation: metav1.ManagedFieldsOperationUpdate, Time: new(metav1.NewTime(w.now())), FieldsType: "FieldsV1",
				FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{"f:tier":{}}}}`),
			}}
			w.put(node)
			w.pass(2 * time.Second)
		}
	}
}

func TestAFightIsOneIncident(t *testing.T) {
	for name, c := range map[string]struct {
		quiet func(*world, slackstandin.Message)
		want  string
	}{
		"silenced": {func(w *world, alert slackstandin.Message) { w.slack.Click(ann, alert, "silence_1h") }, "Silenced"},
		"whitelisted side by side": {func(w *world, _ slackstandin.Message) {
			for range 2 {
				w.slack.OpenForm(ann, w.only("writes"), "whitelist")
				w.slack.Submit(ann, map[string]string{"reason": "known"})
				w.fight(8 * time.Second)
			}
		}, "Whitelisted by"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				w.fight(time.Minute)
				c.quiet(w, w.only("Node n1: argo and tuner undo each other's writes"))
				w.fight(time.Minute)
				w.only(c.want)
			})
		})
	}
}

func TestGoldenCulprit(t *testing.T) {
	inWorld(t, "", func(w *world) {
		after := w.record("culprit")
		for i, app := range fiveApps {
			w.lackSecret([]string{"shop", "bank"}[i%2], app, "db-credentials")
		}
		after(4*time.Minute, "five workloads in two namespaces lack one Secret")
		w.slack.Ask("scan")
		after(0, "somebody asks for a scan")
		for _, app := range fiveApps {
			w.fix(app)
		}
		after(time.Minute, "the Secret is created")
	})
}
