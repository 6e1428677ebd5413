package notify

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8sdiag/internal/recovery"
)

// ErrGone says that an incident, silence or entry does not exist, or no longer.
var ErrGone = errors.New("it no longer exists")

// Class says what to do about a failed call.
type Class string

// The classes of failure.
const (
	// Throttled calls can be sent again after RetryAfter.
	Throttled Class = "throttled"
	// OutcomeUnknown calls may have worked: resend an edit, but look for a post first.
	OutcomeUnknown Class = "outcome_unknown"
	// Transient calls had no effect and can be sent again after a pause.
	Transient Class = "transient"
	// Credentials means that the token is wrong, revoked or lacks a scope.
	Credentials Class = "credentials"
	// ChannelUnusable concerns that channel only.
	ChannelUnusable Class = "channel_unusable"
	// MessageGone means that the message was deleted or can no longer be edited.
	MessageGone Class = "message_gone"
	// Payload calls will never work as they are.
	Payload Class = "payload"
)

// DeliveryError is a failed call to a receiver. Its text holds no token and no URL.
type DeliveryError struct {
	Class Class
	// RetryAfter is set for Throttled.
	RetryAfter time.Duration
	// Code is the receiver's name for the error, or what went wrong on the way.
	Code string
	// Receiver and Method say what was called. The receiver is Slack unless another is named.
	Receiver, Method string
	// Unrecognized marks an answer that is not documented, so that Class is a guess.
	Unrecognized bool
	// Unanswered marks a call that timed out or lost its connection.
	Unanswered bool
}

func (e *DeliveryError) Error() string {
	return strings.TrimSpace(cmp.Or(e.Receiver, "slack")+" "+e.Method) + ": " + e.Code
}

// FailureOf says how a call failed. A panic counts as Payload, and an error of another type as OutcomeUnknown.
func FailureOf(err error) DeliveryError {
	if failure, ok := errors.AsType[*DeliveryError](err); ok {
		return *failure
	}
	switch {
	case err == nil:
		return DeliveryError{}
	case errors.Is(err, ErrPanic):
		return DeliveryError{Class: Payload}
	}
	return DeliveryError{Class: OutcomeUnknown}
}

// ErrPanic marks a panic while a message was made or sent.
var ErrPanic = errors.New("k8sdiag hit a bug")

// CatchPanic returns the error of send, or ErrPanic with the stack, so that a bug costs one message and not the process.
func CatchPanic(send func() error) (err error) {
	recovery.Handler(func(cause error) { err = fmt.Errorf("%w: %w", ErrPanic, cause) }).Run(func() { err = send() })
	return err
}
