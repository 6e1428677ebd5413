{{/* The files that the values under alertmanager ask for, each with the variable or the key of alertmanager.tls that names it.
An upgrade with --reuse-values from an older chart lacks those values. */}}
{{- define "k8sdiag.alertmanagerFiles" -}}
{{- $secrets := .Values.alertmanager | default dict }}
{{- if and $secrets.bearerTokenSecret $secrets.basicAuthSecret }}
{{- fail "alertmanager: set bearerTokenSecret or basicAuthSecret, and not both." }}
{{- end }}
{{- with $secrets.bearerTokenSecret }}
- {secret: {{ quote . }}, key: token, path: bearer-token, env: ALERTMANAGER_BEARER_TOKEN_FILE}
{{- end }}
{{- with $secrets.basicAuthSecret }}
- {secret: {{ quote . }}, key: username, path: username, env: ALERTMANAGER_USERNAME_FILE}
- {secret: {{ quote . }}, key: password, path: password, env: ALERTMANAGER_PASSWORD_FILE}
{{- end }}
{{- with $secrets.caSecret }}
- {secret: {{ quote . }}, key: ca.crt, path: ca.crt, tls: caFile}
{{- end }}
{{- with $secrets.clientCertSecret }}
- {secret: {{ quote . }}, key: tls.crt, path: tls.crt, tls: certFile}
- {secret: {{ quote . }}, key: tls.key, path: tls.key, tls: keyFile}
{{- end }}
{{- with $secrets.webhookTokenSecret }}
- {secret: {{ quote . }}, key: token, path: webhook-token, env: ALERTMANAGER_TOKEN_FILE}
{{- end }}
{{- end }}
