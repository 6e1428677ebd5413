package notify

import (
	"context"
	"time"
)

// Sink is the contract of a receiver: Slack, a terminal, or whatever else shows incidents.
//
// Each call is one attempt, and the caller decides when to try again. A failure should be a
// *DeliveryError; any other error counts as OutcomeUnknown. Calls for different incidents may
// run at the same time. A call must end when ctx does, and needs a timeout of its own: until
// it returns, its channel waits. No other receiver does.
//
// A sink is given the present state, not every change, and may get a post twice if Find
// misses it. For a kind of message that it cannot show, it does nothing and reports success.
type Sink interface {
	// Post sends m to the channel of parent or, if parent has a timestamp, to that thread.
	// It returns a reference that is not zero. Find knows the post again by key, unless that is empty.
	Post(ctx context.Context, parent MessageRef, m Message, key string) (MessageRef, error)
	// Update replaces what an earlier post shows.
	Update(ctx context.Context, ref MessageRef, m Message) error
	// Find looks for a post whose outcome is unknown, in a channel or, given threadTS, in a thread.
	Find(ctx context.Context, channel, threadTS, key string, since time.Time) (MessageRef, bool, error)
}

// Message is an Alert, Details, a Notice, an Overflow, an OverflowPage or a Digest.
type Message interface{ message() }

// Details is an incident's evidence and commands, which is the first reply in its thread.
type Details Alert

// OverflowPage lists up to OverflowPageSize incidents in the thread of an Overflow.
type OverflowPage []Alert

func (Alert) message()        {}
func (Details) message()      {}
func (Notice) message()       {}
func (Overflow) message()     {}
func (OverflowPage) message() {}
func (Digest) message()       {}
