# The demo shows this one. Its manifest misspells the variable.
apiVersion: apps/v1
kind: Deployment
metadata: {name: invoices, namespace: billing}
spec:
  selector: {matchLabels: {app: invoices}}
  template:
    metadata: {labels: {app: invoices}}
    spec:
      containers:
        - name: app
          image: registry.lab/billing/invoices:3.2.0
          env: [{name: LEGDER_URL, value: "http://ledger:8080"}]
---
apiVersion: v1
kind: Pod
metadata: {name: start-error, namespace: faults}
spec:
  containers:
    - {name: app, image: "registry.lab/busybox:1", command: [/bin/htppd]}
---
apiVersion: v1
kind: Pod
metadata: {name: post-start, namespace: faults}
spec:
  terminationGracePeriodSeconds: 2
  containers:
    - name: app
      image: registry.lab/server:1
      lifecycle: {postStart: {exec: {command: [sh, -c, exit 9]}}}
---
apiVersion: v1
kind: Pod
metadata: {name: probe-kill, namespace: faults}
spec:
  terminationGracePeriodSeconds: 2
  containers:
    - name: app
      image: registry.lab/server:1
      livenessProbe: {httpGet: {path: /health, port: 8080}, initialDelaySeconds: 5, periodSeconds: 4, timeoutSeconds: 10}
---
apiVersion: v1
kind: Pod
metadata: {name: oom, namespace: faults}
spec:
  containers:
    - name: app
      image: registry.lab/busybox:1
      command: [sh, -c, "sleep 3; exec dd if=/dev/zero of=/dev/null bs=64M count=1"]
      resources: {limits: {memory: 32Mi}}
---
apiVersion: v1
kind: Pod
metadata: {name: no-image, namespace: faults}
spec:
  containers:
    - {name: app, image: "registry.lab/server:2"}
---
# The rest are for comparing with the stand-in kubelet, and bring no alert in this time.
apiVersion: v1
kind: Pod
metadata: {name: healthy, namespace: quiet}
spec:
  initContainers:
    - {name: setup, image: "registry.lab/busybox:1", command: ["true"]}
    - {name: sidecar, image: "registry.lab/busybox:1", command: [sleep, "9999"], restartPolicy: Always}
  containers:
    - {name: app, image: "registry.lab/server:1"}
---
apiVersion: v1
kind: Pod
metadata: {name: unready, namespace: quiet}
spec:
  containers:
    - name: app
      image: registry.lab/server:1
      readinessProbe: {tcpSocket: {port: 80}}
---
apiVersion: v1
kind: Pod
metadata: {name: failing, namespace: quiet}
spec:
  restartPolicy: Never
  containers:
    - {name: app, image: "registry.lab/busybox:1", command: ["false"]}
---
apiVersion: v1
kind: Pod
metadata: {name: deleted, namespace: quiet}
spec:
  containers:
    - {name: app, image: "registry.lab/busybox:1", command: [sh, -c, "trap 'exit 0' TERM; sleep 9999 & wait"]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once, namespace: quiet}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: app, image: "registry.lab/busybox:1", command: [sleep, "2"]}
