# The chart's defaults, written by: go test -tags e2e ./deploy -update
apiVersion: v1
kind: ServiceAccount
metadata:
  name: k8sdiag
  namespace: "k8sdiag"
  labels:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "k8sdiag:k8sdiag"
  labels:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces, persistentvolumes]
    verbs: [get, list, watch]
  - apiGroups: ["storage.k8s.io"]
    resources: [storageclasses, csinodes]
    verbs: [get, list, watch]
  - apiGroups: ["scheduling.k8s.io"]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  - apiGroups: ["node.k8s.io"]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
  - apiGroups: ["networking.k8s.io"]
    resources: [ingressclasses]
    verbs: [get, list, watch]
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods, events, persistentvolumeclaims, services, resourcequotas, limitranges]
    verbs: [get, list, watch]
  - apiGroups: ["apps"]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: ["batch"]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: ["policy"]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: ["networking.k8s.io"]
    resources: [ingresses]
    verbs: [get, list, watch]
  - apiGroups: ["autoscaling"]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: ["resource.k8s.io"]
    resources: [resourceclaims]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "k8sdiag:k8sdiag"
  labels:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "k8sdiag:k8sdiag"
subjects:
  - kind: ServiceAccount
    name: k8sdiag
    namespace: "k8sdiag"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "k8sdiag:k8sdiag:leases"
  namespace: "kube-node-lease"
  labels:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
rules:
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "k8sdiag:k8sdiag:leases"
  namespace: "kube-node-lease"
  labels:
    app.kubernetes.io/name: k8sdiag
    app.kubernetes.io/instance: "k8sdiag"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "k8sdiag:k8sdiag:leases"
subjects:
  - kind: ServiceAccount
    name: k8sdiag
    namespace: "k8sdiag"
