package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/expr-lang/expr/vm"
)

// Verdict is what a rule decides.
type Verdict string

// An Alert gets a thread, a Digest only a line in the digest, and what is Benign is dropped.
const (
	Alert  Verdict = "alert"
	Digest Verdict = "digest"
	Benign Verdict = "benign"
)

// The severities of a rule, worst first.
const (
	Critical = "critical"
	Warning  = "warning"
	Info     = "info"
)

// SeverityRank orders severities: a higher one is worse.
func SeverityRank(severity string) int {
	return slices.Index([]string{Info, Warning, Critical}, severity)
}

// Rule decides about one kind of signal. Those of a Set are shared, and must not be changed.
type Rule struct {
	ID     string `yaml:"id"`
	Signal string `yaml:"signal"`
	// When is an expr condition. Empty means always.
	When    string  `yaml:"when"`
	Verdict Verdict `yaml:"verdict"`
	// Severity is empty if a rule for Alertmanager's alerts leaves it to their label.
	Severity string `yaml:"severity"`
	// CriticalWhen is a condition under which the severity is Critical instead.
	CriticalWhen string `yaml:"criticalWhen"`
	// For is how long a condition must have held. While LongerWhen is true, it is at least LongerFor.
	For        time.Duration `yaml:"for"`
	LongerWhen string        `yaml:"longerWhen"`
	LongerFor  time.Duration `yaml:"longerFor"`
	// Otherwise, while ShorterWhen is true, it is at most ShorterFor.
	ShorterWhen string        `yaml:"shorterWhen"`
	ShorterFor  time.Duration `yaml:"shorterFor"`
	// KeepFor is how long an incident stays open after its last signal.
	KeepFor time.Duration `yaml:"keepFor"`
	// Count occurrences on one object within Window make the rule fire.
	Count   int           `yaml:"count"`
	Window  time.Duration `yaml:"window"`
	GroupBy []string      `yaml:"groupBy"`
	// Message is text with {{ expressions }}.
	Message  string `yaml:"message"`
	Runbook  string `yaml:"runbook"`
	Disabled bool   `yaml:"disabled"`
	// Origin is the "file:line" that added or overrode the rule, and empty for an untouched default.
	Origin string

	when, longerWhen, shorterWhen, criticalWhen *vm.Program
	message                                     template
}

// Wait is how long the signal's condition must have held for the rule to fire.
func (r *Rule) Wait(s Signal) time.Duration {
	if r.longerWhen != nil {
		// If the condition fails, the shorter wait applies.
		if longer, err := holds(r.longerWhen, environment(s)); err == nil && longer {
			return max(r.For, r.LongerFor)
		}
	}
	if r.shorterWhen != nil {
		if shorter, err := holds(r.shorterWhen, environment(s)); shorter || err != nil {
			return r.ShortestWait()
		}
	}
	return r.For
}

// ShortestWait is the least that Wait can give.
func (r *Rule) ShortestWait() time.Duration {
	if r.ShorterWhen != "" {
		return min(r.For, r.ShorterFor)
	}
	return r.For
}

// SeverityOf is the rule's severity for one signal.
func (r *Rule) SeverityOf(s Signal) string {
	if r.criticalWhen != nil {
		// If the condition fails, the louder answer is the safer one.
		if critical, err := holds(r.criticalWhen, environment(s)); critical || err != nil {
			return Critical
		}
	}
	if r.Severity == "" && s.Kind == Alertmanager {
		return s.Alert.severity()
	}
	return r.Severity
}

// Due reports whether the signal's condition has held for long enough.
func (r *Rule) Due(s Signal) bool { return max(s.Age, 0) >= r.Wait(s) }

// Labels returns the signal's values for the rule's GroupBy keys. Signals with equal labels share an incident.
func (r *Rule) Labels(s Signal) map[string]string {
	labels := make(map[string]string, len(r.GroupBy))
	for _, key := range r.GroupBy {
		if value := groupValues[key]; value != nil {
			labels[key] = value(&s)
		}
	}
	return labels
}

// Render fills in the rule's message. It is "" if the rule has none. The result is plain text, not markup.
func (r *Rule) Render(s Signal) (string, error) {
	text, err := r.message.render(environment(s))
	if err != nil {
		return "", &Error{r.ID, fmt.Errorf("message: %w", err)}
	}
	return text, nil
}

// Error is a rule's failure at run time. Classify and Render return no other kind.
type Error struct {
	// Rule is the rule's ID.
	Rule string
	Err  error
}

func (e *Error) Error() string { return "rule " + e.Rule + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Set is an ordered list of compiled rules. It is safe for concurrent use.
type Set struct {
	rules []*Rule
}

// Decision is what a Set makes of a signal.
type Decision struct {
	// Rule is the first that matched, or nil.
	Rule *Rule
	// Errors lists the rules that failed before it. Nobody knows what those would
	// have decided, so Rule is then never benign, and a nil Rule means unknown.
	Errors []error
}

// Classify finds the first rule for the signal's kind whose condition is true. It does not look at For or Count.
func (set *Set) Classify(s Signal) Decision {
	var d Decision
	env := environment(s)
	for _, r := range set.rules {
		if r.Disabled || r.Signal != s.Kind || r.Verdict == Benign && len(d.Errors) > 0 {
			continue
		}
		if matched, err := holds(r.when, env); err != nil {
			d.Errors = append(d.Errors, &Error{r.ID, err})
		} else if matched {
			d.Rule = r
			break
		}
	}
	return d
}

// Rule returns the rule with an ID, even if it is disabled, or nil.
func (set *Set) Rule(id string) *Rule {
	if i := set.index(id); i >= 0 {
		return set.rules[i]
	}
	return nil
}

// Rules lists all rules in the order in which they are tried, disabled ones too.
func (set *Set) Rules() []*Rule { return slices.Clone(set.rules) }

func (set *Set) index(id string) int {
	return slices.IndexFunc(set.rules, func(r *Rule) bool { return r.ID == id })
}
