// Package auditwebhook receives the batches of audit events that an API server
// posts. Its memory is bounded: what it cannot take it refuses at once, and counts.
package auditwebhook

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"k8sdiag/internal/config"
	"k8sdiag/kube"
)

const (
	// maxInFlight is how many requests are read at once. An API server retries one that gets 429.
	maxInFlight = 4
	// deliveryBytes is roughly how much of a request's events is held before they are handed on.
	deliveryBytes = 256 << 10
)

// The reasons for which a request is refused, as Options.Refused gets them.
const (
	Unauthorized = "audit-unauthorized"
	Misdirected  = "audit-misdirected"
	TooLarge     = "audit-too-large"
	Busy         = "audit-busy"
	Malformed    = "audit-malformed"
)

// Options configure a Server.
type Options struct {
	config.Audit
	// Token is the bearer token. It or a certificate signed by ClientCAFile admits a caller.
	Token config.Secret
	// Clusters are the names served at /audit/NAME. A single one is also served at /audit.
	Clusters []string
	// Deliver gets the completed writes, from several goroutines. A batch that is retried comes again.
	Deliver func(cluster string, events []kube.AuditEvent)
	// Refused is called once for each request that is refused.
	Refused func(reason string)
	Log     *slog.Logger
}

// ServeHTTP takes one EventList.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	cluster, known := s.clusterAt(r.URL.Path)
	switch {
	case !s.admits(r):
		s.refuse(w, http.StatusUnauthorized, Unauthorized, "send the audit token as a bearer token, or a client certificate")
		return
	case !known:
		s.refuse(w, http.StatusNotFound, Misdirected, "post to /audit, or with several clusters to /audit/NAME")
		return
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		s.refuse(w, http.StatusMethodNotAllowed, Misdirected, "post an EventList")
		return
	case r.ContentLength > s.options.MaxBodyBytes:
		s.refuseSize(w)
		return
	}
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	default:
		w.Header().Set("Retry-After", "1")
		s.refuse(w, http.StatusTooManyRequests, Busy, fmt.Sprintf("%d requests are being read already", maxInFlight))
		return
	}
	var batch []kube.AuditEvent
	size := 0
	err := kube.ReadAuditEvents(http.MaxBytesReader(w, r.Body, s.options.MaxBodyBytes), func(e kube.AuditEvent) {
		batch = append(batch, e)
		if size += 600 + len(e.Request) + len(e.Response.JSON); size >= deliveryBytes {
			s.options.Deliver(cluster, batch)
			batch, size = nil, 0
		}
	})
	// An API server does not send a refused batch again, so what could be read is kept.
	if len(batch) > 0 {
		s.options.Deliver(cluster, batch)
	}
	var tooLarge *http.MaxBytesError
	if errors.As(err, &tooLarge) {
		s.refuseSize(w)
	} else if err != nil {
		s.refuse(w, http.StatusBadRequest, Malformed, "the body is not an EventList of audit.k8s.io in JSON")
	}
}

func (s *Server) admits(r *http.Request) bool {
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return s.options.Token.IsBearer(scheme, token)
}

func (s *Server) clusterAt(path string) (string, bool) {
	path = strings.TrimSuffix(path, "/")
	if path == "/audit" && len(s.options.Clusters) == 1 {
		return s.options.Clusters[0], true
	}
	name, ok := strings.CutPrefix(path, "/audit/")
	return name, ok && slices.Contains(s.options.Clusters, name)
}

func (s *Server) refuseSize(w http.ResponseWriter) {
	s.refuse(w, http.StatusRequestEntityTooLarge, TooLarge,
		fmt.Sprintf("the body is over audit.maxBodyBytes (%d); raise that, or lower --audit-webhook-batch-max-size", s.options.MaxBodyBytes))
}

func (s *Server) refuse(w http.ResponseWriter, status int, reason, advice string) {
	s.options.Refused(reason)
	s.warnings.Do(func() { s.options.Log.Warn("audit webhook refused a request", "reason", reason, "advice", advice) })
	// Closing spares the server the rest of the body.
	w.Header().Set("Connection", "close")
	http.Error(w, advice, status)
}
