package logcause

import (
	"slices"
	"strings"
)

// lookBack is how many entries before the last are searched.
const lookBack = 12

var (
	// epilogue is what runtimes, wrappers and supervisors print after any failure.
	epilogue = lazy(`(?i)^(?:(?:` + strings.Join([]string{
		`exit(?:ed|ing)?(?: now| with)?(?: error| exit)?(?: status| code)?:? ?\d*`, `abort(?:ed|ing)(?: \(core dumped\))?`, `bye`,
		`node\.js v[\d.]+`, `(?:application |server )?(?:startup failed|failed to start)(?:[.,] exiting)?`, `shutting down(?:: master)?`,
		`worker \(pid: ?\d+\) exited with code \d+`, `worker exiting \(pid: \d+\)`, `(?:reason: )?(?:worker|app) failed to (?:boot|load)`,
		`(?:command|process|program|child) (?:failed|exited|finished) with (?:exit )?(?:code|status):? \d+`, `[\w-]+ is unable to start`,
	}, "|") + `)[.!]*$|npm (?:err!|error|notice)|elifecycle|make(?:\[\d+\])?: \*\*\*|visit https://yarnpkg|\[?nodemon\]? |app crashed - waiting|` +
		`log: +(?:startup process \(pid \d+\) (?:exited|was terminated by signal 6)|aborting startup|database system is shut down)|` +
		`nginx: configuration file \S+ test failed|(?:nginx: \[emerg\] )?still could not bind|error relocating |usage(?::| of )|(?:global |available )?(?:flags|options|commands):$|(?:run|see|try|use) .*--help)`)
	// npmReason is where npm gives a reason of its own, and does not just report that its script failed.
	npmReason = lazy(`(?i)^npm (?:err!|error) (?:missing script|signal sig(?:term|kill)|.*\bE(?:NOENT|ACCES|ROFS|NOSPC): )`)
	// windingDown is an orderly end, unless it gives a reason of its own.
	windingDown = lazy(`(?i)^(?:\[\w+\] )?(?:[\w-]+ (?:- )?)?(?:graceful(?:ly)? )?(?:shut(?:ting)? ?down|stopp(?:ing|ed)|clos(?:ing|ed)|clean(?:ing)? ?up|flushing|destroy(?:ing|ed)|destruction|terminating|exiting)\b[\w .\[\]'-]*$`)
	complaint   = lazy(`(?i)error|fail|fatal|invalid|unable|cannot|can't|could not|because|due to|missing|expired|denied|exception|\bno\b|\bnot\b|fault|killed`)
	// pointer says that something fails or failed again, and leaves the reason to the line before.
	pointer = lazy(`(?i)^(?:[\w ]+[,;.-] )?(?:retry(?:ing)?|will retry|trying again|sleeping|giving up|gave up|(?:still )?waiting (?:for|on))\b[^:]*$|` +
		`^(?:max(?:imum)?|too many|all)\b[\w ]* (?:retries|attempts)[\w ,]*[.!]*$|^[\w ]*(?:connect|reach)[\w ]* after \d+ (?:attempts|retries|tries)[\w ,]*[.!]*$|` +
		`^[\w ]+ (?:is )?(?:unavailable|not (?:yet )?(?:ready|available|up))(?: yet)?\W*(?:sleeping|waiting|retrying)[^:]*$`)
	retrying = lazy(`(?i)retrying|will retry|trying again|\battempt \d`)
	harmless = lazy(`(?i)using (?:the )?default|defaulting to|fall(?:ing|s)? back|ignor(?:ing|ed)|skipp(?:ing|ed)|continuing|\boptional\b|non-fatal|disabling|proceeding`)
	// served is about a client of the program, who chooses some of its words.
	served = lazy(`HTTP/[\d.]+" \d{3} |TLS handshake error from|, client: \S+, server: |while (?:connecting to|reading response header from) upstream`)
	// databaseServer starts a line of PostgreSQL or MySQL itself, where a refused login is a client's trouble.
	databaseServer = lazy(`^\d{4}-\S+ (?:\S+ \w+ \[\d+\] (?:\S+ )?(?:FATAL|ERROR):  |(?:\S+ )? ?\d+ \[(?:Note|Warning)\] )`)
	telemetry      = lazy(`(?i)\b(?:otlp|opentelemetry|statsd|ddtrace|datadog tracer)\b|(?:export|upload|send|scrap)\w* (?:\w+ )?(?:spans?|traces?|metrics)\b|traces export|:431[78]\b`)
	recovered      = lazy(`(?i)\b(?:(?:re)?connected|established|succe\w+|ready|healthy|ok|started|listening|serving|recovered|is (?:up|available|running)|completed?|done|200)\b`)
	// opening is what a program says as it starts. The runtime reads standard output and error apart, so in a short run it can land behind the error.
	// A line with a level is a logger's, which keeps its order. So are two lines that both have a time.
	opening = lazy(`(?i)\b(?:starting|booting|launching|initiali[sz]ing|loading|reading|checking|connecting|running|version)\b`)
	// fromOutside is what the kubelet's probes and its signal make a program print.
	fromOutside = lazy(`(?i)kube-probe/|\b(?:GET|HEAD) +"?/\S*(?:health|ready|live|ping|status|metrics)|sigterm|sigquit|signal:? (?:15|term)|^terminated$`)
)

