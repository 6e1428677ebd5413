package audit

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"k8sdiag/internal/cluster/rawjson"
	"k8sdiag/internal/cluster/writes"
	"k8sdiag/internal/text/textfile"
)

const (
	// maxEventBytes is above twice the largest request that an API server takes.
	maxEventBytes  = 8 << 20
	maxDamageNotes = 3
	// maxLeadingBadLines is how many unreadable lines at its start show that a file is something else.
	maxLeadingBadLines = 1000
)

var errEventTooLong = fmt.Errorf("it is longer than the limit of %d MiB", maxEventBytes>>20)

// startsAsDocument matches the start of a list, or of JSON that is indented.
var startsAsDocument = regexp.MustCompile(`^\s*(\[\s*[{\]]|\{\s*\n|\{[^\n]{0,200}?"items"\s*:\s*\[)`)

// reader reads the events of one file or request.
type reader struct {
	name    string
	parser  parser
	damage  []string
	damaged int
}

// ReadEvents calls emit for each completed write in an EventList, as an API
// server's webhook backend sends it. It fails if any of it cannot be read.
func ReadEvents(r io.Reader, emit func(writes.AuditEvent)) error {
	in := reader{name: "the request", parser: parser{emit: func(e *writes.AuditEvent) { emit(*e) }}}
	if err := in.documents(context.Background(), r); err != nil {
		return err
	}
	if in.damaged > 0 {
		return errors.New(in.damage[0])
	}
	return nil
}

func (r *reader) skip(unit string, number int, cause error) {
	if r.damaged++; len(r.damage) < maxDamageNotes {
		r.damage = append(r.damage, fmt.Sprintf("%s, %s %d: %v", r.name, unit, number, cause))
	}
}

func (r *reader) read(ctx context.Context, file io.Reader) error {
	raw := bufio.NewReader(file)
	file = raw
	if magic, _ := raw.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return fmt.Errorf("%s: reading gzip: %w", r.name, err)
		}
		file = unzipped
	}
	text := bufio.NewReaderSize(textfile.NewReader(file), 32<<10)
	start, err := text.Peek(512)
	// Peek takes the error with it, and a reader need not repeat one.
	failed := err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case failed:
	case startsAsDocument.Match(start):
		if err = r.documents(ctx, text); err != nil && r.parser.events > 0 {
			r.skip("event", r.parser.events+r.damaged+1, fmt.Errorf("%w; the rest of the file was not read", err))
			err = nil
		}
	default:
		err = r.lines(ctx, text)
	}
	switch {
	case err != nil:
		return fmt.Errorf("reading %s: %w", r.name, err)
	case r.parser.events == 0 && r.damaged > 0:
		return fmt.Errorf("found no audit events (%s); expected the JSON that an API server writes with --audit-log-format=json", r.damage[0])
	}
	return nil
}

func (r *reader) lines(ctx context.Context, text *bufio.Reader) error {
	for number := 1; ctx.Err() == nil; number++ {
		line, tooLong, err := readLine(text)
		// What stands before the event is the prefix of grep or of a container's log.
		switch start := strings.IndexByte(line, '{'); {
		case tooLong && !strings.Contains(line, `"verb":"list"`):
			r.skip("line", number, errEventTooLong)
		case start >= 0:
			if cause := r.parser.parse(line[start:], false); cause != nil {
				r.skip("line", number, cause)
			}
		case strings.TrimSpace(line) != "":
			r.skip("line", number, errNotJSON)
		}
		switch {
		case errors.Is(err, io.EOF), r.parser.events == 0 && r.damaged >= maxLeadingBadLines:
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			r.skip("line", number, errors.New("the gzip file is cut off"))
			return nil
		case err != nil:
			return err
		}
	}
	return nil
}

// readLine keeps only the start of a line that is too long.
func readLine(text *bufio.Reader) (line string, tooLong bool, err error) {
	part, err := text.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return string(part), false, err
	}
	var whole strings.Builder
	for whole.Write(part); errors.Is(err, bufio.ErrBufferFull); {
		part, err = text.ReadSlice('\n')
		if tooLong = tooLong || whole.Len()+len(part) > maxEventBytes; !tooLong {
			whole.Write(part)
		}
	}
	return whole.String(), tooLong, err
}

// boundedValues fails a decoder that needs more than one event's priority of bytes for a value.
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

// documents reads events, lists of events and EventLists, holding one event at a time.
func (r *reader) documents(ctx context.Context, text io.Reader) error {
	source := &boundedValues{Reader: text}
	decoder := jsontext.NewDecoder(source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	event := func(text string, nested bool) {
		if cause := r.parser.parse(text, nested); cause != nil {
			r.skip("event", r.parser.events+r.damaged+1, cause)
		}
		source.sinceValue = 0
	}
	list := func() error {
		_, err := decoder.ReadToken()
		for err == nil && decoder.PeekKind() != ']' && ctx.Err() == nil {
			var item jsontext.Value
			if item, err = decoder.ReadValue(); err == nil {
				event(string(item), true)
			}
		}
		if err == nil {
			_, err = decoder.ReadToken()
		}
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
				event(rest, true)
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

// readObject hands an EventList's items to list. It returns any other object whole.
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
		if key == "items" && decoder.PeekKind() == '[' {
			isList, err = true, list()
		} else if value, err = decoder.ReadValue(); err == nil && !isList {
			members = append(members, rawjson.Member{Key: key, Value: string(value)})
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
