# What k8sdiag needs of an API server's audit: see docs/audit.md. An API server has
# one policy, and the first rule that matches decides, so put these ahead of your own.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # Only the response shows what a write stored, and whether it stored anything.
  - level: RequestResponse
    verbs: [create, update, patch, delete]
    resources:
      - group: ""
        resources: [nodes, nodes/status]
  # The request tells a dry run from an eviction.
  - level: Request
    verbs: [create]
    resources:
      - group: ""
        resources: [pods/eviction]
  - level: Request
    verbs: [delete]
    resources:
      - group: ""
        resources: [pods]
