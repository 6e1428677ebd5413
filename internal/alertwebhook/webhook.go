// Package alertwebhook takes the notifications that Alertmanager's webhook receiver posts.
// Alertmanager tries again after a 5xx, and after a 4xx only at its next group interval.
package alertwebhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"k8sdiag/internal/config"
	"k8sdiag/internal/state/inbox"
)

const (
	maxBodyBytes = 4 << 20
	maxInFlight  = 16
	// patience is how long a request waits for the store. What it wrote by then stays, so the next try gets further.
	patience = 8 * time.Second
)

// The reasons for which a request is refused, as Options.Refused gets them.
const (
	Unauthorized = "alertmanager-unauthorized"
	Malformed    = "alertmanager-malformed"
	TooLarge     = "alertmanager-too-large"
	Busy         = "alertmanager-busy"
	Full         = "alertmanager-full"
	Unsaved      = "alertmanager-unsaved"
)

// Options configure a Handler.
type Options struct {
	Token config.Secret
	Inbox *inbox.Inbox
	Now   func() time.Time
	// Refused is called once for each request that is refused in whole or in part.
	Refused func(reason string)
	Log     *slog.Logger
}

// Handler answers 200 only once the store has every alert of a request.
type Handler struct {
	options  Options
	slots    chan struct{}
	warnings rate.Sometimes
}

// New returns a handler for any path.
func New(o Options) *Handler {
	return &Handler{options: o, slots: make(chan struct{}, maxInFlight), warnings: rate.Sometimes{Interval: time.Minute}}
}

type refusal struct {
	status         int
	reason, advice string
}

func malformed(format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, Malformed, fmt.Sprintf(format, args...)}
}

func tooLarge(format string, args ...any) *refusal {
	return &refusal{http.StatusRequestEntityTooLarge, TooLarge, fmt.Sprintf(format, args...)}
}

var bodyTooLarge = tooLarge("the body is over the limit of %d MiB; make the groups smaller with group_by", maxBodyBytes>>20)

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	no := h.take(w, r)
	if no == nil {
		fmt.Fprintln(w, "ok")
		return
	}
	h.options.Refused(no.reason)
	h.warnings.Do(func() {
		h.options.Log.Warn("the Alertmanager webhook refused a request", "reason", no.reason, "advice", no.advice)
	})
	http.Error(w, no.advice, no.status)
}

func (h *Handler) take(w http.ResponseWriter, r *http.Request) *refusal {
	switch {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return &refusal{http.StatusMethodNotAllowed, Malformed, "only POST is taken here"}
	case !h.admits(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		return &refusal{http.StatusUnauthorized, Unauthorized, "send ALERTMANAGER_TOKEN as a bearer token, with the receiver's http_config.authorization"}
	case r.ContentLength > maxBodyBytes:
		return bodyTooLarge
	}
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	default:
		return &refusal{http.StatusServiceUnavailable, Busy, fmt.Sprintf("%d requests are being taken already; try again", maxInFlight)}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return bodyTooLarge
	} else if err != nil {
		return &refusal{http.StatusServiceUnavailable, Unsaved, "the body did not arrive in full; try again"}
	}
	alerts, flaw := parse(body, h.options.Now())
	if len(alerts) == 0 {
		return flaw
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	switch err := h.options.Inbox.Take(ctx, alerts); {
	case errors.Is(err, inbox.ErrFull):
		return &refusal{http.StatusServiceUnavailable, Full, err.Error()}
	case err != nil:
		return &refusal{http.StatusServiceUnavailable, Unsaved, "the store did not take the alerts; try again"}
	}
	return flaw
}

func (h *Handler) admits(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return h.options.Token.IsBearer(scheme, strings.TrimSpace(token))
}
