package rawjson_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/rawjson"
	"k8sdiag/internal/testenv/refload"
)

// depth is how far the parsers of events and the diffs usually go before they take a value whole.
const depth = 3

func walkCursor(c *rawjson.Cursor, levels int) (keys int) {
	if levels == 0 || c.Peek() != '{' {
		c.Value()
		return 0
	}
	for range c.Members() {
		keys += 1 + walkCursor(c, levels-1)
	}
	return keys
}

func walkDecoder(d *jsontext.Decoder, levels int) (keys int) {
	if levels == 0 || d.PeekKind() != '{' {
		_, _ = d.ReadValue()
		return 0
	}
	_, _ = d.ReadToken()
	for d.PeekKind() == '"' {
		_, _ = d.ReadValue()
		keys += 1 + walkDecoder(d, levels-1)
	}
	_, _ = d.ReadToken()
	return keys
}

func auditLog(w io.Writer) error {
	file, err := os.Open("../../../kube/testdata/audit-1.34.3.jsonl.gz")
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err == nil {
		_, err = io.Copy(w, text)
	}
	return err
}

// BenchmarkWalk gives jsontext its best case: one decoder that copies nothing and checks as little as it can.
func BenchmarkWalk(b *testing.B) {
	for name, write := range map[string]func(io.Writer) error{"audit": auditLog, "dump": refload.Size{Nodes: 10, Pods: 100}.WriteDump} {
		var input bytes.Buffer
		if err := write(&input); err != nil {
			b.Fatal(err)
		}
		text, keys := input.String(), map[string]int{}
		b.Run(name+"/rawjson", func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				keys["rawjson"] = 0
				for c := rawjson.New(text); c.Peek() != 0; {
					keys["rawjson"] += walkCursor(c, depth)
				}
			}
		})
		b.Run(name+"/jsontext", func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			var d jsontext.Decoder
			for b.Loop() {
				keys["jsontext"] = 0
				for d.Reset(bytes.NewBuffer(input.Bytes()), model.LenientJSON); d.PeekKind() == '{'; {
					keys["jsontext"] += walkDecoder(&d, depth)
				}
			}
		})
		if len(keys) == 2 && keys["rawjson"] != keys["jsontext"] {
			b.Errorf("%s: the walks found different numbers of keys: %v", name, keys)
		}
	}
}
