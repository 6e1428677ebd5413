package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	writeGroupsShown = 8
	serviceAccounts  = "system:serviceaccount:"
)

// writeClassNames say what a write of each class did, to follow a count.
var writeClassNames = map[kube.WriteClass]string{
	kube.WriteHeartbeat: "heartbeat", kube.WriteRegistration: "registration", kube.WritePodCIDR: "PodCIDR assignment",
	kube.WriteReady: "Ready transition", kube.WritePressure: "pressure transition", kube.WriteTaint: "taint change",
	kube.WriteCordon: "cordon or uncordon", kube.WriteCloud: "cloud addresses, labels or routes", kube.WriteImages: "image list",
	kube.WriteVolumes: "attached volumes", kube.WriteReorder: "reordering", kube.WriteTimestampChurn: "timestamp only",
	kube.WriteNoOp: "no-op", kube.WriteFight: "undoing another writer", kube.WriteDeletion: "deletion",
	kube.WriteOther: "change", kube.WriteOpaque: "content unknown",
}

// accountOf takes a service account's user name apart.
func accountOf(user string) (namespace, name string, ok bool) {
	if rest, isAccount := strings.CutPrefix(user, serviceAccounts); isAccount {
		return strings.Cut(rest, ":")
	}
	return "", "", false
}

// user hides a service account of a namespace that the reader may not see.
func userText(o Options, name string) string {
	namespace, _, isAccount := accountOf(name)
	switch controller := (kube.Writer{Name: name}).Controller(); {
	case name == "":
		return "an unknown writer"
	case !isAccount || o.Sees(namespace):
		return name
	case namespace == "kube-system" && controller == "node-controller":
		return controller
	}
	return "a service account of another namespace"
}

func writerText(o Options, w kube.Writer) string {
	name := userText(o, w.Name)
	if controller := w.Controller(); controller != "" && w.Name == "system:kube-controller-manager" {
		name += " (" + controller + ")"
	}
	if w.Via != "" {
		name += " (impersonated by " + userText(o, w.Via) + ")"
	}
	return name
}

// writerSource says how a writer's name is known.
func writerSource(w kube.Writer) string {
	switch w.Evidence {
	case kube.ByAudit:
		return "proof: audit"
	case kube.ByManagedFields:
		return "hint: managedFields"
	}
	return "no audit event or managedFields entry"
}

// partOfKubernetes tells the writers that no user's code is behind.
func partOfKubernetes(w kube.Writer) bool {
	program, _, _ := strings.Cut(cmp.Or(w.UserAgent, w.Name), "/")
	return w.Kubelet() || slices.Contains([]string{"kube-controller-manager", "kube-scheduler", "kube-apiserver"}, program)
}

// change writes one changed field. A confined reader gets no values, which may name anything.
func changeText(o Options, c kube.Change) string {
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

func changesText(o Options, changes []kube.Change) string {
	var texts []string
	for _, c := range changes {
		texts = append(texts, changeText(o, c))
	}
	return words.List(texts, 2)
}

// writeRate gives "8 writes in 14s, one every 2s".
func writeRate(g kube.WriteGroup) string {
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

// changedPaths lists a group's fields, those changed most often first.
func changedPaths(g kube.WriteGroup) []string {
	counts := slices.Clone(g.Paths)
	slices.SortStableFunc(counts, func(a, b kube.PathCount) int { return b.Count - a.Count })
	var paths []string
	for _, p := range counts {
		// Every condition's heartbeat moves together.
		if strings.HasSuffix(p.Path, "].lastHeartbeatTime") {
			p.Path = "status.conditions[*].lastHeartbeatTime"
		}
		if p.Path == "status.conditions[Ready].status" {
			paths = slices.Insert(paths, 0, p.Path)
		} else if !slices.Contains(paths, p.Path) {
			paths = append(paths, p.Path)
		}
	}
	return paths
}

func writeGroupLine(o Options, g kube.WriteGroup) string {
	class := writeClassNames[g.Class]
	switch {
	case g.Verb == "create":
		class = "creation"
	case g.Inferred == g.Count && g.Class != kube.WriteOpaque:
		class += " (inferred)"
	}
	line := fmt.Sprintf("%s [%s]: %s, %s", writerText(o, g.Writer), writerSource(g.Writer), class, writeRate(g))
	if paths := changedPaths(g); len(paths) > 0 {
		line += ": " + words.List(paths, 2)
	}
	if g.GenerationMoved > 0 {
		line += "; generation moved " + words.Count(g.GenerationMoved, "time")
	}
	return line
}

// busiestGroups orders an object's groups. The write that first set a
// timestamp has no earlier value to show churn by, so it joins those that follow.
func busiestGroups(a *kube.Activity) []kube.WriteGroup {
	groups := slices.Clone(a.Groups)
	for i := len(groups) - 1; i >= 0; i-- {
		first := groups[i]
		if first.Count > 1 || first.Verb != "update" || len(first.Paths) != 1 || first.Class != kube.WriteOther && first.Class != kube.WriteRegistration {
			continue
		}
		for k := range groups {
			g := &groups[k]
			if g.Class == kube.WriteTimestampChurn && g.Writer.Name == first.Writer.Name && slices.Contains(changedPaths(*g), first.Paths[0].Path) &&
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

// writerLines tell who wrote what, the busiest first, and what was tried without effect.
func writerLines(o Options, a *kube.Activity) []string {
	var lines, founders []string
	setUp := 0
	for _, g := range busiestGroups(a) {
		if g.Class == kube.WriteRegistration && a.Object.Kind == kube.KindNode {
			setUp, founders = setUp+g.Count, append(founders, writerText(o, g.Writer))
		} else {
			lines = append(lines, writeGroupLine(o, g))
		}
	}
	if lines = firstLines(lines, writeGroupsShown, "group"); setUp > 0 {
		lines = append(lines, fmt.Sprintf("registration, %s: %s", words.Count(setUp, "write"), words.List(distinctNames(founders), 4)))
	}
	if a.Failed > 0 {
		lines = append(lines, "not counted: "+words.Count(a.Failed, "failed request")+", such as a 409 before a retry")
	}
	if a.DryRuns > 0 {
		lines = append(lines, "not counted: "+words.Count(a.DryRuns, "dry run"))
	}
	return lines
}

// managerLines are all that one look at an object tells of its writers.
func managerLines(a *kube.Activity) []string {
	managers := slices.Clone(a.Managers)
	slices.SortStableFunc(managers, func(a, b kube.FieldManager) int { return b.Last.Compare(a.Last) })
	var lines []string
	for _, m := range managers {
		line := m.Name
		if m.Subresource != "" {
			line += " (" + m.Subresource + ")"
		}
		if !m.Last.IsZero() {
			line += ", last at " + instant(m.Last)
		}
		lines = append(lines, line)
	}
	return firstLines(lines, writeGroupsShown, "manager")
}
