package model

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Held is what keeps an object that is being deleted.
type Held struct {
	// Finalizers has those of a namespace's spec too.
	Finalizers []Finalizer
	// Conditions are a namespace's, which say what is left in it.
	Conditions Conditions
}

// Finalizer is one finalizer. Manager is the field manager that added it: a hint, and often empty.
type Finalizer struct {
	Name, Manager string
}

// Edits says who last wrote the parts of a workload's spec, as managedFields have it.
type Edits struct {
	Replicas, Template Edit
	// ByHand has, one after another, the fieldsV1 of the managers that changed the spec without applying a manifest. They hold names and no values.
	ByHand string `json:",omitempty"`
	// ServerSide tells that manifests are applied server-side, so that what was set by hand is sure to stay.
	// A client removes what its last manifest had, whoever owns that now.
	ServerSide bool `json:",omitempty"`
}

// Edit is zero if nobody owns the field. At is that manager's latest change of any field, and is zero for the scale subresource.
type Edit struct {
	Manager string
	At      time.Time
}

func (c *Compactor) held(m *metav1.ObjectMeta) *Held {
	if m.DeletionTimestamp == nil {
		return nil
	}
	held := &Held{}
	for _, name := range m.Finalizers {
		// A set's member is the key v:"NAME", whose own quotes are escaped.
		edit := c.lastEdit(m, func(fields []byte) bool {
			return bytes.Contains(fields, []byte(strconv.Quote("v:"+strconv.Quote(name))))
		})
		held.Finalizers = append(held.Finalizers, Finalizer{c.text(name), edit.Manager})
	}
	return held
}

func (c *Compactor) addNamespaceHolds(held *Held, ns *corev1.Namespace) {
	for _, name := range ns.Spec.Finalizers {
		held.Finalizers = append(held.Finalizers, Finalizer{Name: string(name)})
	}
	for _, from := range ns.Status.Conditions {
		held.Conditions = append(held.Conditions, c.condition(string(from.Type), from.Status, from.Reason, from.Message, from.LastTransitionTime))
	}
}

func (c *Compactor) edits(m *metav1.ObjectMeta) *Edits {
	edits := Edits{Replicas: c.lastEdit(m, ownsReplicas), Template: c.lastEdit(m, ownsTemplate)}
	var byServer, byClient bool
	for _, entry := range m.ManagedFields {
		if entry.FieldsV1 == nil {
			continue
		}
		switch fields := entry.FieldsV1.GetRawBytes(); {
		case entry.Operation == metav1.ManagedFieldsOperationApply:
			byServer = byServer || ownsSelector(fields)
		case isHelm(entry) || ownsSelector(fields) || bytes.Contains(fields, []byte(corev1.LastAppliedConfigAnnotation)):
			byClient = true
		case ownsTemplate(fields) || ownsPace(fields):
			edits.ByHand = c.text(edits.ByHand + string(fields))
		}
	}
	if edits.ServerSide = byServer && !byClient; edits == (Edits{}) {
		return nil
	}
	return &edits
}

var (
	ownsReplicas, ownsTemplate, ownsSelector = ownsInSpec("replicas"), ownsInSpec("template"), ownsInSpec("selector")
	ownsPace                                 = ownsInSpec("strategy", "updateStrategy")
)

func ownsInSpec(names ...string) func(fields []byte) bool {
	return func(fields []byte) bool {
		// Keys are sorted, and the status has replicas too.
		fields, _, _ = bytes.Cut(fields, []byte(`"f:status"`))
		return slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(fields, []byte(`"f:`+name+`"`)) })
	}
}

func isHelm(entry metav1.ManagedFieldsEntry) bool {
	return strings.Contains(strings.ToLower(entry.Manager), "helm")
}

var replicasInJSON = regexp.MustCompile(`"replicas":\d`)

// replicasApplied goes by kubectl's copy of the last manifest. Helm keeps its own in a Secret, so there only the field's manager tells.
func replicasApplied(m *metav1.ObjectMeta) bool {
	if last := m.Annotations[corev1.LastAppliedConfigAnnotation]; last != "" && !slices.ContainsFunc(m.ManagedFields, isHelm) {
		return replicasInJSON.MatchString(last)
	}
	return slices.ContainsFunc(m.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return (isHelm(entry) || entry.Operation == metav1.ManagedFieldsOperationApply) && entry.FieldsV1 != nil && ownsReplicas(entry.FieldsV1.GetRawBytes())
	})
}

func (c *Compactor) lastEdit(m *metav1.ObjectMeta, owns func(fields []byte) bool) (last Edit) {
	for _, entry := range m.ManagedFields {
		if at := optionalTime(entry.Time); entry.FieldsV1 != nil && !at.Before(last.At) && owns(entry.FieldsV1.GetRawBytes()) {
			last = Edit{c.text(entry.Manager), at}
		}
	}
	return last
}
