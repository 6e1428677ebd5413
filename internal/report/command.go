package report

import (
	"regexp"
	"strings"
)

var shellSafe = regexp.MustCompile(`^[A-Za-z0-9_./:=,@%+-]+$`)

// ShellQuote makes a word of a POSIX shell out of any text.
func ShellQuote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Kubectl builds a command line; namespace is empty for cluster-wide objects.
func (o Options) Kubectl(namespace string, args ...string) string {
	words := []string{"kubectl"}
	if o.Context != "" {
		words = append(words, "--context", ShellQuote(o.Context))
	}
	if namespace != "" {
		words = append(words, "-n", ShellQuote(namespace))
	}
	for _, arg := range args {
		words = append(words, ShellQuote(arg))
	}
	return strings.Join(words, " ")
}
