package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// admit waits for a turn to start a control plane. A start takes a whole core, and many at once would
// starve the heartbeats of the tests that already run. The turns are file locks, so that they hold
// across test processes and are freed when one dies.
func admit(t T) (done func()) {
	t.Helper()
	for ; ; time.Sleep(pollEvery) {
		for turn := range runtime.NumCPU() {
			path := filepath.Join(os.TempDir(), fmt.Sprintf("k8sdiag-lab-%d-%d.lock", os.Getuid(), turn))
			lock, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
			must(t, "opening a lock", err)
			release := func() { _ = lock.Close() }
			if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
				return release
			}
			release()
		}
	}
}
