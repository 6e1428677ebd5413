package writes

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/cluster/model"
)

const (
	maxGroups, maxGroupPaths, maxSample, maxTimeline = 24, 10, 4, 12
	// runGap is the longest pause within a run of writes.
	runGap = 10 * time.Minute
	// OtherWriters names the group of the writers past an object's first few.
	OtherWriters = "(other writers)"
)

// Activity sums up the writes to one object. Its size is bounded and its counts are exact.
type Activity struct {
	Object model.Ref
	// Merged tells that this stands for many objects of the kind, which did not fit in memory singly.
	Merged bool
	// Groups are in the order of their first writes.
	Groups []WriteGroup
	// Timeline holds the latest changes of pressure, taints and cordons, and the deletion.
	Timeline []Write
	// Failed and DryRuns count the requests that stored nothing, and are in no group.
	Failed, DryRuns int
	// AtMetadata and AtRequest count the writes that were audited at those levels.
	AtMetadata, AtRequest int
	// Gaps are what the audit events of the writes lacked.
	Gaps AuditGaps
	// Audited tells that audit events for the object's kind were coming in.
	Audited bool
	// Since is when observation began, and Deleted when the object went, if it is gone.
	Since, Deleted time.Time
	// Managers are the object's managedFields entries, if a watch or a dump showed them.
	Managers []FieldManager
	// Node is the last state that the writes show of a Node, or nil.
	Node      *model.Node
	Readiness Readiness
	// Version is the control plane's or, failing that, the kubelet's, where the writes tell it.
	Version model.Version
}

// Readiness is what the writes tell of a node's Ready condition.
type Readiness struct {
	// Status is the last that was seen, or empty.
	Status string
	// Joining tells that the node has not been ready since it registered.
	Joining bool
	// Transitions are the latest ones.
	Transitions []Transition
	// Outages counts all losses of readiness, Silent those to Unknown, and Flaps the most within one FlapWindow.
	Outages, Silent, Flaps int
	// Inferred tells that a transition was concluded from who wrote, the content being unknown.
	Inferred bool
}

// FieldManager is one entry of managedFields.
type FieldManager struct {
	Name, Subresource string
	// Last is the entry's time, which not every write moves.
	Last time.Time
}

// WriteGroup counts one writer's writes of one class to one object.
type WriteGroup struct {
	Writer            Writer
	Manager, Rival    string
	Verb, Subresource string
	Class             WriteClass
	// Count is the number of writes, Run the most in a row without a long pause.
	Count, Run int
	// Inferred and GenerationMoved count the writes of which that is true.
	Inferred, GenerationMoved int
	First, Last               time.Time
	// Paths are the first few that changed, and Sample some changes of the last write.
	Paths  []PathCount
	Sample []Change
	run    int
}

// PathCount is how many writes changed a field.
type PathCount struct {
	Path  string
	Count int
}

// Interval is the mean time between the writes, or zero for a single one.
func (g WriteGroup) Interval() time.Duration {
	return g.Last.Sub(g.First) / time.Duration(max(g.Count-1, 1))
}

// Writes counts the successful writes.
func (a *Activity) Writes() int {
	total := 0
	for _, g := range a.Groups {
		total += g.Count
	}
	return total
}

// Add counts a write. Writes are expected in the order of their times.
func (a *Activity) Add(w Write) {
	one := WriteGroup{
		Writer: w.Writer, Manager: w.Manager, Rival: w.Rival, Verb: w.Verb, Subresource: w.Subresource, Class: w.Class,
		Count: 1, Run: 1, First: w.At, Last: w.At,
	}
	if w.Inferred {
		one.Inferred = 1
	}
	if w.GenerationMoved {
		one.GenerationMoved = 1
	}
	g := a.merge(one)
	for _, c := range w.Changes {
		// In a transition the conditions' times and messages only follow their status.
		if w.Class != WriteReady && w.Class != WritePressure || strings.HasSuffix(c.Path, "].status") {
			g.countPath(PathCount{c.Path, 1})
		}
	}
	if !w.Class.plentiful() {
		g.Sample = append(g.Sample[:0], w.Changes[:min(len(w.Changes), maxSample)]...)
	}
	switch w.Verb {
	case "delete":
		a.Deleted = w.At
	case "create":
		a.Deleted = time.Time{}
	}
	// The node controller's taints follow from transitions that the timeline shows already.
	echo := w.Class == WriteTaint && !slices.ContainsFunc(w.Changes, func(c Change) bool {
		return !strings.HasPrefix(c.Path, "spec.taints[node.kubernetes.io/")
	})
	if w.Class == WritePressure || w.Class == WriteCordon || w.Class == WriteDeletion || w.Class == WriteTaint && !echo {
		w.Changes = slices.DeleteFunc(slices.Clone(w.Changes), func(c Change) bool {
			return strings.HasPrefix(c.Path, "status.") && !strings.HasSuffix(c.Path, "].status")
		})
		w.Changes = slices.Clone(w.Changes[:min(len(w.Changes), maxSample)])
		a.Timeline = append(a.Timeline[max(0, len(a.Timeline)-maxTimeline+1):], w)
	}
}

// Merge adds the counts of one object to those of many.
func Merge(all, a *Activity) {
	for _, g := range a.Groups {
		g.Sample = nil
		all.merge(g)
	}
	all.Failed, all.DryRuns = all.Failed+a.Failed, all.DryRuns+a.DryRuns
	all.AtMetadata, all.AtRequest = all.AtMetadata+a.AtMetadata, all.AtRequest+a.AtRequest
	all.Gaps.Add(a.Gaps)
}

// merge adds the counts of a group to its like, and returns that.
func (a *Activity) merge(from WriteGroup) *WriteGroup {
	find := func() int {
		for i := range a.Groups {
			if g := &a.Groups[i]; g.Class == from.Class && g.Writer.Name == from.Writer.Name && g.Verb == from.Verb && g.Subresource == from.Subresource {
				return i
			}
		}
		return -1
	}
	i := find()
	if i < 0 && len(a.Groups) >= maxGroups {
		from.Writer, from.Manager, from.Subresource = Writer{Name: OtherWriters, Evidence: from.Writer.Evidence}, "", ""
		i = find()
	}
	if i < 0 {
		from.run, from.Paths = from.Run, slices.Clone(from.Paths)
		a.Groups = append(a.Groups, from)
		return &a.Groups[len(a.Groups)-1]
	}
	g := &a.Groups[i]
	if from.First.Sub(g.Last) > runGap {
		g.run = 0
	}
	g.run += from.Run
	g.Run = max(g.Run, g.run)
	g.Count, g.Inferred, g.GenerationMoved = g.Count+from.Count, g.Inferred+from.Inferred, g.GenerationMoved+from.GenerationMoved
	g.Rival = cmp.Or(from.Rival, g.Rival)
	if from.First.Before(g.First) {
		g.First = from.First
	}
	if from.Last.After(g.Last) {
		g.Last = from.Last
	}
	for _, p := range from.Paths {
		g.countPath(p)
	}
	return g
}

func (g *WriteGroup) countPath(p PathCount) {
	for i := range g.Paths {
		if g.Paths[i].Path == p.Path {
			g.Paths[i].Count += p.Count
			return
		}
	}
	if len(g.Paths) < maxGroupPaths {
		g.Paths = append(g.Paths, p)
	}
}
