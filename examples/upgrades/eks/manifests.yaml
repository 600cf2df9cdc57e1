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
  availableVersions: ["1.33"]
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
    eks: {clusterName: canary, region: eu-west-1}
  provisionedBy: {kind: CloudFormationStack, name: canary}
  minorVersionsOnly: true
  initialVersion: "1.33"
---
apiVersion: cloudformation.contrib.fluxcd.io/v1alpha1
kind: CloudFormationStack
metadata: {name: canary}
spec:
  stackName: eks-canary
  region: eu-west-1
  sourceRef: {kind: GitSource, name: infra}
  templatePath: examples/upgrades/eks/template.yaml
  interval: 1h
  stackParameters:
    - {key: ClusterName, value: canary}
    - {key: Subnets, value: "subnet-0123456789abcdef0,subnet-0123456789abcdef1"}
  parametersFrom:
    - {kind: ConfigMap, name: canary-versions, key: controlPlane, parameter: ControlPlaneVersion}
    - {kind: ConfigMap, name: canary-versions, key: nodes, parameter: NodeVersion}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata:
  name: live
spec:
  fleet: prod
  kubeconfigRef: {name: live-kubeconfig}
  auth:
    eks: {clusterName: live, region: eu-west-1}
  provisionedBy: {kind: CloudFormationStack, name: live}
  minorVersionsOnly: true
  initialVersion: "1.33"
---
apiVersion: cloudformation.contrib.fluxcd.io/v1alpha1
kind: CloudFormationStack
metadata: {name: live}
spec:
  stackName: eks-live
  region: eu-west-1
  sourceRef: {kind: GitSource, name: infra}
  templatePath: examples/upgrades/eks/template.yaml
  interval: 1h
  stackParameters:
    - {key: ClusterName, value: live}
    - {key: Subnets, value: "subnet-0123456789abcdef0,subnet-0123456789abcdef1"}
  parametersFrom:
    - {kind: ConfigMap, name: live-versions, key: controlPlane, parameter: ControlPlaneVersion}
    - {kind: ConfigMap, name: live-versions, key: nodes, parameter: NodeVersion}
