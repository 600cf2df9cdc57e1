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
apiVersion: sealane.dev/v1
kind: Cluster
metadata:
  name: canary
  labels: {canary: "true"}
spec:
  fleet: prod
  kubeconfigRef: {name: canary-kubeconfig}
  auth:
    gke: {}
  provisionedBy: {kind: Stack, name: canary}
  initialVersion: "1.33.4-gke.1350000"
  # The builds of its location: `gcloud container get-server-config`.
  availableVersions: ["1.33.4-gke.1350000", "1.34.1-gke.1293000"]
---
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: canary}
spec:
  sourceRef: {kind: GitSource, name: infra}
  repoDir: examples/upgrades/gke/program
  stack: canary
  backend: gs://your-state-bucket
  envRefs:
    PULUMI_CONFIG_PASSPHRASE: {type: Secret, secret: {name: pulumi, key: passphrase}}
  config:
    gcp:project: your-project
    location: europe-west1-b
  configRef:
    controlPlaneVersion: {name: canary-versions, key: controlPlane}
    nodeVersion: {name: canary-versions, key: nodes}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata:
  name: live
spec:
  fleet: prod
  kubeconfigRef: {name: live-kubeconfig}
  auth:
    gke: {}
  provisionedBy: {kind: Stack, name: live}
  initialVersion: "1.33.4-gke.1350000"
  # The builds of its location: `gcloud container get-server-config`.
  availableVersions: ["1.33.4-gke.1350000", "1.34.1-gke.1293000"]
---
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: live}
spec:
  sourceRef: {kind: GitSource, name: infra}
  repoDir: examples/upgrades/gke/program
  stack: live
  backend: gs://your-state-bucket
  envRefs:
    PULUMI_CONFIG_PASSPHRASE: {type: Secret, secret: {name: pulumi, key: passphrase}}
  config:
    gcp:project: your-project
    location: europe-west1-b
  configRef:
    controlPlaneVersion: {name: live-versions, key: controlPlane}
    nodeVersion: {name: live-versions, key: nodes}
