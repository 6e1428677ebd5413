apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2026-12-08T10:00:00Z'
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: metal-1
      kubernetes.io/os: linux
    name: metal-1
    uid: 8102277b-2eab-5873-b94d-61e5b40d8b03
  spec: {}
  status:
    allocatable:
      cpu: '32'
      ephemeral-storage: 90Gi
      memory: 128Gi
      pods: '110'
    capacity:
      cpu: '32'
      ephemeral-storage: 90Gi
      memory: 128Gi
      pods: '110'
    conditions:
    - lastHeartbeatTime: '2026-12-28T10:00:00Z'
      lastTransitionTime: '2026-12-08T10:00:00Z'
      status: 'False'
      type: MemoryPressure
    - lastHeartbeatTime: '2026-12-28T10:00:00Z'
      lastTransitionTime: '2026-12-08T10:00:00Z'
      status: 'False'
      type: DiskPressure
    - lastHeartbeatTime: '2026-12-28T10:00:00Z'
      lastTransitionTime: '2026-12-08T10:00:00Z'
      status: 'False'
      type: PIDPressure
    - lastHeartbeatTime: '2026-12-28T10:00:00Z'
      lastTransitionTime: '2026-12-08T10:00:00Z'
      message: kubelet is posting ready status
      reason: KubeletReady
      status: 'True'
      type: Ready
    nodeInfo:
      architecture: amd64
      containerRuntimeVersion: containerd://2.1.4
      kubeletVersion: v1.34.3
      operatingSystem: linux
      osImage: Ubuntu 24.04.3 LTS
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: '1'
    creationTimestamp: '2026-12-28T09:57:00Z'
    generation: 1
    labels:
      app: encoder
    name: encoder
    namespace: media
    uid: 55d1d15b-15e6-5b0a-8a6a-ada0f78fb999
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    selector:
      matchLabels:
        app: encoder
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: encoder
      spec:
        containers:
        - image: registry.example.com/encoder:2.3.0
          name: encoder
          resources:
            limits:
              cpu: '20'
              memory: 8Gi
            requests:
              cpu: '20'
              memory: 8Gi
        restartPolicy: Always
        schedulerName: default-scheduler
        serviceAccountName: default
  status:
    availableReplicas: 0
    conditions:
    - lastTransitionTime: '2026-12-28T09:57:00Z'
      reason: MinimumReplicasUnavailable
      status: 'False'
      type: Available
    - lastTransitionTime: '2026-12-28T09:57:00Z'
      reason: ReplicaSetUpdated
      status: 'True'
      type: Progressing
    observedGeneration: 1
    readyReplicas: 0
    replicas: 1
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      deployment.kubernetes.io/revision: '1'
    creationTimestamp: '2026-12-28T09:57:00Z'
    labels:
      app: encoder
      pod-template-hash: 5b8d7f6c9d
    name: encoder-5b8d7f6c9d
    namespace: media
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: Deployment
      name: encoder
      uid: 55d1d15b-15e6-5b0a-8a6a-ada0f78fb999
    uid: e6378891-7d32-5697-9883-a6fa584edc86
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: encoder
        pod-template-hash: 5b8d7f6c9d
    template:
      metadata:
        labels:
          app: encoder
          pod-template-hash: 5b8d7f6c9d
      spec:
        containers:
        - image: registry.example.com/encoder:2.3.0
          name: encoder
          resources:
            limits:
              cpu: '20'
              memory: 8Gi
            requests:
              cpu: '20'
              memory: 8Gi
        restartPolicy: Always
        schedulerName: default-scheduler
        serviceAccountName: default
  status:
    availableReplicas: 0
    readyReplicas: 0
    replicas: 1
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:59:24Z'
    labels:
      app: encoder
      pod-template-hash: 5b8d7f6c9d
    name: encoder-5b8d7f6c9d-b2c4d
    namespace: media
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: encoder-5b8d7f6c9d
      uid: e6378891-7d32-5697-9883-a6fa584edc86
    uid: 16aba2ac-5095-5696-946a-76c71e908ab3
  spec:
    containers:
    - image: registry.example.com/encoder:2.3.0
      name: encoder
      resources:
        limits:
          cpu: '20'
          memory: 8Gi
        requests:
          cpu: '20'
          memory: 8Gi
    nodeName: metal-1
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    message: 'Pod was rejected: Resources cannot be allocated with Topology locality'
    phase: Failed
    reason: TopologyAffinityError
    startTime: '2026-12-28T09:59:24Z'