// Ended reads the log of a run that ended by itself.
func Ended(lines []string) Cause {
	return lastWord(lastEntries(lines, background))
}

// Stuck reads the log of a run that goes on, or that was stopped from outside. Such a program
// has outlived most of its errors, so only a fatal one counts, or trouble with a peer.
func Stuck(lines []string) Cause {
	list := lastEntries(lines, func(e *entry) bool {
		return background(e) || e.level <= levelWarning && fromOutside().MatchString(e.head())
	})
	c := lastWord(list)
	switch {
	case c.Kind == Waiting:
		return c
	case c.Kind == "", c.Kind == Exception, !c.Fatal && !c.Kind.retried(), !c.Fatal && !c.Sure && !repeats(list, c.Kind):
		return Cause{Line: c.Line}
	}
	c.Sure = false
	return c
}

// FailedLookup finds the last lookup of a name that failed, wherever it is in a log. The program may have survived it.
func FailedLookup(lines []string) Cause {
	for _, e := range slices.Backward(entries(lines)) {
		if c := e.cause(); (c.Kind == NoDNS || c.Kind == Unresolved) && !background(e) {
			c.Sure, c.Fatal = false, false
			return c
		}
	}
	return Cause{}
}

// TurnsAway reports a server that has lately said that it has too many connections.
func TurnsAway(lines []string) bool {
	return slices.ContainsFunc(lastEntries(lines, background), func(e *entry) bool {
		c, _ := e.match()
		return c.Kind == TooManyConnections
	})
}

// repeats tells a program that keeps trying from one that warned once, and went on in silence.
func repeats(list []*entry, kind Kind) bool {
	shows := func(e *entry) bool { return e.cause().Kind == kind }
	first := slices.IndexFunc(list, shows)
	return slices.ContainsFunc(list[first+1:], shows)
}

// background is an exporter of telemetry, which fails beside many a healthy program.
func background(e *entry) bool { return e.level != levelFatal && telemetry().MatchString(e.head()) }

// lastEntries returns up to lookBack entries, and parses no more of the log than they need.
func lastEntries(lines []string, ignored func(*entry) bool) []*entry {
	for n := 2 * lookBack; ; n *= 3 {
		// The first entry may be cut, so one more is needed.
		list := slices.DeleteFunc(entries(lines[max(0, len(lines)-n):]), ignored)
		if len(list) > lookBack || n >= len(lines) {
			return list[max(0, len(list)-lookBack):]
		}
	}
}

// lastWord walks back from the end, past what says nothing of its own, to the entry that decides.
func lastWord(list []*entry) Cause {
	var nothing Cause
	// pointed is set behind a line such as "giving up", buried behind ordinary output, and crossed behind an opening.
	pointed, buried, crossed, usage := false, false, false, false
	// byLogger is set if a logger wrote some of that output, and dated if an opening has a time.
	byLogger, dated := false, false
	for i, e := range slices.Backward(list) {
		head := e.head()
		ofNpm := npmReason().MatchString(head)
		if epilogue().MatchString(head) && !ofNpm && e.open != report && (!e.traced || len(e.messages) == 1) {
			// A program prints its usage right after the reason, or for a reason that it does not give.
			usage = usage || strings.HasPrefix(strings.ToLower(head), "usage")
			continue
		}
		c := e.cause()
		if c.Kind == Waiting && c.Host == "" && !buried && !crossed {
			nothing, pointed = c, true
			continue
		}
		if c.Kind != "" {
			// Standard output is buffered, so it can land behind a fatal error. Any other error was survived.
			survived := !c.Fatal && (buried || dated && e.dated()) || byLogger && i > 0 && e.caughtBy(list[i-1])
			if survived || (usage || crossed) && !c.Sure || pointed && !c.Kind.retried() && c.Kind != MissingCommand {
				break
			}
			c.Sure = c.Sure && !pointed && !buried && !crossed
			return c
		}
		complains := ofNpm || e.level >= levelError || e.traced || complaint().MatchString(head)
		if !complains && windingDown().MatchString(head) {
			continue
		}
		if nothing.Line == "" && len(e.messages) > 0 {
			nothing.Line = quote(e.messages[len(e.messages)-1])
		}
		switch {
		case pointer().MatchString(head):
			pointed = true
		case complains || recovered().MatchString(head):
			return nothing
		case e.level == levelNone && opening().MatchString(head):
			crossed, dated = true, dated || e.dated()
		default:
			buried, byLogger = true, byLogger || e.level != levelNone
		}
	}
	if nothing.Line == "" && len(list) > 0 {
		nothing.Line = quote(list[len(list)-1].head())
	}
	return nothing
}

// cause matches the entry on its own.
func (e *entry) cause() Cause {
	c, text := e.match()
	mild := e.level == levelInfo || e.level == levelWarning
	if c.Kind == "" || mild && !c.Kind.retried() || e.level < levelFatal && (harmless().MatchString(text) || served().MatchString(text)) {
		return Cause{}
	}
	if c.Kind.retried() && len(e.all) > 0 && databaseServer().MatchString(e.all[0]) {
		return Cause{}
	}
	c.Fatal, c.Line = e.level == levelFatal, quote(text)
	c.Sure = c.Fatal || c.Kind == Waiting && c.Host != "" || !mild && c.Kind != Waiting && !retrying().MatchString(text)
	return c
}

func quote(text string) string { return strings.Join(strings.Fields(Mask(text)), " ") }
