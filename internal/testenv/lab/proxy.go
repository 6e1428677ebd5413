package lab

import (
	"net"
	"sync"
)

type proxyState int

const (
	passing proxyState = iota
	cut
	hanging
)

// Proxy forwards TCP from a loopback port of its own to one server, until it is told to fail.
// It is safe for concurrent use.
type Proxy struct {
	// Addr is the host and port to give to clients.
	Addr string

	dial    func() (net.Conn, error)
	workers sync.WaitGroup

	mu           sync.Mutex
	changed      *sync.Cond
	state        proxyState
	conns        map[net.Conn]struct{}
	accepted     int
	beforeLosing func()
}

// StartProxy starts a proxy to target, a host and port.
func StartProxy(t T, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, "starting a proxy", err)
	return startProxy(t, listener, func() (net.Conn, error) { return net.Dial("tcp", target) })
}

func startProxy(t T, listener net.Listener, dial func() (net.Conn, error)) *Proxy {
	p := &Proxy{Addr: listener.Addr().String(), dial: dial, conns: map[net.Conn]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.workers.Wait()
	})
	return p
}

// Cut closes every connection, and closes new ones as they come.
func (p *Proxy) Cut() { p.set(cut) }

// Hang keeps connections open and accepts new ones, but holds their bytes until Restore.
func (p *Proxy) Hang() { p.set(hanging) }

// Restore ends a Cut or a Hang.
func (p *Proxy) Restore() { p.set(passing) }

// LoseNextReply closes the connection on which the server next speaks, in place of passing its
// words on. It calls meanwhile first, when the server has acted and the client does not know it.
func (p *Proxy) LoseNextReply(meanwhile func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.beforeLosing = meanwhile
}

// Accepted counts the connections that clients have tried so far.
func (p *Proxy) Accepted() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.accepted
}

func (p *Proxy) set(state proxyState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = state
	if state == cut {
		for conn := range p.conns {
			_ = conn.Close()
		}
		clear(p.conns)
	}
	p.changed.Broadcast()
}

func (p *Proxy) serve(client net.Conn) {
	p.mu.Lock()
	p.accepted++
	p.mu.Unlock()
	defer p.drop(client)
	if !p.track(client) {
		return
	}
	server, err := p.dial()
	if err != nil {
		return
	}
	defer p.drop(server)
	if !p.track(server) {
		return
	}
	p.workers.Go(func() {
		defer p.drop(client)
		p.pump(client, server, true)
	})
	p.pump(server, client, false)
}

func (p *Proxy) track(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[conn] = struct{}{}
	return p.state != cut
}

func (p *Proxy) drop(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, conn)
	_ = conn.Close()
}

func (p *Proxy) pump(to, from net.Conn, replies bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if meanwhile := p.admit(replies && n > 0); meanwhile != nil {
			meanwhile()
			return
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

// admit waits out a hang. It returns the function given to LoseNextReply if these bytes are to be lost.
func (p *Proxy) admit(reply bool) (meanwhile func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.state == hanging {
		p.changed.Wait()
	}
	if reply {
		meanwhile, p.beforeLosing = p.beforeLosing, nil
	}
	return meanwhile
}
