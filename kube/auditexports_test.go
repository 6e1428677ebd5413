package kube_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"sigs.k8s.io/yaml"
)

// The exports are built from the clouds' documented shapes. None was taken from a real cloud.

type object = map[string]any

const (
	auditStream = "kube-apiserver-audit-0123456789abcdef0123456789abcdef"
	otherStream = "authenticator-0123456789abcdef0123456789abcdef"
	otherLog    = `time="2026-12-25T17:09:28Z" level=info msg="access granted" groups={system:nodes}`
	aksCluster  = "/subscriptions/1/resourcegroups/shop/providers/microsoft.containerservice/managedclusters/prod"
	portalTime  = "1/2/2006, 3:04:05.000 PM"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encode(value any) string   { return string(must(json.Marshal(value))) }
func indented(value any) string { return string(must(json.MarshalIndent(value, "", "    "))) + "\n" }

func decode(line string) (event object) {
	must(0, json.Unmarshal([]byte(line), &event))
	return event
}

func timeOf(line string) time.Time {
	return must(time.Parse(time.RFC3339, decode(line)["stageTimestamp"].(string)))
}

func each[A, B any](items []A, f func(A) B) (out []B) {
	for _, item := range items {
		out = append(out, f(item))
	}
	return out
}

func textOf[T any](items []T, f func(T) string) string {
	return strings.Join(each(items, f), "\n") + "\n"
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return out.String()
}

// fromPowerShell is text as Windows PowerShell's > saves it.
func fromPowerShell(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func table(rows []object, separator rune, columns ...string) string {
	var out strings.Builder
	w := csv.NewWriter(&out)
	w.Comma, w.UseCRLF = separator, true
	must(0, w.WriteAll(append([][]string{columns}, each(rows, func(row object) []string {
		return each(columns, func(column string) string {
			name, isTime := strings.CutSuffix(column, " [UTC]")
			if isTime {
				return must(time.Parse(time.RFC3339, row[name].(string))).Format(portalTime)
			}
			return row[name].(string)
		})
	})...)))
	return "\ufeff" + out.String()
}

func cloudWatchEvent(line string) object {
	return object{"logStreamName": auditStream, "timestamp": timeOf(line).UnixMilli(), "message": line, "eventId": "38"}
}

func subscription(lines []string) string {
	events := encode(each(lines, cloudWatchEvent))
	return `{"messageType":"DATA_MESSAGE","owner":"1","logGroup":"/aws/eks/prod/cluster","logStream":"` + auditStream + `","logEvents":` + events + "}"
}

func batches(lines []string) [][]string { return slices.Collect(slices.Chunk(lines, 7)) }

func azureRecord(line string) object {
	return object{"category": "kube-audit", "resourceId": strings.ToUpper(aksCluster), "time": timeOf(line), "properties": object{"log": line + "\n", "stream": "stdout"}}
}

func diagnosticsRow(line string) object {
	return object{"TimeGenerated": timeOf(line).Format(time.RFC3339Nano), "Category": "kube-audit", "Level": "", "log_s": line, "_ResourceId": aksCluster}
}

// aksRow has every value as text, as the CLI and the portal give it.
func aksRow(line string) object {
	event, row := decode(line), object{"TableName": "PrimaryResult", "_ResourceId": aksCluster}
	for column, key := range map[string]string{
		"AuditId": "auditID", "Level": "level", "Stage": "stage", "RequestUri": "requestURI", "Verb": "verb", "User": "user", "UserAgent": "userAgent",
		"ObjectRef": "objectRef", "ResponseStatus": "responseStatus", "RequestObject": "requestObject", "ResponseObject": "responseObject",
		"RequestReceivedTime": "requestReceivedTimestamp", "StageReceivedTime": "stageTimestamp", "TimeGenerated": "stageTimestamp",
	} {
		switch value := event[key].(type) {
		case nil:
			row[column] = "None"
		case string:
			row[column] = value
		default:
			row[column] = encode(value)
		}
	}
	return row
}

func aksTable(lines []string) string {
	return table(each(lines, aksRow), ',', "TimeGenerated [UTC]", "Level", "AuditId", "Stage", "RequestUri", "Verb", "User", "UserAgent", "ObjectRef",
		"ResponseStatus", "RequestObject", "ResponseObject", "RequestReceivedTime [UTC]", "StageReceivedTime [UTC]")
}

func gkeEntry(line string) object {
	event := decode(line)
	ref, status := event["objectRef"].(object), object{}
	subresource, _ := ref["subresource"].(string)
	if event["responseStatus"].(object)["code"].(float64) >= 300 {
		status["code"] = 10
	}
	payload := object{
		"@type": "type.googleapis.com/google.cloud.audit.AuditLog", "serviceName": "k8s.io", "status": status,
		"methodName":         strings.ReplaceAll(fmt.Sprintf("io.k8s.core.v1.nodes.%s.%s", subresource, event["verb"]), "..", "."),
		"resourceName":       path.Join("core/v1/nodes", ref["name"].(string), subresource),
		"authenticationInfo": object{"principalEmail": event["user"].(object)["username"]},
		"requestMetadata":    object{"callerSuppliedUserAgent": event["userAgent"]},
	}
	for _, key := range []string{"request", "response"} {
		if body, ok := event[key+"Object"].(object); ok {
			body["@type"], payload[key] = "k8s.io/Patch", body
			if kind, ok := body["kind"].(string); ok {
				body["@type"] = "core.k8s.io/v1." + kind
			}
		}
	}
	return object{
		"insertId": event["auditID"], "timestamp": event["stageTimestamp"], "protoPayload": payload,
		"resource": object{"type": "k8s_cluster", "labels": object{"cluster_name": "prod"}},
	}
}

func gkeYAML(lines []string) string {
	return strings.Join(each(lines, func(line string) string { return "---\n" + string(must(yaml.Marshal(gkeEntry(line)))) }), "")
}

// exports write events as each tool does. Those that are whole keep every fact.
var exports = []struct {
	name  string
	whole bool
	write func(lines []string) string
}{
	{"jq", true, func(lines []string) string {
		return textOf(lines, func(line string) string { return indented(json.RawMessage(line)) })
	}},
	{"filter-log-events", true, func(lines []string) string {
		other := object{"logStreamName": otherStream, "message": otherLog}
		return indented(object{"events": append(each(lines, cloudWatchEvent), other), "searchedLogStreams": []string{}})
	}},
	{"filter-log-events as text", true, func(lines []string) string {
		return textOf(lines, func(line string) string {
			return fmt.Sprintf("EVENTS\t38\t1\t%s\t%s\t%d", auditStream, line, timeOf(line).UnixMilli())
		}) + "EVENTS\t38\t1\t" + otherStream + "\t" + otherLog + "\t1\nSEARCHEDLOGSTREAMS\t" + auditStream + "\tTrue\n"
	}},
	{"--query events[].message", true, func(lines []string) string { return indented(lines) }},
	{"--query events[].message as text", true, func(lines []string) string {
		return textOf(batches(lines), func(page []string) string { return strings.Join(page, "\t") })
	}},
	{"get-log-events, page by page", true, func(lines []string) string {
		return textOf(batches(lines), func(page []string) string {
			return indented(object{"events": each(page, cloudWatchEvent), "nextForwardToken": "f/1/s", "nextBackwardToken": "b/1/s"})
		})
	}},
	{"aws logs tail", true, func(lines []string) string {
		return "2026-12-25T17:09:28.000000+00:00 " + otherStream + " " + otherLog + "\n" + textOf(lines, func(line string) string {
			return timeOf(line).Format("2006-01-02T15:04:05.000000-07:00 ") + auditStream + " " + line
		})
	}},
	{"get-query-results", true, func(lines []string) string {
		return indented(object{"status": "Complete", "results": each(lines, func(line string) []object {
			return []object{{"field": "@timestamp", "value": timeOf(line).Format(time.DateTime)}, {"field": "@message", "value": line}}
		})})
	}},
	{"Logs Insights as JSON", true, func(lines []string) string {
		return indented(each(lines, func(line string) object { return object{"@message": json.RawMessage(line)} }))
	}},
	{"Logs Insights as CSV", true, func(lines []string) string {
		return table(each(lines, func(line string) object { return object{"@message": line} }), ',', "@message")
	}},
	{"an export to S3", true, func(lines []string) string {
		return textOf(lines, func(line string) string { return timeOf(line).Format("2006-01-02T15:04:05.000Z ") + line })
	}},
	{"Firehose", true, func(lines []string) string {
		control := `{"messageType":"CONTROL_MESSAGE","logEvents":[{"id":"","message":"a health check"}]}`
		return control + strings.Join(each(batches(lines), subscription), "")
	}},
	{"Kinesis", true, func(lines []string) string {
		return indented(object{"Records": each(batches(lines), func(batch []string) object {
			return object{"Data": base64.StdEncoding.EncodeToString([]byte(gzipped(subscription(batch))))}
		})})
	}},
	{"Azure storage", true, func(lines []string) string {
		other := object{"category": "guard", "resourceId": "another", "properties": object{"log": otherLog}}
		return textOf(append(each(lines, azureRecord), other), func(record object) string { return encode(record) })
	}},
	{"Event Hubs", true, func(lines []string) string {
		return textOf(batches(lines), func(batch []string) string { return encode(object{"records": each(batch, azureRecord)}) })
	}},
	{"AzureDiagnostics", true, func(lines []string) string { return indented(each(lines, diagnosticsRow)) }},
	{"AzureDiagnostics as CSV", true, func(lines []string) string {
		return table(each(lines, diagnosticsRow), ';', "TimeGenerated [UTC]", "Category", "log_s", "Level")
	}},
	{"AKSAudit", false, func(lines []string) string { return indented(each(lines, aksRow)) }},
	{"AKSAudit as CSV", false, aksTable},
	{"gcloud as JSON", false, func(lines []string) string { return indented(each(lines, gkeEntry)) }},
	{"gcloud as YAML", false, gkeYAML},
	{"a Cloud Logging sink", false, func(lines []string) string {
		other := `{"protoPayload":{"serviceName":"container.googleapis.com","methodName":"google.container.v1.ClusterManager.UpdateCluster"}}`
		return textOf(lines, func(line string) string { return encode(gkeEntry(line)) }) + other
	}},
}
