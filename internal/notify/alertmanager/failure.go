package alertmanager

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"k8sdiag/internal/text/clip"
)

// Class is the kind of a failure, as the metrics name it.
type Class string

// The classes.
const (
	Unreachable Class = "unreachable"
	TLS         Class = "tls"
	Credentials Class = "credentials"
	Refused     Class = "refused"
)

// Classes lists them all.
var Classes = []Class{Unreachable, TLS, Credentials, Refused}

// Failure is a call that was not accepted. It quotes no answer, since a proxy's may repeat a password.
type Failure struct {
	Class        Class
	Text, Remedy string
}

func (f *Failure) Error() string { return f.Text }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func unanswered(err error) error {
	f := &Failure{Class: TLS, Text: clip.Line(err.Error(), 300)}
	operation, _ := errors.AsType[*net.OpError](err)
	switch {
	case is[x509.UnknownAuthorityError](err):
		f.Remedy = "Set alertmanager.tls.caFile to the authority that signed its certificate."
	case is[x509.HostnameError](err):
		f.Remedy = "Use a name that its certificate has, in the address or as alertmanager.tls.serverName."
	case is[*tls.CertificateVerificationError](err):
		f.Remedy = "Renew its certificate, or correct this machine's clock."
	case is[tls.RecordHeaderError](err):
		f.Remedy = "It does not speak TLS on that port. Start the address with http://."
	case operation != nil && operation.Op == "remote error":
		f.Remedy = "It refuses the connection. If it asks for a client certificate, check alertmanager.tls.certFile and keyFile."
	default:
		f.Class, f.Remedy = Unreachable, "Check the address, that Alertmanager runs, and that no network policy is in the way."
		if errors.Is(err, context.DeadlineExceeded) {
			f.Text = "no answer in " + timeout.String()
		}
	}
	return f
}

// refusal is nil for an answer that accepts the alerts.
func refusal(response *http.Response, loggedIn bool) error {
	status := response.StatusCode
	f := &Failure{Class: Refused, Text: strings.TrimSpace(fmt.Sprint("it answers ", status, " ", http.StatusText(status)))}
	switch {
	case status/100 == 2 && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		f.Text, f.Remedy = "it answers with a web page, as Alertmanager's API does not", "Use Alertmanager's own address, and not that of a login page or a dashboard."
	case status/100 == 2:
		return nil
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		f.Class, f.Remedy = Credentials, "Set ALERTMANAGER_BEARER_TOKEN, or ALERTMANAGER_USERNAME and ALERTMANAGER_PASSWORD. ALERTMANAGER_TOKEN is for the other direction."
		if loggedIn {
			f.Remedy = "It does not accept the token or the password. One in the address goes before ALERTMANAGER_BEARER_TOKEN and ALERTMANAGER_PASSWORD."
		}
	case status/100 == 3:
		f.Remedy = "Redirects are not followed. Use the address that it leads to, or one without a login page."
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		f.Remedy = "It has no API v2 there. If Alertmanager runs under a path, as with --web.route-prefix, add that to the address."
	case status == http.StatusBadRequest && response.TLS == nil:
		f.Remedy = "If it serves TLS, start the address with https://. Otherwise its log has the reason."
	default:
		f.Remedy = "The log of Alertmanager, or of the proxy before it, has the reason."
	}
	return f
}
