package yamlfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

// config's testdata/refusals.txtar pins the messages for a real config.
type sample struct {
	Name   string            `yaml:"name"`
	Count  int               `yaml:"count"`
	On     bool              `expr:"on"`
	Wait   time.Duration     `yaml:"wait"`
	Tags   []string          `yaml:"tags"`
	Labels map[string]string `yaml:"labels"`
	Items  []sample          `yaml:"items"`
	Inner  struct {
		Depth int `yaml:"depth"`
	} `yaml:"inner"`
}

// decode reads text over defaults, and lets check find more problems.
func decode(text string, check func(*File, *sample)) (*sample, error) {
	s := &sample{Name: "default"}
	f, err := Parse("f", []byte(text))
	if err != nil {
		return s, err
	}
	if f.Decode(f.Root, "", s); check != nil {
		check(f, s)
	}
	return s, f.Err()
}

func TestWhatPeopleWriteIsRead(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("name: 上海\r\n")
	for text, want := range map[string]sample{
		"":          {Name: "default"},
		"name:":     {Name: "default"},
		utf16:       {Name: "上海"},
		"tags: one": {Name: "default", Tags: []string{"one"}},
		`{name: " a ", count: "010", on: "Yes", wait: 2d, labels: {a: 1}}`: {Name: "a", Count: 10, On: true, Wait: 48 * time.Hour, Labels: map[string]string{"a": "1"}},
		"tags: [a]\n---\n---\ntags: [b]\nname: c":                          {Name: "c", Tags: []string{"a", "b"}},
		"items: [&a {name: a, count: 1}, {<<: [*a], name: b}, *a]":         {Name: "default", Items: []sample{{Name: "a", Count: 1}, {Name: "b", Count: 1}, {Name: "a", Count: 1}}},
	} {
		got, err := decode(text, nil)
		if diff := cmp.Diff(&want, got); diff != "" || err != nil {
			t.Errorf("%q gives %v (-want +got):\n%s", text, err, diff)
		}
	}
}

func TestProblemsNameTheirPlaceAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"names: a\ncount: 1.5": "f:1:1: unknown key \"names\"; did you mean name?\nf:2:8: count: \"1.5\" is not a whole number",
		"depth: 1":             `f:1:1: unknown key "depth"; it belongs, indented, under inner`,
		"inner: {zzz: 1}":      `f:1:9: inner: unknown key "zzz"; the keys here are depth`,
		"on: y":                `f:1:5: on: "y" is neither true nor false`,
		"name: a\nname: b":     `f:2:1: key "name" is given twice; it first stands on line 1`,
		"name: #general":       `f:1:6: name: #general is read as a comment; write "#general"`,
		"name: !ready":         "f:1:7: name: YAML reads a leading ! as a tag; put the whole value in single quotes",
		"name: “a”":            `f:1:7: name: “a” has curly quotes; use straight ones (")`,
		"name: {a: b}":         "f:1:7: name: expected a single value, found keys and values; text that starts with [ or { needs quotes",
		"tags:\n- #a":          "f:2:2: tags[0]: the item is empty; a value that starts with # needs quotes",
		"inner: depth:1":       `f:1:8: inner: expected keys and values, found the text "depth:1" (a key needs a plain colon and a space after it)`,
		"inner: {<<: a}":       "f:1:8: inner: << must name keys and values, and not itself",
		"name: a\n---\n- b":    "f:3:1: this document is a list, and the first is keys and values",
		"inner:\n\tdepth: 1":   "f:2: found character that cannot start any token; indent with plain spaces, not tabs or wide spaces",
		"name: a: b":           "f:1: mapping values are not allowed in this context; put the whole value in single quotes",
		"name: caf\xe9 a":      "f: invalid trailing UTF-8 octet; save the file as UTF-8 text",
		"tags: [*a]":           "f: not valid YAML: unknown anchor 'a' referenced",
	} {
		if _, err := decode(text, nil); fmt.Sprint(err) != want {
			t.Errorf("%q gives\n%v\nwant\n%s", text, err, want)
		}
	}
}

