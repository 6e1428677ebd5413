// Command bench measures the built k8sdiag beside informers for the same kinds. It needs Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"k8sdiag/internal/testenv/lab"
	"k8sdiag/internal/testenv/refload"
)

var (
	parts      = flag.String("parts", "dump,audit,live,specs", "what to measure")
	nodes      = flag.Int("nodes", 1000, "nodes in the cluster")
	pods       = flag.Int("pods", 30_000, "pods in the cluster")
	history    = flag.Int("history", 10, "old ReplicaSets of each Deployment")
	strip      = flag.Bool("strip", false, "have the baseline strip managedFields")
	writes     = flag.Int("writes", 20_000, "status writes over which CPU is measured")
	baseline   = flag.String("baseline", "", "run as the baseline, and say on this address when it is ready")
	kubeconfig = flag.String("kubeconfig", "", "the cluster of the baseline")
)

func main() {
	flag.Parse()
	if *baseline != "" {
		log.Fatal(runBaseline(*baseline, *strip))
	}
	r := &run{}
	size := refload.Size{Nodes: *nodes, Pods: *pods, History: *history}
	for part := range strings.SplitSeq(*parts, ",") {
		switch part {
		case "dump":
			measureDump(r, size)
		case "audit":
			measureAudit(r)
		case "live":
			measureLive(r, size)
		case "specs":
			measureOwnSpecs(r, size)
		default:
			r.Fatalf("there is no part %q", part)
		}
		r.cleanUp()
	}
	lab.RemoveBinary()
}

// run stands in for the test that the lab expects.
type run struct {
	cleanups []func()
	failed   bool
}

func (*run) Helper()                         {}
func (*run) Logf(format string, args ...any) { log.Printf(format, args...) }
func (r *run) Failed() bool                  { return r.failed }
func (r *run) Cleanup(f func())              { r.cleanups = append(r.cleanups, f) }

func (r *run) Fatalf(format string, args ...any) {
	log.Printf(format, args...)
	r.failed = true
	r.cleanUp()
	os.Exit(1)
}

func (r *run) must(err error) {
	if err != nil {
		r.Fatalf("%v", err)
	}
}

func (r *run) TempDir() string {
	dir, err := os.MkdirTemp("", "k8sdiag-bench-")
	r.must(err)
	r.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (r *run) cleanUp() {
	cleanups := r.cleanups
	r.cleanups = nil
	for _, f := range slices.Backward(cleanups) {
		f()
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func report(what, unit string, ours, theirs float64) {
	fmt.Printf("  %-22s %9.2f %-4s beside %9.2f  (%.2f×)\n", what, ours, unit, theirs, ours/theirs)
}
