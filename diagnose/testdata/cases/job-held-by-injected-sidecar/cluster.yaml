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
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-19T10:00:00Z'
    labels:
      istio-injection: enabled
    name: mail
    uid: 11a024d7-fc1a-53c4-ac4d-170a3ae7934d
- apiVersion: batch/v1
  kind: CronJob
  metadata:
    creationTimestamp: '2026-12-19T10:00:00Z'
    name: digest
    namespace: mail
    uid: 47139110-83c2-5415-a2bc-c91382d32682
  spec:
    concurrencyPolicy: Forbid
    jobTemplate:
      spec:
        template:
          metadata:
            labels:
              app: digest
          spec:
            containers:
            - image: registry.example.com/digest:2.3.0
              name: digest
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
            restartPolicy: Never
            schedulerName: default-scheduler
            serviceAccountName: default
    schedule: '*/10 * * * *'
  status:
    active:
    - apiVersion: batch/v1
      kind: Job
      name: digest-29974020
      namespace: mail
      uid: 0e36742c-ce5c-580f-ad46-87e997b5547e
    lastScheduleTime: '2026-12-28T07:00:00Z'
    lastSuccessfulTime: '2026-12-28T06:51:00Z'
- apiVersion: batch/v1
  kind: Job
  metadata:
    creationTimestamp: '2026-12-28T07:00:00Z'
    labels:
      app: digest
    name: digest-29974020
    namespace: mail
    ownerReferences:
    - apiVersion: batch/v1
      controller: true
      kind: CronJob
      name: digest
      uid: 47139110-83c2-5415-a2bc-c91382d32682
    uid: 0e36742c-ce5c-580f-ad46-87e997b5547e
  spec:
    backoffLimit: 6
    completions: 1
    parallelism: 1
    selector:
      matchLabels:
        job-name: digest-29974020
    template:
      metadata:
        labels:
          app: digest
          job-name: digest-29974020
      spec:
        containers:
        - image: registry.example.com/digest:2.3.0
          name: digest
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
        restartPolicy: Never
        schedulerName: default-scheduler
        serviceAccountName: default
  status:
    active: 1
    ready: 0
    startTime: '2026-12-28T07:00:00Z'
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      sidecar.istio.io/status: '{"containers":["istio-proxy"]}'
    creationTimestamp: '2026-12-28T07:00:00Z'
    labels:
      app: digest
      job-name: digest-29974020
    name: digest-29974020-h6t4d
    namespace: mail
    ownerReferences:
    - apiVersion: batch/v1
      controller: true
      kind: Job
      name: digest-29974020
      uid: 0e36742c-ce5c-580f-ad46-87e997b5547e
    uid: c03d5e3d-4f65-5faa-b24e-81ad9dcc593f
  spec:
    containers:
    - image: registry.example.com/digest:2.3.0
      name: digest
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    - image: registry.example.com/mesh/proxyv2:1.24.2
      name: istio-proxy
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    nodeName: worker-1
    restartPolicy: Never
    schedulerName: default-scheduler
    serviceAccountName: default
  status:
    conditions:
    - lastTransitionTime: '2026-12-28T07:00:00Z'
      status: 'True'
      type: Initialized
    - lastTransitionTime: '2026-12-28T07:00:00Z'
      message: 'containers with unready status: [digest]'
      reason: ContainersNotReady
      status: 'False'
      type: Ready
    - lastTransitionTime: '2026-12-28T07:00:00Z'
      message: 'containers with unready status: [digest]'
      reason: ContainersNotReady
      status: 'False'
      type: ContainersReady
    - lastTransitionTime: '2026-12-28T07:00:00Z'
      status: 'True'
      type: PodScheduled
    containerStatuses:
    - image: registry.example.com/digest:2.3.0
      name: digest
      ready: false
      restartCount: 0
      started: false
      state:
        terminated:
          exitCode: 0
          finishedAt: '2026-12-28T07:01:00Z'
          reason: Completed
          startedAt: '2026-12-28T07:00:00Z'
    - image: registry.example.com/mesh/proxyv2:1.24.2
      name: istio-proxy
      ready: true
      restartCount: 0
      started: true
      state:
        running:
          startedAt: '2026-12-28T07:00:00Z'
    phase: Running
    podIP: 10.244.1.13
    startTime: '2026-12-28T07:00:00Z'
- apiVersion: v1
  count: 18
  firstTimestamp: '2026-12-28T07:10:00Z'
  involvedObject:
    apiVersion: batch/v1
    kind: CronJob
    name: digest
    namespace: mail
    uid: 47139110-83c2-5415-a2bc-c91382d32682
  kind: Event
  lastTimestamp: '2026-12-28T10:00:00Z'
  message: Not starting job because prior execution is running and concurrency policy is Forbid
  metadata:
    creationTimestamp: '2026-12-28T07:10:00Z'
    name: digest.954fc484a80e5924
    namespace: mail
    uid: 375a19a1-f827-5146-bbf4-b89cfca1ff46
  reason: JobAlreadyActive
  source:
    component: cronjob-controller
  type: Normal
kind: List
