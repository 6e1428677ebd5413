package compat

import (
	"bytes"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
)

const apiRecord = "testdata/api.txt"

var publicPackages = []string{"k8sdiag/bot", "k8sdiag/diagnose", "k8sdiag/kube", "k8sdiag/rules", "k8sdiag/silences"}

func TestReleasedAPIIsUnbroken(t *testing.T) {
	packages, err := loadPublicPackages()
	if err != nil {
		t.Fatal(err)
	}
	released := readRecord(t, apiRecord)
	current := describeAPI(packages, namesIn(released))
	for _, line := range missing(released, current) {
		now := "nothing"
		name, kind := subjectOf(line)
		if i := slices.IndexFunc(current, func(l string) bool { return strings.HasPrefix(l, name+" "+kind+" ") }); i >= 0 {
			now = current[i]
		}
		t.Errorf("code that uses the last release would break\nreleased: %s\nnow:      %s", line, now)
	}
	writeRecord(t, apiRecord, describeAPI(packages, func(string) bool { return true }))
}

func subjectOf(line string) (name, kind string) {
	words := strings.Fields(line)
	return words[0], words[1]
}

func namesIn(lines []string) func(name string) bool {
	names := map[string]bool{}
	for _, line := range lines {
		name, _ := subjectOf(line)
		names[name] = true
	}
	return func(name string) bool { return names[name] }
}

// loadPublicPackages reads the compiler's export data, which is in the build cache already.
var loadPublicPackages = sync.OnceValues(func() ([]*types.Package, error) {
	list := exec.Command("go", append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}}\t{{.Export}}\t{{.Dir}}"}, publicPackages...)...)
	list.Stderr = os.Stderr
	listing, err := list.Output()
	if err != nil {
		return nil, err
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		columns := strings.Split(strings.TrimSpace(line), "\t")
		exports[columns[0]] = columns[1]
		if strings.HasPrefix(columns[0], module) {
			// go test reuses a result until a folder that the test itself read has changed.
			if _, err := os.ReadDir(columns[2]); err != nil {
				return nil, err
			}
		}
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		data, err := os.ReadFile(exports[path])
		return io.NopCloser(bytes.NewReader(data)), err
	})
	var packages []*types.Package
	for _, path := range publicPackages {
		p, err := compiled.Import(path)
		if err != nil {
			return nil, err
		}
		packages = append(packages, p)
	}
	return packages, nil
})

func TestWhatCountsAsAnAPIBreak(t *testing.T) {
	const released = `
const Max = 3
type Ref struct { Name string 'json:"name"' }
func (Ref) String() string { return "" }
type Backend interface { Get(Ref) error }
type cursor struct { Line int }
func (*cursor) Next() {}
func Find(name string, more ...Ref) *cursor { return nil }`
	const ref = "type Ref struct { Name string 'json:\"name\"' }\nfunc (Ref) String() string { return \"\" }"
	for _, tc := range []struct{ change, old, new, broken string }{
		{"a type moves behind an alias", ref, "type Ref = model.Ref", ""},
		{"a type gets a second name", "const Max", "type Alias = Ref\nconst Max", ""},
		{"a hidden type is renamed", "cursor", "position", ""},
		{"a hidden type is exported", "cursor", "Cursor", ""},
		{"a parameter is renamed", "name string,", "target string,", ""},
		{"a field is added", "Line int", "Line, Column int", ""},
		{"a pointer method becomes a value method", "(*cursor)", "(cursor)", ""},
		{"a function is removed", "func Find", "func find", "p.Find func"},
		{"a parameter changes", "...Ref", "[]Ref", "p.Find func"},
		{"a constant changes", "= 3", "= 4", "p.Max const"},
		{"a constant gets a type", "Max =", "Max int =", "p.Max const"},
		{"a field changes", "Name string", "Name int", "p.Ref.Name field"},
		{"a tag changes", `"name"`, `"id"`, "p.Ref.Name tag"},
		{"a struct is no longer comparable", "{ Name", "{ tags []string; Name", "p.Ref comparable"},
		{"a value method becomes a pointer method", "(Ref) String", "(*Ref) String", "p.Ref.String method"},
		{"an interface gains a method", "Get(Ref) error", "Get(Ref) error; Close()", "p.Backend type"},
		{"a signature takes a look-alike", "Get(Ref)", "Get(model.Ref)", "p.Backend.Get method"},
		{"a hidden type loses a field", "Line int", "line int", "p.Find~1.Line field"},
		{"a hidden type loses a method", "Next", "next", "p.Find~1.Next pointer-method"},
	} {
		t.Run(tc.change, func(t *testing.T) {
			model := compile(t, module+"internal/model", ref, nil)
			before := describeAPI([]*types.Package{compile(t, module+"p", released, model)}, func(string) bool { return true })
			after := describeAPI([]*types.Package{compile(t, module+"p", strings.ReplaceAll(released, tc.old, tc.new), model)}, namesIn(before))
			if gone := strings.Join(missing(before, after), "\n"); (gone == "") != (tc.broken == "") || !strings.Contains(gone, tc.broken) {
				t.Errorf("want a break of %q, got:\n%s", tc.broken, gone)
			}
		})
	}
}

type onePackage struct{ *types.Package }

func (p onePackage) Import(string) (*types.Package, error) { return p.Package, nil }

// compile checks declarations, in which ' stands for a backquote.
func compile(t *testing.T, path, source string, model *types.Package) *types.Package {
	t.Helper()
	header := "package model\n"
	if model != nil {
		header = "package p\nimport \"model\"\nvar _ model.Ref\n"
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", header+strings.ReplaceAll(source, "'", "`"), 0)
	if err != nil {
		t.Fatal(err)
	}
	p, err := (&types.Config{Importer: onePackage{model}}).Check(path, files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}
