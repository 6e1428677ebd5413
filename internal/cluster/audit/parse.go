package audit

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes/scheme"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/rawjson"
	"k8sdiag/internal/cluster/writes"
	"k8sdiag/internal/text/words"
)

var (
	errNotJSON       = errors.New("it is cut off or is not JSON")
	errNotAuditEvent = errors.New("it is not an audit event")
)

var builtinKinds = sync.OnceValue(func() map[string]model.Kind {
	kinds := map[string]model.Kind{}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		kinds[model.ResourceOfKind(gvk.Kind)] = model.Kind(gvk.Kind)
	}
	return kinds
})

// event is an AuditEvent while it is being parsed.
type event struct{ writes.AuditEvent }

// parser turns the JSON of Events, bare or in an envelope, into AuditEvents.
type parser struct {
	emit func(*writes.AuditEvent)
	// events counts all that were seen, and started the writes at stage RequestReceived.
	events, started int
	// clusters are the first two that an export names.
	clusters []string
}

// origin is what an export says about the event that it holds.
type origin struct {
	// unzipped is set within a record that was compressed.
	unzipped bool
	// at stands in for the time of an event that is cut off before its own.
	at   time.Time
	gaps writes.AuditGaps
}

func (p *parser) parse(text string, from origin) error {
	c := rawjson.New(text)
	e := event{writes.AuditEvent{Gaps: from.gaps}}
	var uri, stage, group, impersonated, request, response string
	var badTime error
	for key := range c.Members() {
		switch key {
		case "auditID":
			e.ID = readName(c)
		case "level":
			e.Level = readName(c)
		case "stage":
			stage = rawjson.Unquote(c.Value())
		case "requestURI":
			uri = rawjson.Unquote(c.Value())
		case "verb":
			// Most of a log is reads, whose bodies can be huge.
			if e.Verb = readName(c); !isWriteVerb(e.Verb) && !c.Failed() && stage != "" {
				p.events++
				return nil
			}
		case "user":
			e.Writer.Name = readName(rawjson.New(rawjson.At(c.Value(), "username")))
		case "impersonatedUser":
			impersonated = readName(rawjson.New(rawjson.At(c.Value(), "username")))
		case "userAgent":
			e.Writer.UserAgent = readName(c)
		case "objectRef":
			group = e.readObjectRef(c)
		case "responseStatus":
			// Log services export a number as 200.0 or "200".
			code, _ := strconv.ParseFloat(strings.Trim(rawjson.At(c.Value(), "code"), `"`), 64)
			e.Code = int(code)
		case "requestObject":
			request = c.Value()
		case "responseObject":
			// The API server writes objectRef first, which saves a pass over the body.
			if e.Resource != "" && e.keepsBodies() {
				e.Response = writes.Reduce(c, e.Resource == "nodes" && group == "")
			} else {
				response = c.Value()
			}
		case "requestReceivedTimestamp", "timestamp":
			e.Received, badTime = time.Parse(time.RFC3339, rawjson.Unquote(c.Value()))
		case "stageTimestamp":
			e.At, badTime = time.Parse(time.RFC3339, rawjson.Unquote(c.Value()))
		}
	}
	switch {
	case c.Failed() && e.Code != 0 && e.Resource != "" && !from.at.IsZero():
		// Log services cut long events off. Who wrote what, and with which result, comes before the bodies.
		e.Response, e.Gaps.Bodies = writes.ObjectForm{}, true
		if e.At.IsZero() && e.Received.IsZero() {
			e.At = from.at
		}
	case c.Failed():
		return errNotJSON
	case e.Verb == "":
		return errNotAuditEvent
	case badTime != nil:
		return errors.New("its time is not in the form 2006-01-02T15:04:05Z")
	case c.Peek() == '{':
		return errors.New("another event follows on the same line")
	}
	p.events++
	switch {
	case !isWriteVerb(e.Verb) || e.Resource == "" || stage == "ResponseStarted":
	case stage == "RequestReceived":
		p.started++
	default:
		if impersonated != "" {
			e.Writer.Name, e.Writer.Via = impersonated, e.Writer.Name
		}
		e.readBodies(request, response, group)
		e.Gaps.Bodies = e.Gaps.Bodies || e.lacksBody(request)
		e.readURI(uri)
		if e.identify(group) {
			p.emit(&e.AuditEvent)
		}
	}
	return nil
}

func isWriteVerb(verb string) bool {
	return verb == "patch" || verb == "update" || verb == "create" || verb == "delete"
}