- apiVersion: v1
  count: 1
  firstTimestamp: '2026-12-28T09:59:24Z'
  involvedObject:
    apiVersion: v1
    kind: Pod
    name: encoder-5b8d7f6c9d-b2c4d
    namespace: media
    uid: 16aba2ac-5095-5696-946a-76c71e908ab3
  kind: Event
  lastTimestamp: '2026-12-28T09:59:24Z'
  message: Resources cannot be allocated with Topology locality
  metadata:
    creationTimestamp: '2026-12-28T09:59:24Z'
    name: encoder-5b8d7f6c9d-b2c4d.aed4e7e3e1875bb7
    namespace: media
    uid: 2ddbeae4-011f-52e8-8038-6c91573c7633
  reason: TopologyAffinityError
  source:
    component: kubelet
  type: Warning
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:59:30Z'
    labels:
      app: encoder
      pod-template-hash: 5b8d7f6c9d
    name: encoder-5b8d7f6c9d-f5g6h
    namespace: media
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: encoder-5b8d7f6c9d
      uid: e6378891-7d32-5697-9883-a6fa584edc86
    uid: a846eeea-3ef5-5145-a4b0-375a08f85925
  spec:
    containers:
    - image: registry.example.com/encoder:2.3.0
      name: encoder
      resources:
        limits:
          cpu: '20'
          memory: 8Gi
        requests:
          cpu: '20'
          memory: 8Gi
    nodeName: metal-1
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    message: 'Pod was rejected: Resources cannot be allocated with Topology locality'
    phase: Failed
    reason: TopologyAffinityError
    startTime: '2026-12-28T09:59:30Z'
- apiVersion: v1
  count: 1
  firstTimestamp: '2026-12-28T09:59:30Z'
  involvedObject:
    apiVersion: v1
    kind: Pod
    name: encoder-5b8d7f6c9d-f5g6h
    namespace: media
    uid: a846eeea-3ef5-5145-a4b0-375a08f85925
  kind: Event
  lastTimestamp: '2026-12-28T09:59:30Z'
  message: Resources cannot be allocated with Topology locality
  metadata:
    creationTimestamp: '2026-12-28T09:59:30Z'
    name: encoder-5b8d7f6c9d-f5g6h.aed4e7e3e1875bb7
    namespace: media
    uid: b0fe7b16-a375-5955-a77f-01a20997f6c6
  reason: TopologyAffinityError
  source:
    component: kubelet
  type: Warning
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:59:36Z'
    labels:
      app: encoder
      pod-template-hash: 5b8d7f6c9d
    name: encoder-5b8d7f6c9d-j7k8l
    namespace: media
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: encoder-5b8d7f6c9d
      uid: e6378891-7d32-5697-9883-a6fa584edc86
    uid: ce3ae568-dcbe-5b1d-a134-4f5958f9d3bf
  spec:
    containers:
    - image: registry.example.com/encoder:2.3.0
      name: encoder
      resources:
        limits:
          cpu: '20'
          memory: 8Gi
        requests:
          cpu: '20'
          memory: 8Gi
    nodeName: metal-1
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    message: 'Pod was rejected: Resources cannot be allocated with Topology locality'
    phase: Failed
    reason: TopologyAffinityError
    startTime: '2026-12-28T09:59:36Z'
- apiVersion: v1
  count: 1
  firstTimestamp: '2026-12-28T09:59:36Z'
  involvedObject:
    apiVersion: v1
    kind: Pod
    name: encoder-5b8d7f6c9d-j7k8l
    namespace: media
    uid: ce3ae568-dcbe-5b1d-a134-4f5958f9d3bf
  kind: Event
  lastTimestamp: '2026-12-28T09:59:36Z'
  message: Resources cannot be allocated with Topology locality
  metadata:
    creationTimestamp: '2026-12-28T09:59:36Z'
    name: encoder-5b8d7f6c9d-j7k8l.aed4e7e3e1875bb7
    namespace: media
    uid: 0f705d53-49ed-52b1-9711-d451ff1f3579
  reason: TopologyAffinityError
  source:
    component: kubelet
  type: Warning
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:59:42Z'
    labels:
      app: encoder
      pod-template-hash: 5b8d7f6c9d
    name: encoder-5b8d7f6c9d-m9n2p
    namespace: media
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: encoder-5b8d7f6c9d
      uid: e6378891-7d32-5697-9883-a6fa584edc86
    uid: 4366f5e7-c1a9-5e75-8292-070fdfe27ff3
  spec:
    containers:
    - image: registry.example.com/encoder:2.3.0
      name: encoder
      resources:
        limits:
          cpu: '20'
          memory: 8Gi
        requests:
          cpu: '20'
          memory: 8Gi
    nodeName: metal-1
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    message: 'Pod was rejected: Resources cannot be allocated with Topology locality'
    phase: Failed
    reason: TopologyAffinityError
    startTime: '2026-12-28T09:59:42Z'
