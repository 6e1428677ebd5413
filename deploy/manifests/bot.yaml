# The chart's defaults, written by: go test -tags e2e ./deploy -update
apiVersion: apps/v1
kind: Deployment
metadata:
  name: k8sdiag
  namespace: "k8sdiag"
  labels:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
    app.kubernetes.io/component: bot
spec:
  replicas: 1
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: k8sdiag
      app.kubernetes.io/instance: "k8sdiag"
      app.kubernetes.io/component: bot
  template:
    metadata:
      labels:
        app.kubernetes.io/name: k8sdiag
        app.kubernetes.io/instance: "k8sdiag"
        app.kubernetes.io/component: bot
    spec:
      serviceAccountName: k8sdiag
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
        - name: k8sdiag
          image: "k8sdiag:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [run, --config, /etc/k8sdiag/config.yaml]
          envFrom:
            - secretRef:
                name: "k8sdiag"
          env:
            - name: REDIS_URL
              value: redis://k8sdiag-redis:6379
          ports:
            - name: http
              containerPort: 8080
              protocol: TCP
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # The whole folder: a subPath mount would never see an edit.
            - name: config
              mountPath: /etc/k8sdiag
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: k8sdiag
