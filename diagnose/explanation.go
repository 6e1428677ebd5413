package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// explanation is one cause, with all that a report says about it.
type explanation struct {
	Finding
	// brief ends the report's summary.
	brief string
	// also are lesser findings, or the other readings of the evidence.
	also     []Finding
	evidence []string
	fixes    []Fix
}

func explained(code Code, confidence Confidence, brief, format string, args ...any) explanation {
	return explanation{Finding: Finding{Code: code, Confidence: confidence, Message: fmt.Sprintf(format, args...)}, brief: brief}
}

func (e *explanation) say(format string, args ...any) {
	e.Message += " " + fmt.Sprintf(format, args...)
}

func (e *explanation) note(format string, args ...any) {
	// A reason or a message at the end may be empty.
	e.evidence = append(e.evidence, strings.TrimRight(fmt.Sprintf(format, args...), ",: "))
}

func (e *explanation) cite(event *kube.Event) {
	if event == nil {
		return
	}
	times := ""
	if event.Count > 1 {
		times = fmt.Sprintf(" (%d times)", event.Count)
	}
	e.note("event %s%s: %s", event.Reason, times, excerpt(event.Message, 260))
}

func (e *explanation) advise(description string, commands ...string) {
	e.fixes = append(e.fixes, Fix{Description: description, Commands: append([]string{}, commands...)})
}

// report makes the explanation an answer; opening is the summary up to its cause.
func (e *explanation) report(s *kube.Snapshot, about kube.Ref, opening string) Report {
	r := Report{
		Subject:    Subject{Cluster: s.Cluster, Kind: string(about.Kind), Namespace: about.Namespace, Name: about.Name},
		Summary:    opening + ": " + e.brief + ".",
		Findings:   append([]Finding{e.Finding}, e.also...),
		Nodes:      []NodeResult{},
		Fixes:      append([]Fix{}, e.fixes...),
		NotChecked: []string{},
	}
	addLines(&r, "Evidence", e.evidence)
	return r
}

func addLines(r *Report, title string, lines []string) {
	if len(lines) > 0 {
		r.Sections = append(r.Sections, Section{Title: title, Lines: lines})
	}
}

// admitGaps lists those of the kinds that the snapshot lacks or holds stale.
func admitGaps(r *Report, s *kube.Snapshot, kinds ...kube.Kind) {
	for _, kind := range kinds {
		if gap := s.Gap(kind); gap != "" {
			r.NotChecked = append(r.NotChecked, gap)
		}
	}
}

// excerpt makes a message of Kubernetes part of a line of ours.
func excerpt(message string, limit int) string {
	return words.Clip(strings.TrimRight(strings.Join(strings.Fields(message), " "), "."), limit)
}

// instant writes a time that stays true however late it is read.
func instant(t time.Time) string { return t.UTC().Format("Jan 2 15:04:05 UTC") }

func laterOf(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// firstLines keeps limit lines, and counts the rest in one more.
func firstLines(lines []string, limit int, noun string) []string {
	if len(lines) <= limit+1 {
		return lines
	}
	return append(lines[:limit:limit], fmt.Sprintf("and %d more %ss", len(lines)-limit, noun))
}

func distinctNames(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func mentionsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// newestEvent returns the matching event that happened last, or nil.
func newestEvent(events []*kube.Event, match func(*kube.Event) bool) *kube.Event {
	var newest *kube.Event
	for _, e := range events {
		if match(e) && (newest == nil || !e.Last.Before(newest.Last)) {
			newest = e
		}
	}
	return newest
}

func reasonIs(reasons ...string) func(*kube.Event) bool {
	return func(e *kube.Event) bool { return slices.Contains(reasons, e.Reason) }
}

// eventsOfObject leaves out the events of earlier objects of the same name.
func eventsOfObject(s *kube.Snapshot, ref kube.Ref, uid string) []*kube.Event {
	return slices.DeleteFunc(slices.Clone(s.Events(ref)), func(e *kube.Event) bool {
		return e.AboutUID != "" && uid != "" && e.AboutUID != uid
	})
}

func eventsOfNode(s *kube.Snapshot, name string) []*kube.Event {
	return s.Events(kube.Ref{Kind: kube.KindNode, Name: name})
}

// podAndOwner gives "shop/web-1 (Deployment web)".
func podAndOwner(pod, owner kube.Ref) string {
	name := pod.Namespace + "/" + pod.Name
	if owner.Kind == kube.KindPod || owner.Name == "" {
		return name
	}
	return fmt.Sprintf("%s (%s %s)", name, owner.Kind, owner.Name)
}

func controllerOf(m kube.Meta) kube.Ref {
	if m.Owner == nil {
		return kube.Ref{}
	}
	return kube.Ref{Kind: m.Owner.Kind, Namespace: m.Namespace, Name: m.Owner.Name}
}

// kubectlTarget gives "deployment/web".
func kubectlTarget(ref kube.Ref) string { return strings.ToLower(string(ref.Kind)) + "/" + ref.Name }
