package auditwebhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"
	"k8s.io/client-go/util/cert"
)

const (
	maxConnections = 256
	// certificateAge is how long the key pair is used before its files are read again.
	certificateAge = time.Minute
)

// Server is the webhook, listening.
type Server struct {
	options  Options
	listener net.Listener
	slots    chan struct{}
	warnings rate.Sometimes

	mu          sync.Mutex
	certificate *tls.Certificate
	loaded      time.Time
}

// Listen checks the options and opens the port. Nothing is answered until Serve.
func Listen(ctx context.Context, o Options) (*Server, error) {
	if !o.Token.IsSet() && o.ClientCAFile == "" {
		return nil, errors.New("the audit webhook would admit nobody: set AUDIT_TOKEN or audit.clientCAFile")
	}
	s := &Server{options: o, slots: make(chan struct{}, maxInFlight), warnings: rate.Sometimes{Interval: time.Minute}}
	if _, err := s.keyPair(nil); err != nil {
		return nil, err
	}
	settings := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.keyPair}
	if o.ClientCAFile != "" {
		authorities, err := cert.NewPool(o.ClientCAFile)
		if err != nil {
			return nil, fmt.Errorf("reading audit.clientCAFile: %w", err)
		}
		settings.ClientCAs, settings.ClientAuth = authorities, tls.VerifyClientCertIfGiven
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Listen)
	if err != nil {
		return nil, fmt.Errorf("audit.listen: %w", err)
	}
	s.listener = tls.NewListener(netutil.LimitListener(listener, maxConnections), settings)
	return s, nil
}

// Addr is the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve answers until ctx ends, and closes the port.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler: s, MaxHeaderBytes: 16 << 10,
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: 35 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.options.Log.Handler(), slog.LevelDebug),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving the audit webhook: %w", err)
	}
	return nil
}

// keyPair follows a certificate that is renewed on disk, and keeps the old one while the files do not match.
func (s *Server) keyPair(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.loaded) < certificateAge {
		return s.certificate, nil
	}
	pair, err := tls.LoadX509KeyPair(s.options.CertFile, s.options.KeyFile)
	switch {
	case err == nil:
		s.certificate = &pair
	case s.certificate == nil:
		return nil, fmt.Errorf("reading audit.certFile and audit.keyFile: %w", err)
	default:
		s.options.Log.Warn("audit webhook keeps its old certificate", "error", err)
	}
	s.loaded = time.Now()
	return s.certificate, nil
}
