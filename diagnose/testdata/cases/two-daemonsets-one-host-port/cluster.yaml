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
- apiVersion: apps/v1
  kind: DaemonSet
  metadata:
    creationTimestamp: '2026-12-19T10:00:00Z'
    labels:
      app: blue-exporter
    name: blue-exporter
    namespace: metrics
    uid: 3863a62e-7704-513d-95e0-d57d8aceb39d
  spec:
    selector:
      matchLabels:
        app: blue-exporter
    template:
      metadata:
        labels:
          app: blue-exporter
      spec:
        containers:
        - image: registry.example.com/exporter:2.3.0
          name: exporter
          ports:
          - containerPort: 9100
            hostPort: 9100
            protocol: TCP
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
        hostNetwork: true
        restartPolicy: Always
        schedulerName: default-scheduler
        serviceAccountName: default
    updateStrategy:
      type: RollingUpdate
  status:
    currentNumberScheduled: 2
    desiredNumberScheduled: 2
    numberAvailable: 2
    numberMisscheduled: 0
    numberReady: 2
    updatedNumberScheduled: 2
- apiVersion: apps/v1
  kind: DaemonSet
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: green-exporter
    name: green-exporter
    namespace: metrics
    uid: 958bb2a1-56f2-5b32-88cc-4e47fde6ea03
  spec:
    selector:
      matchLabels:
        app: green-exporter
    template:
      metadata:
        labels:
          app: green-exporter
      spec:
        containers:
        - image: registry.example.com/exporter:2.3.0
          name: exporter
          ports:
          - containerPort: 9100
            hostPort: 9100
            protocol: TCP
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
        hostNetwork: true
        restartPolicy: Always
        schedulerName: default-scheduler
        serviceAccountName: default
    updateStrategy:
      type: RollingUpdate
  status:
    currentNumberScheduled: 2
    desiredNumberScheduled: 2
    numberAvailable: 0
    numberMisscheduled: 0
    numberReady: 0
    updatedNumberScheduled: 2
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-19T10:00:00Z'
    labels:
      app: blue-exporter
    name: blue-exporter-d7m4x
    namespace: metrics
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: blue-exporter
      uid: 3863a62e-7704-513d-95e0-d57d8aceb39d
    uid: e23978ce-a930-5261-93a9-86223091da93
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - worker-1
    containers:
    - image: registry.example.com/exporter:2.3.0
      name: exporter
      ports:
      - containerPort: 9100
        hostPort: 9100
        protocol: TCP
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    hostNetwork: true
    nodeName: worker-1
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    conditions:
    - lastTransitionTime: '2026-12-19T10:00:00Z'
      status: 'True'
      type: Initialized
    - lastTransitionTime: '2026-12-19T10:00:00Z'
      status: 'True'
      type: Ready
    - lastTransitionTime: '2026-12-19T10:00:00Z'
      status: 'True'
      type: ContainersReady
    - lastTransitionTime: '2026-12-19T10:00:00Z'
      status: 'True'
      type: PodScheduled
    containerStatuses:
    - image: registry.example.com/exporter:2.3.0
      name: exporter
      ready: true
      restartCount: 0
      started: true
      state:
        running:
          startedAt: '2026-12-19T10:00:00Z'
    phase: Running
    podIP: 10.244.1.25
    startTime: '2026-12-19T10:00:00Z'
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-19T10:00:00Z'
    labels:
      app: blue-exporter
    name: blue-exporter-w2h8q
    namespace: metrics
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: blue-exporter
      uid: 3863a62e-7704-513d-95e0-d57d8aceb39d
    uid: 172adce0-fc15-5105-9a17-af3cb333fa00
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - worker-2
    containers:
    - image: registry.example.com/exporter:2.3.0
      name: exporter
      ports:
      - containerPort: 9100
        hostPort: 9100
        protocol: TCP
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    hostNetwork: true
    nodeName: worker-2
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    conditions:
    - lastTransitionTime: '2026-12-19T10:00:00Z'
      status: 'True'
      type: Initialized
    - lastTransitionTime: '2026-12-19T10:00:00Z'
      status: 'True'
      type: Ready
    - lastTransitionTime: '2026-12-19T10:00:00Z'
      status: 'True'
      type: ContainersReady
    - lastTransitionTime: '2026-12-19T10:00:00Z'
      status: 'True'
      type: PodScheduled
    containerStatuses:
    - image: registry.example.com/exporter:2.3.0
      name: exporter
      ready: true
      restartCount: 0
      started: true
      state:
        running:
          startedAt: '2026-12-19T10:00:00Z'
    phase: Running
    podIP: 10.244.1.26
    startTime: '2026-12-19T10:00:00Z'
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: green-exporter
    name: green-exporter-r5c9k
    namespace: metrics
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: green-exporter
      uid: 958bb2a1-56f2-5b32-88cc-4e47fde6ea03
    uid: dc29def7-ec64-55ef-8ea7-4edc9123ae78
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - worker-1
    containers:
    - image: registry.example.com/exporter:2.3.0
      name: exporter
      ports:
      - containerPort: 9100
        hostPort: 9100
        protocol: TCP
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    hostNetwork: true
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    conditions:
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      message: '0/2 nodes are available: 1 node(s) didn''t have free ports for the requested pod ports, 1 node(s) didn''t satisfy plugin(s) [NodeAffinity].'
      reason: Unschedulable
      status: 'False'
      type: PodScheduled
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: green-exporter
    name: green-exporter-v6b3z
    namespace: metrics
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: green-exporter
      uid: 958bb2a1-56f2-5b32-88cc-4e47fde6ea03
    uid: 4f46d424-e887-5e68-94f0-00479ef0e8ae
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - worker-2
    containers:
    - image: registry.example.com/exporter:2.3.0
      name: exporter
      ports:
      - containerPort: 9100
        hostPort: 9100
        protocol: TCP
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    hostNetwork: true
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    conditions:
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      message: '0/2 nodes are available: 1 node(s) didn''t have free ports for the requested pod ports, 1 node(s) didn''t satisfy plugin(s) [NodeAffinity].'
      reason: Unschedulable
      status: 'False'
      type: PodScheduled
    phase: Pending
- apiVersion: v1
  count: 12
  firstTimestamp: '2026-12-28T09:40:00Z'
  involvedObject:
    apiVersion: v1
    kind: Pod
    name: green-exporter-r5c9k
    namespace: metrics
    uid: dc29def7-ec64-55ef-8ea7-4edc9123ae78
  kind: Event
  lastTimestamp: '2026-12-28T09:59:30Z'
  message: '0/2 nodes are available: 1 node(s) didn''t have free ports for the requested pod ports, 1 node(s) didn''t satisfy plugin(s) [NodeAffinity].'
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    name: green-exporter-r5c9k.6336d254f0cc5a3a
    namespace: metrics
    uid: ad39a0c3-0ff3-53fc-a096-03183a7036b3
  reason: FailedScheduling
  source:
    component: default-scheduler
  type: Warning
kind: List
