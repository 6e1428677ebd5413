package silences

import (
	"fmt"
	"regexp"
	"strings"
)

const maxPathLength = 1000

var (
	wellFormed = regexp.MustCompile(`^[^\s.\[\]*]+(\.[^\s.\[\]*]+|\[[^\]]*\])*$`)
	// dottedKey is a label or annotation written without its brackets.
	dottedKey = regexp.MustCompile(`^(metadata\.(?:labels|annotations))\.(.+)$`)
	// nodeHealth matches what tells of a node's health, and all that holds it.
	nodeHealth = regexp.MustCompile(`^(spec(\.unschedulable|\.taints(\[node\.kubernetes\.io/.*)?)?` +
		`|status(\.conditions(\[(Ready|\w*Pressure|NetworkUnavailable|OutOfDisk)\](\.status)?)?)?)$`)
)

func checkPath(path string) error {
	if len(path) > maxPathLength {
		return fmt.Errorf("a path is longer than %d bytes", maxPathLength)
	}
	if m := dottedKey.FindStringSubmatch(path); m != nil {
		return fmt.Errorf("path %q: write %s[%s]", path, m[1], m[2])
	}
	if !wellFormed.MatchString(path) {
		return fmt.Errorf("%q is not a field path such as metadata.annotations[example.com/last-sync]", path)
	}
	return nil
}

func guarded(kind, path string) bool {
	return strings.EqualFold(kind, "Node") && nodeHealth.MatchString(path)
}

// covers tells whether changed is path or lies below it. A key that ends in * stands for all keys that start so.
func covers(path, changed string) bool {
	for {
		before, after, wild := strings.Cut(path, "*]")
		rest, ok := strings.CutPrefix(changed, before)
		if !ok {
			return false
		}
		if !wild {
			return rest == "" || rest[0] == '.' || rest[0] == '['
		}
		if _, changed, ok = strings.Cut(rest, "]"); !ok {
			return false
		}
		path = after
	}
}
