package kube

import (
	"errors"
	"hash/maphash"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"k8sdiag/internal/text/words"
)

// AuditEvent is one completed request to write an object.
type AuditEvent struct {
	ID string `json:"id,omitempty"`
	// Received is when the request came, and At when it was answered, by the API server's clock.
	Received time.Time `json:"received,omitzero"`
	At       time.Time `json:"at"`
	// Level is "Metadata", "Request" or "RequestResponse".
	Level string `json:"level,omitempty"`
	// Verb is "create", "update", "patch" or "delete".
	Verb string `json:"verb"`
	// Object has the resource for its kind where the event does not tell the kind.
	Object      Ref    `json:"object"`
	Resource    string `json:"resource,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	Writer      Writer `json:"writer"`
	Manager     string `json:"manager,omitempty"`
	Code        int    `json:"code"`
	DryRun      bool   `json:"dryRun,omitempty"`
	// Precondition is the resourceVersion that the request expected to replace.
	Precondition string `json:"precondition,omitempty"`
	// Request is the object or merge patch that was sent, reduced like a form. A Secret's is never kept.
	Request  string     `json:"request,omitempty"`
	Response ObjectForm `json:"response,omitzero"`
}

// Stored reports whether the request succeeded and was meant to take effect.
func (e *AuditEvent) Stored() bool { return e.Code/100 == 2 && !e.DryRun }

var (
	errNotJSON       = errors.New("it is cut off or is not JSON")
	errNotAuditEvent = errors.New("it is not an audit event")
)

var builtinKinds = sync.OnceValue(func() map[string]Kind {
	kinds := map[string]Kind{}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		kinds[resourceOfKind(gvk.Kind)] = Kind(gvk.Kind)
	}
	return kinds
})

func resourceOfKind(kind string) string {
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return plural.Resource
}

// auditParser turns the JSON of an Event, or of an EventList, into AuditEvents.
type auditParser struct {
	emit func(*AuditEvent)
	// events counts all that were seen, and started the writes at stage RequestReceived.
	events, started int
}

func (p *auditParser) parse(text string, nested bool) error {
	c := &rawJSON{s: text}
	var e AuditEvent
	var uri, stage, group, impersonated, request, response string
	var badTime error
	isList := false
	for key := range c.members() {
		switch key {
		case "items":
			isList = !nested
			for item := range c.items() {
				if nested {
					continue
				}
				if err := p.parse(item, true); err != nil {
					return err
				}
			}
		case "auditID":
			e.ID = auditName(c)
		case "level":
			e.Level = auditName(c)
		case "stage":
			stage = jsonText(c.value())
		case "requestURI":
			uri = jsonText(c.value())
		case "verb":
			// Most of a log is reads, whose bodies can be huge.
			if e.Verb = auditName(c); !isWriteVerb(e.Verb) && !c.bad && stage != "" {
				p.events++
				return nil
			}
		case "user":
			e.Writer.Name = auditName(&rawJSON{s: jsonAt(c.value(), "username")})
		case "impersonatedUser":
			impersonated = auditName(&rawJSON{s: jsonAt(c.value(), "username")})
		case "userAgent":
			e.Writer.UserAgent = auditName(c)
		case "objectRef":
			group = e.readObjectRef(c)
		case "responseStatus":
			// Log services export a number as 200.0 or "200".
			code, _ := strconv.ParseFloat(strings.Trim(jsonAt(c.value(), "code"), `"`), 64)
			e.Code = int(code)
		case "requestObject":
			request = c.value()
		case "responseObject":
			// The API server writes objectRef first, which saves a pass over the body.
			if e.Resource != "" && e.keepsBodies() {
				e.Response = reduceObject(c, e.Resource == "nodes" && group == "")
			} else {
				response = c.value()
			}
		case "requestReceivedTimestamp", "timestamp":
			e.Received, badTime = time.Parse(time.RFC3339, jsonText(c.value()))
		case "stageTimestamp":
			e.At, badTime = time.Parse(time.RFC3339, jsonText(c.value()))
		}
	}
	switch {
	case c.bad:
		return errNotJSON
	case isList:
		return nil
	case e.Verb == "":
		return errNotAuditEvent
	case badTime != nil:
		return errors.New("its time is not in the form 2006-01-02T15:04:05Z")
	case c.peek() == '{':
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
		e.readURI(uri)
		if e.identify(group) {
			p.emit(&e)
		}
	}
	return nil
}

func isWriteVerb(verb string) bool {
	return verb == "patch" || verb == "update" || verb == "create" || verb == "delete"
}

func auditName(c *rawJSON) string {
	return strings.Clone(words.Clip(jsonText(c.value()), maxPathKey))
}