func TestWhatAPasteAddsIsNamed(t *testing.T) {
	const fenced, spaced = ": this line is a Markdown code fence", ": this line has a no-break or wide space"
	for text, want := range map[string]string{
		"```yaml\nname: a\n```\n":               "f:1" + fenced,
		"Try this:\n\n~~~\nname: a\n~~~\n":      "f:3" + fenced,
		"name: a\n```\n":                        "f:2" + fenced,
		"name:\u00a0a\n":                        "f:1" + spaced,
		"count: 1\nname:\u00a0a\non: true\n":    "f:2" + spaced,
		"inner:\n\u00a0\u00a0depth: 1\n":        "f:2" + spaced,
		"tags:\n-\u202fa\n- b\n":                "f:2" + spaced,
		"name: |\n  ```\n  \u00a0a\ncount: x\n": "f:4:8: count:",
	} {
		if _, err := decode(text, nil); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q gives\n%v\nwant\n%s", text, err, want)
		}
	}
}

func TestLaterChecksFindTheirPlace(t *testing.T) {
	s, err := decode("count: x\ntags: [WARN, wran, loud]\nname: >\n  one\n    two\nwait: soon", func(f *File, s *sample) {
		f.Errorf(&s.Count, "a second complaint")
		for i := range s.Tags {
			OneOf(f, &s.Tags[i], "info", "warn")
		}
		f.ErrorIn(&s.Name, strings.Index(s.Name, "wo"), "here")
		for key, field := range Keys(s) {
			if want := map[string]int{"count": 1, "tags": 2, "name": 3, "wait": 6}[key]; f.Line(field) != want || f.Given(field) != (want > 0) {
				t.Errorf("%s is on line %d, want %d", key, f.Line(field), want)
			}
		}
	})
	const want = `f:1:8: count: "x" is not a whole number
f:2:14: tags[1]: unknown value "wran"; did you mean warn?
f:2:20: tags[2]: unknown value "loud"; it must be one of info, warn
f:5:6: name: here
f:6:7: wait: "soon" is not a duration such as 30s, 5m, 1h30m, 2d or 1w`
	if diff := cmp.Diff(want, fmt.Sprint(err)); diff != "" || s.Tags[0] != "warn" {
		t.Errorf("tags %q (-want +got):\n%s", s.Tags, diff)
	}
}

func TestAHookDecodesItsType(t *testing.T) {
	f, err := Parse("f", []byte("[a, bcd]"))
	if err != nil {
		t.Fatal(err)
	}
	Hook(f, func(n *yaml.Node) (int, error) { return len(n.Value), nil })
	var lengths []int
	if f.Decode(f.Root, "", &lengths); fmt.Sprint(lengths, f.Err()) != "[1 3] <nil>" {
		t.Errorf("%v, %v", lengths, f.Err())
	}
}

func TestLimits(t *testing.T) {
	huge := filepath.Join(t.TempDir(), "huge")
	if err := os.WriteFile(huge, make([]byte, MaxBytes+1), 0o600); err != nil {
		t.Fatal(err)
	}
	data, readErr := Read(huge)
	_, parseErr := Parse("f", data)
	_, tooMany := decode("items: ["+strings.Repeat("a,", maxShown+2)+"]", nil)
	// Each level names the one before it ten times.
	aliases := "items:\n- &a0 {}\n"
	for level := range 7 {
		aliases += fmt.Sprintf("- &a%d {<<: [%s]}\n", level+1, strings.Repeat(fmt.Sprintf("*a%d,", level), 10))
	}
	_, expanded := decode(aliases, nil)
	for want, err := range map[string]error{
		"huge: the file is larger than 4 MiB": readErr, "f: the file is larger than 4 MiB": parseErr,
		"f: and 2 more problems": tooMany, "f: its aliases and merge keys expand to more than the limit of 8 MiB": expanded,
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %.300v, want %q", err, want)
		}
	}
}
