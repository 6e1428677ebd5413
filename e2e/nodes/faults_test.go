//go:build nodes

package nodes

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"k8sdiag/internal/testenv/lab"
)

// serve is a web server that answers on :8080/healthz.
const serve = "mkdir /tmp/www; echo ok >/tmp/www/healthz; exec httpd -f -p 8080 -h /tmp/www"

// A fault is a workload named web, in a namespace named after the fault; or a node of that name.
type fault struct {
	name string
	// kind is Deployment by default, or else Pod, Job or Node.
	kind string
	// node is "main" by default.
	node string
	// image is busybox by default, and script, which the container runs, is serve. The script "-" leaves the command out.
	image, script string
	// container and pod are further fields of their specs, and beside is another object, all in YAML's flow style.
	container, pod, beside string
	// newOnly is set if the oldest Kubernetes lacks the feature.
	newOnly bool

	want cause
	// ask is the question about it, or its first pod, that shows the cause, if scan does not or may group it with another.
	ask string
	// unposted is set if the pod stays ready, so that there is no signal.
	unposted bool
	// mayShare is set for the victims of one registry, and for nodes that may go down together.
	mayShare bool
	// mends is set if the first fix must change the cluster, and not only look at it.
	mends bool
}

// A cause holds regular expressions: for the whole code and detail of the first finding, and for a part of its summary and message.
type cause struct{ code, detail, says string }

func probe(kind, handler string) string {
	return fmt.Sprintf("%sProbe: {%s, periodSeconds: 4}", kind, handler)
}

func get(path string, port int) string {
	return fmt.Sprintf("httpGet: {path: %s, port: %d}, timeoutSeconds: 10", path, port)
}

// helper is an init container.
func helper(name, script, fields string) string {
	return fmt.Sprintf("initContainers: [{name: %s, image: %q, command: [sh, -c, %q], %s}]", name, lab.Busybox, script, fields)
}

const (
	// needs40Mi passes a limit of 32Mi, and fits any sensible new one.
	needs40Mi = "dd if=/dev/zero of=/dev/null bs=40M count=1"
	limit32Mi = "resources: {limits: {memory: 32Mi}}"
	port8080  = "ports: [{containerPort: 8080}], "
	settings  = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: NAMESPACE}, data: {log_level: info, server.ini: x}}"
)

var alive = probe("liveness", get("/healthz", 8080))

var healthy = fault{name: "healthy", container: alive + ", " + probe("readiness", get("/healthz", 8080))}

