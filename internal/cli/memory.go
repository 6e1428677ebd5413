package cli

import (
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// gcPercent lets the heap grow by less than Go's default of 100, since nearly all of it is a cache that stays.
	gcPercent = 40
	// heapShare leaves the rest of a container's limit to the program's own code and the store's file.
	heapShare = 0.8
)

// limitMemory sets Go's memory limit from the container's. GOGC and GOMEMLIMIT override both settings.
func limitMemory(log *slog.Logger) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	limit, err := memlimit.Set(memlimit.WithRatio(heapShare))
	log.Debug("Go's memory limit", "bytes", limit, "error", err)
}
