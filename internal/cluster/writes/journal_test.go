package writes

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"k8sdiag/internal/cluster/model"
)

var (
	noon    = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	nodeRef = model.Ref{Kind: model.KindNode, Name: "n1"}

	kubelet        = Writer{Name: "system:node:n1", UserAgent: "kubelet/v1.34.3", Evidence: ByAudit}
	nodeController = Writer{Name: "system:kube-controller-manager", UserAgent: "kube-controller-manager/v1.34.3 (linux/amd64) kubernetes/abc/node-controller", Evidence: ByAudit}
	alice          = Writer{Name: "alice", UserAgent: "kubectl/v1.34.3", Evidence: ByAudit}
	bob            = Writer{Name: "bob", UserAgent: "kubectl/v1.34.3", Evidence: ByAudit}
)

// watched feeds a journal as a watch does, a second apart and with rising versions.
type watched struct {
	*Journal
	t       *testing.T
	now     time.Time
	version int
}

func newWatched(t *testing.T) *watched { return &watched{Journal: NewJournal(), t: t, now: noon} }

func (w *watched) decode(fields string, into any) {
	w.t.Helper()
	if err := yaml.Unmarshal([]byte("{"+fields+"}"), into); err != nil {
		w.t.Fatal(err)
	}
	w.now, w.version = w.now.Add(time.Second), w.version+1
}

func (w *watched) node(verb, fields string) {
	w.t.Helper()
	var n corev1.Node
	w.decode(fields, &n)
	n.Name, n.ResourceVersion = cmp.Or(n.Name, "n1"), strconv.Itoa(w.version)
	RecordNode(w.Journal, w.now, verb, &n)
}

func (w *watched) object(verb, fields string) {
	w.t.Helper()
	var u unstructured.Unstructured
	w.decode(fields, &u.Object)
	u.SetKind("Widget")
	u.SetName("w")
	u.SetResourceVersion(strconv.Itoa(w.version))
	RecordObject(w.Journal, w.now, verb, &u)
}

// audit sends the event of a successful patch that stored this version.
func (w *watched) audit(by Writer, version int) {
	w.SawAudit(AuditEvent{
		ID: fmt.Sprint(by.Name, version), Received: w.now, At: w.now, Verb: "patch", Object: nodeRef, Resource: "nodes",
		Writer: by, Code: 200, Response: ObjectForm{Version: strconv.Itoa(version)},
	})
}

