//go:build record

package recording

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"k8sdiag/internal/cluster/logs"
	"k8sdiag/internal/testenv/lab"
)

var watched = map[string][]string{
	"": {
		"namespaces", "nodes", "pods", "events", "services",
		"persistentvolumes", "persistentvolumeclaims",
	},
	"apps":                {"deployments", "replicasets", "statefulsets", "daemonsets"},
	"batch":               {"jobs", "cronjobs"},
	"policy":              {"poddisruptionbudgets"},
	"storage.k8s.io":      {"storageclasses", "csinodes"},
	"resource.k8s.io":     {"resourceclaims"},
	"coordination.k8s.io": {"leases"},
}

// leaseEvery thins renewals to about the pace of a real kubelet.
const leaseEvery = 8 * time.Second

type recorder struct {
	t        *testing.T
	ctx      context.Context
	watchers *sync.WaitGroup
	stop     func()

	mu      sync.Mutex
	lines   []line
	renewed map[string]time.Time
}

func startRecorder(t *testing.T, c *lab.Cluster) *recorder {
	ctx, cancel := context.WithCancel(t.Context())
	var watchers sync.WaitGroup
	r := &recorder{t: t, ctx: ctx, watchers: &watchers, renewed: map[string]time.Time{}, stop: func() { cancel(); watchers.Wait() }}
	t.Cleanup(r.stop)
	client, start := dynamic.NewForConfigOrDie(c.Config), time.Now()
	r.mu.Lock() // no event comes before the last list
	defer r.mu.Unlock()
	for group, resources := range watched {
		for _, resource := range resources {
			api := client.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource})
			list, err := api.List(ctx, metav1.ListOptions{})
			check(t, err)
			for _, item := range list.Items {
				r.add(start, watch.Added, &item)
			}
			events, err := api.Watch(ctx, metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
			check(t, err)
			watchers.Go(func() {
				for event := range events.ResultChan() {
					if object, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Error {
						r.mu.Lock()
						r.add(time.Now(), event.Type, object)
						r.mu.Unlock()
					}
				}
				if ctx.Err() == nil {
					t.Errorf("the watch of %s ended early", resource)
				}
			})
		}
	}
	return r
}

// followLogs asks for the current and the previous log of every container, and keeps each answer that is new.
func (r *recorder) followLogs(c *lab.Cluster, namespaces ...string) {
	last := map[Log]Log{}
	ask := func(request Log) {
		answer, options := request, corev1.PodLogOptions{Container: request.Container, Previous: request.Previous, Timestamps: true, TailLines: new(int64(logs.MaxLines))}
		text, _ := c.Client.CoreV1().Pods(request.Namespace).GetLogs(request.Pod, &options).Do(r.ctx).StatusCode(&answer.Status).Raw()
		if answer.Text = string(text); answer.Status != 0 && answer != last[request] { // 0 is no answer at all
			last[request] = answer
			r.mu.Lock()
			defer r.mu.Unlock()
			r.lines = append(r.lines, line{At: time.Now().UTC().Truncate(time.Millisecond), Log: &answer})
		}
	}
	r.watchers.Go(func() {
		for ; r.ctx.Err() == nil; time.Sleep(time.Second) {
			pods, err := c.Client.CoreV1().Pods("").List(r.ctx, metav1.ListOptions{})
			if err != nil {
				continue
			}
			for _, pod := range pods.Items {
				for _, container := range pod.Status.ContainerStatuses {
					if slices.Contains(namespaces, pod.Namespace) {
						ask(Log{Namespace: pod.Namespace, Pod: pod.Name, Container: container.Name})
						ask(Log{Namespace: pod.Namespace, Pod: pod.Name, Container: container.Name, Previous: true})
					}
				}
			}
		}
	})
}

func (r *recorder) add(at time.Time, kind watch.EventType, object *unstructured.Unstructured) {
	switch object.GetKind() {
	case "Lease":
		if object.GetNamespace() != "kube-node-lease" || at.Sub(r.renewed[object.GetName()]) < leaseEvery {
			return
		}
		r.renewed[object.GetName()] = at
	case "Event":
		// These name the machine that made the recording.
		if object.Object["reason"] == "LeaderElection" {
			return
		}
		delete(object.Object, "reportingInstance")
	case "Node":
		for _, field := range []string{"machineID", "systemUUID", "bootID", "kernelVersion"} {
			unstructured.RemoveNestedField(object.Object, "status", "nodeInfo", field)
		}
	}
	if object.GetKind() != "Node" {
		object.SetManagedFields(nil)
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	data, err := object.MarshalJSON()
	if err != nil {
		r.t.Error(err)
	}
	r.lines = append(r.lines, line{At: at.UTC().Truncate(time.Millisecond), Type: kind, Object: data})
}

func (r *recorder) save(path, version string) {
	r.stop()
	if r.t.Failed() {
		return
	}
	var file bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&file, gzip.BestCompression)
	lines := json.NewEncoder(zipped)
	check(r.t, lines.Encode(header{version}))
	for _, l := range r.lines {
		check(r.t, lines.Encode(l))
	}
	check(r.t, zipped.Close())
	check(r.t, os.WriteFile(path, file.Bytes(), 0o600))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
