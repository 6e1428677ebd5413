package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"k8sdiag/internal/schedule"
	"k8sdiag/internal/text/yamlfile"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

// Load reads a config file and its rule files; "" gives the defaults.
// The error names every problem, one to a line, with its file, line and column.
func Load(path string) (*Config, error) {
	c, _, err := load(path)
	return c, err
}

// load returns what it read even if that is invalid, so that a watcher knows when to try again.
func load(path string) (*Config, source, error) {
	if path == "" {
		return loadText("", nil)
	}
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, source{path: path}, fmt.Errorf("reading the config: %w", err)
	}
	return loadText(path, data)
}

func loadText(path string, data []byte) (*Config, source, error) {
	src := source{path: path, files: []rules.File{{Name: path, Data: data, Shared: true}}}
	f, err := yamlfile.Parse(path, data)
	if err != nil {
		return nil, src, err
	}
	addHooks(f)
	doc := document{Config: defaults()}
	f.Decode(f.Root, "", &doc)
	c := checker{f, &doc.Config}

	for i := range c.RuleFiles {
		c.resolve(&c.RuleFiles[i])
		files, err := ReadRuleFiles(c.RuleFiles[i], src.files)
		if err != nil {
			f.Errorf(&c.RuleFiles[i], "%v", err)
		}
		src.files = append(src.files, files...)
	}
	src.patterns = c.RuleFiles
	var rulesErr error
	c.Rules, rulesErr = rules.Load(src.files...)

	c.checkProcess()
	c.checkClusters()
	c.checkDelivery()
	c.checkAlertmanager()
	c.checkAccess()
	c.checkWhitelistAndMaintenance()
	if err := errors.Join(f.Err(), rulesErr); err != nil {
		return nil, src, err
	}
	c.source = src
	return c.Config, src, nil
}

// RuleSources returns the config file and its rule files, as they were read.
func (c *Config) RuleSources() []rules.File { return slices.Clone(c.source.files) }

// ReadRuleFiles reads what a pattern names, except files already read. Only a pattern with wildcards may name nothing.
func ReadRuleFiles(pattern string, already []rules.File) ([]rules.File, error) {
	paths := []string{pattern}
	if _, err := os.Stat(pattern); err != nil && strings.ContainsAny(pattern, "*?[") {
		if paths, err = filepath.Glob(pattern); err != nil {
			return nil, fmt.Errorf("%q: %w", pattern, err)
		}
		// Editors' lock files and a ConfigMap's ..data are hidden, as from a shell.
		paths = slices.DeleteFunc(paths, func(p string) bool { return strings.HasPrefix(filepath.Base(p), ".") })
	}
	var files []rules.File
	for _, path := range paths {
		if among(already, path) {
			continue
		}
		data, err := yamlfile.Read(path)
		if err != nil {
			return files, err
		}
		files = append(files, rules.File{Name: path, Data: data})
	}
	return files, nil
}

func addHooks(f *yamlfile.File) {
	yamlfile.Hook(f, parseMatchers)
	yamlfile.Hook(f, parseSchedule)
	yamlfile.Hook(f, func(n *yaml.Node) (silences.Recurrence, error) { return parseSchedule(n) })
}

func parseSchedule(n *yaml.Node) (schedule.Schedule, error) {
	text, err := yamlfile.Text(n)
	if err != nil {
		return schedule.Schedule{}, err
	}
	return schedule.Parse(text)
}

// parseMatchers takes one text, a list of texts, or keys with the values that they must equal.
func parseMatchers(n *yaml.Node) (silences.Matchers, error) {
	items := n.Content
	if n.Kind == yaml.ScalarNode {
		items = []*yaml.Node{n}
	}
	var texts []string
	for i, item := range items {
		text, err := yamlfile.Text(item)
		switch {
		case err != nil:
			return nil, fmt.Errorf("expected matchers such as [namespace=shop, severity=critical]: %w", err)
		case n.Kind == yaml.MappingNode && i%2 == 1:
			texts[len(texts)-1] += "=" + strconv.Quote(text)
		default:
			texts = append(texts, text)
		}
	}
	return silences.ParseMatchers(texts)
}
