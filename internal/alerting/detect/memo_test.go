package detect

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

func problemWith(diagnose check) Problem {
	return Problem{Signal: rules.Signal{Common: rules.Common{ObjectKind: "Pod", Namespace: "shop", Name: "web-1"}}, alike: "web", diagnose: diagnose}
}

// explainAt makes one pass, at so long after the first.
func explainAt(ctx context.Context, d *Detector, p Problem, after time.Duration) *report.Report {
	s := kube.NewSnapshot("prod", time.Unix(1e9, 0).Add(after))
	d.memo.begin(s)
	return d.Explain(ctx, s, p, "", report.Options{})
}

func TestAReportIsReusedForAWhile(t *testing.T) {
	var d Detector
	runs := 0
	p := problemWith(func(context.Context, *kube.Snapshot, report.Options) report.Report {
		runs++
		return report.Report{}
	})
	for _, step := range []struct {
		after time.Duration
		runs  int
	}{{0, 1}, {time.Second, 1}, {shortestReuse, 2}} {
		if explainAt(t.Context(), &d, p, step.after); runs != step.runs {
			t.Errorf("after %s it was diagnosed %d times, want %d", step.after, runs, step.runs)
		}
	}
}

func TestASlowDiagnosisIsStoppedAndSeldomTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d Detector
		runs := 0
		p := problemWith(func(ctx context.Context, _ *kube.Snapshot, _ report.Options) report.Report {
			runs++
			<-ctx.Done()
			return report.Report{Findings: []report.Finding{{Code: report.CodeFits}}}
		})
		r := explainAt(t.Context(), &d, p, 0)
		if want := "Pod shop/web-1 could not be explained: its diagnosis took over 10s."; r.Cause().Code != report.CodeUnknown || r.Summary != want {
			t.Errorf("got %s: %q, want unknown: %q", r.Cause().Code, r.Summary, want)
		}
		explainAt(t.Context(), &d, p, time.Minute)
		if explainAt(t.Context(), &d, p, longestReuse); runs != 2 {
			t.Errorf("it was diagnosed %d times, want 2", runs)
		}
	})
}

func TestOnlyTheHandlerSeesAPanicsValue(t *testing.T) {
	var handled error
	d := Detector{OnPanic: func(err error) { handled = err }}
	r := explainAt(t.Context(), &d, problemWith(func(context.Context, *kube.Snapshot, report.Options) report.Report { panic("hunter2") }), 0)
	if handled == nil || !strings.Contains(handled.Error(), "hunter2") || !strings.Contains(handled.Error(), "memo_test.go") {
		t.Errorf("the handler got %v, want the value and the stack", handled)
	}
	if len(r.Findings) != 1 || !strings.Contains(r.Summary, "could not be explained") || strings.Contains(r.Summary, "hunter2") {
		t.Errorf("got %+v", r)
	}
}
