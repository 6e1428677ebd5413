# Tests of the default rules. `go test` runs them, and so does `k8sdiag rules test`.
tests:
  - name: pending replicas are one alert after three minutes, which ends with them
    signals:
      - {signal: pod-pending, until: 10m, facts: {namespace: shop, workload: web, name: web-1, cause: taint}}
      - {signal: pod-pending, at: 1m, until: 10m, facts: {namespace: shop, workload: web, name: web-2, cause: taint}}
      - {signal: pod-pending, until: 2m, facts: {namespace: shop, workload: brief, name: brief-1}}
    expect:
      - {at: 2m59s, alerts: []}
      - {at: 3m, alerts: [{rule: pod-pending, severity: warning, labels: {namespace: shop, workload: web}, objects: 1}]}
      - {at: 9m59s, alerts: [{rule: pod-pending, objects: 2}]}
      - {at: 10m, alerts: []}

  - name: a pod waits ten minutes for an autoscaler's node
    signals:
      - {signal: pod-pending, facts: {helpOnWay: true}}
    expect:
      - {at: 9m59s, alerts: []}
      - {at: 10m, alerts: [{rule: pod-pending}]}

  - name: help that comes late does not resolve the alert
    signals:
      - {signal: pod-pending, until: 4m}
      - {signal: pod-pending, at: 4m, facts: {age: 4m, helpOnWay: true}}
    expect:
      - {at: 5m, alerts: [{rule: pod-pending}]}

  - name: a gated pod goes to the digest
    signals:
      - {signal: pod-pending, facts: {cause: scheduling-gate}}
    expect:
      - {at: 9m, alerts: [], digest: []}
      - {at: 10m, alerts: [], digest: [{rule: pod-gated}]}

  - name: a crash loop alerts at once, an unready pod after ten minutes, a misplaced one never
    signals:
      - {signal: pod-crashing, facts: {workload: api}}
      - {signal: pod-unready, facts: {workload: web}}
      - {signal: pod-misplaced, facts: {workload: logs}}
    expect:
      - {at: 0s, alerts: [{rule: pod-crashing}], digest: [{rule: pod-misplaced}]}
      - {at: 9m59s, alerts: [{rule: pod-crashing}]}
      - {at: 10m, alerts: [{rule: pod-crashing}, {rule: pod-unready}]}

  - name: a workload's evictions are one alert, and a drain's go to the digest
    signals:
      - {signal: eviction, facts: {namespace: shop, workload: web, name: web-1, cause: node-pressure}}
      - {signal: eviction, at: 2m, facts: {namespace: shop, workload: web, name: web-2, cause: node-pressure}}
      - {signal: eviction, facts: {namespace: shop, workload: api, name: api-1, planned: true}}
    expect:
      - {at: 0s, alerts: [{rule: eviction, objects: 1}], digest: [{rule: eviction-planned, labels: {namespace: shop, workload: api}}]}
      - {at: 11m59s, alerts: [{rule: eviction, objects: 2}]}
      - {at: 12m, alerts: []}

  - name: a blocked drain alerts after five minutes
    signals:
      - {signal: drain-blocked, facts: {node: n1}}
    expect:
      - {at: 4m59s, alerts: []}
      - {at: 5m, alerts: [{rule: drain-blocked, labels: {node: n1}}]}

  - name: a dead node is critical, even cordoned; a blip, a leaving and a joining node are not
    signals:
      - {signal: node-not-ready, facts: {node: dead, silent: true, cordoned: true}}
      - {signal: node-not-ready, until: 20s, facts: {node: blip}}
      - {signal: node-not-ready, facts: {node: old, leaving: true}}
      - {signal: node-not-ready, facts: {node: new, joining: true}}
    expect:
      - {at: 19s, alerts: [], benign: [node-leaving]}
      - {at: 30s, alerts: [{rule: node-not-ready, severity: critical, labels: {node: dead}}]}
      - {at: 10m, alerts: [{rule: node-not-ready}, {rule: node-not-ready, labels: {node: new}}]}

  - name: the third flap alerts
    signals:
      - {signal: node-flapping, until: 1m, facts: {node: n1, flaps: 2}}
      - {signal: node-flapping, at: 1m, facts: {node: n1, flaps: 3}}
    expect:
      - {at: 59s, alerts: []}
      - {at: 1m, alerts: [{rule: node-flapping, severity: critical}]}

  - name: pressure alerts
    signals:
      - {signal: node-pressure, facts: {node: n1, pressures: [DiskPressure]}}
    expect:
      - {at: 0s, alerts: [{rule: node-pressure, severity: warning}]}

  - name: heartbeats and a node's routine are benign, however often they come
    signals:
      - {signal: node-update, every: 1s, facts: {node: n1, class: heartbeat}}
      - {signal: node-update, every: 1s, facts: {node: n1, class: images}}
      - {signal: node-update, every: 1s, facts: {node: n1, class: taint}}
    expect:
      - {at: 10m, alerts: [], digest: [], benign: [node-heartbeat, node-routine]}

  - name: a bad condition of a ready node must last
    signals:
      - {signal: node-unfit, facts: {node: n1}}
    expect:
      - {at: 4m59s, alerts: []}
      - {at: 5m, alerts: [{rule: node-unfit, severity: warning}]}

  - name: kubelets with one setting are one alert
    signals:
      - {signal: node-update, every: 10s, until: 1m, facts: {node: n1, class: early-heartbeat, detail: status-frequency, writer: "system:node:n1"}}
      - {signal: node-update, every: 10s, until: 1m, facts: {node: n2, class: early-heartbeat, detail: status-frequency, writer: "system:node:n2"}}
    expect:
      - {at: 39s, alerts: []}
      - {at: 40s, alerts: [{rule: node-status-noise, severity: info, labels: {detail: status-frequency}, objects: 2}]}

  - name: an agent that stamps two nodes is one alert
    signals:
      - {signal: node-update, every: 2s, until: 1m, facts: {node: n1, class: timestamp-churn, writer: agent}}
      - {signal: node-update, every: 2s, until: 1m, facts: {node: n2, class: timestamp-churn, writer: agent}}
    expect:
      - {at: 7s, alerts: []}
      - {at: 8s, alerts: [{rule: node-update-noise, severity: info, labels: {writer: agent}, objects: 2}]}
      - {at: 10m57s, alerts: [{rule: node-update-noise}]}
      - {at: 10m58s, alerts: []}

  - name: labelling many nodes, or a no-op each minute, is not noise
    signals:
      - {signal: node-update, facts: {node: n1, class: other, writer: kubectl-label}}
      - {signal: node-update, facts: {node: n2, class: other, writer: kubectl-label}}
      - {signal: node-update, facts: {node: n3, class: other, writer: kubectl-label}}
      - {signal: node-update, facts: {node: n4, class: other, writer: kubectl-label}}
      - {signal: node-update, facts: {node: n5, class: other, writer: kubectl-label}}
      - {signal: node-update, every: 1m, facts: {node: n1, class: no-op, writer: agent}}
    expect:
      - {at: 0s, alerts: []}
      - {at: 10m, alerts: []}

  - name: a controller that stamps its object alerts, and one that does real work does not
    signals:
      - {signal: object-update, every: 5s, facts: {kind: Widget, name: a, class: timestamp-churn, writer: operator}}
      - {signal: object-update, every: 1s, facts: {kind: Gadget, name: b, class: other, writer: operator}}
    expect:
      - {at: 44s, alerts: []}
      - {at: 45s, alerts: [{rule: object-update-noise, labels: {kind: Widget, writer: operator}}]}

  - name: a failed Job alerts at once, a stuck workload soon, a paused one never
    signals:
      - {signal: workload, facts: {workload: backup, cause: job-failed}}
      - {signal: workload, facts: {workload: web, cause: quota}}
      - {signal: workload, facts: {workload: api, cause: rollout-paused}}
    expect:
      - {at: 0s, alerts: [{rule: workload-job-failed}], digest: [{rule: workload-idle}]}
      - {at: 3m, alerts: [{rule: workload-job-failed}, {rule: workload-stuck}]}

  - name: a cluster that is unreachable for a minute is critical
    signals:
      - {signal: cluster-unreachable, facts: {cluster: east}}
      - {signal: cluster-unreachable, until: 50s, facts: {cluster: west}}
    expect:
      - {at: 49s, alerts: []}
      - {at: 1m, alerts: [{rule: cluster-unreachable, severity: critical}]}

  - name: a workload that is down is critical, under the same rule
    signals:
      - {signal: pod-crashing, until: 1m, facts: {workload: api, ready: 1, desired: 2}}
      - {signal: pod-crashing, at: 1m, facts: {workload: api, desired: 2, down: true}}
    expect:
      - {at: 59s, alerts: [{rule: pod-crashing, severity: warning}]}
      - {at: 1m, alerts: [{rule: pod-crashing, severity: critical}]}

  - name: a node that was expected to go is quiet until it lingers or its workloads suffer
    signals:
      - {signal: node-not-ready, facts: {node: old, drained: true}}
      - {signal: node-not-ready, facts: {node: spot, announced: true, suffering: true}}
      - {signal: eviction, facts: {nodeAnnounced: true}}
    expect:
      - {at: 9m59s, alerts: [{rule: node-not-ready, labels: {node: spot}}], digest: [{rule: node-announced}, {rule: eviction-announced}]}
      - {at: 10m, alerts: [{rule: node-not-ready}, {rule: node-not-ready, labels: {node: old}}], digest: []}

  - name: a Job's retries are quiet for an hour, and so are further failed Jobs
    signals:
      - {signal: pod-crashing, facts: {retrying: true}}
      - {signal: eviction, facts: {retrying: true}}
      - {signal: workload, facts: {cause: job-failed, repeated: true}}
    expect:
      - {at: 0s, alerts: [], digest: [{rule: job-retrying}, {rule: eviction-retried}, {rule: job-failed-again}]}
      - {at: 1h, alerts: [{rule: pod-crashing}]}

  - name: what keeps traffic from an app alerts once an install would be over
    signals:
      - {signal: service, facts: {name: web, cause: service-selector, down: true}}
      - {signal: service, facts: {name: old, cause: scaled-to-zero}}
      - {signal: ingress, facts: {name: front}}
      - {signal: wrong-address, facts: {workload: api}}
    expect:
      - {at: 2m59s, alerts: [], digest: []}
      - {at: 3m, alerts: [{rule: service-broken, severity: critical}], digest: [{rule: service-stopped}]}
      - {at: 5m, alerts: [{rule: service-broken}, {rule: ingress-broken}, {rule: wrong-address}]}

  - name: what stops the cluster from making pods is heard within minutes
    signals:
      - {signal: control-plane-stopped, facts: {name: kube-scheduler}}
      - {signal: webhook-down, facts: {name: policy, blocksPods: true}}
      - {signal: quota-exhausted, facts: {name: objects}}
    expect:
      - {at: 59s, alerts: []}
      - {at: 1m, alerts: [{rule: control-plane-stopped, severity: critical}]}
      - {at: 2m, alerts: [{rule: control-plane-stopped}, {rule: webhook-down, severity: critical}]}
      - {at: 3m, alerts: [{rule: control-plane-stopped}, {rule: webhook-down}, {rule: quota-exhausted}]}

  - name: a loop of evictions alerts at once, and a slow deletion or an autoscaler gets time
    signals:
      - {signal: eviction-loop, facts: {workload: search}}
      - {signal: deletion-stuck, facts: {name: data}}
      - {signal: autoscaler, facts: {name: blind, cause: autoscaler-no-metrics}}
      - {signal: autoscaler, facts: {name: full, cause: autoscaler-at-maximum}}
      - {signal: autoscaler, facts: {name: old, detail: target-gone}}
    expect:
      - {at: 9m59s, alerts: [{rule: eviction-loop}]}
      - {at: 10m, alerts: [{rule: eviction-loop}, {rule: deletion-stuck}, {rule: autoscaler, labels: {kind: "", namespace: "", name: blind}}], digest: [{rule: autoscaler-unused}]}
      - {at: 15m, alerts: [{rule: eviction-loop}, {rule: deletion-stuck}, {rule: autoscaler, labels: {kind: "", namespace: "", name: blind}}, {rule: autoscaler, labels: {kind: "", namespace: "", name: full}}]}

  - name: an alert from Alertmanager keeps its severity, and one that always fires is dropped
    signals:
      - {signal: alertmanager, facts: {alertname: DiskFull, alertSeverity: Page}}
      - {signal: alertmanager, facts: {alertname: Slow}}
      - {signal: alertmanager, facts: {alertname: Watchdog, alertSeverity: none}}
    expect:
      - {at: 0s, alerts: [{rule: alertmanager, severity: critical}, {rule: alertmanager, severity: warning}], benign: [alertmanager-heartbeat]}
