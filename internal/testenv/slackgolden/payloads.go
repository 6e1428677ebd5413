package slackgolden

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
)

var payloadFolder = flag.String("payloads", "", "also write what Slack was sent to this folder, for scripts/slack-types")

// payload holds the arguments of a call that Slack publishes types for, as they were sent.
type payload struct {
	Blocks   json.RawMessage `json:"blocks,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	View     json.RawMessage `json:"view,omitempty"`
}

// writePayloads writes the calls as TypeScript literals, in which the compiler also finds unknown fields.
func (r *Recorder) writePayloads(t *testing.T, name string) {
	source := bytes.NewBufferString("import type { Payload } from \"../payloads\";\n")
	for i, call := range r.slack.Calls("") {
		literal, err := json.MarshalIndent(payload{[]byte(call.Args["blocks"]), []byte(call.Args["metadata"]), []byte(call.Args["view"])}, "", "  ")
		if err != nil {
			t.Fatalf("%s: %v", call.Method, err)
		}
		if string(literal) != "{}" {
			fmt.Fprintf(source, "\n// %s\nexport const call%d: Payload = %s;\n", call.Method, i, literal)
		}
	}
	// Two packages may each have a recording of one name.
	file, err := os.CreateTemp(*payloadFolder, name+"-*.ts")
	if err != nil {
		t.Fatal(err)
	}
	_, err = source.WriteTo(file)
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
}
