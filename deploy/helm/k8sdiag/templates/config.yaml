apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "k8sdiag.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "k8sdiag.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "k8sdiag.config" . | nindent 4 }}
