// Package suggest finds the word that somebody meant to type.
package suggest

import (
	"cmp"
	"slices"
	"strings"
)

// Closest returns the candidate that is a plausible typo away from typed.
func Closest(typed string, candidates []string) (string, bool) {
	nearest := Nearest(typed, candidates, 1)
	if len(nearest) == 0 || Distance(typed, nearest[0]) > min(3, 1+len([]rune(typed))/4) {
		return "", false
	}
	return nearest[0], true
}

// Nearest returns up to n candidates, the most alike first, however unlike they are.
func Nearest(typed string, candidates []string, n int) []string {
	type scored struct {
		word     string
		distance int
	}
	all := make([]scored, len(candidates))
	for i, word := range candidates {
		all[i] = scored{word, Distance(typed, word)}
	}
	slices.SortFunc(all, func(a, b scored) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.word, b.word))
	})
	var words []string
	for _, s := range all[:min(n, len(all))] {
		words = append(words, s.word)
	}
	return words
}

// Distance counts the letters to add, drop, change or swap to turn a into b, ignoring case.
func Distance(a, b string) int {
	x, y := []rune(strings.ToLower(a)), []rune(strings.ToLower(b))
	older, old, row := make([]int, len(y)+1), make([]int, len(y)+1), make([]int, len(y)+1)
	for j := range old {
		old[j] = j
	}
	for i := range x {
		row[0] = i + 1
		for j := range y {
			change := old[j]
			if x[i] != y[j] {
				change++
			}
			row[j+1] = min(change, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && x[i] == y[j-1] && x[i-1] == y[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, old, row = old, row, older
	}
	return old[len(y)]
}
