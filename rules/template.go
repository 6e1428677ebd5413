package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/expr-lang/expr/vm"

	"k8sdiag/internal/text/words"
)

const maxMessageLength = 2000

// template is text with {{ expressions }}. They are expr, as conditions are, so they are typed and checked at load.
type template []templatePart

// templatePart is text, and then perhaps a value.
type templatePart struct {
	text  string
	value *vm.Program
}

func (b *loadBudget) compileTemplate(source, kind string) (t template, flaws []flaw) {
	if utf8.RuneCountInString(source) > maxMessageLength {
		return nil, []flaw{{0, fmt.Sprintf("the message is longer than %d characters", maxMessageLength)}}
	}
	for rest := source; rest != ""; {
		text, after, found := strings.Cut(rest, "{{")
		if !found {
			return append(t, templatePart{text: text}), flaws
		}
		// People who know Go's templates write {{ .namespace }}.
		after = strings.TrimPrefix(strings.TrimLeft(after, " "), ".")
		start := utf8.RuneCountInString(source[:len(source)-len(after)])
		var expression string
		if expression, rest, found = strings.Cut(after, "}}"); !found {
			return nil, append(flaws, flaw{start, "{{ is not closed by }}"})
		}
		program, inner := b.compile(expression, kind)
		for _, f := range inner {
			flaws = append(flaws, flaw{start + f.offset, f.message})
		}
		t = append(t, templatePart{text, program})
	}
	return t, flaws
}

func (t template) render(env any) (string, error) {
	var b strings.Builder
	for _, part := range t {
		b.WriteString(part.text)
		if part.value != nil {
			value, err := run(part.value, env)
			if err != nil {
				return "", err
			}
			b.WriteString(show(value))
		}
	}
	return words.Clip(b.String(), maxMessageLength), nil
}

func show(value any) string {
	var items []string
	switch v := value.(type) {
	case nil:
	case time.Duration:
		return words.Duration(v)
	case []string:
		items = v
	case []any:
		for _, item := range v {
			items = append(items, show(item))
		}
	case map[string]string:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			items = append(items, key+"="+v[key])
		}
	default:
		return fmt.Sprint(v)
	}
	return strings.Join(items, ", ")
}
