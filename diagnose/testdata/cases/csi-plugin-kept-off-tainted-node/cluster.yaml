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
      kubernetes.io/hostname: apps-1
      kubernetes.io/os: linux
      pool: apps
    name: apps-1
    uid: ac9e165a-8589-580d-a804-57c4ac828703
  spec:
    taints:
    - effect: NoSchedule
      key: dedicated
      value: apps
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
    drivers:
    - name: vault.csi.example.com
      nodeID: worker-1
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata:
    creationTimestamp: '2026-12-08T10:00:00Z'
    name: worker-2
    uid: 942a0554-20a5-5e87-bbce-95a1928da05f
  spec:
    drivers:
    - name: vault.csi.example.com
      nodeID: worker-2
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata:
    creationTimestamp: '2026-12-08T10:00:00Z'
    name: apps-1
    uid: fe90259e-27a0-5bb6-a7e4-3d2130b9f02a
  spec:
    drivers: null
- apiVersion: apps/v1
  kind: DaemonSet
  metadata:
    creationTimestamp: '2026-12-19T10:00:00Z'
    labels:
      app: keys-agent
    name: keys-agent
    namespace: kube-system
    uid: 9d5a3b76-792c-564d-8dc6-ee1aef33ecc4
  spec:
    selector:
      matchLabels:
        app: keys-agent
    template:
      metadata:
        labels:
          app: keys-agent
      spec:
        containers:
        - args:
          - --csi-address=/csi/csi.sock
          - --kubelet-registration-path=/var/lib/kubelet/plugins/vault.csi.example.com/csi.sock
          image: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.13.0
          name: registrar
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
        - image: registry.example.com/keys-agent:2.3.0
          name: keys-agent
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
        nodeSelector:
          kubernetes.io/os: linux
        restartPolicy: Always
        schedulerName: default-scheduler
        serviceAccountName: default
        volumes:
        - hostPath:
            path: /var/lib/kubelet/plugins/vault.csi.example.com/
          name: plugin
        - hostPath:
            path: /var/lib/kubelet/plugins_registry/
          name: registration
    updateStrategy:
      type: RollingUpdate
  status:
    currentNumberScheduled: 2
    desiredNumberScheduled: 2
    numberAvailable: 2
    numberMisscheduled: 0
    numberReady: 2
    updatedNumberScheduled: 2
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-19T10:00:00Z'
    labels:
      app: keys-agent
    name: keys-agent-b4k8n
    namespace: kube-system
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: keys-agent
      uid: 9d5a3b76-792c-564d-8dc6-ee1aef33ecc4
    uid: 5fcb1deb-1b80-59ea-b830-a2387a3fb884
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
    - args:
      - --csi-address=/csi/csi.sock
      - --kubelet-registration-path=/var/lib/kubelet/plugins/vault.csi.example.com/csi.sock
      image: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.13.0
      name: registrar
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    - image: registry.example.com/keys-agent:2.3.0
      name: keys-agent
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    nodeName: worker-1
    nodeSelector:
      kubernetes.io/os: linux
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
    volumes:
    - hostPath:
        path: /var/lib/kubelet/plugins/vault.csi.example.com/
      name: plugin
    - hostPath:
        path: /var/lib/kubelet/plugins_registry/
      name: registration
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
    - image: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.13.0
      name: registrar
      ready: true
      restartCount: 0
      started: true
      state:
        running:
          startedAt: '2026-12-19T10:00:00Z'
    - image: registry.example.com/keys-agent:2.3.0
      name: keys-agent
      ready: true
      restartCount: 0
      started: true
      state:
        running:
          startedAt: '2026-12-19T10:00:00Z'
    phase: Running
    podIP: 10.244.1.11
    startTime: '2026-12-19T10:00:00Z'
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-19T10:00:00Z'
    labels:
      app: keys-agent
    name: keys-agent-z9w5c
    namespace: kube-system
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: keys-agent
      uid: 9d5a3b76-792c-564d-8dc6-ee1aef33ecc4
    uid: 9073b0e3-b8c1-573e-ad28-63ed30951dc4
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
    - args:
      - --csi-address=/csi/csi.sock
      - --kubelet-registration-path=/var/lib/kubelet/plugins/vault.csi.example.com/csi.sock
      image: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.13.0
      name: registrar
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    - image: registry.example.com/keys-agent:2.3.0
      name: keys-agent
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    nodeName: worker-2
    nodeSelector:
      kubernetes.io/os: linux
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
    volumes:
    - hostPath:
        path: /var/lib/kubelet/plugins/vault.csi.example.com/
      name: plugin
    - hostPath:
        path: /var/lib/kubelet/plugins_registry/
      name: registration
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
    - image: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.13.0
      name: registrar
      ready: true
      restartCount: 0
      started: true
      state:
        running:
          startedAt: '2026-12-19T10:00:00Z'
    - image: registry.example.com/keys-agent:2.3.0
      name: keys-agent
      ready: true
      restartCount: 0
      started: true
      state:
        running:
          startedAt: '2026-12-19T10:00:00Z'
    phase: Running
    podIP: 10.244.1.12
    startTime: '2026-12-19T10:00:00Z'
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: '1'
    creationTimestamp: '2026-12-28T09:40:00Z'
    generation: 1
    labels:
      app: ledger
    name: ledger
    namespace: books
    uid: 2d2671d1-c902-56c6-a1f1-e043b4c31e12
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    selector:
      matchLabels:
        app: ledger
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: ledger
      spec:
        containers:
        - image: registry.example.com/ledger:2.3.0
          name: ledger
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          volumeMounts:
          - mountPath: /keys
            name: keys
        nodeSelector:
          pool: apps
        restartPolicy: Always
        schedulerName: default-scheduler
        serviceAccountName: default
        tolerations:
        - effect: NoSchedule
          key: dedicated
          operator: Equal
          value: apps
        volumes:
        - csi:
            driver: vault.csi.example.com
            readOnly: true
          name: keys
  status:
    availableReplicas: 0
    conditions:
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      reason: MinimumReplicasUnavailable
      status: 'False'
      type: Available
    - lastTransitionTime: '2026-12-28T09:50:00Z'
      message: ReplicaSet "ledger-7d5c8b9f64" has timed out progressing.
      reason: ProgressDeadlineExceeded
      status: 'False'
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
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: ledger
      pod-template-hash: 7d5c8b9f64
    name: ledger-7d5c8b9f64
    namespace: books
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: Deployment
      name: ledger
      uid: 2d2671d1-c902-56c6-a1f1-e043b4c31e12
    uid: 50399499-0600-5f86-92f1-67fc52e5059b
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: ledger
        pod-template-hash: 7d5c8b9f64
    template:
      metadata:
        labels:
          app: ledger
          pod-template-hash: 7d5c8b9f64
      spec:
        containers:
        - image: registry.example.com/ledger:2.3.0
          name: ledger
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          volumeMounts:
          - mountPath: /keys
            name: keys
        nodeSelector:
          pool: apps
        restartPolicy: Always
        schedulerName: default-scheduler
        serviceAccountName: default
        tolerations:
        - effect: NoSchedule
          key: dedicated
          operator: Equal
          value: apps
        volumes:
        - csi:
            driver: vault.csi.example.com
            readOnly: true
          name: keys
  status:
    availableReplicas: 0
    readyReplicas: 0
    replicas: 1
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: ledger
      pod-template-hash: 7d5c8b9f64
    name: ledger-7d5c8b9f64-q7x2m
    namespace: books
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: ledger-7d5c8b9f64
      uid: 50399499-0600-5f86-92f1-67fc52e5059b
    uid: 54c92c60-a980-5719-94a4-502ef23841d2
  spec:
    containers:
    - image: registry.example.com/ledger:2.3.0
      name: ledger
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
      volumeMounts:
      - mountPath: /keys
        name: keys
    nodeName: apps-1
    nodeSelector:
      pool: apps
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
    tolerations:
    - effect: NoSchedule
      key: dedicated
      operator: Equal
      value: apps
    volumes:
    - csi:
        driver: vault.csi.example.com
        readOnly: true
      name: keys
  status:
    conditions:
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: Initialized
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      message: 'containers with unready status: [ledger]'
      reason: ContainersNotReady
      status: 'False'
      type: Ready
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      message: 'containers with unready status: [ledger]'
      reason: ContainersNotReady
      status: 'False'
      type: ContainersReady
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: PodScheduled
    containerStatuses:
    - image: registry.example.com/ledger:2.3.0
      name: ledger
      ready: false
      restartCount: 0
      started: false
      state:
        waiting:
          reason: ContainerCreating
    phase: Pending
    startTime: '2026-12-28T09:40:00Z'
- apiVersion: v1
  count: 12
  firstTimestamp: '2026-12-28T09:40:00Z'
  involvedObject:
    apiVersion: v1
    kind: Pod
    name: ledger-7d5c8b9f64-q7x2m
    namespace: books
    uid: 54c92c60-a980-5719-94a4-502ef23841d2
  kind: Event
  lastTimestamp: '2026-12-28T09:59:30Z'
  message: 'MountVolume.SetUp failed for volume "keys" : kubernetes.io/csi: mounter.SetUpAt failed to get CSI client: driver name vault.csi.example.com not found in the list of registered CSI drivers'
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    name: ledger-7d5c8b9f64-q7x2m.f8dd8a704dd05948
    namespace: books
    uid: ddee3388-8e6e-5850-b735-14d47bf271d4
  reason: FailedMount
  source:
    component: kubelet
  type: Warning
kind: List
