package audit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"k8sdiag/internal/cluster/rawjson"
	"k8sdiag/internal/cluster/writes"
)

// translation is an Event put together from an export that has a schema of its own.
type translation []rawjson.Member

// set adds a member, unless its JSON is empty.
func (t *translation) set(key, raw string) {
	if raw != "" {
		*t = append(*t, rawjson.Member{Key: key, Value: raw})
	}
}

func quote(text string) string {
	raw, _ := json.Marshal(text) // every string has an encoding
	return string(raw)
}

// body gives "" for what is no object or list. It undoes what a store does to JSON: keys in any order, and 3.0 for 3.
func body(raw string) string {
	value := jsontext.Value(raw)
	if kind := value.Kind(); kind != '{' && kind != '[' || value.Canonicalize() != nil {
		return ""
	}
	return string(value)
}

// aksRow reads a row of AKSAudit or AKSAuditAdmin. These have no column for the impersonated user.
func (p *parser) aksRow(row []rawjson.Member, from origin) error {
	var event translation
	for _, column := range [][2]string{
		{"AuditId", "auditID"}, {"Level", "level"}, {"Stage", "stage"}, {"RequestUri", "requestURI"}, {"Verb", "verb"}, {"UserAgent", "userAgent"},
	} {
		event.set(column[1], member(row, column[0]))
	}
	// The CLI and the portal give these as text.
	for _, column := range [][2]string{
		{"User", "user"}, {"ObjectRef", "objectRef"}, {"ResponseStatus", "responseStatus"}, {"RequestObject", "requestObject"}, {"ResponseObject", "responseObject"},
	} {
		event.set(column[1], body(rawjson.Unquote(member(row, column[0]))))
	}
	if member(row, "ResponseStatus") == "" || member(row, "User") == "" {
		return errors.New("it lacks the column User or ResponseStatus: export whole rows")
	}
	written := rawjson.Unquote(member(row, "StageReceivedTime", "RequestReceivedTime", "TimeGenerated"))
	at := readTime(written)
	if at.IsZero() {
		return fmt.Errorf("its time %.40q is not in UTC and in the form 2006-01-02T15:04:05Z: end the query with | extend StageReceivedTime = tostring(StageReceivedTime)", written)
	}
	event.set("stageTimestamp", quote(at.Format(time.RFC3339Nano)))
	if received := readTime(rawjson.Unquote(member(row, "RequestReceivedTime"))); !received.IsZero() {
		event.set("requestReceivedTimestamp", quote(received.Format(time.RFC3339Nano)))
	}
	from.gaps.Impersonation = true
	return p.parse(rawjson.Object(event), from)
}

// gkeEntry reads an entry of Cloud Audit Logs.
func (p *parser) gkeEntry(entry []rawjson.Member) error {
	payload, labels := rawjson.Members(member(entry, "protoPayload")), member(entry, "labels")
	if rawjson.Unquote(cmp.Or(member(payload, "serviceName"), "k8s.io")) != "k8s.io" {
		return errForeign
	}
	p.sawCluster(rawjson.At(member(entry, "resource"), "labels", "cluster_name"))
	method := rawjson.Unquote(member(payload, "methodName"))
	verb := method[strings.LastIndexByte(method, '.')+1:]
	if verb != "" && !isWriteVerb(verb) {
		p.events++
		return nil
	}
	request, response := gkeBody(member(payload, "request")), gkeBody(member(payload, "response"))
	gaps := writes.AuditGaps{Bodies: rawjson.At(labels, "audit.k8s.io/truncated") == `"true"`}
	var event translation
	switch {
	case response != "" || gaps.Bodies:
		event.set("level", `"RequestResponse"`)
	case request != "":
		event.set("level", `"Request"`)
	default:
		event.set("level", `"Metadata"`)
	}
	// The code is gRPC's, in which success is 0 and may be left out. A log only counts failures, so any will do.
	if code := rawjson.Unquote(rawjson.At(member(payload, "status"), "code")); code == "" || code == "0" || code == "0.0" {
		event.set("responseStatus", `{"code":200}`)
	} else {
		event.set("responseStatus", `{"code":400}`)
	}
	if rawjson.At(labels, "command.gke.io/dryRun") != "" {
		event.set("requestURI", `"?dryRun=All"`)
	}
	for _, user := range [][2]string{{"principalEmail", "user"}, {"authoritySelector", "impersonatedUser"}} {
		if name := rawjson.At(member(payload, "authenticationInfo"), user[0]); name != "" {
			event.set(user[1], `{"username":`+name+`}`)
		}
	}
	// Google does not promise to name the impersonated user, so its absence proves nothing.
	gaps.Impersonation = member(event, "impersonatedUser") == ""
	event.set("auditID", member(entry, "insertId"))
	event.set("stageTimestamp", member(entry, "timestamp"))
	event.set("verb", quote(verb))
	event.set("userAgent", rawjson.At(member(payload, "requestMetadata"), "callerSuppliedUserAgent"))
	event.set("objectRef", gkeObjectRef(method, rawjson.Unquote(member(payload, "resourceName"))))
	event.set("requestObject", request)
	event.set("responseObject", response)
	return p.parse(rawjson.Object(event), origin{gaps: gaps})
}

// gkeBody takes out the type that Google adds. Of a JSON patch nothing else is kept.
func gkeBody(raw string) string {
	members := rawjson.Members(raw)
	if members = slices.DeleteFunc(members, func(m rawjson.Member) bool { return m.Key == "@type" }); len(members) == 0 {
		return ""
	}
	return body(rawjson.Object(members))
}

// gkeObjectRef reads a method such as io.k8s.apps.v1.deployments.scale.patch, and a name such as
// apps/v1/namespaces/shop/deployments/web/scale. Only the method tells a namespace's subresource from a resource in it.
func gkeObjectRef(method, name string) string {
	path := strings.Split(name, "/")
	if len(path) < 3 {
		return ""
	}
	var ref translation
	if path[0] != "core" {
		ref.set("apiGroup", quote(path[0]))
	}
	_, method, _ = strings.Cut(method, "."+path[1]+".")
	steps, path := strings.Split(method, "."), path[2:]
	ref.set("resource", quote(steps[0]))
	if len(steps) > 2 {
		ref.set("subresource", quote(steps[1]))
	}
	if len(path) > 2 && path[0] == "namespaces" && path[2] == steps[0] {
		ref.set("namespace", quote(path[1]))
		path = path[2:]
	}
	if len(path) > 1 {
		ref.set("name", quote(path[1]))
	}
	return rawjson.Object(ref)
}
