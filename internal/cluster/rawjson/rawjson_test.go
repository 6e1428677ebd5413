package rawjson

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

// rebuild takes a value apart down to its leaves, and joins it again.
func rebuild(raw string) string {
	switch New(raw).Peek() {
	case '{':
		members := Members(raw)
		for i := range members {
			members[i].Value = rebuild(members[i].Value)
		}
		return Object(members)
	case '[':
		items := Items(raw)
		for i := range items {
			items[i] = rebuild(items[i])
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	return New(raw).Value()
}

func FuzzValidJSONIsSplitAsTheStandardLibraryReadsIt(f *testing.F) {
	for _, seed := range []string{`{}`, ` { "a" : [ 1 , {"b":null} , [] ] , "c\"}" : "\\" } `, `["]\\\"",-1e3,true]`, `"\u4e0a\n"`, `{"a":`, `[1 2]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var want, got any
		if rebuilt := rebuild(text); json.Unmarshal([]byte(text), &want) == nil {
			if err := json.Unmarshal([]byte(rebuilt), &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s became %s", text, rebuilt)
			}
		}
	})
}

func TestAt(t *testing.T) {
	const text = `{"skipped":{"name":"no"},"user":{"groups":["}"],"name":"a\tb"},"code":200}`
	for path, want := range map[string]string{"user.name": "a\tb", "code": "200", "name": "", "code.name": ""} {
		if got := New(At(text, strings.Split(path, ".")...)).Text(); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestEveryCutOffObjectFails(t *testing.T) {
	const text = `{"a":[1,{"b":"c\"d"}],"e":true}`
	for length := range len(text) + 1 {
		c := New(text[:length])
		for range c.Members() {
			c.Value()
		}
		if c.Failed() != (length < len(text)) {
			t.Errorf("%s: failed is %v", text[:length], c.Failed())
		}
	}
}
