{{- $name := include "k8sdiag.name" . -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "k8sdiag.botLabels" . | nindent 4 }}
spec:
  selector:
    {{- include "k8sdiag.botLabels" . | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
      protocol: TCP
{{- if .Values.audit.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-audit
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "k8sdiag.labels" . | nindent 4 }}
spec:
  type: {{ .Values.audit.service.type }}
  {{- with .Values.audit.service.clusterIP }}
  clusterIP: {{ . | quote }}
  {{- end }}
  selector:
    {{- include "k8sdiag.botLabels" . | nindent 4 }}
  ports:
    - name: audit
      port: {{ int .Values.audit.service.port }}
      targetPort: audit
      protocol: TCP
{{- end }}
{{- if .Values.ingress.enabled }}
{{- $host := .Values.ingress.host | required "ingress.host: name the host that Slack will call" }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "k8sdiag.labels" . | nindent 4 }}
  {{- with .Values.ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - hosts: [{{ $host | quote }}]
      secretName: {{ . | quote }}
  {{- end }}
  rules:
    - host: {{ $host | quote }}
      http:
        paths:
          - path: /slack
            pathType: Exact
            backend:
              service:
                name: {{ $name }}
                port: {name: http}
{{- end }}
