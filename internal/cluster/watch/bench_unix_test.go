//go:build unix

package watch

import (
	"bufio"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
)

func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it cannot fail for this process
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// BenchmarkBusyWatch reports the CPU time of both ends for a pod of 7 KiB every 2 ms, over HTTP/2.
func BenchmarkBusyWatch(b *testing.B) {
	const events, size = 1000, 7 << 10
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		event := make([]byte, size)
		for range events {
			_, _ = w.Write(event)
			_ = http.NewResponseController(w).Flush()
			time.Sleep(2 * time.Millisecond)
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	client := http.Client{Transport: idleTransport{next: server.Client().Transport}}
	for name, resource := range map[string]string{"client-go": "nodes", "ours": "pods"} {
		b.Run(name, func(b *testing.B) {
			start := cpuTime()
			for b.Loop() {
				response, err := client.Get(server.URL + "/" + resource + "?watch=true")
				if err != nil {
					b.Fatal(err)
				}
				body := bufio.NewReaderSize(response.Body, 32<<10)
				for range events {
					if _, err := body.Discard(size); err != nil {
						b.Fatal(err)
					}
				}
				response.Body.Close()
			}
			b.ReportMetric(float64((cpuTime()-start).Microseconds())/float64(b.N*events), "CPU-µs/event")
		})
	}
}
