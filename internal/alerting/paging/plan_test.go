package paging

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/signals"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// The timelines in internal/app have the usual lives of a page. These are the states that they seldom reach.

var noon = time.Date(2046, time.March, 5, 12, 0, 0, 0, time.UTC)

func part(signal, severity string, fired time.Duration) *incident.Part {
	return &incident.Part{
		Key: signal, Rule: signal, Signal: signal, Severity: severity, Fired: noon.Add(fired),
		About: []kube.Ref{{Kind: kube.KindDeployment, Namespace: "shop", Name: "web"}},
	}
}

func opened(id string, parts ...*incident.Part) *incident.Incident {
	return &incident.Incident{ID: id, Parts: parts, Opened: noon, Due: noon}
}

func end(in *incident.Incident, after time.Duration, outcome notify.Outcome) {
	in.Resolved = noon.Add(after)
	for _, p := range in.Parts {
		p.Ended, p.Outcome = in.Resolved, outcome
	}
}

// planAt makes one plan, and lists the pages that fire as HOLDER:INCIDENT:SEVERITY.
func planAt(after time.Duration, incidents ...*incident.Incident) (firing []string, p *plan) {
	incident.NewBook().Edit(func(tx *incident.Tx) {
		for _, in := range incidents {
			tx.Incidents[in.ID] = in
		}
		p = &plan{tx: tx, now: noon.Add(after)}
		p.run()
	})
	for _, in := range incidents {
		for _, page := range in.Pages {
			if page.End.IsZero() {
				firing = append(firing, fmt.Sprint(in.ID, ":", page.Labels["incident"], ":", page.Labels["severity"]))
			}
		}
	}
	return firing, p
}

func wantFiring(t *testing.T, after time.Duration, incidents []*incident.Incident, want ...string) {
	t.Helper()
	if got, _ := planAt(after, incidents...); !slices.Equal(got, want) {
		t.Fatalf("after %s, %q fire; want %q", after, got, want)
	}
}

func TestWhatCameFromAlertmanagerPagesOnlyIfWeKnowWorse(t *testing.T) {
	theirs := func(severity string) *incident.Part { return part(signals.Alertmanager, severity, 0) }
	for name, c := range map[string]struct {
		parts []*incident.Part
		want  []string
	}{
		"alone":          {[]*incident.Part{theirs(rules.Critical)}, nil},
		"ours follows":   {[]*incident.Part{theirs(rules.Critical), part(rules.PodCrashing, rules.Critical, time.Second)}, nil},
		"ours is worse":  {[]*incident.Part{theirs(rules.Warning), part(rules.PodCrashing, rules.Critical, time.Second)}, []string{"a:a:critical"}},
		"ours was first": {[]*incident.Part{theirs(rules.Critical), part(rules.PodCrashing, rules.Warning, -time.Second)}, []string{"a:a:warning"}},
	} {
		t.Run(name, func(t *testing.T) {
			wantFiring(t, time.Minute, []*incident.Incident{opened("a", c.parts...)}, c.want...)
		})
	}
}

func TestAProblemThatLongOutlastsItsIncomingAlertPages(t *testing.T) {
	theirs := part(signals.Alertmanager, rules.Critical, 0)
	all := []*incident.Incident{opened("a", theirs, part(rules.PodCrashing, rules.Critical, time.Second))}
	theirs.Ended = noon.Add(time.Minute)
	wantFiring(t, 10*time.Minute, all)
	wantFiring(t, 20*time.Minute, all, "a:a:critical")
}

func TestAnIncomingAlertDoesNotHoldOurPageOpen(t *testing.T) {
	ours := part(rules.PodCrashing, rules.Warning, 0)
	all := []*incident.Incident{opened("a", ours, part(signals.Alertmanager, rules.Critical, time.Second))}
	wantFiring(t, time.Second, all, "a:a:warning")
	all[0].Pages[0].Taken, ours.Ended = noon, noon.Add(time.Minute)
	wantFiring(t, time.Minute, all)
	end(all[0], 2*time.Minute, "")
	wantFiring(t, 2*time.Minute, all)
}

func TestWhatHappenedAndEndedBeforeItWasDuePagesOnce(t *testing.T) {
	evicted, passing := opened("a", part(rules.Eviction, rules.Warning, 0)), opened("b", part(rules.PodCrashing, rules.Warning, 0))
	all := []*incident.Incident{evicted, passing}
	for _, in := range all {
		in.Due = noon.Add(15 * time.Second)
		end(in, 5*time.Second, "")
	}
	wantFiring(t, 10*time.Second, all)
	wantFiring(t, 15*time.Second, all, "a:a:warning")
	evicted.Pages[0].Taken = noon.Add(16 * time.Second)
	wantFiring(t, time.Minute, all, "a:a:warning")
	wantFiring(t, 2*time.Minute, all)
}

func TestAPageThatNobodyTakesIsGivenUpAfterADay(t *testing.T) {
	in := opened("a", part(rules.PodCrashing, rules.Warning, 0))
	planAt(0, in)
	end(in, time.Minute, "")
	planAt(time.Minute, in)
	wantFiring(t, 24*time.Hour, []*incident.Incident{in}, "a:a:warning")
	if firing, p := planAt(24*time.Hour+time.Minute, in); firing != nil || len(p.abandoned) != 1 {
		t.Errorf("%q fire, and %q were given up", firing, p.abandoned)
	}
}

func TestAPageIsInheritedOnceAndItsLabelsAreNotGivenOutAgain(t *testing.T) {
	old, heir := opened("a", part(rules.PodCrashing, rules.Critical, 0)), opened("b", part(rules.PodCrashing, rules.Warning, time.Minute))
	all := []*incident.Incident{old, heir}
	planAt(0, old)
	old.Parts[0].Lapsed = noon.Add(time.Minute)
	wantFiring(t, time.Minute, all, "a:a:critical")
	end(old, 2*time.Minute, notify.Moved)
	unsaved := old.Clone()
	wantFiring(t, 2*time.Minute, all, "b:a:critical")
	wantFiring(t, 2*time.Minute, []*incident.Incident{unsaved, heir}, "b:a:critical")

	old.Parts, old.Resolved = []*incident.Part{part(rules.PodCrashing, rules.Critical, 3*time.Minute)}, time.Time{}
	wantFiring(t, 3*time.Minute, all, "a:a+:critical", "b:a:critical")
}
