package kube_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/diagnose"
	"k8sdiag/kube"
)

// pipe cannot seek.
func pipe(text string) io.Reader { return io.MultiReader(strings.NewReader(text)) }

func file(text string) io.Reader { return strings.NewReader(text) }

func auditReports(t *testing.T, open func(string) io.Reader, texts ...string) []diagnose.Report {
	t.Helper()
	log := kube.NewAuditLog()
	files := each(texts, func(text string) kube.AuditFile { return kube.AuditFile{Name: "f", Reader: open(text)} })
	if err := log.Read(t.Context(), files...); err != nil || log.Damaged > 0 {
		t.Fatal(err, log.Damage)
	}
	return diagnose.Audit(log, diagnose.Options{})
}

func joined(lines []string) string { return strings.Join(lines, "\n") }

func reversed(lines []string) []string {
	lines = slices.Clone(lines)
	slices.Reverse(lines)
	return lines
}

func shuffled(lines []string, seed uint64) []string {
	lines = slices.Clone(lines)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	return lines
}

func verdictOf(r diagnose.Report) string {
	return fmt.Sprint(r.Subject.Name, " ", r.Cause().Code, " ", r.Cause().Confidence)
}

func admits(r diagnose.Report, phrase string) bool {
	return len(r.Facts.Gaps) > 0 && strings.Contains(joined(r.NotChecked), phrase)
}

func TestAnAuditLogGivesTheSameReportsInAnyOrder(t *testing.T) {
	_, lines := recordedAudit(t)
	want := auditReports(t, file, joined(lines))
	orders := map[string][]string{
		"in order": {joined(lines)}, "reversed": {joined(reversed(lines))}, "reversed and gzipped": {gzipped(joined(reversed(lines)))},
		"overlapping exports": {joined(reversed(lines[20:])), gkeYAML(nil), gzipped(gzipped(subscription(lines[:40])))},
		"twice in one file":   {joined(slices.Concat(lines, reversed(lines)))},
	}
	for seed := range uint64(10) {
		mixed := shuffled(lines, seed)
		orders[fmt.Sprint("shuffled ", seed)] = []string{joined(mixed)}
		orders[fmt.Sprint("shuffled files ", seed)] = each(batches(mixed), joined)
	}
	for name, texts := range orders {
		for _, open := range []func(string) io.Reader{file, pipe} {
			if diff := cmp.Diff(encode(want), encode(auditReports(t, open, texts...))); diff != "" {
				t.Errorf("%s:\n%s", name, diff)
			}
		}
	}
}

func TestARecordIsUnzippedOnlyOnce(t *testing.T) {
	_, lines := recordedAudit(t)
	zipped := func(text string) string {
		return encode(object{"Data": base64.StdEncoding.EncodeToString([]byte(gzipped(text)))})
	}
	few, rest := zipped(subscription(lines[:10])), zipped(subscription(lines[10:]))
	if got, want := auditReports(t, file, few+"\n"+zipped(rest)), auditReports(t, file, few); encode(got) != encode(want) {
		t.Errorf("the inner layer was read: %d reports, want %d", len(got), len(want))
	}
}

func TestAnAuditLogInEachCloudsExport(t *testing.T) {
	_, lines := recordedAudit(t)
	original := auditReports(t, file, joined(lines))
	// Without impersonation, a verdict that blames a writer may blame the wrong one.
	lowered := []string{
		"node-flapping flapping confirmed", "node-stamped timestamp-churn inferred", "node-noop no-op-writes inferred",
		"node-cordoned cordoned confirmed", "node-healthy steady confirmed",
	}
	for _, e := range exports {
		t.Run(e.name, func(t *testing.T) {
			newestFirst := e.write(reversed(lines))
			for _, text := range []string{newestFirst, gzipped(e.write(shuffled(lines, 1))), fromPowerShell(strings.TrimPrefix(strings.ReplaceAll(newestFirst, "\r", ""), "\ufeff"))} {
				got := auditReports(t, file, text)
				diff := cmp.Diff(lowered, each(got, verdictOf))
				if e.whole {
					diff = cmp.Diff(indented(original), indented(got))
				}
				if diff != "" {
					t.Fatal(diff)
				}
				for _, r := range got {
					if admits(r, "acted as another user") == e.whole || !e.whole && len(r.NotChecked) != 1 {
						t.Errorf("%s admits %q", r.Subject, r.NotChecked)
					}
				}
			}
		})
	}
}

