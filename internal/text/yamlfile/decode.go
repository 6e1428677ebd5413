package yamlfile

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"k8sdiag/internal/text/suggest"
	"k8sdiag/internal/text/words"
)

// maxSteps bounds the values of a file, and the keys that are merged.
const maxSteps = 1_000_000

// Hook makes f decode every value of type T with parse.
func Hook[T any](f *File, parse func(*yaml.Node) (T, error)) {
	f.hooks[reflect.TypeFor[T]()] = func(n *yaml.Node, into reflect.Value) error {
		value, err := parse(n)
		if err == nil {
			into.Set(reflect.ValueOf(value))
		}
		return err
	}
}

// Decode fills in what target points to from node, whose place in messages is path.
// Fields are named by their yaml tag, or else their expr tag; others cannot be set.
// What the file leaves out or empty stays as it was. A field of type *yaml.Node is left for later.
func (f *File) Decode(node *yaml.Node, path string, target any) {
	f.decode(place{node: node, path: path}, reflect.ValueOf(target).Elem())
}

func (f *File) decode(at place, into reflect.Value) {
	if at.node.Kind == yaml.AliasNode {
		at.node = at.node.Alias
	}
	if !f.step(at) || isNull(at.node) {
		return
	}
	err := f.misread(at.node)
	if err == nil {
		err = f.fill(at, into)
	}
	if err != nil {
		f.report(at, "%v", err)
		at.refused = true
	}
	f.places[into.Addr().Interface()] = at
}

func (f *File) step(at place) bool {
	if f.steps++; f.steps == maxSteps {
		f.report(at, "the file holds, or its aliases expand to, more than %d values", maxSteps)
	}
	return f.steps < maxSteps
}

func (f *File) fill(at place, into reflect.Value) error {
	if hook := f.hooks[into.Type()]; hook != nil {
		return hook(at.node, into)
	}
	if node, ok := into.Addr().Interface().(**yaml.Node); ok {
		*node = at.node
		return nil
	}
	switch into.Kind() {
	case reflect.Struct, reflect.Map:
		if at.node.Kind != yaml.MappingNode {
			return fmt.Errorf("expected keys and values, found %s", describe(at.node))
		}
		f.fillMapping(at, into)
	case reflect.Slice:
		f.fillList(at, into)
	default:
		return setScalar(at.node, into)
	}
	return nil
}

// fillList takes a lone value for a list of one.
func (f *File) fillList(at place, into reflect.Value) {
	items := at.node.Content
	if at.node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{at.node}
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, node := range items {
		item := place{node: node, path: fmt.Sprintf("%s[%d]", at.path, i)}
		if isNull(node) {
			f.report(item, "the item is empty; a value that starts with # needs quotes")
			item.refused = true
			f.places[into.Index(i).Addr().Interface()] = item
		}
		f.decode(item, into.Index(i))
	}
}

func (f *File) fillMapping(at place, into reflect.Value) {
	if into.Kind() == reflect.Map {
		into.Set(reflect.MakeMap(into.Type()))
	}
	for _, p := range f.pairs(at, 0) {
		value := place{node: p.value, path: strings.TrimPrefix(at.path+"."+p.key.Value, ".")}
		if comment := f.commentForValue(p); comment != "" {
			f.report(value, "%s is read as a comment; write %q", comment, comment)
		}
		if into.Kind() == reflect.Map {
			element := reflect.New(into.Type().Elem()).Elem()
			f.decode(value, element)
			into.SetMapIndex(reflect.ValueOf(p.key.Value), element)
		} else if field, ok := fieldNamed(into.Type(), p.key.Value); ok {
			f.decode(value, into.FieldByIndex(field.Index))
		} else {
			f.report(place{node: p.key, path: at.path}, "unknown key %.60q; %s", words.WithoutLogin(p.key.Value), keyHint(p.key.Value, into.Type()))
		}
	}
}

type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's keys, and after them those that << merges in. yaml.v3 can merge
// too, but drops the keys' positions, and gives up on a mapping at its first repeated key.
func (f *File) pairs(at place, depth int) []pair {
	const maxMergeDepth = 20
	var all []pair
	var merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i+1 < len(at.node.Content) && f.step(at); i += 2 {
		key, value := at.node.Content[i], at.node.Content[i+1]
		switch line, seen := lines[key.Value]; {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case seen:
			f.report(place{node: key, path: at.path}, "key %.60q is given twice; it first stands on line %d", key.Value, line)
		default:
			lines[key.Value] = key.Line
			all = append(all, pair{key, value})
		}
	}
	for _, node := range merged {
		if node.Kind == yaml.AliasNode {
			node = node.Alias
		}
		if node.Kind != yaml.MappingNode || depth == maxMergeDepth || !f.step(at) {
			f.report(at, "<< must name keys and values, and not itself")
			break
		}
		for _, p := range f.pairs(place{node: node, path: at.path}, depth+1) {
			if _, seen := lines[p.key.Value]; !seen {
				lines[p.key.Value] = p.key.Line
				all = append(all, p)
			}
		}
	}
	return all
}

// Keys yields the keys of the struct that target points to, each with a pointer to its field.
func Keys(target any) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		value := reflect.ValueOf(target).Elem()
		for _, field := range reflect.VisibleFields(value.Type()) {
			if Key(field) != "" && !yield(Key(field), value.FieldByIndex(field.Index).Addr().Interface()) {
				return
			}
		}
	}
}

// Key gives the name of a field in files, or "" if it has none.
func Key(field reflect.StructField) string {
	if key := field.Tag.Get("yaml"); key != "" {
		return key
	}
	return field.Tag.Get("expr")
}

func fieldNamed(t reflect.Type, key string) (reflect.StructField, bool) {
	for _, field := range reflect.VisibleFields(t) {
		if key != "" && Key(field) == key {
			return field, true
		}
	}
	return reflect.StructField{}, false
}

func keyHint(typed string, t reflect.Type) string {
	var keys, below []string
	for _, field := range reflect.VisibleFields(t) {
		if Key(field) == "" {
			continue
		}
		keys = append(keys, Key(field))
		if field.Type.Kind() == reflect.Struct {
			if _, ok := fieldNamed(field.Type, strings.TrimPrefix(typed, Key(field)+".")); ok {
				below = append(below, Key(field))
			}
		}
	}
	switch meant, ok := suggest.Closest(typed[:min(len(typed), 100)], keys); {
	case hasOddSpace.MatchString(typed):
		return "it holds a no-break or wide space; use plain spaces"
	case len(below) > 0:
		return "it belongs, indented, under " + strings.Join(below, " or ")
	case ok:
		return "did you mean " + meant + "?"
	}
	slices.Sort(keys)
	return "the keys here are " + strings.Join(keys, ", ")
}
