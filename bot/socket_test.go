package bot

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gorilla/websocket"
	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"k8sdiag/internal/testenv/memnet"
)

const (
	secretToken, secretTicket = "xapp-secret-token", "secret-ticket"
	// openTakes is the time that apps.connections.open needs to answer.
	openTakes = 200 * time.Millisecond
	aClick    = `{"type":"interactive","envelope_id":"%d","payload":{"type":"block_actions"}}`
)

// socketServer is Slack's end of Socket Mode. Unlike the stand-in it sends any frame, and keeps a connection open after a warning.
type socketServer struct {
	network memnet.Network
	url     string

	mu sync.Mutex
	// refusal answers apps.connections.open, and greeting is a connection's first frame. A deaf server answers no ping.
	refusal, greeting string
	deaf              bool
	opens             int
	open              []*websocket.Conn
	acks, drops       []string
	log               bytes.Buffer
}

func (s *socketServer) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

func (s *socketServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/"+openConnection {
		time.Sleep(openTakes)
		defer s.lock()()
		s.opens++
		fmt.Fprintf(w, `{"ok":%t,"error":%q,"url":"ws://%s/link?%s"}`, s.refusal == "", s.refusal, r.Host, secretTicket)
		return
	}
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	_ = conn.WriteMessage(websocket.TextMessage, []byte(s.greeting)) // a failure ends the read below
	unlock := s.lock()
	if s.open = append(s.open, conn); s.deaf {
		conn.SetPingHandler(func(string) error { return nil })
	}
	unlock()
	for {
		var ack struct {
			ID string `json:"envelope_id"`
		}
		if conn.ReadJSON(&ack) != nil {
			break
		}
		unlock := s.lock()
		s.acks = append(s.acks, ack.ID)
		unlock()
	}
	defer s.lock()()
	s.open = slices.DeleteFunc(s.open, func(other *websocket.Conn) bool { return other == conn })
}

// send writes to the newest connection. Without one the frame is lost, as a click is.
func (s *socketServer) send(frame string) {
	unlock := s.lock()
	open := slices.Clone(s.open)
	unlock()
	if len(open) > 0 {
		_ = open[len(open)-1].WriteMessage(websocket.TextMessage, []byte(frame)) // a missing ack shows the failure
	}
}

// socketClient holds a connection to s until ctx ends.
type socketClient func(ctx context.Context, s *socketServer)

func ourClient(ctx context.Context, s *socketServer) {
	client := NewClient(Options{
		AppToken: secretToken, APIURL: s.url, Dial: s.network.Dial, Replicas: 1,
		Log: slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
		OnDrop: func(what string) {
			defer s.lock()()
			s.drops = append(s.drops, what)
		},
	})
	_ = New(client, &memoryBackend{}, nil).Run(ctx) // it returns nil
}

func libraryClient(ctx context.Context, s *socketServer) {
	web := &http.Client{Transport: &http.Transport{DialContext: s.network.Dial, DisableKeepAlives: true}}
	api := slack.New("", slack.OptionAppLevelToken(secretToken), slack.OptionAPIURL(s.url), slack.OptionHTTPClient(web))
	client := socketmode.New(api, socketmode.OptionDialer(&websocket.Dialer{NetDialContext: s.network.Dial}), socketmode.OptionPingInterval(time.Hour))
	ended := make(chan error)
	go func() { ended <- client.RunContext(ctx) }()
	for {
		select {
		case e := <-client.Events:
			if e.Type == socketmode.EventTypeInteractive {
				_ = client.Ack(*e.Request) // a missing ack shows the failure
			}
		case <-ended:
			return
		}
	}
}

