package lab_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"k8sdiag/internal/testenv/lab"
)

func startEcho(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func TestProxyFaults(t *testing.T) {
	proxy := lab.StartProxy(t, startEcho(t))
	send := func() net.Conn {
		conn, err := net.Dial("tcp", proxy.Addr)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		_, _ = conn.Write([]byte("x")) // a cut shows in the read
		return conn
	}
	expect := func(conn net.Conn, want string) {
		t.Helper()
		wait := lab.Patience
		if want == "silence" {
			wait = 100 * time.Millisecond
		}
		_ = conn.SetReadDeadline(time.Now().Add(wait))
		got := "closed"
		if _, err := conn.Read(make([]byte, 1)); err == nil {
			got = "echo"
		} else if errors.Is(err, os.ErrDeadlineExceeded) {
			got = "silence"
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	proxy.Hang()
	held := send()
	expect(held, "silence")
	proxy.Restore()
	expect(held, "echo")

	proxy.Cut()
	expect(held, "closed")
	expect(send(), "closed")
	proxy.Restore()

	proxy.LoseNextReply(func() {})
	expect(send(), "closed")
	expect(send(), "echo")
}
