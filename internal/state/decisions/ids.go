package decisions

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"k8sdiag/internal/state/store"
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

// insert stores record under id and notes it in known. If another replica has just taken the ID, its record wins.
func insert[T any](ctx context.Context, table *store.Table[T], known map[string]T, id string, record T, expires time.Time) (stored T, created bool, err error) {
	err = table.Update(ctx, id, expires, func(v *T, found bool) error {
		if found {
			stored = *v
			return errTaken
		}
		stored, *v = record, record
		return nil
	})
	if err != nil && !errors.Is(err, errTaken) {
		return stored, false, unsaved(err)
	}
	known[id] = stored
	return stored, err == nil, nil
}
