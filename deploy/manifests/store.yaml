# The chart's defaults, written by: go test -tags e2e ./deploy -update
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: k8sdiag-redis
  namespace: "k8sdiag"
  labels:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
    app.kubernetes.io/component: redis
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: k8sdiag
      app.kubernetes.io/instance: "k8sdiag"
      app.kubernetes.io/component: redis
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 6379
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: k8sdiag
              app.kubernetes.io/instance: "k8sdiag"
              app.kubernetes.io/component: bot
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: k8sdiag-data
  namespace: "k8sdiag"
  labels:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: v1
kind: Service
metadata:
  name: k8sdiag-redis
  namespace: "k8sdiag"
  labels:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
    app.kubernetes.io/component: redis
spec:
  selector:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
    app.kubernetes.io/component: redis
  ports:
    - name: redis
      port: 6379
      targetPort: redis
      protocol: TCP
---
# A Deployment, because a StatefulSet's pod is not replaced while its node is dead.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: k8sdiag-redis
  namespace: "k8sdiag"
  labels:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
    app.kubernetes.io/component: redis
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: k8sdiag
      app.kubernetes.io/instance: "k8sdiag"
      app.kubernetes.io/component: redis
  template:
    metadata:
      labels:
        app.kubernetes.io/name: k8sdiag
        app.kubernetes.io/instance: "k8sdiag"
        app.kubernetes.io/component: redis
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        runAsGroup: 65532
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: node.kubernetes.io/not-ready
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 10
        - key: node.kubernetes.io/unreachable
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 10
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: k8sdiag
                    app.kubernetes.io/instance: "k8sdiag"
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: redis
          image: "redis:8.2-alpine"
          command: [redis-server]
          # A silence that was confirmed must survive a crash, and must never be evicted.
          args:
            - --dir
            - /data
            - --appendonly
            - "yes"
            - --appendfsync
            - always
            - --maxmemory-policy
            - noeviction
            - --protected-mode
            - "no"
          ports:
            - name: redis
              containerPort: 6379
              protocol: TCP
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /data
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: k8sdiag-data
