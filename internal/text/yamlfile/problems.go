package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"k8sdiag/internal/text/words"
)

const maxShown = 50

// place is a value's position in the file. path reads like "routes[1].channel".
type place struct {
	node *yaml.Node
	path string
	// refused values have been reported, and need no second complaint.
	refused bool
}

type problem struct {
	line, column int
	text         string
}

// Given reports whether the file set what target points to, even if wrongly.
func (f *File) Given(target any) bool {
	_, ok := f.places[target]
	return ok
}

// Line gives the line of the value that was decoded into target, or 0.
func (f *File) Line(target any) int {
	if p, ok := f.places[target]; ok {
		return p.node.Line
	}
	return 0
}

// Errorf records a problem with the value that was decoded into target.
func (f *File) Errorf(target any, format string, args ...any) {
	if p := f.places[target]; !p.refused {
		f.report(p, format, args...)
	}
}

// ErrorIn records a problem at a character, counted from 0, of the text that was decoded into target.
func (f *File) ErrorIn(target *string, offset int, message string) {
	p := f.places[target]
	if p.refused {
		return
	}
	if p.node != nil {
		if p.node.Style == 0 && p.node.LineComment != "" && strings.Count(*target, "(") > strings.Count(*target, ")") {
			message += "; YAML took the rest, from #, for a comment: put the whole value in single quotes"
		}
		line, column := f.locate(p.node, offset)
		p.node = &yaml.Node{Line: line, Column: column}
	}
	f.report(p, "%s", message)
}

// locate follows a scalar's characters through the source, which has quotes, escapes and folding besides.
func (f *File) locate(scalar *yaml.Node, offset int) (line, column int) {
	value := []rune(scalar.Value)
	wanted := slices.DeleteFunc(value[:min(max(offset, 0)+1, len(value))], unicode.IsSpace)
	line, column = scalar.Line, scalar.Column
	if scalar.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		line, column = line+1, 1
	} else if scalar.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		column++
	}
	for ; len(wanted) > 0 && line <= len(f.lines); line, column = line+1, 1 {
		for source := []rune(f.lines[line-1]); column <= len(source); column++ {
			if source[column-1] == wanted[0] {
				if wanted = wanted[1:]; len(wanted) == 0 {
					return line, column
				}
			}
		}
	}
	return scalar.Line, scalar.Column
}

func (f *File) report(at place, format string, args ...any) {
	p := problem{text: fmt.Sprintf(format, args...)}
	if at.path != "" {
		p.text = at.path + ": " + p.text
	}
	if at.node != nil {
		p.line, p.column = at.node.Line, at.node.Column
	}
	f.problems = append(f.problems, p)
}

// Err returns the problems, one to a line in the order of the file, or nil.
func (f *File) Err() error {
	slices.SortStableFunc(f.problems, func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.column, b.column))
	})
	var errs []error
	if len(f.problems) > 0 {
		errs = append(errs, f.pasteError())
	}
	for _, p := range f.problems[:min(len(f.problems), maxShown)] {
		where := f.Name
		if p.line > 0 {
			where = fmt.Sprintf("%s:%d:%d", f.Name, p.line, p.column)
		}
		errs = append(errs, fmt.Errorf("%s: %s", where, words.Inert(words.Clip(p.text, 600))))
	}
	if more := len(f.problems) - maxShown; more > 0 {
		errs = append(errs, fmt.Errorf("%s: and %s", f.Name, words.Count(more, "more problem")))
	}
	return errors.Join(errs...)
}
