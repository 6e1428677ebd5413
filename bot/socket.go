package bot

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"k8sdiag/internal/text/clip"
)

// slack-go's socketmode (v0.36.0) is not used, because it loses clicks. Slack renews
// a connection every few hours and warns ahead. The library hangs up at the warning,
// before it has a new connection, and hides the frame from its caller. Slack promises
// to retry only events. Here the old connection goes on serving while the new one opens.
//
// TestSocketModeBesideTheLibrary runs both against a scripted server that takes 200 ms
// to open a connection. A wrapper could mend the last two rows, but not the first.
//
//	                                                 ours  socketmode
//	clicks lost in a renewal, of 20 in 0.9 s            0           4
//	connections in a minute with Socket Mode off        7         300
//	tries again after invalid_auth                    yes          no

const (
	firstBackoff   = 500 * time.Millisecond
	longestBackoff = 30 * time.Second
	// A connection that lasted this long resets the backoff.
	healthyAfter = 10 * time.Second
	pingEvery    = 10 * time.Second
	deadAfter    = 30 * time.Second
	// lingering is how long a connection that Slack has called off still serves.
	lingering = 10 * time.Second
)

// keepConnected holds a connection until ctx ends.
func (b *Bot) keepConnected(ctx context.Context) {
	var sockets sync.WaitGroup
	defer sockets.Wait()
	for backoff := firstBackoff; ; backoff = min(2*backoff, longestBackoff) {
		began := time.Now()
		s, err := b.connect(ctx)
		pause := max(backoff+rand.N(backoff/4), failureOf(err).RetryAfter)
		if err == nil {
			sockets.Go(func() { s.serve(ctx) })
			if err = <-s.ending; time.Since(began) > healthyAfter {
				backoff, pause = firstBackoff/2, 0
			}
		}
		if ctx.Err() != nil {
			return
		}
		b.logDisconnect(err, pause)
		if !sleep(ctx, pause) {
			return
		}
	}
}

func (b *Bot) logDisconnect(err error, pause time.Duration) {
	log := b.client.log.With("error", err, "retryIn", pause.Round(time.Millisecond))
	reason, _ := errors.AsType[disconnect](err)
	switch {
	case failureOf(err).Class == Credentials:
		log.Error("Slack refuses SLACK_APP_TOKEN, so commands and buttons do not work; it must be an app-level token with connections:write")
	case reason == "link_disabled":
		log.Error("Socket Mode is switched off in the Slack app's settings, so commands and buttons do not work")
	case reason == "warning" || reason == "refresh_requested":
		log.Debug("renewing the Socket Mode connection")
	default:
		log.Warn("no Socket Mode connection")
	}
}

// disconnect is the reason in a disconnect frame.
type disconnect string

func (d disconnect) Error() string { return "Slack ended the connection: " + string(d) }

// socket is one Socket Mode connection.
type socket struct {
	bot  *Bot
	conn *websocket.Conn
	// ending gets the first reason why the connection needs a successor.
	ending  chan error
	writing sync.Mutex
}

func (b *Bot) connect(ctx context.Context) (*socket, error) {
	address, err := b.client.socketURL(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := url.Parse(address); err != nil {
		return nil, errors.New("the address of the socket is not a URL") // which is a secret, and so not repeated
	}
	// Slack may lose an ack that is split over frames, so the buffer holds the largest.
	dialer := websocket.Dialer{Proxy: http.ProxyFromEnvironment, NetDialContext: b.client.options.Dial, HandshakeTimeout: callTimeout, WriteBufferSize: 32 << 10}
	conn, response, err := dialer.DialContext(ctx, address, nil)
	if response != nil {
		response.Body.Close()
	}
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(maxRequest)
	return &socket{bot: b, conn: conn, ending: make(chan error, 1)}, nil
}

func (s *socket) end(reason error) {
	select {
	case s.ending <- reason:
	default:
	}
}

// serve reads until the connection fails or ctx ends.
func (s *socket) serve(ctx context.Context) {
	ctx, hangUp := context.WithCancel(ctx)
	var pinging sync.WaitGroup
	defer pinging.Wait()
	defer hangUp()
	pinging.Go(func() {
		defer s.conn.Close()
		for sleep(ctx, pingEvery) {
			if s.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(callTimeout)) != nil {
				return
			}
		}
	})
	alive := func(string) error { return s.conn.SetReadDeadline(time.Now().Add(deadAfter)) }
	pong := s.conn.PingHandler()
	s.conn.SetPongHandler(alive)
	s.conn.SetPingHandler(func(data string) error { return errors.Join(alive(""), pong(data)) })
	for {
		_ = alive("") // a broken connection fails the read as well
		_, frame, err := s.conn.ReadMessage()
		if err != nil {
			if errors.Is(err, websocket.ErrReadLimit) {
				s.bot.client.options.OnDrop("oversized")
			}
			s.end(err)
			return
		}
		if reason := s.handle(frame); reason != nil {
			s.end(reason)
			time.AfterFunc(lingering, hangUp)
		}
	}
}

type envelope struct {
	Type        string          `json:"type"`
	ID          string          `json:"envelope_id"`
	Payload     json.RawMessage `json:"payload"`
	Reason      string          `json:"reason"`
	Connections int             `json:"num_connections"`
}

// handle takes one frame, and returns an error if Slack is calling the connection off.
func (s *socket) handle(frame []byte) error {
	defer s.bot.survive(nil)
	var e envelope
	understood := json.Unmarshal(frame, &e) == nil
	switch e.Type {
	case "hello":
		s.greet(e.Connections)
	case "disconnect":
		return disconnect(clip.Line(e.Reason, 100))
	case "slash_commands":
		var p commandPayload
		if understood = json.Unmarshal(e.Payload, &p) == nil; understood {
			s.ack(e.ID, s.bot.receiveCommand(p))
		}
	case "interactive":
		var p interactionPayload
		if understood = json.Unmarshal(e.Payload, &p) == nil; understood {
			s.bot.receiveInteraction(p, func(body any) { s.ack(e.ID, body) })
		}
	case "events_api":
		var p eventPayload
		if understood = readEvent(e.Payload, &p); understood && s.bot.receiveEvent(p) {
			s.ack(e.ID, nil)
		}
	default:
		understood = false
	}
	if !understood {
		s.bot.client.options.OnDrop("malformed")
		s.ack(e.ID, nil)
	}
	return nil
}

func (s *socket) greet(connections int) {
	c := s.bot.client
	c.log.Info("connected to Slack by Socket Mode")
	// One more than the replicas is usual while a connection is renewed or a replica replaced.
	if replicas := c.options.Replicas; replicas > 0 && connections > replicas+1 {
		c.log.Warn("the Slack app has more connections than there are replicas; another installation that shares it would take some of the clicks",
			"connections", connections, "replicas", replicas)
	}
}

func (s *socket) ack(id string, payload any) {
	if id == "" {
		return
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	err := errors.Join(s.conn.SetWriteDeadline(time.Now().Add(3*time.Second)), s.conn.WriteJSON(struct {
		ID      string `json:"envelope_id"`
		Payload any    `json:"payload,omitempty"`
	}{id, payload}))
	if err != nil {
		s.bot.client.log.Warn("cannot acknowledge a request from Slack", "error", err)
		s.conn.Close()
	}
}
