package whatif

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// One manifest may ask for so many pods, apart from DaemonSets. Each of a StatefulSet is worked out on its own.
const maxReplicas, maxOrdinals = 20_000, 3_000

// Manifest is what `kubectl apply` would be given.
type Manifest struct {
	Name    string
	Objects []model.APIObject
	// Foreign names the kinds of its other objects, and WithContainers those of them that seem to hold a pod's spec.
	Foreign, WithContainers []string
}

// CanRun says whether all the pods of a manifest would get a node. It may fill in defaults of the manifest's objects.
func CanRun(ctx context.Context, s *kube.Snapshot, m Manifest, o report.Options) (report.Report, error) {
	if !s.Covers(kube.KindNode) {
		return report.Report{}, errors.New("cannot answer without Nodes: " + s.Gap(kube.KindNode))
	}
	start := func(as reading) *forecast {
		f := newForecast(ctx, s, kube.Ref{Kind: "Manifest", Name: m.Name}, o)
		f.reading = as
		return f
	}
	f := start(reading{release: releaseOf(s, m.Objects)})
	success, err := f.play(m)
	if err != nil {
		return report.Report{}, err
	}
	for _, d := range f.doubts() {
		other := start(d.reading)
		if _, err := other.play(m); err != nil {
			return report.Report{}, err
		}
		if other.answer() != f.answer() {
			f = inDoubt(f, other, d.Explanation)
			break
		}
	}
	return f.conclude(m.Name, "run", success), nil
}

// play notes all that is in the way of the manifest, and returns the clause for a yes.
func (f *forecast) play(m Manifest) (success string, err error) {
	s := f.s
	f.checkForeign(m)
	owners, err := f.apply(m.Objects)
	if err == nil {
		err = f.checkSize(m.Name, owners)
	}
	if err != nil {
		return "", err
	}
	if f.withoutDropped {
		f.rollouts = f.removals(f.dropped)
	}
	var lines []string
	var before, after [][]*scheduling.Rollout
	pods := 0
	add := func(ref kube.Ref, at stage, rollouts []*scheduling.Rollout) {
		if f.checkNamespace(ref.Namespace); len(rollouts) > 0 {
			name := ref.String()
			if f.hooks[ref] = at != withTheRest; f.hooks[ref] {
				name += ", a Helm hook"
			} else if fields := f.edited[ref]; len(fields) > 0 {
				name += ", with " + words.List(fields, 3) + " as set by hand"
			}
			lines, pods = append(lines, name+": "+turnover(rollouts)), pods+toPlace(rollouts)
		}
		switch {
		case at == beforeTheRest:
			before = append(before, rollouts)
		case at == afterTheRest || ref.Kind == kube.KindCronJob:
			after = append(after, rollouts)
		default:
			f.rollouts = append(f.rollouts, rollouts...)
		}
	}
	for _, ref := range owners {
		report.AdmitGaps(&f.r, s, ref.Kind)
		w := f.draft.Workload(ref)
		add(ref, f.stageOf(w.Annotations), f.rolloutsOf(w))
		if account := w.Template.Spec.ServiceAccountName; account != "" && !s.Has(ref) && !slices.Contains(m.Foreign, "ServiceAccount") {
			f.admit("ServiceAccount", "whether ServiceAccount "+account+" exists")
		}
	}
	for _, obj := range m.Objects {
		if pod, ok := obj.(*corev1.Pod); ok && !f.leavesOut(pod) {
			add(refOf(pod), f.stageOf(pod.Annotations), f.barePod(pod))
		}
	}
	for _, hook := range before {
		f.place(hook)
	}
	f.place(f.rollouts)
	f.warnOfSharedDisks()
	f.warnOfResets(owners)
	// These pods come when the rest runs, and seldom with each other.
	for _, job := range after {
		for _, r := range job {
			r.After = append(r.After, f.rollouts...)
		}
		if len(f.obstacles) == 0 {
			f.place(slices.Concat(f.rollouts, job))
		}
	}
	report.AddLines(&f.r, "What it changes", report.FirstLines(lines, 12, "workload"))
	if pods < 2 {
		return []string{"its workloads need no new pod", "its one new pod fits"}[pods], nil
	}
	return fmt.Sprintf("its %d new pods fit together", pods), nil
}

func (f *forecast) checkSize(name string, owners []kube.Ref) error {
	var replicas, ordinals int
	for _, ref := range owners {
		count := f.replicasOf(f.draft.Workload(ref))
		replicas, ordinals = replicas+count, ordinals+count*inspect.OneIf(ref.Kind == kube.KindStatefulSet)
	}
	if replicas > maxReplicas || ordinals > maxOrdinals {
		return fmt.Errorf("%s asks for more than the limit of %d replicas, of which %d may be of StatefulSets", name, maxReplicas, maxOrdinals)
	}
	return nil
}

func turnover(rollouts []*scheduling.Rollout) string {
	var old, kept, surge int
	for _, r := range rollouts {
		old, kept, surge = old+len(r.Old)-r.Remain, kept+r.Kept+r.Remain, max(surge, r.Surge*inspect.OneIf(len(r.Old) > 0 && r.Replicas > r.Kept))
	}
	text := words.Count(toPlace(rollouts), "new pod")
	for _, part := range []struct {
		count  int
		format string
	}{{old, ", %d to stop"}, {kept, ", %d unchanged"}, {surge, ", with a surge of up to %d"}} {
		if part.count > 0 {
			text += fmt.Sprintf(part.format, part.count)
		}
	}
	return text
}
