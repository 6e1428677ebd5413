// Package yamlalias bounds what YAML's aliases and merge keys expand to, before anything expands them.
//
// The parsers' own limit counts values and not their length, and starts anew with each document.
package yamlalias

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxData is what aliases may add to a dump or a log: 2,000 pods that share a spec of 400 values.
	MaxData = 32 << 20
	// valueBytes is counted for each value beside its text, because a short one costs as much to read.
	valueBytes = 16
)

// name matches what may follow & or *.
const name = `([\w-]+)`

// These match in some strings too, which costs a parse and does no harm.
var (
	mayBeAnchor = regexp.MustCompile(`(?m)(?:^[ \t]*|[:?-][ \t]+|[\[{,:][ \t]*|![^\s]*[ \t]+)&` + name)
	mayBeAlias  = regexp.MustCompile(`\*` + name)
)

var errCycle = errors.New("an alias stands inside its own anchor")

// Budget counts what the aliases of one file add to it.
type Budget struct {
	// Limit is in bytes, and a multiple of a MiB.
	Limit int
	// AllowCycles counts an alias inside its own anchor as nothing, for a reader that reports it itself.
	AllowCycles bool

	spent int
	// sizes holds each anchored value's size when written out, or -1 while that is being found.
	sizes map[*yaml.Node]int
}

// Spend counts the aliases under a node, and fails once the file's are over the limit.
func (b *Budget) Spend(n *yaml.Node) error {
	_, err := b.size(n)
	return err
}

func (b *Budget) size(n *yaml.Node) (int, error) {
	if n.Kind == yaml.AliasNode {
		// An anchor comes before its aliases, so its size is known.
		size := b.sizes[n.Alias]
		if size < 0 && !b.AllowCycles {
			return 0, errCycle
		}
		size = max(size, 0)
		if b.spent += size; b.spent > b.Limit {
			return 0, fmt.Errorf("its aliases and merge keys expand to more than the limit of %d MiB", b.Limit>>20)
		}
		return size, nil
	}
	if n.Anchor != "" {
		if b.sizes == nil {
			b.sizes = map[*yaml.Node]int{}
		}
		b.sizes[n] = -1
	}
	total := valueBytes + len(n.Value)
	for _, child := range n.Content {
		size, err := b.size(child)
		if err != nil {
			return 0, err
		}
		total += size
	}
	if n.Anchor != "" {
		b.sizes[n] = total
	}
	return total, nil
}

// SpendText is Spend for whole documents. It leaves bad syntax for the caller's parser to report.
func (b *Budget) SpendText(text []byte) error {
	if !hasAnchor(text) || !mayBeAlias.Match(text) {
		return nil
	}
	defer func() { b.sizes = nil }()
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return nil //nolint:nilerr // the end, or bad syntax
		}
		if err := b.Spend(&document); err != nil {
			return err
		}
	}
}

// hasAnchor looks only at the lines with an &, because the pattern is slow.
func hasAnchor(text []byte) bool {
	if bytes.IndexByte(text, '&') < 0 {
		return false
	}
	for line := range bytes.Lines(text) {
		if bytes.IndexByte(line, '&') >= 0 && mayBeAnchor.Match(line) {
			return true
		}
	}
	return false
}
