package report

import "strings"

// ChoiceError says that a target matched several objects, or none.
type ChoiceError struct {
	// Problem is a sentence, such as `"web" matches 3 pods`.
	Problem string
	// Choices are targets to ask about instead: the matches, or the nearest names. There may be none.
	Choices []Choice
}

// Choice is a target that names one object.
type Choice struct {
	Cluster, Target string
}

func (e *ChoiceError) Error() string {
	if len(e.Choices) == 0 {
		return e.Problem
	}
	targets := make([]string, len(e.Choices))
	for i, c := range e.Choices {
		targets[i] = c.Target
	}
	return e.Problem + "; try " + strings.Join(targets, ", ")
}
