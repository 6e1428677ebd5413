package writes

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"k8sdiag/internal/cluster/model"
)

// audited classifies events of one node, which come a minute apart.
func audited(events ...AuditEvent) ([]Write, Activity) {
	tracker := Tracker{Ref: nodeRef}
	var writes []Write
	var a Activity
	for i, e := range events {
		e.Object, e.At, e.Code = nodeRef, noon.Add(time.Duration(i)*time.Minute), 200
		writes = append(writes, tracker.Audited(&e))
		a.Add(writes[i])
	}
	tracker.Describe(&a, &model.Compactor{})
	return writes, a
}

func stored(by Writer, version int, object string) AuditEvent {
	return AuditEvent{Verb: "update", Writer: by, Response: ObjectForm{JSON: object, Version: strconv.Itoa(version)}}
}

func TestAFightTakesTwoWritersAndTwoReversals(t *testing.T) {
	const on, off = `{"metadata":{"labels":{"a":"on"}}}`, `{"metadata":{"labels":{"a":"off"}}}`
	writes, _ := audited(stored(bob, 1, off), stored(alice, 2, on), stored(bob, 3, off), stored(alice, 4, on))
	if got := classes(writes[1:]); !slices.Equal(got, []WriteClass{WriteOther, WriteOther, WriteFight}) || writes[3].Rival != "bob" {
		t.Errorf("two writers: got %v, against %q", got, writes[3].Rival)
	}
	writes, _ = audited(stored(bob, 1, off), stored(bob, 2, on), stored(bob, 3, off), stored(bob, 4, on))
	if got := classes(writes); slices.Contains(got, WriteFight) {
		t.Errorf("one writer: got %v", got)
	}
}

func TestWithoutAuditACordonThatComesAndGoesIsNoFight(t *testing.T) {
	for field, want := range map[string]WriteClass{"spec: {unschedulable: true}": WriteCordon, "spec: {taints: [{key: node.kubernetes.io/unreachable}]}": WriteTaint, "spec: {taints: [{key: team}]}": WriteFight} {
		w := newWatched(t)
		w.node("list", "")
		for _, state := range []string{field, "", field} {
			w.node("update", state)
		}
		if got := w.Writes(nodeRef)[2].Class; got != want {
			t.Errorf("%s: got %s, want %s", field, got, want)
		}
	}
}

func TestAtLevelMetadataTheSenderTellsTheClass(t *testing.T) {
	beat := AuditEvent{Verb: "patch", Subresource: "status", Writer: kubelet}
	writes, a := audited(
		beat, AuditEvent{Verb: "update", Subresource: "status", Writer: nodeController}, AuditEvent{Verb: "patch", Writer: nodeController}, beat,
		AuditEvent{Verb: "patch", Writer: Writer{Name: "system:serviceaccount:kube-system:attachdetach-controller"}},
		AuditEvent{Verb: "update", Writer: alice, Precondition: "7"}, AuditEvent{Verb: "update", Writer: alice, Precondition: "7"},
	)
	if got, want := classes(writes), []WriteClass{WriteHeartbeat, WriteReady, WriteTaint, WriteReady, WriteVolumes, WriteOpaque, WriteNoOp}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if r := a.Readiness; r.Outages != 1 || !r.Inferred || r.Status != "True" || a.Version.Raw != "v1.34.3" {
		t.Errorf("got %+v at %+v", r, a.Version)
	}
}

func TestAtLevelRequestPatchesAreAppliedInTurn(t *testing.T) {
	patch := func(text string) AuditEvent { return AuditEvent{Verb: "patch", Request: text} }
	writes, a := audited(
		AuditEvent{Verb: "update", Request: `{"metadata":{"labels":{"a":"x"}},"status":{"conditions":[{"type":"Ready","status":"True"},{"type":"Old","status":"True"}]}}`},
		patch(`{"metadata":{"labels":{"a":"x"}}}`),
		patch(`{"metadata":{"labels":{"a":null}}}`),
		patch(`{"status":{"$setElementOrder/conditions":[],"conditions":[{"type":"Ready","status":"False"},{"type":"Old","$patch":"delete"}]}}`),
		patch(`{"spec":{"taints":[{"$patch":"replace"},{"key":"k","effect":"NoSchedule","value":"v"}]}}`),
	)
	const want = `opaque
no-op
other: metadata.labels[a] x>
ready-transition: status.conditions[Ready].status True>False: status.conditions[Old].type Old>: status.conditions[Old].status True>
taint: spec.taints[k:NoSchedule] >v`
	if got := describe(writes...); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	if a.Node == nil || a.Node.Ready() || len(a.Node.Taints) != 1 {
		t.Errorf("the node ends as %+v", a.Node)
	}
}

func TestAWriterIsNotBlamedForWhatItCannotHaveChanged(t *testing.T) {
	label := stored(alice, 9, `{"metadata":{"labels":{"a":"x"}},"spec":{"unschedulable":true}}`)
	label.Verb, label.Request = "patch", `{"metadata":{"labels":{"a":"x"}}}`
	first := label
	first.Response = ObjectForm{JSON: "{}", Version: "1"}
	writes, _ := audited(first, label, label)
	if got, want := describe(writes...), "other by alice: metadata.labels[a] >x\nother by alice: metadata.labels[a] >x\nno-op by alice"; got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestAJSONPatchAsAMergePatch(t *testing.T) {
	for operations, want := range map[string]string{
		`[{"op":"test","path":"/a"},{"op":"add","path":"/m/a~1b","value":1},{"op":"remove","path":"/m/c"}]`: `{"m":{"a/b":1,"c":null}}`,
		`[{"op":"remove","path":"/spec/taints/0"}]`:                                                         "",
		`[{"op":"move","from":"/a","path":"/b"}]`:                                                           "",
	} {
		if got := AsMergePatch(operations); got != want {
			t.Errorf("%s: got %s, want %s", operations, got, want)
		}
	}
}

func TestAnActivityIsBoundedAndItsCountsAreExact(t *testing.T) {
	var a, all Activity
	for i := range 100 {
		a.Add(Write{At: noon.Add(time.Duration(i) * time.Minute), Class: WriteCordon, Writer: Writer{Name: fmt.Sprint("user-", i)}, Changes: []Change{{Path: strconv.Itoa(i)}}})
	}
	rest := a.Groups[len(a.Groups)-1]
	if a.Writes() != 100 || len(a.Groups) != maxGroups+1 || rest.Writer.Name != OtherWriters || len(rest.Paths) != maxGroupPaths || len(a.Timeline) != maxTimeline {
		t.Errorf("%d writes in %d groups, of which the last is %+v", a.Writes(), len(a.Groups), rest)
	}
	a.Failed = 1
	Merge(&all, &a)
	Merge(&all, &a)
	if all.Writes() != 200 || all.Failed != 2 {
		t.Errorf("twice that is %d writes and %d failures", all.Writes(), all.Failed)
	}
}
