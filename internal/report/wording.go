package report

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Verbatim makes a message of Kubernetes fit into a sentence. It stays whole; a renderer shortens what it must.
func Verbatim(message string) string {
	return strings.TrimRight(strings.Join(strings.Fields(message), " "), ".")
}

// Excerpt is Verbatim for a summary or a list, where there is little room.
func Excerpt(message string, limit int) string { return words.ClipMiddle(Verbatim(message), limit) }

// Instant writes a time that stays true however late it is read.
func Instant(t time.Time) string { return t.UTC().Format("Jan 2 15:04:05 UTC") }

// FirstLines keeps limit lines, and counts the rest in one more.
func FirstLines(lines []string, limit int, noun string) []string {
	if len(lines) <= limit+1 {
		return lines
	}
	return append(lines[:limit:limit], fmt.Sprintf("and %d more %ss", len(lines)-limit, noun))
}

// Distinct sorts names and drops repeats.
func Distinct(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// PodAndOwner gives "shop/web-1 (Deployment web)".
func PodAndOwner(pod, owner kube.Ref) string {
	name := pod.Namespace + "/" + pod.Name
	if owner.Kind == kube.KindPod || owner.Name == "" {
		return name
	}
	return fmt.Sprintf("%s (%s %s)", name, owner.Kind, owner.Name)
}

// PodAge gives " for 5m", or nothing if the pod's age is not known.
func PodAge(s *kube.Snapshot, p *kube.Pod) string {
	if p.Created.IsZero() || s.Now.Sub(p.Created) < time.Second {
		return ""
	}
	return " for " + words.Duration(s.Now.Sub(p.Created))
}

// Capitalize starts text, which may not be empty, with a capital.
func Capitalize(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// Sentence makes a sentence of a clause that starts with an ordinary word.
func Sentence(clause string) string {
	if clause == "" {
		return ""
	}
	return strings.ToUpper(clause[:1]) + strings.TrimSuffix(clause[1:], ".") + "."
}

// WithNotes appends each distinct note to text.
func WithNotes(text string, notes []string) string {
	for i, note := range notes {
		if note != "" && !slices.Contains(notes[:i], note) {
			text += " " + note
		}
	}
	return text
}

// AffectedLine names what a report of a scan explains, and is empty for most reports.
func AffectedLine(r Report) string {
	if len(r.Affected) == 0 {
		return ""
	}
	names := make([]string, len(r.Affected))
	for i, subject := range r.Affected {
		names[i] = path.Join(subject.Namespace, subject.Name)
	}
	return "Affected: " + words.List(names, 12)
}
