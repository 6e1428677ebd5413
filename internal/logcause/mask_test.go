package logcause

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// carriers are the ways in which a secret gets into a log.
var carriers = []string{
	"postgres://app:%s@db:5432/shop", "redis://:%s@cache", "https://%s@git.example.com/x.git", "app:%s@tcp(db:3306)/shop",
	"jdbc:oracle:thin:app/%s@db:1521", "host=db password=%s user=app", "Server=db;Password=%s;User Id=app", "DB_PASSWORD=%s", "PGPASSWORD='a %s'",
	`{"apiKey":"%s"}`, `{\"client_secret\": \"%s\"}`, "{'password': '%s'}", `:token=>"%s"`, "secret: %s", "AWS_SECRET_ACCESS_KEY = %s",
	"https://api.example.com/?access_token=%s&x=1", "Authorization: Bearer %s", "authorization: Token %s", "Cookie: a=b; sid=%s",
	"map[X-Api-Key:[%s]]", "run --password %s", "mysql -u root -p%s", "curl -u app:%s", "IDENTIFIED BY '%s'", "login with password %s",
	"<password>%s</password>", "-----BEGIN RSA PRIVATE KEY----- %s", "密码：%s",
	`host name "%s@db"`, "ENOTFOUND %s@db", "/app/.env: line 3: %s: command not found", "'Server=db;Password=my %s'", "['pg_dump', '--password', '%s']",
	`{"name":"DB_PASSWORD","value":"%s"}`, "{ name: 'auth', args: [ '%s' ] }", "requirepass %s", "sshpass -p %s", "API key provided: %s",
}

func TestNoPlantedSecretComesOut(t *testing.T) {
	random := rand.New(rand.NewPCG(12, 1))
	word := func(letters string, n int) string {
		w := make([]byte, n)
		for i := range w {
			w[i] = letters[random.IntN(len(letters))]
		}
		return string(w)
	}
	logs := samples(t, "kinds")
	for i := range 600 {
		// Both halves must go, whatever stands between them.
		a, b := word("bcdfghjkqvwxz", 6), word("bcdfghjkqvwxzBCDFG0123456789", 6)
		planted := fmt.Sprintf(carriers[i%len(carriers)], a+word("@/:.-_!#%+=&x", 1)+b)
		lines := linesOf(strings.TrimSpace(string(logs[random.IntN(len(logs))].Data)))
		at := random.IntN(len(lines))
		switch random.IntN(4) {
		case 0:
			lines[at] += " " + planted
		case 1:
			lines[at] = planted + " " + lines[at]
		case 2:
			lines = append(lines, fmt.Sprintf("FATAL cannot connect to %s : connection refused", planted))
		default:
			text, _ := json.Marshal(lines[at] + " " + planted)
			lines[at] = `{"level":"fatal","msg":` + string(text) + `}`
		}
		if out := fmt.Sprint(Ended(lines), Stuck(lines), Mask(planted)); strings.Contains(out, a) || strings.Contains(out, b) {
			t.Fatalf("%q came out of %q as %s", planted, lines, out)
		}
	}
}

func TestTokensAreMaskedByTheirShape(t *testing.T) {
	for _, token := range []string{
		"eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.c2ln", "AKIA" + strings.Repeat("A", 16), "ghp_" + strings.Repeat("a", 36), "xoxb-" + strings.Repeat("1", 20),
		"3f9a1c7e5b2d8f4a6c0e9b1d7f3a5c8e", "q8Zr/T1x+Lm4Vb7Ke2/Wn9Yc5Hs0Jd3Pf6Ug==",
	} {
		if got := Mask("got " + token + " back"); got != "got *** back" {
			t.Errorf("%s: %s", token, got)
		}
		if c := Ended([]string{"open /hooks/" + token + ": no such file or directory"}); c.Path != "" {
			t.Errorf("%s is in the path %s", token, c.Path)
		}
	}
}

func TestATokenInTheAddressOfABotIsMasked(t *testing.T) {
	if got := Mask("https://example.com/bot123:AAbbcc-dd/getMe"); got != "https://example.com/bot123:***/getMe" {
		t.Error(got)
	}
}

func TestOrdinaryLinesAreNotMasked(t *testing.T) {
	for _, line := range []string{
		`password authentication failed for user "app"`, "Access denied for user 'root'@'10.0.0.1' (using password: YES)",
		"DB_PASSWORD: unbound variable", `Get "http://orders:8080/health": EOF`, "pod web-5d8f7c9b6d-x2k4p is gone",
		"org.springframework.beans.factory.UnsatisfiedDependencyException", "open /usr/lib/x86_64-linux-gnu/libssl.so.3",
	} {
		if got := Mask(line); got != line {
			t.Errorf("%s became %s", line, got)
		}
	}
}
