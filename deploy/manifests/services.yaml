# The chart's defaults, written by: go test -tags e2e ./deploy -update
apiVersion: v1
kind: Service
metadata:
  name: k8sdiag
  namespace: "k8sdiag"
  labels:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
    app.kubernetes.io/component: bot
spec:
  selector:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
    app.kubernetes.io/component: bot
  ports:
    - name: http
      port: 8080
      targetPort: http
      protocol: TCP
