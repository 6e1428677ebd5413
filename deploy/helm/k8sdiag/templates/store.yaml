{{- $name := printf "%s-redis" (include "k8sdiag.name" .) }}
{{- $store := .Values.store }}
{{- if and (ne $store.type "external") (not $store.volume.existingClaim) (not (include "k8sdiag.trial" .)) -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "k8sdiag.claim" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "k8sdiag.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $store.volume.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ $store.volume.size }}
{{- end }}
{{- if eq $store.type "bundled" }}
---
# A Deployment, because a StatefulSet's pod is not replaced while its node is dead.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "k8sdiag.redisLabels" . | nindent 4 }}
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "k8sdiag.redisLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "k8sdiag.redisLabels" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "k8sdiag.podSettings" . | nindent 6 }}
      containers:
        - name: redis
          image: {{ $store.bundled.image | quote }}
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
            {{- if $store.bundled.passwordSecret }}
            - --requirepass
            - $(REDIS_PASSWORD)
          env:
            {{- include "k8sdiag.redisPassword" . | nindent 12 }}
            {{- else }}
            - --protected-mode
            - "no"
            {{- end }}
          ports:
            - name: redis
              containerPort: 6379
              protocol: TCP
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 5
          resources:
            {{- toYaml $store.bundled.resources | nindent 12 }}
          {{- include "k8sdiag.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - name: data
              mountPath: /data
      volumes:
        {{- include "k8sdiag.dataVolume" . | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "k8sdiag.redisLabels" . | nindent 4 }}
spec:
  selector:
    {{- include "k8sdiag.redisLabels" . | nindent 4 }}
  ports:
    - name: redis
      port: 6379
      targetPort: redis
      protocol: TCP
{{- if $store.bundled.networkPolicy }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "k8sdiag.redisLabels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "k8sdiag.redisLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 6379
      from:
        - podSelector:
            matchLabels:
              {{- include "k8sdiag.botLabels" . | nindent 14 }}
{{- end }}
{{- end }}
