package command

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8sdiag/internal/text/words"
	"k8sdiag/silences"
)

const (
	lengthsThatWork = "Say for how long, with a duration such as 30m, 2h, 1d or two hours."
	// Slack tells a user's time zone only to an app with the scope users:read.
	noClockTimes = "I cannot end a silence at a time of day or on a date, since I do not know your time zone. " + lengthsThatWork

	punctuation = `.,;:!?…，。；：！？、()*_"' `
	// longestLength is how many words a length may have.
	longestLength = 10
)

var (
	belowTwenty = strings.Fields("zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen")
	tens        = strings.Fields("twenty thirty forty fifty sixty seventy eighty ninety")
	// idioms are amounts that can only begin a length: in "1d a second try", the rest is a reason.
	idioms = map[string]float64{
		"a": 1, "an": 1, "another": 1, "next": 1, "a couple": 2, "a couple of": 2, "couple of": 2,
		"half": 0.5, "half a": 0.5, "half an": 0.5, "a half": 0.5, "1/2": 0.5, "½": 0.5,
		"quarter": 0.25, "a quarter": 0.25, "quarter of an": 0.25, "a quarter of an": 0.25, "three quarters of an": 0.75,
	}

	leadIn     = regexp.MustCompile(`^(?:for )?(?:about |around |the )?`)
	glued      = regexp.MustCompile(`(\pL)-(\pL)|(\d)-?(\pL)|(\pL)(\d)`)
	decimal    = regexp.MustCompile(`^(?:\d{1,9}|\d{0,9}[.,]\d{1,2})$`)
	mayBeMonth = regexp.MustCompile(`\d ?M\b`)

	clockTime = regexp.MustCompile(`(?i)\b(?:un)?till?\b|\b(?:through|thru|today|tonight|tonite|overnight|tomm?orr?ow|tmrw?|noon|midday|midnight|morning|afternoon|evening|night|lunch|` +
		`weekend|eo[dwb]|cob|o'?clock|(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu|thurs?|fri|sat|sun)\b|` +
		`\b\d{1,2}(?:[:.]\d\d)? ?[ap]\.?m\b|\b\d{1,2}:\d\d\b|\b\d{4}-\d\d-\d\d|今[天晚]|明[天早]|直到|[周期][一二三四五六日末]|点`)
	vagueLength = regexp.MustCompile(`(?i)(?:^| )(?:\d[\d.,/]*|\d*(?:sec(?:ond)?|min(?:ute)?|h(?:ou)?r|day|w(?:ee)?k|fortnight|month|year)s?|` +
		strings.Join(slices.Concat(belowTwenty, tens), "|") +
		`|half|few|couple|several|a?while|bit|long(?:er)?|later|shift|forever|ever|for good|always|permanently|indefinitely)[.,;:!?…)]*(?: |$)|小时|分钟|[一两二三半几\d]天|永久`)
)

// ParseLength reads how long a silence is to last.
func ParseLength(text string) (time.Duration, error) {
	length, err := readLength(text)
	switch {
	case err != nil && clockTime.MatchString(text):
		return 0, Refusal(noClockTimes)
	case err != nil:
		return 0, err
	case length <= 0:
		return 0, Refusal("A silence must last longer than 0s.")
	case length > silences.MaxLength:
		return 0, Refusal("A silence may last " + words.Duration(silences.MaxLength) + " at most. To mute for good, change the rule.")
	}
	return length, nil
}

// readLength reads "90m" and "an hour and a half" alike.
func readLength(text string) (time.Duration, error) {
	length, err := silences.ParseDuration(text)
	if err != nil && !mayBeMonth.MatchString(text) {
		if spelled, ok := spelledLength(lengthWords(text)); ok {
			return spelled, nil
		}
	}
	return length, err
}

// lengthWords splits text into amounts, units and the words between them.
func lengthWords(text string) []string {
	text = strings.TrimRight(strings.TrimLeft(strings.ToLower(text), `(*_"' `), punctuation)
	for range 2 { // matches cannot overlap, and those in "1h30m" do
		text = glued.ReplaceAllString(text, "$1$3$5 $2$4$6")
	}
	all := strings.Fields(leadIn.ReplaceAllString(text, ""))
	if len(all) > 2 && (all[0] == "next" || all[0] == "another") && unitOf(all[1]) == 0 {
		return all[1:]
	}
	return all
}

// spelledLength adds up amounts of ever smaller units.
func spelledLength(rest []string) (time.Duration, bool) {
	var total float64
	for previous := time.Duration(0); len(rest) > 0; {
		at := slices.IndexFunc(rest, func(word string) bool { return unitOf(word) > 0 })
		if at < 0 {
			return 0, false
		}
		unit, text := unitOf(rest[at]), strings.Join(rest[:at], " ")
		if rest = rest[at+1:]; len(rest) >= 3 && strings.Join(rest[:3], " ") == "and a half" {
			text, rest = text+" and a half", rest[3:]
		}
		if previous > 0 {
			text = strings.TrimPrefix(text, "and ")
		}
		amount, ok := amountOf(text, previous == 0 && unit >= time.Minute)
		if !ok || previous > 0 && unit >= previous {
			return 0, false
		}
		total, previous = total+amount*float64(unit), unit
	}
	const centuries = 200 * 365 * 24 * time.Hour // short of an overflow
	return time.Duration(total), total > 0 && total < float64(centuries)
}

func unitOf(word string) time.Duration {
	if decimal.MatchString(word) {
		return 0
	}
	unit, _ := silences.ParseDuration("1 " + strings.TrimSuffix(word, ",")) // zero if it is none
	return unit
}

func amountOf(text string, mayBeIdiom bool) (float64, bool) {
	if whole, found := strings.CutSuffix(text, " and a half"); found {
		amount, ok := amountOf(whole, mayBeIdiom)
		return amount + 0.5, ok
	}
	if amount, ok := idioms[text]; ok {
		return amount, mayBeIdiom
	}
	if decimal.MatchString(text) {
		amount, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
		return amount, err == nil
	}
	first, second, _ := strings.Cut(text, " ")
	if ten := slices.Index(tens, first); ten >= 0 {
		ones := slices.Index(belowTwenty[:10], cmp.Or(second, "zero"))
		return float64(20 + 10*ten + ones), ones >= 0
	}
	amount := slices.Index(belowTwenty, text)
	return float64(amount), amount >= 0
}

// cutLength takes the longest run of words that is a length off the front of args. It is "" if there is none.
func cutLength(args []string) (length string, rest []string) {
	for n := min(len(args), longestLength); n > 0; n-- {
		text := unwrap(strings.Join(args[:n], " "))
		if _, err := readLength(text); err == nil {
			return text, args[n:]
		}
	}
	return "", args
}
