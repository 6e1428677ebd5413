package kube

import (
	"context"

	"k8sdiag/internal/cluster/logs"
)

// LogTail is the end of what one run of a container wrote, or the reason why it was not read.
type LogTail = logs.Tail

type containerKey struct {
	pod       objectKey
	container string
}

// PutLog stores a container's log, as a dump has it: one text, of whichever run the kubelet served.
func (s *Snapshot) PutLog(namespace, pod, container, text string) {
	s.logs.Set(s.generation, containerKey{objectKey{namespace, pod}, container}, logs.TailOf(text))
}

// Log returns the end of a container's log: of its latest run that has ended, or else of the one that goes on.
func (s *Snapshot) Log(ctx context.Context, p *Pod, c ContainerStatus, ended bool) LogTail {
	if tail, ok := s.logs.Lookup(containerKey{objectKey{p.Namespace, p.Name}, c.Name}); ok || s.logSource == nil {
		return tail
	}
	return s.logSource.Tail(ctx, logs.Run{
		Namespace: p.Namespace, Pod: p.Name, UID: p.UID, Container: c.Name,
		Restarts: c.Restarts, Ended: ended, Previous: ended && c.Terminated == nil,
	})
}
