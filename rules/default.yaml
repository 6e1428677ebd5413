# The default rules. For each signal, the first rule that matches decides.
rules:
  # A gate is somebody's decision to hold the pod back, such as a job queue's.
  - id: pod-gated
    signal: pod-pending
    when: cause == "scheduling-gate"
    verdict: digest
    severity: info
    for: 10m

  # A new node takes minutes to boot.
  - id: pod-pending
    signal: pod-pending
    verdict: alert
    criticalWhen: down
    for: 3m
    longerWhen: helpOnWay
    longerFor: 10m

  # If the Job fails, that alerts. The hour is for one whose retries never run out.
  - id: job-retrying
    signal: pod-crashing
    when: retrying && age < duration("1h")
    verdict: digest
    severity: info

  - id: pod-crashing
    signal: pod-crashing
    verdict: alert
    criticalWhen: down

  - id: pod-unready
    signal: pod-unready
    verdict: alert
    criticalWhen: down
    for: 10m
    shorterWhen: releaseFailed
    shorterFor: 2m

  - id: pod-misplaced
    signal: pod-misplaced
    verdict: digest
    severity: info

  - id: eviction-planned
    signal: eviction
    when: planned
    verdict: digest
    severity: info
    keepFor: 10m

  - id: eviction-announced
    signal: eviction
    when: nodeAnnounced
    verdict: digest
    severity: info
    keepFor: 10m

  - id: eviction-retried
    signal: eviction
    when: retrying
    verdict: digest
    severity: info
    keepFor: 10m

  - id: eviction
    signal: eviction
    verdict: alert
    keepFor: 10m

  # Each of these evictions is planned, and goes to the digest.
  - id: eviction-loop
    signal: eviction-loop
    verdict: alert

  - id: drain-blocked
    signal: drain-blocked
    verdict: alert
    for: 5m

  - id: node-leaving
    signal: node-not-ready
    when: leaving
    verdict: benign

  - id: node-announced
    signal: node-not-ready
    when: (drained || announced) && !suffering && age < duration("10m")
    verdict: digest
    severity: info

  # The wait outlasts a kubelet's restart.
  - id: node-not-ready
    signal: node-not-ready
    verdict: alert
    severity: critical
    for: 30s
    longerWhen: joining
    longerFor: 10m

  - id: node-flapping
    signal: node-flapping
    when: flaps >= 3
    verdict: alert
    severity: critical

  - id: node-pressure
    signal: node-pressure
    verdict: alert

  - id: node-unfit
    signal: node-unfit
    verdict: alert
    for: 5m

  - id: node-heartbeat
    signal: node-update
    when: class == "heartbeat"
    verdict: benign

  # Where these matter, they have a signal of their own.
  - id: node-routine
    signal: node-update
    when: class in ["registration", "pod-cidr", "cloud", "images", "volumes", "ready-transition", "pressure-transition", "taint", "cordon", "deletion"]
    verdict: benign

  # Each detail is one setting, so all the nodes that have it are one thread.
  - id: node-status-noise
    signal: node-update
    when: detail in ["status-frequency", "problem-detector-heartbeat", "image-order", "volume-order"]
    verdict: alert
    severity: info
    count: 5
    window: 3m
    keepFor: 10m
    groupBy: [detail]

  # Counted node by node, so labelling many nodes once is not noise;
  # grouped by writer, so one agent on 500 nodes is one thread.
  - id: node-update-noise
    signal: node-update
    when: class in ["no-op", "timestamp-churn", "reorder", "writer-fight", "early-heartbeat", "opaque", "other"]
    verdict: alert
    severity: info
    count: 5
    window: 2m
    keepFor: 10m
    groupBy: [writer]

  # Controllers change an object's status many times in a rollout, so "other" is left out.
  - id: object-update-noise
    signal: object-update
    when: class in ["no-op", "timestamp-churn", "reorder", "writer-fight", "early-heartbeat"]
    verdict: alert
    severity: info
    count: 10
    window: 2m
    keepFor: 10m
    groupBy: [kind, writer]

  - id: workload-idle
    signal: workload
    when: cause in ["rollout-paused", "cronjob-suspended", "orphaned-pod", "unmanaged-pod"]
    verdict: digest
    severity: info

  - id: job-failed-again
    signal: workload
    when: cause == "job-failed" && repeated
    verdict: digest
    severity: info

  - id: workload-job-failed
    signal: workload
    when: cause == "job-failed"
    verdict: alert

  - id: workload-stuck
    signal: workload
    verdict: alert
    criticalWhen: down
    for: 3m

  - id: quota-exhausted
    signal: quota-exhausted
    verdict: alert
    for: 3m

  # The wait outlasts a restart, and another replica's takeover.
  - id: control-plane-stopped
    signal: control-plane-stopped
    verdict: alert
    severity: critical
    for: 1m

  # With no known caller, it was most likely meant.
  - id: service-stopped
    signal: service
    when: cause == "scaled-to-zero" && !down
    verdict: digest
    severity: info
    for: 3m
    groupBy: [kind, namespace, name]

  # The waits outlast an install, whose objects arrive in any order, and a restart by scaling to zero and back.
  - id: service-broken
    signal: service
    verdict: alert
    criticalWhen: down
    for: 3m
    groupBy: [kind, namespace, name]

  - id: ingress-broken
    signal: ingress
    verdict: alert
    for: 5m
    groupBy: [kind, namespace, name]

  - id: wrong-address
    signal: wrong-address
    verdict: alert
    for: 5m

  # A cloud takes minutes to release a load balancer or a disk.
  - id: deletion-stuck
    signal: deletion-stuck
    verdict: alert
    for: 10m
    groupBy: [kind, namespace, culprit]

  # One that its workload left behind hurts nobody.
  - id: autoscaler-unused
    signal: autoscaler
    when: detail == "target-gone"
    verdict: digest
    severity: info
    for: 10m

  # A short peak is what the maximum is for.
  - id: autoscaler
    signal: autoscaler
    verdict: alert
    for: 10m
    longerWhen: cause == "autoscaler-at-maximum"
    longerFor: 15m

  # The wait outlasts an install or an uninstall.
  - id: webhook-down
    signal: webhook-down
    verdict: alert
    criticalWhen: blocksPods
    for: 2m

  - id: cluster-unreachable
    signal: cluster-unreachable
    verdict: alert
    severity: critical
    for: 1m

  # These always fire, to show that alerting works or to inhibit others.
  - id: alertmanager-heartbeat
    signal: alertmanager
    when: lower(alertSeverity) == "none" || alertname in ["Watchdog", "DeadMansSwitch", "InfoInhibitor"]
    verdict: benign

  # With no severity here, the alert's own label decides.
  - id: alertmanager
    signal: alertmanager
    verdict: alert