var faults = []fault{
	// The container ends.
	{name: "oom", script: "sleep 3; " + needs40Mi + " || exit 137; " + serve, container: limit32Mi,
		want: cause{"oom-killed", "memory-limit", "32Mi"}, mends: true},
	{name: "oom-child", script: "sleep 3; " + needs40Mi + " || { echo a worker was lost; exit 1; }; " + serve, container: limit32Mi,
		want: cause{"oom-killed", "child-process", "32Mi"}, mends: true},
	{name: "crash-env", script: `echo booting; [ -n "$QUEUE_URL" ] || { echo 'error: required environment variable QUEUE_URL is not set' >&2; exit 1; }; ` + serve,
		want: cause{"crash", "missing-variable", "QUEUE_URL"}},
	{name: "read-only", script: "mkdir /tmp/cache || exit 1; sleep 9999", container: "securityContext: {readOnlyRootFilesystem: true}",
		want: cause{"crash", "read-only-filesystem", "is read-only"}, mends: true},
	{name: "wrong-arch", image: lab.RegistryHost + "/foreign:1", script: "-",
		want: cause{"crash", "exec-format", "architecture|CPU"}},
	{name: "exit-zero", script: "echo imported 12 rows",
		want: cause{"crash", "completes", "code 0"}},
	{name: "bad-command", script: "-", container: "command: [/bin/htppd]",
		want: cause{"crash", "command-not-found", "/bin/htppd"}},
	{name: "post-start", container: "lifecycle: {postStart: {exec: {command: [sh, -c, exit 9]}}}",
		want: cause{"crash", "post-start-hook", "postStart"}},
	{name: "subpath", beside: settings, container: "volumeMounts: [{name: settings, mountPath: /bin/vi, subPath: server.conf}]",
		pod:  "volumes: [{name: settings, configMap: {name: settings}}]",
		want: cause{"crash", "wrong-subpath", "subPath.*server.conf"}},
	{name: "init-crash", pod: helper("migrate", `echo 'migration 7 failed: relation "orders" already exists' >&2; exit 4`, ""),
		want: cause{"crash", "migration-failed", "migration"}},
	{name: "sidecar-crash", pod: helper("proxy", "sleep 2; echo 'open /certs/tls.crt: no such file or directory' >&2; exit 2", "restartPolicy: Always"), newOnly: true,
		want: cause{"crash", "missing-file", "proxy.*/certs/tls.crt"}},
	{name: "job-fails", kind: "Job", script: "echo 'ERROR: permission denied for table invoices' >&2; exit 1",
		want: cause{"job-failed", "database-permission", "permission"}},

	// A probe fails.
	{name: "slow-start", script: "sleep 25; " + serve, container: alive,
		want: cause{"slow-start", "", "liveness"}, mends: true},
	{name: "slow-start-graceful", script: "trap 'exit 0' TERM; sleep 25 & wait; " + serve, container: alive,
		want: cause{"slow-start", "", "liveness"}, mends: true},
	{name: "ready-port", container: port8080 + probe("readiness", get("/healthz", 80)),
		want: cause{"probe-failing", "probe-port", "8080"}, mends: true},
	{name: "live-port", container: port8080 + probe("liveness", get("/healthz", 80)),
		want: cause{"probe-failing", "probe-port", "8080"}, mends: true},
	{name: "live-404", container: probe("liveness", get("/health", 8080)),
		want: cause{"probe-failing", "probe-path", "404"}},
	{name: "live-no-curl", container: probe("liveness", "exec: {command: [curl, 'localhost:8080/healthz']}"), ask: "probes", unposted: true,
		want: cause{"probe-failing", "probe-command", "curl"}},
	{name: "live-timeout", container: probe("liveness", "exec: {command: [sleep, '2']}"), newOnly: true,
		want: cause{"probe-timeout", "", "1s"}, mends: true},
	{name: "localhost-only", script: "echo Listening on 127.0.0.1:8080; " + strings.Replace(serve, "8080", "127.0.0.1:8080", 1), container: alive,
		want: cause{"probe-failing", "loopback-only", `127\.0\.0\.1`}},

	// The container never starts.
	{name: "non-root", container: "securityContext: {runAsNonRoot: true}",
		want: cause{"container-config", "run-as-non-root", "root"}},
	{name: "missing-key", beside: settings, container: "env: [{name: LEVEL, valueFrom: {configMapKeyRef: {name: settings, key: LOG_LEVEL}}}]",
		want: cause{"container-config", "missing-key", "LOG_LEVEL"}},
	{name: "missing-secret", container: "volumeMounts: [{name: tls, mountPath: /tls}]", pod: "volumes: [{name: tls, secret: {secretName: web-cert}}]",
		want: cause{"mount", "missing-secret", "web-cert"}},
	{name: "hostpath", container: "volumeMounts: [{name: data, mountPath: /data}]", pod: "volumes: [{name: data, hostPath: {path: /var/lib/weights, type: Directory}}]",
		want: cause{"mount", "host-path", "/var/lib/weights"}},
	{name: "tiny-limit", container: "resources: {limits: {memory: 512m}}",
		want: cause{"mount|sandbox", "memory-unit", "512m"}, mends: true},
	{name: "runtime-class", pod: "runtimeClassName: gvisor", beside: "{apiVersion: node.k8s.io/BETA, kind: RuntimeClass, metadata: {name: gvisor}, handler: runsc}",
		want: cause{"sandbox", "runtime-handler", "runsc"}},
	{name: "init-waits", pod: helper("wait", "until nc -z db 5432 2>/dev/null; do echo waiting for db:5432; sleep 5; done", ""),
		want: cause{"init-container", "peer-awaited", "no Service.*db|Service db"}},
	{name: "sysctl", kind: "Pod", pod: "securityContext: {sysctls: [{name: net.core.somaxconn, value: '4096'}]}",
		want: cause{"admission-rejected", "forbidden-sysctl", "net.core.somaxconn"}},
	{name: "bad-tag", image: lab.RegistryHost + "/busybox:l",
		want: cause{"image-pull", "image-not-found", "not exist|not found|no such"}},
	{name: "bad-host", image: "registyr.invalid/shop/web:1",
		want: cause{"image-pull", "registry-unresolvable", "DNS"}},
	{name: "bad-name", image: lab.RegistryHost + "/Web:${VERSION}",
		want: cause{"image-pull", "invalid-image-name", "VERSION"}},
	{name: "registry-down", image: lab.RegistryHost + "/down:1", mayShare: true, ask: "pending",
		want: cause{"image-pull", "registry-down", "503"}},
	{name: "registry-throttles", image: lab.RegistryHost + "/throttled:1", mayShare: true, ask: "pending",
		want: cause{"image-pull", "registry-throttling", "429|rate|throttl"}},
	{name: "wrong-os", image: lab.RegistryHost + "/windows:1",
		want: cause{"image-pull", "image-platform", "platform|linux"}},

	// The kubelet evicts the pod.
	{name: "emptydir", script: "head -c 14000000 /dev/zero >/scratch/data; " + serve,
		container: "volumeMounts: [{name: scratch, mountPath: /scratch}]", pod: "volumes: [{name: scratch, emptyDir: {sizeLimit: 10Mi}}]",
		want: cause{"storage-limit", "empty-dir-limit", "scratch"}},
	{name: "ephemeral", script: "head -c 14000000 /dev/zero >/tmp/data; " + serve, container: "resources: {limits: {ephemeral-storage: 10Mi}}",
		want: cause{"storage-limit", "ephemeral-storage-limit", "10Mi"}, mends: true},
	// These two grow in steps, since the kubelet's figures for a container are some seconds old.
	{name: "memory-hog", node: "low-memory", script: "take() { dd if=/dev/zero bs=$1 count=1 | sleep 9999; }; take 500M & sleep 45; take 200M", ask: "evicted",
		want: cause{"node-pressure", "", "memory"}},
	{name: "disk-hog", node: "low-disk", script: "head -c 100000000 /dev/zero >/tmp/a; sleep 45; head -c 40000000 /dev/zero >/tmp/b; sleep 9999", ask: "evicted",
		want: cause{"node-pressure", "", "ephemeral-storage|disk"}},
}

