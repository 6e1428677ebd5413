// Package recording holds what a watch saw of real clusters, to be replayed by the demo and by tests.
// `make record-demo` and `make record-faults` record them again.
package recording

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

var (
	//go:embed demo.jsonl.gz
	demoFile []byte
	//go:embed faults.jsonl.gz
	faultsFile []byte
)

// Recording is a cluster's history.
type Recording struct {
	// Version is the API server's, such as v1.34.3.
	Version string
	// Steps are in order of time. Those that share the first time are the cluster as it stood.
	Steps []Step
}

// End is the time of the last step.
func (r Recording) End() time.Time { return r.Steps[len(r.Steps)-1].At }

// Step is one watch event, with a typed object, or else a change in a log.
type Step struct {
	At     time.Time
	Type   watch.EventType
	Object runtime.Object
	Log    *Log
}

// Log is what pods/log answers from now on, when it is asked with timestamps.
type Log struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
	Previous  bool   `json:"previous,omitempty"`
	// Status is that of HTTP.
	Status int    `json:"status"`
	Text   string `json:"text"`
}

// A file is gzipped JSON lines: a header, then one line for each step.
type (
	header struct {
		Version string `json:"version"`
	}
	line struct {
		At     time.Time       `json:"at"`
		Type   watch.EventType `json:"type,omitempty"`
		Object json.RawMessage `json:"object,omitempty"`
		Log    *Log            `json:"log,omitempty"`
	}
)

// Faults returns about four minutes of a real node that runs testdata/faults.yaml, with the logs of the faults.
func Faults() (Recording, error) { return read(faultsFile, 0) }

// read decodes a file, with all of its times moved by the whole seconds of shift.
func read(file []byte, shift time.Duration) (r Recording, err error) {
	text, err := unzip(file)
	if err == nil {
		r, err = decode(moveTimes(text, shift.Truncate(time.Second)))
	}
	if err != nil {
		return Recording{}, fmt.Errorf("reading a recording: %w", err)
	}
	return r, nil
}

func unzip(file []byte) ([]byte, error) {
	text, err := gzip.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(text)
}

var timestamp = regexp.MustCompile(`20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d`)

func moveTimes(text []byte, by time.Duration) []byte {
	if by == 0 {
		return text
	}
	const layout = "2006-01-02T15:04:05"
	return timestamp.ReplaceAllFunc(text, func(stamp []byte) []byte {
		at, err := time.Parse(layout, string(stamp))
		if err != nil {
			return stamp
		}
		return at.Add(by).AppendFormat(nil, layout)
	})
}

func decode(text []byte) (Recording, error) {
	lines := json.NewDecoder(bytes.NewReader(text))
	var h header
	if err := lines.Decode(&h); err != nil {
		return Recording{}, err
	}
	r := Recording{Version: h.Version}
	for lines.More() {
		var l line
		err := lines.Decode(&l)
		step := Step{At: l.At, Type: l.Type, Log: l.Log}
		if err == nil && l.Log == nil {
			step.Object, _, err = scheme.Codecs.UniversalDeserializer().Decode(l.Object, nil, nil)
		}
		if err != nil {
			return Recording{}, fmt.Errorf("step %d: %w", len(r.Steps)+1, err)
		}
		r.Steps = append(r.Steps, step)
	}
	return r, nil
}
