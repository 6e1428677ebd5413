// Package change says what was changed just before a trouble, if that could have caused it: a release,
// a scale, a Service or a node. It also decides which revision a rollback may lead to.
package change

import (
	"context"
	"slices"
	"time"

	"k8sdiag/internal/checks/impact"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/service"
	"k8sdiag/internal/checks/writers"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// DetailNewRevision is the finer kind of a cause that has no other, and that came with a release.
const DetailNewRevision report.Detail = "new-revision"

const (
	// soon is how long after a change trouble may begin, and still be said to follow it.
	soon = 15 * time.Minute
	// skew is how far a change may be dated after its effect: two clocks and two watches are involved.
	skew = 10 * time.Second
	// mostChanges is how many fit one screen.
	mostChanges = 3
)

// Add adds what changed to a finished report: its Changes, a sentence in the summary and the headline, a section
// and, for a release, the rollback. The subject and the culprit are looked at in any case, and refs names any other
// workloads, Services and nodes that the trouble involves. A report with no fault, or with changes, stays as it is.
func Add(s *kube.Snapshot, r *report.Report, refs []kube.Ref, o report.Options) {
	if code := r.Cause().Code; len(r.Changes) > 0 || r.Facts.Unexplained || slices.Contains(noFault, code) || len(r.Findings) == 0 {
		return
	}
	t := newTrouble(s, r, o)
	seen := map[kube.Ref]bool{}
	for _, ref := range slices.Concat([]kube.Ref{t.subject, kube.Ref(r.Facts.Culprit), r.Facts.Behind}, refs) {
		if p := s.Pod(ref.Namespace, ref.Name); p != nil && ref.Kind == kube.KindPod {
			ref = templateHolder(s, p)
		}
		if ref.Name != "" && o.Sees(ref.Namespace) && !seen[ref] {
			seen[ref] = true
			t.examine(ref)
		}
	}
	t.tell(r)
	t.tellCorrection(r)
}

// With makes a check of a pod also say what changed.
func With(check impact.PodCheck) impact.PodCheck {
	return func(ctx context.Context, s *kube.Snapshot, p *kube.Pod, o report.Options) report.Report {
		r := check(ctx, s, p, o)
		Add(s, &r, nil, o)
		return r
	}
}

var noFault = []report.Code{report.CodeHealthy, report.CodeAsIntended, report.CodeSteady, report.CodeFits, report.CodeRuleDecision}

// trouble is what one report is about, and the changes found for it.
type trouble struct {
	s       *kube.Snapshot
	o       report.Options
	subject kube.Ref
	// pod is the subject, if that is one.
	pod   *kube.Pod
	cause cause
	// behind is the Service that serves the culprit.
	behind kube.Ref
	// since is when the subject's trouble began, and zero if that is not known.
	since time.Time
	found []finding
	// corrected is set if a StatefulSet's pod only has to be deleted.
	corrected *correction
}

// finding is a change, with what follows from it for the report.
type finding struct {
	report.Change
	// noun is what a sentence calls it.
	noun string
	// bearing counts the fields, from the first, that bear on the trouble.
	bearing int
	release *release
	// nodes are the others that were changed alike.
	nodes []string
}

func newTrouble(s *kube.Snapshot, r *report.Report, o report.Options) *trouble {
	subject := kube.Ref{Kind: kube.Kind(r.Subject.Kind), Namespace: r.Subject.Namespace, Name: r.Subject.Name}
	t := &trouble{s: s, o: o, subject: subject, cause: causeOf(r), behind: r.Facts.Behind}
	if subject.Kind == kube.KindPod {
		t.pod = s.Pod(subject.Namespace, subject.Name)
	}
	if t.pod != nil {
		t.since = onset(t.pod, s.Now)
	}
	return t
}

func (t *trouble) examine(ref kube.Ref) {
	switch ref.Kind {
	case kube.KindNode:
		t.examineNode(ref.Name)
	case kube.KindService:
		t.examineService(ref)
	case kube.KindIngress:
		t.examineIngress(ref)
	case kube.KindAutoscaler:
		t.examineAutoscaler(ref)
	case kube.KindPod:
		if t.pod != nil && ref == t.subject {
			t.examineNodesOf([]*kube.Pod{t.pod}, t.cause)
		}
	case kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet:
		t.examineWorkload(ref, t.causeFor(ref))
	default:
		// An operator's resource has workloads, or ReplicaSets of its own.
		children := t.s.Children(ref)
		if t.pod != nil && ref == templateHolder(t.s, t.pod) || slices.ContainsFunc(children, func(w *kube.Workload) bool { return w.ReplicaSet != nil }) {
			t.examineWorkload(ref, t.causeFor(ref))
			return
		}
		for _, w := range children {
			if w.Job == nil {
				t.examineWorkload(w.Ref(), t.cause)
			}
		}
	}
}

// causeFor is the report's cause, unless the workload is its culprit: then the report tells of a victim.
func (t *trouble) causeFor(ref kube.Ref) cause {
	switch {
	case kube.Ref(t.cause.culprit) != ref || t.owns(ref):
		return t.cause
	case t.cause.class() == roomClass || t.cause.class() == placeClass:
		// It is only in the way, and how its own pods fare is beside the point.
		return cause{code: report.CodeFits}
	}
	return cause{}
}

// owns reports whether the subject is that workload, or one of its pods.
func (t *trouble) owns(ref kube.Ref) bool {
	return t.subject == ref || t.pod != nil && templateHolder(t.s, t.pod) == ref
}

func (t *trouble) examineWorkload(ref kube.Ref, c cause) {
	l := lineageOf(t.s, ref)
	switch {
	case c.code == service.CodeWrongAddress || c.code == service.CodeDNSPolicy:
		t.examineAddresses(l)
		return
	case !c.ofPods():
		return
	case l.w != nil && (l.w.Deployment != nil || l.w.StatefulSet != nil) && inspect.Replicas(l.w) == 0:
		t.scaledToZero(l.w)
		return
	}
	f := t.failureOf(l, c)
	if f.since.IsZero() {
		if l.w != nil && f.cause.code == report.CodeDaemonSetGap {
			t.examineGap(l.w)
		}
		return
	}
	t.examineRelease(l, f)
	if t.owns(ref) {
		t.examineCorrection(l, f)
	}
	t.examineScale(l.w, f)
	t.examineNodesOf(f.pods, f.cause)
}

// templateHolder names the controller whose template a pod came from, or else the pod.
func templateHolder(s *kube.Snapshot, p *kube.Pod) kube.Ref {
	chain := inspect.Owners(s, p)
	switch {
	case len(chain) == 0:
		return p.Ref()
	case chain[0].ReplicaSet != nil && chain[0].Owner != nil:
		return inspect.Controller(chain[0].Meta)
	}
	return chain[0].Ref()
}

// follows reports whether trouble began soon after a change.
func follows(began, changed time.Time) bool {
	return !began.Before(changed.Add(-skew)) && began.Sub(changed) <= soon
}

// note starts a finding from what the cache saw.
func (t *trouble) note(kind report.ChangeKind, noun string, ref kube.Ref, a kube.Alteration, fields []report.ChangedField) finding {
	f := finding{noun: noun, bearing: len(fields), Change: report.Change{
		Kind: kind, Object: report.New(t.s, ref).Subject, At: a.At.UTC().Truncate(time.Second), Manager: a.Manager, Fields: fields,
	}}
	if editor := t.s.Editor(ref, a); editor.Name != "" {
		f.User = writers.User(t.o, editor.Name)
	}
	if a.Late {
		// It happened at some time while the watch was broken.
		f.At = time.Time{}
	}
	return f
}

func (t *trouble) add(f finding) {
	if !slices.ContainsFunc(t.found, func(had finding) bool { return had.Kind == f.Kind && had.Object == f.Object && had.At.Equal(f.At) }) {
		t.found = append(t.found, f)
	}
}
