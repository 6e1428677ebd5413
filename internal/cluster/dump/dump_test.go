package dump

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/cluster/model"
)

func read(text string) (found []string, err error) {
	err = Read(strings.NewReader(text), func(o Object) {
		line := string(o.Kind)
		if o.Object != nil {
			line += " " + o.Object.GetNamespace() + "/" + o.Object.GetName()
		}
		if o.Listed {
			line += " listed"
		}
		found = append(found, line)
	})
	return found, err
}

func TestFormsOfADump(t *testing.T) {
	for text, want := range map[string]string{
		"kind: Pod\nmetadata: {name: a}\n":                                                          "Pod default/a",
		"%YAML 1.1\n---\nkind: Node\nmetadata: {name: a, namespace: x}\n...\n":                      "Node /a",
		"kind: Pod\nmetadata: {name: a}\nkind: Node\nmetadata: {name: b}\n":                         "Pod default/a, Node /b",
		"- kind: Node\n  metadata: {name: a}\n# note\n- metadata: {name: b}\n  kind: Node\n":        "Node /a listed, Node /b listed",
		"apiVersion: v1\nitems:\n\n  - metadata: {name: a}\nkind: NodeList\n":                       "Node /a listed, Node listed",
		"items:\n- kind: Node\n  metadata: &m {name: a}\n- kind: Pod\n  metadata: *m\nkind: List\n": "Node /a listed, Pod default/a listed",
		"kind: List\nitems: [{kind: Node, metadata: {name: a}}]\n":                                  "Node /a listed",
		`{"items":[{"metadata":{"name":"a"}}],"kind":"PodList"}`:                                    "Pod default/a listed, Pod listed",
		`[{"kind":"Node","metadata":{"name":"a"}}] {"kind":"PodList","items":[]}`:                   "Node /a listed, Pod listed",
		`{"kind":"Secret","metadata":{"name":"a"}} {"kind":"Lease","metadata":{"name":"leader"}}`:   "",
	} {
		if got, err := read(text); err != nil || strings.Join(got, ", ") != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestErrorsNameThePlaceAndNeverAValue(t *testing.T) {
	huge := strings.Repeat("x", model.MaxObjectBytes+1<<20)
	for _, c := range [][2]string{
		{"\n# nothing\n", "it is empty"},
		{"Name:   web\nNamespace: shop\n", "kubectl describe"},
		{"Error from server (Forbidden)", "a message from kubectl"},
		{"\x1f\x8b", "compressed"},
		{"just words\n", "line 1: this is not a Kubernetes object"},
		{"metadata: {name: a}\n", "has no kind"},
		{"kind: Pod\n", "this Pod has no metadata.name"},
		{"kind: Config\napiVersion: v1\n", "this is a Config"},
		{"kind: Pod\nspec: {}\nspec: {}\n", `line 3: the key "spec" is repeated`},
		{"items:\n- kind: Node\n  metadata: {name: a}\nkind: Li", "line 4: the file is cut off"},
		{"items:\n- kind: Node\n  metadata: {name: a}\n- kind: Pod\n  a: b\n  c: hunter2: d\nkind: List\n", "line 6: bad YAML"},
		{"kind: Pod\nspec: {priority: hunter2}\n", `the value of "spec.priority" is not a valid int32`},
		{`{"kind":"List","items":[{"kind":"Node","metadata":{"name":"a"}},{"kind":"No`, "cut off after 1 whole items"},
		{`{"kind":"Node","metadata":{"name":"a"}} {"kind" hunter2}`, "item 2, byte 48: bad JSON"},
		{`{"kind":"Node","metadata":{"name":"a"}} 7`, "this is not a Kubernetes object"},
		{`{"kind":"Pod","a":"` + huge + `"}`, "item 1: one object is larger than the limit"},
		{"kind: Pod\nspec: {overhead: {cpu: '1e-100000000'}}\n", `the value of "spec.overhead.cpu" is not a valid resource.Quantity`},
		{`{"kind":"Node","status":{"capacity":{"cpu":1e100000000}}}`, `"status.capacity.cpu" is not a valid`},
		{"kind: Pod\na: &a " + huge[:1<<20] + "\nb: [" + strings.Repeat("*a,", 5000) + "]\n", "line 1: its aliases and merge keys expand"},
		{"- &a {kind: Secret, a: " + huge[:1<<20] + "}\n- [" + strings.Repeat("*a,", 5000) + "]\n", "line 2: its aliases and merge keys expand"},
		{"kind: Pod\na: " + huge, "line 2: one object is larger than the limit"},
	} {
		if _, err := read(c[0]); err == nil || !strings.Contains(err.Error(), c[1]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q: got %v, want %q", c[0], err, c[1])
		}
	}
}

func TestManyEntriesMayEachHaveAnchors(t *testing.T) {
	const pods = 2000
	var text strings.Builder
	text.WriteString("items:\n  - &p0 {kind: Pod, metadata: &m0 {name: p0, namespace: shop}, spec: &spec {containers: [{name: main}]}}\n")
	for i := 1; i < pods; i++ {
		fmt.Fprintf(&text, "  - kind: Pod\n    metadata: &m%d\n      <<: *m0\n      name: p%[1]d\n      annotations: {note: %s}\n    spec: *spec\n", i, strings.Repeat("x", 600))
	}
	got, err := read(text.String() + "  - {kind: Service, metadata: *m1999}\nkind: List\n")
	if err != nil || len(got) != pods+1 || !slices.Contains(got, "Pod shop/p7 listed") || !slices.Contains(got, "Service shop/p1999 listed") {
		t.Errorf("got %d objects, %v: %.300s", len(got), err, strings.Join(got, ", "))
	}
}

func TestObjectsComeInTheFilesOrderAcrossBatches(t *testing.T) {
	var text bytes.Buffer
	var want []string
	for i := range 100 {
		fmt.Fprintf(&text, `{"kind":"Node","metadata":{"name":"n%d"},"padding":"%s"}`, i, strings.Repeat("x", batchBytes/8))
		want = append(want, fmt.Sprint("Node /n", i))
	}
	got, err := read(text.String())
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestTheNewestTimeIsOfSomethingThatHasHappened(t *testing.T) {
	times := strings.NewReplacer("NOON", `"2026-03-01T12:00:00Z"`, "MICRO", `"2026-03-01T12:00:00.000000Z"`, "EARLY", `"2026-03-01T08:00:00Z"`, "LATE", `"2026-03-01T13:00:00Z"`, "META", "metadata: {name: a, creationTimestamp: \"2026-01-01T00:00:00Z\"}")
	for _, text := range []string{
		"kind: Pod, metadata: {name: a, deletionTimestamp: LATE, deletionGracePeriodSeconds: 3600}",
		"kind: Pod, metadata: {name: a, deletionTimestamp: LATE, managedFields: [{time: NOON}]}",
		"kind: Pod, META, status: {conditions: [{lastTransitionTime: EARLY}], containerStatuses: [{state: {running: {startedAt: EARLY}}, lastState: {terminated: {finishedAt: NOON}}}]}",
		"kind: Node, META, spec: {taints: [{timeAdded: EARLY}]}, status: {conditions: [{lastHeartbeatTime: NOON}]}",
		"kind: Event, META, lastTimestamp: EARLY, series: {lastObservedTime: MICRO}",
		"kind: Lease, metadata: {name: a, namespace: kube-node-lease}, spec: {renewTime: MICRO}",
		"kind: Deployment, META, status: {conditions: [{lastUpdateTime: NOON}]}",
		"kind: ReplicaSet, META, status: {conditions: [{lastTransitionTime: NOON}]}",
		"kind: Job, META, status: {startTime: EARLY, conditions: [{lastProbeTime: NOON}]}",
		"kind: CronJob, META, status: {lastScheduleTime: NOON}",
	} {
		var got time.Time
		err := Read(strings.NewReader(times.Replace("{"+text+"}")), func(o Object) { got = NewestPastTime(o.Object) })
		if err != nil || !got.Equal(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)) {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}
