package change

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// restartedAt is what kubectl rollout restart changes. A restart is no release, and a rollback would only be another.
const restartedAt = "kubectl.kubernetes.io/restartedAt"

// release is what a blamed release means for the report.
type release struct {
	workload, revision kube.Ref
	comparison         string
	// fix is the rollback if rollsBack is set. Otherwise it says that there is none, or is zero.
	fix                    report.Fix
	rollsBack, unscheduled bool
	usualStart             time.Duration
}

// examineRelease blames the present revision if the failure came with it, and one of its differences can explain that.
func (t *trouble) examineRelease(l *lineage, f failure) {
	old := l.baseline()
	at := l.releasedAt(f)
	if !f.current || at.IsZero() || !t.since.IsZero() && t.since.Before(at.Add(-skew)) || !l.startedWith(old, f, at) || t.lostRoom(f) {
		return
	}
	fields := l.differences(old, t.o)
	bears := func(d report.ChangedField) bool { return t.bears(f, d) }
	if fields == nil && (old == nil || old.template.Spec == nil && len(old.pods) == 0) {
		fields = l.presentImages(f)
	}
	if found, ok := t.releaseFinding(l, old, at, fields, bears); ok {
		found.release.unscheduled = len(f.pods) > 0 && f.pods[0].NodeName == ""
		t.add(found)
	}
}

// startedWith compares the present revision with those before it.
func (l *lineage) startedWith(old *revision, f failure, at time.Time) bool {
	if old == nil {
		return (l.replacedDaemons() || l.unfinishedOrdinals()) && l.wellCount(f) == 0 && follows(f.since, at)
	}
	sideBySide := sound(l.serving(old))
	// A release that failed to mend an older trouble did not cause it.
	if standing := l.standing(old); !sound(standing) && (old.reverted || standing.Failing > 0) {
		return false
	}
	// Only room and load can fail some pods of a revision and spare the others.
	spares := f.refusal != "" || slices.Contains([]class{roomClass, placeClass, memoryClass}, f.cause.class()) || f.cause.code == report.CodeProbeTimeout
	if !spares && l.wellCount(f) > 0 {
		return false
	}
	started := at
	if set := l.current.set; set != nil {
		// A pause, or the strategy Recreate, holds the new pods back.
		started = inspect.Later(at, set.Created)
	}
	// While an old revision still serves, the rollout goes on, however late a new pod is made.
	fresh := len(f.pods) == 0 || neverReady(f.pods[0])
	return !f.since.Before(at.Add(-skew)) && (f.since.Sub(started) <= soon || sideBySide && fresh)
}

func (l *lineage) unfinishedOrdinals() bool {
	return l.w != nil && l.w.StatefulSet != nil && l.w.StatefulSet.Status.CurrentRevision != "" &&
		l.w.StatefulSet.Status.CurrentRevision != l.w.StatefulSet.Status.UpdateRevision
}

// wellCount counts the pods of the present revision that have been ready for well longer than the failing one lasts.
func (l *lineage) wellCount(f failure) int {
	enough := time.Minute
	if len(f.pods) > 0 {
		for _, c := range f.pods[0].Containers {
			enough = max(enough, 2*inspect.RunLength(c.LastRun))
		}
	}
	return l.s.Tally(l.current.pods, l.s.Now, enough).Steady
}

// releasedAt is when the present template came, or the zero time.
func (l *lineage) releasedAt(f failure) time.Time {
	if !l.released.At.IsZero() && !l.released.Late {
		return l.released.At
	}
	reused := slices.ContainsFunc(l.earlier, func(r *revision) bool { return r.reverted })
	if set := l.current.set; set != nil && !reused {
		return set.Created
	}
	// Each of these came with the release or after it.
	at := earliest(firstCreated(l.current.pods), f.since)
	if reused {
		at = f.since
	}
	if l.w != nil && l.w.Edits != nil && l.w.Edits.Template.At.After(l.w.Created) {
		at = earliest(at, l.w.Edits.Template.At)
	}
	return at
}

