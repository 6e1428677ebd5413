package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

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

// accepted is for the error about a file that is something else.
const accepted = "an API server's audit log in JSON; from EKS, what aws logs prints or CloudWatch exports; " +
	"from AKS, kube-audit records or the rows of AzureDiagnostics, AKSAudit or AKSAuditAdmin, as JSON or CSV; " +
	"or from GKE, Cloud Audit Logs as JSON or YAML"

// otherLine matches what aws logs prints beside audit events: its tokens, and the streams of other components.
var otherLine = regexp.MustCompile(`^(SEARCHEDLOGSTREAMS\t|NEXTTOKEN\t|b/\d+\S*\tf/\d+)|` +
	`^[^{]{0,200}\s(authenticator|kube-apiserver|kube-scheduler|(kube|cloud)-controller-manager)-[0-9a-f]{32}\s`)

// reader reads the events of one file or request.
type reader struct {
	name    string
	parser  parser
	damage  []string
	damaged int
	// foreign counts an export's records of other components.
	foreign int
	// webhook tells that only bare events are expected.
	webhook bool
}

// ReadEvents calls emit for each completed write in an EventList, as an API
// server's webhook backend sends it. It fails if any of it cannot be read.
func ReadEvents(r io.Reader, emit func(writes.AuditEvent)) error {
	in := reader{name: "the request", webhook: true, parser: parser{emit: func(e *writes.AuditEvent) { emit(*e) }}}
	if err := in.documents(context.Background(), r); err != nil {
		return err
	}
	if in.damaged > 0 {
		return errors.New(in.damage[0])
	}
	return nil
}

// note counts a record that was skipped for that cause, if there is one.
func (r *reader) note(unit string, number int, cause error) {
	switch {
	case cause == nil:
	case errors.Is(cause, errForeign):
		r.foreign++
	default:
		if r.damaged++; len(r.damage) < maxDamageNotes {
			r.damage = append(r.damage, fmt.Sprintf("%s, %s %d: %v", r.name, unit, number, cause))
		}
	}
}

func (r *reader) record(text string, from origin) error {
	if r.webhook {
		return r.parser.parse(text, from)
	}
	return r.parser.record(text, from, 0)
}

// hopeless tells that the file is something else.
func (r *reader) hopeless() bool { return r.parser.events == 0 && r.damaged >= maxLeadingBadLines }

// unzip undoes gzip, twice for Firehose, which may compress what CloudWatch has compressed.
func unzip(file io.Reader) (io.Reader, error) {
	for range 2 {
		raw := bufio.NewReader(file)
		magic, err := raw.Peek(2)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if !bytes.Equal(magic, []byte{0x1f, 0x8b}) {
			return raw, nil
		}
		if file, err = gzip.NewReader(raw); err != nil {
			return nil, fmt.Errorf("gzip: %w", err)
		}
	}
	return file, nil
}

func (r *reader) read(ctx context.Context, file io.Reader) error {
	file, err := unzip(file)
	if err != nil {
		return fmt.Errorf("reading %s: %w", r.name, err)
	}
	text := bufio.NewReaderSize(textfile.NewReader(file), 32<<10)
	// The header of a CSV file can have hundreds of columns.
	start, err := text.Peek(text.Size())
	// Peek takes the error with it, and a reader need not repeat one.
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = r.readAs(ctx, text, start)
	}
	switch {
	case err != nil:
		return fmt.Errorf("reading %s: %w", r.name, err)
	case r.parser.events == 0 && r.damaged > 0:
		return fmt.Errorf("found no audit events (%s); expected %s", r.damage[0], accepted)
	case r.parser.events == 0 && r.foreign > 0:
		return fmt.Errorf("found no audit events in %s, only other logs; expected %s", r.name, accepted)
	}
	return nil
}

// readAs tells the file's syntax from its start.
func (r *reader) readAs(ctx context.Context, text *bufio.Reader, start []byte) (err error) {
	switch header, separator := findHeader(start); {
	case startsAsDocument.Match(start):
		err = r.documents(ctx, text)
	case startsAsYAML.Match(start):
		err = r.yamlDocuments(ctx, text)
	case separator != 0:
		_, _ = text.Discard(header) // it has been peeked at
		err = r.rows(ctx, text, separator)
	default:
		return r.lines(ctx, text)
	}
	if err != nil {
		r.note("event", r.parser.events+r.damaged+r.foreign+1, fmt.Errorf("%w; the rest of the file was not read", err))
	}
	return nil
}

func (r *reader) lines(ctx context.Context, text *bufio.Reader) error {
	for number := 1; ctx.Err() == nil; number++ {
		line, tooLong, err := readLine(text)
		if tooLong && !strings.Contains(line, `"verb":"list"`) {
			r.note("line", number, errEventTooLong)
		} else if cause := r.line(line); cause != nil && otherLine.MatchString(line) {
			r.foreign++
		} else {
			r.note("line", number, cause)
		}
		switch {
		case errors.Is(err, io.EOF), r.hopeless():
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			r.note("line", number, errors.New("the gzip file is cut off"))
			return nil
		case err != nil:
			return err
		}
	}
	return nil
}

// line reads the events of one line. Before them may stand the prefix of grep, of a container's log or of an
// export. The text of aws logs has tabs between its fields, and with --query between whole events.
func (r *reader) line(line string) (err error) {
	start := strings.IndexByte(line, '{')
	if start < 0 {
		if strings.TrimSpace(line) == "" {
			return nil
		}
		return errNotJSON
	}
	var from origin
	if first, _, ok := strings.Cut(line[:start], " "); ok {
		from.at = readTime(first)
	} else if strings.HasPrefix(line, "EVENTS\t") {
		from.at = readTime(line[strings.LastIndexByte(line, '\t'):])
	}
	for field := range strings.SplitSeq(line[start:], "\t") {
		if strings.HasPrefix(field, "{") {
			err = cmp.Or(err, r.record(field, from))
		}
	}
	return err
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
