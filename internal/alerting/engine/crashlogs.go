package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/cluster/logs"
)

// crashLog is the lines that a part shows under crashLogLines. They are read once, so that a restart does not edit the thread.
type crashLog struct {
	pod, container string
	limit          int
	lines          []string
	asked          time.Time
}

// crashLines returns the last lines of a crash loop's previous run, or none until they have arrived.
func (p *pass) crashLines(ctx context.Context, key string, problem detect.Problem) []string {
	limit, pod := p.cfg.CrashLogLines, p.s.Pod(problem.Signal.Namespace, problem.Signal.Name)
	if limit == 0 || !p.cfg.ReadLogs || problem.Crashed == "" || pod == nil {
		return nil
	}
	log := p.crashLogs[key]
	if log.lines == nil || log.pod != pod.Name || log.container != problem.Crashed || log.limit != limit {
		for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			if c.Name != problem.Crashed {
				continue
			}
			if tail := p.s.Log(ctx, pod, c, true); tail.State == logs.Read {
				log = crashLog{pod: pod.Name, container: c.Name, limit: limit, lines: tail.Lines[max(0, len(tail.Lines)-limit):]}
			}
		}
	}
	log.asked = p.s.Now
	p.crashLogs[key] = log
	return log.lines
}

func (p *pass) forgetCrashLogs() {
	maps.DeleteFunc(p.crashLogs, func(_ string, log crashLog) bool { return p.s.Now.Sub(log.asked) > time.Minute })
}
