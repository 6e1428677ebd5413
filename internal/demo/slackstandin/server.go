// Package slackstandin is a strict stand-in for one Slack workspace with one
// installed app. It serves the Web API and Socket Mode on loopback, sends signed
// HTTP requests, and refuses what Slack is documented to refuse. Tests and the
// browser preview play the people in the workspace through [User].
//
// It has wire types of its own, so that a mistake in a client library is not
// mirrored here. It was written from Slack's documentation and has not been
// compared with a real workspace.
package slackstandin

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// The credentials and identities of the one app and workspace.
const (
	BotToken      = "xoxb-stand-in"
	AppToken      = "xapp-stand-in"
	SigningSecret = "stand-in-signing-secret"

	TeamID       = "T0STANDIN"
	EnterpriseID = "E0STANDIN"
	AppID        = "A0STANDIN"
	BotID        = "B0STANDIN"
	BotUserID    = "U0K8SDIAG"

	// AlertsChannel is the ID of #k8s-alerts, which always exists and has the bot in it.
	AlertsChannel = "C0ALERTS00"
)

// Options change the workspace. The zero value behaves as Slack does.
type Options struct {
	// GridTeams, if set, are the other workspaces of an Enterprise Grid organization. They share every channel.
	GridTeams []string
	// Scopes are the bot token's scopes. Nil grants all that the stand-in knows but chat:write.public.
	Scopes []string
	// Command is the slash command's name, "/k8sdiag" by default.
	Command string
	// RateFactor multiplies every rate limit and burst. Zero means 1.
	RateFactor float64
	// NoRateLimits turns the limits off. Injected 429s still happen.
	NoRateLimits bool
	// AckDeadline is how long an ack may take and a trigger lives, 3 s by default.
	AckDeadline time.Duration
	// PingInterval is the time between WebSocket pings, 5 s by default.
	PingInterval time.Duration
	// Now stamps messages and ages response URLs. Acks and rate limits use the real clock.
	Now func() time.Time
	// Network, if set, carries all connections in place of loopback.
	Network Network
}

// Network is where the stand-in listens, and where it dials the app.
type Network interface {
	Listen() net.Listener
	Dial(ctx context.Context, network, address string) (net.Conn, error)
}

func listen(network Network) (net.Listener, error) {
	if network != nil {
		return network.Listen(), nil
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

// Server is a running stand-in. Its methods are safe for concurrent use, and
// what they return is a copy that later calls do not change.
type Server struct {
	opts    Options
	addr    string
	http    *http.Server
	client  *http.Client
	ctx     context.Context // ends on Close
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu         sync.Mutex
	changed    chan struct{}
	botToken   string
	appToken   string
	serial     int
	lastStamp  time.Time
	channels   []*Channel
	groups     map[string][]string
	messages   []*Message // oldest first, ephemeral ones too
	modals     map[string][]*View
	homes      map[string]*View
	triggers   map[string]*trigger
	responders map[string]*responder
	calls      []Call
	violations []string
	live       []Live

	limiters     map[string]*rate.Limiter
	throttled    map[string]throttle
	faults       []*Injected
	down         bool
	refuseCharts bool

	tickets      map[string]bool
	sockets      []*socket
	linkDisabled bool
	awaited      map[string]chan []byte // by envelope ID
	requestURLs  []string
	turn         int
	lastEvent    object
}

// Start serves a new workspace on a free loopback port.
func Start(opts Options) (*Server, error) {
	listener, err := listen(opts.Network)
	if err != nil {
		return nil, fmt.Errorf("starting the Slack stand-in: %w", err)
	}
	if opts.Scopes == nil {
		opts.Scopes = []string{
			"commands", "chat:write", "app_mentions:read", "usergroups:read",
			"channels:history", "groups:history", "channels:read", "groups:read",
		}
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	opts.Command = cmp.Or(opts.Command, "/k8sdiag")
	opts.RateFactor = cmp.Or(opts.RateFactor, 1)
	opts.AckDeadline = cmp.Or(opts.AckDeadline, 3*time.Second)
	opts.PingInterval = cmp.Or(opts.PingInterval, 5*time.Second)

	s := &Server{
		opts:       opts,
		addr:       listener.Addr().String(),
		client:     newAppClient(opts.Network),
		changed:    make(chan struct{}),
		botToken:   BotToken,
		appToken:   AppToken,
		channels:   []*Channel{{ID: AlertsChannel, Name: "k8s-alerts"}},
		groups:     map[string][]string{},
		modals:     map[string][]*View{},
		homes:      map[string]*View{},
		triggers:   map[string]*trigger{},
		responders: map[string]*responder{},
		limiters:   map[string]*rate.Limiter{},
		throttled:  map[string]throttle{},
		tickets:    map[string]bool{},
		awaited:    map[string]chan []byte{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())

	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.serveAPI)
	mux.HandleFunc("POST /respond/{id}", s.serveResponseURL)
	mux.HandleFunc("GET /link/{ticket}", s.serveSocket)
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	s.workers.Go(func() { _ = s.http.Serve(listener) }) // Serve only ends through Close.
	return s, nil
}

// Close stops the server and drops every connection.
func (s *Server) Close() {
	s.stop()
	_ = s.http.Close()
	s.DropSockets()
	s.client.CloseIdleConnections()
	s.workers.Wait()
}

// APIURL is the value for slack.apiURL, with its trailing slash.
func (s *Server) APIURL() string { return "http://" + s.addr + "/api/" }

// SetScopes replaces the bot token's scopes, as reinstalling the app does.
func (s *Server) SetScopes(scopes ...string) {
	defer s.edit()()
	s.opts.Scopes = scopes
}

// Changed returns a channel that is closed at the next change or API call.
// Take it before reading, so that no change is missed.
func (s *Server) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}

// Wait returns once holds is true, asking it again after every change.
func (s *Server) Wait(ctx context.Context, holds func() bool) error {
	for {
		changed := s.Changed()
		if holds() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Violations lists what the app did that a right client never does, whatever
// the state of the workspace: a payload over a limit, a late ack, a spent
// trigger. Missing scopes, archived channels and rate limits are not among them.
func (s *Server) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

// edit takes the lock. The function that it returns releases it and wakes those who wait.
func (s *Server) edit() (done func()) {
	s.mu.Lock()
	return func() {
		close(s.changed)
		s.changed = make(chan struct{})
		s.mu.Unlock()
	}
}

// From here on, and in the other files, unexported methods expect s.mu to be
// held unless they take it themselves.

func (s *Server) violate(format string, args ...any) {
	s.violations = append(s.violations, fmt.Sprintf(format, args...))
}

func (s *Server) newID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s%09d", prefix, s.serial)
}

// newTS returns a message timestamp later than all before it.
func (s *Server) newTS() string {
	stamp := s.opts.Now().Truncate(time.Microsecond)
	if !stamp.After(s.lastStamp) {
		stamp = s.lastStamp.Add(time.Microsecond)
	}
	s.lastStamp = stamp
	return fmt.Sprintf("%010d.%06d", stamp.Unix(), stamp.Nanosecond()/1000)
}

func (s *Server) granted(scope string) bool { return slices.Contains(s.opts.Scopes, scope) }
