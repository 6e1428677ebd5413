package lab

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// Addresses in the sealed network. Each cluster has its own network, so they never collide.
const (
	gatewayIP    = "10.88.0.1"
	apiServiceIP = "10.96.0.1"
)

// A network is a Linux network namespace with a bridge for the nodes, and no way out.
// A nil network stands for the machine's own.
type network struct {
	t T
	// namespace keeps it alive, so it goes with the test process.
	namespace *os.File
}

func newNetwork(t T) *network {
	t.Helper()
	n := &network{t: t}
	must(t, "making a network namespace", onOwnThread(func() (err error) {
		n.namespace, err = unshareNetwork()
		return err
	}))
	t.Cleanup(func() { _ = n.namespace.Close() })
	// A bridge with no address of its own takes that of a port, so powering a node on or off would cut the others' connections.
	n.ip("link set lo up", "link add lab address 02:00:00:00:00:01 up type bridge", "address add "+gatewayIP+"/24 dev lab", "address add "+apiServiceIP+"/32 dev lab")
	must(t, "routing between nodes", n.do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) }))
	n.serveDNS()
	return n
}

// onOwnThread runs f on a thread that ends with it, so that f may change the thread's namespaces.
func onOwnThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- f()
	}()
	return <-done
}

// do runs f inside. The sockets that it opens and the programs that it starts stay there.
func (n *network) do(f func() error) error {
	return onOwnThread(func() error {
		if n != nil {
			if err := joinNetwork(n.namespace); err != nil {
				return err
			}
		}
		return f()
	})
}

// ip runs commands of iproute2 inside.
func (n *network) ip(commands ...string) {
	n.t.Helper()
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	must(n.t, "setting up the network", n.do(func() error { return runQuietly(cmd) }))
}

func runQuietly(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}

func (n *network) listen(addr string) (listener net.Listener) {
	n.t.Helper()
	must(n.t, "listening on "+addr, n.do(func() (err error) {
		listener, err = net.Listen("tcp", addr)
		return err
	}))
	return listener
}

// dialer connects to an IP address and port inside.
func (n *network) dialer(addr string) func() (net.Conn, error) {
	return func() (conn net.Conn, err error) {
		err = n.do(func() (err error) {
			conn, err = net.Dial("tcp", addr)
			return err
		})
		return conn, err
	}
}

// serveDNS says of every name that it does not exist.
func (n *network) serveDNS() {
	n.t.Helper()
	var conn net.PacketConn
	must(n.t, "serving DNS", n.do(func() (err error) {
		conn, err = net.ListenPacket("udp", gatewayIP+":53")
		return err
	}))
	n.t.Cleanup(func() { _ = conn.Close() })
	go func() {
		const header, isReply, recursionAvailable, nameError = 12, 0x80, 0x80, 3
		for message := make([]byte, 1500); ; {
			size, asker, err := conn.ReadFrom(message)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if size >= header {
				message[2], message[3] = message[2]|isReply, recursionAvailable|nameError
				_, _ = conn.WriteTo(message[:size], asker) // the asker tries again
			}
		}
	}()
}

// Expose lets pods reach a server on this machine's loopback, and returns the address for them to use.
// The cluster must have real nodes.
func (c *Cluster) Expose(addr string) string {
	c.t.Helper()
	return startProxy(c.t, c.network.listen(gatewayIP+":0"), (*network)(nil).dialer(addr)).Addr
}

// Reach returns an address on this machine's loopback that leads to the IP address and port of a pod or a real node.
func (c *Cluster) Reach(addr string) string {
	c.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(c.t, "starting a proxy", err)
	return startProxy(c.t, listener, c.network.dialer(addr)).Addr
}

// seal puts the control plane into a network of its own, where it can reach the kubelets.
// The test reaches the API server at the same address outside, and nodes and pods at that of its Service.
func (c *Cluster) seal() {
	c.t.Helper()
	c.network = newNetwork(c.t)
	outside, err := net.Listen("tcp", c.Addr)
	must(c.t, "relaying the API server", err)
	startProxy(c.t, outside, c.network.dialer(c.Addr))
	startProxy(c.t, c.network.listen(apiServiceIP+":443"), c.network.dialer(c.Addr))
}
