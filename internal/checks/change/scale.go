package change

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/logged"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// unknownCount stands for the replicas before a scale that only the object itself shows.
const unknownCount = -1

// scaledSet matches the Deployment controller's event in its three wordings: "to 5", "to 5 from 2" and "from 2 to 5".
var scaledSet = regexp.MustCompile(`^Scaled (?:up|down) replica set (\S+)(?: from (\d+))? to (\d+)(?: from (\d+))?$`)

// scales lists a workload's scales, the newest first. Without history, a Deployment's events show the last one.
func (t *trouble) scales(w *kube.Workload) []kube.Alteration {
	seen := slices.DeleteFunc(slices.Clone(t.s.Alterations(w.Ref())), func(a kube.Alteration) bool { return a.Scale == nil })
	if slices.Reverse(seen); len(seen) > 0 {
		return seen
	}
	events := slices.DeleteFunc(inspect.Events(t.s, w.Ref(), w.UID), func(e *kube.Event) bool { return !scaledSet.MatchString(e.Message) })
	if len(events) == 0 {
		return nil
	}
	last := events[len(events)-1]
	m := scaledSet.FindStringSubmatch(last.Message)
	to, _ := strconv.Atoi(m[3]) // a number too large to read matches no workload
	from, err := strconv.Atoi(m[2] + m[4])
	if err != nil {
		from = unknownCount
	}
	// A rollout moves several ReplicaSets, and starts with a new one.
	set := t.s.Workload(kube.Ref{Kind: kube.KindReplicaSet, Namespace: w.Namespace, Name: m[1]})
	rolling := slices.ContainsFunc(events, func(e *kube.Event) bool {
		return last.Last.Sub(e.Last) <= soon && scaledSet.FindStringSubmatch(e.Message)[1] != m[1]
	})
	if rolling || to != inspect.Replicas(w) || set == nil || last.Last.Sub(set.Created) < skew {
		return nil
	}
	a := kube.Alteration{At: last.Last, Scale: &kube.ScaleAlteration{From: from, To: to}}
	if w.Edits != nil && (w.Edits.Replicas.At.IsZero() || w.Edits.Replicas.At.Sub(a.At).Abs() <= time.Minute) {
		a.Manager = w.Edits.Replicas.Manager
	}
	return []kube.Alteration{a}
}

func (t *trouble) addScale(w *kube.Workload, a kube.Alteration) {
	field := report.ChangedField{Field: "replicas", How: report.Set, To: strconv.Itoa(a.Scale.To)}
	if a.Scale.From != unknownCount {
		field.How, field.From = report.Changed, strconv.Itoa(a.Scale.From)
	}
	t.add(t.note(report.ChangeScale, "scale", w.Ref(), a, []report.ChangedField{field}))
}

// examineScale blames more replicas for a lack of room, and fewer for the load on those that are left.
func (t *trouble) examineScale(w *kube.Workload, f failure) {
	if w == nil || w.Deployment == nil && w.StatefulSet == nil {
		return
	}
	crowded := f.cause.class() == roomClass || f.cause.detail == logged.DetailTooManyConnections || f.cause.class() == volumeClass && f.cause.detail == "multi-attach" ||
		slices.Contains([]report.Code{report.CodeHostPort, report.CodePodAntiAffinity, report.CodeTopologySpread, report.CodeTaint, report.CodeVolume}, f.cause.code)
	loaded := f.cause.culprit.Name == "" && (f.cause.class() == memoryClass || f.cause.code == report.CodeProbeTimeout)
	placed := len(slices.DeleteFunc(inspect.LivePods(inspect.PodsUnder(t.s, w.Ref())), func(p *kube.Pod) bool { return !p.Ready() }))
	for _, a := range t.scales(w) {
		from, to := a.Scale.From, a.Scale.To
		// If even the earlier number is not met, the trouble would be there without the scale.
		more := crowded && from != 0 && from < min(to, inspect.Replicas(w)) && placed >= max(from, 1)
		fewer := loaded && from > max(to, inspect.Replicas(w))
		if (more || fewer) && follows(f.since, a.At) {
			t.addScale(w, a)
			return
		}
	}
}

// scaledToZero says when a workload that is missed lost its replicas.
func (t *trouble) scaledToZero(w *kube.Workload) {
	if scales := t.scales(w); len(scales) > 0 && scales[0].Scale.To == 0 && (t.since.IsZero() || follows(t.since, scales[0].At)) {
		t.addScale(w, scales[0])
	}
}

// examineAutoscaler blames the release that took away or lowered the requests on which an autoscaler's sums rest.
func (t *trouble) examineAutoscaler(ref kube.Ref) {
	hpa := t.s.Autoscaler(ref.Namespace, ref.Name)
	if hpa == nil || ref != t.subject || t.cause.culprit.Name != "" {
		return
	}
	l := lineageOf(t.s, inspect.ScaleTarget(hpa))
	if len(l.earlier) == 0 {
		return
	}
	at := l.releasedAt(failure{})
	began := func(kind autoscalingv2.HorizontalPodAutoscalerConditionType, status corev1.ConditionStatus) bool {
		return slices.ContainsFunc(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
			return c.Type == kind && c.Status == status && follows(c.LastTransitionTime.Time, at)
		})
	}
	blind, held := began(autoscalingv2.ScalingActive, corev1.ConditionFalse), began(autoscalingv2.ScalingLimited, corev1.ConditionTrue)
	bears := func(d report.ChangedField) bool {
		if d.Field == "containers" {
			added := inspect.ContainerNamed(l.current.template.Spec, d.Key)
			return blind && added != nil && len(added.Resources.Requests)+len(added.Resources.Limits) == 0
		}
		return d.Field == "resources" && (blind && d.How == report.Removed || held && !grows(d) && strings.HasPrefix(d.Key, "requests."))
	}
	if f, ok := t.releaseFinding(l, l.earlier[0], at, l.differences(l.earlier[0], t.o), bears); ok {
		// The pods work, so a rollback is too much.
		f.RollbackTo, f.release = "", nil
		t.add(f)
	}
}
