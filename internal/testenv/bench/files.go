package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/testenv/lab"
	"k8sdiag/internal/testenv/refload"
)

// timed runs a program three times, and returns the median seconds and MiB. Its output must have the phrase.
func (r *run) timed(phrase, program string, args ...string) (seconds, memory float64) {
	var times, peaks []float64
	for range 3 {
		var output strings.Builder
		cmd, began := exec.Command(program, args...), time.Now()
		cmd.Stdout, cmd.Stderr = &output, os.Stderr
		r.must(cmd.Start())
		ended, peak := make(chan error), 0.0
		go func() { ended <- cmd.Wait() }()
		// The peak that wait reports would include this process's own, from before the exec.
		for running := true; running; {
			select {
			case err := <-ended:
				r.must(err)
				running = false
			case <-time.After(10 * time.Millisecond):
				peak = max(peak, peakMemory(cmd.Process.Pid))
			}
		}
		if times, peaks = append(times, time.Since(began).Seconds()), append(peaks, peak); !strings.Contains(output.String(), phrase) {
			r.Fatalf("%s did not say %q:\n%s", program, phrase, &output)
		}
	}
	return median(times), median(peaks)
}

func (r *run) generate(write func(io.Writer) error) (path string, megabytes float64) {
	path = filepath.Join(r.TempDir(), "input.json")
	file, err := os.Create(path)
	r.must(err)
	defer file.Close()
	r.must(write(file))
	r.must(file.Sync())
	info, err := file.Stat()
	r.must(err)
	return path, float64(info.Size()) / 1e6
}

func measureDump(r *run, size refload.Size) {
	path, megabytes := r.generate(size.WriteDump)
	seconds, memory := r.timed("Fix (checked to work)", lab.Binary(r), "pending", "bench/gpu-app", "-f", path)
	jqSeconds, jqMemory := r.timed(fmt.Sprint(size.Nodes+size.Sets()*(size.History+3)+size.Pods+1), "jq", ".items|length", path)
	fmt.Printf("pending -f on a dump of %.0f MB, beside jq '.items|length'\n", megabytes)
	report("time", "s", seconds, jqSeconds)
	report("peak memory", "MiB", memory, jqMemory)
}

// writeAuditLog writes 1 GB of status heartbeats of 1,000 nodes at level RequestResponse, in which node-7 also gets an annotation stamped.
func writeAuditLog(w io.Writer) error {
	out, at := bufio.NewWriter(w), time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	for i, written := 0, 0; written < 1e9; i++ {
		node, user, subresource := refload.Node(i%1000), fmt.Sprint("system:node:node-", i%1000), "status"
		at = at.Add(10 * time.Millisecond)
		node.ResourceVersion = fmt.Sprint(i + 1)
		if i%1000 == 7 {
			user, subresource, node.Annotations = "stamp-agent", "", map[string]string{"example.com/sync": at.Format(time.RFC3339)}
		} else {
			node.Status.Conditions[3].LastHeartbeatTime = metav1.NewTime(at)
		}
		body, err := json.Marshal(node)
		if err != nil {
			return err
		}
		n, _ := fmt.Fprintf(out, `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"RequestResponse","auditID":"%036d","stage":"ResponseComplete",`+
			`"requestURI":"/api/v1/nodes/%[2]s/%[3]s","verb":"patch","user":{"username":%[4]q},"objectRef":{"resource":"nodes","name":%[2]q,"apiVersion":"v1","subresource":%[3]q},`+
			`"responseStatus":{"code":200},"requestObject":{},"responseObject":%[5]s,"requestReceivedTimestamp":%[6]q,"stageTimestamp":%[6]q}`+"\n",
			i, node.Name, subresource, user, body, at.Format(metav1.RFC3339Micro))
		written += n
	}
	return out.Flush()
}

func measureAudit(r *run) {
	path, megabytes := r.generate(writeAuditLog)
	seconds, memory := r.timed("1000 objects, 1 with something to tell", lab.Binary(r), "audit", path)
	fmt.Printf("audit on a log of %.0f MB\n  %.0f MB/s, peak memory %.0f MiB\n", megabytes, megabytes/seconds, memory)
}
