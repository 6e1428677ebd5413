package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// go-redis has three URL parsers that disagree on what the user part means, and their errors repeat
// the URL. Here one form serves all, and no error quotes any part that could belong to a password.

var redisParameters = []string{
	"addr", "db", "master_name", "sentinel_username", "sentinel_password", "cluster", "prefix",
	"ca_file", "cert_file", "key_file", "server_name",
}

var errRedisURL = errors.New("want redis://[user:password@]host[:port][/db], or rediss:// for TLS; percent-encode any of @ / ? # % in a password")

type redisTarget struct {
	options redis.UniversalOptions
	prefix  string
}

func parseRedisURL(raw string) (*redisTarget, error) {
	raw = strings.TrimSpace(raw)
	if !strings.Contains(raw, "://") {
		raw = "redis://" + raw
	}
	u, err := url.Parse(raw)
	// An @ after the host means that an unencoded password was cut short, and its start taken for the host.
	if err != nil || strings.Contains(u.EscapedPath()+u.RawQuery, "@") || strings.Contains(raw, "#") {
		return nil, errRedisURL
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errRedisURL
	}
	for name := range query {
		if !slices.Contains(redisParameters, name) {
			return nil, fmt.Errorf("it has an unknown parameter; the known ones are %s", strings.Join(redisParameters, ", "))
		}
	}

	t := &redisTarget{prefix: cmp.Or(query.Get("prefix"), "k8sdiag"), options: boundedOptions()}
	if strings.ContainsAny(t.prefix, "{}") {
		return nil, errors.New("prefix may not contain braces")
	}
	o := &t.options
	o.Username = u.User.Username()
	o.Password, _ = u.User.Password()
	o.MasterName = query.Get("master_name")
	o.SentinelUsername, o.SentinelPassword = query.Get("sentinel_username"), query.Get("sentinel_password")
	if o.IsClusterMode, err = strconv.ParseBool(cmp.Or(query.Get("cluster"), "false")); err != nil {
		return nil, errors.New("cluster must be true or false")
	}
	if err := t.setTransport(u, query); err != nil {
		return nil, err
	}
	database := query.Get("db")
	if u.Scheme != "unix" {
		database = cmp.Or(database, strings.Trim(u.Path, "/"))
	}
	if o.DB, err = strconv.Atoi(cmp.Or(database, "0")); err != nil || o.DB < 0 {
		return nil, errors.New("the database must be a number, as in redis://host:6379/0")
	}
	o.IsClusterMode = o.IsClusterMode || (o.MasterName == "" && len(o.Addrs) > 1)
	switch {
	case o.IsClusterMode && o.MasterName != "":
		return nil, errors.New("master_name selects Sentinel, and cannot go with cluster=true")
	case o.IsClusterMode && o.DB != 0:
		return nil, errors.New("a Redis cluster has only database 0; use prefix= to keep installations apart")
	}
	return t, nil
}

func boundedOptions() redis.UniversalOptions {
	return redis.UniversalOptions{
		ContextTimeoutEnabled:    true,
		DialTimeout:              callTimeout,
		ReadTimeout:              callTimeout,
		WriteTimeout:             callTimeout,
		DialerRetries:            1,
		MaxRetries:               2,
		MaxRetryBackoff:          100 * time.Millisecond,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
}

func (t *redisTarget) setTransport(u *url.URL, query url.Values) (err error) {
	o := &t.options
	switch u.Scheme {
	case "unix":
		o.Addrs = []string{u.Path}
		o.Dialer = func(ctx context.Context, _, path string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		}
		return nil
	case "rediss", "valkeys":
		if o.TLSConfig, err = redisTLS(query); err != nil {
			return err
		}
	case "redis", "valkey":
		if query.Has("ca_file") || query.Has("cert_file") || query.Has("key_file") || query.Has("server_name") {
			return errors.New("it has TLS parameters, so it must start with rediss://")
		}
	default:
		return errRedisURL
	}
	if u.Hostname() == "" || strings.Contains(u.Host, ",") {
		return errors.New("want one host, and any further ones as ?addr=host:port&addr=host:port")
	}
	port := "6379"
	if o.MasterName != "" {
		port = "26379"
	}
	for _, addr := range append([]string{u.Host}, query["addr"]...) {
		host := url.URL{Host: addr}
		o.Addrs = append(o.Addrs, net.JoinHostPort(host.Hostname(), cmp.Or(host.Port(), port)))
	}
	return nil
}

// redisTLS leaves ServerName empty unless it is given, so that each node is checked against its own address.
func redisTLS(query url.Values) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: query.Get("server_name")}
	if path := query.Get("ca_file"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", path)
		}
	}
	if query.Has("cert_file") || query.Has("key_file") {
		pair, err := tls.LoadX509KeyPair(query.Get("cert_file"), query.Get("key_file"))
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// connect returns a client that has answered. A single address may turn out to be a cluster's.
func (t *redisTarget) connect(ctx context.Context) (redis.UniversalClient, error) {
	options := t.options
	client := redis.NewUniversalClient(&options)
	if err := client.Ping(ctx).Err(); err != nil {
		return nil, errors.Join(err, client.Close())
	}
	if options.IsClusterMode || options.MasterName != "" {
		return client, nil
	}
	// An ACL user may be denied INFO. Such a server is taken as a single one.
	info := client.Info(ctx, "server").Val()
	switch cmp.Or(infoField(info, "redis_mode"), infoField(info, "server_mode")) {
	case "cluster":
		if err := client.Close(); err != nil {
			return nil, err
		}
		t.options.IsClusterMode = true
		return t.connect(ctx)
	case "sentinel":
		return nil, errors.Join(errors.New("this is a Sentinel: add ?master_name=NAME to REDIS_URL"), client.Close())
	}
	return client, nil
}
