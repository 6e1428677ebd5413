package logcause

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

func samples(t testing.TB, name string) []txtar.File {
	archive, err := txtar.ParseFile("testdata/" + name + ".txtar")
	if err != nil {
		t.Fatal(err)
	}
	return archive.Files
}

func linesOf(text string) []string { return strings.Split(text, "\n") }

// describe writes a cause as the samples' names do.
func describe(c Cause) string {
	text := string(c.Kind)
	if c.Kind != "" && !c.Sure {
		text += "?"
	}
	for _, fact := range [][2]string{{"host", c.Host}, {"port", fmt.Sprint(c.Port)}, {"path", c.Path}, {"name", c.Name}, {"user", c.User}} {
		if fact[1] != "" && fact[1] != "0" {
			text += " " + fact[0] + "=" + fact[1]
		}
	}
	if c.Request != (Request{}) {
		text += fmt.Sprint(" ", c.Request)
	}
	if c.Reason != "" {
		text += " (" + string(c.Reason) + ")"
	}
	return text
}

func TestKindsAreRecognisedHoweverTheLogIsWritten(t *testing.T) {
	for _, sample := range samples(t, "kinds") {
		plain := string(sample.Data)
		for form, text := range map[string]string{
			"plain":        plain,
			"CRLF and BOM": "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
			"in colour":    "\x1b[31m" + strings.ReplaceAll(plain, "\n", "\x1b[0m\n"),
			"after errors": strings.Repeat("ERROR open /other: permission denied\nINFO started\n", 15) + plain,
		} {
			if got := describe(Ended(linesOf(text))); got != sample.Name {
				t.Errorf("%s: got %q, want %q, in\n%s", form, got, sample.Name, plain)
				break
			}
		}
	}
}

func TestNearMissesAreNotRecognised(t *testing.T) {
	for _, sample := range samples(t, "misses") {
		if got := describe(Ended(linesOf(string(sample.Data)))); got != "" {
			t.Errorf("%s: got %s", sample.Name, got)
		}
	}
}

func TestEveryPatternHasASample(t *testing.T) {
	all := slices.Concat(samples(t, "kinds"), samples(t, "misses"))
	for _, p := range slices.Concat(patterns, wrappers) {
		if !slices.ContainsFunc(all, func(sample txtar.File) bool {
			return strings.HasPrefix(sample.Name, string(p.kind)) && slices.ContainsFunc(entries(linesOf(string(sample.Data))), func(e *entry) bool {
				return slices.ContainsFunc(e.messages, func(text string) bool { _, ok := p.match(e, text, e.messages); return ok })
			})
		}) {
			t.Errorf("no sample of %s matches %s", p.kind, p.expr())
		}
	}
}

func TestARunThatGoesOn(t *testing.T) {
	for log, want := range map[string]string{
		"waiting for db:5432\nwaiting for db:5432":                                                                   "Waiting host=db port=5432",
		"waiting for db:5432\ndb is up":                                                                              "",
		"ERROR dial tcp db:5432: connect: connection refused\nGET /healthz 503\ngot SIGTERM":                         "Refused? host=db port=5432",
		strings.Repeat("** server can't find mydb.shop.svc.cluster.local: NXDOMAIN\n\nwaiting for mydb\n", 2):        "Unresolved? host=mydb.shop.svc.cluster.local",
		"WARN dial tcp cache:6379: connect: connection refused":                                                      "",
		strings.Repeat("psql: error: could not translate host name \"db\"\nPostgres is unavailable - sleeping\n", 2): "Unresolved? host=db",
		"ERROR open /data/x: permission denied":                                                                      "",
		"FATAL open /data/x: permission denied":                                                                      "PermissionDenied? path=/data/x",
	} {
		if got := describe(Stuck(linesOf(log))); got != want {
			t.Errorf("%q: got %q, want %q", log, got, want)
		}
	}
}

func TestListeningOnLoopback(t *testing.T) {
	const sure, unsure = "Loopback host=localhost port=8080", "Loopback? host=localhost port=8080"
	for log, want := range map[string]string{
		"listening on 127.0.0.1:8080\nready":                                        sure,
		"INFO:     Uvicorn running on http://127.0.0.1:8080 (Press CTRL+C to quit)": sure,
		"[1] [INFO] Listening at: http://127.0.0.1:8080 (1)":                        sure,
		"* Listening on tcp://[::1]:8080":                                           sure,
		`{"level":"info","msg":"listening","addr":"127.0.0.1:8080"}`:                sure,
		"      Now listening on: http://localhost:8080":                             unsure,
		" * Running on http://127.0.0.1:8080\n * Running on http://10.244.0.5:8080": "",
		"listening on :8080\npprof listening on 127.0.0.1:6060":                     "",
		"listening on [::]:8080\nlistening on 127.0.0.1:8080":                       "",
		"connected to 127.0.0.1:8080":                                               "",
		"starting proxy to 127.0.0.1:8080":                                          "",
	} {
		if got := describe(OnLoopback(linesOf(log), 8080)); got != want {
			t.Errorf("%q: got %q, want %q", log, got, want)
		}
	}
}

func TestTheLastLineIsKeptWhenNothingIsRecognised(t *testing.T) {
	got := Ended([]string{"starting", "2026/03/02 11:58:01 no ledger at postgres://app:hunter2@db/shop", "exit status 1"})
	if want := (Cause{Line: "no ledger at postgres://***@db/shop"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func FuzzAnyLogIsRead(f *testing.F) {
	for _, seed := range []string{"{\"msg\":\"\\n \\n\"}", "a=\" msg=", "\x1b[", " \t", "{\"a\":{}}", strings.Repeat("é", maxLine), "Traceback (most recent call last):"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, log string) {
		for _, c := range []Cause{Ended(linesOf(log)), Stuck(linesOf(log)), OnLoopback(linesOf(log), 80)} {
			if facts := c.Host + c.Path + c.Name + c.User; strings.ContainsAny(facts, " \n'\"`$;") || len(facts) > 3*maxPath+maxFact {
				t.Errorf("loose facts: %+v", c)
			}
		}
	})
}

func BenchmarkEnded(b *testing.B) {
	lines := slices.Repeat([]string{`2026-03-02T11:58:01.101Z INFO 1 --- [main] c.s.orders.Loader : loading the next batch of orders from the queue, 40 at a time`}, 200)
	for b.Loop() {
		Ended(lines)
	}
}
