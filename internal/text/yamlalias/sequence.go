package yamlalias

import (
	"bytes"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// maxAnchored bounds the text of the entries whose anchors are kept, which takes ten times the memory once parsed.
const maxAnchored = 16 << 20

// Sequence reads a block sequence entry by entry, where an entry may use the anchors of earlier ones.
type Sequence struct {
	Budget *Budget

	anchors  map[string]*yaml.Node
	anchored int
}

// Entry is one entry of a Sequence that has aliases.
type Entry struct{ node *yaml.Node }

// Next takes the text of an entry whose dash stands in a column. It returns nil if the text can be
// read as it is, or has bad syntax, which is left for the caller's parser to report.
func (s *Sequence) Next(text []byte, column int) (*Entry, error) {
	// The parser refuses an alias without an anchor, so an empty entry stands in for each earlier one.
	var standIns []byte
	earlier := map[string]*yaml.Node{}
	if len(s.anchors) > 0 {
		for _, match := range mayBeAlias.FindAllSubmatch(text, -1) {
			if name := string(match[1]); s.anchors[name] != nil && earlier[name] == nil {
				earlier[name] = s.anchors[name]
				standIns = fmt.Appendf(standIns, "%*s- &%s ~\n", column, "", name)
			}
		}
	}
	if len(earlier) == 0 && !hasAnchor(text) {
		return nil, nil
	}
	var document yaml.Node
	if yaml.Unmarshal(append(standIns, text...), &document) != nil || len(document.Content[0].Content) != len(earlier)+1 {
		return nil, nil //nolint:nilerr // see above
	}
	entries := document.Content[0].Content
	l := linker{Sequence: s, meant: map[*yaml.Node]*yaml.Node{}}
	for _, standIn := range entries[:len(earlier)] {
		l.meant[standIn] = earlier[standIn.Anchor]
	}
	entry := entries[len(earlier)]
	if l.link(entry); l.hasAnchor {
		if s.anchored += len(text); s.anchored > maxAnchored {
			return nil, fmt.Errorf("the entries that have anchors are over the limit of %d MiB", maxAnchored>>20)
		}
	}
	if err := s.Budget.Spend(entry); err != nil || !l.hasAlias {
		return nil, err
	}
	return &Entry{entry}, nil
}

// linker points an entry's aliases past the stand-ins, and keeps its anchors.
type linker struct {
	*Sequence
	meant               map[*yaml.Node]*yaml.Node
	hasAnchor, hasAlias bool
}

func (l *linker) link(n *yaml.Node) {
	if n.Anchor != "" {
		if l.anchors == nil {
			l.anchors = map[string]*yaml.Node{}
		}
		l.anchors[n.Anchor], l.hasAnchor = n, true
	}
	if meant := l.meant[n.Alias]; meant != nil {
		n.Alias = meant
	}
	l.hasAlias = l.hasAlias || n.Kind == yaml.AliasNode
	for _, child := range n.Content {
		l.link(child)
	}
}

// YAML gives a document of the entry's value with its aliases written out. It may run beside Next.
func (e *Entry) YAML() ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(writtenOut(e.node)), encoder.Close())
	return text.Bytes(), err
}

// writtenOut copies a node in block style, where a plain value is never quoted and so keeps its type.
func writtenOut(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	out := &yaml.Node{Kind: n.Kind, Value: n.Value}
	if n.Style&yaml.TaggedStyle != 0 {
		out.Tag, out.Style = n.Tag, yaml.TaggedStyle
	}
	if n.Kind == yaml.ScalarNode && n.Style&^yaml.TaggedStyle != 0 {
		out.Style |= yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		out.Content = append(out.Content, writtenOut(child))
	}
	return out
}
