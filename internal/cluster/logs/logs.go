// Package logs holds the last lines that containers wrote. They may hold secrets,
// so they stay in memory: only what a check recognises in them is shown or stored.
package logs

import (
	"context"
	"time"
)

// Bounds on one tail.
const (
	MaxLines = 200
	MaxBytes = 64 << 10
)

// Run names one run of a container.
type Run struct {
	Namespace, Pod, UID, Container string
	// Restarts is how often the container had restarted when this run began.
	Restarts int32
	// Ended asks for the latest run that has ended, and not for the one that goes on.
	Ended bool
	// Previous is set if the kubelet serves that run as the previous one.
	Previous bool
	// Node is where the container runs.
	Node string
	// Started and Finished are those of a run that has ended, by the node's clock. They may be zero.
	Started, Finished time.Time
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
