package diagnose

import (
	"regexp"
	"strings"
)

var shellSafe = regexp.MustCompile(`^[A-Za-z0-9_./:=,@%+-]+$`)

// shellQuote makes a word of a POSIX shell out of any text.
func shellQuote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// kubectl builds a command line; namespace is empty for cluster-wide objects.
func (o Options) kubectl(namespace string, args ...string) string {
	words := []string{"kubectl"}
	if o.Context != "" {
		words = append(words, "--context", shellQuote(o.Context))
	}
	if namespace != "" {
		words = append(words, "-n", shellQuote(namespace))
	}
	for _, arg := range args {
		words = append(words, shellQuote(arg))
	}
	return strings.Join(words, " ")
}
