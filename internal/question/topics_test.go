package question

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"k8sdiag/internal/signals"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

func TestEverySignalNamesAQuestion(t *testing.T) {
	for _, signal := range signals.All {
		if _, ok := Named(signal.Question); !ok {
			t.Errorf("signal %s names the question %q, which Topics lacks", signal.Name, signal.Question)
		}
	}
}

func exampleDump(t *testing.T) *kube.Snapshot {
	t.Helper()
	dump, err := os.Open("../../docs/example-dump.yaml")
	if err != nil {
		t.Fatal(err)
	}
	defer dump.Close()
	s := kube.NewSnapshot("", time.Time{})
	if err := kube.ReadDump(s, "example", dump); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestACancelledQuestionGivesNoPartialAnswer(t *testing.T) {
	s := exampleDump(t)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, q := range []Question{{Topic: Scan}, {Topic: Pending}, {Topic: Pending, Target: "deploy/gpu-app"}} {
		q.Rules = rules.Default()
		if reports, err := Ask(t.Context(), s, q); err != nil || len(reports) != 1 {
			t.Errorf("%s %s: got %d reports and %v, want one report", q.Topic, q.Target, len(reports), err)
		}
		if reports, err := Ask(cancelled, s, q); !errors.Is(err, context.Canceled) || reports != nil {
			t.Errorf("%s %s, cancelled: got %d reports and %v", q.Topic, q.Target, len(reports), err)
		}
	}
}
