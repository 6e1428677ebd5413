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

// refused reports whether trying again soon is pointless.
func refused(e *DeliveryError) bool {
	return e.Unrecognized || e.Class != Throttled && e.Class != OutcomeUnknown && e.Class != Transient
}

// unexplained reports whether a failure may be the fault of the message as well as that of Slack.
func unexplained(e *DeliveryError) bool { return e.Class == OutcomeUnknown || e.Unrecognized }

func aboutMetadata(code string) bool {
	return strings.HasPrefix(code, "invalid_metadata") || strings.HasPrefix(code, "metadata_")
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
	failure := &DeliveryError{Method: method, Class: OutcomeUnknown}
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		failure.Class, failure.Code, failure.RetryAfter = Throttled, "ratelimited", limited.RetryAfter
	} else if status, ok := errors.AsType[slack.StatusCodeError](err); ok {
		failure.Code = fmt.Sprintf("HTTP %d", status.Code)
		failure.Class, failure.Unrecognized = classOfStatus(status.Code)
	} else if answer, ok := errors.AsType[slack.SlackErrorResponse](err); ok {
		failure.Code = words.Clip(words.Inert(answer.Err), 100)
		failure.Class, failure.Unrecognized = classOfCode(answer.Err)
	} else {
		// A response URL is a secret, so only the cause is kept.
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		failure.Code, failure.Unanswered = words.Clip(words.Inert(err.Error()), 200), true
		if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
			failure.Class = Transient
		}
	}
	if failure.Class == Throttled && failure.RetryAfter <= 0 {
		failure.RetryAfter = defaultRetryAfter
	}
	return failure
}

func classOfStatus(status int) (class Class, unrecognized bool) {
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

// classOfCode knows the errors that Slack lists for chat.postMessage and chat.update, which include those of all methods.
func classOfCode(code string) (class Class, unrecognized bool) {
	switch code {
	case "ratelimited", "rate_limited":
		return Throttled, false
	case "internal_error", "fatal_error":
		return OutcomeUnknown, false
	case "service_unavailable", "request_timeout", "team_added_to_org", "org_login_required", "external_channel_migrating",
		"update_failed", "streaming_state_conflict":
		return Transient, false
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "missing_scope", "not_allowed_token_type",
		"two_factor_setup_required", "accesslimited", "enterprise_is_restricted", "deprecated_endpoint", "method_deprecated":
		return Credentials, false
	case "channel_not_found", "not_in_channel", "user_not_in_channel", "is_archived", "is_inactive", "ekm_access_denied", "message_limit_exceeded",
		"no_permission", "access_denied", "team_not_found", "team_access_not_granted", "messages_tab_disabled":
		return ChannelUnusable, false
	case "message_not_found", "thread_not_found", "cant_update_message", "edit_window_closed", "cannot_reply_to_message", "block_mismatch",
		"restricted_action_thread_locked":
		return MessageGone, false
	case "invalid_blocks", "invalid_blocks_format", "msg_too_long", "msg_blocks_too_long", "no_text", "view_too_large",
		"invalid_arguments", "invalid_arg_name", "invalid_array_arg", "invalid_charset", "invalid_form_data", "invalid_post_type", "missing_post_type",
		"invalid_attachments", "too_many_attachments", "attachment_payload_limit_exceeded", "too_many_contact_cards", "missing_file_data",
		"markdown_text_conflict", "as_user_not_supported", "cant_broadcast_message", "no_dual_broadcast_content_update",
		"duplicate_channel_not_found", "duplicate_message_not_found":
		return Payload, false
	}
	switch {
	case strings.HasPrefix(code, "restricted_action"):
		return ChannelUnusable, false
	case aboutMetadata(code), strings.HasPrefix(code, "slack_connect_") && strings.HasSuffix(code, "_sharing_blocked"):
		return Payload, false
	}
	return Transient, true
}
