package kube

import (
	"slices"
	"strings"
	"time"
)

// maxSetUpTaints is all that the node controller writes to a new node: its PodCIDR, a NoExecute taint and two removals.
const maxSetUpTaints = 4

// senderWrite is the write as far as the event's metadata tells it.
func senderWrite(e *AuditEvent) Write {
	w := Write{
		At: e.At, Object: e.Object, Verb: e.Verb, Subresource: e.Subresource,
		ResourceVersion: e.Response.Version, Writer: e.Writer, Manager: e.Manager,
	}
	switch {
	case e.Verb == "delete" || e.Subresource == "eviction":
		w.Verb, w.Class = "delete", WriteDeletion
	case e.Verb == "create" && e.Subresource == "":
		w.Class = WriteRegistration
	default:
		w.Verb, w.Class, w.Inferred = "update", classOfSender(e), true
	}
	return w
}

// provenNoOp tells from resourceVersions that a write stored nothing.
func (l *lineage) provenNoOp(e *AuditEvent) bool {
	previous := l.precondition
	l.precondition = e.Precondition
	if version := e.Response.Version; version != "" {
		return version == e.Precondition
	}
	// Had the last write changed anything, the same precondition would now fail.
	return e.Precondition != "" && e.Precondition == previous
}

func markNoOp(w *Write) {
	w.Class, w.Changes, w.Inferred = WriteNoOp, nil, false
	if w.Writer.Kubelet() && w.Subresource == "status" && w.Object.Kind == KindNode {
		w.Class = WriteHeartbeat
	}
}

// audited classifies a successful write from its audit event alone, at any level.
func (l *lineage) audited(e *AuditEvent) Write {
	w := senderWrite(e)
	version := e.Response.Version
	repeated := version != "" && slices.Contains(l.versions, version)
	if version != "" && !repeated {
		l.versions = append(l.versions[max(0, len(l.versions)-3):], version)
	}
	switch {
	case w.Verb == "delete":
	case w.Verb == "create":
		form := e.Response
		if form.JSON == "" {
			form = ObjectForm{JSON: e.Request}
		}
		l.begin(e.At, form, true)
	case l.provenNoOp(e) || repeated:
		if l.form.JSON == "" && e.Response.JSON != "" {
			l.begin(e.At, e.Response, false)
		}
		markNoOp(&w)
	case e.Response.JSON != "":
		l.auditedResponse(e, &w)
	case e.Request != "":
		l.auditedRequest(e, &w)
	default:
		l.auditedSender(&w)
	}
	return w
}

func (l *lineage) auditedResponse(e *AuditEvent, w *Write) {
	// Concurrent requests, and those to different servers, can be logged out of order.
	overtaken := olderVersion(e.Response.Version, l.form.Version) && e.At.Sub(l.last) < time.Minute
	if overtaken || l.partial || l.form.JSON == "" {
		if !overtaken {
			l.begin(e.At, e.Response, false)
		}
		if e.Verb == "patch" && e.Request != "" {
			l.classifyClaim(w, patchedFields(e.Request))
		}
		return
	}
	all := diffForms(l.form.JSON, e.Response.JSON)
	w.Inferred, w.GenerationMoved = false, e.Response.Generation > l.form.Generation && l.form.Generation > 0
	l.form = e.Response
	l.classify(w, changesWithinReach(e, all), all)
}

// classifyClaim classifies a patch by the fields that it names, their earlier values being unknown.
func (l *lineage) classifyClaim(w *Write, claimed []fieldChange) {
	sender := w.Class
	w.Class, w.Changes = classOfChanges(l.ref.Kind, claimed), publicChanges(claimed)
	if w.Class == WriteNoOp || w.Class == WriteOther && sender != WriteOpaque {
		w.Class = sender
	}
}

func (l *lineage) auditedRequest(e *AuditEvent, w *Write) {
	before, whole := l.form.JSON, e.Verb == "update"
	unknown := before == "" || l.partial
	if whole && unknown {
		l.begin(e.At, ObjectForm{JSON: e.Request, Created: l.created.Format(time.RFC3339)}, false)
		return
	}
	after := e.Request
	if !whole {
		after = mergePatch(before, e.Request, "")
	}
	l.form.JSON, l.partial = after, unknown
	all := diffForms(before, after)
	sender := w.Class
	switch {
	case len(all) > 0:
		l.classify(w, changesWithinReach(e, all), all)
		if unknown && w.Class == WriteOther && sender != WriteOpaque {
			w.Class = sender
		}
	case sender != WriteOpaque:
		// The server adds fields that no request shows, such as a new node's taint.
		l.auditedSender(w)
	case unknown && strings.Contains(e.Request, ":null"):
		l.classifyClaim(w, patchedFields(e.Request))
	default:
		w.Class = WriteNoOp
	}
}

// auditedSender follows a node's readiness by who writes to it.
func (l *lineage) auditedSender(w *Write) {
	r := &l.readiness
	switch {
	case w.Class == WriteReady:
		// The controller marks a node once, so it had been heard from since any earlier mark.
		r.status, r.joining = "True", false
		r.move(Transition{At: w.At, Status: "Unknown"})
		r.inferred = true
	case w.Class == WriteHeartbeat && r.status == "Unknown":
		w.Class = WriteReady
		r.move(Transition{At: w.At, Status: "True"})
		r.inferred = true
	case w.Class == WriteTaint && r.outages == 0 && r.status != "Unknown" && w.At.Sub(l.created) < time.Minute &&
		w.At.Sub(l.othersWrote) > 2*time.Second && l.setUpTaints < maxSetUpTaints:
		w.Class = WriteRegistration
		l.setUpTaints++
	case w.Class == WriteOpaque:
		l.othersWrote = w.At
	}
}

// changesWithinReach leaves out what the request cannot have changed: the work of writes that the policy did not log.
func changesWithinReach(e *AuditEvent, all []fieldChange) []fieldChange {
	beyond := func(c fieldChange) bool {
		section := c.step(0)
		switch {
		case e.Subresource == "status" && section == "spec":
			return true
		case e.Subresource == "" && section == "status" && e.Object.Kind == KindNode:
			return true
		case e.Verb != "patch" || e.Request == "" || e.Object.Kind != KindNode:
			return false
		}
		return jsonAt(e.Request, section) == ""
	}
	if !slices.ContainsFunc(all, beyond) {
		return all
	}
	if own := slices.DeleteFunc(slices.Clone(all), beyond); len(own) > 0 {
		return own
	}
	return all
}
