# Written by `make generate` from sealane.operator.install. Do not edit.
kinds:
- name: GitSource
  group: sealane.dev
  versions:
  - v1
  plural: gitsources
  enabledBy:
  - GitSource
  - Stack
  - CloudFormationStack
  - ManifestSet
  - ChartRelease
  - IngressController
  gated: false
  deployable: false
- name: Program
  group: pulumi.com
  versions:
  - v1
  plural: programs
  enabledBy:
  - Program
  - Stack
  gated: false
  deployable: false
- name: Cluster
  group: sealane.dev
  versions:
  - v1
  plural: clusters
  enabledBy:
  - Cluster
  - ManifestSet
  - ChartRelease
  - IngressController
  - RolloutSequence
  - FleetRelease
  - Rollout
  gated: false
  deployable: false
- name: Stack
  group: pulumi.com
  versions:
  - v1
  - v1alpha1
  plural: stacks
  enabledBy:
  - Stack
  gated: true
  deployable: true
  needsCluster: false
  rules:
  - apiGroups:
    - batch
    resources:
    - jobs
    verbs:
    - get
    - list
    - watch
    - create
    - delete
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - pods/log
    verbs:
    - get
  - apiGroups:
    - ""
    resources:
    - events
    verbs:
    - list
  upstreams:
  - key: pulumiV1
    lease: pulumi-kubernetes-operator-lock
    perNamespace: true
  - key: pulumiV2
    lease: operator.pulumi.com
    perNamespace: false
- name: CloudFormationStack
  group: cloudformation.contrib.fluxcd.io
  versions:
  - v1alpha1
  plural: cloudformationstacks
  enabledBy:
  - CloudFormationStack
  gated: true
  deployable: true
  needsCluster: false
  rules: []
  upstreams:
  - key: cloudformation
    lease: cfn-flux-controller-leader-election
    perNamespace: false
- name: ManifestSet
  group: sealane.dev
  versions:
  - v1
  plural: manifestsets
  enabledBy:
  - ManifestSet
  gated: true
  deployable: true
  needsCluster: true
  rules: []
  upstreams: []
- name: ChartRelease
  group: sealane.dev
  versions:
  - v1
  plural: chartreleases
  enabledBy:
  - ChartRelease
  gated: true
  deployable: true
  needsCluster: true
  rules: []
  upstreams: []
- name: IngressController
  group: sealane.dev
  versions:
  - v1
  plural: ingresscontrollers
  enabledBy:
  - IngressController
  gated: true
  deployable: true
  needsCluster: true
  rules: []
  upstreams: []
- name: RolloutSequence
  group: sealane.dev
  versions:
  - v1
  plural: rolloutsequences
  enabledBy:
  - RolloutSequence
  - FleetRelease
  - Rollout
  gated: false
  deployable: false
- name: FleetRelease
  group: sealane.dev
  versions:
  - v1
  plural: fleetreleases
  enabledBy:
  - RolloutSequence
  - FleetRelease
  - Rollout
  gated: false
  deployable: false
- name: Rollout
  group: sealane.dev
  versions:
  - v1
  plural: rollouts
  enabledBy:
  - RolloutSequence
  - FleetRelease
  - Rollout
  gated: true
  deployable: false
