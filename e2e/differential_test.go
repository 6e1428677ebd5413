//go:build e2e

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"k8sdiag/diagnose"
	"k8sdiag/internal/testenv/lab"
	"k8sdiag/kube"
)

var (
	differentialCases  = flag.Uint64("differential.cases", 200, "how many random cases to put to the real scheduler")
	differentialOldest = flag.Uint64("differential.oldest", 20, "how many to put to that of Kubernetes "+lab.Oldest)
	differentialArenas = flag.Uint64("differential.arenas", 3, "how many control planes to use at once")
	differentialSeed   = flag.Uint64("differential.seed", 1, "the seed of the first case; each case has the next")
)

// differentialTally is what all arenas found.
type differentialTally struct {
	sync.Mutex
	cases, fitting, withFix, deadEnds, fixes, repeated int
	nominated, troubled                                int
	causes                                             map[diagnose.Code]int
	kinds                                              map[string]int
}

func TestPendingAgreesWithTheRealScheduler(t *testing.T) {
	onBothVersions(t, func(t *testing.T, version string) {
		if version == lab.Oldest {
			runCases(t, version, *differentialOldest)
		} else {
			runCases(t, version, *differentialCases)
		}
	})
}

func runCases(t *testing.T, version string, cases uint64) {
	// Fewer cases than this do not repay the start of another control plane.
	const perArena = 50
	tally := &differentialTally{causes: map[diagnose.Code]int{}, kinds: map[string]int{}}
	t.Cleanup(func() {
		blocked := max(1, tally.cases-tally.fitting)
		t.Logf("%d cases agree (%d fit); %d of the %d blocked have a checked fix (%.1f%%); all %d checked fixes were run and bound the pod; %d questions were put again",
			tally.cases, tally.fitting, tally.withFix, blocked, 100*float64(tally.withFix)/float64(blocked), tally.fixes, tally.repeated)
		t.Logf("%d need storage, a device, capacity of which none is left, or a change to another workload; of the others %.1f%% have a checked fix",
			tally.deadEnds, 100*float64(tally.withFix)/float64(max(1, blocked-tally.deadEnds)))
		t.Logf("%d cases had nominated pods, and %d blocked ones a node that is down or an empty pool", tally.nominated, tally.troubled)
		t.Logf("first findings: %v; first fixes: %v", tally.causes, tally.kinds)
	})
	var taken atomic.Uint64
	// The scheduler counts every node of its cluster, so cases that run at once need a cluster each.
	for range min(*differentialArenas, (cases+perArena-1)/perArena) {
		t.Run("arena", func(t *testing.T) {
			t.Parallel()
			a := newArena(t, version)
			for n := taken.Add(1); n <= cases; n = taken.Add(1) {
				seed := *differentialSeed + n - 1
				if err := a.judge(seed, tally); err != nil {
					t.Errorf("seed %d: %v", seed, err)
					if text, _ := yaml.Marshal(a.newCase(seed)); cases == 1 {
						t.Logf("%s", text)
					}
				}
				if n%250 == 0 {
					t.Logf("%d of %d cases", n, cases)
				}
			}
		})
	}
}

func (a *arena) judge(seed uint64, tally *differentialTally) error {
	report, repeated, err := a.compare(seed)
	if err != nil {
		return err
	}
	checkedOf := func(r diagnose.Report) []diagnose.Fix {
		return slices.DeleteFunc(slices.Clone(r.Fixes), func(f diagnose.Fix) bool { return !f.Checked })
	}
	checked := checkedOf(report)
	for i, fix := range checked {
		// Each further fix gets the case afresh, in which the pod has another name.
		if i > 0 {
			again, _, err := a.compare(seed)
			if err != nil || len(checkedOf(again)) != len(checked) {
				return errors.Join(err, fmt.Errorf("built again, it has the fixes %v in place of %v", again.Fixes, report.Fixes))
			}
			fix = checkedOf(again)[i]
		}
		if err := a.try(fix); err != nil {
			return fmt.Errorf("%s\n%s\n%w", fix.Description, strings.Join(fix.Commands, "\n"), err)
		}
	}
	if err := a.judgePrice(seed, report); err != nil {
		return err
	}
	tally.Lock()
	defer tally.Unlock()
	code := report.Cause().Code
	tally.cases, tally.fixes, tally.repeated = tally.cases+1, tally.fixes+len(checked), tally.repeated+repeated
	tally.causes[code]++
	c := a.newCase(seed)
	tally.nominated += min(len(c.Nominees), 1)
	if len(report.Fixes) > 0 && code != diagnose.CodeFits {
		tally.troubled += min(len(c.Recovered), 1)
		tally.kinds[string(report.Fixes[0].Kind)]++
	}
	switch {
	case code == diagnose.CodeFits:
		tally.fitting++
	case len(checked) > 0:
		tally.withFix++
	case deadEnd(report):
		tally.deadEnds++
	default:
		a.t.Logf("seed %d has no checked fix: %s %v", seed, report.Summary, report.Fixes)
	}
	return nil
}

