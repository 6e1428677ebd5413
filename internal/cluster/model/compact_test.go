package model

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1beta1 "k8s.io/api/batch/v1beta1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

func untyped(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &u.Object); err != nil {
		t.Fatal(err)
	}
	return u
}

func typed[T APIObject](t *testing.T, text string) T {
	t.Helper()
	_, obj := Typed(untyped(t, text))
	result, ok := obj.(T)
	if !ok {
		t.Fatalf("got a %T from %s", obj, text)
	}
	return result
}

const (
	metaWithSecrets = `metadata: {name: x, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2, meta.helm.sh/release-name: kept}}, `
	specWithSecrets = `{volumes: [{name: a, csi: {volumeAttributes: {k: hunter2}}}, {name: b, flexVolume: {options: {k: hunter2}}}],
  ephemeralContainers: [{name: debug, command: [hunter2]}], initContainers: [{name: init, args: [hunter2]}],
  containers: [{name: main, command: [hunter2], env: [{name: A, value: hunter2}, {name: B, valueFrom: {secretKeyRef: {key: hunter2}}}],
    livenessProbe: {exec: {command: [hunter2]}}, lifecycle: {preStop: {httpGet: {httpHeaders: [{name: Authorization, value: hunter2}]}}}}]}`
	templateWithSecrets = `{selector: {matchLabels: {app: x}}, template: {metadata: {annotations: {k: hunter2}}, spec: ` + specWithSecrets + `}}`
)

func TestNoKindKeepsWhatMayBeSecretOrChangesItsInput(t *testing.T) {
	const config = `config: [{opaque: {parameters: {k: hunter2}}}]`
	bodies := map[Kind]string{
		KindPod: "spec: " + specWithSecrets, KindCronJob: "spec: {jobTemplate: {spec: " + templateWithSecrets + "}}",
		KindVolume:        `spec: {mountOptions: [hunter2], csi: {volumeAttributes: {k: hunter2}}, flexVolume: {options: {k: hunter2}}}`,
		KindStorageClass:  `parameters: {k: hunter2}, mountOptions: [hunter2]`,
		KindResourceClaim: `spec: {devices: {` + config + `}}, status: {allocation: {devices: {` + config + `}}}`,
	}
	for _, kind := range []Kind{KindDeployment, KindReplicaSet, KindStatefulSet, KindDaemonSet, KindJob} {
		bodies[kind] = "spec: " + templateWithSecrets
	}
	for _, k := range APIKinds {
		if k.Kind == KindEvent || k.Kind == KindLease {
			continue // none of their metadata is kept
		}
		in := typed[APIObject](t, "{kind: "+string(k.Kind)+", "+metaWithSecrets+bodies[k.Kind]+"}")
		original := in.DeepCopyObject()
		var c Compactor
		_, compact := c.Compact(in)
		switch in := in.(type) {
		case *corev1.Pod:
			compact = c.Pod(in)
		case *corev1.Node:
			compact = c.Node(in)
		}
		if text, _ := json.Marshal(compact); strings.Contains(string(text), "hunter2") || !strings.Contains(string(text), "kept") {
			t.Errorf("%s became %s", k.Kind, text)
		}
		if !reflect.DeepEqual(original, in) {
			t.Errorf("%s: the input was changed", k.Kind)
		}
	}
}

func TestARecordedCommandIsCutBeforeItsValues(t *testing.T) {
	pod := new(Compactor).Pod(typed[*corev1.Pod](t, `{kind: Pod, metadata: {annotations: {kubernetes.io/change-cause: kubectl set env deploy/web A=hunter2}}}`))
	if got := pod.Annotations[changeCauseAnnotation]; got != "kubectl set env …" {
		t.Errorf("got %q", got)
	}
}

