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
    creationTimestamp: '2026-12-19T10:00:00Z'
    name: wiki-data
    namespace: docs
    uid: efa45b75-fbe1-5e98-95fb-c8e86fba7b1a
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 10Gi
    storageClassName: block
    volumeName: pvc-3d8aafc5-c9ce-539e-b961-c9a951c711b9
  status:
    accessModes:
    - ReadWriteOnce
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: '2026-12-19T10:00:00Z'
    name: pvc-3d8aafc5-c9ce-539e-b961-c9a951c711b9
    uid: 1f69ea48-8189-5e50-bf87-c5438acc7cc5
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 10Gi
    claimRef:
      name: wiki-data
      namespace: docs
    csi:
      driver: block.csi.example.com
      fsType: ext4
      volumeHandle: vol-17
    storageClassName: block
  status:
    phase: Bound
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: '2'
    creationTimestamp: '2026-12-19T10:00:00Z'
    generation: 2
    labels:
      app: wiki
    name: wiki
    namespace: docs
    uid: 9f7ce529-97e1-587d-8215-75d67831ca89
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    selector:
      matchLabels:
        app: wiki
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: wiki
      spec:
        containers:
        - image: registry.example.com/wiki:2.4.0
          name: wiki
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
            claimName: wiki-data
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: '2026-12-19T10:00:00Z'
      reason: MinimumReplicasAvailable
      status: 'True'
      type: Available
    - lastTransitionTime: '2026-12-28T09:50:00Z'
      message: ReplicaSet "wiki-7c6d9b5f48" has timed out progressing.
      reason: ProgressDeadlineExceeded
      status: 'False'
      type: Progressing
    observedGeneration: 2
    readyReplicas: 1
    replicas: 2
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      deployment.kubernetes.io/revision: '1'
    creationTimestamp: '2026-12-19T10:00:00Z'
    labels:
      app: wiki
      pod-template-hash: 64f8b7d5c6
    name: wiki-64f8b7d5c6
    namespace: docs
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: Deployment
      name: wiki
      uid: 9f7ce529-97e1-587d-8215-75d67831ca89
    uid: c69740c4-ced0-56ca-a2c3-7c795e5e9699
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: wiki
        pod-template-hash: 64f8b7d5c6
    template:
      metadata:
        labels:
          app: wiki
          pod-template-hash: 64f8b7d5c6
      spec:
        containers:
        - image: registry.example.com/wiki:2.3.0
          name: wiki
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
            claimName: wiki-data
  status:
    availableReplicas: 1
    readyReplicas: 1
    replicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      deployment.kubernetes.io/revision: '2'
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: wiki
      pod-template-hash: 7c6d9b5f48
    name: wiki-7c6d9b5f48
    namespace: docs
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: Deployment
      name: wiki
      uid: 9f7ce529-97e1-587d-8215-75d67831ca89
    uid: d7729a75-0a93-5946-94cf-70db3f0a78e2
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: wiki
        pod-template-hash: 7c6d9b5f48
    template:
      metadata:
        labels:
          app: wiki
          pod-template-hash: 7c6d9b5f48
      spec:
        containers:
        - image: registry.example.com/wiki:2.4.0
          name: wiki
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
            claimName: wiki-data
  status:
    availableReplicas: 0
    readyReplicas: 0
    replicas: 1
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-19T10:00:00Z'
    labels:
      app: wiki
      pod-template-hash: 64f8b7d5c6
    name: wiki-64f8b7d5c6-n8d2v
    namespace: docs
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: wiki-64f8b7d5c6
      uid: c69740c4-ced0-56ca-a2c3-7c795e5e9699
    uid: c4a21958-4443-50c6-a2ea-08c99950422e
  spec:
    containers:
    - image: registry.example.com/wiki:2.3.0
      name: wiki
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
      volumeMounts:
      - mountPath: /data
        name: data
    nodeName: worker-1
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: wiki-data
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
    - image: registry.example.com/wiki:2.3.0
      name: wiki
      ready: true
      restartCount: 0
      started: true
      state:
        running:
          startedAt: '2026-12-19T10:00:00Z'
    phase: Running
    podIP: 10.244.1.24
    startTime: '2026-12-19T10:00:00Z'
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: wiki
      pod-template-hash: 7c6d9b5f48
    name: wiki-7c6d9b5f48-x3p6g
    namespace: docs
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: wiki-7c6d9b5f48
      uid: d7729a75-0a93-5946-94cf-70db3f0a78e2
    uid: 37fc5d96-9cf3-5b13-9512-8b63edc5c157
  spec:
    containers:
    - image: registry.example.com/wiki:2.4.0
      name: wiki
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
      volumeMounts:
      - mountPath: /data
        name: data
    nodeName: worker-2
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: wiki-data
  status:
    conditions:
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: Initialized
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      message: 'containers with unready status: [wiki]'
      reason: ContainersNotReady
      status: 'False'
      type: Ready
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      message: 'containers with unready status: [wiki]'
      reason: ContainersNotReady
      status: 'False'
      type: ContainersReady
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: PodScheduled
    containerStatuses:
    - image: registry.example.com/wiki:2.4.0
      name: wiki
      ready: false
      restartCount: 0
      started: false
      state:
        waiting:
          reason: ContainerCreating
    phase: Pending
    startTime: '2026-12-28T09:40:00Z'
- apiVersion: v1
  count: 1
  firstTimestamp: '2026-12-28T09:40:00Z'
  involvedObject:
    apiVersion: v1
    kind: Pod
    name: wiki-7c6d9b5f48-x3p6g
    namespace: docs
    uid: 37fc5d96-9cf3-5b13-9512-8b63edc5c157
  kind: Event
  lastTimestamp: '2026-12-28T09:40:00Z'
  message: Multi-Attach error for volume "pvc-3d8aafc5-c9ce-539e-b961-c9a951c711b9" Volume is already used by pod(s) wiki-64f8b7d5c6-n8d2v
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    name: wiki-7c6d9b5f48-x3p6g.e39088e3270955e4
    namespace: docs
    uid: 1dfa5eff-73c8-5ce6-a574-92ecc5cda93f
  reason: FailedAttachVolume
  source:
    component: attachdetach-controller
  type: Warning
kind: List
