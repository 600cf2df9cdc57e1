apiVersion: sealane.dev/v1
kind: GitSource
metadata: {name: infra}
spec:
  url: https://example.com/you/sealane.git
  ref: {branch: main}
---
apiVersion: sealane.dev/v1
kind: RolloutSequence
metadata: {name: main}
spec:
  # To upgrade, add a version here.
  availableVersions: ["1.33.4"]
  stages:
    - name: canary
      fleetProjects: [projects/prod]
      clusterSelector: {labelSelector: "resource.labels.canary == 'true'"}
      soakDuration: 1d
    - name: rest
      fleetProjects: [projects/prod]
      requireApproval: true
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: cluster-maker}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: cluster-maker}
rules:
  - apiGroups:
      - cluster.x-k8s.io
      - bootstrap.cluster.x-k8s.io
      - controlplane.cluster.x-k8s.io
      - infrastructure.cluster.x-k8s.io
    resources: ["*"]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cluster-maker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cluster-maker}
subjects: [{kind: ServiceAccount, name: cluster-maker}]
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata:
  name: canary
  labels: {canary: "true"}
spec:
  fleet: prod
  kubeconfigRef: {name: canary-kubeconfig}
  provisionedBy: {kind: ManifestSet, name: canary}
  initialVersion: "1.33.4"
---
apiVersion: sealane.dev/v1
kind: ManifestSet
metadata: {name: canary}
spec:
  sourceRef: {kind: GitSource, name: infra}
  path: examples/upgrades/cluster-api/cluster.yaml
  serviceAccountName: cluster-maker
  deletionPolicy: PREVENT
  substitute: {name: canary}
  substituteFrom: [{kind: ConfigMap, name: canary-versions}]
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata:
  name: live
spec:
  fleet: prod
  kubeconfigRef: {name: live-kubeconfig}
  provisionedBy: {kind: ManifestSet, name: live}
  initialVersion: "1.33.4"
---
apiVersion: sealane.dev/v1
kind: ManifestSet
metadata: {name: live}
spec:
  sourceRef: {kind: GitSource, name: infra}
  path: examples/upgrades/cluster-api/cluster.yaml
  serviceAccountName: cluster-maker
  deletionPolicy: PREVENT
  substitute: {name: live}
  substituteFrom: [{kind: ConfigMap, name: live-versions}]
