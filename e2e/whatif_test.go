//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/diagnose"
	"k8sdiag/internal/testenv/lab"
)

var (
	whatIfCases  = flag.Uint64("whatif.cases", 12, "how many random clusters to drain, and how many to give a manifest")
	whatIfArenas = flag.Uint64("whatif.arenas", 1, "how many control planes each of the two uses")
	whatIfSeed   = flag.Uint64("whatif.seed", 1, "the seed of the first case; each case has the next")
	whatIfKeep   = flag.String("whatif.keep", "", "a folder in which to keep each case's dump and manifest")
)

// A change has failed once nothing has moved for this long. The scheduler tries a pod again within a second of a change, and
// kubectl a refused eviction after five. After a yes the test also waits for the scheduler's sweep of all pods, every 30.
const quietApply, quietDrain, quietIfYes = 4 * time.Second, 7 * time.Second, 40 * time.Second

func TestCanDrainAgreesWithKubectlDrain(t *testing.T) {
	compareAnswers(t, func(a changeArena, seed uint64) (diagnose.Report, bool) {
		c := newChangeCase(seed, 1)
		a.build(c)
		a.addBudgets(c)
		nodes := c.drain()
		answer, before := a.ask(fmt.Sprint("drain-", seed), fmt.Sprint(nodes), append([]string{"can-drain"}, nodes...)...), a.pods()

		ctx, stop := context.WithCancel(a.t.Context())
		drain := exec.CommandContext(ctx, "sh", append([]string{"-c", `exec kubectl drain --ignore-daemonsets --delete-emptydir-data --force "$@"`, "sh"}, nodes...)...)
		drain.Env = a.Command("").Env
		var drained atomic.Bool
		var running sync.WaitGroup
		running.Go(func() { drained.Store(drain.Run() == nil) })
		defer running.Wait()
		defer stop()
		return answer, a.settle(quietFor(answer, quietDrain), func() bool { return drained.Load() && allBack(before, a.pods(), c.apps) })
	})
}

// allBack reports whether no new pod is Pending, and each controller has as many pods on nodes as before.
// A StatefulSet that waits for an earlier pod, which was Pending all along, is let off.
func allBack(before, after []corev1.Pod, apps []*app) bool {
	unplaced := func(p corev1.Pod) bool { return p.Spec.NodeName == "" }
	for _, x := range apps {
		of := func(pods []corev1.Pod) (placed, waiting int) {
			for _, p := range pods {
				if p.Labels["app"] == x.name && unplaced(p) {
					waiting++
				} else if p.Labels["app"] == x.name {
					placed++
				}
			}
			return placed, waiting
		}
		had, waited := of(before)
		if has, _ := of(after); has < had && x.kind != "Pod" && (x.kind != "StatefulSet" || waited == 0) {
			return false
		}
	}
	return !slices.ContainsFunc(after, func(p corev1.Pod) bool {
		return unplaced(p) && !slices.ContainsFunc(before, func(q corev1.Pod) bool { return q.UID == p.UID })
	})
}

func TestCanRunAgreesWithKubectlApply(t *testing.T) {
	compareAnswers(t, func(a changeArena, seed uint64) (diagnose.Report, bool) {
		c := newChangeCase(seed, 2)
		a.build(c)
		changed := c.manifest()
		a.addVolumes(c)
		answer := a.ask(fmt.Sprint("run-", seed), manifestOf(changed), "can-run", "-")
		// Admission may refuse a bare pod at once. Any other error would be the test's own.
		err := a.apply(changed)
		if err != nil && !strings.Contains(err.Error(), `pods "`) && !strings.Contains(err.Error(), `Pod "`) {
			a.t.Fatalf("seed %d: %v", seed, err)
		}
		return answer, err == nil && a.settle(quietFor(answer, quietApply), func() bool { return a.complete(changed) })
	})
}

func quietFor(r diagnose.Report, usual time.Duration) time.Duration {
	if r.Answer == diagnose.Yes {
		return quietIfYes
	}
	return usual
}

// ask runs the program as a CI gate would.
func (a changeArena) ask(name, input string, args ...string) (r diagnose.Report) {
	if *whatIfKeep != "" {
		dump := a.Kubectl("get", "nodes,pods,deploy,rs,sts,ds,jobs,pvc,pv,sc,pdb,quota,limits,priorityclasses", "-A", "-o", "json")
		a.must(os.WriteFile(filepath.Join(*whatIfKeep, name+".json"), []byte(dump), 0o600))
		a.must(os.WriteFile(filepath.Join(*whatIfKeep, name+".input"), []byte(input), 0o600))
	}
	command := a.Command(lab.Binary(a.t), append(args, "-o", "json", "--fail")...)
	command.Stdin = input
	result := command.Run(a.t)
	if err := json.Unmarshal([]byte(result.Stdout), &r); err != nil || result.ExitCode != map[bool]int{false: 2}[r.Answer == diagnose.Yes] {
		a.t.Fatalf("%s: %v exited with %d:\n%s%s", name, args, result.ExitCode, result.Stdout, result.Stderr)
	}
	return r
}

// compareAnswers has each case say what we answered, and whether the real change worked.
func compareAnswers(t *testing.T, try func(a changeArena, seed uint64) (answer diagnose.Report, worked bool)) {
	t.Parallel()
	var mu sync.Mutex
	outcomes, causes := map[string]int{}, map[diagnose.Code]int{}
	t.Cleanup(func() {
		t.Logf("answers and whether the change worked: %v; first findings: %v", outcomes, causes)
		if depends := outcomes["depends/true"] + outcomes["depends/false"]; depends > 3+int(*whatIfCases)/5 {
			t.Errorf("%d answers are \"depends\", which nothing can prove wrong", depends)
		}
	})
	var taken atomic.Uint64
	for range *whatIfArenas {
		t.Run("arena", func(t *testing.T) {
			t.Parallel()
			a := newChangeArena(t)
			for n := taken.Add(1); n <= *whatIfCases; n = taken.Add(1) {
				seed := *whatIfSeed + n - 1
				r, worked := try(a, seed)
				if r.Answer == diagnose.Yes && !worked || r.Answer == diagnose.No && worked {
					t.Errorf("seed %d: worked is %t, and we said: %s\n%s", seed, worked, r.Summary, a.Kubectl("get", "pods", "-o", "wide"))
				}
				mu.Lock()
				outcomes[fmt.Sprint(r.Answer, "/", worked)]++
				if causes[r.Cause().Code]++; n%50 == 0 {
					t.Logf("%d cases: %v", n, outcomes)
				}
				mu.Unlock()
			}
		})
	}
}
