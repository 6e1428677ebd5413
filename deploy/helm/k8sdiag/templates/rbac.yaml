{{- define "k8sdiag.read" -}}
- apiGroups: [{{ first . | quote }}]
  resources: [{{ rest . | join ", " }}]
  verbs: [get, list, watch]
{{- end }}

{{- define "k8sdiag.clusterReads" -}}
{{ include "k8sdiag.read" (list "" "nodes" "namespaces" "persistentvolumes") }}
{{ include "k8sdiag.read" (list "storage.k8s.io" "storageclasses" "csinodes") }}
{{ include "k8sdiag.read" (list "scheduling.k8s.io" "priorityclasses") }}
{{ include "k8sdiag.read" (list "node.k8s.io" "runtimeclasses") }}
{{ include "k8sdiag.read" (list "networking.k8s.io" "ingressclasses") }}
{{ include "k8sdiag.read" (list "admissionregistration.k8s.io" "validatingwebhookconfigurations" "mutatingwebhookconfigurations") }}
{{- end }}

{{- define "k8sdiag.namespacedReads" -}}
{{ include "k8sdiag.read" (list "" "pods" "events" "persistentvolumeclaims" "services" "resourcequotas" "limitranges") }}
{{ include "k8sdiag.read" (list "apps" "deployments" "replicasets" "statefulsets" "daemonsets") }}
{{ include "k8sdiag.read" (list "batch" "jobs" "cronjobs") }}
{{ include "k8sdiag.read" (list "policy" "poddisruptionbudgets") }}
{{ include "k8sdiag.read" (list "networking.k8s.io" "ingresses") }}
{{ include "k8sdiag.read" (list "autoscaling" "horizontalpodautoscalers") }}
{{ include "k8sdiag.read" (list "resource.k8s.io" "resourceclaims") }}
{{- if ne (toString .Values.config.readLogs) "false" }}
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
{{- end }}
{{- range .Values.rbac.extraReads }}
{{- if and (eq .apiGroup "") (has "secrets" .resources) }}
{{- fail "rbac.extraReads: k8sdiag never reads Secrets." }}
{{- end }}
{{ include "k8sdiag.read" (prepend .resources .apiGroup) }}
{{- end }}
{{- end }}

{{/* A role and its binding: cluster-wide when .namespace is empty. */}}
{{- define "k8sdiag.grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (ne .namespace "") }}
{{- $name := printf "%s%s" (include "k8sdiag.globalName" .root) (.suffix | default "") }}
{{- range list $kind (printf "%sBinding" $kind) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}
metadata:
  name: {{ $name | quote }}
  {{- with $.namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "k8sdiag.labels" $.root | nindent 4 }}
{{- if eq . $kind }}
rules:
  {{- $.rules | nindent 2 }}
{{- else }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "k8sdiag.serviceAccount" $.root }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- if .Values.serviceAccount.create -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "k8sdiag.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "k8sdiag.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $everywhere := include "k8sdiag.clusterReads" . }}
{{- $namespaced := include "k8sdiag.namespacedReads" . }}
{{- range .Values.config.namespaces }}
{{- include "k8sdiag.grant" (dict "root" $ "namespace" . "rules" $namespaced) }}
{{- else }}
{{- $everywhere = printf "%s\n%s" $everywhere $namespaced }}
{{- end }}
{{- include "k8sdiag.grant" (dict "root" . "namespace" "" "rules" $everywhere) }}
{{- $leases := include "k8sdiag.read" (list "coordination.k8s.io" "leases") }}
{{- include "k8sdiag.grant" (dict "root" . "namespace" "kube-node-lease" "suffix" ":leases" "rules" $leases) }}
{{- end }}