// differences compares like with like: admission adds to a pod what its template lacks.
func (l *lineage) differences(old *revision, o report.Options) (fields []report.ChangedField) {
	switch {
	case old == nil:
	case old.template.Spec != nil:
		fields = inspect.Differences(old.template, l.current.template, o)
	case len(old.pods) > 0 && len(l.current.pods) > 0:
		fields = inspect.Differences(l.templateOfPod(old.pods[0]), l.templateOfPod(l.current.pods[0]), o)
	case len(old.pods) > 0:
		fields = slices.DeleteFunc(inspect.Differences(l.templateOfPod(old.pods[0]), kube.Template{Spec: l.current.template.Spec}, o), func(d report.ChangedField) bool {
			return d.How == report.Removed || !slices.Contains([]string{"image", "resources", "containers", "securityContext", "serviceAccountName", "priorityClassName"}, d.Field) && d.How != report.Added
		})
	}
	return slices.DeleteFunc(fields, func(d report.ChangedField) bool { return d.Key == restartedAt })
}

// presentImages is all that can be said of a release when nothing shows the template before it.
func (l *lineage) presentImages(f failure) (fields []report.ChangedField) {
	if len(f.pods) == 0 || f.cause.culprit.Name != "" {
		return nil
	}
	for _, c := range inspect.Containers(&l.w.Template.Spec.PodSpec) {
		if concerns(f.pods[0], c.Name) {
			fields = append(fields, report.ChangedField{Container: c.Name, Field: "image", How: report.Set, To: c.Image})
		}
	}
	return fields
}

// releaseFinding describes the release, if any of its differences bears on the trouble.
func (t *trouble) releaseFinding(l *lineage, old *revision, at time.Time, fields []report.ChangedField, bears func(report.ChangedField) bool) (finding, bool) {
	others := slices.DeleteFunc(slices.Clone(fields), bears)
	bearing := slices.DeleteFunc(fields, func(d report.ChangedField) bool { return !bears(d) })
	if len(bearing) == 0 {
		return finding{}, false
	}
	seen := l.released
	if seen.At.IsZero() || seen.Late {
		seen = kube.Alteration{At: at}
		if l.w != nil && l.w.Edits != nil && l.w.Edits.Template.At.Sub(at).Abs() <= time.Minute {
			seen.Manager = l.w.Edits.Template.Manager
		}
	}
	f := t.note(report.ChangeRelease, "release", l.ref, seen, slices.Concat(bearing, others))
	f.bearing, f.Revision = len(bearing), l.current.name()
	f.release = &release{workload: l.ref, revision: l.current.ref, comparison: "no pod of an earlier revision is left to compare with"}
	if old != nil {
		f.ComparedWith, f.release.usualStart, f.release.comparison = old.name(), l.standing(old).Startup, cmp.Or(l.comparison(old), f.release.comparison)
		if old.reverted {
			f.noun = "rollback"
		}
		// The annotation stays on the workload until somebody changes it.
		if previous := l.earlier[0]; l.current.changeCause != previous.changeCause && previous.template.Spec != nil && !old.reverted {
			f.Cause = report.Excerpt(l.current.changeCause, 200)
		}
	}
	// A checksum of a ConfigMap may be all that differs, and a rollback does not bring the ConfigMap back.
	if slices.ContainsFunc(f.Fields, func(d report.ChangedField) bool { return d.Field != "annotations" }) {
		fix, to := l.rollback(t.o)
		if f.release.fix, f.release.rollsBack = fix, to != nil; to != nil {
			f.RollbackTo = cmp.Or(to.Name, "previous")
			if to.Number > 0 {
				f.RollbackTo = strconv.Itoa(to.Number)
			}
		}
	}
	return f, true
}

// comparison says how the earlier revision is known to work, or is empty.
func (l *lineage) comparison(old *revision) string {
	name := "the earlier revision"
	if old.name() != "" {
		name = "revision " + old.name()
	}
	if steady := l.serving(old).Steady; steady > 0 {
		return fmt.Sprintf("%s still has %s", name, words.Count(steady, "ready pod"))
	}
	if sound(old.lastSeen) {
		return fmt.Sprintf("%s had %s when it was replaced", name, words.Count(old.lastSeen.Steady, "ready pod"))
	}
	return ""
}
