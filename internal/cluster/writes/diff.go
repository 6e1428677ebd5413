package writes

import (
	"slices"
	"strings"

	"k8sdiag/internal/cluster/rawjson"
	"k8sdiag/internal/text/words"
)

const (
	maxChangeValue = 120
	// MaxName bounds a name, and one key of a path.
	MaxName = 320
	// maxChanges is the number of paths past which a write lists their parents instead.
	maxChanges = 48
)

// fieldChange is a Change before it is shortened. Its strings point into the two forms.
type fieldChange struct {
	steps []pathStep
	// before and after are JSON, or empty where the field is absent.
	before, after string
	reordered     bool
}

// pathStep is a key of an object or, if item is set, the key of a list's item.
type pathStep struct {
	key  string
	item bool
}

// step returns the key of the i-th step, or "" past the end.
func (c fieldChange) step(i int) string {
	if i >= len(c.steps) {
		return ""
	}
	return c.steps[i].key
}

// fieldPath brackets every key that users choose, so that a dot in one is never taken for a step.
func fieldPath(steps []pathStep) string {
	var b strings.Builder
	b.Grow(64)
	for i, s := range steps {
		bracket := s.item || strings.ContainsAny(s.key, "./[] ")
		if i > 0 {
			switch steps[i-1].key {
			case "labels", "annotations", "data", "binaryData":
				bracket = true
			}
		}
		key := words.Clip(s.key, MaxName)
		switch {
		case bracket:
			b.WriteByte('[')
			b.WriteString(key)
			b.WriteByte(']')
		case i > 0:
			b.WriteByte('.')
			fallthrough
		default:
			b.WriteString(key)
		}
	}
	return b.String()
}

type formDiffer struct {
	steps   []pathStep
	changes []fieldChange
	// nulls makes a null a change even where nothing was, as it is in a patch.
	nulls bool
}

// diffForms lists the fields in which two JSON objects differ.
func diffForms(before, after string) []fieldChange {
	d := formDiffer{steps: make([]pathStep, 0, 8)}
	d.values(before, after)
	return d.changes
}

// patchedFields lists the fields that a patch sets or removes.
func patchedFields(patch string) []fieldChange {
	d := formDiffer{nulls: true}
	d.values("", patch)
	return d.changes
}

func (d *formDiffer) add(c fieldChange) {
	c.steps = slices.Clone(d.steps)
	d.changes = append(d.changes, c)
}

func (d *formDiffer) enter(step pathStep, before, after string) {
	// Keys such as $setElementOrder are a patch's directives, not fields.
	if before == after || strings.HasPrefix(step.key, "$") {
		return
	}
	d.steps = append(d.steps, step)
	d.values(before, after)
	d.steps = d.steps[:len(d.steps)-1]
}

func (d *formDiffer) values(before, after string) {
	if after == "null" {
		if after = ""; d.nulls {
			d.add(fieldChange{})
		}
	}
	if before == "null" {
		before = ""
	}
	both := func(opener byte) bool {
		return (before == "" || before[0] == opener) && (after == "" || after[0] == opener) && len(d.steps) <= maxFormDepth
	}
	switch {
	case before == after:
	case both('{') && (before != "" && after != "" || !d.atTaint()):
		d.pairs(rawjson.Members(before), rawjson.Members(after), false)
	case both('['):
		d.lists(before, after)
	case before == "" || after == "" || rawjson.Unquote(before) != rawjson.Unquote(after):
		d.add(fieldChange{before: before, after: after})
	}
}

// atTaint tells that a taint is being compared: one comes and goes as a whole.
func (d *formDiffer) atTaint() bool { return len(d.steps) == 3 && d.steps[1].key == "taints" }

