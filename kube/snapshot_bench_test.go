package kube_test

import (
	"fmt"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"k8sdiag/internal/testenv/refload"
	"k8sdiag/kube"
)

func allocated(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// BenchmarkWrite changes pods all over a cluster. A snapshot after every write is
// the worst case; one after 250 is four a second at 1,000 writes a second.
func BenchmarkWrite(b *testing.B) {
	for _, size := range []refload.Size{{Nodes: 1000, Pods: 30_000}, {Nodes: 5000, Pods: 150_000}} {
		cache := newReplay()
		for obj := range size.Objects() {
			cache.Seed(obj)
		}
		pods := make([]*corev1.Pod, 2000)
		for i := range pods {
			pods[i] = size.Pod(i * 7919 % size.Pods)
		}
		for _, every := range []int{1, 250, 1_000_000} {
			b.Run(fmt.Sprintf("pods=%d/snapshotEvery=%d", size.Pods, every), func(b *testing.B) {
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					pod := pods[i%len(pods)]
					pod.Status.ContainerStatuses[0].RestartCount++
					if cache.Apply(watch.Modified, pod); i%every == 0 {
						cache.View(func(*kube.Snapshot) {})
					}
				}
			})
		}
		b.Run(fmt.Sprintf("pods=%d/snapshotAlone", size.Pods), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				cache.View(func(*kube.Snapshot) {})
			}
		})
	}
}
