# A small dump for the manual's examples, cut down to the fields that matter.
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata: {name: cpu-1, labels: {pool: general}}
  status:
    allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
    conditions: [{type: Ready, status: "True", lastHeartbeatTime: "2026-03-02T12:05:00Z"}]
- apiVersion: v1
  kind: Node
  metadata: {name: gpu-1, labels: {pool: gpu}}
  spec:
    taints: [{key: nvidia.com/gpu, value: "true", effect: NoSchedule}]
  status:
    allocatable: {cpu: "8", memory: 32Gi, pods: "110", nvidia.com/gpu: "4"}
    conditions: [{type: Ready, status: "True", lastHeartbeatTime: "2026-03-02T12:05:00Z"}]
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: gpu-app, namespace: ml, uid: d1, annotations: {deployment.kubernetes.io/revision: "1"}}
  spec:
    replicas: 1
    selector: {matchLabels: {app: gpu-app}}
    template: &template
      metadata: {labels: {app: gpu-app}}
      spec: &spec
        nodeSelector: {pool: gpus}
        containers:
        - {name: main, image: trainer, resources: {requests: {nvidia.com/gpu: "1"}, limits: {nvidia.com/gpu: "1"}}}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: gpu-app-7d9f4b5c6
    namespace: ml
    uid: r1
    annotations: {deployment.kubernetes.io/revision: "1"}
    ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: gpu-app, uid: d1, controller: true}]
  spec:
    replicas: 1
    selector: {matchLabels: {app: gpu-app}}
    template: *template
- apiVersion: v1
  kind: Pod
  metadata:
    name: gpu-app-7d9f4b5c6-x2abc
    namespace: ml
    labels: {app: gpu-app}
    creationTimestamp: "2026-03-02T12:00:00Z"
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: gpu-app-7d9f4b5c6, uid: r1, controller: true}]
  spec: *spec
  status:
    phase: Pending
    conditions:
    - type: PodScheduled
      status: "False"
      reason: Unschedulable
      message: "0/2 nodes are available: 1 node(s) didn't match Pod's node affinity/selector, 1 node(s) had untolerated taint(s)."
kind: List
