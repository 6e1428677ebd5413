# Every key, with its default. The commented values are examples.
# Secrets come from the environment, or from the file that NAME_FILE names:
# SLACK_BOT_TOKEN, SLACK_APP_TOKEN, SLACK_SIGNING_SECRET, REDIS_URL, AUDIT_TOKEN and ALERTMANAGER_TOKEN.

# Serves /healthz, /readyz, /metrics, /slack in HTTP mode, and /alertmanager if ALERTMANAGER_TOKEN is set.
listen: 127.0.0.1:8080

slack:
  channel: "#k8s-alerts"          # a name or an ID
  apiURL: https://slack.com/api/  # for GovSlack or a proxy

store:
  path: k8sdiag.db  # the embedded store, used when REDIS_URL is not set

log:
  level: info   # debug, info, warn or error
  format: text  # or json

# How long a new incident waits for related pods and nodes before its first post.
groupWait: 15s
# A problem that returns within this time reopens its thread.
reopenWithin: 30m

# With none, the kubeconfig's current context is watched, or the cluster that the bot runs in.
clusters:
#  - name: 上海           # shown in messages, and matched by cluster=
#    context: prod-sh
#    kubeconfig: ~/.kube/config

# With none, all are watched. Nodes are read either way.
namespaces:
#  - shop

# Further kinds whose writes go through the rules and the whitelist, as those of Nodes do.
watchKinds:
#  - certificates.cert-manager.io

# Keeps the values of taints and labels out of answers and commands.
hideValues: false
# Looks for the cause of a crash in the container's log. Only what is recognised there is posted. See docs/logs.md.
readLogs: true
# Lines of a crashed container's log to put in its thread, up to 200. Logs can hold secrets. It needs readLogs.
crashLogLines: 0

# An entry with a default rule's id changes only the keys that it gives. See docs/rules.md.
rules:
#  - id: pod-pending
#    for: 1m
#  - id: payments-pending
#    signal: pod-pending
#    when: namespace == "payments"
#    verdict: alert
#    severity: critical
#    for: 30s

# More files of rules. Paths are relative to this file's folder.
ruleFiles:
#  - rules/*.yaml

# The first route that matches decides.
routes:
#  - match: [namespace=~"pay.*", severity=critical]
#    channel: "#payments-oncall"
#    mention: S0123456789   # the ID of a user group or a user
#    runbook: https://wiki.example.com/payments
#    links:                 # buttons for that workload and time; docs/slack.md lists the fields
#      - text: Dashboard
#        url: https://grafana.example.com/d/apps?var-namespace={{namespace}}&var-workload={{workload}}&from={{fromMillis}}&to={{toMillisOrNow}}

# If no route names a channel, this annotation on the incident's namespace can name one.
channelAnnotation: k8sdiag.io/channel

# How many new threads a channel gets within the window. Further incidents share one summary.
storm:
  threads: 8
  window: 10m

# A schedule is in UTC unless it starts with a zone, as in "CRON_TZ=Asia/Shanghai 0 9 * * 1-5". [] turns digests off.
digests:
  - name: daily
    schedule: "0 9 * * *"
    skipEmpty: true  # false in a digest that leaves it out
#    channel: "#k8s-digest"
#    match: namespace=shop

# Maintenance windows: silences that recur.
maintenance:
#  - name: patching
#    schedule: "CRON_TZ=Europe/Berlin 0 2 * * 6"
#    duration: 2h
#    match: [rule=node-not-ready, zone=zone-a]
#    reason: weekly reboots

# Writes that are known to be harmless. See docs/silences.md.
whitelist:
#  - kind: Node
#    writer: inventory-agent
#    paths: ["metadata.annotations[example.com/last-sync]"]
#    name: worker-3   # leave out for every Node
#    cluster: 上海     # leave out for every cluster
#    reason: the CMDB's sync

# Who may change silences and the whitelist, and which namespaces a channel sees. What is left out is open to all.
access:
#  silence:
#    users: [U0123456789]
#    groups: [S0123456789]
#  whitelist:
#    groups: [S0123456789]
#  channels:
#    - channel: "#payments-oncall"
#      namespaces: ["pay*"]
#  externalTeams: [T0123456789]   # other organizations in shared channels; left out, all are refused

# Each incident is also an alert in every one of these Alertmanagers. See docs/alertmanager.md.
# To log in, set ALERTMANAGER_BEARER_TOKEN, or ALERTMANAGER_USERNAME and ALERTMANAGER_PASSWORD.
alertmanager:
#  urls: [https://alertmanager-0.example.com:9093, https://alertmanager-1.example.com:9093]
#  match: [severity=critical]   # left out, all that would be posted is sent
#  tls:
#    caFile: ca.crt
#    certFile: client.crt
#    keyFile: client.key
#    serverName: alertmanager.example.com

# The webhook for the API server's audit events, which is off without listen. See docs/audit.md.
audit:
  maxBodyBytes: 67108864
#  listen: ":8443"
#  certFile: tls.crt
#  keyFile: tls.key
#  clientCAFile: ca.crt   # or set AUDIT_TOKEN
