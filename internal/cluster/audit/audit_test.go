package audit

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/writes"
)

// line is an event of a completed request, with fields after the verb.
func line(verb, fields string) string {
	return `{"stage":"ResponseComplete","verb":"` + verb + `","stageTimestamp":"2026-03-01T12:00:00Z","responseStatus":{"code":200},` + fields + "}\n"
}

func patchOf(resource, name string) string {
	return line("patch", fmt.Sprintf(`"objectRef":{"resource":%q,"name":%q}`, resource, name))
}

func parseAll(t *testing.T, text string) (events []writes.AuditEvent) {
	t.Helper()
	if err := ReadEvents(strings.NewReader(text), func(e writes.AuditEvent) { events = append(events, e) }); err != nil {
		t.Fatal(err)
	}
	return events
}

func TestAnEventsFields(t *testing.T) {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	got := parseAll(t, line("patch", `"auditID":"1","level":"RequestResponse","requestURI":"/x?fieldManager=helm&dryRun=All","userAgent":"kubectl/v1",
		"user":{"username":"ci"},"impersonatedUser":{"username":"alice"},
		"responseObject":{"kind":"Deployment","metadata":{"name":"web","resourceVersion":"8"},"spec":{"replicas":2}},
		"objectRef":{"resource":"deployments","apiGroup":"apps","namespace":"shop","resourceVersion":"7"},
		"requestObject":[{"op":"replace","path":"/spec/replicas","value":2}]`))
	want := []writes.AuditEvent{{
		ID: "1", Received: noon, At: noon, Level: "RequestResponse", Verb: "patch", Code: 200, DryRun: true, Manager: "helm", Precondition: "7",
		Object: model.Ref{Kind: model.KindDeployment, Namespace: "shop", Name: "web"}, Resource: "deployments",
		Writer:   writes.Writer{Name: "alice", Via: "ci", UserAgent: "kubectl/v1", Evidence: writes.ByAudit},
		Request:  `{"spec":{"replicas":2}}`,
		Response: writes.ObjectForm{JSON: `{"metadata":{},"spec":{"replicas":2}}`, Version: "8", Kind: model.KindDeployment, Name: "web"},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWhichObjectARequestWrote(t *testing.T) {
	for text, want := range map[string]string{
		line("patch", `"objectRef":{"resource":"nodes","apiGroup":"longhorn.io","name":"a"}`):                     "Node.longhorn.io a",
		line("patch", `"objectRef":{"resource":"widgets","name":"a"},"responseObject":{"kind":"Widget"}`):         "Widget a",
		line("patch", `"objectRef":{"resource":"namespaces","namespace":"a","name":"a"}`):                         "Namespace a",
		line("create", `"objectRef":{"resource":"pods"},"requestObject":{"metadata":{"name":"a"}}`):               "Pod a",
		line("delete", `"objectRef":{"resource":"pods","name":"a"},"requestObject":{"dryRun":["All"]}`):           "",
		line("create", `"objectRef":{"resource":"pods","name":"a","subresource":"exec"}`):                         "",
		line("create", `"objectRef":{"resource":"tokenreviews","name":"a"}`):                                      "",
		line("get", `"objectRef":{"resource":"pods","name":"a"}`):                                                 "",
		strings.Replace(patchOf("pods", "a"), "ResponseComplete", "RequestReceived", 1) + patchOf("widgets", "b"): "widgets b",
	} {
		var got string
		for _, e := range parseAll(t, text) {
			if e.Stored() {
				got += e.Object.String()
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestNothingOfASecretsBodyIsKept(t *testing.T) {
	const body = `{"metadata":{"resourceVersion":"8","labels":{"a":"hunter2"}},"data":{"k":"hunter2"}}`
	got := parseAll(t, line("update", `"objectRef":{"resource":"secrets","name":"s"},"requestObject":`+body+`,"responseObject":`+body))
	if len(got) != 1 || got[0].Request != "" || got[0].Response != (writes.ObjectForm{Version: "8"}) {
		t.Errorf("got %+v", got)
	}
}

func TestAWebhookRequestIsReadWholeOrRefused(t *testing.T) {
	good := patchOf("nodes", "n1")
	for _, text := range []string{`{"kind":"EventList","items":[` + good, `{"kind":"EventList","items":[` + good + `,{"kind":"Pod"}]}`, "7"} {
		if err := ReadEvents(strings.NewReader(text), func(writes.AuditEvent) {}); err == nil {
			t.Errorf("no error for %s", text)
		}
	}
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestDamageIsSkippedAndNamed(t *testing.T) {
	good := patchOf("nodes", "n1")
	whole := zipped(good)
	for _, c := range [][2]string{
		{"audit.log:" + good + "\n", ""},
		{`{"kind":"EventList","items":[` + good + "]}", ""},
		{good + "rotated at noon\n", "f, line 2: it is cut off or is not JSON"},
		{good + good[:40], "f, line 2: it is cut off or is not JSON"},
		{good + `{"kind":"Pod"}`, "f, line 2: it is not an audit event"},
		{good + strings.TrimSpace(good) + good, "f, line 2: another event follows on the same line"},
		{line("patch", `"a":"`+strings.Repeat("x", maxEventBytes)+`"`) + good, "f, line 1: it is longer than the limit of 8 MiB"},
		{whole[:len(whole)-4], "f, line 2: the gzip file is cut off"},
		{"[" + good + "," + good[:40], "the rest of the file was not read"},
	} {
		log := NewLog()
		err := log.Read(t.Context(), File{"f", strings.NewReader(c[0])})
		if damage := strings.Join(log.Damage, "\n"); err != nil || log.Writes != 1 || !strings.HasSuffix(damage, c[1]) || (damage == "") != (c[1] == "") {
			t.Errorf("%.200q: %d writes, %v, and the damage %q; want %q", c[0], log.Writes, err, damage, c[1])
		}
	}
}

func TestReadingStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := NewLog().Read(ctx, File{"f", strings.NewReader(patchOf("nodes", "n1"))}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestALogPastItsBudgetMergesObjectsAndLosesNoWrite(t *testing.T) {
	const pods = 500
	text := patchOf("nodes", "n1")
	for i := range pods {
		text += patchOf("pods", fmt.Sprint("p", i))
	}
	log := NewLog()
	log.budget = 50 << 10
	if err := log.Read(t.Context(), File{"f", strings.NewReader(text)}); err != nil {
		t.Fatal(err)
	}
	single, merged, total := map[model.Kind]int{}, map[model.Kind]int{}, 0
	for a := range log.Drain() {
		if total += a.Writes(); a.Merged {
			merged[a.Object.Kind]++
		} else {
			single[a.Object.Kind]++
		}
	}
	if total != pods+1 || single[model.KindNode] != 1 || single[model.KindPod] > 50 || !cmp.Equal(merged, map[model.Kind]int{model.KindPod: 1}) {
		t.Errorf("%d writes, to the single objects %v and the merged %v", total, single, merged)
	}
}
