package store

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// These tests cover how replies are read. What the scripts do needs a real Redis: see redis_test.go.

// cannedRedis returns the URL of a server that gives each command one fixed reply, and knows no others.
func cannedRedis(t *testing.T, replies map[string]string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(conn net.Conn) {
		defer conn.Close()
		for requests := bufio.NewReader(conn); ; {
			command, err := readCommandName(requests)
			if err != nil {
				return
			}
			reply, known := replies[command]
			if !known {
				reply = "-ERR unknown command\r\n"
			}
			fmt.Fprint(conn, reply)
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return "redis://:hunter2@" + listener.Addr().String()
}

func readCommandName(r *bufio.Reader) (name string, err error) {
	var count, size int
	if _, err := fmt.Fscanf(r, "*%d\r\n", &count); err != nil {
		return "", err
	}
	for i := range count {
		if _, err := fmt.Fscanf(r, "$%d\r\n", &size); err != nil {
			return "", err
		}
		word := make([]byte, size+len("\r\n"))
		if _, err := io.ReadFull(r, word); err != nil {
			return "", err
		}
		if i == 0 {
			name = strings.ToUpper(string(word[:size]))
		}
	}
	return name, nil
}

func bulkString(text string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(text), text) }

func bulkStrings(items ...string) string {
	reply := fmt.Sprintf("*%d\r\n", len(items))
	for _, item := range items {
		reply += bulkString(item)
	}
	return reply
}

// emptyRedis are the replies of a server with no records, but for one command's.
func emptyRedis(command, reply string) map[string]string {
	replies := map[string]string{"AUTH": "+OK\r\n", "PING": "+PONG\r\n", "SMEMBERS": bulkStrings()}
	replies[command] = reply
	return replies
}

func openCanned(t *testing.T, command, reply string) (s Store, log string, err error) {
	t.Helper()
	var logged bytes.Buffer
	if s, err = Open(t.Context(), cannedRedis(t, emptyRedis(command, reply)), "", slog.New(slog.NewTextHandler(&logged, nil))); err == nil {
		t.Cleanup(func() { _ = s.Close() })
	}
	return s, logged.String(), err
}

func TestSettingsThatLoseDataAreWarnedOf(t *testing.T) {
	for info, want := range map[string]string{
		bulkString("aof_enabled:1\r\nmaxmemory_policy:noeviction\r\n"):  "",
		bulkString("aof_enabled:0\r\nmaxmemory_policy:noeviction\r\n"):  "set appendonly yes",
		bulkString("aof_enabled:1\r\nmaxmemory_policy:allkeys-lru\r\n"): "the eviction policy allkeys-lru",
		"-NOPERM no permission to run info\r\n":                         "",
	} {
		if _, log, err := openCanned(t, "INFO", info); err != nil || (log == "") != (want == "") || !strings.Contains(log, want) {
			t.Errorf("%q: logged %q, %v; want %q", info, log, err, want)
		}
	}
}

func TestAServerThatCannotBeUsedIsRefusedWithoutItsPassword(t *testing.T) {
	for _, tc := range []struct{ command, reply, want string }{
		{"AUTH", "-WRONGPASS invalid password\r\n", "WRONGPASS"},
		{"INFO", bulkString("redis_mode:sentinel\r\n"), "add ?master_name=NAME"},
		{"SMEMBERS", "-NOPERM no access to this key\r\n", "opening the store: asking Redis: NOPERM"},
	} {
		if _, _, err := openCanned(t, tc.command, tc.reply); err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func replyingToScripts(t *testing.T, reply string) Store {
	t.Helper()
	s, _, err := openCanned(t, "EVALSHA", reply)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAFailureOfRedisIsNotTakenForAnAbsentRecord(t *testing.T) {
	if _, err := replyingToScripts(t, "$-1\r\n").Get(t.Context(), "b", "k"); !errors.Is(err, ErrNotFound) {
		t.Errorf("no value: %v", err)
	}
	if _, err := replyingToScripts(t, "-ERR broken\r\n").Get(t.Context(), "b", "k"); err == nil || errors.Is(err, ErrNotFound) {
		t.Errorf("an error: %v", err)
	}
}

func TestAFailureOfRedisIsNotTakenForAConflict(t *testing.T) {
	if err := replyingToScripts(t, ":0\r\n").Swap(t.Context(), "b", "k", nil, []byte("new"), time.Time{}); !errors.Is(err, ErrConflict) {
		t.Errorf("a refused swap: %v", err)
	}
	err := replyingToScripts(t, "-OOM memory is full\r\n").Swap(t.Context(), "b", "k", []byte("old"), []byte("new"), time.Time{})
	if err == nil || errors.Is(err, ErrConflict) {
		t.Errorf("an error: %v", err)
	}
}

func TestAListingLeavesOutWhatRedisHasNotCollected(t *testing.T) {
	got, err := replyingToScripts(t, bulkStrings("expired", "1", "1000", "forever", "2", "0", "later", "3", "3.250368e13")).List(t.Context(), "b")
	want := []Record{{Key: "forever", Value: []byte("2")}, {Key: "later", Value: []byte("3"), Expires: time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC)}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if _, err := replyingToScripts(t, bulkStrings("k", "1", "soon")).List(t.Context(), "b"); err == nil {
		t.Error("an expiry that is no number was accepted")
	}
}
