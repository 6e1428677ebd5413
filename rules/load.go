package rules

import (
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"k8sdiag/internal/text/yamlfile"
)

const maxRules = 2000

//go:embed default.yaml
var defaultYAML []byte

// File is YAML that holds a list of rules, alone or under the key "rules".
type File struct {
	// Name is how errors refer to the file.
	Name string
	Data []byte
	// Shared is set if the caller checks the file's other keys.
	Shared bool
}

var defaults = sync.OnceValue(func() *Set {
	set, err := load(&Set{}, []File{{Name: "default.yaml", Data: defaultYAML}})
	if err != nil {
		panic(err) // the file is part of the program
	}
	for _, r := range set.rules {
		r.Origin = ""
	}
	return set
})

// Default returns the embedded rules.
func Default() *Set { return defaults() }

// Load lays files over the default rules. An entry with a default rule's ID
// changes only the keys that it gives; any other is a new rule, and is tried
// before the defaults. The error names every problem, one to a line, with its file, line and column.
func Load(files ...File) (*Set, error) { return load(Default(), files) }

// loader builds a Set from the added rules and then its copy of the base.
type loader struct {
	base    Set
	added   []*Rule
	origins map[string]string
	budget  loadBudget
}

func load(base *Set, files []File) (*Set, error) {
	l := loader{base: Set{base.Rules()}, origins: map[string]string{}}
	var errs []error
	for _, source := range files {
		f, err := yamlfile.Parse(source.Name, source.Data)
		if err == nil {
			l.read(f, source.Shared)
			err = f.Err()
		}
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return &Set{append(l.added, l.base.rules...)}, nil
}

func (l *loader) read(f *yamlfile.File, shared bool) {
	var top struct {
		Rules []*yaml.Node `yaml:"rules"`
	}
	switch list := yamlfile.Child(f.Root, "rules"); {
	case shared && list != nil:
		f.Decode(list, "rules", &top.Rules)
	case shared:
	case f.Root.Kind == yaml.SequenceNode:
		f.Decode(f.Root, "rules", &top.Rules)
	default:
		f.Decode(f.Root, "", &top)
	}
	if len(l.origins)+len(top.Rules) > maxRules {
		f.Errorf(&top.Rules, "more than %d rules", maxRules)
		return
	}
	for i, node := range top.Rules {
		if node != nil {
			l.readRule(f, node, i)
		}
	}
}

func (l *loader) readRule(f *yamlfile.File, node *yaml.Node, position int) {
	path, overridden := fmt.Sprintf("rules[%d]", position), -1
	if id := yamlfile.Child(node, "id"); id != nil && id.Value != "" {
		path, overridden = fmt.Sprintf("rules[%.60s]", id.Value), l.base.index(strings.ToLower(strings.TrimSpace(id.Value)))
	}
	if overridden >= 0 && isOwnRule(node, l.base.rules[overridden]) {
		// The user may have had the id before a default rule did.
		renamed := *l.base.rules[overridden]
		renamed.ID = "default." + renamed.ID
		l.base.rules[overridden], overridden = &renamed, -1
	}
	r := &Rule{}
	if overridden >= 0 {
		*r = *l.base.rules[overridden]
	}
	f.Decode(node, path, r)
	r.Origin = fmt.Sprintf("%s:%d", f.Name, node.Line)
	c := checker{f, r, &l.budget}
	if overridden >= 0 {
		c.override(l.base.rules[overridden])
		l.base.rules[overridden] = r
	} else {
		c.complete(&l.base)
		l.added = append(l.added, r)
	}
	c.check()
	if first, twice := l.origins[r.ID]; twice && r.ID != "" {
		f.Errorf(&r.ID, "rule %s is given twice; it first stands at %s", r.ID, first)
	}
	l.origins[r.ID] = r.Origin
}

// isOwnRule reports an entry that is a whole rule for another signal, and so cannot be meant to change its namesake.
func isOwnRule(node *yaml.Node, namesake *Rule) bool {
	signal := yamlfile.Child(node, "signal")
	return signal != nil && !strings.EqualFold(strings.TrimSpace(signal.Value), namesake.Signal) && yamlfile.Child(node, "verdict") != nil
}
