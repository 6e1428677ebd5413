package detect

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/report"
	"k8sdiag/internal/testenv/refload"
	"k8sdiag/rules"
)

func TestTheWorstAndTheNewestOfAStormAreDiagnosedFirst(t *testing.T) {
	const storm = 2 * nodeVisitsPerPass / localVisits
	size := refload.Size{Nodes: 30, Pods: 100}
	s := size.Snapshot()
	s.Delete(size.Pending())
	for i := range storm {
		s.Put(size.Crashing(i, s.Now.Add(-4*time.Minute+time.Duration(i)*time.Millisecond)))
	}
	d := Detector{Urgency: func(s rules.Signal) int {
		return map[string]int{"crashing-1": 1}[s.Workload]
	}}
	diagnosed := func() (names []string, unfinished bool) {
		pass := d.Conditions(t.Context(), s, report.Options{}, func(string) time.Duration { return 0 })
		for _, p := range pass.Problems {
			if !p.Undecided {
				names = append(names, p.About.Name)
			}
		}
		return names, pass.Unfinished
	}
	first, unfinished := diagnosed()
	if !unfinished || !slices.Contains(first, "crashing-1") || !slices.Contains(first, "crashing-0") || slices.Contains(first, "crashing-200") || first[len(first)-1] != "crashing-1599" {
		t.Errorf("the first pass has %d diagnoses, from %s to %s", len(first), first[0], first[len(first)-1])
	}
	if all, unfinished := diagnosed(); unfinished || len(all) != storm {
		t.Errorf("after two passes, %d of %d are diagnosed", len(all), storm)
	}
}

func TestAScanSortsAlikeWorkloadsByAFewDiagnoses(t *testing.T) {
	size := refload.Size{Nodes: 10, Pods: 300}
	s := size.Snapshot()
	for i := range 3 * ownSurveys {
		s.Put(size.Choosy(i, s.Now.Add(-4*time.Minute)))
	}
	other := size.Choosy(3*ownSurveys, s.Now.Add(-time.Minute))
	other.Spec.NodeSelector = map[string]string{"pool": "none"}
	s.Put(other)
	huge := size.Choosy(3*ownSurveys+1, s.Now.Add(-time.Minute))
	huge.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("900")}
	s.Put(huge)
	s.Delete(size.Pending())
	d := Detector{Exhaustive: true}
	problems := d.Conditions(t.Context(), s, report.Options{}, nil).Problems
	if got := len(d.memo.entries); got != ownSurveys+2 {
		t.Errorf("%d diagnoses for %d problems", got, len(problems))
	}
	for _, p := range problems {
		if r := d.Explain(t.Context(), s, p, "", report.Options{}); r.Subject.Name != p.Signal.Name || string(r.Cause().Code) != p.Signal.Cause {
			t.Errorf("%s was sorted as %s, and is explained as: %s", p.Signal.Name, p.Signal.Cause, r.Summary)
		}
	}
}
