package config

import (
	"errors"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"k8sdiag/silences"
)

const maxAlertmanagers = 16

// Alertmanager says where incidents are sent as alerts, and which. Nothing is sent while URLs is empty.
type Alertmanager struct {
	// URLs have no slash at their end, and may hold a password.
	URLs  []string          `yaml:"urls"`
	Match silences.Matchers `yaml:"match"`
	TLS   ClientTLS         `yaml:"tls"`
}

// ClientTLS is for https addresses. CAFile takes the place of the system's authorities.
type ClientTLS struct {
	CAFile     string `yaml:"caFile"`
	CertFile   string `yaml:"certFile"`
	KeyFile    string `yaml:"keyFile"`
	ServerName string `yaml:"serverName"`
}

// AlertmanagerLogin is what the bot shows to Alertmanager: a token, a user and a password, or nothing.
type AlertmanagerLogin struct {
	BearerToken, Username, Password Secret
}

func readAlertmanagerLogin(read func(name string) Secret) (AlertmanagerLogin, error) {
	l := AlertmanagerLogin{read("ALERTMANAGER_BEARER_TOKEN"), read("ALERTMANAGER_USERNAME"), read("ALERTMANAGER_PASSWORD")}
	switch {
	case l.BearerToken.IsSet() && (l.Username.IsSet() || l.Password.IsSet()):
		return l, errors.New("ALERTMANAGER_BEARER_TOKEN is set beside ALERTMANAGER_USERNAME or ALERTMANAGER_PASSWORD; keep one way to log in")
	case l.Username.IsSet() != l.Password.IsSet():
		return l, errors.New("ALERTMANAGER_USERNAME and ALERTMANAGER_PASSWORD are needed together")
	}
	return l, nil
}

// apiPath is what people copy along with an Alertmanager's address.
var apiPath = regexp.MustCompile(`(/api/v[12](/alerts)?)?/*$`)

func (c checker) checkAlertmanager() {
	f, a := c.file, &c.Alertmanager
	c.checkMatchers(&a.Match)
	if len(a.URLs) > maxAlertmanagers {
		f.Errorf(&a.URLs, "there are %d addresses; the most is %d", len(a.URLs), maxAlertmanagers)
		return
	}
	seen, secure := map[string]bool{}, false
	for i := range a.URLs {
		u, err := parseAlertmanagerURL(a.URLs[i])
		if err != nil {
			f.Errorf(&a.URLs[i], "%v", err)
			continue
		}
		a.URLs[i], u.User, secure = u.String(), nil, secure || u.Scheme == "https"
		if seen[u.String()] {
			f.Errorf(&a.URLs[i], "%s is listed twice", u)
		}
		seen[u.String()] = true
	}
	for _, path := range []*string{&a.TLS.CAFile, &a.TLS.CertFile, &a.TLS.KeyFile} {
		c.resolve(path)
	}
	if (a.TLS.CertFile == "") != (a.TLS.KeyFile == "") {
		f.Errorf(&a.TLS, "a client certificate needs both certFile and keyFile")
	}
	if a.TLS != (ClientTLS{}) && len(seen) > 0 && !secure {
		f.Errorf(&a.TLS, "it has no effect, since no address in alertmanager.urls starts with https://")
	}
}

// parseAlertmanagerURL never repeats the text, which may hold a password.
func parseAlertmanagerURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case strings.Contains(text, "@") && (err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")):
		return nil, errors.New("it is not an address; in a password, write / ? # and % as %2F %3F %23 and %25, or set ALERTMANAGER_PASSWORD")
	case strings.Count(text, "://") > 1:
		return nil, errors.New("several addresses go in a list, as in [http://am-0:9093, http://am-1:9093]")
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("it is not an address that starts with https:// or http://, such as http://alertmanager:9093")
	case u.RawQuery != "":
		return nil, errors.New("an address has no part after ?; a token goes in ALERTMANAGER_BEARER_TOKEN")
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && err != nil {
		return nil, errors.New("its port is above 65535")
	}
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: strings.ToLower(u.Host), Path: apiPath.ReplaceAllString(u.Path, "")}, nil
}
