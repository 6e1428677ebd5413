package bot

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/slack-go/slack"
)

const (
	// maxRequest is twice the largest that Slack sends: a click on a view of 250 kB, form-encoded.
	maxRequest = 1 << 20
	// maxReading bounds the memory held by bodies whose signature is not yet known.
	maxReading  = 32
	readTimeout = 5 * time.Second
)

// Handler serves Slack's signed requests: commands, events and interactions,
// all at one URL. Without a signing secret it refuses everything.
func (b *Bot) Handler() http.Handler {
	reading := make(chan struct{}, maxReading)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, rejected := b.readSigned(w, r, reading)
		if rejected == nil {
			rejected = b.serveSigned(w, body)
		}
		if rejected != nil {
			if rejected.drop != "" {
				b.client.options.OnDrop(rejected.drop)
			}
			http.Error(w, rejected.reason, rejected.status)
		}
	})
}

type rejection struct {
	status int
	// drop is what to count it as, if it is not counted yet.
	drop, reason string
}

var (
	oversized = &rejection{http.StatusRequestEntityTooLarge, "oversized", "the request is larger than 1 MiB"}
	unsigned  = &rejection{http.StatusUnauthorized, "unsigned", "the request's signature is missing or wrong"}
	malformed = &rejection{http.StatusBadRequest, "malformed", "the request is not one that Slack sends"}
)

func (b *Bot) readSigned(w http.ResponseWriter, r *http.Request, reading chan struct{}) ([]byte, *rejection) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return nil, &rejection{http.StatusMethodNotAllowed, "", "only POST is served"}
	}
	if r.ContentLength > maxRequest {
		return nil, oversized
	}
	_, _, secret := b.client.options.Rotated()
	verifier, err := slack.NewSecretsVerifier(r.Header, secret)
	if errors.Is(err, slack.ErrExpiredTimestamp) {
		return nil, &rejection{http.StatusUnauthorized, "stale", "the request's timestamp is more than five minutes off"}
	} else if err != nil {
		return nil, unsigned
	}
	select {
	case reading <- struct{}{}:
		defer func() { <-reading }()
	case <-time.After(time.Second):
		return nil, &rejection{http.StatusServiceUnavailable, "busy", busy}
	}
	// A writer that cannot set deadlines leaves that to the server's own timeouts.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
	body, err := io.ReadAll(io.TeeReader(http.MaxBytesReader(w, r.Body, maxRequest), &verifier))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, oversized
	} else if err != nil {
		return nil, malformed
	}
	if verifier.Ensure() != nil {
		return nil, unsigned
	}
	return body, nil
}

func (b *Bot) serveSigned(w http.ResponseWriter, body []byte) *rejection {
	if strings.HasPrefix(string(body), "{") {
		return b.serveEvent(w, body)
	}
	form, err := url.ParseQuery(string(body))
	switch {
	case err != nil:
		return malformed
	case form.Has("ssl_check"):
	case form.Has("payload"):
		var p interactionPayload
		if json.Unmarshal([]byte(form.Get("payload")), &p) != nil {
			return malformed
		}
		acked := make(chan any, 1)
		b.receiveInteraction(p, func(body any) { acked <- body })
		writeAck(w, <-acked)
	case form.Has("command"):
		writeAck(w, b.receiveCommand(commandPayload{
			Text: form.Get("text"), User: form.Get("user_id"), Channel: form.Get("channel_id"), ChannelName: form.Get("channel_name"),
			ResponseURL: form.Get("response_url"), Trigger: form.Get("trigger_id"), Team: form.Get("team_id"), Enterprise: form.Get("enterprise_id"),
		}))
	default:
		return malformed
	}
	return nil
}

func (b *Bot) serveEvent(w http.ResponseWriter, body []byte) *rejection {
	var p eventPayload
	switch {
	case !readEvent(body, &p):
		return malformed
	case p.Type == "url_verification":
		writeAck(w, struct {
			Challenge string `json:"challenge"`
		}{p.Challenge})
	case !b.receiveEvent(p):
		return &rejection{http.StatusServiceUnavailable, "", busy}
	}
	return nil
}

// readEvent lets pass an event of another type whose fields have other shapes, so that Slack does not retry it.
func readEvent(body []byte, p *eventPayload) bool {
	err := json.Unmarshal(body, p)
	_, otherShape := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || otherShape
}

func writeAck(w http.ResponseWriter, body any) {
	if body != nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body) // if Slack has hung up, it tells the user itself
	}
}
