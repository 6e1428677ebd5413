{{- define "k8sdiag.name" -}}
{{ ternary .Release.Name (printf "%s-k8sdiag" .Release.Name) (contains "k8sdiag" .Release.Name) | trunc 55 | trimSuffix "-" }}
{{- end }}

{{/* For objects outside the release's namespace, where two releases may meet. */}}
{{- define "k8sdiag.globalName" -}}
{{ .Release.Namespace }}:{{ include "k8sdiag.name" . }}
{{- end }}

{{- define "k8sdiag.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "k8sdiag.name" .) }}
{{- end }}

{{- define "k8sdiag.claim" -}}
{{ .Values.store.volume.existingClaim | default (printf "%s-data" (include "k8sdiag.name" .)) }}
{{- end }}

{{/* Not empty in a trial. An upgrade with --reuse-values from an older chart lacks the key, and keeps its volume. */}}
{{- define "k8sdiag.trial" -}}
{{ if and (ne .Values.store.type "external") (eq (toString .Values.store.volume.enabled) "false") }}true{{ end }}
{{- end }}

{{- define "k8sdiag.dataVolume" -}}
- name: data
  {{- if not (include "k8sdiag.trial" .) }}
  persistentVolumeClaim:
    claimName: {{ include "k8sdiag.claim" . }}
  {{- else if .Values.store.volume.existingClaim }}
  {{- fail "store.volume: existingClaim is set, but enabled is false. Set only one of them." }}
  {{- else }}
  emptyDir:
    sizeLimit: {{ .Values.store.volume.size }}
  {{- end }}
{{- end }}

{{- define "k8sdiag.labels" -}}
app.kubernetes.io/name: k8sdiag
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "k8sdiag.botLabels" -}}
{{ include "k8sdiag.labels" . }}
app.kubernetes.io/component: bot
{{- end }}

{{- define "k8sdiag.redisLabels" -}}
{{ include "k8sdiag.labels" . }}
app.kubernetes.io/component: redis
{{- end }}

{{/* What the pods of the bot and of Redis share. */}}
{{- define "k8sdiag.podSettings" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- range $key, $id := .Values.podUser }}
  {{- if $id }}
  {{ $key }}: {{ int64 $id }}
  {{- end }}
  {{- end }}
  {{- if semverCompare ">=1.19.0-0" .Capabilities.KubeVersion.Version }}
  seccompProfile:
    type: RuntimeDefault
  {{- end }}
tolerations:
  {{- range list "not-ready" "unreachable" }}
  - key: node.kubernetes.io/{{ . }}
    operator: Exists
    effect: NoExecute
    tolerationSeconds: {{ int $.Values.leaveDeadNodeSeconds }}
  {{- end }}
  {{- range .Values.tolerations }}
  {{- if has (.key | default "") (list "" "node.kubernetes.io/not-ready" "node.kubernetes.io/unreachable") }}
  {{- fail "tolerations: an entry without a key, or for not-ready or unreachable, would let the bot sit on a dead node. Name another key, or set leaveDeadNodeSeconds." }}
  {{- end }}
  - {{ toJson . }}
  {{- end }}
affinity:
  {{- if .Values.affinity }}
  {{- toYaml .Values.affinity | nindent 2 }}
  {{- else }}
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels:
              {{- include "k8sdiag.labels" . | nindent 14 }}
  {{- end }}
nodeSelector:
  {{- merge (dict) .Values.nodeSelector (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "k8sdiag.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{- define "k8sdiag.redisPassword" -}}
- name: REDIS_PASSWORD
  valueFrom:
    secretKeyRef:
      name: {{ .Values.store.bundled.passwordSecret | quote }}
      key: REDIS_PASSWORD
{{- end }}

{{/* The user's config, with the keys that must agree with the pod. */}}
{{- define "k8sdiag.config" -}}
{{- $owned := dict "listen" ":8080" }}
{{- if eq .Values.store.type "embedded" }}
{{- $_ := set $owned "store" (dict "path" "/var/lib/k8sdiag/k8sdiag.db") }}
{{- end }}
{{- if .Values.audit.enabled }}
{{- $audit := dict "listen" ":8443" "certFile" "/etc/k8sdiag-audit/tls.crt" "keyFile" "/etc/k8sdiag-audit/tls.key" }}
{{- if .Values.audit.clientCASecret }}
{{- $_ := set $audit "clientCAFile" "/etc/k8sdiag-audit/ca.crt" }}
{{- end }}
{{- $_ := set $owned "audit" $audit }}
{{- end }}
{{- range include "k8sdiag.alertmanagerFiles" . | fromYamlArray }}
{{- if .tls }}
{{- $_ := merge $owned (dict "alertmanager" (dict "tls" (dict .tls (print "/etc/k8sdiag-alertmanager/" .path)))) }}
{{- end }}
{{- end }}
{{- mergeOverwrite (deepCopy .Values.config) $owned | toYaml }}
{{- end }}
