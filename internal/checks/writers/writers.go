// Package writers puts writes and their writers into words, and hides what a reader may not see.
package writers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/access"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	groupsShown     = 8
	serviceAccounts = "system:serviceaccount:"
)

// ClassNames say what a write of each class did, to follow a count.
var ClassNames = map[kube.WriteClass]string{
	kube.WriteHeartbeat: "heartbeat", kube.WriteRegistration: "registration", kube.WritePodCIDR: "PodCIDR assignment",
	kube.WriteReady: "Ready transition", kube.WritePressure: "pressure transition", kube.WriteTaint: "taint change",
	kube.WriteCordon: "cordon or uncordon", kube.WriteCloud: "cloud addresses, labels or routes", kube.WriteImages: "image list",
	kube.WriteVolumes: "attached volumes", kube.WriteReorder: "reordering", kube.WriteTimestampChurn: "timestamp only",
	kube.WriteNoOp: "no-op", kube.WriteFight: "undoing another writer", kube.WriteDeletion: "deletion",
	kube.WriteOther: "change", kube.WriteOpaque: "content unknown", kube.WriteEarlyHeartbeat: "early heartbeat",
}

// ServiceAccount takes a service account's user name apart.
func ServiceAccount(user string) (namespace, name string, ok bool) {
	if rest, isAccount := strings.CutPrefix(user, serviceAccounts); isAccount {
		return strings.Cut(rest, ":")
	}
	return "", "", false
}

// User hides a service account of a namespace that the reader may not see.
func User(o report.Options, name string) string {
	namespace, _, isAccount := ServiceAccount(name)
	switch controller := (kube.Writer{Name: name}).Controller(); {
	case name == "":
		return "an unknown writer"
	case !isAccount || o.Sees(namespace):
		return name
	case namespace == "kube-system" && controller == "node-controller":
		return controller
	}
	return access.HiddenUser
}

// Name names a writer, with the controller behind it and whoever impersonated it.
func Name(o report.Options, w kube.Writer) string {
	name := User(o, w.Name)
	if controller := w.Controller(); controller != "" && w.Name == "system:kube-controller-manager" {
		name += " (" + controller + ")"
	}
	if w.Via != "" {
		name += " (impersonated by " + User(o, w.Via) + ")"
	}
	return name
}

// Culprit names a writer as the culprit, unless it is unknown or the reader may not see it.
func Culprit(o report.Options, name string) report.Culprit {
	if namespace, _, _ := ServiceAccount(name); name == "" || !o.Sees(namespace) {
		return report.Culprit{}
	}
	return report.Culprit{Kind: report.KindWriter, Name: name}
}

// Source says how a writer's name is known.
func Source(w kube.Writer) string {
	switch w.Evidence {
	case kube.ByAudit:
		return "proof: audit"
	case kube.ByManagedFields:
		return "hint: managedFields"
	}
	return "no audit event or managedFields entry"
}

// PartOfKubernetes reports a kubelet or a component of the control plane.
func PartOfKubernetes(w kube.Writer) bool {
	program, _, _ := strings.Cut(cmp.Or(w.UserAgent, w.Name), "/")
	return w.Kubelet() || slices.Contains([]string{"kube-controller-manager", "kube-scheduler", "kube-apiserver"}, program)
}

// change writes one changed field. A confined reader gets no values, which may name anything.
func change(o report.Options, c kube.Change) string {
	shown := o.Visible == nil && !o.HideValues || strings.HasSuffix(c.Path, "].status")
	before, after := words.Clip(c.Old, 40), words.Clip(c.New, 40)
	switch {
	case c.Old == "" && c.New == "":
		return c.Path
	case c.New == "":
		return c.Path + " removed"
	case c.Old == "" && (!shown || c.New == "(set)"):
		return c.Path + " added"
	case !shown:
		return c.Path + " changed"
	case c.Old == "":
		return c.Path + " = " + after
	}
	return c.Path + ": " + before + " → " + after
}

// Changes writes the first changed fields, and counts the rest.
func Changes(o report.Options, changes []kube.Change) string {
	var texts []string
	for _, c := range changes {
		texts = append(texts, change(o, c))
	}
	return words.List(texts, 2)
}

// Rate gives "8 writes in 14s, one every 2s".
func Rate(g kube.WriteGroup) string {
	count, span, every := words.Count(g.Count, "write"), g.Last.Sub(g.First), g.Interval()
	switch {
	case g.Count < 3:
		return count
	case span < time.Second:
		return count + " within a second"
	case every < 950*time.Millisecond:
		return fmt.Sprintf("%s in %s, %.1f a second", count, words.Duration(span.Round(time.Second)), float64(time.Second)/float64(max(every, 1)))
	}
	return fmt.Sprintf("%s in %s, one every %s", count, words.Duration(span.Round(time.Second)), words.Duration(every.Round(time.Second)))
}

