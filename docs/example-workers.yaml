# Two nodes and one app for the examples of can-drain and can-run, cut down to the fields that matter.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata: {name: worker-1, labels: {topology.kubernetes.io/zone: a}}
  status: &node
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    conditions: [{type: Ready, status: "True", lastHeartbeatTime: "2026-03-02T12:05:00Z"}]
- apiVersion: v1
  kind: Node
  metadata: {name: worker-2, labels: {topology.kubernetes.io/zone: b}}
  status: *node
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop}
  spec:
    replicas: 2
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: &spec
        containers: [{name: app, image: "web:1", resources: {requests: {cpu: 1500m}}}]
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-6d5f7c9b8-k2x4p
    <<: &replica
      namespace: shop
      labels: {app: web, pod-template-hash: 6d5f7c9b8}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6d5f7c9b8, uid: r1, controller: true}]
  spec: {<<: *spec, nodeName: worker-1}
  status: &ready
    phase: Running
    conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-02T09:00:05Z"}]
- apiVersion: v1
  kind: Pod
  metadata: {<<: *replica, name: web-6d5f7c9b8-q7m2z}
  spec: {<<: *spec, nodeName: worker-2}
  status: *ready
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web, namespace: shop}
  spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
  status: {currentHealthy: 2, desiredHealthy: 1, expectedPods: 2, disruptionsAllowed: 1}
- apiVersion: v1
  kind: Pod
  metadata: {name: notebook, namespace: data}
  spec:
    nodeName: worker-1
    containers: [{name: app, image: notebook}]
    volumes: [{name: work, emptyDir: {}}]
  status: *ready
