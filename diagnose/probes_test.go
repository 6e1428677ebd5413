package diagnose_test

import (
	"fmt"
	"testing"

	"k8sdiag/diagnose"
)

// looping is a pod whose container last ran from started until 60 s ago.
func looping(container string, exitCode int, reason, started string) string {
	return fmt.Sprintf(`spec: {nodeName: n1, containers: [{name: main, %s}]}, status: {phase: Running, conditions: [{type: Ready, status: "False", lastTransitionTime: T-29m}],
		containerStatuses: [{name: main, restartCount: 7, state: {waiting: {reason: CrashLoopBackOff}},
		lastState: {terminated: {exitCode: %d, reason: %s, startedAt: %s, finishedAt: T-60s}}}]}`, container, exitCode, reason, started)
}

func unready(container string) string {
	return `spec: {nodeName: n1, containers: [{name: main, ` + container + `}]}, status: {phase: Running, conditions: [{type: Ready, status: "False", lastTransitionTime: T-29m}],
		containerStatuses: [{name: main, started: true, state: {running: {startedAt: T-29m}}}]}`
}

func probe(kind, port string, delay int) string {
	return fmt.Sprintf("%sProbe: {httpGet: {port: %s}, initialDelaySeconds: %d, periodSeconds: 10, failureThreshold: 3, timeoutSeconds: 1}", kind, port, delay)
}

func TestProbes(t *testing.T) {
	liveness, killed := probe("liveness", "80", 30), event("Killing", "Container main failed liveness probe, will be restarted")
	refused := event("Unhealthy", "Liveness probe failed: dial tcp 10.0.0.5:80: connect: connection refused")
	service := "apiVersion: v1, kind: Service, metadata: {name: storefront, namespace: shop}, spec: {selector: {app: web}}"
	play(t, "probes", []scene{
		{name: "healthy", pod: running, want: diagnose.CodeHealthy},
		{name: "a slow starter", pod: looping(liveness, 137, "Error", "T-120s"), more: []string{killed, refused}, want: diagnose.CodeSlowStart, says: []string{"startupProbe", "50s"}},
		{name: "a slow starter on 1.17", version: "1.17", pod: looping(liveness, 137, "Error", "T-120s"), more: []string{killed, refused}, want: diagnose.CodeSlowStart, says: []string{"drops a startupProbe"}},
		{name: "a startup probe counts its delay", pod: looping(probe("startup", "80", 20)+","+liveness, 143, "Error", "T-108s"), want: diagnose.CodeSlowStart, says: []string{"40s", "failureThreshold"},
			more: []string{event("Killing", "Container main failed startup probe, will be restarted"), event("Unhealthy", "Startup probe failed: dial tcp 10.0.0.5:80: connect: connection refused")}},
		{name: "an OOM kill beside failing probes", pod: looping(liveness+", resources: {limits: {memory: 256Mi}}", 137, "OOMKilled", "T-100s"), more: []string{refused}, want: diagnose.CodeOOMKilled, says: []string{"256Mi"}},
		{name: "exit 137 alone", pod: looping("", 137, "Error", "T-15m"), want: diagnose.CodeCrash, says: []string{"137", "!confirmed"}},
		{name: "a crash before the probe could kill", pod: looping(liveness, 1, "Error", "T-63s"), more: []string{refused}, want: diagnose.CodeCrash, says: []string{"logs"}},
		{name: "a timeout", pod: looping(liveness, 137, "Error", "T-15m"), want: diagnose.CodeProbeTimeout, says: []string{"timeoutSeconds"},
			more: []string{killed, event("Unhealthy", `Liveness probe failed: Get "http://10.0.0.5:80/": context deadline exceeded (Client.Timeout exceeded while awaiting headers)`)}},
		{name: "a port name that does not resolve", pod: unready(probe("readiness", "htpp", 0) + ", ports: [{name: http, containerPort: 80}]"), want: diagnose.CodeProbeFailing, says: []string{"htpp", "http"}},
		{name: "out of its Service", pod: unready(probe("readiness", "80", 0)), want: diagnose.CodeProbeFailing, says: []string{"storefront", "no ready pod left", "503"},
			more: []string{service, event("Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503")}},
		{name: "unready for long, with no probe to blame", pod: unready(""), want: diagnose.CodeUnknown},
		{name: "its node is away", pod: unready(probe("readiness", "80", 0)), n1: unreachable, want: diagnose.CodeOutage},
		{name: "a sidecar crashes", want: diagnose.CodeCrash, says: []string{"proxy"},
			pod: `spec: {nodeName: n1, initContainers: [{name: proxy, restartPolicy: Always}]}, status: {initContainerStatuses: [{name: proxy, restartCount: 4,
				state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 2, reason: Error, startedAt: T-62s, finishedAt: T-60s}}}]}`},
	})
}
