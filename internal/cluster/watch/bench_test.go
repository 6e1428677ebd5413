package watch_test

import (
	"bytes"
	"io"
	goruntime "runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/watch"
	"k8sdiag/internal/testenv/refload"
)

// Each benchmark sets a hand-written part of the package beside client-go's way of doing the same.

var (
	workload = refload.Size{Nodes: 100, Pods: 3000}
	codec    = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func liveMiB() float64 {
	var stats goruntime.MemStats
	goruntime.GC()
	goruntime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// BenchmarkList reports the memory that is held when a transform gets to see a list's last item.
func BenchmarkList(b *testing.B) {
	list := &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	for i := range workload.Pods {
		list.Items = append(list.Items, *workload.Pod(i))
	}
	reply := must(runtime.Encode(codec, list))
	run := func(name string, read func(transform func(*corev1.Pod)) error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				before, seen := liveMiB(), 0
				must(0, read(func(pod *corev1.Pod) {
					if seen++; seen == workload.Pods {
						b.ReportMetric(liveMiB()-before, "MiB-held")
					}
					goruntime.KeepAlive(pod)
				}))
			}
		})
	}
	run("client-go", func(transform func(*corev1.Pod)) error {
		pods := must(runtime.Decode(codec, must(io.ReadAll(bytes.NewReader(reply))))).(*corev1.PodList)
		for i := range pods.Items {
			transform(&pods.Items[i])
		}
		return nil
	})
	run("ours", func(transform func(*corev1.Pod)) error {
		return watch.ReadList(bytes.NewReader(reply), func(item []byte) error {
			var pod corev1.Pod
			defer transform(&pod)
			return pod.Unmarshal(item)
		})
	})
}

// BenchmarkDecodePod goes from a replica's bytes to the model.
func BenchmarkDecodePod(b *testing.B) {
	data := must(workload.Pod(1).Marshal())
	var compactor model.Compactor
	b.Run("client-go", func(b *testing.B) {
		for b.ReportAllocs(); b.Loop(); {
			var pod corev1.Pod
			must(0, pod.Unmarshal(data))
			compactor.Pod(&pod)
		}
	})
	b.Run("ours", func(b *testing.B) {
		decode := watch.NewPodDecoder()
		sibling := must(decode(data))
		for b.ReportAllocs(); b.Loop(); {
			pod := must(decode(data))
			compactor.PodWith(&pod.Pod, pod.Compact)
		}
		goruntime.KeepAlive(sibling)
	})
}

// BenchmarkStream takes a pod's bytes out of a watch's frame.
func BenchmarkStream(b *testing.B) {
	frame := must((&metav1.WatchEvent{Type: "ADDED", Object: runtime.RawExtension{Raw: must(runtime.Encode(codec, workload.Pod(1)))}}).Marshal())
	for name, decoder := range map[string]runtime.Decoder{"client-go": protobuf.NewRawSerializer(scheme.Scheme, scheme.Scheme), "ours": watch.ProtobufEvents{}} {
		b.Run(name, func(b *testing.B) {
			for b.ReportAllocs(); b.Loop(); {
				_, _, err := decoder.Decode(frame, nil, &metav1.WatchEvent{})
				must(0, err)
			}
		})
	}
}
