package slackstandin

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"syscall"
	"time"
)

// Why a user's action did not reach the app.
var (
	ErrNotConnected = errors.New("the app is not connected")
	ErrLateAck      = errors.New("the app did not acknowledge in time")
)

// The kinds of payload, named as Socket Mode's envelopes name them.
const (
	slashCommand = "slash_commands"
	interaction  = "interactive"
	event        = "events_api"
)

// SetRequestURLs selects HTTP mode: payloads go, signed, to each URL in turn.
// Only loopback addresses are dialled. With no URL, Socket Mode is back.
func (s *Server) SetRequestURLs(urls ...string) {
	defer s.edit()()
	s.requestURLs = urls
}

// VerifyRequestURL sends the challenge that Slack sends when a URL is entered.
func (s *Server) VerifyRequestURL(requestURL string) error {
	const challenge = "stand-in-challenge"
	ctx, cancel := context.WithTimeout(s.ctx, s.opts.AckDeadline)
	defer cancel()
	ack, err := s.sendHTTP(ctx, requestURL, event, object{"type": "url_verification", "challenge": challenge}, 0)
	if err == nil && !bytes.Contains(ack, []byte(challenge)) {
		return fmt.Errorf("the answer lacks the challenge: %.100s", ack)
	}
	return err
}

// Sign adds Slack's signature headers for a body sent at the given time.
func Sign(header http.Header, secret string, at time.Time, body []byte) {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("v0:" + timestamp + ":"))
	mac.Write(body)
	header.Set("X-Slack-Request-Timestamp", timestamp)
	header.Set("X-Slack-Signature", "v0="+hex.EncodeToString(mac.Sum(nil)))
}

func newAppClient(network Network) *http.Client {
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if host, _, _ := net.SplitHostPort(address); !net.ParseIP(host).IsLoopback() {
			return fmt.Errorf("%s is not a loopback address", address)
		}
		return nil
	}}
	dial := dialer.DialContext
	if network != nil {
		dial = network.Dial
	}
	return &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
}

// deliver hands a payload to one of the app's connections or URLs, and returns
// the body of its ack. It takes the lock.
func (s *Server) deliver(kind string, payload object, retry int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(s.ctx, s.opts.AckDeadline)
	defer cancel()

	s.mu.Lock()
	s.turn++
	send := func() ([]byte, error) { return nil, ErrNotConnected }
	switch {
	case s.down:
	case len(s.requestURLs) > 0:
		to := s.requestURLs[s.turn%len(s.requestURLs)]
		send = func() ([]byte, error) { return s.sendHTTP(ctx, to, kind, payload, retry) }
	case len(s.sockets) > 0:
		to := s.sockets[s.turn%len(s.sockets)]
		send = func() ([]byte, error) { return s.sendEnvelope(ctx, to, kind, payload, retry) }
	}
	s.mu.Unlock()

	ack, err := send()
	if errors.Is(err, context.DeadlineExceeded) {
		defer s.edit()()
		s.violate("%s: no ack within %s", kind, s.opts.AckDeadline)
		return nil, ErrLateAck
	}
	if ack = bytes.TrimSpace(ack); string(ack) == "null" || string(ack) == "{}" {
		ack = nil
	}
	return ack, err
}

func (s *Server) sendEnvelope(ctx context.Context, to *socket, kind string, payload object, retry int) ([]byte, error) {
	acked := make(chan []byte, 1)
	s.mu.Lock()
	id := s.newID("envelope-")
	s.awaited[id] = acked
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.awaited, id)
	}()

	envelope := object{"envelope_id": id, "type": kind, "payload": payload, "accepts_response_payload": kind != event}
	if retry > 0 {
		envelope["retry_attempt"], envelope["retry_reason"] = retry, "timeout"
	}
	if err := to.send(envelope); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotConnected, err)
	}
	select {
	case ack := <-acked:
		return ack, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-to.closed:
		if len(acked) > 0 {
			return <-acked, nil
		}
		return nil, ErrNotConnected
	}
}

func (s *Server) sendHTTP(ctx context.Context, to, kind string, payload object, retry int) ([]byte, error) {
	body, contentType, err := encodeRequest(kind, payload)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	Sign(request.Header, SigningSecret, time.Now(), body)
	if retry > 0 {
		request.Header.Set("X-Slack-Retry-Num", strconv.Itoa(retry))
		request.Header.Set("X-Slack-Retry-Reason", "http_timeout")
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotConnected, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("the app answered %s", response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, mostRequestBytes))
}

func encodeRequest(kind string, payload object) (body []byte, contentType string, err error) {
	body, err = json.Marshal(payload)
	form := url.Values{}
	switch kind {
	case event:
		return body, "application/json", err
	case interaction:
		form.Set("payload", string(body))
	default:
		for name, value := range payload {
			form.Set(name, fmt.Sprint(value))
		}
	}
	return []byte(form.Encode()), "application/x-www-form-urlencoded", err
}

// sendEvent delivers an event, and once more at once if that fails. Slack's two
// later retries, minutes apart, are left to RedeliverEvent. It takes the lock.
func (s *Server) sendEvent(inner object) error {
	s.mu.Lock()
	callback := object{
		"type": "event_callback", "team_id": TeamID, "api_app_id": AppID,
		"event_id": s.newID("Ev"), "event_time": s.opts.Now().Unix(), "event": inner,
	}
	if id, ok := inner["channel"].(string); ok && s.channel(id) != nil {
		callback["is_ext_shared_channel"] = s.channel(id).External
	}
	s.lastEvent = callback
	s.mu.Unlock()
	_, err := s.deliver(event, callback, 0)
	if err != nil {
		_, err = s.deliver(event, callback, 1)
	}
	return err
}

// RedeliverEvent sends the last event again with the same ID, as Slack does when it missed the ack.
func (s *Server) RedeliverEvent() error {
	s.mu.Lock()
	callback := s.lastEvent
	s.mu.Unlock()
	if callback == nil {
		return errors.New("no event has been sent")
	}
	_, err := s.deliver(event, callback, 1)
	return err
}
