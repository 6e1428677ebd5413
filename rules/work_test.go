package rules

import (
	"fmt"
	"strings"
	"testing"
)

func loadCondition(when string) (*Set, error) {
	return Load(File{Name: "r.yaml", Data: fmt.Appendf(nil, "- {id: mine, signal: pod-pending, verdict: alert, when: %q}", when)})
}

func TestWorkThatExplodesIsRefusedAtLoadOrFailsTheRule(t *testing.T) {
	doubled := "let a0 = [1]; "
	for i := range 60 {
		doubled += fmt.Sprintf("let a%d = [a%d, a%[2]d]; ", i+1, i)
	}
	for _, slow := range []string{
		`let xs = split(repeat("a,", 30000), ","); all(xs, all(xs, # != "b"))`,
		`all(split(repeat("a,", 9000), ","), all(split(repeat("a,", 9000), ","), true))`,
		`let xs = split(repeat("a,", 30000), ","); none(xs, "b" in xs)`,
		`let xs = split(repeat("a,", 30000), ","); len(uniq(map(xs, #index))) > 0`,
		`let s = repeat("a", 400000); none(split(repeat(",", 30000), ","), s contains "ab")`,
		`len(trim(repeat("é", 100000), repeat("ü", 100000) + "é")) > 0`,
		`repeat("a", 100000) matches "(a?){1000}b"`,
		`"a" matches repeat("a{1000}", 3000)`,
		`"a" matches "(?i)" + repeat("[B-\\x{1e900}]", 3000)`,
		`all(split(repeat(",", 30000), ","), timezone("Europe/Berlin") != nil)`,
		`len(string(reduce(split(repeat(",", 60), ","), [#acc, #acc], []))) > 0`,
		doubled + "a60 == a60",
	} {
		if _, err := loadCondition(slow); !strings.Contains(fmt.Sprint(err), "takes too many steps") {
			t.Errorf("%.80s: loading gives %v", slow, err)
		}
		set, err := loadCondition(`namespace == "shop" && (` + slow + ")")
		if err != nil {
			t.Fatal(err)
		}
		d := set.Classify(Signal{Kind: PodPending, Common: Common{Namespace: "shop"}})
		if len(d.Errors) != 1 || !strings.Contains(d.Errors[0].Error(), "steps") || d.Rule == nil || d.Rule.Verdict != Alert {
			t.Errorf("%.80s: got rule %v and errors %v, want an error and a default rule's alert", slow, d.Rule, d.Errors)
		}
	}
}

func TestARuleThatKeepsOverrunningGetsFewerStepsAndStillDecidesSmallSignals(t *testing.T) {
	set, err := loadCondition(`let xs = split(name, ""); all(xs, all(xs, # == "a"))`)
	if err != nil {
		t.Fatal(err)
	}
	decides := func(length int) bool {
		return set.Classify(Signal{Kind: PodPending, Common: Common{Name: strings.Repeat("a", length)}}).Rule.ID == "mine"
	}
	if !decides(100) {
		t.Error("a signal within the limit is not decided")
	}
	for range maxOverruns {
		decides(1000)
	}
	if decides(100) || !decides(10) {
		t.Error("want only the small signal decided")
	}
}

func TestWhatIsTooMuchToCompileIsRefused(t *testing.T) {
	for _, huge := range []string{
		strings.Repeat("(", 60) + "scheduled" + strings.Repeat(" ?: true)", 60),
		strings.Repeat("0 < (", 60) + "1" + strings.Repeat(") < 2", 60),
		"name matches `(?i)" + strings.Repeat(`[B-\x{1e900}]`, 1000) + "`",
		`name matches "` + strings.Repeat("a{1000}", 2000) + `"`,
	} {
		if _, err := loadCondition(huge); !strings.Contains(fmt.Sprint(err), "too large once written out") {
			t.Errorf("%.80s: got %v", huge, err)
		}
	}
	if _, err := loadCondition(strings.Repeat("zq||", 3000) + "true"); strings.Count(fmt.Sprint(err), "unknown field") != maxFlaws {
		t.Errorf("got %.300v", err)
	}
	text := "- &r {id: r, signal: pod-pending, verdict: alert, when: '" + strings.Repeat("1>0||", 400) + "true'}\n"
	for i := range 1500 {
		text += fmt.Sprintf("- {<<: *r, id: r%d}\n", i)
	}
	if _, err := Load(File{Name: "r.yaml", Data: []byte(text)}); strings.Count(fmt.Sprint(err), "too much to compile") != 1 {
		t.Errorf("got %.300v", err)
	}
}

func TestCountingStepsChangesNoAnswer(t *testing.T) {
	s := Signal{Kind: PodPending, Common: Common{Namespace: "shop", Name: "web-1", Labels: map[string]string{}}}
	for i := range 100 {
		s.Labels[fmt.Sprint("example.com/key-", i)] = fmt.Sprint(i)
	}
	for _, when := range []string{
		`all(keys(labels), let k = #; one(keys(labels), # == k))`,
		`count(keys(labels), # in labels && int(labels[#]) % 2 == 0) == 50`,
		`name matches "^web-\\d$" && name not matches namespace && name matches "^" + "web"`,
		`(labels?.missing ?? "") == "" && upper(namespace) in ["SHOP"] && (hasPrefix(name, "web") ?: false)`,
		`1 < abs(-2) < 3 && age < duration("5m") && duration(lower("1H")).Minutes() == 60`,
		`reduce(map(split("1,2", ","), int(#)), #acc + #) == 3 && {(lower("A")): 1}.a == 1 && split(name, "-")[1:][0] == "1"`,
		`sortBy(filter(values(labels), len(#) == 1), #, "desc")[0] == "9" && fromJSON("{}")?.a?.b == nil`,
	} {
		set, err := loadCondition(when)
		if err != nil {
			t.Fatal(err)
		}
		if d := set.Classify(s); len(d.Errors) > 0 || d.Rule.ID != "mine" {
			t.Errorf("%s does not hold: %v", when, d.Errors)
		}
	}
}
