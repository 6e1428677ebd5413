# kubectl apply -k deploy
# The bot with a Redis of its own, in the namespace k8sdiag. docs/deploy.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - manifests/namespace.yaml
  - manifests/rbac.yaml
  - manifests/config.yaml
  - manifests/store.yaml
  - manifests/bot.yaml
  - manifests/services.yaml
images:
  # No image is published: build deploy/Dockerfile and name your copy here.
  - name: k8sdiag
    newName: k8sdiag
    newTag: 0.1.0