// pairs compares values by key, and reports whether those on both sides kept their order.
func (d *formDiffer) pairs(before, after []rawjson.Member, item bool) (inOrder bool) {
	// The keys nearly always line up, and then no index is needed.
	for len(before) > 0 && len(after) > 0 && before[0].Key == after[0].Key {
		d.enter(pathStep{after[0].Key, item}, before[0].Value, after[0].Value)
		before, after = before[1:], after[1:]
	}
	index := make(map[string]int, len(before))
	for i, m := range before {
		index[m.Key] = i
	}
	inOrder, last := true, -1
	for _, m := range after {
		old := ""
		if i, ok := index[m.Key]; ok {
			old, inOrder, last = before[i].Value, inOrder && i > last, i
			delete(index, m.Key)
		}
		d.enter(pathStep{m.Key, item}, old, m.Value)
	}
	for _, m := range before {
		if _, left := index[m.Key]; left {
			d.enter(pathStep{m.Key, item}, m.Value, "")
		}
	}
	return inOrder
}

// listKeys are the fields that may tell a list's items apart, in the order tried.
var listKeys = [][]string{{"name"}, {"type"}, {"uid"}, {"mountPath"}, {"containerPort"}, {"port"}, {"ip"}}

func (d *formDiffer) lists(before, after string) {
	old, now := rawjson.Items(before), rawjson.Items(after)
	candidates := listKeys
	if n := len(d.steps); n > 0 {
		switch d.steps[n-1].key {
		case "taints":
			candidates = [][]string{{"key", "effect"}}
		case "conditions":
			candidates = [][]string{{"type"}}
		case "images":
			if len(old) == 1 && len(now) == 1 && strings.Contains(after, withheldMark) && rawjson.At(old[0], "names") != "" {
				d.add(fieldChange{before: before, after: after, reordered: rawjson.At(old[0], "names") == rawjson.At(now[0], "names")})
				return
			}
		}
	}
	for _, fields := range candidates {
		if a, ok := keyedItems(old, fields); ok {
			if b, ok := keyedItems(now, fields); ok {
				if !d.pairs(a, b, true) {
					d.add(fieldChange{reordered: true})
				}
				return
			}
		}
	}
	if slices.EqualFunc(old, now, func(a, b string) bool { return a == b || len(diffForms(a, b)) == 0 }) {
		return
	}
	slices.Sort(old)
	slices.Sort(now)
	d.add(fieldChange{before: before, after: after, reordered: slices.Equal(old, now)})
}

// keyedItems fails unless every item has those fields and no two are alike in them.
func keyedItems(items, fields []string) ([]rawjson.Member, bool) {
	keyed := make([]rawjson.Member, len(items))
	seen := make(map[string]bool, len(items))
	for i, item := range items {
		key := rawjson.Unquote(rawjson.At(item, fields[0]))
		if key != "" && len(fields) > 1 {
			key += ":" + rawjson.Unquote(rawjson.At(item, fields[1]))
		}
		if key == "" || seen[key] {
			return nil, false
		}
		seen[key], keyed[i] = true, rawjson.Member{Key: key, Value: item}
	}
	return keyed, true
}

// publicChanges shortens changes. Past maxChanges it names parents, so that the paths still cover all that changed.
func publicChanges(changes []fieldChange) []Change {
	if len(changes) == 0 {
		return nil
	}
	if len(changes) <= maxChanges {
		out := make([]Change, len(changes))
		for i, c := range changes {
			out[i] = Change{Path: fieldPath(c.steps)}
			if c.reordered {
				out[i].New = "(reordered)"
			} else {
				out[i].Old, out[i].New = shownValue(c, c.before), shownValue(c, c.after)
			}
		}
		return out
	}
	var out []Change
	for depth := 3; depth > 0 && (out == nil || len(out) > maxChanges); depth-- {
		out = nil
		for _, c := range changes {
			path := fieldPath(c.steps[:min(depth, len(c.steps))])
			if len(out) == 0 || out[len(out)-1].Path != path {
				out = append(out, Change{Path: path})
			}
		}
	}
	return slices.Clone(out[:min(len(out), maxChanges)])
}

func shownValue(c fieldChange, raw string) string {
	switch {
	case raw == "" || strings.Contains(raw, withheldMark):
		return ""
	case len(c.steps) == 3 && c.step(1) == "taints":
		if raw = rawjson.At(raw, "value"); raw == "" {
			return "(set)"
		}
	case raw == `""`:
		return "(set)"
	}
	return strings.Clone(words.Clip(rawjson.Unquote(raw), maxChangeValue))
}
