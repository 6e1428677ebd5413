package engine

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/logcause"
)

const (
	// masksPerPass keeps a pass short in a storm: masking a log takes milliseconds.
	masksPerPass = 10
	// keyLines is the length of a long private key.
	keyLines = 60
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
			if tail := p.s.Log(ctx, pod, c, true); len(tail.Lines) > 0 && p.masked < masksPerPass {
				p.masked++
				log = crashLog{pod: pod.Name, container: c.Name, limit: limit, lines: lastMasked(tail.Lines, limit)}
			}
		}
	}
	log.asked = p.s.Now
	p.crashLogs[key] = log
	return log.lines
}

// lastMasked masks before it cuts, since a private key is known by its first line.
func lastMasked(lines []string, limit int) []string {
	lines = lines[max(0, len(lines)-limit-keyLines):]
	lines = strings.Split(logcause.Mask(strings.Join(lines, "\n")), "\n")
	return lines[max(0, len(lines)-limit):]
}

func (p *pass) forgetCrashLogs() {
	maps.DeleteFunc(p.crashLogs, func(_ string, log crashLog) bool { return p.s.Now.Sub(log.asked) > time.Minute })
}
