package kube_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/diagnose"
	"k8sdiag/kube"
)

// The log is a real API server's and controller manager's, with simulated kubelets.
func recordedAudit(t testing.TB) (zipped []byte, lines []string) {
	zipped, err := os.ReadFile("testdata/audit-1.34.3.jsonl.gz")
	if err != nil {
		t.Fatal(err)
	}
	r, _ := gzip.NewReader(bytes.NewReader(zipped))
	text, _ := io.ReadAll(r)
	return zipped, strings.Split(strings.TrimSpace(string(text)), "\n")
}

func verdicts(t testing.TB, files ...string) (map[string]diagnose.Code, error) {
	var sources []kube.AuditFile
	for i, text := range files {
		sources = append(sources, kube.AuditFile{Name: fmt.Sprint(i), Reader: strings.NewReader(text)})
	}
	log, found := kube.NewAuditLog(), map[string]diagnose.Code{}
	err := log.Read(t.Context(), sources...)
	for _, r := range diagnose.Audit(log, diagnose.Options{}) {
		found[r.Subject.Name] = r.Cause().Code
	}
	return found, err
}

func TestAnAuditLogInEveryForm(t *testing.T) {
	want := map[string]diagnose.Code{
		"node-healthy": diagnose.CodeSteady, "node-flapping": diagnose.CodeFlapping, "node-noop": diagnose.CodeNoOpWrites,
		"node-stamped": diagnose.CodeTimestampChurn, "node-cordoned": diagnose.CodeCordoned,
	}
	zipped, lines := recordedAudit(t)
	plain, half := strings.Join(lines, "\n"), len(lines)/2
	started := strings.ReplaceAll(plain, `"stage":"ResponseComplete"`, `"stage":"RequestReceived"`)
	for form, files := range map[string][]string{
		"plain": {plain}, "gzip": {string(zipped)}, "CRLF and a BOM": {"\ufeff" + strings.Join(lines, "\r\n")},
		"an EventList":       {`{"kind":"EventList","apiVersion":"audit.k8s.io/v1","items":[` + strings.Join(lines, ",") + "]}"},
		"a cut-off end":      {plain + "\n" + lines[0][:200]},
		"rotated, new first": {strings.Join(lines[half:], "\n"), strings.Join(lines[:half], "\n")},
		"from a log service": {strings.ReplaceAll(plain, `"code":200`, `"code":200.0`)},
		"twice":              {plain, plain},
		"both stages":        {started, plain},
	} {
		got, err := verdicts(t, files...)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", form, err, diff)
		}
	}
	for _, text := range []string{"apiVersion: v1\nkind: Pod\n", strings.Join(lines, "\r"), strings.ReplaceAll(plain, `"stageTimestamp":"2026-`, `"stageTimestamp":"2026/`)} {
		if _, err := verdicts(t, text); err == nil {
			t.Errorf("no error for %.60q", text)
		}
	}
}

func FuzzAudit(f *testing.F) {
	_, lines := recordedAudit(f)
	slices.SortStableFunc(lines, func(a, b string) int { return len(a) - len(b) })
	for i := 0; i+1 < len(lines); i += 12 {
		f.Add(lines[i] + "\n" + lines[i+1])
	}
	f.Add(lines[0] + "\n" + lines[0] + "\n" + strings.Replace(lines[1], `"code":20`, `"code":40`, 1) + "\n" + lines[2][:200])
	few := []string{lines[0], lines[1]}
	for _, e := range exports {
		f.Add(e.write(few))
	}
	f.Fuzz(func(t *testing.T, text string) {
		read := func(text string) *kube.AuditLog {
			log := kube.NewAuditLog()
			_ = log.Read(t.Context(), kube.AuditFile{Name: "log", Reader: strings.NewReader(text)})
			return log
		}
		log, objects, counted := read(text), 0, 0
		for a := range log.Drain() {
			objects, counted = objects+1, counted+a.Writes()
		}
		if counted != log.Writes || log.Writes+log.Duplicates+log.Started > log.Events || log.First.After(log.Last) && !log.Last.IsZero() {
			t.Errorf("the objects have %d writes, of the log %+v", counted, log)
		}

		reports := diagnose.Audit(read(text), diagnose.Options{})
		// A pipe is always sorted, and a file only if it turns out to need it.
		piped := kube.NewAuditLog()
		_ = piped.Read(t.Context(), kube.AuditFile{Name: "log", Reader: pipe(text)})
		if piped.Events != log.Events || piped.Writes != log.Writes {
			t.Errorf("from a pipe %+v, and from a file %+v", piped, log)
		}
		if len(reports) != objects {
			t.Errorf("%d objects have %d reports", objects, len(reports))
		}
		for _, r := range reports {
			if r.Subject.Name == "" || r.Summary == "" || len(r.Findings) == 0 {
				t.Errorf("a report lacks its subject, summary or finding: %+v", r)
			}
		}

		journal := kube.NewJournal()
		_ = kube.ReadAuditEvents(strings.NewReader(`{"kind":"EventList","items":[`+strings.ReplaceAll(text, "\n", ",")+"]}"), journal.SawAudit)
		// The first call brings forward the writes that are dated in the future.
		journal.WritesAfter(0, start)
		fed := journal.WritesAfter(0, start.Add(time.Hour))
		if notable := journal.RecentWrites(); len(fed) < len(notable) {
			t.Errorf("the journal keeps %d writes, and gave its reader %d", len(notable), len(fed))
		}
	})
}
