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
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    creationTimestamp: '2026-12-08T10:00:00Z'
    name: block
    uid: 5a058777-31d1-5a50-bc0e-23d980ccfada
  provisioner: block.csi.example.com
  volumeBindingMode: WaitForFirstConsumer
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    name: data-indexer-0
    namespace: search
    uid: 9dba8209-08e3-554a-9e63-a3a6d67ede65
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 10Gi
    storageClassName: block
    volumeName: pvc-e750922e-9a5a-530b-bfe3-366ff7066df5
  status:
    accessModes:
    - ReadWriteOnce
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    name: pvc-e750922e-9a5a-530b-bfe3-366ff7066df5
    uid: ee2fe668-def3-5e98-87e5-21f7f3ed01a3
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 10Gi
    claimRef:
      name: data-indexer-0
      namespace: search
    csi:
      driver: block.csi.example.com
      fsType: ext4
      volumeHandle: vol-17
    storageClassName: block
  status:
    phase: Bound
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: indexer
    name: indexer
    namespace: search
    uid: 6ef59af5-bf2b-5adb-bdd5-d4274b554ba6
  spec:
    podManagementPolicy: OrderedReady
    replicas: 1
    selector:
      matchLabels:
        app: indexer
    serviceName: indexer
    template:
      metadata:
        labels:
          app: indexer
      spec:
        containers:
        - image: registry.example.com/indexer:2.3.0
          name: indexer
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          volumeMounts:
          - mountPath: /var/lib/indexer
            name: data
        restartPolicy: Always
        schedulerName: default-scheduler
        serviceAccountName: default
    updateStrategy:
      type: RollingUpdate
    volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes:
        - ReadWriteOnce
        resources:
          requests:
            storage: 10Gi
  status:
    availableReplicas: 0
    currentReplicas: 1
    currentRevision: indexer-6c9f
    replicas: 1
    updateRevision: indexer-6c9f
    updatedReplicas: 1
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: indexer
      controller-revision-hash: indexer-6c9f
    name: indexer-0
    namespace: search
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: StatefulSet
      name: indexer
      uid: 6ef59af5-bf2b-5adb-bdd5-d4274b554ba6
    uid: 0e4aac24-7a21-525c-bdb6-fa831e789e62
  spec:
    containers:
    - image: registry.example.com/indexer:2.3.0
      name: indexer
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
      volumeMounts:
      - mountPath: /var/lib/indexer
        name: data
    nodeName: worker-1
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: data-indexer-0
  status:
    conditions:
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: Initialized
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      message: 'containers with unready status: [indexer]'
      reason: ContainersNotReady
      status: 'False'
      type: Ready
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      message: 'containers with unready status: [indexer]'
      reason: ContainersNotReady
      status: 'False'
      type: ContainersReady
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: PodScheduled
    containerStatuses:
    - image: registry.example.com/indexer:2.3.0
      lastState:
        terminated:
          exitCode: 255
          finishedAt: '2026-12-28T09:58:00Z'
          reason: Error
          startedAt: '2026-12-28T09:57:58Z'
      name: indexer
      ready: false
      restartCount: 8
      started: false
      state:
        waiting:
          message: back-off 5m0s restarting failed container=indexer
          reason: CrashLoopBackOff
    phase: Running
    podIP: 10.244.1.27
    startTime: '2026-12-28T09:40:00Z'
- apiVersion: v1
  count: 12
  firstTimestamp: '2026-12-28T09:40:00Z'
  involvedObject:
    apiVersion: v1
    fieldPath: spec.containers{indexer}
    kind: Pod
    name: indexer-0
    namespace: search
    uid: 0e4aac24-7a21-525c-bdb6-fa831e789e62
  kind: Event
  lastTimestamp: '2026-12-28T09:59:30Z'
  message: Back-off restarting failed container indexer in pod indexer-0
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    name: indexer-0.0561ecdbfe785064
    namespace: search
    uid: aaa931f0-8fa5-5ef3-8b30-480bcdc67c84
  reason: BackOff
  source:
    component: kubelet
  type: Warning
kind: List
==== START logs for container indexer of pod search/indexer-0 ====
I1228 09:57:59.101220       1 main.go:31] starting
F1228 09:57:59.101871       1 main.go:48] cannot prepare the cache: mkdir /var/lib/indexer/shards: permission denied
==== END logs for container indexer of pod search/indexer-0 ====