var noneLeft = regexp.MustCompile(`has (none|0 free)`)

// deadEnd reports whether every node has a blocker that no edit of the pod or the node can clear without dropping what the pod is for.
func deadEnd(r diagnose.Report) bool {
	hard := func(b diagnose.Blocker) bool {
		return slices.Contains([]diagnose.Code{diagnose.CodeVolume, diagnose.CodeResourceClaim, diagnose.CodePodLimit}, b.Code) ||
			strings.Contains(b.Reason, "existing pods") || b.Code == diagnose.CodeResources && noneLeft.MatchString(b.Message)
	}
	needsDevice := strings.Contains(fmt.Sprint(r.NotChecked), "ResourceClaim")
	return needsDevice || !slices.ContainsFunc(r.Nodes, func(n diagnose.NodeResult) bool { return !slices.ContainsFunc(n.Blockers, hard) })
}

// compare builds a case, and asks both. The scheduler's watches may lag the
// objects just made, so a disagreement counts only if it stays after a pause.
func (a *arena) compare(seed uint64) (report diagnose.Report, repeated int, err error) {
	for i, pause := range []time.Duration{0, 500 * time.Millisecond, 3 * time.Second} {
		c := a.newCase(seed)
		a.build(c)
		time.Sleep(pause)
		s, pod := a.submit(c)
		report = diagnose.Pending(s, s.Pod(pod.Namespace, pod.Name), diagnose.Options{})
		if err = disagreement(report, pod, a.Version); err == nil {
			return report, i, nil
		}
	}
	return report, 0, fmt.Errorf("%w\nwe say: %s\n%+v", err, report.Summary, report.Nodes)
}

// submit creates the subject. It returns the cluster as it was before the scheduler spoke, and the pod after that.
func (a *arena) submit(c *schedulingCase) (*kube.Snapshot, *corev1.Pod) {
	s, err := kube.Fetch(a.t.Context(), a.Config, kube.FetchOptions{})
	a.must(err)
	a.createSubject(c)
	spec := c.Subject.Spec
	ignored := spec.SchedulerName != "" || len(spec.ResourceClaims) > 0 && *spec.ResourceClaims[0].ResourceClaimName == "absent"
	var pod *corev1.Pod
	started := time.Now()
	a.must(a.await(func(pods []corev1.Pod) bool {
		pod = &pods[0]
		return pod.Spec.NodeName != "" || schedulerMessage(pod) != "" || ignored && time.Since(started) > 500*time.Millisecond
	}))
	for _, owner := range a.owners() {
		s.Put(owner)
	}
	unseen := pod.DeepCopy()
	unseen.Spec.NodeName, unseen.Status, unseen.ManagedFields = "", corev1.PodStatus{Phase: corev1.PodPending}, nil
	// We do not allocate devices, and so need the scheduler's word on a claim that is not allocated.
	if len(spec.ResourceClaims) > 0 {
		unseen.Status.Conditions = pod.Status.Conditions
	}
	s.Put(unseen)
	// A scheduler's silence means something only after a while.
	s.Now = s.Now.Add(2 * time.Minute)
	return s, pod
}

// try runs a fix as a user would, and waits for the real scheduler to bind the pod.
func (a *arena) try(fix diagnose.Fix) error {
	for _, command := range fix.Commands {
		if result := a.Shell(command); result.ExitCode != 0 {
			return errors.New(result.Stderr)
		}
	}
	a.followCordons()
	return a.await(func(pods []corev1.Pod) bool {
		return slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName != "" })
	})
}