func TestReplicasShareASpecUnlessTheyDiffer(t *testing.T) {
	var c Compactor
	replica := func(node, volume, env string) *Pod {
		name, _, _ := strings.Cut(volume, ",")
		return c.Pod(typed[*corev1.Pod](t, `{kind: Pod, metadata: {labels: {app: web}, ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]},
  spec: {nodeName: `+node+`, volumes: [{name: `+volume+`}],
    containers: [{name: main, env: [{name: A, value: `+env+`}], volumeMounts: [{name: `+name+`, mountPath: `+serviceAccountMountPath+`}]}]}}`))
	}
	first := replica("n1", "kube-api-access-abcde, projected: {}", "one")
	for _, other := range []*Pod{replica("n2", "kube-api-access-fghij, projected: {}", "one"), replica("n3", "default-token-abcde, secret: {}", "one")} {
		if other.Spec != first.Spec || other.Owner != first.Owner || len(other.Spec.Volumes) > 0 {
			t.Errorf("the replica on %s has a spec or an owner of its own: %+v", other.NodeName, other.Spec)
		}
	}
	if other := replica("n1", "kube-api-access-abcde, projected: {}", "two"); other.Spec.Dropped["main"].Env == first.Spec.Dropped["main"].Env {
		t.Error("another env has the same digest")
	}
	if other := replica("n1", "data, secret: {}", "one"); len(other.Spec.Volumes) != 1 {
		t.Error("a volume of the pod's own was dropped")
	}
}

