package config

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestRefusalsInFull(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/refusals.txtar")
	if err != nil || len(archive.Files) == 0 {
		t.Fatal("no cases: ", err)
	}
	t.Chdir(t.TempDir())
	for pair := range slices.Chunk(archive.Files, 2) {
		write(t, "c.yaml", string(pair[0].Data))
		_, err := LoadRules(nil, "", []string{"c.yaml"})
		if diff := cmp.Diff(string(pair[1].Data), fmt.Sprintln(err)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", pair[0].Name, diff)
		}
	}
}

func TestRuleFilesAreFoundFromTheConfigAndReadOnce(t *testing.T) {
	dir := t.TempDir()
	rule := func(id string) string { return "- {id: " + id + ", signal: pod-pending, verdict: digest}" }
	write(t, dir+"/config.yml", `ruleFiles: [a.yaml, "*.yaml"]`)
	write(t, dir+"/a.yaml", rule("a"))
	write(t, dir+"/b.yaml", "rules:\n"+rule("b"))
	write(t, dir+"/.#b.yaml", "an editor's lock file")
	set, err := LoadRules(strings.NewReader(rule("piped")), dir+"/config.yml", []string{dir + "/b.yaml", "-"})
	if err != nil {
		t.Fatal(err)
	}
	var ids []string
	for _, r := range set.Rules()[:4] {
		ids = append(ids, r.ID)
	}
	if want := []string{"a", "b", "piped", "pod-gated"}; !slices.Equal(ids, want) {
		t.Errorf("the first rules are %q, want %q", ids, want)
	}
	if _, err := Load(dir + "/missing.yaml"); err == nil || !strings.HasPrefix(err.Error(), "reading the config: ") {
		t.Errorf("a missing config: %v", err)
	}
}

func TestChannelsAndKeysThatNeedARestart(t *testing.T) {
	c := mustLoad(t, `
listen: ":9090"
namespaces: shop
groupWait: 1s
routes: [{match: node=n1, channel: K8S-alerts}, {match: node=n2, channel: "#ops"}, {match: node=n3, mention: S1}]
digests: [{schedule: 0 9 * * *, channel: ops}, {schedule: 0 9 * * *, channel: digests}]`)
	if got, want := c.Channels(), []string{"#k8s-alerts", "#ops", "digests"}; !slices.Equal(got, want) {
		t.Errorf("channels %q, want %q", got, want)
	}
	if got, want := mustLoad(t, "").NeedsRestart(c), []string{"listen", "namespaces"}; !slices.Equal(got, want) {
		t.Errorf("a restart is needed for %q, want %q", got, want)
	}
}

func TestSecretsAsPeopleSetThem(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/empty", "\n")
	for _, c := range []struct{ value, file, want string }{
		{` "hunter2" `, "", "hunter2 <nil>"},
		{"hunter2\nhunter3", "", " TOKEN has several lines; it must hold the value alone"},
		{"hunter2", dir + "/empty", " both TOKEN and TOKEN_FILE are set; keep one"},
		{"", dir + "/empty", " the file that TOKEN_FILE names is empty"},
		{"", dir + "/hunter2", " reading the file that TOKEN_FILE names: no such file or directory"},
	} {
		t.Setenv("TOKEN", c.value)
		t.Setenv("TOKEN_FILE", c.file)
		if text, err := readSecret("TOKEN"); fmt.Sprint(text, " ", err) != c.want {
			t.Errorf("%+v gives %q, %v", c, text, err)
		}
	}
}
