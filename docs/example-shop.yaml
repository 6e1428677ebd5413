# An app for the README's example, cut down to the fields that matter.
apiVersion: v1
kind: List
items:
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: shop, namespace: shop}
  spec:
    defaultBackend: {service: {name: checkout, port: {number: 80}}}
  status: {loadBalancer: {ingress: [{ip: 192.0.2.10}]}}
- apiVersion: v1
  kind: Service
  metadata: {name: checkout, namespace: shop}
  spec:
    selector: {app: chekout}
    ports: [{port: 80, targetPort: 8080}]
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: checkout, namespace: shop}
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
    maxReplicas: 5
  status: {currentReplicas: 1, desiredReplicas: 1}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: checkout, namespace: shop}
  spec:
    replicas: 1
    selector: {matchLabels: {app: checkout}}
    template:
      metadata: {labels: {app: checkout}}
      spec: &spec
        containers: [{name: app, image: checkout, ports: [{containerPort: 8080}]}]
  status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
- apiVersion: v1
  kind: Pod
  metadata:
    name: checkout-6d5f7c9b8-k2x4p
    namespace: shop
    labels: {app: checkout, pod-template-hash: 6d5f7c9b8}
    creationTimestamp: "2026-03-02T09:00:00Z"
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: checkout-6d5f7c9b8, uid: r1, controller: true}]
  spec:
    <<: *spec
    nodeName: worker-1
  status:
    phase: Running
    conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-02T09:00:05Z"}]
- apiVersion: v1
  kind: Node
  metadata: {name: worker-1}
  status:
    conditions: [{type: Ready, status: "True", lastHeartbeatTime: "2026-03-02T12:05:00Z"}]
