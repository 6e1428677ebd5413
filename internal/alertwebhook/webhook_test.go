package alertwebhook

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8sdiag/internal/config"
	"k8sdiag/internal/state/inbox"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/testenv/faultystore"
)

const sound = `{"status":"firing","labels":{"alertname":"Down"},"startsAt":"2026-01-01T08:00:00.5+08:00","endsAt":"0001-01-01T00:00:00Z"}`

func body(alerts ...string) string {
	return `{"version":"4","alerts":[` + strings.Join(alerts, ",") + `]}`
}

func withLabels(n, size int) string {
	var pairs []string
	for i := range n {
		pairs = append(pairs, fmt.Sprintf(`"l%d":%q`, i, strings.Repeat("x", size)))
	}
	return `{"status":"firing","labels":{` + strings.Join(pairs, ",") + `}}`
}

type request struct {
	method, authorization, body string
	storeDown                   bool
}

// post returns the answer, and what another replica then finds in the store.
func post(t *testing.T, r request) (answer *httptest.ResponseRecorder, stored []inbox.Alert) {
	t.Helper()
	s, refusals := store.NewMemory(), 0
	connection := faultystore.New(s)
	connection.Down.Store(r.storeDown)
	h := New(Options{
		Token: config.NewSecret("s3cret"), Inbox: inbox.New(connection, time.Now), Now: time.Now,
		Refused: func(string) { refusals++ }, Log: slog.New(slog.DiscardHandler),
	})
	// The wrapper hides the length, as chunks do.
	sent := httptest.NewRequest(cmp.Or(r.method, "POST"), "/alertmanager", io.NopCloser(strings.NewReader(r.body)))
	sent.Header.Set("Authorization", cmp.Or(r.authorization, "Bearer s3cret"))
	answer = httptest.NewRecorder()
	h.ServeHTTP(answer, sent)
	if (answer.Code == 200) != (refusals == 0) {
		t.Errorf("status %d with %d refusals counted", answer.Code, refusals)
	}
	other := inbox.New(s, time.Now)
	if err := other.Refresh(t.Context()); err != nil {
		t.Fatal(err)
	}
	return answer, other.Alerts()
}

func TestAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		request
		status int
		says   string
		stored int
	}{
		"sound":             {request{body: body(sound, sound)}, 200, "ok", 1},
		"saved on Windows":  {request{body: "\ufeff" + body(sound) + "\r\n", authorization: "bearer s3cret"}, 200, "ok", 1},
		"no alerts":         {request{body: body()}, 200, "ok", 0},
		"our own":           {request{body: body(`{"status":"firing","labels":{"source":"k8sdiag"}}`)}, 200, "ok", 0},
		"wrong token":       {request{body: body(sound), authorization: "Bearer s3cre"}, 401, "ALERTMANAGER_TOKEN", 0},
		"no token":          {request{body: body(sound), authorization: "Bearer "}, 401, "bearer token", 0},
		"wrong scheme":      {request{body: body(sound), authorization: "Basic s3cret"}, 401, "bearer token", 0},
		"GET":               {request{method: "GET"}, 405, "POST", 0},
		"empty":             {request{}, 400, "not the JSON", 0},
		"API v2":            {request{body: "[" + sound + "]"}, 400, "not the JSON", 0},
		"other JSON":        {request{body: `{"text":"hi"}`}, 400, "no list of alerts", 0},
		"null":              {request{body: `{"alerts":null}`}, 400, "alerts is not a list", 0},
		"version":           {request{body: `{"version":"5","alerts":[]}`}, 400, `version is "5"`, 0},
		"bad time":          {request{body: body(`{"startsAt":"noon"}`)}, 400, "alerts[0]", 0},
		"one has no labels": {request{body: body(`{"status":"firing"}`, sound)}, 400, "alerts[0] has no labels", 1},
		"bad status":        {request{body: body(`{"status":"pending","labels":{"a":"b"}}`)}, 400, `"pending"`, 0},
		"long value":        {request{body: body(withLabels(1, 1<<20))}, 200, "ok", 1},
		"many labels":       {request{body: body(sound, withLabels(maxPairs+1, 1))}, 413, "alerts[1] has more than 100 labels", 1},
		"large alert":       {request{body: body(withLabels(20, maxValue))}, 413, "32 KiB", 0},
		"many alerts":       {request{body: body(strings.Repeat("{},", maxAlerts) + sound)}, 413, "more than 2000 alerts", 0},
		"large body":        {request{body: body(sound) + strings.Repeat(" ", maxBodyBytes)}, 413, "4 MiB", 0},
		"store down":        {request{body: body(sound), storeDown: true}, 503, "try again", 0},
	} {
		answer, stored := post(t, c.request)
		if answer.Code != c.status || !strings.Contains(answer.Body.String(), c.says) || len(stored) != c.stored {
			t.Errorf("%s: got %d %q, and %d stored", name, answer.Code, answer.Body, len(stored))
		}
	}
}

func TestPasswordsInURLsAreNotStored(t *testing.T) {
	_, stored := post(t, request{body: body(`{"status":"firing","labels":{"instance":"redis://:p@ss@db:6379"},
		"annotations":{"summary":"see https://ann:p@wiki/x, or mail a@b"},"generatorURL":"https://ann:p@prom/graph?q=a@b"}`)})
	a := stored[0]
	if got := fmt.Sprint(a.Labels, a.Annotations, " ", a.GeneratorURL); got != "map[instance:redis://db:6379] map[summary:see https://wiki/x, or mail a@b] https://prom/graph?q=a@b" {
		t.Errorf("got %s", got)
	}
}
