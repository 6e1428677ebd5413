package diagnose_test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
)

var (
	traitParameter = regexp.MustCompile(`\$(\d)(?:<([^>]*)>)?`)
	scenarioTime   = regexp.MustCompile(`\bT[-+]\d[\dhms]*\b`)
	nameRange      = regexp.MustCompile(`^(.*?)(\d+)\.\.(\d+)$`)
)

// definitions are the named pieces that scenarios share.
type definitions struct {
	traits map[string]string
	setups map[string][]string
}

func isDefinition(section txtar.File) bool {
	return section.Name == "traits" || strings.HasPrefix(section.Name, "setup ")
}

func definitionsIn(archives ...*txtar.Archive) definitions {
	d := definitions{map[string]string{}, map[string][]string{}}
	for _, archive := range archives {
		for _, section := range archive.Files {
			statements := statementsOf(string(section.Data))
			if name, ok := strings.CutPrefix(section.Name, "setup "); ok {
				d.setups[name] = statements
			} else if isDefinition(section) {
				for _, statement := range statements {
					name, body, _ := strings.Cut(statement, " = ")
					d.traits[name] = body
				}
			}
		}
	}
	return d
}

// statementsOf joins indented lines to the one before, and drops comments, questions and answers.
func statementsOf(text string) []string {
	var statements []string
	for line := range strings.Lines(text) {
		switch line[0] {
		case '\n', '#', '?', '|':
		case ' ':
			statements[len(statements)-1] += " " + strings.TrimSpace(line)
		default:
			statements = append(statements, strings.TrimSpace(line))
		}
	}
	return statements
}

// splitOutside splits at the separators that stand outside quotes and brackets.
func splitOutside(text string, separator byte) []string {
	var parts []string
	depth, start, quoted := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '(' || c == '{' || c == '[':
			depth++
		case c == ')' || c == '}' || c == ']':
			depth--
		case c == separator && depth == 0:
			parts, start = append(parts, strings.TrimSpace(text[start:i])), i+1
		}
	}
	return slices.DeleteFunc(append(parts, strings.TrimSpace(text[start:])), func(part string) bool { return part == "" })
}

// parseCall takes "exited(1, Error)" apart.
func parseCall(part string) (name string, args []string) {
	name, rest, _ := strings.Cut(part, "(")
	return name, splitOutside(strings.TrimSuffix(rest, ")"), ',')
}

// expand replaces traits by what they stand for, until only fields and built-in words are left.
func (d definitions) expand(parts []string) []string {
	var expanded []string
	for _, part := range parts {
		name, args := parseCall(part)
		body, isTrait := d.traits[name]
		if !isTrait {
			expanded = append(expanded, part)
			continue
		}
		body = traitParameter.ReplaceAllStringFunc(body, func(parameter string) string {
			m := traitParameter.FindStringSubmatch(parameter)
			if i := int(m[1][0] - '1'); i < len(args) {
				return args[i]
			}
			return cmp.Or(m[2], "null")
		})
		expanded = append(expanded, d.expand(splitOutside(body, ' '))...)
	}
	return expanded
}

// expandNames reads "a,b" and "n1..30".
func expandNames(list string) []string {
	var names []string
	for _, name := range splitOutside(list, ',') {
		m := nameRange.FindStringSubmatch(name)
		if m == nil {
			names = append(names, name)
			continue
		}
		first, _ := strconv.Atoi(m[2])
		last, _ := strconv.Atoi(m[3])
		for i := first; i <= last; i++ {
			names = append(names, fmt.Sprintf("%s%0*d", m[1], len(m[2]), i))
		}
	}
	return names
}

func (c *scenarioCluster) duration(text string) time.Duration {
	d, err := time.ParseDuration(strings.TrimPrefix(text, "T"))
	c.check(err)
	return d
}

// fields is an object, or a part of one, as JSON decodes it.
type fields = map[string]any

// mergeFields lays changes over a copy of base. A null removes a field, and
// the items of a list merge by name or by type where they have one.
func mergeFields(base, changes any) any {
	switch changes := changes.(type) {
	case fields:
		merged := fields{}
		old, _ := base.(fields)
		for key, value := range old {
			merged[key] = value
		}
		for key, value := range changes {
			if merged[key] = mergeFields(old[key], value); value == nil {
				delete(merged, key)
			}
		}
		return merged
	case []any:
		old, _ := base.([]any)
		if len(changes) == 0 || itemKey(changes[0]) == nil {
			old = nil
		}
		merged := append([]any{}, old...)
		for _, item := range changes {
			if i := slices.IndexFunc(old, func(had any) bool { return itemKey(had) == itemKey(item) }); i >= 0 {
				merged[i] = mergeFields(old[i], item)
			} else {
				merged = append(merged, mergeFields(nil, item))
			}
		}
		return merged
	}
	return changes
}

func itemKey(item any) any {
	f, _ := item.(fields)
	return cmp.Or(f["name"], f["type"])
}

// nestedAt wraps a value in the fields of a dotted path.
func nestedAt(path string, value any) any {
	for _, key := range slices.Backward(splitOutside(path, '.')) {
		value = fields{key: value}
	}
	return value
}

func fieldAt(value any, path string) any {
	for _, key := range splitOutside(path, '.') {
		f, _ := value.(fields)
		value = f[key]
	}
	return value
}
