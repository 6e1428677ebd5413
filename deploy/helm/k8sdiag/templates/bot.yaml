{{- $name := include "k8sdiag.name" . }}
{{- $store := .Values.store }}
{{- $embedded := eq $store.type "embedded" }}
{{- $alertmanagerFiles := include "k8sdiag.alertmanagerFiles" . | fromYamlArray }}
{{- if and $embedded (gt (int .Values.replicas) 1) }}
{{- fail "replicas: the embedded store serves one process. Set store.type to bundled or external." }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "k8sdiag.botLabels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- if $embedded }}
      # The old pod must let go of the file first.
      maxSurge: 0
      maxUnavailable: 1
      {{- else }}
      maxSurge: 1
      maxUnavailable: 0
      {{- end }}
  selector:
    matchLabels:
      {{- include "k8sdiag.botLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "k8sdiag.botLabels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        # These config keys are read only at the start. The others reload in place.
        k8sdiag.io/startup-config: {{ list (pick .Values.config "clusters" "namespaces" "watchKinds" "audit" "log") (dig "slack" "apiURL" "" .Values.config) | toJson | sha256sum | trunc 16 | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "k8sdiag.serviceAccount" . }}
      {{- include "k8sdiag.podSettings" . | nindent 6 }}
      containers:
        - name: k8sdiag
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/k8sdiag/config.yaml]
          {{- with .Values.existingSecret }}
          envFrom:
            - secretRef:
                name: {{ . | quote }}
          {{- end }}
          env:
            {{- $password := and (eq $store.type "bundled") $store.bundled.passwordSecret }}
            {{- if $password }}
            {{- include "k8sdiag.redisPassword" . | nindent 12 }}
            {{- end }}
            - name: REDIS_URL
              {{- if $embedded }}
              value: ""
              {{- else if eq $store.type "bundled" }}
              value: redis://{{ if $password }}:$(REDIS_PASSWORD)@{{ end }}{{ $name }}-redis:6379
              {{- else }}
              valueFrom:
                secretKeyRef:
                  name: {{ $store.external.secret | default .Values.existingSecret | required "store.external.secret: name the Secret that holds the Redis URL" | quote }}
                  key: {{ $store.external.key | quote }}
              {{- end }}
            {{- range $alertmanagerFiles }}
            {{- if .env }}
            - name: {{ .env }}
              value: /etc/k8sdiag-alertmanager/{{ .path }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
              protocol: TCP
            {{- if .Values.audit.enabled }}
            - name: audit
              containerPort: 8443
              protocol: TCP
            {{- end }}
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
            {{- toYaml .Values.resources | nindent 12 }}
          {{- include "k8sdiag.containerSecurity" . | nindent 10 }}
          volumeMounts:
            # The whole folder: a subPath mount would never see an edit.
            - name: config
              mountPath: /etc/k8sdiag
              readOnly: true
            {{- if $embedded }}
            - name: data
              mountPath: /var/lib/k8sdiag
            {{- end }}
            {{- if .Values.audit.enabled }}
            - name: audit
              mountPath: /etc/k8sdiag-audit
              readOnly: true
            {{- end }}
            {{- if $alertmanagerFiles }}
            - name: alertmanager
              mountPath: /etc/k8sdiag-alertmanager
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
        {{- if $embedded }}
        {{- include "k8sdiag.dataVolume" . | nindent 8 }}
        {{- end }}
        {{- if .Values.audit.enabled }}
        - name: audit
          projected:
            sources:
              - secret:
                  name: {{ .Values.audit.tlsSecret | required "audit.tlsSecret: name the Secret with the audit listener's tls.crt and tls.key" | quote }}
                  items:
                    - {key: tls.crt, path: tls.crt}
                    - {key: tls.key, path: tls.key}
              {{- with .Values.audit.clientCASecret }}
              - secret:
                  name: {{ . | quote }}
                  items:
                    - {key: ca.crt, path: ca.crt}
              {{- end }}
        {{- end }}
        {{- with $alertmanagerFiles }}
        - name: alertmanager
          projected:
            sources:
              {{- range . }}
              - secret:
                  name: {{ .secret | quote }}
                  items:
                    - {key: {{ .key }}, path: {{ .path }}}
              {{- end }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/{{ ternary "v1" "v1beta1" (semverCompare ">=1.21.0-0" .Capabilities.KubeVersion.Version) }}
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "k8sdiag.botLabels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "k8sdiag.botLabels" . | nindent 6 }}
{{- end }}
