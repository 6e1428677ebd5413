package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// peakMemory is a process's highest resident size so far, in MiB, or 0 if it has gone.
func peakMemory(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes / 1024
}

// cpuTime sums the time that a process's threads have run, which is finer than the ticks of /proc/PID/stat.
func cpuTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		var ran int64
		stat, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(stat), &ran)
		total += time.Duration(ran)
	}
	return total
}
