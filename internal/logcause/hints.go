package logcause

import (
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
)

// lazyHints returns words, in lower case, of which any match of the expression holds one.
// Looking for them is far cheaper than running it, and nearly all patterns miss.
func lazyHints(expr string) func() []string {
	return sync.OnceValue(func() []string {
		tree, err := syntax.Parse(placeholders.Replace(expr), syntax.Perl)
		if err != nil {
			panic(err)
		}
		return hintsOf(tree)
	})
}

// hintsOf gives the empty word where nothing is certain.
func hintsOf(re *syntax.Regexp) (hints []string) {
	switch re.Op {
	case syntax.OpLiteral:
		return []string{strings.ToLower(string(re.Rune))}
	case syntax.OpCapture, syntax.OpPlus:
		return hintsOf(re.Sub[0])
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			hints = append(hints, hintsOf(sub)...)
		}
		return hints
	case syntax.OpConcat:
		hints = []string{""}
		for _, sub := range re.Sub {
			if other := hintsOf(sub); shortest(other) > shortest(hints) {
				hints = other
			}
		}
		return hints
	}
	return []string{""}
}

func shortest(words []string) int {
	return len(slices.MinFunc(words, func(a, b string) int { return len(a) - len(b) }))
}
