// Package ruletest runs users' YAML tests of rules: signals on a timeline, and
// what must be firing at given times. It needs no cluster and no waiting.
package ruletest

import (
	"errors"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"k8sdiag/internal/config"
	"k8sdiag/internal/text/suggest"
	"k8sdiag/internal/text/yamlfile"
	"k8sdiag/rules"
)

// maxEvaluations bounds a test's seconds times its signals: a day of 100 signals.
const maxEvaluations = 10_000_000

// maxFileEvaluations bounds the same for all tests of a file, which an alias repeats in a few bytes.
const maxFileEvaluations = 2 * maxEvaluations

// Suite is a checked test file.
type Suite struct {
	file  *yamlfile.File
	rules *rules.Set

	Config    string     `yaml:"config"`
	RuleFiles []string   `yaml:"ruleFiles"`
	RuleList  *yaml.Node `yaml:"rules"`
	Tests     []test     `yaml:"tests"`
}

type test struct {
	Name    string        `yaml:"name"`
	Signals []series      `yaml:"signals"`
	Expect  []expectation `yaml:"expect"`
	// Failing lists the rules that must fail at run time. No other may.
	Failing []string `yaml:"failing"`
}

// series is a condition that holds from At until Until, or an occurrence at At that Every repeats until then.
type series struct {
	Kind  string        `yaml:"signal"`
	At    time.Duration `yaml:"at"`
	Until time.Duration `yaml:"until"`
	Every time.Duration `yaml:"every"`
	Facts facts         `yaml:"facts"`
}

type facts struct {
	rules.Common
	rules.PodFacts
	rules.ImpactFacts
	rules.ControllerFacts
	rules.EvictionFacts
	rules.NodeFacts
	rules.UpdateFacts
	rules.WebhookFacts
	rules.AlertFacts
}

// expectation holds whole lists. One that is nil is not checked.
type expectation struct {
	At     time.Duration `yaml:"at"`
	Alerts []wanted      `yaml:"alerts"`
	Digest []wanted      `yaml:"digest"`
	Benign []string      `yaml:"benign"`
}

// wanted describes an incident. What it leaves out may be anything.
type wanted struct {
	Rule     string            `yaml:"rule"`
	Severity string            `yaml:"severity"`
	Labels   map[string]string `yaml:"labels"`
	Objects  int               `yaml:"objects"`
	Message  string            `yaml:"message"`
}

// Load reads a test file with the rules that it names. configPath serves if it names no config itself.
func Load(path, configPath string) (*Suite, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	f, err := yamlfile.Parse(path, data)
	if err != nil {
		return nil, err
	}
	s := &Suite{file: f}
	f.Decode(f.Root, "", s)
	if s.Config != "" {
		configPath = s.beside(s.Config)
	}
	rulesErr := s.loadRules(configPath, rules.File{Name: path, Data: data, Shared: true})
	if len(s.Tests) == 0 {
		f.Errorf(s, "the file has no tests")
	}
	var total int64
	for i := range s.Tests {
		s.check(&s.Tests[i])
		total += min(s.Tests[i].evaluations(), maxEvaluations)
	}
	if total > maxFileEvaluations {
		f.Errorf(&s.Tests, "the tests are too long: their seconds times their signals may be %d at most in one file", maxFileEvaluations)
	}
	if err := errors.Join(rulesErr, f.Err()); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Suite) beside(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(s.file.Name), path)
}

func (s *Suite) loadRules(configPath string, own rules.File) error {
	c, err := config.Load(configPath)
	if err != nil {
		return err
	}
	sources := append(c.RuleSources(), own)
	for i, pattern := range s.RuleFiles {
		files, err := config.ReadRuleFiles(s.beside(pattern), sources)
		if err != nil {
			s.file.Errorf(&s.RuleFiles[i], "%v", err)
		}
		sources = append(sources, files...)
	}
	s.rules, err = rules.Load(sources...)
	return err
}

func (s *Suite) check(t *test) {
	f := s.file
	if t.Name == "" || len(t.Signals) == 0 || len(t.Expect) == 0 {
		f.Errorf(t, "a test needs a name, signals and expect")
	}
	if t.evaluations() > maxEvaluations {
		f.Errorf(t, "the test is too long: its seconds times its signals may be %d at most", maxEvaluations)
	}
	for i := range t.Signals {
		s.checkSeries(&t.Signals[i])
	}
	s.checkIDs(t.Failing)
	for i := range t.Expect {
		e := &t.Expect[i]
		s.checkSeconds(&e.At)
		if !f.Given(&e.Alerts) && !f.Given(&e.Digest) && !f.Given(&e.Benign) {
			f.Errorf(e, "nothing is expected here; for no alert write alerts: []")
		}
		s.checkIDs(e.Benign)
		for _, list := range [][]wanted{e.Alerts, e.Digest} {
			for j := range list {
				if list[j].Rule == "" {
					f.Errorf(&list[j], "an expected incident needs a rule")
				} else {
					s.checkID(&list[j].Rule)
				}
			}
		}
	}
}

func (s *Suite) checkSeries(in *series) {
	f := s.file
	s.checkSeconds(&in.At, &in.Until, &in.Every)
	if in.Kind == "" {
		f.Errorf(in, "the key signal is missing")
		return
	}
	if !yamlfile.OneOf(f, &in.Kind, rules.Kinds()...) {
		return
	}
	switch once := rules.IsOccurrence(in.Kind); {
	case f.Given(&in.Until) && in.Until <= in.At:
		f.Errorf(&in.Until, "until must be later than at")
	case !once && in.Every > 0:
		f.Errorf(&in.Every, "%s is a condition, which holds from at until until; it is not repeated", in.Kind)
	case once && in.Until > 0 && in.Every == 0:
		f.Errorf(&in.Until, "%s happens once; to repeat it, give every", in.Kind)
	}
	fields := rules.Fields(in.Kind)
	for name, target := range yamlfile.Keys(&in.Facts) {
		if !f.Given(target) {
			continue
		}
		i := slices.IndexFunc(fields, func(field rules.Field) bool { return field.Name == name })
		if i < 0 {
			f.Errorf(target, "signal %s has no field %s", in.Kind, name)
		} else if text, ok := target.(*string); ok && len(fields[i].Values) > 0 {
			yamlfile.OneOf(f, text, fields[i].Values...)
		}
	}
}

func (s *Suite) checkSeconds(times ...*time.Duration) {
	for _, d := range times {
		if *d%time.Second != 0 {
			s.file.Errorf(d, "tests run in whole seconds")
		}
	}
}

func (s *Suite) checkIDs(ids []string) {
	for i := range ids {
		s.checkID(&ids[i])
	}
}

func (s *Suite) checkID(id *string) {
	if s.rules == nil || s.rules.Rule(*id) != nil {
		return
	}
	var ids []string
	for _, r := range s.rules.Rules() {
		ids = append(ids, r.ID)
	}
	s.file.Errorf(id, "no rule is called %.63q; the nearest is %s", *id, suggest.Nearest(*id, ids, 1)[0])
}

func (t *test) evaluations() int64 { return int64(t.end()/time.Second) * int64(len(t.Signals)) }

func (t *test) end() (last time.Duration) {
	for _, e := range t.Expect {
		last = max(last, e.At)
	}
	return last
}
