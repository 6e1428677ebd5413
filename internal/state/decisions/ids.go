package decisions

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
)

// errTaken means that another replica stored the same thing a moment ago.
var errTaken = errors.New("the ID is taken")

// freeID derives an ID from what a record covers. Two people who click at once,
// on different replicas, then ask for the same key, and only one of them gets it.
func freeID[T any](used map[string]T, covers fmt.Stringer) string {
	for n := 0; ; n++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%d", covers, n))
		id := hex.EncodeToString(sum[:4])
		if _, taken := used[id]; !taken {
			return id
		}
	}
}
