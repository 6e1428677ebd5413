apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2026-12-08T10:00:00Z'
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: worker-1
      kubernetes.io/os: linux
    name: worker-1
    uid: ff94a5ce-d94e-5ced-8007-59897774ada5
  spec: {}
  status:
    allocatable:
      cpu: '4'
      ephemeral-storage: 90Gi
      memory: 16Gi
      pods: '110'
    capacity:
      cpu: '4'
      ephemeral-storage: 90Gi
      memory: 16Gi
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
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2026-12-08T10:00:00Z'
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: worker-2
      kubernetes.io/os: linux
    name: worker-2
    uid: 05686ace-719b-5f67-8716-b5e863b1d13b
  spec: {}
  status:
    allocatable:
      cpu: '4'
      ephemeral-storage: 90Gi
      memory: 16Gi
      pods: '110'
    capacity:
      cpu: '4'
      ephemeral-storage: 90Gi
      memory: 16Gi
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
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2026-12-08T10:00:00Z'
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: win-1
      kubernetes.io/os: windows
    name: win-1
    uid: 11f5763e-b419-5c32-87fb-43f053f41de9
  spec: {}
  status:
    allocatable:
      cpu: '4'
      ephemeral-storage: 90Gi
      memory: 16Gi
      pods: '110'
    capacity:
      cpu: '4'
      ephemeral-storage: 90Gi
      memory: 16Gi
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
      operatingSystem: windows
      osImage: Windows Server 2022 Datacenter
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: '1'
    creationTimestamp: '2026-12-28T09:40:00Z'
    generation: 1
    labels:
      app: gateway
    name: gateway
    namespace: edge
    uid: 7fe34b73-a2e6-5cef-b9ee-8e72ead6b863
  spec:
    progressDeadlineSeconds: 600
    replicas: 2
    selector:
      matchLabels:
        app: gateway
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: gateway
      spec:
        containers:
        - image: registry.example.com/gateway:2.3.0
          name: gateway
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
        restartPolicy: Always
        schedulerName: default-scheduler
        serviceAccountName: default
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      reason: MinimumReplicasUnavailable
      status: 'False'
      type: Available
    - lastTransitionTime: '2026-12-28T09:50:00Z'
      message: ReplicaSet "gateway-58b6d97c4f" has timed out progressing.
      reason: ProgressDeadlineExceeded
      status: 'False'
      type: Progressing
    observedGeneration: 1
    readyReplicas: 1
    replicas: 2
    updatedReplicas: 2
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      deployment.kubernetes.io/revision: '1'
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: gateway
      pod-template-hash: 58b6d97c4f
    name: gateway-58b6d97c4f
    namespace: edge
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: Deployment
      name: gateway
      uid: 7fe34b73-a2e6-5cef-b9ee-8e72ead6b863
    uid: 58ccd7e2-0ebd-5678-bee4-0102391d0e54
  spec:
    replicas: 2
    selector:
      matchLabels:
        app: gateway
        pod-template-hash: 58b6d97c4f
    template:
      metadata:
        labels:
          app: gateway
          pod-template-hash: 58b6d97c4f
      spec:
        containers:
        - image: registry.example.com/gateway:2.3.0
          name: gateway
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
        restartPolicy: Always
        schedulerName: default-scheduler
        serviceAccountName: default
  status:
    availableReplicas: 1
    readyReplicas: 1
    replicas: 2
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: gateway
      pod-template-hash: 58b6d97c4f
    name: gateway-58b6d97c4f-m2v8r
    namespace: edge
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: gateway-58b6d97c4f
      uid: 58ccd7e2-0ebd-5678-bee4-0102391d0e54
    uid: 87dc3498-5032-5a17-9312-ff721af09e70
  spec:
    containers:
    - image: registry.example.com/gateway:2.3.0
      name: gateway
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    nodeName: win-1
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    conditions:
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: Initialized
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      message: 'containers with unready status: [gateway]'
      reason: ContainersNotReady
      status: 'False'
      type: Ready
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      message: 'containers with unready status: [gateway]'
      reason: ContainersNotReady
      status: 'False'
      type: ContainersReady
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: PodScheduled
    containerStatuses:
    - image: registry.example.com/gateway:2.3.0
      name: gateway
      ready: false
      restartCount: 0
      started: false
      state:
        waiting:
          message: Back-off pulling image "registry.example.com/gateway:2.3.0"
          reason: ImagePullBackOff
    phase: Pending
    podIP: 10.244.1.14
    startTime: '2026-12-28T09:40:00Z'
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: gateway
      pod-template-hash: 58b6d97c4f
    name: gateway-58b6d97c4f-c5n7p
    namespace: edge
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: gateway-58b6d97c4f
      uid: 58ccd7e2-0ebd-5678-bee4-0102391d0e54
    uid: 00be6f32-bd72-58c6-bb96-afe0fcbceb02
  spec:
    containers:
    - image: registry.example.com/gateway:2.3.0
      name: gateway
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    nodeName: worker-1
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    conditions:
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: Initialized
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: Ready
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: ContainersReady
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: PodScheduled
    containerStatuses:
    - image: registry.example.com/gateway:2.3.0
      name: gateway
      ready: true
      restartCount: 0
      started: true
      state:
        running:
          startedAt: '2026-12-28T09:40:00Z'
    phase: Running
    podIP: 10.244.1.15
    startTime: '2026-12-28T09:40:00Z'