func readName(c *rawjson.Cursor) string {
	return strings.Clone(words.Clip(rawjson.Unquote(c.Value()), writes.MaxName))
}

func (e *event) readObjectRef(c *rawjson.Cursor) (group string) {
	for key := range c.Members() {
		switch key {
		case "resource":
			e.Resource = readName(c)
		case "subresource":
			e.Subresource = readName(c)
		case "namespace":
			e.Object.Namespace = readName(c)
		case "name":
			e.Object.Name = readName(c)
		case "resourceVersion":
			e.Precondition = readName(c)
		case "apiGroup":
			group = readName(c)
		}
	}
	return group
}

// keepsBodies is false for Secrets, and for subresources such as scale, whose body is not the object.
func (e *event) keepsBodies() bool {
	return e.Resource != "secrets" && e.Resource != "events" && (e.Subresource == "" || e.Subresource == "status")
}

// lacksBody tells that the event has less than its level promises: servers and log services drop large bodies.
func (e *event) lacksBody(request string) bool {
	if e.Verb == "delete" || e.Code/100 != 2 || !e.keepsBodies() {
		return false
	}
	return e.Level == "RequestResponse" && e.Response.JSON == "" || e.Level == "Request" && (request == "" || request[0] == '"')
}

func (e *event) readBodies(request, response, group string) {
	node := e.Resource == "nodes" && group == ""
	if e.Verb == "delete" || e.Subresource == "eviction" {
		options := request
		if e.Verb != "delete" {
			options = rawjson.At(request, "deleteOptions")
		}
		e.DryRun = strings.Contains(rawjson.At(options, "dryRun"), "All")
		request = ""
	}
	if !e.keepsBodies() {
		if e.Resource == "secrets" {
			e.Response.Version = readName(rawjson.New(rawjson.At(response, "metadata", "resourceVersion")))
		}
		return
	}
	if response != "" {
		e.Response = writes.Reduce(rawjson.New(response), node)
	}
	if e.Response.Kind == "Status" || e.Code/100 > 2 {
		e.Response = writes.ObjectForm{}
	}
	if strings.HasPrefix(request, "[") {
		request = writes.AsMergePatch(request)
	}
	if request == "" || e.Code/100 > 2 {
		return
	}
	if e.Verb != "patch" && e.Response.JSON != "" && e.Precondition != "" {
		return
	}
	sent := writes.Reduce(rawjson.New(request), node)
	e.Request = sent.JSON
	if sent.Version != "" {
		e.Precondition = sent.Version
	}
	if e.Object.Name == "" && e.Response.Name == "" {
		e.Object.Name = words.Clip(sent.Name, writes.MaxName)
	}
}

func (e *event) readURI(uri string) {
	e.Manager, _, _ = strings.Cut(e.Writer.UserAgent, "/")
	_, query, _ := strings.Cut(uri, "?")
	if !strings.Contains(query, "dryRun") && !strings.Contains(query, "fieldManager") {
		return
	}
	values, _ := url.ParseQuery(query)
	e.DryRun = e.DryRun || values.Get("dryRun") != ""
	if manager := values.Get("fieldManager"); manager != "" {
		e.Manager = strings.Clone(words.Clip(manager, writes.MaxName))
	}
}

// identify completes the event, and reports whether it is about a stored object, as a review or an exec is not.
func (e *event) identify(group string) bool {
	e.Writer.Evidence = writes.ByAudit
	if e.At.IsZero() {
		e.At = e.Received
	}
	if e.Received.IsZero() {
		e.Received = e.At
	}
	e.At, e.Received = e.At.UTC(), e.Received.UTC()
	if e.Object.Name == "" {
		e.Object.Name = words.Clip(e.Response.Name, writes.MaxName)
	}
	kind, builtin := builtinKinds()[e.Resource]
	if strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") || strings.HasSuffix(group, "metrics.k8s.io") {
		builtin = false
	}
	switch {
	case builtin:
	case kind != "":
		// A custom resource that shares a built-in's name, as Longhorn's nodes do.
		kind, e.Resource = model.Kind(string(kind)+"."+group), e.Resource+"."+group
	case e.Response.Kind != "":
		kind = model.Kind(words.Clip(string(e.Response.Kind), writes.MaxName))
	default:
		kind = model.Kind(e.Resource)
	}
	if e.Object.Kind = kind; kind == model.KindNamespace {
		e.Object.Namespace = ""
	}
	switch e.Subresource {
	case "exec", "attach", "portforward", "proxy", "token":
		return false
	}
	return e.Object.Name != "" && kind != model.KindEvent && !strings.HasSuffix(e.Resource, "reviews")
}
