package containers

import (
	"slices"

	"k8sdiag/internal/report"
)

// The finer kinds of crash.
const (
	DetailCommandNotFound      report.Detail = "command-not-found"
	DetailCommandNotExecutable report.Detail = "command-not-executable"
	DetailWrongSubPath         report.Detail = "wrong-subpath"
	DetailStaleSubPath         report.Detail = "stale-subpath"
	DetailMountDenied          report.Detail = "mount-denied"
	DetailStartError           report.Detail = "start-error"
	DetailPostStartHook        report.Detail = "post-start-hook"
	DetailNodeRestarted        report.Detail = "node-restarted"
	DetailSandboxLost          report.Detail = "sandbox-lost"
	DetailCompletes            report.Detail = "completes"
	DetailDeadline             report.Detail = "deadline"
)

// The finer kinds of oom-killed.
const (
	DetailMemoryLimit    report.Detail = "memory-limit"
	DetailLimitRange     report.Detail = "limit-range"
	DetailChildProcess   report.Detail = "child-process"
	DetailPodMemoryLimit report.Detail = "pod-memory-limit"
	DetailSandboxMemory  report.Detail = "sandbox-memory"
	DetailNodeMemory     report.Detail = "node-memory"
)

// The finer kinds of probe-failing.
const (
	DetailProbePort     report.Detail = "probe-port"
	DetailProbePath     report.Detail = "probe-path"
	DetailProbeScheme   report.Detail = "probe-scheme"
	DetailProbeOnGRPC   report.Detail = "probe-on-grpc-port"
	DetailProbeProtocol report.Detail = "probe-protocol"
	DetailProbeCommand  report.Detail = "probe-command"
	DetailReadinessGate report.Detail = "readiness-gate"
)

// Misaimed reports the detail of a probe that no amount of waiting will satisfy.
func Misaimed(detail report.Detail) bool {
	return slices.Contains([]report.Detail{DetailProbePort, DetailProbePath, DetailProbeScheme, DetailProbeOnGRPC, DetailProbeProtocol, DetailProbeCommand}, detail)
}
