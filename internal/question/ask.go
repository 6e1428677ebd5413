package question

import (
	"context"
	"errors"
	"fmt"

	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/checks/whatif"
	"k8sdiag/internal/question/find"
	"k8sdiag/internal/recovery"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

// Question is what was asked, and under which settings.
type Question struct {
	Topic string
	// Target is what a person typed. Object, if set, is used instead: it is that very object or none.
	Target string
	Object kube.Ref
	// Selector is can-drain's --selector, and Manifest what can-run is asked about.
	Selector string
	Manifest whatif.Manifest
	// Namespace is empty for all.
	Namespace string
	Options   report.Options
	Rules     *rules.Set
	Whitelist []silences.Entry
	OnPanic   recovery.Handler
}

// Lists reports whether the answer is any number of reports, and not exactly one.
func (q Question) Lists() bool {
	t, _ := Named(q.Topic)
	return t.list != nil && (t.about == nil || q.Target == "" && q.Object == kube.Ref{})
}

func (q Question) target() find.Target {
	return find.Target{Text: q.Target, Namespace: q.Namespace, Object: q.Object}
}

func (q Question) includes(namespace string) bool {
	return (q.Namespace == "" || q.Namespace == namespace) && (q.Options.Visible == nil || namespace != "" && q.Options.Visible(namespace))
}

// Ask answers from a snapshot. A *report.ChoiceError offers other targets.
func Ask(ctx context.Context, s *kube.Snapshot, q Question) (reports []report.Report, err error) {
	if !q.OnPanic.Run(func() { reports, err = answer(ctx, s, q) }) {
		reports = []report.Report{recovery.Unexplained(s.Cluster, q.subject(s), recovery.Bug)}
	}
	// A check that was stopped has seen only part of the cluster.
	if ctx.Err() != nil {
		return nil, fmt.Errorf("stopped before the answer was ready: %w", ctx.Err())
	}
	return reports, err
}

// subject names what was asked about, where the object itself was never found.
func (q Question) subject(s *kube.Snapshot) kube.Ref {
	switch {
	case q.Object != kube.Ref{}:
		return q.Object
	case q.Target != "":
		return kube.Ref{Name: q.Target}
	}
	return clusterOf(s)
}

func clusterOf(s *kube.Snapshot) kube.Ref { return kube.Ref{Kind: "Cluster", Name: s.Cluster} }

func answer(ctx context.Context, s *kube.Snapshot, q Question) (reports []report.Report, err error) {
	topic, _ := Named(q.Topic)
	switch {
	case s.Live && !s.Covers(kube.KindPod):
		return nil, errNoPods(s)
	case q.Lists():
		if err = q.checkNamespace(s); err == nil {
			reports, err = topic.list(ctx, s, q)
		}
		if err != nil {
			return nil, err
		}
	case topic.about != nil:
		r, err := topic.about(ctx, s, q)
		if err != nil {
			return nil, dated(s, err)
		}
		reports = []report.Report{r}
	default:
		return nil, fmt.Errorf("%q is not a question", q.Topic)
	}
	if age, stale := staleFor(s); stale {
		if len(reports) == 0 {
			return nil, dated(s, errors.New("nothing was found"))
		}
		for i := range reports {
			reports[i].Summary = "As of " + age + " ago, when the cluster was last followed: " + reports[i].Summary
		}
	}
	return reports, nil
}

func errNoPods(s *kube.Snapshot) error {
	return errors.New("cannot answer without Pods: " + s.Gap(kube.KindPod))
}

// checkNamespace keeps an empty list from passing for good news.
func (q Question) checkNamespace(s *kube.Snapshot) error {
	switch {
	case q.Namespace == "":
	case !s.ReadsNamespace(q.Namespace):
		return fmt.Errorf("namespace %s is not among those that are read", q.Namespace)
	case !q.includes(q.Namespace):
		return fmt.Errorf("namespace %s is not visible here", q.Namespace)
	case s.Live && s.Fresh(kube.KindNamespace) && s.Namespace(q.Namespace) == nil:
		return fmt.Errorf("there is no namespace %s", q.Namespace)
	}
	return nil
}

func staleFor(s *kube.Snapshot) (age string, stale bool) {
	since := detect.StaleSince(s, s.Now)
	return words.Duration(s.Now.Sub(since)), s.Live && !since.IsZero()
}

// dated adds the age of the data to an error, if the cluster is no longer watched.
func dated(s *kube.Snapshot, err error) error {
	age, stale := staleFor(s)
	if !stale {
		return err
	}
	asOf := ", as of " + age + " ago, when the cluster was last followed"
	if choice, ok := errors.AsType[*report.ChoiceError](err); ok {
		return &report.ChoiceError{Problem: choice.Problem + asOf, Choices: choice.Choices}
	}
	return fmt.Errorf("%w%s", err, asOf)
}
