package writes

import (
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/rawjson"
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
func (t *Tracker) provenNoOp(e *AuditEvent) bool {
	previous := t.precondition
	t.precondition = e.Precondition
	if version := e.Response.Version; version != "" {
		return version == e.Precondition
	}
	// Had the last write changed anything, the same precondition would now fail.
	return e.Precondition != "" && e.Precondition == previous
}

func markNoOp(w *Write) {
	w.Class, w.Changes, w.Inferred = WriteNoOp, nil, false
	if w.Writer.Kubelet() && w.Subresource == "status" && w.Object.Kind == model.KindNode {
		w.Class = WriteHeartbeat
	}
}

// Audited classifies a successful write from its audit event alone, at any level.
func (t *Tracker) Audited(e *AuditEvent) Write {
	w := senderWrite(e)
	version := e.Response.Version
	repeated := version != "" && slices.Contains(t.versions, version)
	if version != "" && !repeated {
		t.versions = append(t.versions[max(0, len(t.versions)-3):], version)
	}
	switch {
	case w.Verb == "delete":
	case w.Verb == "create":
		form := e.Response
		if form.JSON == "" {
			form = ObjectForm{JSON: e.Request}
		}
		t.begin(e.At, form, true)
	case t.provenNoOp(e) || repeated:
		if t.Form.JSON == "" && e.Response.JSON != "" {
			t.begin(e.At, e.Response, false)
		}
		markNoOp(&w)
	case e.Response.JSON != "":
		t.auditedResponse(e, &w)
	case e.Request != "":
		t.auditedRequest(e, &w)
	default:
		t.auditedSender(&w)
	}
	return w
}

func (t *Tracker) auditedResponse(e *AuditEvent, w *Write) {
	// Concurrent requests, and those to different servers, can be logged out of order.
	overtaken := OlderVersion(e.Response.Version, t.Form.Version) && e.At.Sub(t.last) < time.Minute
	if overtaken || t.partial || t.Form.JSON == "" {
		if !overtaken {
			t.begin(e.At, e.Response, false)
		}
		if e.Verb == "patch" && e.Request != "" {
			t.classifyClaim(w, patchedFields(e.Request))
		}
		return
	}
	all := diffForms(t.Form.JSON, e.Response.JSON)
	w.Inferred, w.GenerationMoved = false, e.Response.Generation > t.Form.Generation && t.Form.Generation > 0
	t.Form = e.Response
	t.classify(w, changesWithinReach(e, all), all)
}

// classifyClaim classifies a patch by the fields that it names, their earlier values being unknown.
func (t *Tracker) classifyClaim(w *Write, claimed []fieldChange) {
	sender := w.Class
	w.Class, w.Changes = classOfChanges(t.Ref.Kind, claimed), publicChanges(claimed)
	if w.Class == WriteNoOp || w.Class == WriteOther && sender != WriteOpaque {
		w.Class = sender
	}
}

func (t *Tracker) auditedRequest(e *AuditEvent, w *Write) {
	before, whole := t.Form.JSON, e.Verb == "update"
	unknown := before == "" || t.partial
	if whole && unknown {
		t.begin(e.At, ObjectForm{JSON: e.Request, Created: t.created.Format(time.RFC3339)}, false)
		return
	}
	after := e.Request
	if !whole {
		after = mergePatch(before, e.Request, "")
	}
	t.Form.JSON, t.partial = after, unknown
	all := diffForms(before, after)
	sender := w.Class
	switch {
	case len(all) > 0:
		t.classify(w, changesWithinReach(e, all), all)
		if unknown && w.Class == WriteOther && sender != WriteOpaque {
			w.Class = sender
		}
	case sender != WriteOpaque:
		// The server adds fields that no request shows, such as a new node's taint.
		t.auditedSender(w)
	case unknown && strings.Contains(e.Request, ":null"):
		t.classifyClaim(w, patchedFields(e.Request))
	default:
		w.Class = WriteNoOp
	}
}

// auditedSender follows a node's readiness by who writes to it.
func (t *Tracker) auditedSender(w *Write) {
	r := &t.readiness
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
	case w.Class == WriteHeartbeat && t.earlyUnseen(w):
		w.Class = WriteEarlyHeartbeat
	case w.Class == WriteTaint && r.outages == 0 && r.status != "Unknown" && w.At.Sub(t.created) < time.Minute &&
		w.At.Sub(t.othersWrote) > 2*time.Second && t.setUpTaints < maxSetUpTaints:
		w.Class = WriteRegistration
		t.setUpTaints++
	case w.Class == WriteOpaque:
		t.othersWrote = w.At
	}
}

// changesWithinReach leaves out what the request cannot have changed: the work of writes that the policy did not log.
func changesWithinReach(e *AuditEvent, all []fieldChange) []fieldChange {
	beyond := func(c fieldChange) bool {
		section := c.step(0)
		switch {
		case e.Subresource == "status" && section == "spec":
			return true
		case e.Subresource == "" && section == "status" && e.Object.Kind == model.KindNode:
			return true
		case e.Verb != "patch" || e.Request == "" || e.Object.Kind != model.KindNode:
			return false
		}
		return rawjson.At(e.Request, section) == ""
	}
	if !slices.ContainsFunc(all, beyond) {
		return all
	}
	if own := slices.DeleteFunc(slices.Clone(all), beyond); len(own) > 0 {
		return own
	}
	return all
}
