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
  kind: Service
  metadata:
    creationTimestamp: '2026-12-19T10:00:00Z'
    name: pantry
    namespace: home
    uid: 2044bd34-cc48-5934-8ab5-7abc214e7468
  spec:
    clusterIP: 10.96.41.7
    clusterIPs:
    - 10.96.41.7
    ports:
    - port: 8000
      protocol: TCP
      targetPort: 8000
    selector:
      app: pantry
    type: ClusterIP
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: '1'
    creationTimestamp: '2026-12-19T10:00:00Z'
    generation: 1
    labels:
      app: pantry
    name: pantry
    namespace: home
    uid: 93590553-3c64-5d11-9a21-5e838936aa2c
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    selector:
      matchLabels:
        app: pantry
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: pantry
      spec:
        containers:
        - image: registry.example.com/pantry:2.3.0
          name: pantry
          ports:
          - containerPort: 8000
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
        enableServiceLinks: true
        restartPolicy: Always
        schedulerName: default-scheduler
        serviceAccountName: default
  status:
    availableReplicas: 0
    conditions:
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      reason: MinimumReplicasUnavailable
      status: 'False'
      type: Available
    - lastTransitionTime: '2026-12-19T10:00:00Z'
      reason: NewReplicaSetAvailable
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
    creationTimestamp: '2026-12-19T10:00:00Z'
    labels:
      app: pantry
      pod-template-hash: 69c5d8f7b4
    name: pantry-69c5d8f7b4
    namespace: home
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: Deployment
      name: pantry
      uid: 93590553-3c64-5d11-9a21-5e838936aa2c
    uid: 6be04fc2-0fff-5d93-9768-f5e8d98e4d14
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: pantry
        pod-template-hash: 69c5d8f7b4
    template:
      metadata:
        labels:
          app: pantry
          pod-template-hash: 69c5d8f7b4
      spec:
        containers:
        - image: registry.example.com/pantry:2.3.0
          name: pantry
          ports:
          - containerPort: 8000
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
        enableServiceLinks: true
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
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: pantry
      pod-template-hash: 69c5d8f7b4
    name: pantry-69c5d8f7b4-g2w7n
    namespace: home
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: pantry-69c5d8f7b4
      uid: 6be04fc2-0fff-5d93-9768-f5e8d98e4d14
    uid: bf0de3f7-642d-5a71-aee6-1e7d01cd09bb
  spec:
    containers:
    - image: registry.example.com/pantry:2.3.0
      name: pantry
      ports:
      - containerPort: 8000
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    enableServiceLinks: true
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
      message: 'containers with unready status: [pantry]'
      reason: ContainersNotReady
      status: 'False'
      type: Ready
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      message: 'containers with unready status: [pantry]'
      reason: ContainersNotReady
      status: 'False'
      type: ContainersReady
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: PodScheduled
    containerStatuses:
    - image: registry.example.com/pantry:2.3.0
      lastState:
        terminated:
          exitCode: 2
          finishedAt: '2026-12-28T09:58:00Z'
          reason: Error
          startedAt: '2026-12-28T09:57:58Z'
      name: pantry
      ready: false
      restartCount: 8
      started: false
      state:
        waiting:
          message: back-off 5m0s restarting failed container=pantry
          reason: CrashLoopBackOff
    phase: Running
    podIP: 10.244.1.28
    startTime: '2026-12-28T09:40:00Z'
- apiVersion: v1
  count: 12
  firstTimestamp: '2026-12-28T09:40:00Z'
  involvedObject:
    apiVersion: v1
    fieldPath: spec.containers{pantry}
    kind: Pod
    name: pantry-69c5d8f7b4-g2w7n
    namespace: home
    uid: bf0de3f7-642d-5a71-aee6-1e7d01cd09bb
  kind: Event
  lastTimestamp: '2026-12-28T09:59:30Z'
  message: Back-off restarting failed container pantry in pod pantry-69c5d8f7b4-g2w7n
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    name: pantry-69c5d8f7b4-g2w7n.9de46bbdfc6b5501
    namespace: home
    uid: 59f32210-5b49-562e-a55a-84bedcde9163
  reason: BackOff
  source:
    component: kubelet
  type: Warning
kind: List
==== START logs for container pantry of pod home/pantry-69c5d8f7b4-g2w7n ====
Starting the server
Error: Invalid value for '--port': 'tcp://10.96.41.7:8000' is not a valid integer.
==== END logs for container pantry of pod home/pantry-69c5d8f7b4-g2w7n ====