- apiVersion: v1
  count: 1
  firstTimestamp: '2026-12-28T09:59:42Z'
  involvedObject:
    apiVersion: v1
    kind: Pod
    name: encoder-5b8d7f6c9d-m9n2p
    namespace: media
    uid: 4366f5e7-c1a9-5e75-8292-070fdfe27ff3
  kind: Event
  lastTimestamp: '2026-12-28T09:59:42Z'
  message: Resources cannot be allocated with Topology locality
  metadata:
    creationTimestamp: '2026-12-28T09:59:42Z'
    name: encoder-5b8d7f6c9d-m9n2p.aed4e7e3e1875bb7
    namespace: media
    uid: 3fbe3bef-de6c-5e12-98b8-d67bfbceefab
  reason: TopologyAffinityError
  source:
    component: kubelet
  type: Warning
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:59:48Z'
    labels:
      app: encoder
      pod-template-hash: 5b8d7f6c9d
    name: encoder-5b8d7f6c9d-q4r5s
    namespace: media
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: encoder-5b8d7f6c9d
      uid: e6378891-7d32-5697-9883-a6fa584edc86
    uid: cc630518-34e9-5dd0-8ba9-331d2bb66479
  spec:
    containers:
    - image: registry.example.com/encoder:2.3.0
      name: encoder
      resources:
        limits:
          cpu: '20'
          memory: 8Gi
        requests:
          cpu: '20'
          memory: 8Gi
    nodeName: metal-1
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    message: 'Pod was rejected: Resources cannot be allocated with Topology locality'
    phase: Failed
    reason: TopologyAffinityError
    startTime: '2026-12-28T09:59:48Z'
- apiVersion: v1
  count: 1
  firstTimestamp: '2026-12-28T09:59:48Z'
  involvedObject:
    apiVersion: v1
    kind: Pod
    name: encoder-5b8d7f6c9d-q4r5s
    namespace: media
    uid: cc630518-34e9-5dd0-8ba9-331d2bb66479
  kind: Event
  lastTimestamp: '2026-12-28T09:59:48Z'
  message: Resources cannot be allocated with Topology locality
  metadata:
    creationTimestamp: '2026-12-28T09:59:48Z'
    name: encoder-5b8d7f6c9d-q4r5s.aed4e7e3e1875bb7
    namespace: media
    uid: 0df2b871-b77a-5c7b-9364-71533ce59679
  reason: TopologyAffinityError
  source:
    component: kubelet
  type: Warning
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:59:54Z'
    labels:
      app: encoder
      pod-template-hash: 5b8d7f6c9d
    name: encoder-5b8d7f6c9d-t6v7w
    namespace: media
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: encoder-5b8d7f6c9d
      uid: e6378891-7d32-5697-9883-a6fa584edc86
    uid: bf315b66-5c12-5439-bdc1-6009f08ab389
  spec:
    containers:
    - image: registry.example.com/encoder:2.3.0
      name: encoder
      resources:
        limits:
          cpu: '20'
          memory: 8Gi
        requests:
          cpu: '20'
          memory: 8Gi
    nodeName: metal-1
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    message: 'Pod was rejected: Resources cannot be allocated with Topology locality'
    phase: Failed
    reason: TopologyAffinityError
    startTime: '2026-12-28T09:59:54Z'
- apiVersion: v1
  count: 1
  firstTimestamp: '2026-12-28T09:59:54Z'
  involvedObject:
    apiVersion: v1
    kind: Pod
    name: encoder-5b8d7f6c9d-t6v7w
    namespace: media
    uid: bf315b66-5c12-5439-bdc1-6009f08ab389
  kind: Event
  lastTimestamp: '2026-12-28T09:59:54Z'
  message: Resources cannot be allocated with Topology locality
  metadata:
    creationTimestamp: '2026-12-28T09:59:54Z'
    name: encoder-5b8d7f6c9d-t6v7w.aed4e7e3e1875bb7
    namespace: media
    uid: 05d8bd24-4135-5127-8de3-90f640d8ec61
  reason: TopologyAffinityError
  source:
    component: kubelet
  type: Warning
kind: List
