//go:build e2e

package app_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"k8sdiag/internal/state/store"
	"k8sdiag/internal/testenv/lab"
)

// redisCommands lists the commands that rebuild a server's data, which unlike a dump suit every version of Redis.
func redisCommands(t *testing.T, redis *lab.Redis) (commands [][]string) {
	ctx, client := t.Context(), redis.Client
	for _, key := range client.Keys(ctx, "*").Val() {
		switch client.Type(ctx, key).Val() {
		case "hash":
			for field, value := range client.HGetAll(ctx, key).Val() {
				commands = append(commands, []string{"HSET", key, field, value})
			}
		case "set":
			commands = append(commands, append([]string{"SADD", key}, client.SMembers(ctx, key).Val()...))
		case "zset":
			for _, z := range client.ZRangeWithScores(ctx, key, 0, -1).Val() {
				commands = append(commands, []string{"ZADD", key, fmt.Sprintf("%.0f", z.Score), fmt.Sprint(z.Member)})
			}
		}
	}
	return commands
}

func openRedis(t *testing.T, redis *lab.Redis) store.Store {
	s := must(store.OpenRedis(t.Context(), redis.URL))
	t.Cleanup(func() { s.Close() })
	return s
}

func copyStore(t *testing.T, to, from store.Store) {
	for _, bucket := range must(from.Buckets(t.Context())) {
		for _, r := range must(from.List(t.Context(), bucket)) {
			if err := to.Put(t.Context(), bucket, r.Key, r.Value, r.Expires); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// checkFormat1 runs the bot on a copy of what Redis returns, because a bubble cannot use real connections.
func checkFormat1(t *testing.T, redis store.Store) {
	checkFormat1Records(t, redis)
	copied := store.NewMemory()
	copyStore(t, copied, redis)
	synctest.Test(t, func(t *testing.T) { checkFormat1Answers(t, copied) })
}

func TestARedisOfFormat1Opens(t *testing.T) {
	const name = "format1.redis.json.gz"
	if *recordFixtures {
		redis := lab.StartRedis(t, lab.RedisOptions{})
		filled := store.NewMemory()
		synctest.Test(t, func(t *testing.T) { fillStore(t, filled) })
		copyStore(t, openRedis(t, redis), filled)
		saveFixture(t, name, must(json.Marshal(redisCommands(t, redis))))
	}
	var commands [][]any
	if err := json.Unmarshal(fixture(name), &commands); err != nil {
		t.Fatal(err)
	}
	redis := lab.StartRedis(t, lab.RedisOptions{})
	for _, command := range commands {
		must(redis.Client.Do(t.Context(), command...).Result())
	}
	checkFormat1(t, openRedis(t, redis))
}

func TestMovingFromTheEmbeddedStoreToRedis(t *testing.T) {
	dir, redis := t.TempDir(), lab.StartRedis(t, lab.RedisOptions{})
	path, settings := filepath.Join(dir, "k8sdiag.db"), filepath.Join(dir, "config.yaml")
	for name, data := range map[string][]byte{path: fixture("format1.db.gz"), settings: fmt.Appendf(nil, "store: {path: %q}", path)} {
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	backup := lab.Command{Program: lab.Binary(t), Args: []string{"state", "export", "--config", settings}}.Output(t)
	lab.Command{Program: lab.Binary(t), Args: []string{"state", "import", "-"}, Stdin: backup, Env: []string{"REDIS_URL=" + redis.URL}}.Output(t)
	checkFormat1(t, openRedis(t, redis))
}