func (e *AuditEvent) readObjectRef(c *rawJSON) (group string) {
	for key := range c.members() {
		switch key {
		case "resource":
			e.Resource = auditName(c)
		case "subresource":
			e.Subresource = auditName(c)
		case "namespace":
			e.Object.Namespace = auditName(c)
		case "name":
			e.Object.Name = auditName(c)
		case "resourceVersion":
			e.Precondition = auditName(c)
		case "apiGroup":
			group = auditName(c)
		}
	}
	return group
}

// keepsBodies is false for Secrets, and for subresources such as scale, whose body is not the object.
func (e *AuditEvent) keepsBodies() bool {
	return e.Resource != "secrets" && e.Resource != "events" && (e.Subresource == "" || e.Subresource == "status")
}

func (e *AuditEvent) readBodies(request, response, group string) {
	node := e.Resource == "nodes" && group == ""
	if e.Verb == "delete" || e.Subresource == "eviction" {
		options := request
		if e.Verb != "delete" {
			options = jsonAt(request, "deleteOptions")
		}
		e.DryRun = strings.Contains(jsonAt(options, "dryRun"), "All")
		request = ""
	}
	if !e.keepsBodies() {
		if e.Resource == "secrets" {
			e.Response.Version = auditName(&rawJSON{s: jsonAt(response, "metadata", "resourceVersion")})
		}
		return
	}
	if response != "" {
		e.Response = reduceObject(&rawJSON{s: response}, node)
	}
	if e.Response.Kind == "Status" || e.Code/100 > 2 {
		e.Response = ObjectForm{}
	}
	if strings.HasPrefix(request, "[") {
		request = asMergePatch(request)
	}
	if request == "" || e.Code/100 > 2 {
		return
	}
	if e.Verb != "patch" && e.Response.JSON != "" && e.Precondition != "" {
		return
	}
	sent := reduceObject(&rawJSON{s: request}, node)
	e.Request = sent.JSON
	if sent.Version != "" {
		e.Precondition = sent.Version
	}
	if e.Object.Name == "" && e.Response.Name == "" {
		e.Object.Name = words.Clip(sent.Name, maxPathKey)
	}
}

func (e *AuditEvent) readURI(uri string) {
	e.Manager, _, _ = strings.Cut(e.Writer.UserAgent, "/")
	_, query, _ := strings.Cut(uri, "?")
	if !strings.Contains(query, "dryRun") && !strings.Contains(query, "fieldManager") {
		return
	}
	values, _ := url.ParseQuery(query)
	e.DryRun = e.DryRun || values.Get("dryRun") != ""
	if manager := values.Get("fieldManager"); manager != "" {
		e.Manager = strings.Clone(words.Clip(manager, maxPathKey))
	}
}

// identify completes the event, and reports whether it is about a stored object, as a review or an exec is not.
func (e *AuditEvent) identify(group string) bool {
	e.Writer.Evidence = ByAudit
	if e.At.IsZero() {
		e.At = e.Received
	}
	if e.Received.IsZero() {
		e.Received = e.At
	}
	if e.Object.Name == "" {
		e.Object.Name = words.Clip(e.Response.Name, maxPathKey)
	}
	kind, builtin := builtinKinds()[e.Resource]
	if strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") || strings.HasSuffix(group, "metrics.k8s.io") {
		builtin = false
	}
	switch {
	case builtin:
	case kind != "":
		// A custom resource that shares a built-in's name, as Longhorn's nodes do.
		kind, e.Resource = Kind(string(kind)+"."+group), e.Resource+"."+group
	case e.Response.Kind != "":
		kind = Kind(words.Clip(string(e.Response.Kind), maxPathKey))
	default:
		kind = Kind(e.Resource)
	}
	if e.Object.Kind = kind; kind == KindNamespace {
		e.Object.Namespace = ""
	}
	switch e.Subresource {
	case "exec", "attach", "portforward", "proxy", "token":
		return false
	}
	return e.Object.Name != "" && kind != KindEvent && !strings.HasSuffix(e.Resource, "reviews")
}

// auditDeliveries remembers the latest events: a webhook retries batches, and log files overlap.
type auditDeliveries struct{ now, before map[uint64]struct{} }

func (d *auditDeliveries) repeated(e *AuditEvent) bool {
	if e.ID == "" {
		return false
	}
	key := maphash.Comparable(formSeed, struct {
		id, name string
		at       int64
	}{e.ID, e.Object.Name, e.At.UnixNano()})
	_, recent := d.now[key]
	if _, earlier := d.before[key]; recent || earlier {
		return true
	}
	if d.now == nil || len(d.now) >= 8192 {
		d.now, d.before = map[uint64]struct{}{}, d.now
	}
	d.now[key] = struct{}{}
	return false
}
