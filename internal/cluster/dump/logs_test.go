package dump_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/cluster/dump"
	"k8sdiag/internal/cluster/logs"
)

const (
	jsonPods = "{\n    \"kind\": \"PodList\",\n    \"apiVersion\": \"v1\",\n    \"items\": [{\"metadata\": {\"name\": \"%s\"}}]\n}\n"
	yamlPods = "apiVersion: v1\nitems:\n- metadata:\n    name: %s\nkind: PodList\nmetadata: {}\n"
)

func section(container, text string) string {
	return fmt.Sprintf("==== START logs for container %[1]s of pod shop/a ====\n%[2]s==== END logs for container %[1]s of pod shop/a ====\n", container, text)
}

// contents holds the names of objects, and the last text that was stored for each log.
type contents struct {
	Names []string
	Logs  map[string]string
}

func (c *contents) store(found dump.Object) {
	if found.Object != nil {
		c.Names = append(c.Names, string(found.Kind)+" "+found.Object.GetName())
	}
	if log := found.Log; log != nil && log.Tail.State == logs.Read {
		c.Logs[log.Namespace+"/"+log.Pod+"/"+log.Container] = strings.Join(log.Tail.Lines, "|")
	}
}

func TestALogInAStreamMayHoldAnything(t *testing.T) {
	const end = "==== END logs for container app of pod shop/a ===="
	for text, want := range map[string]string{
		"":                               "",
		"no final newline":               "no final newline",
		"{\"kind\": \"Node\"\n---\n- \n": `{"kind": "Node"|---|- `,
		"\x00\xff\n":                     "\x00\ufffd",
		end + "\nmore\n":                 end + "|more",
		"Cluster info dumped to x\n":     "Cluster info dumped to x",
		section("other", "x\n"):          strings.ReplaceAll(strings.TrimSpace(section("other", "x\n")), "\n", "|"),

		end + "\n==== START logs for container x of pod y/z ====\nlast": "last",
		"a " + strings.Repeat("x", 2*65536-20) + " z":                   "a … z",
	} {
		for _, pods := range []string{jsonPods, yamlPods} {
			stream := fmt.Sprintf(pods, "a") + section("app", text) + section("gone", "Request log error: no\n") + section("side", "fine\n") +
				fmt.Sprintf(pods, "b") + "Cluster info dumped to standard output\n"
			for _, saved := range []string{stream, "\ufeff" + strings.ReplaceAll(stream, "\n", "\r\n")} {
				got := contents{Logs: map[string]string{}}
				if err := dump.Read(iotest.HalfReader(strings.NewReader(saved)), got.store); err != nil {
					t.Errorf("%.50q: %v", text, err)
				}
				if diff := cmp.Diff(contents{[]string{"Pod a", "Pod b"}, map[string]string{"shop/a/app": want, "shop/a/side": "fine"}}, got); diff != "" {
					t.Errorf("%.50q (-want +got):\n%s", text, diff)
				}
			}
		}
	}
}

func TestErrorsInAStreamWithLogs(t *testing.T) {
	cutOff := "==== START logs for container app of pod shop/a ====\nhalf"
	for text, want := range map[string]string{
		fmt.Sprintf(jsonPods, "a") + cutOff: `the file is cut off in the log of "shop/a"`,
		fmt.Sprintf(yamlPods, "a") + cutOff: `the file is cut off in the log of "shop/a"`,
		fmt.Sprintf(yamlPods, "a") + section("app", "1\n2\n") + section("b", "") + "kind: Pod\n": "line 13: this Pod has no metadata.name",
	} {
		if err := dump.Read(strings.NewReader(text), func(dump.Object) {}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAKindInAnotherLetterCaseIsRead(t *testing.T) {
	var got contents
	const text = "{apiVersion: V1, kind: NODE, metadata: {name: a}}\n---\nitems:\n- metadata: {name: b}\nkind: podlist\n---\nitems:\n- {kind: pod, metadata: {name: c}}\nkind: LIST\n"
	if err := dump.Read(strings.NewReader(text), got.store); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"Node a", "Pod b", "Pod c"}, got.Names); diff != "" {
		t.Error(diff)
	}
}

func TestAFolder(t *testing.T) {
	folder := fstest.MapFS{}
	for name, text := range map[string]string{
		"x/shop/pods.json":   fmt.Sprintf(jsonPods, "a"),
		"x/仓库/PODS.YML":      fmt.Sprintf(yamlPods, "b"),
		"x/shop/a/logs.txt":  section("app", "boom") + "==== START logs for container cut of pod shop/a ====\nhalf",
		"x/shop/b/logs.txt":  "saved by hand\n",
		"x/shop/._pods.json": "\x00",
		"notes.json":         `{"ticket": 7}`,
		"empty.yaml":         "",
		"notes.txt":          "words",
	} {
		folder[name] = &fstest.MapFile{Data: []byte(text)}
	}
	got := contents{Logs: map[string]string{}}
	skipped, err := dump.ReadFolder(folder, got.store)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(contents{[]string{"Pod a", "Pod b"}, map[string]string{"shop/a/app": "boom", "shop/b/": "saved by hand"}}, got) + cmp.Diff([]string{"empty.yaml", "notes.json"}, skipped); diff != "" {
		t.Error(diff)
	}
	folder["x/nodes.json"] = &fstest.MapFile{Data: []byte(`{"kind": "NodeList", "items": [`)}
	for want, folder := range map[string]fstest.MapFS{"x/nodes.json: the file is cut off": folder, "this folder has no .json": {}} {
		if _, err := dump.ReadFolder(folder, got.store); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestOtherLineEndsAndSpacesChangeNothing(t *testing.T) {
	const log = "starting up\nno such file\n"
	want := contents{[]string{"Pod a"}, map[string]string{"shop/a/app": "starting up|no such file"}}
	cr, pasted := strings.NewReplacer("\n", "\r").Replace, strings.NewReplacer(" ", "\u00a0").Replace
	for _, pods := range []string{fmt.Sprintf(jsonPods, "a"), fmt.Sprintf(yamlPods, "a")} {
		for name, folder := range map[string]fstest.MapFS{
			"a stream with CR":     {"all.yaml": {Data: []byte(cr(pods + section("app", log)))}},
			"a stream with spaces": {"all.yaml": {Data: []byte(pods + section("app", pasted(log)))}},
			"a log with CR":        {"pods.yaml": {Data: []byte(pods)}, "shop/a/logs.txt": {Data: []byte(cr(section("app", log)))}},
			"a log with spaces":    {"pods.yaml": {Data: []byte(pods)}, "shop/a/logs.txt": {Data: []byte(pasted(section("app", log)))}},
		} {
			got := contents{Logs: map[string]string{}}
			if _, err := dump.ReadFolder(folder, got.store); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		}
	}
}
