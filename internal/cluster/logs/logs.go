// Package logs holds the last lines that containers wrote. They may hold secrets,
// so they stay in memory: only what a check recognises in them is shown or stored.
package logs

import (
	"context"
	"strings"
)

// Bounds on one tail.
const (
	MaxLines = 200
	MaxBytes = 64 << 10
)

// Run names one run of a container.
type Run struct {
	Namespace, Pod, UID, Container string
	// Restarts is the container's count when it was asked for.
	Restarts int32
	// Ended asks for the latest run that has ended, and not for the one that goes on.
	Ended bool
	// Previous is set if the kubelet serves that run as the previous one.
	Previous bool
}

// State says whether a log was read, or why not.
type State int

// A tail has lines only if it was read.
const (
	Absent    State = iota // not in the dump, or no longer on the node
	Read                   // even if it is empty
	Awaited                // asked for, and not here yet
	Off                    // reading logs is switched off
	Forbidden              // no right to get pods/log
	Failed                 // the kubelet did not answer, or too many logs were asked for
)

// Tail is the end of a run's log.
type Tail struct {
	State State
	Lines []string
}

// Source gives the logs of a live cluster. It is safe for concurrent use.
type Source interface {
	Tail(context.Context, Run) Tail
}

// TailOf keeps the end of a log's text.
func TailOf(text string) Tail {
	var lines []string
	for line := range strings.Lines(strings.Clone(text[max(0, len(text)-MaxBytes):])) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return Tail{Read, lines[max(0, len(lines)-MaxLines):]}
}