// ChangedPaths lists a group's fields, those changed most often first.
func ChangedPaths(g kube.WriteGroup) []string {
	counts := slices.Clone(g.Paths)
	slices.SortStableFunc(counts, func(a, b kube.PathCount) int { return b.Count - a.Count })
	var paths []string
	for _, p := range counts {
		// Every condition's heartbeat moves together.
		if strings.HasSuffix(p.Path, "].lastHeartbeatTime") {
			p.Path = "status.conditions[*].lastHeartbeatTime"
		}
		// An address comes and goes with all its fields.
		if strings.HasPrefix(p.Path, "status.addresses[") {
			p.Path = "status.addresses"
		}
		if p.Path == "status.conditions[Ready].status" {
			paths = slices.Insert(paths, 0, p.Path)
		} else if !slices.Contains(paths, p.Path) {
			paths = append(paths, p.Path)
		}
	}
	return paths
}

func groupLine(o report.Options, g kube.WriteGroup) string {
	class := ClassNames[g.Class]
	switch {
	case g.Verb == "create":
		class = "creation"
	case g.Inferred == g.Count && g.Class != kube.WriteOpaque:
		class += " (inferred)"
	}
	line := fmt.Sprintf("%s [%s]: %s, %s", Name(o, g.Writer), Source(g.Writer), class, Rate(g))
	if paths := ChangedPaths(g); len(paths) > 0 {
		line += ": " + words.List(paths, 2)
	}
	if g.GenerationMoved > 0 {
		line += "; generation moved " + words.Count(g.GenerationMoved, "time")
	}
	return line
}

// BusiestGroups orders an object's groups. The write that first set a
// timestamp has no earlier value to show churn by, so it joins those that follow.
func BusiestGroups(a *kube.Activity) []kube.WriteGroup {
	groups := slices.Clone(a.Groups)
	for i := len(groups) - 1; i >= 0; i-- {
		first := groups[i]
		if first.Count > 1 || first.Verb != "update" || len(first.Paths) != 1 || first.Class != kube.WriteOther && first.Class != kube.WriteRegistration {
			continue
		}
		for k := range groups {
			g := &groups[k]
			if g.Class == kube.WriteTimestampChurn && g.Writer.Name == first.Writer.Name && slices.Contains(ChangedPaths(*g), first.Paths[0].Path) &&
				g.Count > 1 && g.First.After(first.First) && g.First.Sub(first.First) <= 2*g.Interval()+time.Second {
				g.Count, g.Run, g.First, g.GenerationMoved = g.Count+1, g.Run+1, first.First, g.GenerationMoved+first.GenerationMoved
				groups = slices.Delete(groups, i, i+1)
				break
			}
		}
	}
	slices.SortStableFunc(groups, func(a, b kube.WriteGroup) int { return b.Count - a.Count })
	return groups
}

// Lines say who wrote what, the busiest first, and what was tried without effect.
func Lines(o report.Options, a *kube.Activity) []string {
	var lines, registrars []string
	setUp := 0
	for _, g := range BusiestGroups(a) {
		if g.Class == kube.WriteRegistration && a.Object.Kind == kube.KindNode {
			setUp, registrars = setUp+g.Count, append(registrars, Name(o, g.Writer))
		} else {
			lines = append(lines, groupLine(o, g))
		}
	}
	if lines = report.FirstLines(lines, groupsShown, "group"); setUp > 0 {
		lines = append(lines, fmt.Sprintf("registration, %s: %s", words.Count(setUp, "write"), words.List(report.Distinct(registrars), 4)))
	}
	if a.Failed > 0 {
		lines = append(lines, "not counted: "+words.Count(a.Failed, "failed request")+", such as a 409 before a retry")
	}
	if a.DryRuns > 0 {
		lines = append(lines, "not counted: "+words.Count(a.DryRuns, "dry run"))
	}
	return lines
}

// ManagerLines are all that one look at an object shows of its writers.
func ManagerLines(a *kube.Activity) []string {
	managers := slices.Clone(a.Managers)
	slices.SortStableFunc(managers, func(a, b kube.FieldManager) int { return b.Last.Compare(a.Last) })
	var lines []string
	for _, m := range managers {
		line := m.Name
		if m.Subresource != "" {
			line += " (" + m.Subresource + ")"
		}
		if !m.Last.IsZero() {
			line += ", last at " + report.Instant(m.Last)
		}
		lines = append(lines, line)
	}
	return report.FirstLines(lines, groupsShown, "manager")
}
