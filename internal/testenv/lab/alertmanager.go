package lab

import (
	"context"
	"net"
)

// AlertmanagerOptions shape a cluster of Alertmanagers.
type AlertmanagerOptions struct {
	// Members is how many there are. Several share their state by gossip on loopback.
	Members int
	// Config is alertmanager.yml, and WebConfig, if set, the file with its TLS and its users.
	Config, WebConfig string
	Flags             []string
}

// Alertmanager is a real one. After Terminate or Kill, Start runs it again on the same address and files.
type Alertmanager struct {
	*Process
	// Addr is its host and port.
	Addr string
}

// StartAlertmanagers starts a cluster and waits until all of it listens.
func StartAlertmanagers(t T, options AlertmanagerOptions) (members []*Alertmanager) {
	t.Helper()
	gossip := make([]string, options.Members)
	var peers []string
	if options.Members > 1 {
		for i := range gossip {
			gossip[i] = FreeAddr(t)
			peers = append(peers, "--cluster.peer="+gossip[i])
		}
	}
	for _, address := range gossip {
		dir, a := t.TempDir(), &Alertmanager{Addr: FreeAddr(t)}
		flags := append([]string{
			"--config.file=" + writeFile(t, dir, "alertmanager.yml", []byte(options.Config)), "--storage.path=" + dir,
			"--web.listen-address=" + a.Addr, "--cluster.listen-address=" + address,
		}, peers...)
		if options.WebConfig != "" {
			flags = append(flags, "--web.config.file="+writeFile(t, dir, "web.yml", []byte(options.WebConfig)))
		}
		a.Process = newProcess(t, dir, Tool(t, "prometheus-alertmanager"), append(flags, options.Flags...)...)
		a.Start()
		members = append(members, a)
	}
	for _, a := range members {
		a.WaitReady()
	}
	return members
}

// WaitReady waits until it listens.
func (a *Alertmanager) WaitReady() {
	a.t.Helper()
	a.await(func() error {
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", a.Addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
