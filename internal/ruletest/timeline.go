package ruletest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/signals"
	"k8sdiag/rules"
)

// incident is a rule that fires for one group.
type incident struct {
	rule     *rules.Rule
	labels   map[string]string
	severity string
	message  string
	objects  map[string]bool
	// seen is when it last had a signal, and ends when it resolves unless another comes.
	seen, ends time.Duration
}

// timeline plays signals second by second, with the timing that the bot gives them.
type timeline struct {
	rules   *rules.Set
	now     time.Duration
	counter rules.Counter
	firing  map[string]*incident
	benign  map[string]bool
	// errors holds the first run-time error of each rule.
	errors map[string]string
}

func newTimeline(set *rules.Set) *timeline {
	return &timeline{rules: set, firing: map[string]*incident{}, benign: map[string]bool{}, errors: map[string]string{}}
}

func (tl *timeline) step(now time.Duration, all []series) {
	tl.now = now
	for i := range all {
		if all[i].present(now) {
			tl.see(all[i].signal(now))
		}
	}
	maps.DeleteFunc(tl.firing, func(_ string, in *incident) bool { return in.ends <= now })
}

func (s *series) present(now time.Duration) bool {
	switch {
	case now < s.At || s.Until > 0 && now >= s.Until:
		return false
	case s.Every > 0:
		return (now-s.At)%s.Every == 0
	}
	return now == s.At || !rules.IsOccurrence(s.Kind)
}

func (s *series) signal(now time.Duration) rules.Signal {
	f := s.Facts
	if !rules.IsOccurrence(s.Kind) {
		f.Age += now - s.At
	}
	// A node's signals name it twice, and a test should not have to.
	if about := signals.Named(s.Kind).About; about == signals.Node {
		f.Name, f.NodeName, f.ObjectKind = cmp.Or(f.Name, f.NodeName), cmp.Or(f.NodeName, f.Name), cmp.Or(f.ObjectKind, "Node")
	} else if about == signals.Pod {
		f.ObjectKind = cmp.Or(f.ObjectKind, "Pod")
	}
	return rules.Signal{
		Kind: s.Kind, Common: f.Common, Pod: f.PodFacts, Impact: f.ImpactFacts, Controller: f.ControllerFacts, Webhook: f.WebhookFacts,
		Eviction: f.EvictionFacts, Node: f.NodeFacts, Update: f.UpdateFacts, Alert: f.AlertFacts,
	}
}

func (tl *timeline) see(s rules.Signal) {
	decision := tl.rules.Classify(s)
	tl.note(decision.Errors...)
	r := decision.Rule
	if r == nil {
		return
	}
	if r.Verdict == rules.Benign {
		tl.benign[r.ID] = true
		return
	}
	labels, object := r.Labels(s), s.Namespace+"/"+s.Name
	key := fmt.Sprintf("%s %q %q", r.ID, s.Cluster, labels)
	once := rules.IsOccurrence(s.Kind)
	// A condition that holds now has held until the next second.
	fires, ends := r.Due(s), tl.now+time.Second+r.KeepFor
	if once {
		fires = tl.counter.Add(r, key+object, time.Time{}.Add(tl.now))
		ends = tl.now + max(r.KeepFor, r.Window, time.Second)
	}
	in := tl.firing[key]
	if in == nil {
		if !fires {
			return
		}
		in = &incident{rule: r, labels: labels, objects: map[string]bool{}, seen: -1}
		tl.firing[key] = in
	}
	in.ends = ends
	if !fires {
		return
	}
	if in.seen < tl.now {
		if !once {
			clear(in.objects)
			in.severity = ""
		}
		var err error
		in.message, err = r.Render(s)
		tl.note(err)
	}
	if severity := r.SeverityOf(s); rules.SeverityRank(severity) > rules.SeverityRank(in.severity) {
		in.severity = severity
	}
	in.seen, in.objects[object] = tl.now, true
}

func (tl *timeline) note(errs ...error) {
	for _, err := range errs {
		var failure *rules.Error
		if errors.As(err, &failure) && tl.errors[failure.Rule] == "" {
			tl.errors[failure.Rule] = fmt.Sprintf("at %s: %v", tl.now, err)
		}
	}
}

func (tl *timeline) incidents(verdict rules.Verdict) []*incident {
	var list []*incident
	for _, key := range slices.Sorted(maps.Keys(tl.firing)) {
		if tl.firing[key].rule.Verdict == verdict {
			list = append(list, tl.firing[key])
		}
	}
	return list
}
