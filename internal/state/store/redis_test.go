//go:build e2e

package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8sdiag/internal/testenv/lab"
)

func openRedis(t *testing.T, url string) *Redis {
	t.Helper()
	s, err := OpenRedis(t.Context(), url)
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	return s
}

// aclUser is the least that docs/operations.md says the bot needs.
const aclUser = "user default off\nuser bot on >p@ss/word ~{k8sdiag}:* +@connection +@scripting +@read +@write -@dangerous +info"

func TestRedisConforms(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"single": func(t *testing.T) string { return lab.StartRedis(t, lab.RedisOptions{}).URL + "/2" },
		"TLS":    func(t *testing.T) string { return lab.StartRedis(t, lab.RedisOptions{TLS: true}).URL },
		"ACL user": func(t *testing.T) string {
			return "redis://bot:p%40ss%2Fword@" + lab.StartRedis(t, lab.RedisOptions{Config: aclUser}).Addr
		},
		"socket": func(t *testing.T) string {
			socket := t.TempDir() + "/s"
			lab.StartRedis(t, lab.RedisOptions{Config: "unixsocket " + socket})
			return "unix://" + socket
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conforms(t, openRedis(t, start(t)))
		})
	}
}

func TestRedisClusterConforms(t *testing.T) {
	t.Parallel()
	nodes := lab.StartRedisCluster(t)
	conforms(t, openRedis(t, nodes[0].URL+"?addr="+nodes[1].Addr))
	// Two of the three do not hold the installation's slot, and each is found to be a cluster's.
	for _, node := range nodes {
		wantValue(t, openRedis(t, node.URL), "swap", "k", "2")
		ok(t, node.Client.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
	}
	if got := openRedis(t, nodes[0].URL).Warnings(t.Context()); len(got) != 1 {
		t.Errorf("got the warnings %q, want one", got)
	}
}

func TestRedisSentinelConformsAndFailsOver(t *testing.T) {
	t.Parallel()
	url, master, replica := lab.StartRedisSentinel(t)
	s := openRedis(t, url)
	conforms(t, s)

	ok(t, s.Put(t.Context(), "b", "before", []byte("v"), never))
	lab.Eventually(t, "the replica to catch up", func() error {
		return replica.Client.HGet(t.Context(), "{k8sdiag}:values:b", "before").Err()
	})
	master.Kill()
	lab.Eventually(t, "a write to the promoted replica", func() error { return s.Put(t.Context(), "b", "after", nil, never) })
	wantValue(t, s, "b", "before", "v")

	sentinel, _, _ := strings.Cut(url, "?")
	if _, err := OpenRedis(t.Context(), sentinel); err == nil || !strings.Contains(err.Error(), "master_name") {
		t.Errorf("a Sentinel's address alone gave %v", err)
	}
}

func TestRedisRefusalsNameTheServerAndNotThePassword(t *testing.T) {
	t.Parallel()
	guarded, encrypted := lab.StartRedis(t, lab.RedisOptions{Config: aclUser}), lab.StartRedis(t, lab.RedisOptions{TLS: true})
	for url, cause := range map[string]string{
		"redis://bot:hunter2@" + guarded.Addr:    "WRONGPASS",
		"rediss://bot:hunter2@" + encrypted.Addr: "certificate",
		"redis://bot:hunter2@" + lab.FreeAddr(t): "refused",
	} {
		_, err := OpenRedis(t.Context(), url)
		if text := fmt.Sprint(err); !strings.Contains(text, cause) || !strings.Contains(text, "127.0.0.1:") || strings.Contains(text, "hunter2") {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestRedisWriteIsAppliedOnceWhenItsReplyIsLost(t *testing.T) {
	t.Parallel()
	server := lab.StartRedis(t, lab.RedisOptions{})
	proxy := lab.StartProxy(t, server.Addr)
	s, rival := openRedis(t, proxy.Addr), openRedis(t, server.URL)
	ok(t, s.Put(t.Context(), "b", "k", []byte("0"), never))

	rivalWrote := make(chan error, 1)
	proxy.LoseNextReply(func() { rivalWrote <- rival.Swap(t.Context(), "b", "k", []byte("1"), []byte("2"), never) })
	ok(t, s.Swap(t.Context(), "b", "k", []byte("0"), []byte("1"), never))
	ok(t, <-rivalWrote)
	wantValue(t, s, "b", "k", "2")
}

func TestRedisThatHangsOrRestarts(t *testing.T) {
	t.Parallel()
	server := lab.StartRedis(t, lab.RedisOptions{})
	s := openRedis(t, server.URL)
	ok(t, s.Put(t.Context(), "b", "k", []byte("v"), never))
	readable := func() error {
		_, err := s.Get(t.Context(), "b", "k")
		return err
	}

	server.Pause()
	wantError(t, readable(), errNoAnswer)
	server.Resume()
	lab.Eventually(t, "reads after a hang", readable)

	server.Kill()
	if err := readable(); err == nil || errors.Is(err, ErrNotFound) {
		t.Errorf("a dead server gave %v", err)
	}
	server.Start()
	lab.Eventually(t, "reads after a restart", readable)
}

func TestRedisCollectsExpiredRecordsAndKeepsInstallationsApart(t *testing.T) {
	t.Parallel()
	server := lab.StartRedis(t, lab.RedisOptions{})
	s := openRedis(t, server.URL)
	soon := time.Now().Add(time.Second)
	for i := range 20 {
		ok(t, s.Put(t.Context(), "b", fmt.Sprint(i), nil, soon))
	}
	time.Sleep(time.Until(soon))
	ok(t, s.Put(t.Context(), "b", "kept", nil, never))
	values, expiries := server.Client.HLen(t.Context(), "{k8sdiag}:values:b").Val(), server.Client.ZCard(t.Context(), "{k8sdiag}:expiries:b").Val()
	if values != 1 || expiries != 0 {
		t.Errorf("Redis holds %d values and %d expiries, want 1 and 0", values, expiries)
	}
	wantList(t, openRedis(t, server.URL+"?prefix=staging"), "b")
}

func TestRedisWarnings(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{"": "", "appendonly no": "appendonly yes", "maxmemory-policy volatile-lru": "volatile-lru"} {
		got := openRedis(t, lab.StartRedis(t, lab.RedisOptions{Config: config}).URL).Warnings(t.Context())
		if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("%q: got %q, want %q", config, got, want)
		}
	}
}

func TestRedisOutOfMemoryTakesOnlyTheClaim(t *testing.T) {
	t.Parallel()
	server := lab.StartRedis(t, lab.RedisOptions{})
	s := openRedis(t, server.URL)
	ok(t, server.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	if err := s.Put(t.Context(), "b", "k", []byte("v"), never); !strings.Contains(fmt.Sprint(err), "OOM") {
		t.Errorf("got %v, want a refusal", err)
	}
	ok(t, s.Swap(t.Context(), ClaimBucket, "k", nil, []byte("1"), time.Now().Add(time.Hour)))
	ok(t, s.Swap(t.Context(), ClaimBucket, "k", []byte("1"), []byte("2"), time.Now().Add(time.Hour)))
	wantError(t, s.Swap(t.Context(), ClaimBucket, "k", []byte("1"), []byte("3"), never), ErrConflict)
	wantValue(t, s, ClaimBucket, "k", "2")
}
