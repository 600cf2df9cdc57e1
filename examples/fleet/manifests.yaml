apiVersion: sealane.dev/v1
kind: GitSource
metadata: {name: infra}
spec:
  url: REPOSITORY
  ref: {branch: main}
  interval: 1s
---
# With no kubeconfigRef, each Cluster is a namespace of Sealane's own control plane.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: canary}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: eu}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: us}}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: canary, labels: {canary: "true"}}
spec: {fleet: prod, provider: {namespace: canary}, values: {region: eu-west-1}}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: eu}
spec: {fleet: prod, provider: {namespace: eu}, values: {region: eu-central-1}}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: us}
spec: {fleet: prod, provider: {namespace: us}, values: {region: us-east-1}}
---
apiVersion: sealane.dev/v1
kind: RolloutSequence
metadata: {name: main}
spec:
  onFailure: Rollback
  stages:
    - name: canary
      fleetProjects: [projects/prod]
      clusterSelector: {labelSelector: "resource.labels.canary == 'true'"}
      soakDuration: 10s
      checks:
        - name: has-workers
          interval: 2s
          object:
            apiVersion: v1
            kind: ConfigMap
            name: web
            expression: int(object.data.workers) > 0
    - name: rest
      fleetProjects: [projects/prod]
      maxConcurrency: 1
      requireApproval: true
---
apiVersion: sealane.dev/v1
kind: FleetRelease
metadata: {name: web}
spec:
  sequenceRef: {name: main}
  template:
    kind: ManifestSet
    spec:
      sourceRef: {kind: GitSource, name: infra}
      path: web
      substitute: {REGION: "${cluster.values.region}"}
