package audit

import (
	"bufio"
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"k8sdiag/internal/cluster/rawjson"
	"k8sdiag/internal/text/yamlalias"
)

// startsAsYAML matches what gcloud logging read prints by default.
var startsAsYAML = regexp.MustCompile(`^\s*(#.*\s+)*(---\s*\n|insertId: )`)

// yamlDocuments reads one document at a time.
func (r *reader) yamlDocuments(ctx context.Context, text *bufio.Reader) error {
	var document []byte
	aliases := yamlalias.Budget{Limit: yamlalias.MaxData}
	for number, first := 1, 1; ctx.Err() == nil && !r.hopeless(); number++ {
		line, tooLong, err := readLine(text)
		ends := strings.TrimRight(line, " \r\n") == "---"
		if !ends {
			document = append(document, line...)
		}
		switch {
		case tooLong || len(document) > maxEventBytes:
			return errEventTooLong
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case !ends && err == nil:
			continue
		}
		if err := aliases.SpendText(document); err != nil {
			return err
		}
		if entry, cause := yaml.YAMLToJSON(document); cause != nil {
			r.note("line", first, errors.New("it starts a document that is cut off or is not YAML"))
		} else if string(entry) != "null" {
			r.note("line", first, r.record(string(entry), origin{}))
		}
		if err != nil {
			break
		}
		document, first = document[:0], number+1
	}
	return nil
}

// csvHeader matches a line with a column that holds events, and takes the separators beside that.
var csvHeader = regexp.MustCompile(`(?:^|([,;\t]))"?(?:log_s|@?message|ObjectRef)"?(?:([,;\t])|\s*$)`)

// findHeader gives the offset of a CSV file's header and its separator, which is 0 for any other file.
func findHeader(start []byte) (offset int, separator rune) {
	for line := range bytes.Lines(start) {
		if bytes.ContainsRune(line, '{') {
			break
		}
		if m := csvHeader.FindSubmatch(line); m != nil {
			return offset, rune((string(m[1]) + string(m[2]) + ",")[0])
		}
		offset += len(line)
	}
	return 0, 0
}

// rows reads each row as the object that the same query gives in JSON.
func (r *reader) rows(ctx context.Context, text io.Reader, separator rune) error {
	source := &boundedValues{Reader: text}
	table := csv.NewReader(source)
	table.Comma, table.FieldsPerRecord = separator, -1
	header, err := table.Read()
	for err == nil && ctx.Err() == nil && !r.hopeless() {
		var cells []string
		if cells, err = table.Read(); err != nil || strings.TrimSpace(strings.Join(cells, "")) == "" {
			continue
		}
		source.sinceValue = 0
		row := make([]rawjson.Member, min(len(cells), len(header)))
		for i := range row {
			row[i] = rawjson.Member{Key: strings.TrimSuffix(strings.TrimSpace(header[i]), " [UTC]"), Value: quote(cells[i])}
		}
		line, _ := table.FieldPos(0)
		r.note("line", line, r.parser.unwrap(row, origin{}, 0))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
