package bot

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"k8sdiag/internal/text/words"
)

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

// DeliveryError is a failed call to Slack. Its text holds no token and no URL.
type DeliveryError struct {
	Class Class
	// RetryAfter is set for Throttled.
	RetryAfter time.Duration
	// Code is Slack's name for the error, or what went wrong on the way.
	Code string

	method string
	// unlisted marks an answer that the classes below do not know.
	unlisted bool
}

func (e *DeliveryError) Error() string {
	return strings.TrimSpace("slack "+e.method) + ": " + e.Code
}

// refused reports whether trying again soon is pointless.
func (e *DeliveryError) refused() bool {
	return e.unlisted || e.Class != Throttled && e.Class != OutcomeUnknown && e.Class != Transient
}

// failureOf returns the DeliveryError in err, or an empty one.
func failureOf(err error) *DeliveryError {
	if failure, ok := errors.AsType[*DeliveryError](err); ok {
		return failure
	}
	return &DeliveryError{}
}

// defaultRetryAfter serves when Slack throttles without saying for how long.
const defaultRetryAfter = 2 * time.Second

func classify(method string, err error) *DeliveryError {
	failure := &DeliveryError{method: method, Class: OutcomeUnknown}
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		failure.Class, failure.Code, failure.RetryAfter = Throttled, "ratelimited", limited.RetryAfter
	} else if status, ok := errors.AsType[slack.StatusCodeError](err); ok {
		failure.Code = fmt.Sprintf("HTTP %d", status.Code)
		failure.Class, failure.unlisted = classOfStatus(status.Code)
	} else if answer, ok := errors.AsType[slack.SlackErrorResponse](err); ok {
		failure.Code = words.Clip(words.Inert(answer.Err), 100)
		failure.Class, failure.unlisted = classOfCode(answer.Err)
	} else {
		// A response URL is a secret, so only the cause is kept.
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		failure.Code = words.Clip(words.Inert(err.Error()), 200)
		if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
			failure.Class = Transient
		}
	}
	if failure.Class == Throttled && failure.RetryAfter <= 0 {
		failure.RetryAfter = defaultRetryAfter
	}
	return failure
}

func classOfStatus(status int) (class Class, unlisted bool) {
	switch {
	case status == http.StatusTooManyRequests:
		return Throttled, false
	case status == http.StatusUnauthorized:
		return Credentials, false
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge:
		return Payload, false
	case status >= 500:
		return OutcomeUnknown, status == http.StatusNotImplemented
	}
	return Transient, true
}

func classOfCode(code string) (class Class, unlisted bool) {
	switch code {
	case "ratelimited", "rate_limited":
		return Throttled, false
	case "internal_error", "fatal_error":
		return OutcomeUnknown, false
	case "service_unavailable", "request_timeout", "team_added_to_org", "org_login_required", "external_channel_migrating", "update_failed":
		return Transient, false
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "missing_scope", "not_allowed_token_type":
		return Credentials, false
	case "channel_not_found", "not_in_channel", "user_not_in_channel", "is_archived", "is_inactive", "ekm_access_denied", "message_limit_exceeded":
		return ChannelUnusable, false
	case "message_not_found", "thread_not_found", "cant_update_message", "edit_window_closed", "cannot_reply_to_message", "block_mismatch", "restricted_action_thread_locked":
		return MessageGone, false
	case "invalid_blocks", "invalid_blocks_format", "invalid_arguments", "msg_too_long", "msg_blocks_too_long", "no_text", "metadata_too_large", "view_too_large":
		return Payload, false
	}
	switch {
	case strings.HasPrefix(code, "restricted_action"):
		return ChannelUnusable, false
	case strings.HasPrefix(code, "invalid_metadata"):
		return Payload, false
	}
	return Transient, true
}
