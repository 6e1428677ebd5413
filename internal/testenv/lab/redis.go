package lab

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// RedisOptions shape one redis-server. By default it keeps every acknowledged write through a kill.
type RedisOptions struct {
	// Config holds further lines of redis.conf, which override the lab's own.
	Config string
	// TLS serves only TLS, and asks clients for a certificate.
	TLS bool
}

// Redis is a real redis-server. After Kill, Start runs it again on the same address and files.
type Redis struct {
	*Process
	// Addr is its host and port.
	Addr string
	// URL is a value for REDIS_URL.
	URL string
	// Client is logged in as the default user.
	Client *redis.Client
}

// StartRedis starts a single server and waits until it answers.
func StartRedis(t T, options RedisOptions) *Redis {
	t.Helper()
	return startRedis(t, options)
}

func startRedis(t T, options RedisOptions, flags ...string) *Redis {
	t.Helper()
	dir := t.TempDir()
	r := &Redis{Addr: FreeAddr(t)}
	r.URL = "redis://" + r.Addr
	client := &redis.Options{Addr: r.Addr, MaxRetries: -1, DialerRetries: 1}
	config := "bind 127.0.0.1\nsave \"\"\nappendonly yes\nport " + portOf(r.Addr) + "\n"
	if options.TLS {
		ca := newAuthority(t)
		cert, key := ca.issue("redis")
		caFile, certFile, keyFile := writeFile(t, dir, "ca.crt", ca.pem), writeFile(t, dir, "tls.crt", cert), writeFile(t, dir, "tls.key", key)
		config += fmt.Sprintf("port 0\ntls-port %s\ntls-ca-cert-file ca.crt\ntls-cert-file tls.crt\ntls-key-file tls.key\n", portOf(r.Addr))
		r.URL = fmt.Sprintf("rediss://%s?ca_file=%s&cert_file=%s&key_file=%s", r.Addr, caFile, certFile, keyFile)
		pair, err := tls.X509KeyPair(cert, key)
		must(t, "loading a certificate", err)
		client.TLSConfig = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}}
		client.TLSConfig.RootCAs.AppendCertsFromPEM(ca.pem)
	}
	r.Client = redis.NewClient(client)
	t.Cleanup(func() { _ = r.Client.Close() })
	file := writeFile(t, dir, "redis.conf", []byte(config+options.Config+"\n"))
	r.Process = newProcess(t, dir, Tool(t, "redis-server"), append([]string{file}, flags...)...)
	r.Start()
	return r
}

// Start starts the server and waits until it has loaded its data.
func (r *Redis) Start() {
	r.t.Helper()
	r.Process.Start()
	r.await(func() error {
		if err := r.Client.Ping(context.Background()).Err(); !redis.IsAuthError(err) {
			return err
		}
		return nil
	})
}

// StartRedisSentinel starts a master, its replica and a Sentinel that promotes the replica soon after
// the master dies. It returns a value for REDIS_URL.
func StartRedisSentinel(t T) (url string, master, replica *Redis) {
	t.Helper()
	master = startRedis(t, RedisOptions{Config: "repl-diskless-sync-delay 0"})
	replica = startRedis(t, RedisOptions{Config: "replicaof 127.0.0.1 " + portOf(master.Addr)})
	replica.awaitText("master_link_status:up", "INFO", "replication")
	sentinel := startRedis(t, RedisOptions{Config: "appendonly no\nsentinel monitor main 127.0.0.1 " + portOf(master.Addr) + " 1\n" +
		"sentinel down-after-milliseconds main 3000\nsentinel failover-timeout main 5000"}, "--sentinel")
	sentinel.awaitText("slaves=1", "INFO", "sentinel")
	return sentinel.URL + "?master_name=main", master, replica
}

// StartRedisCluster starts three masters that share the slots.
func StartRedisCluster(t T) []*Redis {
	t.Helper()
	const masters, slots = 3, 16384
	ctx := context.Background()
	var nodes []*Redis
	for i := range masters {
		bus := portOf(FreeAddr(t))
		node := startRedis(t, RedisOptions{Config: "cluster-enabled yes\ncluster-port " + bus})
		must(t, "assigning slots", node.Client.ClusterAddSlotsRange(ctx, i*slots/masters, (i+1)*slots/masters-1).Err())
		for _, other := range nodes {
			must(t, "joining the cluster", other.Client.Do(ctx, "CLUSTER", "MEET", "127.0.0.1", portOf(node.Addr), bus).Err())
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		node.awaitText("cluster_state:ok", "CLUSTER", "INFO")
	}
	return nodes
}

func (r *Redis) awaitText(want string, command ...any) {
	r.t.Helper()
	r.await(func() error {
		reply, err := r.Client.Do(context.Background(), command...).Text()
		if err == nil && !strings.Contains(reply, want) {
			err = fmt.Errorf("no %s in %s", want, reply)
		}
		return err
	})
}
