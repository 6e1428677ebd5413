package rules

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"k8sdiag/internal/text/suggest"
	"k8sdiag/internal/text/words"
	"k8sdiag/internal/text/yamlfile"
)

const (
	maxCount = 10_000
	// occurrenceKeepFor lets the occurrences of a new rule share a thread.
	occurrenceKeepFor = 5 * time.Minute
)

// validID leaves the length out: a counted Unicode class compiles to megabytes.
var validID = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)

// checker validates and compiles one rule that was just decoded from a file.
type checker struct {
	file   *yamlfile.File
	rule   *Rule
	budget *loadBudget
}

func (c checker) override(original *Rule) {
	if !strings.EqualFold(c.rule.Signal, original.Signal) {
		c.file.Errorf(&c.rule.Signal, "the default rule %s is for signal %s; give a rule for another signal a new id", original.ID, original.Signal)
	}
	c.rule.ID, c.rule.Signal = original.ID, original.Signal
	// A severity that a user has set stands.
	if c.file.Given(&c.rule.Severity) && !c.file.Given(&c.rule.CriticalWhen) {
		c.rule.CriticalWhen = ""
	}
	// So does a wait.
	if c.file.Given(&c.rule.For) && !c.file.Given(&c.rule.ShorterWhen) && !c.file.Given(&c.rule.ShorterFor) {
		c.rule.ShorterWhen, c.rule.ShorterFor = "", 0
	}
}

// complete checks that a new rule has the keys that it needs, and fills in the others.
func (c checker) complete(base *Set) {
	f, r := c.file, c.rule
	if r.ID == "" {
		f.Errorf(r, "a rule needs an id")
	} else if !validID.MatchString(r.ID) || utf8.RuneCountInString(r.ID) > 63 {
		f.Errorf(&r.ID, "an id has up to 63 letters, digits, dots, dashes and underscores")
	}
	var missing []string
	if r.Signal == "" {
		missing = append(missing, "a signal ("+strings.Join(Kinds(), ", ")+")")
	} else {
		yamlfile.OneOf(f, &r.Signal, Kinds()...)
	}
	if r.Verdict == "" {
		missing = append(missing, "a verdict (alert, digest or benign)")
	}
	if len(missing) > 0 {
		var ids []string
		for _, other := range base.rules {
			ids = append(ids, other.ID)
		}
		if meant, ok := suggest.Closest(words.Clip(r.ID, 100), ids); ok {
			f.Errorf(&r.ID, "no default rule is called %s; did you mean %s?", r.ID, meant)
		} else {
			f.Errorf(r, "a new rule needs %s", strings.Join(missing, " and "))
		}
	}
	if r.Signal != Alertmanager {
		r.Severity = cmp.Or(r.Severity, Warning)
	}
	if !f.Given(&r.GroupBy) {
		r.GroupBy = defaultGroupBy(r.Signal)
	}
	if !f.Given(&r.KeepFor) && IsOccurrence(r.Signal) {
		r.KeepFor = occurrenceKeepFor
	}
}

func (c checker) check() {
	f, r := c.file, c.rule
	if f.Given(&r.Verdict) {
		yamlfile.OneOf(f, &r.Verdict, string(Alert), string(Digest), string(Benign))
	}
	if r.Severity != "" || r.Signal != Alertmanager {
		yamlfile.OneOf(f, &r.Severity, Critical, Warning, Info)
	}
	if link, err := url.Parse(r.Runbook); r.Runbook != "" && (err != nil || link.Host == "" || link.Scheme != "https" && link.Scheme != "http") {
		f.Errorf(&r.Runbook, "%q is not an http or https address", r.Runbook)
	}
	if f.Given(&r.GroupBy) {
		c.checkGroupBy()
	}
	if slices.Contains(Kinds(), r.Signal) {
		c.checkTiming()
	}
	var flaws []flaw
	r.when, flaws = c.budget.compileCondition(r.When, r.Signal)
	c.report(&r.When, flaws)
	r.longerWhen, flaws = c.budget.compileCondition(r.LongerWhen, r.Signal)
	c.report(&r.LongerWhen, flaws)
	r.shorterWhen, flaws = c.budget.compileCondition(r.ShorterWhen, r.Signal)
	c.report(&r.ShorterWhen, flaws)
	r.criticalWhen, flaws = c.budget.compileCondition(r.CriticalWhen, r.Signal)
	c.report(&r.CriticalWhen, flaws)
	r.message, flaws = c.budget.compileTemplate(r.Message, r.Signal)
	c.report(&r.Message, flaws)
}

func (c checker) report(source *string, flaws []flaw) {
	for _, f := range flaws {
		c.file.ErrorIn(source, f.offset, f.message)
	}
}

func (c checker) checkGroupBy() {
	f, r := c.file, c.rule
	if r.Signal == Alertmanager {
		f.Errorf(&r.GroupBy, "signal %s takes no groupBy: its alerts are grouped by their name and what they are about", r.Signal)
		return
	}
	for i := range r.GroupBy {
		key := &r.GroupBy[i]
		if yamlfile.OneOf(f, key, slices.Sorted(maps.Keys(groupValues))...) && !slices.Contains(fieldNames(r.Signal), *key) {
			f.Errorf(key, "signal %s has no %s", r.Signal, *key)
		}
	}
}

// checkTiming refuses keys that would have no effect.
func (c checker) checkTiming() {
	f, r := c.file, c.rule
	if !IsOccurrence(r.Signal) {
		if r.Count != 0 || r.Window != 0 {
			f.Errorf(c.either(&r.Count, &r.Window), "signal %s is a condition that holds for a time: use for, not count and window", r.Signal)
		}
		c.checkOtherWait("longer", &r.LongerWhen, &r.LongerFor)
		c.checkOtherWait("shorter", &r.ShorterWhen, &r.ShorterFor)
		return
	}
	switch {
	case r.For != 0 || r.LongerFor != 0 || r.LongerWhen != "" || r.ShorterFor != 0 || r.ShorterWhen != "":
		f.Errorf(c.either(&r.For, &r.LongerFor, &r.LongerWhen, &r.ShorterFor, &r.ShorterWhen), "signal %s happens once and does not last: use count and window, not for", r.Signal)
	case r.Count < 0 || r.Count > maxCount:
		f.Errorf(&r.Count, "count must be from 1 to %d", maxCount)
	case r.Count > 1 && r.Window == 0:
		f.Errorf(c.either(&r.Window, &r.Count), "a count needs a window, such as window: 5m")
	case r.Count == 0 && r.Window != 0:
		f.Errorf(c.either(&r.Window, &r.Count), "a window needs a count")
	}
}

func (c checker) checkOtherWait(name string, when *string, wait *time.Duration) {
	if given := c.file.Given(wait); *when != "" && !given && *wait == 0 || *when == "" && given && *wait > 0 {
		c.file.Errorf(c.either(when, wait), "%sWhen and %sFor go together", name, name)
	}
}

// either returns the first of the rule's fields that the file gave, or else the rule.
func (c checker) either(fields ...any) any {
	if i := slices.IndexFunc(fields, c.file.Given); i >= 0 {
		return fields[i]
	}
	return c.rule
}
