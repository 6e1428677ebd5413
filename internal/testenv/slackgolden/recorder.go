// Package slackgolden compares all that the Slack stand-in was sent with a file,
// so that a change of wording is reviewed as a diff. go test -update rewrites the files.
package slackgolden

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/demo/slackstandin"
)

var update = flag.Bool("update", false, "rewrite the goldens of Slack messages")

// Recorder writes down, step by step, the messages that were posted or edited.
type Recorder struct {
	slack *slackstandin.Server
	text  strings.Builder
	// numbers and edits are by timestamp. Messages are numbered as they appear.
	numbers, edits map[string]int
	masks          []string
}

// Record starts a recording, which is compared with testdata/slack/NAME.txt when the test ends.
func Record(t *testing.T, slack *slackstandin.Server, name string) *Recorder {
	r := &Recorder{slack: slack, numbers: map[string]int{}, edits: map[string]int{}}
	r.Mask(strings.TrimSuffix(slack.APIURL(), "/api/"), "http://slack")
	t.Cleanup(func() {
		if *payloadFolder != "" {
			r.writePayloads(t, name)
		}
		if !t.Failed() {
			r.compare(t, filepath.Join("testdata", "slack", name+".txt"))
		}
	})
	return r
}

// Mask replaces a value that differs from run to run, such as a random ID.
func (r *Recorder) Mask(value, with string) { r.masks = append(r.masks, value, with) }

// Step records under a title what has changed since the last step.
func (r *Recorder) Step(title string) {
	fmt.Fprintf(&r.text, "==== %s\n\n", title)
	for _, m := range r.slack.AllMessages() {
		known := r.numbers[m.TS] > 0
		if known && m.Edits == r.edits[m.TS] {
			continue
		}
		if !known {
			r.numbers[m.TS] = len(r.numbers) + 1
		}
		fmt.Fprintf(&r.text, "-- message %d %s\nnotification: %s\n", r.numbers[m.TS], r.place(m), m.Text)
		r.edits[m.TS] = m.Edits
		r.blocks(m.Blocks)
	}
}

func (r *Recorder) place(m slackstandin.Message) string {
	var place string
	for _, c := range r.slack.Channels() {
		if c.ID == m.Channel {
			place = "in #" + c.Name
		}
	}
	if m.ThreadTS != "" {
		place += fmt.Sprintf(", under message %d", r.numbers[m.ThreadTS])
	}
	if m.User != slackstandin.BotUserID {
		place += ", by " + m.User
	}
	if m.VisibleTo != "" {
		place += ", only for " + m.VisibleTo
	}
	if m.Edits > 0 {
		place += fmt.Sprintf(", edit %d", m.Edits)
	}
	return place
}

// View records a form or a Home tab.
func (r *Recorder) View(v slackstandin.View) {
	fmt.Fprintf(&r.text, "-- %s %q, submit %q, close %q\n", v.Type, v.Title, v.Submit, v.Close)
	if len(v.Errors) > 0 {
		fmt.Fprintf(&r.text, "errors: %q\n", v.Errors)
	}
	r.blocks(v.Blocks)
}

func (r *Recorder) blocks(blocks []slackstandin.Element) {
	for _, b := range blocks {
		fmt.Fprintf(&r.text, "%s: %s\n", b.Type, strings.ReplaceAll(content(b), "\n", "\n  | "))
	}
	r.text.WriteString("\n")
}

func (r *Recorder) compare(t *testing.T, path string) {
	got := strings.TrimSpace(strings.NewReplacer(r.masks...).Replace(r.text.String())) + "\n"
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("Slack differs from %s (-want +got); if that is meant, run with -update:\n%s", path, diff)
	}
}