- apiVersion: v1
  count: 5
  firstTimestamp: '2026-12-28T09:40:00Z'
  involvedObject:
    apiVersion: v1
    fieldPath: spec.containers{gateway}
    kind: Pod
    name: gateway-58b6d97c4f-m2v8r
    namespace: edge
    uid: 87dc3498-5032-5a17-9312-ff721af09e70
  kind: Event
  lastTimestamp: '2026-12-28T09:56:00Z'
  message: 'Failed to pull image "registry.example.com/gateway:2.3.0": rpc error: code = NotFound desc = failed to pull and unpack image "registry.example.com/gateway:2.3.0": no match for platform in manifest: not found'
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    name: gateway-58b6d97c4f-m2v8r.b5466a54ae025f85
    namespace: edge
    uid: 8694ba9f-4020-5364-9960-3f8ba4c0a587
  reason: Failed
  source:
    component: kubelet
  type: Warning
- apiVersion: v1
  count: 5
  firstTimestamp: '2026-12-28T09:40:00Z'
  involvedObject:
    apiVersion: v1
    fieldPath: spec.containers{gateway}
    kind: Pod
    name: gateway-58b6d97c4f-m2v8r
    namespace: edge
    uid: 87dc3498-5032-5a17-9312-ff721af09e70
  kind: Event
  lastTimestamp: '2026-12-28T09:56:00Z'
  message: 'Error: ErrImagePull'
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    name: gateway-58b6d97c4f-m2v8r.a5bc9ee963915800
    namespace: edge
    uid: 2622ab9d-6fb8-51d2-88ff-81d3bd635b74
  reason: Failed
  source:
    component: kubelet
  type: Warning
- apiVersion: v1
  count: 80
  firstTimestamp: '2026-12-28T09:40:00Z'
  involvedObject:
    apiVersion: v1
    fieldPath: spec.containers{gateway}
    kind: Pod
    name: gateway-58b6d97c4f-m2v8r
    namespace: edge
    uid: 87dc3498-5032-5a17-9312-ff721af09e70
  kind: Event
  lastTimestamp: '2026-12-28T09:59:30Z'
  message: Back-off pulling image "registry.example.com/gateway:2.3.0"
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    name: gateway-58b6d97c4f-m2v8r.71ad8bde35365b06
    namespace: edge
    uid: d19720c1-2eeb-5bea-8ec2-c495fa251444
  reason: BackOff
  source:
    component: kubelet
  type: Normal
kind: List
