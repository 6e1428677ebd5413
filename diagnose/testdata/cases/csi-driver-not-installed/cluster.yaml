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
  kind: CSINode
  metadata:
    creationTimestamp: '2026-12-08T10:00:00Z'
    name: worker-1
    uid: a40653d2-85b5-588e-93d6-7d52c4af4727
  spec:
    drivers: null
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata:
    creationTimestamp: '2026-12-08T10:00:00Z'
    name: worker-2
    uid: 942a0554-20a5-5e87-bbce-95a1928da05f
  spec:
    drivers: null
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    creationTimestamp: '2026-12-08T10:00:00Z'
    name: general
    uid: 1a685156-6de3-53e7-8da9-a0dac97ebf01
  provisioner: kubernetes.io/aws-ebs
  volumeBindingMode: WaitForFirstConsumer
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    creationTimestamp: '2026-12-28T09:25:00Z'
    labels:
      app: queue
    name: queue
    namespace: jobs
    uid: 30c86771-2a99-5ff1-81a7-9fb6f7ffa5b4
  spec:
    podManagementPolicy: OrderedReady
    replicas: 1
    selector:
      matchLabels:
        app: queue
    serviceName: queue
    template:
      metadata:
        labels:
          app: queue
      spec:
        containers:
        - image: registry.example.com/queue:2.3.0
          name: queue
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          volumeMounts:
          - mountPath: /data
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
    currentRevision: queue-6c9f
    replicas: 1
    updateRevision: queue-6c9f
    updatedReplicas: 1
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:25:00Z'
    labels:
      app: queue
      controller-revision-hash: queue-6c9f
    name: queue-0
    namespace: jobs
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: StatefulSet
      name: queue
      uid: 30c86771-2a99-5ff1-81a7-9fb6f7ffa5b4
    uid: 4474b0b5-65bc-57ba-9624-e46911b6219a
  spec:
    containers:
    - image: registry.example.com/queue:2.3.0
      name: queue
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
      volumeMounts:
      - mountPath: /data
        name: data
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: data-queue-0
  status:
    conditions:
    - lastTransitionTime: '2026-12-28T09:25:00Z'
      message: 'running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded'
      reason: SchedulerError
      status: 'False'
      type: PodScheduled
    phase: Pending
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      volume.beta.kubernetes.io/storage-provisioner: ebs.csi.aws.com
      volume.kubernetes.io/selected-node: worker-1
      volume.kubernetes.io/storage-provisioner: ebs.csi.aws.com
    creationTimestamp: '2026-12-28T09:25:00Z'
    name: data-queue-0
    namespace: jobs
    uid: 1c5fe398-21c4-5109-8973-e5e7035a7378
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 10Gi
    storageClassName: general
  status:
    phase: Pending
- apiVersion: v1
  count: 140
  firstTimestamp: '2026-12-28T09:25:00Z'
  involvedObject:
    apiVersion: v1
    kind: PersistentVolumeClaim
    name: data-queue-0
    namespace: jobs
    uid: 1c5fe398-21c4-5109-8973-e5e7035a7378
  kind: Event
  lastTimestamp: '2026-12-28T10:00:00Z'
  message: waiting for a volume to be created, either by external provisioner "ebs.csi.aws.com" or manually created by system administrator
  metadata:
    creationTimestamp: '2026-12-28T09:25:00Z'
    name: data-queue-0.cc2df163779e5abe
    namespace: jobs
    uid: 8ca896c7-a95b-51d4-bae1-9f2fec7fd937
  reason: ExternalProvisioning
  source:
    component: persistentvolume-controller
  type: Normal
- apiVersion: v1
  count: 3
  firstTimestamp: '2026-12-28T09:35:00Z'
  involvedObject:
    apiVersion: v1
    kind: Pod
    name: queue-0
    namespace: jobs
    uid: 4474b0b5-65bc-57ba-9624-e46911b6219a
  kind: Event
  lastTimestamp: '2026-12-28T09:55:00Z'
  message: 'running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded'
  metadata:
    creationTimestamp: '2026-12-28T09:35:00Z'
    name: queue-0.1f123fc2efa35cce
    namespace: jobs
    uid: 725ed2ff-822e-5db4-a11b-efffbe5412a1
  reason: FailedScheduling
  source:
    component: default-scheduler
  type: Warning
kind: List
