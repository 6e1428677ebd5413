// Package memnet is a network in memory. Inside a testing/synctest bubble, time
// stands still while a goroutine waits on a real socket, but not on one of these.
package memnet

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
)

// Network connects its own listeners and dialers, and nothing else. The zero value is ready to use.
type Network struct {
	mu        sync.Mutex
	listeners []*listener
}

// Listen returns a listener on a new address, which looks like a loopback port.
func (n *Network) Listen() net.Listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := &listener{
		addr:     &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: len(n.listeners) + 1},
		accepted: make(chan net.Conn), closed: make(chan struct{}),
	}
	n.listeners = append(n.listeners, l)
	return l
}

func (n *Network) listenerAt(address string) *listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.listeners {
		if l.addr.String() == address {
			return l
		}
	}
	return nil
}

// Dial connects to a listener of this network. It has the signature of net.Dialer.DialContext.
func (n *Network) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if l := n.listenerAt(address); l != nil {
		client, server := bufferedPipe()
		select {
		case l.accepted <- server:
			return client, nil
		case <-l.closed:
		case <-ctx.Done():
		}
		client.Close()
		server.Close()
	}
	return nil, &net.OpError{Op: "dial", Net: network, Err: fmt.Errorf("nothing accepts connections at %s", address)}
}

// bufferedPipe lets both ends write before either reads, as WebSocket pings do. A bare net.Pipe would deadlock.
func bufferedPipe() (net.Conn, net.Conn) {
	left, innerLeft := net.Pipe()
	right, innerRight := net.Pipe()
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // it ends when either side closes
		to.Close()
	}
	go forward(innerRight, innerLeft)
	go forward(innerLeft, innerRight)
	return left, right
}

type listener struct {
	addr      net.Addr
	accepted  chan net.Conn
	closed    chan struct{}
	closeOnce sync.Once
}

func (l *listener) Addr() net.Addr { return l.addr }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return nil
}