func TestLostBodiesAreAdmittedAndLowerTheConfidence(t *testing.T) {
	_, lines := recordedAudit(t)
	// lose rewrites the writes of the agent that stamps a node.
	lose := func(keep, change func(string) string) string {
		return textOf(lines, func(line string) string {
			if strings.Contains(line, `"username":"stamp-agent"`) {
				return change(line)
			}
			return keep(line)
		})
	}
	same := func(line string) string { return line }
	cut := func(line string) string { return line[:strings.Index(line, `"responseObject"`)+200] }
	for name, text := range map[string]string{
		"skipped by AKS": lose(same, func(line string) string {
			event := decode(line)
			event["requestObject"], event["responseObject"] = "skipped-too-big-size-object", "skipped-too-big-size-object"
			return encode(event)
		}),
		"cut off by CloudWatch": lose(same, func(line string) string {
			event := cloudWatchEvent(line)
			event["message"] = cut(line)
			return encode(event)
		}),
		"cut off in text": lose(same, func(line string) string {
			return fmt.Sprintf("EVENTS\t38\t1\t%s\t%s\t%d", auditStream, cut(line), timeOf(line).UnixMilli())
		}),
		"truncated by GKE": lose(func(line string) string { return encode(gkeEntry(line)) }, func(line string) string {
			entry := gkeEntry(line)
			entry["labels"] = object{"audit.k8s.io/truncated": "true"}
			delete(entry["protoPayload"].(object), "request")
			delete(entry["protoPayload"].(object), "response")
			return encode(entry)
		}),
	} {
		reports := auditReports(t, file, text)
		for _, r := range reports {
			if lost := r.Subject.Name == "node-stamped"; admits(r, "bodies were cut off") != lost || lost && r.Cause().Confidence == diagnose.Confirmed {
				t.Errorf("%s: %s admits %q", name, verdictOf(r), r.NotChecked)
			}
		}
		if !strings.Contains(encode(reports), "stamp-agent") {
			t.Errorf("%s: the writer is not named", name)
		}
	}
}

func TestWritesThatCannotBeOrderedLeaveNothingConfirmed(t *testing.T) {
	_, lines := recordedAudit(t)
	timeless := textOf(reversed(lines), func(line string) string {
		event := decode(line)
		for _, key := range []string{"stageTimestamp", "requestReceivedTimestamp", "responseObject"} {
			delete(event, key)
		}
		event["level"] = "Request"
		return encode(event)
	})
	// A caller of Add does its own sorting.
	added := kube.NewAuditLog()
	must(0, kube.ReadAuditEvents(file(joined(reversed(lines))), func(e kube.AuditEvent) { added.Add(&e) }))
	reports := append(auditReports(t, file, timeless), diagnose.Audit(added, diagnose.Options{})...)
	for _, r := range reports {
		if !admits(r, "the order of some writes") || r.Cause().Confidence == diagnose.Confirmed {
			t.Errorf("%s admits %q", verdictOf(r), r.NotChecked)
		}
	}
	if len(reports) != 10 {
		t.Errorf("%d reports", len(reports))
	}
}

func TestAnExportThatCannotBeJudgedIsRefused(t *testing.T) {
	_, lines := recordedAudit(t)
	for text, want := range map[string]string{
		"name,age\nann,3\n":                                          "from GKE, Cloud Audit Logs as JSON or YAML",
		"---\napiVersion: v1\nkind: Pod\n":                           "from EKS",
		indented(object{"events": []object{{"message": otherLog}}}):  "only other logs",
		strings.ReplaceAll(aksTable(lines), "12/25/", "25.12."):      "tostring(StageReceivedTime)",
		strings.ReplaceAll(aksTable(lines), "[UTC]", "[Local Time]"): "not in UTC",
		strings.Replace(aksTable(lines), "ResponseStatus", "x", 1):   "export whole rows",
		strings.Replace(gkeYAML(lines), ": prod", ": test", 1):       "several clusters, such as prod and test",
	} {
		if _, err := verdicts(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}
