package patch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"k8sdiag/kube"
)

// identifiers are the fields by which a reader finds an item of a list, the most telling first. None holds a label's value.
var identifiers = []string{"name", "key", "topologyKey", "containerPort", "port", "host", "path", "type"}

// field is a value in an object, with what a patch does to it.
type field struct {
	key string
	// scalar is a string, a json.Number or a bool, and nil for a map or a list.
	scalar   json.Token
	children []*field
	list     bool
	// written is set on a value that the patch gives, and touched on all that leads to a change.
	written, removed, touched bool
	note                      string
}

// YAML shows what a JSON patch changes, as lines of the object's manifest. The patch starts at base, where before stands.
func YAML[T any](ref kube.Ref, base string, before T, ops []Op) string {
	root := parse(JSON(before))
	for _, op := range ops {
		if op.Op != "test" {
			root.apply(op)
		}
	}
	return root.manifest(ref, base)
}

// MergeYAML is YAML for a merge patch, in which null removes a field.
func MergeYAML(ref kube.Ref, base, body string) string {
	root := parse([]byte(body))
	root.written = true
	return root.manifest(ref, base)
}

func parse(document []byte) *field {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	return decode(decoder)
}

// decode keeps the order of fields, which is the one that people know from manifests.
func decode(d *json.Decoder) *field {
	f := &field{}
	token, _ := d.Token() // the JSON is our own
	switch value := token.(type) {
	case nil:
		f.removed = true
	case json.Delim:
		for f.list = value == '['; d.More(); {
			key := json.Token("")
			if !f.list {
				key, _ = d.Token()
			}
			child := decode(d)
			child.key = fmt.Sprint(key)
			f.children = append(f.children, child)
		}
		_, _ = d.Token()
	default:
		f.scalar = value
	}
	return f
}

// quote leaves a text bare where YAML reads it back as it is.
func quote(text string) string {
	if encoded, _ := yaml.Marshal(text); string(encoded) == text+"\n" {
		return text
	}
	return string(JSON(text))
}

func (f *field) apply(op Op) {
	steps := strings.Split(op.Path, "/")[1:]
	for _, step := range steps[:len(steps)-1] {
		f.touched = true
		f = f.child(step, false)
	}
	f.touched = true
	last := f.child(steps[len(steps)-1], op.Op == "add")
	switch op.Op {
	case "remove":
		last.removed = true
	case "copy":
		*last = field{key: last.key, note: "a copy of " + op.From[strings.LastIndex(op.From, "/")+1:] + ", but for:"}
	default:
		value := parse(op.Value)
		value.key, value.note, value.written = last.key, last.note, true
		if !f.list && value.scalar == nil && len(last.children) > 0 {
			value.note = "in place of what is there"
		}
		*last = *value
	}
	last.touched = true
}

// child takes one step of a JSON pointer. It makes what is absent, since the model keeps only part of an object.
func (f *field) child(step string, insert bool) *field {
	index, err := strconv.Atoi(step)
	if f.list = f.list || len(f.children) == 0 && (err == nil || step == "-"); !f.list {
		key := strings.NewReplacer("~1", "/", "~0", "~").Replace(step)
		if i := slices.IndexFunc(f.children, func(c *field) bool { return c.key == key }); i >= 0 {
			f.children[i].removed = false
			return f.children[i]
		}
		f.children = append(f.children, &field{key: key})
		return f.children[len(f.children)-1]
	}
	at := len(f.children)
	if step != "-" {
		// Removed items stay to be shown, but no longer count.
		for at = 0; index > 0 || at < len(f.children) && f.children[at].removed; at++ {
			if at == len(f.children) {
				f.children = append(f.children, &field{})
			}
			if !f.children[at].removed {
				index--
			}
		}
	}
	if insert {
		f.children = slices.Insert(f.children, at, &field{note: "add this item"})
	} else if at == len(f.children) {
		f.children = append(f.children, &field{})
	}
	return f.children[at]
}

func (f *field) manifest(ref kube.Ref, base string) string {
	lines := f.lines(f.written)
	if len(lines) == 0 {
		return ""
	}
	heading := fmt.Sprintf("# %s %s", ref.Kind, ref.Name)
	if base != "" {
		heading += ", under " + strings.ReplaceAll(base[1:], "/", ".")
	}
	return heading + "\n" + strings.Join(lines, "\n")
}

// lines writes what changed within f, or all of it.
func (f *field) lines(whole bool) (lines []string) {
	for i, c := range f.children {
		switch {
		case !whole && !c.touched:
		case f.list:
			lines = append(lines, c.asItem(i, whole || c.written)...)
		default:
			lines = append(lines, c.asMember(whole || c.written)...)
		}
	}
	return lines
}

func (f *field) asMember(whole bool) []string {
	if f.removed {
		return []string{quote(f.key) + ": null  # remove this field"}
	}
	inner, indent := f.lines(whole), "  "
	if len(inner) == 0 {
		return []string{remark(quote(f.key)+": "+f.inline(), f.note)}
	}
	if f.list {
		indent = ""
	}
	lines := []string{remark(quote(f.key)+":", f.note)}
	for _, line := range inner {
		lines = append(lines, indent+line)
	}
	return lines
}

func (f *field) asItem(index int, whole bool) []string {
	lines, note := f.lines(whole), f.note
	id, place := f.identifier(), fmt.Sprint("item ", index+1)
	switch {
	case f.removed && id != nil:
		return []string{fmt.Sprintf("# remove %s, with %s: %s", place, id.key, id.inline())}
	case f.removed:
		return []string{"# remove " + place}
	case len(lines) == 0:
		lines = []string{f.inline()}
	case !whole && id != nil && !id.touched:
		lines = append([]string{id.key + ": " + id.inline()}, lines...)
	}
	// Only a name is sure to be unique.
	if note == "" && f.touched && index > 0 && (id == nil || id.key != "name" || id.touched || whole) {
		note = place
	}
	for i := range lines {
		if lines[i] = "  " + lines[i]; i == 0 {
			lines[i] = remark("-"+lines[i][1:], note)
		}
	}
	return lines
}

func (f *field) identifier() *field {
	for _, key := range identifiers {
		if i := slices.IndexFunc(f.children, func(c *field) bool { return c.key == key && c.scalar != nil && c.scalar != "" }); i >= 0 {
			return f.children[i]
		}
	}
	return nil
}

func (f *field) inline() string {
	switch text, isText := f.scalar.(string); {
	case isText:
		return quote(text)
	case f.scalar != nil:
		return fmt.Sprint(f.scalar)
	case f.list:
		return "[]"
	}
	return "{}"
}

func remark(line, note string) string {
	if note == "" {
		return line
	}
	return line + "  # " + note
}
