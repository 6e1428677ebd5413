# The file for --audit-webhook-config-file: see docs/audit.md.
apiVersion: v1
kind: Config
clusters:
  - name: k8sdiag
    cluster:
      # An API server cannot usually resolve a Service's name: give the address of
      # the Service k8sdiag-audit. With several clusters, the path is /audit/NAME.
      server: https://10.96.0.200/audit
      certificate-authority: /etc/kubernetes/k8sdiag/ca.crt
users:
  - name: apiserver
    user:
      # The bot's AUDIT_TOKEN. Or use client-certificate and client-key, with audit.clientCAFile.
      tokenFile: /etc/kubernetes/k8sdiag/token
contexts:
  - name: k8sdiag
    context: {cluster: k8sdiag, user: apiserver}
current-context: k8sdiag
