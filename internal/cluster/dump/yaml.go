package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/text/yamlalias"
)

var (
	yamlTopKey    = regexp.MustCompile(`^["']?([A-Za-z]+)["']?:(?:\s+(.*))?$`)
	yamlErrorLine = regexp.MustCompile(`^yaml: line (\d+): `)
)

// yamlSplitter cuts YAML into documents, and a list's items into entries, by
// indentation alone: no YAML library parses less than a document at a time.
type yamlSplitter struct {
	queue   *decodeQueue
	line    int
	aliases *yamlalias.Budget

	// The document under way, without its items.
	document rawItem
	keys     []string
	own      metav1.TypeMeta
	hasItems bool

	// The entry under way. dashAt is the column of its dash, or -1 before the first.
	inItems      bool
	dashAt       int
	entry        rawItem
	entryHasKind bool
	// entries keeps the anchors of earlier entries. kubectl writes none; scripts do.
	entries yamlalias.Sequence
}

func splitYAML(text io.Reader, queue *decodeQueue) error {
	aliases := &yamlalias.Budget{Limit: yamlalias.MaxData}
	s := &yamlSplitter{queue: queue, aliases: aliases, entries: yamlalias.Sequence{Budget: aliases}}
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, bufferSize), model.MaxObjectBytes)
	for lines.Scan() {
		s.line++
		if err := s.take(lines.Bytes()); err != nil {
			return err
		}
		if len(s.entry.text) > model.MaxObjectBytes || len(s.document.text) > model.MaxObjectBytes {
			return fmt.Errorf("line %d: %w", s.line, model.ErrObjectTooLarge)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("line %d: %w", s.line+1, model.ErrObjectTooLarge)
	} else if err != nil {
		return err
	}
	return s.endDocument()
}

func (s *yamlSplitter) take(line []byte) error {
	line = bytes.TrimPrefix(line, []byte("\ufeff")) // of a file that was appended to another
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	blank := len(bytes.TrimSpace(content)) == 0 || content[0] == '#'
	if indent == 0 && (startsWithWord(line, "---") || startsWithWord(line, "...")) {
		if err := s.endDocument(); err != nil {
			return err
		}
		return s.take(bytes.TrimSpace(line[3:]))
	}
	if s.document.text == nil && !s.inItems {
		if blank || line[0] == '%' {
			return nil
		}
		if startsWithWord(content, "-") { // a bare sequence, as from `yq .items`
			s.inItems, s.dashAt = true, -1
		}
	}
	if s.inItems {
		if taken, err := s.takeInItems(line, indent, blank); taken || err != nil {
			return err
		}
	}
	if indent == 0 && !blank {
		if key := yamlTopKey.FindSubmatch(line); key != nil {
			value, _, _ := strings.Cut(string(key[2]), "#")
			if err := s.takeKey(string(key[1]), strings.Trim(value, `"' `+"\t")); err != nil {
				return err
			}
		}
	}
	if s.document.text == nil {
		s.document.line = s.line
	}
	s.document.text = append(append(s.document.text, line...), '\n')
	return nil
}

func startsWithWord(line []byte, word string) bool {
	rest, found := bytes.CutPrefix(line, []byte(word))
	return found && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t')
}

func (s *yamlSplitter) takeKey(key, value string) error {
	if slices.Contains(s.keys, key) {
		// `kubectl get … >> file` puts no separator between documents.
		if key != s.keys[0] {
			return fmt.Errorf("line %d: the key %q is repeated: put a line of --- between documents", s.line, key)
		}
		if err := s.endDocument(); err != nil {
			return err
		}
	}
	s.keys = append(s.keys, key)
	switch {
	case key == "apiVersion":
		s.own.APIVersion = value
	case key == "kind":
		s.own.Kind = value
	case key == "items" && value == "":
		s.inItems, s.hasItems, s.dashAt = true, true, -1
	}
	return nil
}

// takeInItems reports false for the first line after the items.
func (s *yamlSplitter) takeInItems(line []byte, indent int, blank bool) (bool, error) {
	content := line[indent:]
	switch {
	case blank && s.dashAt < 0:
		return true, nil
	case blank:
	case startsWithWord(content, "-") && (s.dashAt < 0 || indent == s.dashAt):
		if err := s.endEntry(); err != nil {
			return false, err
		}
		s.dashAt, s.entry = indent, rawItem{line: s.line, entry: true}
		s.entryHasKind = bytes.HasPrefix(bytes.TrimLeft(content, "- "), []byte("kind:"))
	case s.dashAt < 0 || indent == 0 && content[0] != '\t':
		s.inItems = false
		return false, s.endEntry()
	case indent == s.dashAt+2 && bytes.HasPrefix(content, []byte("kind:")):
		s.entryHasKind = true
	}
	s.entry.text = append(append(s.entry.text, line...), '\n')
	return true, nil
}

func (s *yamlSplitter) endEntry() error {
	entry := s.entry
	if s.entry = (rawItem{}); entry.text == nil {
		return nil
	}
	var err error
	if entry.aliased, err = s.entries.Next(entry.text, s.dashAt); err != nil {
		return fmt.Errorf("%s: %w", entry.place(), err)
	}
	return s.queue.addToList(entry, s.own, s.entryHasKind)
}

func (s *yamlSplitter) endDocument() error {
	if s.hasItems && slices.Contains([]string{"", "L", "Li", "Lis"}, s.own.Kind) {
		return fmt.Errorf("line %d: the file is cut off, for the list lacks its closing `kind: List`: save it again", s.line)
	}
	err := s.endEntry()
	if err == nil {
		err = s.queue.endList(s.own)
	}
	if err == nil && s.document.text != nil {
		if err = s.aliases.SpendText(s.document.text); err != nil {
			return fmt.Errorf("%s: %w", s.document.place(), err)
		}
		err = s.queue.add(s.document)
	}
	*s = yamlSplitter{queue: s.queue, line: s.line, aliases: s.aliases, entries: yamlalias.Sequence{Budget: s.aliases}}
	return err
}

func (item rawItem) yamlToJSON() ([]byte, error) {
	text, err := item.text, error(nil)
	if item.aliased != nil {
		text, err = item.aliased.YAML()
	}
	if err == nil {
		text, err = yaml.YAMLToJSON(text)
	}
	if err != nil {
		line, cause := item.line, strings.TrimPrefix(err.Error(), "yaml: ")
		if at := yamlErrorLine.FindStringSubmatch(err.Error()); at != nil && item.aliased == nil {
			within, _ := strconv.Atoi(at[1])
			line, cause = line+within-1, strings.TrimPrefix(err.Error(), at[0])
		}
		// The library's other errors quote the content, which may be a secret.
		cause, _, _ = strings.Cut(cause, ": ")
		return nil, fmt.Errorf("line %d: bad YAML: %s", line, cause)
	}
	if item.entry && item.aliased == nil && len(text) > 2 {
		text = text[1 : len(text)-1] // a sequence of one
	}
	return text, nil
}
