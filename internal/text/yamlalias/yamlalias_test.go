package yamlalias

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestEntriesReadAloneAsTheyDoTogether(t *testing.T) {
	entries := []string{
		"- base: &base\n    port: 0x10\n    flag: yes\n    text: \"yes\"\n    none:\n    script: |\n       a &b *c\n      \n    flow: {at: 2026-01-01T00:00:00Z, empty: , list: [&one 1, '2', !!str 3], no: {}}\n",
		"- {<<: *base, port: *one, glob: '*base *unknown'}\n",
		"- &both\n  <<: [*base, {more: 1}]\n  again: &one two\n",
		"- [*both, *one, &own {a: b}, *own]\n",
		"- *own\n",
	}
	whole, err := yaml.YAMLToJSON([]byte(strings.Join(entries, "")))
	if err != nil {
		t.Fatal(err)
	}
	s := Sequence{Budget: &Budget{Limit: MaxData}}
	var alone []string
	for _, text := range entries {
		entry, err := s.Next([]byte(text), 0)
		own := []byte(" " + text[1:])
		if entry != nil {
			own, err = entry.YAML()
		}
		value, jsonErr := yaml.YAMLToJSON(own)
		if err != nil || jsonErr != nil {
			t.Fatal(text, err, jsonErr)
		}
		alone = append(alone, string(value))
	}
	if got := "[" + strings.Join(alone, ",") + "]"; got != string(whole) {
		t.Errorf("got\n%s\nwant\n%s", got, whole)
	}
}

func TestWhatExplodesIsRefused(t *testing.T) {
	nested := func(use string) (text string) {
		text = "- &a0 {k: v}\n"
		for level := range 70 {
			text += fmt.Sprintf("- &a%d "+use+"\n", level+1, level)
		}
		return text
	}
	for text, want := range map[string]string{
		nested("[*a%[2]d,*a%[2]d]"):       "limit of 1 MiB",
		nested("{<<: [*a%[2]d,*a%[2]d]}"): "limit of 1 MiB",
		"- !!str &s " + strings.Repeat("x", 1<<16) + "\n" + strings.Repeat("- *s\n", 17): "limit of 1 MiB",
		"- &a [*a]\n": "inside its own anchor",
	} {
		s := Sequence{Budget: &Budget{Limit: 1 << 20}}
		var byEntry error
		for entry := range strings.Lines(text) {
			if _, byEntry = s.Next([]byte(entry), 0); byEntry != nil {
				break
			}
		}
		for _, err := range []error{byEntry, (&Budget{Limit: 1 << 20}).SpendText([]byte(text))} {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%.60q: got %v, want %q", text, err, want)
			}
		}
	}
}
