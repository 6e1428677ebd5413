# No image is published: build deploy/Dockerfile and name your copy here.
image:
  repository: k8sdiag
  tag: ""                    # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret that you create, with SLACK_BOT_TOKEN and either SLACK_APP_TOKEN (Socket Mode) or
# SLACK_SIGNING_SECRET (HTTP mode). Its keys become the bot's environment.
# With "", alerts go to the pod's log.
existingSecret: k8sdiag

# The bot's config file; config.example.yaml documents every key. The chart sets listen, store
# and audit's listener and files. Two keys also shape RBAC:
#   namespaces: [shop, ml]   namespace-only mode: Roles in these, in place of cluster-wide rights
#   readLogs: false          the bot reads no container logs, and gets no pods/log
config:
  slack:
    channel: "#k8s-alerts"

# More than one needs Redis, and gets a disruption budget.
replicas: 1

store:
  # bundled: a Redis of its own. external: your Redis. embedded: a file on a volume.
  type: bundled
  # The volume of the bundled Redis or of the embedded file. It outlives `helm uninstall`.
  volume:
    # false is for a trial: no volume is claimed, and silences and threads are lost with the pod.
    enabled: true
    size: 1Gi
    storageClass: ""         # the cluster's default; a new EKS cluster has none
    existingClaim: ""
  external:
    secret: ""               # existingSecret
    key: REDIS_URL
  bundled:
    image: redis:8.2-alpine
    # A Secret whose key REDIS_PASSWORD holds letters and digits.
    passwordSecret: ""
    # Admit only the bot's pods. This needs a network plugin that enforces policies.
    networkPolicy: true
    resources:
      requests: {cpu: 10m, memory: 32Mi}
      limits: {memory: 256Mi}

rbac:
  create: true
  # More to read, for config.watchKinds and `reconcile`. Secrets and wildcards are refused.
  #   - {apiGroup: cert-manager.io, resources: [certificates]}
  extraReads: []

serviceAccount:
  create: true
  name: ""                   # the release's name
  annotations: {}

# Receives the API server's audit webhook; see docs/audit.md.
audit:
  enabled: false
  tlsSecret: ""              # tls.crt and tls.key
  clientCASecret: ""         # ca.crt; without it, existingSecret must hold the audit token
  service:
    type: ClusterIP
    # An API server on the host network has no cluster DNS, so give it a fixed address.
    clusterIP: ""
    port: 443

# Secrets that you create, for Alertmanager; see docs/alertmanager.md. They are mounted, so a rotation needs no restart.
# The addresses to send to go in config.alertmanager.urls.
alertmanager:
  bearerTokenSecret: ""      # token, to log in with
  basicAuthSecret: ""        # username and password, to log in with
  caSecret: ""               # ca.crt
  clientCertSecret: ""       # tls.crt and tls.key
  # The other direction: token, which Alertmanager shows at /alertmanager on the Service's port 8080.
  webhookTokenSecret: ""

# For HTTP mode. Only /slack is exposed. Needs Kubernetes 1.19.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

# Both need the Prometheus Operator. The rules are those of alerts.yaml.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

# How long a pod stays on a node that is not ready or unreachable. Kubernetes would wait 300.
leaveDeadNodeSeconds: 10
# One that would keep the bot on a dead node is refused.
tolerations: []
nodeSelector: {}
affinity: {}                 # replaces the default, which prefers a node for each pod
priorityClassName: ""
podAnnotations: {}
podLabels: {}

# On OpenShift, set all three to null.
podUser:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

# For other clusters' kubeconfigs, rule files or a proxy.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