func TestRequestsAreCountedAsTheSchedulerDoes(t *testing.T) {
	for text, want := range map[string]Resources{
		`spec: {containers: [{resources: {requests: {cpu: 100m}, limits: {cpu: 1, memory: 1Ki, example.com/gpu: 2}}}]}`: {
			MilliCPU: 100, Memory: 1024, Scalar: map[corev1.ResourceName]int64{"example.com/gpu": 2},
		},
		`spec: {overhead: {cpu: 10m}, initContainers: [{resources: {requests: {cpu: 2}}}], containers: [{resources: {requests: {cpu: 1, ephemeral-storage: 5}}}]}`: {
			MilliCPU: 2010, EphemeralStorage: 5,
		},
		`spec: {containers: [{name: shrinking, resources: {requests: {cpu: 1}}}]},
  status: {containerStatuses: [{name: shrinking, allocatedResources: {cpu: 3}, resources: {requests: {cpu: 3}}}]}`: {MilliCPU: 3000},
	} {
		if diff := cmp.Diff(want, new(Compactor).Pod(typed[*corev1.Pod](t, "{kind: Pod, "+text+"}")).Spec.Requests); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func TestAPodsStatus(t *testing.T) {
	pod := new(Compactor).Pod(typed[*corev1.Pod](t, `{kind: Pod,
  metadata: {namespace: shop, name: web, deletionGracePeriodSeconds: 30, managedFields: [{fieldsV1: {"f:spec": {"f:nodeName": {}}}}]},
  status: {message: `+strings.Repeat("上", 2000)+`, conditions: [{type: Ready, status: "True"}], containerStatuses: [
    {name: old-kubelet, state: {running: {startedAt: "2026-03-01T20:00:00+08:00"}}},
    {name: crashing, started: false, restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {reason: OOMKilled, exitCode: 137}}}]}}`))
	want := []ContainerStatus{
		{Name: "old-kubelet", Started: true, RunningSince: noon},
		{Name: "crashing", Restarts: 3, Waiting: &Waiting{Reason: "CrashLoopBackOff"}, LastRun: &Termination{Reason: "OOMKilled", ExitCode: 137}},
	}
	if diff := cmp.Diff(want, pod.Containers); diff != "" {
		t.Error(diff)
	}
	if pod.Ref().String() != "Pod shop/web" || pod.Phase != corev1.PodPending || !pod.Ready() || pod.Finished() || !pod.NodeNameGiven || pod.DeletionGrace != 30*time.Second {
		t.Errorf("got %+v", pod)
	}
	if pod.Message != strings.Repeat("上", maxMessageBytes/6)+"…"+strings.Repeat("上", maxMessageBytes/6) {
		t.Errorf("a long message was cut to %d bytes", len(pod.Message))
	}
}

func TestANode(t *testing.T) {
	node := new(Compactor).Node(typed[*corev1.Node](t, `{kind: Node,
  metadata: {name: n1, managedFields: [{manager: kubelet, fieldsV1: {}}, {manager: kured, fieldsV1: {"f:spec": {"f:taints": {}}}}]},
  spec: {taints: [{key: k}]},
  status: {capacity: {pods: 110, cpu: 2, example.com/gpu: 1, hugepages-1Gi: 0}, conditions: [{type: Ready, status: "True", lastHeartbeatTime: "2026-03-01T12:00:00Z"}]}}`))
	if node.Ref().String() != "Node n1" || !node.Ready() || !node.Heartbeat.Equal(noon) || node.TaintManager != "kured" || len(node.Taints) != 1 {
		t.Errorf("got %+v", node)
	}
	if diff := cmp.Diff([]corev1.ResourceName{"cpu", "pods", "example.com/gpu"}, node.Allocatable.Names()); diff != "" {
		t.Error(diff)
	}
}

func TestEventsOfBothAPIsAreAlike(t *testing.T) {
	want := &Event{
		Namespace: "default", About: Ref{KindNode, "", "n1"}, Related: Ref{KindPod, "default", "web"}, Reason: "Rebooted", Message: "m",
		Component: "kubelet", Host: "n1", Count: 4, First: noon, Last: noon.Add(time.Hour),
	}
	const both = `kind: Event, metadata: {namespace: default}, reason: Rebooted, related: {kind: Pod, name: web}, `
	for _, text := range []string{
		`{` + both + `involvedObject: {kind: Node, namespace: default, name: n1}, message: m, source: {component: kubelet, host: n1},
  count: 4, firstTimestamp: "2026-03-01T12:00:00Z", lastTimestamp: "2026-03-01T13:00:00Z"}`,
		`{apiVersion: events.k8s.io/v1, ` + both + `regarding: {kind: Node, name: n1}, note: m, reportingController: kubelet, reportingInstance: n1,
  eventTime: "2026-03-01T12:00:00.000000Z", series: {count: 4, lastObservedTime: "2026-03-01T13:00:00.000000Z"}}`,
	} {
		if diff := cmp.Diff(want, new(Compactor).Event(typed[*corev1.Event](t, text))); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
	for fields, kept := range map[string]bool{
		"type: Warning, involvedObject: {kind: Certificate}": true, "involvedObject: {kind: Certificate}": false, "reason: Created, involvedObject: {kind: Pod}": false,
		"reason: Unschedulable, involvedObject: {kind: PodGroup}": true, "reason: Pending, involvedObject: {kind: Workload}": true,
		"reason: Ready, involvedObject: {kind: NodePool}": true, "reason: DisruptionBlocked, involvedObject: {kind: NodePool}": false,
	} {
		if got := new(Compactor).Event(typed[*corev1.Event](t, "{kind: Event, "+fields+"}")); (got != nil) != kept {
			t.Errorf("%s: got %+v", fields, got)
		}
	}
}

func TestOurKindsAreToldFromTheirNamesakes(t *testing.T) {
	for _, c := range []struct {
		object runtime.Object
		want   Kind
	}{
		{&corev1.Pod{}, KindPod}, {&batchv1beta1.CronJob{}, KindCronJob}, {&eventsv1.Event{}, KindEvent}, {&corev1.Secret{}, ""}, {&corev1.PodList{}, ""},
		{untyped(t, "{apiVersion: extensions/v1beta1, kind: Deployment}"), KindDeployment},
		{untyped(t, "{apiVersion: serving.knative.dev/v1, kind: Service}"), ""},
		{untyped(t, "{kind: Lease, metadata: {namespace: kube-node-lease}}"), KindLease},
		{untyped(t, "{kind: Lease, metadata: {namespace: kube-system}}"), ""},
	} {
		var got Kind
		if k, _ := Typed(c.object); k != nil {
			got = k.Kind
		}
		if got != c.want {
			t.Errorf("%T %s is a %q, want %q", c.object, c.object.GetObjectKind().GroupVersionKind(), got, c.want)
		}
	}
}

func TestBetaObjectsKeepTheirMeaning(t *testing.T) {
	for version, selectsAll := range map[string]bool{"v1": true, "v1beta1": false} {
		budget := typed[*policyv1.PodDisruptionBudget](t, "{apiVersion: policy/"+version+", kind: PodDisruptionBudget, spec: {selector: {}}}")
		if (budget.Spec.Selector != nil) != selectsAll {
			t.Errorf("an empty selector of %s became %v", version, budget.Spec.Selector)
		}
	}
	claim := typed[*resourcev1.ResourceClaim](t, "{apiVersion: resource.k8s.io/v1beta1, kind: ResourceClaim, spec: {devices: {requests: [{name: a, deviceClassName: gpu}]}}}")
	if got := claim.Spec.Devices.Requests[0].Exactly; got == nil || got.DeviceClassName != "gpu" {
		t.Errorf("the request became %+v", got)
	}
	ingress := typed[*networkingv1.Ingress](t, `{apiVersion: extensions/v1beta1, kind: Ingress,
spec: {backend: {serviceName: a, servicePort: 80}, rules: [{}, {http: {paths: [{backend: {serviceName: b, servicePort: http}}]}}]}}`)
	if a, b := ingress.Spec.DefaultBackend.Service, ingress.Spec.Rules[1].HTTP.Paths[0].Backend.Service; a.Name != "a" || a.Port.Number != 80 || b.Name != "b" || b.Port.Name != "http" {
		t.Errorf("the backends became %+v and %+v", a, b)
	}
	hpa := typed[*autoscalingv2.HorizontalPodAutoscaler](t, `{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler,
metadata: {annotations: {autoscaling.alpha.kubernetes.io/conditions: '[{"type":"ScalingLimited","status":"True"}]'}},
spec: {targetCPUUtilizationPercentage: 60}, status: {currentCPUUtilizationPercentage: 90}}`)
	if *hpa.Spec.Metrics[0].Resource.Target.AverageUtilization != 60 || *hpa.Status.CurrentMetrics[0].Resource.Current.AverageUtilization != 90 ||
		hpa.Status.Conditions[0].Type != autoscalingv2.ScalingLimited {
		t.Errorf("the autoscaler became %+v", hpa)
	}
}

func TestManagedFieldsTellWhoEditedAndWhoHolds(t *testing.T) {
	_, compact := new(Compactor).Compact(typed[*appsv1.Deployment](t, `{apiVersion: apps/v1, kind: Deployment, metadata: {
deletionTimestamp: "2026-03-02T12:00:00Z", finalizers: [example.com/keep, other], managedFields: [
 {manager: helm, time: "2026-03-02T10:00:00Z", fieldsV1: {"f:spec": {"f:template": {}}}},
 {manager: kubectl, subresource: scale, fieldsV1: {"f:spec": {"f:replicas": {}}}},
 {manager: keeper, time: "2026-03-02T10:30:00Z", fieldsV1: {"f:metadata": {"f:finalizers": {'v:"example.com/keep"': {}}}}},
 {manager: kube-controller-manager, time: "2026-03-02T11:00:00Z", fieldsV1: {"f:status": {"f:replicas": {}}}}]}}`))
	w := compact.(*Workload)
	if want := (Edits{Replicas: Edit{Manager: "kubectl"}, Template: Edit{"helm", time.Date(2026, 3, 2, 10, 0, 0, 0, time.UTC)}}); *w.Edits != want {
		t.Errorf("got %+v, want %+v", *w.Edits, want)
	}
	if want := []Finalizer{{"example.com/keep", "keeper"}, {"other", ""}}; !slices.Equal(w.Held.Finalizers, want) {
		t.Errorf("got %+v, want %+v", w.Held.Finalizers, want)
	}
}

func TestVersions(t *testing.T) {
	const raw = "v1.30.4-eks-a737599"
	v := ParseVersion(raw)
	if v != (Version{1, 30, 4, raw}) || !v.AtLeast(1, 30) || v.AtLeast(1, 31) || ParseVersion("master").AtLeast(1, 0) {
		t.Errorf("got %+v", v)
	}
}
