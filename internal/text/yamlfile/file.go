// Package yamlfile reads YAML that people write, strictly. It remembers where
// each value stood, and gathers every problem with its file, line and column.
//
// yaml.v3 does the parsing. Its own strict decoding (KnownFields) is not used, because:
//   - its errors have a line, but no column, key path or suggestion, and they name Go types;
//   - it forgets where a value stood, so a later check could not point at it;
//   - it reads "channel: #alerts" as no value, keeps curly quotes, and reads 1.5 as 1 and 010 as 8, all without a word;
//   - it refuses "2d" for a duration, and one value for a list of one;
//   - a yaml.Node cannot be decoded strictly, and a rule must be: it is laid over the default that has its id.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"k8sdiag/internal/text/textfile"
	"k8sdiag/internal/text/yamlalias"
)

// MaxBytes is the largest file that is read. A ConfigMap holds 1 MiB.
const MaxBytes = 4 << 20

// maxAliasBytes is what aliases may add to a file.
const maxAliasBytes = 2 * MaxBytes

// File is one parsed file and the problems found in it so far.
type File struct {
	Name string
	// Root holds all documents as one. It is an empty mapping for an empty file.
	Root *yaml.Node

	lines    []string
	places   map[any]place // by the pointer that a value was decoded into
	hooks    map[reflect.Type]func(*yaml.Node, reflect.Value) error
	problems []problem
	steps    int
}

// Read returns a file's bytes, or an error past MaxBytes.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxBytes+1))
	if err == nil && len(data) > MaxBytes {
		err = tooLarge(path)
	}
	return data, err
}

func tooLarge(name string) error {
	return fmt.Errorf("%s: the file is larger than %d MiB", name, MaxBytes>>20)
}

// Parse reads the syntax. Several documents count as one, whose top-level lists are joined.
func Parse(name string, data []byte) (*File, error) {
	if len(data) > MaxBytes {
		return nil, tooLarge(name)
	}
	text, err := io.ReadAll(textfile.NewReader(bytes.NewReader(data)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	f := &File{
		Name: name, lines: lineBreak.Split(string(text), -1),
		places: map[any]place{}, hooks: map[reflect.Type]func(*yaml.Node, reflect.Value) error{},
	}
	aliases := yamlalias.Budget{Limit: maxAliasBytes, AllowCycles: true}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, f.syntaxError(err)
		}
		if err := aliases.Spend(&document); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		f.join(document.Content[0])
	}
	if f.Root == nil {
		f.Root = &yaml.Node{Kind: yaml.MappingNode, Line: 1, Column: 1}
	}
	return f, f.Err()
}

func (f *File) join(document *yaml.Node) {
	switch {
	case isNull(document):
	case f.Root == nil:
		f.Root = document
	case f.Root.Kind != document.Kind:
		f.report(place{node: document}, "this document is %s, and the first is %s", describe(document), describe(f.Root))
	case document.Kind == yaml.MappingNode:
		earlier := *f.Root
		for i := 0; i+1 < len(document.Content); i += 2 {
			key, value := document.Content[i], document.Content[i+1]
			if list := Child(&earlier, key.Value); list != nil && list.Kind == yaml.SequenceNode && value.Kind == yaml.SequenceNode {
				list.Content = append(list.Content, value.Content...)
			} else {
				f.Root.Content = append(f.Root.Content, key, value)
			}
		}
	default:
		f.Root.Content = append(f.Root.Content, document.Content...)
	}
}

// Child returns the value of a key, or nil.
func Child(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}

// oddSpaces matches what looks like a space, or like nothing, and is none to YAML.
const oddSpaces = `[\x{a0}\x{2000}-\x{200b}\x{202f}\x{3000}]`

var (
	lineBreak   = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")
	errorLine   = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	oddIndent   = regexp.MustCompile(`^ *\t`)
	oddSpace    = regexp.MustCompile(`^[ -]*([\w"']+: *)?` + oddSpaces)
	fence       = regexp.MustCompile("^ *(```|~~~)")
	startsBlock = regexp.MustCompile(`[:-] +[|>][-+\d]* *(#.*)?$`)
	hasOddSpace = regexp.MustCompile(oddSpaces)
	needsQuotes = regexp.MustCompile(`^[ -]*\w+: +([*@%!` + "`" + `]|\{\{|"[^"]*" *[^\s#"]|[^"'{\[].*: )`)
)

// pasteError finds what copying from a chat or a web page adds. It is asked only
// about a file that is refused anyway, because a quoted value may hold the same.
func (f *File) pasteError() error {
	blockIndent := -1 // of the line that began a block of text with | or >
	for i, text := range f.lines {
		indent := len(text) - len(strings.TrimLeft(text, " "))
		if blockIndent >= 0 && (indent > blockIndent || indent == len(text)) {
			continue
		}
		if blockIndent = -1; startsBlock.MatchString(text) {
			blockIndent = indent
		}
		switch {
		case fence.MatchString(text):
			return fmt.Errorf("%s:%d: this line is a Markdown code fence; keep only what stands between the fences", f.Name, i+1)
		case oddSpace.MatchString(text):
			return fmt.Errorf("%s:%d: this line has a no-break or wide space, which YAML reads as text; use plain spaces", f.Name, i+1)
		}
	}
	return nil
}

// syntaxError adds the likely cause, since the parser's own words seldom name it.
func (f *File) syntaxError(err error) error {
	m := errorLine.FindStringSubmatch(err.Error())
	if m == nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	cause := strings.TrimPrefix(err.Error(), m[0])
	if strings.Contains(cause, "UTF-8") || strings.Contains(cause, "control characters") {
		return fmt.Errorf("%s: %s; save the file as UTF-8 text", f.Name, cause)
	}
	if err := f.pasteError(); err != nil {
		return err
	}
	line, _ := strconv.Atoi(m[1])
	// The parser names the line where the enclosing block starts, or none.
	for n := max(line, 1); n <= len(f.lines); n++ {
		switch text := f.lines[n-1]; {
		case oddIndent.MatchString(text):
			return fmt.Errorf("%s:%d: %s; indent with plain spaces, not tabs or wide spaces", f.Name, n, cause)
		case needsQuotes.MatchString(text) && yaml.Unmarshal([]byte(text), new(yaml.Node)) != nil:
			return fmt.Errorf("%s:%d: %s; put the whole value in single quotes", f.Name, n, cause)
		}
	}
	if line == 0 {
		return fmt.Errorf("%s: not valid YAML: %s", f.Name, cause)
	}
	return fmt.Errorf("%s:%d: not valid YAML: %s", f.Name, line, cause)
}
