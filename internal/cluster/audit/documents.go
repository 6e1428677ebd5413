package audit

import (
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"k8sdiag/internal/cluster/rawjson"
)

// startsAsDocument matches the start of a list, of an object that holds one, or of JSON that is indented.
var startsAsDocument = regexp.MustCompile(`^\s*(\[\s*[{\[\]"]|\{\s*\n|\{\s*"messageType"|\{[^\n]{0,200}?"(` + strings.Join(listKeys, "|") + `)"\s*:\s*\[)`)

// boundedValues fails a decoder that needs more than one event's worth of bytes for a value.
type boundedValues struct {
	io.Reader
	sinceValue int
}

func (b *boundedValues) Read(p []byte) (int, error) {
	if b.sinceValue > maxEventBytes {
		return 0, errEventTooLong
	}
	n, err := b.Reader.Read(p[:min(len(p), 64<<10)])
	b.sinceValue += n
	return n, err
}

// documents reads records and lists of them, holding one record at a time.
func (r *reader) documents(ctx context.Context, text io.Reader) error {
	source := &boundedValues{Reader: text}
	decoder := jsontext.NewDecoder(source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	event := func(text string) {
		r.note("event", r.parser.events+r.damaged+r.foreign+1, r.record(text, origin{}))
		source.sinceValue = 0
	}
	list := func() error {
		_, err := decoder.ReadToken()
		for err == nil && decoder.PeekKind() != ']' && ctx.Err() == nil {
			var item jsontext.Value
			if item, err = decoder.ReadValue(); err == nil {
				event(string(item))
			}
		}
		if err == nil {
			_, err = decoder.ReadToken()
		}
		source.sinceValue = 0
		return err
	}
	for ctx.Err() == nil {
		var err error
		switch decoder.PeekKind() {
		case '[':
			err = list()
		case '{':
			var rest string
			if rest, err = readObject(decoder, list); err == nil && rest != "" {
				event(rest)
			}
		default:
			if _, err = decoder.ReadToken(); errors.Is(err, io.EOF) {
				return nil
			} else if err == nil {
				err = errNotAuditEvent
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readObject hands the records of an EventList or an export to list. It returns any other object whole.
func readObject(decoder *jsontext.Decoder, list func() error) (string, error) {
	var members []rawjson.Member
	isList := false
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' {
		var value jsontext.Value
		if value, err = decoder.ReadValue(); err != nil {
			break
		}
		key := string(value[1 : len(value)-1])
		if slices.Contains(listKeys, key) && decoder.PeekKind() == '[' {
			isList, err = true, list()
		} else if value, err = decoder.ReadValue(); err == nil && !isList {
			members = append(members, rawjson.Member{Key: key, Value: compact(string(value))})
			isList = key == "kind" && string(value) == `"EventList"`
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	if isList {
		return "", err
	}
	return rawjson.Object(members), err
}
