# Two slips: the pool is called gpu, and its taint is not tolerated.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gpu-app, namespace: ml}
spec:
  replicas: 3
  selector: {matchLabels: {app: gpu-app}}
  template:
    metadata: {labels: {app: gpu-app}}
    spec:
      nodeSelector: {pool: gpus}
      containers:
        - name: infer
          image: example.com/ml/gpu-app:1.0.0
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {nvidia.com/gpu: 1}
