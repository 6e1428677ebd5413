// Package question takes a question as a person typed it, on the command line or
// in Slack, finds what it is about, and has diagnose answer it.
package question

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/diagnose"
	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

// The topics that a snapshot can answer.
const (
	Pending   = "pending"
	Placement = "placement"
	Evicted   = "evicted"
	Probes    = "probes"
	Workload  = "workload"
	Node      = "node"
	Scan      = "scan"
	Why       = "why"
)

// Question is what was asked, and under which settings.
type Question struct {
	Topic, Target string
	// Namespace is empty for all.
	Namespace string
	Options   diagnose.Options
	Rules     *rules.Set
	Whitelist []silences.Entry
}

// Lists reports whether the answer is any number of reports, and not exactly one.
func (q Question) Lists() bool { return q.Topic == Scan || q.Topic == Pending && q.Target == "" }

func (q Question) includes(namespace string) bool {
	return (q.Namespace == "" || q.Namespace == namespace) && (q.Options.Visible == nil || namespace != "" && q.Options.Visible(namespace))
}

// Ask answers from a snapshot. A *diagnose.ChoiceError offers other targets.
func Ask(s *kube.Snapshot, q Question) ([]diagnose.Report, error) {
	if !s.Covers(kube.KindPod) && (s.Live || q.Topic == Pending && q.Target == "") {
		return nil, errors.New("cannot answer without Pods: " + s.Gap(kube.KindPod))
	}
	var reports []diagnose.Report
	switch {
	case q.Lists() && q.Namespace != "" && s.Live && !s.ReadsNamespace(q.Namespace):
		return nil, fmt.Errorf("namespace %s is not among those that are read", q.Namespace)
	case q.Lists() && q.Namespace != "" && !q.includes(q.Namespace):
		return nil, fmt.Errorf("namespace %s is not visible here", q.Namespace)
	case q.Lists() && q.Namespace != "" && s.Live && s.Fresh(kube.KindNamespace) && s.Namespace(q.Namespace) == nil:
		return nil, fmt.Errorf("there is no namespace %s", q.Namespace)
	case q.Topic == Scan && s.Live && !s.Fresh(kube.KindPod):
		// Finding nothing would read as good news.
		return nil, errors.New("cannot tell what is wrong now: " + s.Gap(kube.KindPod))
	case q.Topic == Scan:
		reports = scan(s, q)
	case q.Lists():
		reports = pendingWorkloads(s, q)
	default:
		report, err := about(s, q)
		if err != nil {
			return nil, dated(s, err)
		}
		reports = []diagnose.Report{report}
	}
	if since := detect.StaleSince(s, s.Now); s.Live && !since.IsZero() {
		if len(reports) == 0 {
			return nil, dated(s, errors.New("nothing was found"))
		}
		for i := range reports {
			reports[i].Summary = "As of " + words.Duration(s.Now.Sub(since)) + " ago, when the cluster was last followed: " + reports[i].Summary
		}
	}
	return reports, nil
}

// dated says of a failure to find something that the data is old.
func dated(s *kube.Snapshot, err error) error {
	since := detect.StaleSince(s, s.Now)
	if !s.Live || since.IsZero() {
		return err
	}
	age := ", as of " + words.Duration(s.Now.Sub(since)) + " ago, when the cluster was last followed"
	if choice, ok := errors.AsType[*diagnose.ChoiceError](err); ok {
		return &diagnose.ChoiceError{Problem: choice.Problem + age, Choices: choice.Choices}
	}
	return fmt.Errorf("%w%s", err, age)
}

func isPending(p *kube.Pod) bool { return p.Phase == corev1.PodPending || p.Phase == "" }

func isTroubled(p *kube.Pod) bool {
	return !p.Ready() && !p.Finished() || slices.ContainsFunc(p.Containers, func(c kube.ContainerStatus) bool { return c.Restarts > 0 })
}

func about(s *kube.Snapshot, q Question) (diagnose.Report, error) {
	o := q.Options
	ofPod := func(prefer func(*kube.Pod) bool, ask func(*kube.Snapshot, *kube.Pod, diagnose.Options) diagnose.Report) (diagnose.Report, error) {
		pod, err := diagnose.FindPod(s, q.Target, q.Namespace, prefer, o)
		if err != nil {
			return diagnose.Report{}, err
		}
		return ask(s, pod, o), nil
	}
	switch q.Topic {
	case Pending:
		return ofPod(isPending, diagnose.Pending)
	case Placement:
		misplaced := diagnose.Misplaced(s)
		return ofPod(func(p *kube.Pod) bool { return slices.Contains(misplaced, p) }, diagnose.Placement)
	case Probes:
		return ofPod(isTroubled, diagnose.Probes)
	case Evicted:
		ref, err := diagnose.FindEvicted(s, q.Target, q.Namespace, o)
		if err != nil {
			return diagnose.Report{}, err
		}
		return diagnose.Evicted(s, ref.Namespace, ref.Name, o)
	case Workload:
		ref, err := diagnose.FindWorkload(s, q.Target, q.Namespace, o)
		if err != nil {
			return diagnose.Report{}, err
		}
		return diagnose.Workload(s, ref, o), nil
	case Node:
		name, err := findNode(s, q.Target)
		if err != nil {
			return diagnose.Report{}, err
		}
		return diagnose.Node(s, name, o)
	case Why:
		return why(s, q)
	}
	return diagnose.Report{}, fmt.Errorf("%q is not a question", q.Topic)
}

func findNode(s *kube.Snapshot, target string) (string, error) {
	if _, _, deleted := s.DeletedNode(target); deleted {
		return target, nil
	}
	node, err := diagnose.FindNode(s, target)
	if err != nil {
		return "", err
	}
	return node.Name, nil
}

// pendingWorkloads explains the oldest pending pod of each workload, the longest waiting first.
func pendingWorkloads(s *kube.Snapshot, q Question) []diagnose.Report {
	pods := slices.Clone(s.PendingPods())
	slices.SortStableFunc(pods, func(a, b *kube.Pod) int { return a.Created.Compare(b.Created) })
	var reports []diagnose.Report
	seen := map[kube.Ref]bool{}
	for _, pod := range pods {
		if owner := s.TopOwner(pod); q.includes(pod.Namespace) && pod.Deleting.IsZero() && !seen[owner] {
			if seen[owner] = true; len(reports) == mostReports {
				return append(reports, tooMany(s))
			}
			reports = append(reports, diagnose.Pending(s, pod, q.Options))
		}
	}
	return reports
}