// play runs a timeline against a client in a bubble, which also fails if a goroutine outlives the client.
func (s *socketServer) play(t *testing.T, client socketClient, timeline func()) *socketServer {
	synctest.Test(t, func(t *testing.T) {
		if s.greeting == "" {
			s.greeting = `{"type":"hello","num_connections":1}`
		}
		listener, server := s.network.Listen(), &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
		s.url = "http://" + listener.Addr().String() + "/"
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { _ = server.Serve(listener) }) // it ends through Close
		running.Go(func() { client(ctx, s); server.Close() })
		timeline()
		stop()
		running.Wait()
		time.Sleep(time.Minute) // for the handlers that are still asleep
	})
	if log := s.log.String(); strings.Contains(log, secretToken) || strings.Contains(log, secretTicket) {
		t.Errorf("a secret is in the log:\n%s", log)
	}
	return s
}

// If one of the library's figures improves, consider using it in place of socket.go.
func TestSocketModeBesideTheLibrary(t *testing.T) {
	type figures struct{ ClicksLostInARenewal, OpensInAMinuteWhileDisabled, OpensAfterARefusal int }
	measure := func(client socketClient) figures {
		const clicks = 20
		s := &socketServer{}
		s.play(t, client, func() {
			time.Sleep(15 * time.Second)
			s.send(`{"type":"disconnect","reason":"warning"}`)
			for i := range clicks {
				time.Sleep(45 * time.Millisecond)
				s.send(fmt.Sprintf(aClick, i))
			}
			time.Sleep(time.Second)
		})
		aMinute := func() { time.Sleep(time.Minute - time.Millisecond) }
		disabled := (&socketServer{greeting: `{"type":"disconnect","reason":"link_disabled"}`}).play(t, client, aMinute)
		refused := (&socketServer{refusal: "invalid_auth"}).play(t, client, func() { time.Sleep(1500 * time.Millisecond) })
		return figures{clicks - len(s.acks), disabled.opens, refused.opens - 1}
	}
	if diff := cmp.Diff(figures{0, 7, 1}, measure(ourClient)); diff != "" {
		t.Errorf("ours (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(figures{4, 300, 0}, measure(libraryClient)); diff != "" {
		t.Errorf("slack-go's (-want +got):\n%s", diff)
	}
}

func TestOnlyASilentConnectionIsReplaced(t *testing.T) {
	for deaf, opens := range map[bool]int{false: 1, true: 2} {
		if s := (&socketServer{deaf: deaf}).play(t, ourClient, func() { time.Sleep(deadAfter + time.Second) }); s.opens != opens {
			t.Errorf("deaf %t: %d connections, want %d", deaf, s.opens, opens)
		}
	}
}

func TestBadFramesAreCountedAndCostNoLaterClick(t *testing.T) {
	s := &socketServer{}
	s.play(t, ourClient, func() {
		for _, frame := range []string{
			`not JSON`, `{"type":"new_kind","envelope_id":"a"}`, `{"type":"interactive","envelope_id":"b","payload":[]}`,
			`{"type":"events_api","envelope_id":"c","payload":{"event":{"type":"team_join","user":{}}}}`,
			strings.Repeat(" ", maxRequest+1), fmt.Sprintf(aClick, 1),
		} {
			time.Sleep(5 * time.Second)
			s.send(frame)
		}
		time.Sleep(time.Second)
	})
	want := [][]string{{"a", "b", "c", "1"}, {"malformed", "malformed", "malformed", "oversized"}}
	if diff := cmp.Diff(want, [][]string{s.acks, s.drops}); diff != "" {
		t.Errorf("acks and drops (-want +got):\n%s", diff)
	}
}

func TestTheLogSaysWhyClicksDoNotArrive(t *testing.T) {
	for want, s := range map[string]*socketServer{
		"Slack refuses SLACK_APP_TOKEN":           {refusal: "not_allowed_token_type"},
		"Socket Mode is switched off":             {greeting: `{"type":"disconnect","reason":"link_disabled"}`},
		"more connections than there are replica": {greeting: `{"type":"hello","num_connections":3}`},
	} {
		if log := s.play(t, ourClient, func() { time.Sleep(time.Second) }).log.String(); !strings.Contains(log, want) {
			t.Errorf("want %q in:\n%s", want, log)
		}
	}
}
