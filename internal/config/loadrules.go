package config

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"k8sdiag/internal/text/yamlfile"
	"k8sdiag/rules"
)

// LoadRules checks files that may each be a config or a rule file; "-" is stdin.
// It returns the rules of the last config, which is configPath if there is no other, with the rule files added.
func LoadRules(stdin io.Reader, configPath string, paths []string) (*rules.Set, error) {
	base, err := Load(configPath)
	errs := []error{err}
	var extra []rules.File
	for _, path := range paths {
		file, f, err := parseArgument(stdin, path)
		switch {
		case err != nil:
		case yamlfile.Child(f.Root, "tests") != nil:
			err = fmt.Errorf("%s holds tests; run them with: k8sdiag rules test %[1]s", path)
		case f.Root.Kind == yaml.SequenceNode || len(f.Root.Content) == 2 && yamlfile.Child(f.Root, "rules") != nil:
			extra = append(extra, file)
		default:
			base, _, err = loadText(file.Name, file.Data)
		}
		errs = append(errs, err)
	}
	var sources []rules.File
	if base != nil {
		sources = base.RuleSources()
	}
	for _, file := range extra {
		if !among(sources, file.Name) {
			sources = append(sources, file)
		}
	}
	set, err := rules.Load(sources...)
	return set, errors.Join(append(errs, err)...)
}

func parseArgument(stdin io.Reader, path string) (file rules.File, f *yamlfile.File, err error) {
	if file.Name = path; path == "-" {
		file.Name = "standard input"
		file.Data, err = io.ReadAll(io.LimitReader(stdin, yamlfile.MaxBytes+1))
	} else {
		file.Data, err = yamlfile.Read(path)
	}
	if err == nil {
		f, err = yamlfile.Parse(file.Name, file.Data)
	}
	return file, f, err
}

func among(files []rules.File, path string) bool {
	absolute := func(p string) string {
		if full, err := filepath.Abs(p); err == nil {
			return full
		}
		return p
	}
	return slices.ContainsFunc(files, func(f rules.File) bool { return absolute(f.Name) == absolute(path) })
}
