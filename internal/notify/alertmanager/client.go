package alertmanager

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"k8sdiag/internal/config"
)

const (
	timeout   = 10 * time.Second
	maxAnswer = 4 << 10
)

// Dialer opens connections. Nil stands for the network.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Client calls one Alertmanager. It belongs to one goroutine.
type Client struct {
	// Name is its address without the user and the password.
	Name string

	user  *url.Userinfo
	login config.AlertmanagerLogin
	files config.ClientTLS
	dial  Dialer
	// transport was made from loaded.
	transport *http.Transport
	loaded    certificates
}

// Clients returns one client for each address of a checked config. It contacts nothing.
func Clients(cfg config.Alertmanager, login config.AlertmanagerLogin, dial Dialer) (clients []*Client) {
	for _, address := range cfg.URLs {
		u, _ := url.Parse(address) // the config has parsed it
		c := &Client{user: u.User, login: login, dial: dial}
		if u.Scheme == "https" {
			c.files = cfg.TLS
		}
		u.User = nil
		c.Name, clients = u.String(), append(clients, c)
	}
	return clients
}

// Send makes one attempt, and returns the time by Alertmanager's clock, or zero if it does not say.
// With no alerts it only shows that they would be taken. An error is a *Failure.
func (c *Client) Send(ctx context.Context, alerts []Alert) (theirTime time.Time, err error) {
	if err := c.prepare(); err != nil {
		return time.Time{}, &Failure{Class: TLS, Text: err.Error(), Remedy: "Mend the files that alertmanager.tls names."}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, _ := json.Marshal(append([]Alert{}, alerts...)) // plain structs always encode
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Name+"/api/v2/alerts", bytes.NewReader(body))
	if err != nil {
		return time.Time{}, unanswered(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "k8sdiag")
	c.logIn(request)
	// No redirect is followed: that turns the call into a GET, which succeeds and sends nothing.
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return time.Time{}, unanswered(err)
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, maxAnswer)) // only so that the connection is kept
	theirTime, _ = http.ParseTime(response.Header.Get("Date"))
	return theirTime, refusal(response, request.Header.Get("Authorization") != "")
}

func (c *Client) logIn(request *http.Request) {
	switch {
	case c.user != nil:
		password, _ := c.user.Password()
		request.SetBasicAuth(c.user.Username(), password)
	case c.login.Username.IsSet():
		request.SetBasicAuth(c.login.Username.Reveal(), c.login.Password.Reveal())
	case c.login.BearerToken.IsSet():
		request.Header.Set("Authorization", "Bearer "+c.login.BearerToken.Reveal())
	}
}

// prepare follows the certificates' files. While those are unusable, as in the middle of a rotation, the last good ones stay.
func (c *Client) prepare() error {
	found, err := readCertificates(c.files)
	if c.transport != nil && found == c.loaded {
		return nil
	}
	var settings *tls.Config
	if err == nil {
		settings, err = found.settings(c.files)
	}
	if err == nil {
		c.Close()
		c.loaded = found
		c.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: c.dial, TLSClientConfig: settings, TLSHandshakeTimeout: timeout}
	}
	if c.transport != nil {
		return nil
	}
	return err
}

// Close ends the connections that are kept for the next call.
func (c *Client) Close() {
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
}
