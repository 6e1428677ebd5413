// Package recording holds what a watch saw of a real control plane, to be
// replayed by the demo. `make record-demo` records it again.
package recording

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

//go:embed demo.jsonl.gz
var demo []byte

// Recording is a cluster's history.
type Recording struct {
	// Version is the API server's, such as v1.34.3.
	Version string
	// Steps are in order of time. Those that share the first time are the cluster as it stood.
	Steps []Step
}

// Step is one watch event, with a typed object.
type Step struct {
	At     time.Time
	Type   watch.EventType
	Object runtime.Object
}

// A file is gzipped JSON lines: a header, then one line for each step.
type (
	header struct {
		Version string `json:"version"`
	}
	line struct {
		At     time.Time       `json:"at"`
		Type   watch.EventType `json:"type"`
		Object json.RawMessage `json:"object"`
	}
)

// Demo returns about nine minutes in which a pod stays pending, a node dies
// and another flaps, amid a rollout, a drain and a chatty agent.
func Demo() (Recording, error) {
	r, err := read(bytes.NewReader(demo))
	if err != nil {
		return Recording{}, fmt.Errorf("reading the demo recording: %w", err)
	}
	return r, nil
}

func read(from io.Reader) (Recording, error) {
	text, err := gzip.NewReader(from)
	if err != nil {
		return Recording{}, err
	}
	lines := json.NewDecoder(text)
	var h header
	if err := lines.Decode(&h); err != nil {
		return Recording{}, err
	}
	r := Recording{Version: h.Version}
	for {
		var l line
		if err := lines.Decode(&l); err == io.EOF {
			return r, nil
		} else if err != nil {
			return Recording{}, err
		}
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode(l.Object, nil, nil)
		if err != nil {
			return Recording{}, fmt.Errorf("step %d: %w", len(r.Steps)+1, err)
		}
		r.Steps = append(r.Steps, Step{l.At, l.Type, object})
	}
}
