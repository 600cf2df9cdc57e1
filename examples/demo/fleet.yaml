# run.py adds a Secret for each Cluster, with the kubeconfig of an API server that it has started.
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: canary, labels: {canary: "true"}}
spec: {fleet: prod, kubeconfigRef: {name: canary}}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: eu, labels: {region: eu}}
spec: {fleet: prod, kubeconfigRef: {name: eu}}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: us, labels: {region: us}}
spec: {fleet: prod, kubeconfigRef: {name: us}}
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
      soakDuration: 2s
    - name: europe
      fleetProjects: [projects/prod]
      clusterSelector: {labelSelector: "resource.labels.region == 'eu'"}
      soakDuration: 1s
    - name: rest
      fleetProjects: [projects/prod]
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
