package link

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"k8sdiag/internal/text/suggest"
	"k8sdiag/internal/text/words"
)

// piece is text, and then perhaps a field.
type piece struct {
	text, field string
}

// Flaw is a mistake at a character of a template's URL, counted from 0. It never repeats the URL, which may hold a password.
type Flaw struct {
	Offset  int
	Message string
}

// Check lists the mistakes in a template's URL.
func Check(source string) []Flaw {
	pieces, flaws := parse(source)
	if flaws != nil {
		return flaws
	}
	address, _ := join(pieces, Sample("prod", time.Now()))
	if err := checkAddress(address); err != nil {
		return []Flaw{{0, err.Error()}}
	}
	return nil
}

var errTooLong = fmt.Errorf("the address is longer than Slack's limit of %d characters", MaxURL)

func checkAddress(address string) error {
	switch u, err := url.Parse(address); {
	case len(address) > MaxURL:
		return errTooLong
	case errors.As(err, new(url.EscapeError)):
		return errors.New("a % in the address starts no valid escape, or its host is not in ASCII; a percent sign is written %25")
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("it is not an address that starts with https:// or http://")
	case u.User != nil:
		return errors.New("the address holds a user or a password, which the whole channel would see")
	}
	return nil
}

// parse reads the syntax of a rule's message, with only a field's name between the braces.
func parse(source string) (pieces []piece, flaws []Flaw) {
	source = strings.TrimRightFunc(source, unicode.IsSpace)
	offset := func(rest string) int { return utf8.RuneCountInString(source[:len(source)-len(rest)]) }
	if len(source) > 2*MaxURL {
		return nil, []Flaw{{0, errTooLong.Error()}}
	}
	if i := strings.IndexFunc(source, unicode.IsControl); i >= 0 {
		return nil, []Flaw{{offset(source[i:]), "the address has a line break or a control character; write it on one line"}}
	}
	var written string
	for rest := strings.TrimSpace(source); rest != ""; {
		text, inside, found := strings.Cut(rest, "{{")
		if !found {
			return append(pieces, piece{text: text}), flaws
		}
		// People who know Go's templates write {{ .namespace }}.
		inside = strings.TrimPrefix(strings.TrimLeft(inside, " "), ".")
		var name string
		if name, rest, found = strings.Cut(inside, "}}"); !found {
			return nil, append(flaws, Flaw{offset(inside), "{{ is not closed by }}"})
		}
		field, err := fieldCalled(strings.TrimSpace(name))
		if written += text; err == nil && field != "cluster" && !pastHost(written) {
			err = fmt.Errorf("%s would choose the server; only cluster may stand before the path", field)
		}
		if err != nil {
			flaws = append(flaws, Flaw{offset(inside), err.Error()})
		}
		pieces = append(pieces, piece{text, field})
	}
	return pieces, flaws
}

func pastHost(start string) bool {
	_, rest, found := strings.Cut(start, "://")
	return strings.ContainsAny(rest, "/?#") || !found && strings.ContainsAny(start, "/?#")
}

func fieldCalled(name string) (string, error) {
	for field := range fields {
		if strings.EqualFold(field, name) {
			return field, nil
		}
	}
	name, known := words.Clip(name, 40), slices.Sorted(maps.Keys(fields))
	if meant, ok := suggest.Closest(name, known); ok {
		return "", fmt.Errorf("a link has no field %q; did you mean %s?", name, meant)
	}
	return "", fmt.Errorf("a link has no field %q; the fields are %s", name, strings.Join(known, ", "))
}
