package audit

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"k8sdiag/internal/cluster/rawjson"
	"k8sdiag/internal/cluster/writes"
	"k8sdiag/internal/text/words"
)

// The keys under which exports keep things.
var (
	// listKeys hold records.
	listKeys = []string{
		"items",                          // an EventList
		"events", "logEvents", "results", // CloudWatch: aws logs, a subscription, Logs Insights
		"records", "Records", // Event Hubs and Firehose; Kinesis
		"entries", // Cloud Logging's API
	}
	// messageKeys hold one record, as an object or as text.
	messageKeys = []string{
		"message", "@message", // CloudWatch
		"data", "Data", // Firehose and Kinesis
		"properties", "log", "log_s", "AdditionalFields", // Azure's diagnostic settings, and AzureDiagnostics
	}
	timeKeys    = []string{"timestamp", "@timestamp", "time", "TimeGenerated"}
	clusterKeys = []string{"resourceId", "_ResourceId", "ResourceId"}
)

// timeLayouts are those of APIs, of Logs Insights, and of Azure's portal in American English.
// The portal's other languages leave open whether the day or the month comes first.
var timeLayouts = []string{time.RFC3339, time.DateTime, "1/2/2006, 3:04:05 PM"}

// maxEnvelopes bounds how deeply an event is wrapped.
const maxEnvelopes = 8

// errForeign is no damage: an export often has the logs of the whole control plane.
var errForeign = errors.New("it is from another log")

// record reads an event, or whatever JSON value wraps some.
func (p *parser) record(text string, from origin, depth int) error {
	switch first := rawjson.New(text).Peek(); {
	case depth > maxEnvelopes:
	case first == '"':
		return p.message(strings.TrimSpace(rawjson.Unquote(text)), from, depth)
	case first == '[':
		return p.unwrap(insightsRow(text), from, depth)
	case first == '{':
		text = compact(text)
		if err := p.parse(text, from); !errors.Is(err, errNotAuditEvent) {
			return err
		}
		return p.unwrap(rawjson.Members(text), from, depth)
	}
	return errNotAuditEvent
}

// message reads the text that a log service was given.
func (p *parser) message(text string, from origin, depth int) error {
	// This is how gzip starts in base64, in which Kinesis and Firehose hand over a subscription's records.
	// No service does that twice, and each layer would multiply the size.
	if strings.HasPrefix(text, "H4sI") && !from.unzipped {
		from.unzipped = true
		unzipped, err := unzip(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
		if err != nil {
			return err
		}
		whole, err := io.ReadAll(&boundedValues{Reader: unzipped})
		if err != nil {
			return err
		}
		text = string(whole)
	}
	if !strings.HasPrefix(text, "{") {
		return errForeign
	}
	if err := p.record(text, from, depth+1); !errors.Is(err, errNotAuditEvent) {
		return err
	}
	return errForeign
}

// unwrap reads an object that is not itself an event.
func (p *parser) unwrap(members []rawjson.Member, from origin, depth int) error {
	if member(members, "protoPayload") != "" {
		return p.gkeEntry(members)
	}
	if at := readTime(rawjson.Unquote(member(members, timeKeys...))); !at.IsZero() {
		from.at = at
	}
	before, result := p.events, errNotAuditEvent
	if member(members, "Verb") != "" && member(members, "ObjectRef") != "" {
		result = p.aksRow(members, from)
	}
	for _, m := range members {
		switch {
		case !errors.Is(result, errNotAuditEvent) && !errors.Is(result, errForeign):
		case slices.Contains(listKeys, m.Key) && strings.HasPrefix(m.Value, "["):
			result = nil
			for item := range rawjson.New(m.Value).Items() {
				if err := p.record(item, from, depth+1); !errors.Is(err, errForeign) {
					result = cmp.Or(result, err)
				}
			}
		case slices.Contains(messageKeys, m.Key):
			result = p.record(m.Value, from, depth+1)
		}
	}
	if p.events > before {
		p.sawCluster(member(members, clusterKeys...))
	}
	return result
}

// member returns the value of the first of the keys that is there, or "".
func member(members []rawjson.Member, keys ...string) string {
	for _, key := range keys {
		if i := slices.IndexFunc(members, func(m rawjson.Member) bool { return m.Key == key }); i >= 0 {
			return members[i].Value
		}
	}
	return ""
}

// insightsRow reads a row of Logs Insights, which is a list of fields and their values.
func insightsRow(text string) (members []rawjson.Member) {
	for item := range rawjson.New(text).Items() {
		members = append(members, rawjson.Member{Key: rawjson.Unquote(rawjson.At(item, "field")), Value: rawjson.At(item, "value")})
	}
	return members
}

func (p *parser) sawCluster(raw string) {
	// Azure spells one resource in capitals here, and in small letters there.
	name := strings.ToLower(words.Clip(rawjson.Unquote(raw), writes.MaxName))
	if name != "" && len(p.clusters) < 2 && !slices.Contains(p.clusters, name) {
		p.clusters = append(p.clusters, strings.Clone(name))
	}
}

// readTime reads an export's own time, and gives zero if it cannot.
func readTime(text string) time.Time {
	// Browsers put a narrow space before AM and PM.
	text = strings.ReplaceAll(strings.TrimSpace(text), "\u202f", " ")
	if text == "" {
		return time.Time{}
	}
	// Thirteen digits are the milliseconds of this era.
	if ms, err := strconv.ParseInt(text, 10, 64); err == nil && len(text) == 13 {
		return time.UnixMilli(ms)
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at
		}
	}
	return time.Time{}
}

// compact takes out the white space that a program has added, since values are compared and shown as text.
func compact(text string) string {
	if !strings.Contains(text[:min(len(text), 100)], `": `) {
		return text
	}
	value := jsontext.Value(text)
	if value.Compact() != nil {
		return text
	}
	return string(value)
}