// Pressure lasts for the whole test, though the pod that brought it is evicted.
const lastingPressure = "\nevictionPressureTransitionPeriod: 24h"

var machines = []lab.MachineOptions{
	{Name: "main", MemoryMiB: 3072},
	{Name: "low-memory", KubeletConfig: "evictionHard: {memory.available: 400Mi}" + lastingPressure},
	{Name: "low-disk", DiskMiB: 256, KubeletConfig: "evictionHard: {nodefs.available: 110Mi}" + lastingPressure},
	{Name: "frozen"},
	{Name: "unplugged"},
}

// nodeFaults are named after their nodes.
var nodeFaults = []fault{
	{name: "low-memory", kind: "Node", want: cause{"pressure", "memory-pressure", "memory-hog/web"}},
	{name: "low-disk", kind: "Node", want: cause{"pressure", "disk-pressure", "disk-hog/web"}},
	{name: "frozen", kind: "Node", mayShare: true, ask: "node", want: cause{"outage", "runtime-down|runtime-stalled", "container runtime"}},
	{name: "unplugged", kind: "Node", mayShare: true, ask: "node", want: cause{"outage", "kubelet-silent", "kubelet"}},
}

// survivor is on the node that loses power, and shows its fault once that is back.
var survivor = fault{name: "survivor", node: "unplugged", pod: "tolerations: [{operator: Exists, effect: NoExecute}]", ask: "probes",
	want: cause{"crash", "node-restarted", "node unplugged"}}

// pushImages gives the registry what the faults name.
func pushImages(t lab.T, registry *lab.Registry) {
	// No machine that runs these tests is a MIPS, and none emulates one.
	const machineField, mips = 18, 8
	program := lab.BusyboxProgram(t)
	program[machineField] = mips
	registry.Push("foreign:1", lab.Image{Architecture: "mips64le", Entrypoint: []string{"/app/server"}, Files: map[string][]byte{"/app/server": program}})
	registry.Push("windows:1", lab.Image{OS: "windows", Indexed: true})
	for repository, status := range map[string]int{"down": http.StatusServiceUnavailable, "throttled": http.StatusTooManyRequests} {
		registry.Push(repository+":1", lab.Image{})
		registry.Fail(repository, status)
	}
}

func (f fault) manifest(version string) string {
	container := fmt.Sprintf("name: app, image: %q, ", cmp.Or(f.image, lab.Busybox))
	if f.script != "-" {
		container += fmt.Sprintf("command: [sh, -c, %q], ", cmp.Or(f.script, serve))
	}
	pod := fmt.Sprintf("containers: [{%s}], terminationGracePeriodSeconds: 2, nodeSelector: {kubernetes.io/hostname: %s}, %s",
		container+f.container, cmp.Or(f.node, "main"), f.pod)
	var workload string
	switch f.kind {
	case "Pod":
		workload = "apiVersion: v1, kind: Pod, spec: {" + pod + "}"
	case "Job":
		workload = "apiVersion: batch/v1, kind: Job, spec: {backoffLimit: 1, template: {spec: {restartPolicy: Never, " + pod + "}}}"
	default:
		workload = "apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {" + pod + "}}}"
	}
	beta := map[string]string{lab.Newest: "v1", lab.Oldest: "v1beta1"}[version]
	beside := strings.NewReplacer("NAMESPACE", f.name, "BETA", beta).Replace(f.beside)
	return fmt.Sprintf("---\n%s\n---\n{metadata: {name: web, namespace: %s}, %s}\n", beside, f.name, workload)
}
