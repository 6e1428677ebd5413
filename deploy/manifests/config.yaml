# The chart's defaults, written by: go test -tags e2e ./deploy -update
apiVersion: v1
kind: ConfigMap
metadata:
  name: k8sdiag
  namespace: "k8sdiag"
  labels:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
data:
  config.yaml: |
    listen: :8080
    slack:
      channel: '#k8s-alerts'
