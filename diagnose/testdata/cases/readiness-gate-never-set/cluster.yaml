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
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: '2'
    creationTimestamp: '2026-12-19T10:00:00Z'
    generation: 2
    labels:
      app: portal
    name: portal
    namespace: web
    uid: 73130f20-bbb8-5fdd-9175-1e705c78ced7
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    selector:
      matchLabels:
        app: portal
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: portal
      spec:
        containers:
        - image: registry.example.com/portal:2.4.0
          name: portal
          ports:
          - containerPort: 8080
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
    - lastTransitionTime: '2026-12-19T10:00:00Z'
      reason: MinimumReplicasAvailable
      status: 'True'
      type: Available
    - lastTransitionTime: '2026-12-28T09:50:00Z'
      message: ReplicaSet "portal-6f7b5c88d9" has timed out progressing.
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
      app: portal
      pod-template-hash: 849cd6b7f5
    name: portal-849cd6b7f5
    namespace: web
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: Deployment
      name: portal
      uid: 73130f20-bbb8-5fdd-9175-1e705c78ced7
    uid: 6ae32222-26d7-5215-afb7-9f5d4079327a
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: portal
        pod-template-hash: 849cd6b7f5
    template:
      metadata:
        labels:
          app: portal
          pod-template-hash: 849cd6b7f5
      spec:
        containers:
        - image: registry.example.com/portal:2.3.0
          name: portal
          ports:
          - containerPort: 8080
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
    replicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      deployment.kubernetes.io/revision: '2'
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: portal
      pod-template-hash: 6f7b5c88d9
    name: portal-6f7b5c88d9
    namespace: web
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: Deployment
      name: portal
      uid: 73130f20-bbb8-5fdd-9175-1e705c78ced7
    uid: f7be908c-d764-5155-88a5-8c348b5e3996
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: portal
        pod-template-hash: 6f7b5c88d9
    template:
      metadata:
        labels:
          app: portal
          pod-template-hash: 6f7b5c88d9
      spec:
        containers:
        - image: registry.example.com/portal:2.4.0
          name: portal
          ports:
          - containerPort: 8080
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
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
    creationTimestamp: '2026-12-19T10:00:00Z'
    labels:
      app: portal
      pod-template-hash: 849cd6b7f5
    name: portal-849cd6b7f5-t8j3w
    namespace: web
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: portal-849cd6b7f5
      uid: 6ae32222-26d7-5215-afb7-9f5d4079327a
    uid: c228da9b-3384-5a76-8190-3b4debbeeff8
  spec:
    containers:
    - image: registry.example.com/portal:2.3.0
      name: portal
      ports:
      - containerPort: 8080
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    nodeName: worker-1
    readinessGates:
    - conditionType: target-health.elbv2.k8s.aws/k8s-web-portal-3e1f0a9b7c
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
    - lastTransitionTime: '2026-12-19T10:00:00Z'
      status: 'True'
      type: target-health.elbv2.k8s.aws/k8s-web-portal-3e1f0a9b7c
    containerStatuses:
    - image: registry.example.com/portal:2.3.0
      name: portal
      ready: true
      restartCount: 0
      started: true
      state:
        running:
          startedAt: '2026-12-19T10:00:00Z'
    phase: Running
    podIP: 10.244.1.16
    startTime: '2026-12-19T10:00:00Z'
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-12-28T09:40:00Z'
    labels:
      app: portal
      pod-template-hash: 6f7b5c88d9
    name: portal-6f7b5c88d9-k4s9b
    namespace: web
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: portal-6f7b5c88d9
      uid: f7be908c-d764-5155-88a5-8c348b5e3996
    uid: b225a9fc-3fee-565a-ad64-1906c2b547bb
  spec:
    containers:
    - image: registry.example.com/portal:2.4.0
      name: portal
      ports:
      - containerPort: 8080
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    nodeName: worker-2
    readinessGates:
    - conditionType: target-health.elbv2.k8s.aws/k8s-web-portal-3e1f0a9b7c
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    conditions:
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: Initialized
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      message: corresponding condition of pod readiness gate "target-health.elbv2.k8s.aws/k8s-web-portal-3e1f0a9b7c" does not exist.
      reason: ReadinessGatesNotReady
      status: 'False'
      type: Ready
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: ContainersReady
    - lastTransitionTime: '2026-12-28T09:40:00Z'
      status: 'True'
      type: PodScheduled
    containerStatuses:
    - image: registry.example.com/portal:2.4.0
      name: portal
      ready: true
      restartCount: 0
      started: true
      state:
        running:
          startedAt: '2026-12-28T09:40:00Z'
    phase: Running
    podIP: 10.244.1.17
    startTime: '2026-12-28T09:40:00Z'
kind: List
