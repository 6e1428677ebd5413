package yamlfile

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"k8sdiag/internal/text/duration"
	"k8sdiag/internal/text/suggest"
	"k8sdiag/internal/text/words"
)

// Text returns the value of a node that must hold a single one.
func Text(n *yaml.Node) (string, error) {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if n.Kind != yaml.ScalarNode {
		return "", fmt.Errorf("expected a single value, found %s; text that starts with [ or { needs quotes", describe(n))
	}
	return n.Value, nil
}

// OneOf checks that the text in target is among the choices, in any letter case, and spells it as they do.
func OneOf[T ~string](f *File, target *T, choices ...string) bool {
	typed := string(*target)
	if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, typed) }); i >= 0 {
		*target = T(choices[i])
		return true
	}
	if meant, ok := suggest.Closest(typed[:min(len(typed), 100)], choices); ok {
		f.Errorf(target, "unknown value %.60q; did you mean %s?", typed, meant)
	} else {
		f.Errorf(target, "unknown value %.60q; it must be one of %s", typed, strings.Join(choices, ", "))
	}
	return false
}

func setScalar(n *yaml.Node, into reflect.Value) error {
	text, err := Text(n)
	if err != nil {
		return err
	}
	switch text = strings.TrimSpace(text); {
	case into.Type() == reflect.TypeFor[time.Duration]():
		d, err := duration.Parse(text)
		if err != nil {
			return err
		}
		into.SetInt(int64(d))
	case into.CanInt():
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return fmt.Errorf("%.60q is not a whole number", text)
		}
		into.SetInt(number)
	case into.Kind() == reflect.Bool:
		i := slices.Index([]string{"true", "false", "yes", "no", "on", "off"}, strings.ToLower(text))
		if i < 0 {
			return fmt.Errorf("%.60q is neither true nor false", text)
		}
		into.SetBool(i%2 == 0)
	default:
		into.SetString(text)
	}
	return nil
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "keys and values"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case strings.ContainsAny(n.Value, ":："):
		return fmt.Sprintf("the text %.60q (a key needs a plain colon and a space after it)", words.WithoutLogin(n.Value))
	}
	return fmt.Sprintf("the text %.60q", n.Value)
}

var curlyQuoted = regexp.MustCompile(`^[“„‘”].*[”“’]$`)

// misread catches values that YAML reads differently from what their author meant.
func (f *File) misread(n *yaml.Node) error {
	if n.Kind != yaml.ScalarNode {
		return nil
	}
	if source := f.from(n); strings.HasPrefix(source, "!") && !strings.HasPrefix(source, "!!") {
		return errors.New("YAML reads a leading ! as a tag; put the whole value in single quotes")
	}
	if n.Style == 0 && curlyQuoted.MatchString(n.Value) {
		return fmt.Errorf(`%.60s has curly quotes; use straight ones (")`, n.Value)
	}
	return nil
}

var hashValue = regexp.MustCompile(`^[^:]*:\s+(#[^\s#]+)`)

// commentForValue finds the #alerts of "channel: #alerts".
func (f *File) commentForValue(p pair) string {
	if isNull(p.value) && p.value.Value == "" {
		if m := hashValue.FindStringSubmatch(f.from(p.key)); m != nil {
			return m[1]
		}
	}
	return ""
}

// from returns the source from a node to the end of its line.
func (f *File) from(n *yaml.Node) string {
	const farthest = 4096 // a file on one line, as JSON may be, must not cost its length for each value
	if n.Line < 1 || n.Line > len(f.lines) || n.Column > farthest {
		return ""
	}
	line, column := f.lines[n.Line-1], 1
	for i := range line {
		if column == n.Column {
			return line[i:min(len(line), i+farthest)]
		}
		column++
	}
	return ""
}
