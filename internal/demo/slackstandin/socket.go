package slackstandin

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

const (
	mostSockets  = 10
	mostAckBytes = 20480
)

// socket is one Socket Mode connection.
type socket struct {
	conn    *websocket.Conn
	writing sync.Mutex
	closed  chan struct{}
}

func (k *socket) send(frame object) error {
	k.writing.Lock()
	defer k.writing.Unlock()
	_ = k.conn.SetWriteDeadline(time.Now().Add(10 * time.Second))
	return k.conn.WriteJSON(frame)
}

func (k *socket) disconnect(reason string) {
	_ = k.send(object{"type": "disconnect", "reason": reason}) // It is closing either way.
	_ = k.conn.Close()
}

// Connections counts the open Socket Mode connections.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sockets)
}

// DropSockets cuts every Socket Mode connection without a word.
func (s *Server) DropSockets() {
	for _, k := range s.takeSockets() {
		_ = k.conn.Close()
	}
}

// Disconnect closes every connection after a disconnect frame with the reason,
// such as "refresh_requested".
func (s *Server) Disconnect(reason string) {
	for _, k := range s.takeSockets() {
		k.disconnect(reason)
	}
}

// SetLinkDisabled switches Socket Mode off or on. While it is off, each
// connection gets a disconnect frame with the reason link_disabled.
func (s *Server) SetLinkDisabled(disabled bool) {
	done := s.edit()
	s.linkDisabled = disabled
	done()
	if disabled {
		s.Disconnect("link_disabled")
	}
}

func (s *Server) takeSockets() []*socket {
	defer s.edit()()
	taken := s.sockets
	s.sockets = nil
	return taken
}

func (s *Server) openConnection(args) (object, *refusal) {
	ticket := s.newID("ticket")
	s.tickets[ticket] = true
	return object{"url": "ws://" + s.addr + "/link/" + ticket}, nil
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	valid := s.tickets[r.PathValue("ticket")] && !s.down
	delete(s.tickets, r.PathValue("ticket"))
	s.mu.Unlock()
	if !valid {
		http.Error(w, "this URL is unknown or was used", http.StatusUnauthorized)
		return
	}
	// Clients send Slack's own Origin. The ticket is what admits them.
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	conn.SetReadLimit(mostRequestBytes)
	k := &socket{conn: conn, closed: make(chan struct{})}
	if reason := s.admit(k); reason != "" {
		k.disconnect(reason)
	}
}

// admit greets a connection and starts to serve it, or says why not.
func (s *Server) admit(k *socket) (reason string) {
	defer s.edit()()
	switch {
	case s.ctx.Err() != nil, s.down:
		return "refresh_requested"
	case s.linkDisabled:
		return "link_disabled"
	case len(s.sockets) == mostSockets:
		return "too_many_websockets"
	}
	s.sockets = append(s.sockets, k)
	// Sent under the lock, so that no envelope overtakes it. readAcks notices a failure.
	_ = k.send(object{
		"type": "hello", "num_connections": len(s.sockets),
		"connection_info": object{"app_id": AppID},
		"debug_info":      object{"approximate_connection_time": 18060},
	})
	s.workers.Go(func() { s.ping(k) })
	s.workers.Go(func() { s.readAcks(k) })
	return ""
}

func (s *Server) ping(k *socket) {
	ticker := time.NewTicker(s.opts.PingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-k.closed:
			return
		case <-ticker.C:
			_ = k.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(10*time.Second))
		}
	}
}

func (s *Server) readAcks(k *socket) {
	for {
		_, frame, err := k.conn.ReadMessage()
		if err != nil {
			break
		}
		s.acceptAck(frame)
	}
	_ = k.conn.Close()
	defer s.edit()()
	s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other == k })
	close(k.closed)
}

func (s *Server) acceptAck(frame []byte) {
	defer s.edit()()
	var ack struct {
		EnvelopeID string          `json:"envelope_id"`
		Payload    json.RawMessage `json:"payload"`
	}
	switch err := json.Unmarshal(frame, &ack); {
	case err != nil, ack.EnvelopeID == "":
		s.violate("a Socket Mode frame is not an ack: %.100s", frame)
	case len(frame) >= mostAckBytes:
		s.violate("an ack of %d bytes is dropped", len(frame))
	case s.awaited[ack.EnvelopeID] != nil:
		s.awaited[ack.EnvelopeID] <- ack.Payload
		delete(s.awaited, ack.EnvelopeID)
	}
}
