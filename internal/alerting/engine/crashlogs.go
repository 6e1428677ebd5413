package engine

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8sdiag/internal/alerting/detect"
)

const (
	logTimeout = 10 * time.Second
	logRetry   = time.Minute
)

// crashLogs fetches, one at a time and outside the pass, the last lines of each crash loop's previous run.
type crashLogs struct {
	mu       sync.Mutex
	byKey    map[string]*crashLog
	fetching bool
}

type crashLog struct {
	namespace, pod, container string
	limit                     int
	lines                     []string
	asked, tried              time.Time
}

// of returns the lines that are known for a part, and notes that they are wanted.
func (c *crashLogs) of(key string, problem detect.Problem, limit int, now time.Time) []string {
	if limit == 0 || problem.Crashed == "" {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byKey == nil {
		c.byKey = map[string]*crashLog{}
	}
	log := c.byKey[key]
	if log == nil || log.pod != problem.Signal.Name || log.container != problem.Crashed || log.limit != limit {
		log = &crashLog{namespace: problem.Signal.Namespace, pod: problem.Signal.Name, container: problem.Crashed, limit: limit}
		c.byKey[key] = log
	}
	log.asked = now
	return log.lines
}

func (c *crashLogs) fetch(ctx context.Context, running *sync.WaitGroup, e *Engine) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := e.Now()
	maps.DeleteFunc(c.byKey, func(_ string, log *crashLog) bool { return now.Sub(log.asked) > logRetry })
	for _, log := range c.byKey {
		if c.fetching || log.lines != nil || now.Sub(log.tried) < logRetry {
			continue
		}
		c.fetching, log.tried = true, now
		running.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, logTimeout)
			defer cancel()
			lines, err := e.Cache.PreviousLogs(ctx, log.namespace, log.pod, log.container, log.limit)
			if err != nil {
				e.Log.Warn("cannot read a crashed container's log", "pod", log.namespace+"/"+log.pod, "error", err)
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			c.fetching, log.lines = false, lines
			e.Wake()
		})
	}
}
