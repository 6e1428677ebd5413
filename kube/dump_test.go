package kube_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"k8sdiag/kube"
)

const (
	nodeYAML   = "apiVersion: v1\nkind: Node\nmetadata:\n  name: n1\n  creationTimestamp: \"2026-01-01T00:00:00Z\"\n  annotations:\n    note: 上海\n"
	secretYAML = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\ndata:\n  k: aHVudGVyMg==\n"
	podYAML    = `apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  creationTimestamp: "2026-01-02T00:00:00Z"
  deletionTimestamp: "2026-01-02T00:00:30Z"
  deletionGracePeriodSeconds: 30
spec:
  nodeName: n1
  containers:
  - name: main
    env:
    - {name: PASSWORD, value: hunter2}
    resources:
      requests: {cpu: 250m}
`
)

func asList(documents ...string) string {
	list := "apiVersion: v1\nitems:\n"
	for _, d := range documents {
		list += "- " + strings.ReplaceAll(strings.TrimSpace(d), "\n", "\n  ") + "\n"
	}
	return list + "kind: List\n"
}

func asJSON(text string) string {
	converted, _ := yaml.YAMLToJSON([]byte(text))
	return string(converted)
}

func TestDumpsAsPeopleSaveThem(t *testing.T) {
	list := asList(nodeYAML, secretYAML, podYAML)
	powerShell, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(list)
	for form, text := range map[string]string{
		"a list": list, "CRLF and a BOM": "\ufeff" + strings.ReplaceAll(list, "\n", "\r\n"), "UTF-16": powerShell,
		"documents":      "# saved on Monday\n---\n" + nodeYAML + "---\n---\n" + podYAML + "...\n",
		"appended lists": asList(nodeYAML) + asList(podYAML),
		"JSON":           asJSON(list), "JSON objects": asJSON(podYAML) + "\n" + asJSON(nodeYAML),
	} {
		s := kube.NewSnapshot("", time.Time{})
		if err := kube.ReadDump(s, "dump", strings.NewReader(text)); err != nil {
			t.Errorf("%s: %v", form, err)
			continue
		}
		pod := s.Pod("shop", "web")
		if pod == nil || s.Node("n1") == nil || s.Requested("n1").MilliCPU != 250 || !s.Now.Equal(pod.Created) || s.Covers(kube.KindEvent) {
			t.Errorf("%s: pod %+v at %s", form, pod, s.Now)
		} else if strings.Contains(fmt.Sprintf("%+v", *pod.Spec), "hunter2") {
			t.Errorf("%s: an env value was kept", form)
		}
	}
}

func TestWhatIsNoWholeDumpIsRefused(t *testing.T) {
	list := asList(nodeYAML, podYAML)
	for _, text := range []string{"", "NAME   READY   STATUS\nweb    0/1     Pending\n", strings.TrimSuffix(list, "kind: List\n"), asJSON(list)[:200], "\x00\x01\x02"} {
		if err := kube.ReadDump(kube.NewSnapshot("", time.Time{}), "dump", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), "dump") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