// describe gives each write as "class by writer: path old>new".
func describe(writes ...Write) string {
	var lines []string
	for _, w := range writes {
		line := string(w.Class)
		if w.Writer.Name != "" {
			line += " by " + w.Writer.Name
		}
		for _, c := range w.Changes {
			line += fmt.Sprintf(": %s %s>%s", c.Path, c.Old, c.New)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func classes(writes []Write) (found []WriteClass) {
	for _, w := range writes {
		found = append(found, w.Class)
	}
	return found
}

func condition(name, status string, heartbeat int) string {
	return fmt.Sprintf(`status: {conditions: [{type: %s, status: %q, lastHeartbeatTime: "2026-03-01T11:%02d:00Z"}]}`, name, status, heartbeat%60)
}

func TestWritesToANodeAreClassifiedByWhatChanged(t *testing.T) {
	for _, c := range [][3]string{
		{condition("Ready", "True", 0), condition("Ready", "True", 1), "heartbeat: status.conditions[Ready].lastHeartbeatTime >"},
		{condition("Ready", "True", 0), condition("Ready", "Unknown", 0), "ready-transition: status.conditions[Ready].status True>Unknown"},
		{condition("DiskPressure", "False", 0), condition("DiskPressure", "True", 0), "pressure-transition: status.conditions[DiskPressure].status False>True"},
		{condition("NetworkUnavailable", "True", 0), condition("NetworkUnavailable", "False", 0), "cloud: status.conditions[NetworkUnavailable].status True>False"},
		{"", "spec: {taints: [{key: gpu, effect: NoSchedule}]}", "taint: spec.taints[gpu:NoSchedule] >(set)"},
		{"", "spec: {unschedulable: true}", "cordon: spec.unschedulable >true"},
		{"", "spec: {podCIDR: 10.0.0.0/24}", "pod-cidr: spec.podCIDR >10.0.0.0/24"},
		{"", "metadata: {labels: {topology.kubernetes.io/zone: a}}", "cloud: metadata.labels[topology.kubernetes.io/zone] >a"},
		{"status: {images: [{names: [a]}]}", "status: {images: [{names: [b]}]}", "images: status.images >"},
		{"", "status: {volumesInUse: [a]}", `volumes: status.volumesInUse >["a"]`},
		{"spec: {taints: [{key: a}, {key: b}]}", "spec: {taints: [{key: b}, {key: a}]}", "reorder: spec.taints >(reordered)"},
		{"metadata: {annotations: {sync: ok at 1772366400}}", "metadata: {annotations: {sync: ok at 1772366460}}", "timestamp-churn: metadata.annotations[sync] ok at 1772366400>ok at 1772366460"},
		{"metadata: {annotations: {rke2.io/node-args: hunter2}}", "metadata: {annotations: {rke2.io/node-args: hunter3}}", "other: metadata.annotations[rke2.io/node-args] >"},
		{"", "", "no-op"},
	} {
		w := newWatched(t)
		w.node("list", c[0])
		w.node("update", c[1])
		if got := describe(w.Writes(nodeRef)...); got != c[2] {
			t.Errorf("got  %s\nwant %s", got, c[2])
		}
	}
}

func TestChangesOfOtherKindsNeverShowWhatMayBeSecret(t *testing.T) {
	var many []string
	for i := range maxChanges + 1 {
		many = append(many, fmt.Sprintf("k%d: v", i))
	}
	for _, c := range [][3]string{
		{"data: {a: hunter2}", "data: {a: hunter3}", "other: data[a] >"},
		{`data: {at: "2026-03-01T12:00:00Z"}`, `data: {at: "2026-03-01T12:01:00Z"}`, "timestamp-churn: data[at] >"},
		{"spec: {apiKey: hunter2, replicas: 1}", "spec: {apiKey: hunter3, replicas: 2}", "other: spec.apiKey >: spec.replicas 1>2"},
		{"spec: {env: [{name: A, value: hunter2}]}", "spec: {env: [{name: A, value: hunter3}]}", "other: spec.env[A].value >"},
		{"spec: {hosts: [a, b]}", "spec: {hosts: [b, a]}", "reorder: spec.hosts >(reordered)"},
		{"", "metadata: {labels: {" + strings.Join(many, ", ") + "}}", "other: metadata.labels >"},
	} {
		w := newWatched(t)
		w.object("list", c[0])
		w.object("update", c[1])
		if got := describe(w.RecentWrites()...); got != c[2] {
			t.Errorf("got  %s\nwant %s", got, c[2])
		}
	}
}

func TestManagedFieldsNameTheLikelyWriter(t *testing.T) {
	state := func(labels string, agentMinute int) string {
		return fmt.Sprintf(`metadata: {labels: {%s}, managedFields: [
  {manager: agent, time: "2026-03-01T11:%02d:00Z", fieldsV1: {"f:metadata": {"f:labels": {"f:a": {}}}}},
  {manager: helm, fieldsV1: {"f:metadata": {"f:labels": {"f:b": {}}}}}]}`, labels, agentMinute)
	}
	for after, want := range map[string]string{
		state("a: x, b: z", 1): "agent", state("a: x, b: z", 0): "helm", state("a: z, b: z", 0): "", state("a: x", 0): "",
	} {
		w := newWatched(t)
		w.node("list", state("a: x, b: x", 0))
		w.node("update", after)
		if got := w.Writes(nodeRef)[0].Writer.Name; got != want {
			t.Errorf("%s: got %q, want %q", after, got, want)
		}
	}
}

func TestANewNodesSetUpIsNoOutage(t *testing.T) {
	w := newWatched(t)
	w.node("create", "spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]}, "+condition("Ready", "False", 0))
	w.node("update", condition("Ready", "False", 0))
	w.node("update", condition("Ready", "True", 0))
	w.node("update", "metadata: {labels: {cni: up}}, "+condition("Ready", "True", 0))
	for _, status := range []string{"Unknown", "True", "False"} {
		w.node("update", condition("Ready", status, 0))
	}
	w.node("delete", "")

	want := append(slices.Repeat([]WriteClass{WriteRegistration}, 4), WriteReady, WriteReady, WriteReady, WriteDeletion)
	if got := classes(w.Writes(nodeRef)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	a, _ := w.Activity(nodeRef, noon)
	if r := a.Readiness; r.Outages != 2 || r.Silent != 1 || r.Flaps != 2 || r.Status != "False" || !a.Deleted.Equal(w.now) || a.Writes() != len(want) {
		t.Errorf("got %+v", a)
	}
}

func TestHeartbeatsDoNotPushOutACordon(t *testing.T) {
	w := newWatched(t)
	w.node("list", condition("Ready", "True", 0))
	for i := range 3 * perBucket {
		w.node("update", "spec: {unschedulable: true}, "+condition("Ready", "True", i))
	}
	a, _ := w.Activity(nodeRef, noon)
	if len(a.Groups) != 2 || a.Groups[1].Count != perBucket || a.Groups[1].Interval() != time.Second || describe(a.Timeline...) != "cordon: spec.unschedulable >true" {
		t.Errorf("got %+v", a)
	}
}

func TestDeletedObjectsAreForgottenOldestFirst(t *testing.T) {
	j := NewJournal()
	for i := range maxUnwatched + 1 {
		RecordNode(j, noon, "delete", &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)}})
	}
	if _, known := j.Activity(model.Ref{Kind: model.KindNode, Name: "n0"}, noon); known || len(j.RecentWrites()) != maxUnwatched {
		t.Errorf("the first is known: %v, among %d", known, len(j.RecentWrites()))
	}
}

func TestASlowReaderIsToldWhatItMissed(t *testing.T) {
	j := NewJournal()
	for range feedLength + 11 {
		RecordNode(j, noon, "delete", &corev1.Node{})
	}
	if got := j.WritesAfter(1, noon); len(got) != feedLength || j.Dropped() != 10 {
		t.Errorf("read %d and dropped %d", len(got), j.Dropped())
	}
}

func TestAWriteComesOnceWithItsUserWhicheverSourceIsFirst(t *testing.T) {
	w := newWatched(t)
	w.node("list", "")
	var seq uint64
	expect := func(want string) {
		t.Helper()
		got := w.WritesAfter(seq, w.now)
		if describe(got...) != want {
			t.Errorf("got %q, want %q", describe(got...), want)
		}
		for _, write := range got {
			seq = write.Seq
		}
	}

	w.audit(alice, 2)
	expect("")
	w.node("update", "metadata: {labels: {a: x}}")
	expect("other by alice: metadata.labels[a] >x")

	w.node("update", "metadata: {labels: {a: z}}")
	expect("")
	w.audit(bob, 3)
	w.audit(bob, 3) // the webhook retries
	expect("other by bob: metadata.labels[a] x>z")

	w.now = w.now.Add(time.Second)
	w.audit(alice, 3)
	expect("no-op by alice")

	w.node("update", "")
	w.now = w.now.Add(maxAuditWait)
	expect("other: metadata.labels[a] z>")

	w.node("update", "spec: {unschedulable: true}")
	w.SawAudit(AuditEvent{Received: w.now, At: w.now, Level: "Metadata", Verb: "patch", Object: nodeRef, Writer: bob, Code: 200})
	expect("cordon by bob: spec.unschedulable >true")

	w.SawAudit(AuditEvent{Verb: "patch", Object: nodeRef, Code: 409})
	w.SawAudit(AuditEvent{Verb: "patch", Object: nodeRef, Code: 200, DryRun: true})
	expect("")
	if a, _ := w.Activity(nodeRef, noon); !a.Audited || a.Failed != 1 || a.DryRuns != 1 || a.Writes() != 5 {
		t.Errorf("got %+v", a)
	}
}

func TestRemovalsKeepTheFirstAttemptAndTheLatest(t *testing.T) {
	j, pod := NewJournal(), model.Ref{Kind: model.KindPod, Namespace: "shop", Name: "web"}
	for i, code := range []int{429, 429, 429, 429, 429, 429, 429, 500, 201} {
		j.SawAudit(AuditEvent{At: noon.Add(time.Duration(i) * time.Second), Verb: "create", Subresource: "eviction", Object: pod, Code: code})
	}
	var seconds []int
	for _, r := range j.Removals(pod) {
		seconds = append(seconds, r.At.Second())
	}
	if want := []int{0, 3, 4, 5, 6, 8}; !slices.Equal(seconds, want) {
		t.Errorf("got those of the seconds %v, want %v", seconds, want)
	}
}
