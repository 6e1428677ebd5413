package diagnose_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"k8sdiag/diagnose"
	"k8sdiag/internal/checks/drain"
	"k8sdiag/internal/checks/eviction"
	"k8sdiag/internal/checks/placement"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/checks/workload"
	"k8sdiag/internal/question/find"
	"k8sdiag/internal/testenv/refload"
	"k8sdiag/kube"
)

// countdown is a context that ends after it has been asked so many times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestPendingStopsWhenItsContextEnds(t *testing.T) {
	const nodes = 100
	size := refload.Size{Nodes: nodes, Pods: 3000}
	s := size.Snapshot()
	s.Put(choosy(size))
	ask := func(checks int) (surveyed int, checked bool) {
		r := scheduling.Pending(&countdown{t.Context(), checks}, s, s.Pod("team-0", "choosy"), diagnose.Options{})
		return len(slices.DeleteFunc(r.Nodes, func(n diagnose.NodeResult) bool { return n.Name == "" })), slices.ContainsFunc(r.Fixes, func(f diagnose.Fix) bool { return f.Checked })
	}
	if surveyed, _ := ask(10); surveyed != 10 {
		t.Errorf("%d nodes were tried, want the 10 before the end", surveyed)
	}
	if surveyed, checked := ask(nodes + 1); surveyed != nodes || checked {
		t.Errorf("ended after the survey: %d nodes tried, and a fix found: %t", surveyed, checked)
	}
	if _, checked := ask(1 << 30); !checked {
		t.Error("a search that may finish finds no fix")
	}
}

func TestSurveysStopWhenTheirContextEnds(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		topic, title string
		count        func(context.Context, *kube.Snapshot) int
	}{
		{"cronjob", "A CronJob is suspended", func(ctx context.Context, s *kube.Snapshot) int { return len(workload.StuckWorkloads(ctx, s)) }},
		{"placement", "The taint is only a preference", func(ctx context.Context, s *kube.Snapshot) int { return len(placement.Misplaced(ctx, s)) }},
		{"evicted", "The node has recovered", func(ctx context.Context, s *kube.Snapshot) int { return len(eviction.PastEvictions(ctx, s)) }},
		{"drain", "The budget wants every replica", func(ctx context.Context, s *kube.Snapshot) int {
			return len(drain.BlockedDrains(ctx, s, diagnose.Options{}))
		}},
	} {
		scenarioNamed(t, c.topic, c.title).view(func(s *kube.Snapshot) {
			if whole, cut := c.count(t.Context(), s), c.count(ended, s); whole == 0 || cut != 0 {
				t.Errorf("%s: %d found, and %d after the end", c.title, whole, cut)
			}
			if _, err := find.Node(ended, s, find.Target{Text: "n"}); len(s.Nodes()) > 0 && !errors.Is(err, context.Canceled) {
				t.Errorf("%s: the search for a node gives %v", c.title, err)
			}
		})
	}
}
