package cli

import "errors"

// errFindings is returned by a command that answered, and was asked to fail on what it found.
var errFindings = errors.New("problems found")

func exitCode(err error) int {
	if errors.Is(err, errFindings) {
		return 2
	}
	return 1
}
