package kube

import (
	"cmp"
	"context"
	"errors"

	"k8sdiag/internal/cluster/logs"
)

// LogTail is the end of what one run of a container wrote, or the reason why it was not read.
type LogTail = logs.Tail

// LogTracker tells which logs a diagnosis was given, and when those that it lacked have arrived.
type LogTracker = logs.Tracker

type containerKey struct {
	pod       objectKey
	container string
}

// PutLog stores a container's log, as a dump has it: one text, of whichever run the kubelet served.
func (s *Snapshot) PutLog(namespace, pod, container, text string) {
	s.logs.Set(s.generation, containerKey{objectKey{namespace, pod}, container}, logs.TailOf(text))
}

// PutLog gives a replay a container's log.
func (c *Cache) PutLog(namespace, pod, container, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.snapshot.PutLog(namespace, pod, container, text)
}

// Log returns the end of a container's log: of its latest run that has ended, or else of the one that goes on.
// A snapshot of a live cluster fetches it, and waits up to 6 seconds for all of its logs together.
func (s *Snapshot) Log(ctx context.Context, p *Pod, c ContainerStatus, ended bool) LogTail {
	if s.logsOff {
		return LogTail{State: logs.Off}
	}
	tail, ok := s.logs.Lookup(containerKey{objectKey{p.Namespace, p.Name}, c.Name})
	if !ok && len(p.Containers) == 1 && p.Containers[0].Name == c.Name {
		// A logs.txt without markers names no container.
		tail, ok = s.logs.Lookup(containerKey{pod: objectKey{p.Namespace, p.Name}})
	}
	if ok || s.logSource == nil {
		return tail
	}
	run := logs.Run{
		Namespace: p.Namespace, Pod: p.Name, UID: p.UID, Container: c.Name, Node: p.NodeName,
		Restarts: c.Restarts, Ended: ended, Previous: ended && c.Terminated == nil,
	}
	if end := cmp.Or(c.Terminated, c.LastRun); ended && end != nil {
		run.Started, run.Finished = end.Started, end.Finished
	}
	if ended && !c.RunningSince.IsZero() {
		run.Restarts--
	}
	return s.logSource.Tail(ctx, run)
}

// SkipLogs makes Log say that reading logs is switched off, also for those of a dump.
func (s *Snapshot) SkipLogs() { s.logsOff = true }

// WithoutWaiting returns a view of s, for reading only, whose Log never waits. A log that
// is not here yet is fetched meanwhile, and the Cache's Changed tells of its arrival.
func (s *Snapshot) WithoutWaiting() (*Snapshot, *LogTracker) {
	view, tracker := *s, &LogTracker{Reader: s.logReader}
	if s.logReader != nil {
		view.logSource = tracker
	}
	return &view, tracker
}

// readLogsWith gives s its own time to wait for logs. The reader may be nil.
func (s *Snapshot) readLogsWith(reader *logs.Reader) {
	if s.logReader = reader; reader != nil {
		s.logSource = &logs.Waiter{Reader: reader}
	}
}

// PreviousLogs returns the last lines that a container wrote before its latest restart: at most 200, and 64 KiB.
func (c *Cache) PreviousLogs(ctx context.Context, namespace, pod, container string, lines int) ([]string, error) {
	if c.live == nil {
		return nil, errors.New("a replay has no logs")
	}
	tail, err := logs.Opener(c.live.OpenLog).Get(ctx, logs.Request{Namespace: namespace, Pod: pod, Container: container, Previous: true, Lines: lines})
	return tail.Lines, err
}
