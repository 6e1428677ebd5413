package diagnose_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"k8sdiag/diagnose"
	"k8sdiag/internal/question"
	"k8sdiag/kube"
)

var (
	noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	// In a scene, T-90s stands for the time that long before noon.
	relativeTime = regexp.MustCompile(`T-(\d+[smh])`)
)

// scene is a question about the pod shop/web, or about n1, in a cluster of two nodes, n1 and n2.
// Its fields are YAML in flow style, which is laid over a plain pod or a healthy node.
type scene struct {
	name, pod, n1, n2 string
	// more are whole objects.
	more    []string
	version string
	options diagnose.Options

	want diagnose.Code
	// says are phrases of the text. One that starts with "!" must be absent.
	says []string
}

func inJSON(t *testing.T, flow string) []byte {
	t.Helper()
	converted, err := yaml.YAMLToJSON([]byte("{" + relativeTime.ReplaceAllStringFunc(flow, func(match string) string {
		ago, _ := time.ParseDuration(match[2:])
		return `"` + noon.Add(-ago).Format(time.RFC3339) + `"`
	}) + "}"))
	if err != nil {
		t.Fatalf("%s: %v", flow, err)
	}
	return converted
}

func overlaid[T any](t *testing.T, base, changes string) *T {
	t.Helper()
	object := new(T)
	merged, err := strategicpatch.StrategicMergePatch(inJSON(t, base), inJSON(t, changes), object)
	if err == nil {
		err = yaml.UnmarshalStrict(merged, object)
	}
	if err != nil {
		t.Fatalf("%s: %v", changes, err)
	}
	return object
}

func (sc scene) snapshot(t *testing.T) *kube.Snapshot {
	s := kube.NewSnapshot("", noon)
	s.Version = kube.Version{Major: 1, Minor: 34}
	_, _ = fmt.Sscanf(sc.version, "1.%d", &s.Version.Minor)
	s.SetCovered(kube.KindPod, kube.KindEvent, kube.KindService, kube.KindClaim, kube.KindVolume, kube.KindStorageClass, kube.KindResourceClaim)
	for name, changes := range map[string]string{"n1": sc.n1, "n2": sc.n2} {
		s.Put(overlaid[corev1.Node](t, fmt.Sprintf(`metadata: {name: %s, creationTimestamp: T-99h, labels: {kubernetes.io/hostname: %[1]s}},
			status: {allocatable: {cpu: "4", memory: 8Gi, pods: "110"}, conditions: [{type: Ready, status: "True", lastTransitionTime: T-99h}]}`, name), changes))
	}
	s.Put(overlaid[corev1.Pod](t, `metadata: {name: web, namespace: shop, uid: u1, creationTimestamp: T-30m, labels: {app: web}},
		spec: {restartPolicy: Always, containers: [{name: main, image: web}]}, status: {phase: Pending}`, sc.pod))
	for _, flow := range sc.more {
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(inJSON(t, flow)); err != nil {
			t.Fatal(err)
		}
		s.Put(object)
	}
	return s
}

func event(reason, message string, more ...string) string {
	kind := corev1.EventTypeNormal
	if strings.HasPrefix(reason, "Failed") || reason == "Unhealthy" {
		kind = corev1.EventTypeWarning
	}
	return fmt.Sprintf(`apiVersion: v1, kind: Event, metadata: {namespace: shop, name: %q}, type: %s, reason: %s, message: %q, firstTimestamp: T-20m, lastTimestamp: T-65s, count: 9,
		involvedObject: {kind: Pod, namespace: shop, name: web, fieldPath: "spec.containers{main}"}, %s`, reason+message[:min(len(message), 12)], kind, reason, message, strings.Join(more, ","))
}

func neighbour(name, namespace, node, spec string) string {
	return fmt.Sprintf(`apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s, creationTimestamp: %q, labels: {app: %[1]s}}, spec: {nodeName: %[4]q, %s}, status: {phase: Running}`,
		name, namespace, metav1.NewTime(noon.Add(-time.Hour)).Format(time.RFC3339), node, spec)
}

func play(t *testing.T, topic string, scenes []scene) {
	target := "shop/web"
	if topic == question.Node {
		target = "n1"
	}
	for _, sc := range scenes {
		t.Run(sc.name, func(t *testing.T) {
			reports, err := question.Ask(context.Background(), sc.snapshot(t), question.Question{Topic: topic, Target: target, Options: sc.options})
			if err != nil {
				t.Fatal(err)
			}
			checkFacts(t, sc.options, reports...)
			cause := reports[0].Cause()
			text := fmt.Sprintf("%s%s", screenText(t, reports[0]), cause.Confidence)
			if t.Log("\n" + text); cause.Code != sc.want {
				t.Errorf("the first finding is %s, want %s", cause.Code, sc.want)
			}
			for _, phrase := range sc.says {
				if rest, absent := strings.CutPrefix(phrase, "!"); strings.Contains(text, rest) == absent {
					t.Errorf("want %q", phrase)
				}
			}
		})
	}
}
