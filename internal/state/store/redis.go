package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// callTimeout bounds one call with its resends, so that a click fails visibly within Slack's 3 s.
	callTimeout = 1500 * time.Millisecond
	// holdOff is how long calls fail at once after one has timed out. Without it a caller with
	// a hundred records to save would wait a hundred times for a server that hangs.
	holdOff = 500 * time.Millisecond
	// openTimeout also covers finding the master, or the slots of a cluster.
	openTimeout = 10 * time.Second
)

// Redis is the store that several replicas share.
//
// A bucket is a hash of values and a sorted set of expiries. No record has a Redis TTL, which would
// expose it to the volatile eviction policies. All keys share one hash tag, so that a script may use
// them together in a cluster.
type Redis struct {
	checked
	server *redisServer
}

var quietClient sync.Once

// OpenRedis connects to the single server, Sentinel group or cluster that url names.
// Its errors never repeat the URL, which may hold a password.
func OpenRedis(ctx context.Context, url string) (*Redis, error) {
	quietClient.Do(func() { redis.SetLogger(debugLogger{}) })
	target, err := parseRedisURL(url)
	if err != nil {
		return nil, fmt.Errorf("REDIS_URL: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	client, err := target.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("connecting to Redis at %s: %w", strings.Join(target.options.Addrs, ", "), err)
	}
	server := &redisServer{client: client, prefix: "{" + target.prefix + "}:"}
	return &Redis{checked{server}, server}, nil
}

// Warnings says how the server is set to lose data. Settings that cannot be read give no warning.
func (r *Redis) Warnings(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var node redis.Cmdable = r.server.client
	if cluster, ok := r.server.client.(*redis.ClusterClient); ok {
		master, err := cluster.MasterForKey(ctx, r.server.index())
		if err != nil {
			return nil
		}
		node = master
	}
	// Managed services often block CONFIG GET, and INFO has both settings.
	info := node.Info(ctx).Val()
	var warnings []string
	if infoField(info, "aof_enabled") == "0" {
		warnings = append(warnings, "Redis has no append-only file, so a crash loses recent silences and threads: set appendonly yes")
	}
	if policy := infoField(info, "maxmemory_policy"); policy != "" && policy != "noeviction" {
		warnings = append(warnings, "Redis has the eviction policy "+policy+", so it may drop keys when memory is short: set maxmemory-policy noeviction")
	}
	return warnings
}

func infoField(info, name string) string {
	for line := range strings.Lines(info) {
		if value, ok := strings.CutPrefix(line, name+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// debugLogger keeps go-redis from writing unstructured lines. Its errors reach our callers anyway.
type debugLogger struct{}

func (debugLogger) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, fmt.Sprintf(format, args...))
}

type redisServer struct {
	client redis.UniversalClient
	prefix string

	mu       sync.Mutex
	timedOut time.Time
}

func (s *redisServer) index() string { return s.prefix + "buckets" }

func (s *redisServer) bucketKeys(bucket string) []string {
	return []string{s.prefix + "values:" + bucket, s.prefix + "expiries:" + bucket}
}

var errNoAnswer = errors.New("no answer from Redis within " + callTimeout.String())

// call runs one exchange with the server, within callTimeout.
func (s *redisServer) call(ctx context.Context, exchange func(context.Context) error) error {
	s.mu.Lock()
	holding := time.Since(s.timedOut) < holdOff
	s.mu.Unlock()
	if holding {
		return errNoAnswer
	}
	deadline := time.Now().Add(callTimeout)
	bounded, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	switch err := exchange(bounded); {
	case err == nil:
		return nil
	case errors.Is(err, redis.Nil):
		return ErrNotFound
	case time.Now().Before(deadline):
		return fmt.Errorf("asking Redis: %w", err)
	}
	s.mu.Lock()
	s.timedOut = time.Now()
	s.mu.Unlock()
	return errNoAnswer
}

// KEYS: values, expiries. ARGV: key, now.
const liveValueLua = `
local function live()
  local expires = redis.call('ZSCORE', KEYS[2], ARGV[1])
  if expires and tonumber(expires) <= tonumber(ARGV[2]) then return false end
  return redis.call('HGET', KEYS[1], ARGV[1])
end
`

var getScript = redis.NewScript(liveValueLua + `return live()`)

func (s *redisServer) get(ctx context.Context, bucket, key string) ([]byte, error) {
	var value string
	err := s.call(ctx, func(ctx context.Context) (err error) {
		value, err = getScript.Run(ctx, s.client, s.bucketKeys(bucket), key, time.Now().UnixMilli()).Text()
		return err
	})
	if err != nil {
		return nil, err
	}
	return []byte(value), nil
}

// listScript returns key, value and expiry for each record.
var listScript = redis.NewScript(`
local fields, records = redis.call('HGETALL', KEYS[1]), {}
for i = 1, #fields, 2 do
  records[#records+1] = fields[i]
  records[#records+1] = fields[i+1]
  records[#records+1] = redis.call('ZSCORE', KEYS[2], fields[i]) or '0'
end
return records`)

func (s *redisServer) list(ctx context.Context, bucket string) ([]Record, error) {
	var reply []string
	err := s.call(ctx, func(ctx context.Context) (err error) {
		reply, err = listScript.Run(ctx, s.client, s.bucketKeys(bucket)).StringSlice()
		return err
	})
	if err != nil {
		return nil, err
	}
	var records []Record
	for now := time.Now(); len(reply) >= 3; reply = reply[3:] {
		millis, err := strconv.ParseFloat(reply[2], 64)
		if err != nil {
			return nil, recordError(bucket, reply[0], err)
		}
		if r := (Record{reply[0], []byte(reply[1]), fromMillis(int64(millis))}); !r.expired(now) {
			records = append(records, r)
		}
	}
	return records, nil
}

func (s *redisServer) buckets(ctx context.Context) (names []string, err error) {
	err = s.call(ctx, func(ctx context.Context) error {
		names, err = s.client.SMembers(ctx, s.index()).Result()
		return err
	})
	return names, err
}

// writeScript returns 0 on a conflict. go-redis sends a command again when its reply is lost, so each
// write leaves a short-lived receipt: the second copy then succeeds without writing, even if another
// writer came between. Each write also collects more expired records than it adds.
//
// A server that is out of memory lets a script finish if its first write takes none, which is how the claim gets in.
//
// Further KEYS: index, receipt. Further ARGV: condition, old, remove, value, expires, bucket, whether it is the claim.
var writeScript = redis.NewScript(liveValueLua + `
if redis.call('EXISTS', KEYS[4]) == 1 then return 1 end
if ARGV[3] == 'absent' and live() then return 0 end
if ARGV[3] == 'equal' and live() ~= ARGV[4] then return 0 end

if ARGV[5] == '1' or ARGV[9] == '1' then
  redis.call('HDEL', KEYS[1], ARGV[1])
end
if ARGV[5] ~= '1' then
  redis.call('SADD', KEYS[3], ARGV[8])
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[6])
end
if ARGV[7] == '0' then
  redis.call('ZREM', KEYS[2], ARGV[1])
else
  redis.call('ZADD', KEYS[2], ARGV[7], ARGV[1])
end
redis.call('SET', KEYS[4], '', 'EX', 30)

for _, key in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], '-inf', ARGV[2], 'LIMIT', 0, 100)) do
  redis.call('HDEL', KEYS[1], key)
  redis.call('ZREM', KEYS[2], key)
end
return 1`)

func (s *redisServer) apply(ctx context.Context, w write) error {
	condition := "none"
	switch {
	case w.compare && w.old == nil:
		condition = "absent"
	case w.compare:
		condition = "equal"
	}
	keys := append(s.bucketKeys(w.bucket), s.index(), s.prefix+"receipt:"+rand.Text())
	var applied bool
	err := s.call(ctx, func(ctx context.Context) (err error) {
		applied, err = writeScript.Run(ctx, s.client, keys,
			w.Key, time.Now().UnixMilli(), condition, w.old, w.remove, w.Value, toMillis(w.Expires), w.bucket, w.bucket == ClaimBucket).Bool()
		return err
	})
	if err == nil && !applied {
		return ErrConflict
	}
	return err
}

func (s *redisServer) close() error { return s.client.Close() }
