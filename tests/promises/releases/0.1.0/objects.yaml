apiVersion: v1
kind: Secret
metadata:
  name: platform-outputs
  namespace: default
  uid: d1efcfc8-6fa6-424d-91f0-e239eb3027ba
  resourceVersion: "379"
  creationTimestamp: "2026-12-25T19:05:15Z"
  annotations:
    sealane.dev/outputs-of: Stack/platform
  ownerReferences:
  - apiVersion: pulumi.com/v1
    kind: Stack
    name: platform
    uid: "4ffd8daa-a939-4334-8250-cdc2fefc8111"
    controller: true
data:
  size: c21hbGw=
  token: bm90LWEtcmVhbC10b2tlbg==
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  name: sealane-fingerprint-key
  namespace: default
  uid: c0f35d83-e0a7-4588-b113-8047b17aa732
  resourceVersion: "267"
  creationTimestamp: "2026-12-25T19:05:02Z"
immutable: true
data:
  key: OGRiY2Q4ZDQwMmEwZGU5MTZjYzIyOTIyYWViOWJkY2RlMDBiOTEwODAzNmY2YjFmMTMyZDIzN2U0YTQ2ZGM4Zg==
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  name: secrets
  namespace: default
  uid: fdfda976-7090-4cec-bfb1-661e60c0a7cd
  resourceVersion: "257"
  creationTimestamp: "2026-12-25T19:05:02Z"
data:
  PULUMI_CONFIG_PASSPHRASE: b25seS1mb3ItdGhlLWZpeHR1cmU=
  token: bm90LWEtcmVhbC10b2tlbg==
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: canary-versions
  namespace: default
  uid: "06acbfe0-4607-4a2a-86b9-bebec8927bfd"
  resourceVersion: "285"
  creationTimestamp: "2026-12-25T19:05:03Z"
  labels:
    sealane.dev/versions: "true"
  annotations:
    sealane.dev/orders: "{\"controlPlane\": {\"value\": \"1.34.3\"}, \"nodes\": {\"value\": \"1.34.3\"}}"
data:
  controlPlane: "1.34.3"
  nodes: "1.34.3"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: edge-log-d49696a1
  namespace: default
  uid: "9e949e81-56d7-4fcf-967c-0e8a0aa829cf"
  resourceVersion: "344"
  creationTimestamp: "2026-12-25T19:05:07Z"
  annotations:
    sealane.dev/logs-of: IngressController/edge
  ownerReferences:
  - apiVersion: sealane.dev/v1
    kind: IngressController
    name: edge
    uid: "318835d8-b88b-45fa-94bd-da0d363d6ea4"
    controller: true
data:
  edge-1-79d85439: |
    Release "edge" does not exist. Installing it now.
    NAME: edge
    LAST DEPLOYED: Fri Dec 25 19:05:06 2026
    NAMESPACE: apps
    STATUS: deployed
    REVISION: 1
    DESCRIPTION: Install complete
    TEST SUITE: None
    [Succeeded] ingress 1.0.0 is revision 1
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting-log-9c1b988e
  namespace: default
  uid: c94cf425-e66c-4e79-9182-9498abbda36d
  resourceVersion: "372"
  creationTimestamp: "2026-12-25T19:05:07Z"
  annotations:
    sealane.dev/logs-of: Stack/greeting
  ownerReferences:
  - apiVersion: pulumi.com/v1
    kind: Stack
    name: greeting
    uid: "77f0791a-e210-4217-9c7d-63fd2e1bcecc"
    controller: true
data:
  greeting-1-28f4873d: |
    error: no stack named 'dev' found
    Updating (dev):

     +  pulumi:pulumi:Stack greeting-dev creating (0s)
     +  pulumi:pulumi:Stack greeting-dev created (0.03s)
    Resources:
        + 1 created

    Duration: 1s

    [Succeeded] 1 created
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: platform-log-dd1d50fd
  namespace: default
  uid: "72a32bad-f3c1-45e5-899a-8073262e23e9"
  resourceVersion: "375"
  creationTimestamp: "2026-12-25T19:05:14Z"
  annotations:
    sealane.dev/logs-of: Stack/platform
  ownerReferences:
  - apiVersion: pulumi.com/v1
    kind: Stack
    name: platform
    uid: "4ffd8daa-a939-4334-8250-cdc2fefc8111"
    controller: true
data:
  platform-1-3b2aaa19: |
    Updating (dev):

     +  pulumi:pulumi:Stack platform-dev creating (0s)
     +  pulumi:pulumi:Stack platform-dev creating (0s) read pulumi:pulumi:StackReference self
     +  pulumi:pulumi:Stack platform-dev creating (0s) read pulumi:pulumi:StackReference self
     +  pulumi:pulumi:Stack platform-dev created (0.07s)
    Resources:
        + 1 created

    Duration: 1s

    [Succeeded] 1 created
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: platform-outputs
  namespace: default
  uid: "95f885e2-7812-4ff1-87d0-34b10747705e"
  resourceVersion: "378"
  creationTimestamp: "2026-12-25T19:05:15Z"
  annotations:
    sealane.dev/outputs-of: Stack/platform
  ownerReferences:
  - apiVersion: pulumi.com/v1
    kind: Stack
    name: platform
    uid: "4ffd8daa-a939-4334-8250-cdc2fefc8111"
    controller: true
data:
  size: small
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: queue-log-2a4c0703
  namespace: default
  uid: fd369926-0e9a-4f41-85d8-a163ac7201bc
  resourceVersion: "368"
  creationTimestamp: "2026-12-25T19:05:06Z"
  annotations:
    sealane.dev/logs-of: CloudFormationStack/queue
  ownerReferences:
  - apiVersion: cloudformation.contrib.fluxcd.io/v1alpha1
    kind: CloudFormationStack
    name: queue
    uid: ce6e7f39-da84-40ad-ba77-6cf43775e686
    controller: true
data:
  queue-1-c621ec8a: |
    deploying the stack queue
    created change set flux-1-main-sha1-834fec8e724ccf434d0fd71e3b9dbd7753c390a8
    executing change set flux-1-main-sha1-834fec8e724ccf434d0fd71e3b9dbd7753c390a8
    [Succeeded] the stack queue is CREATE_COMPLETE
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: rest-versions
  namespace: default
  uid: fad3ec5f-c477-489e-b017-cd5d32518cb4
  resourceVersion: "284"
  creationTimestamp: "2026-12-25T19:05:03Z"
  labels:
    sealane.dev/versions: "true"
  annotations:
    sealane.dev/orders: "{\"controlPlane\": {\"value\": \"1.34.3\"}, \"nodes\": {\"value\": \"1.34.3\"}}"
data:
  controlPlane: "1.34.3"
  nodes: "1.34.3"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: default
  uid: "2a6e2f34-2f24-494d-89fa-e8fc55e1009c"
  resourceVersion: "265"
  creationTimestamp: "2026-12-25T19:05:02Z"
data:
  COLOUR: blue
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings-13edf4c27f
  namespace: default
  uid: "501baf08-5407-40ba-8e56-412fa522019e"
  resourceVersion: "289"
  creationTimestamp: "2026-12-25T19:05:03Z"
  labels:
    sealane.dev/release: web
  annotations:
    sealane.dev/copy-of: settings
immutable: true
data:
  COLOUR: blue
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: worker-log-88f2a79a
  namespace: default
  uid: eb9b3675-4dac-49b0-bfba-528a745fcc1c
  resourceVersion: "356"
  creationTimestamp: "2026-12-25T19:05:08Z"
  annotations:
    sealane.dev/logs-of: ChartRelease/worker
  ownerReferences:
  - apiVersion: sealane.dev/v1
    kind: ChartRelease
    name: worker
    uid: facff182-6830-45f6-815a-d1ccf7d9937c
    controller: true
data:
  worker-1-7bb747ef: |
    Release "worker" does not exist. Installing it now.
    NAME: worker
    LAST DEPLOYED: Fri Dec 25 19:05:06 2026
    NAMESPACE: apps
    STATUS: deployed
    REVISION: 1
    DESCRIPTION: Install complete
    TEST SUITE: None
    [Succeeded] worker 1.0.0 is revision 1
---
apiVersion: sealane.dev/v1
kind: GitSource
metadata:
  creationTimestamp: "2026-12-25T19:05:02Z"
  generation: 1
  name: source
  namespace: default
  resourceVersion: "393"
  uid: b39c1df2-e845-43a4-a87c-fbc12e0f071c
spec:
  ref:
    branch: main
  url: file:///fixture/source
status:
  artifact:
    lastUpdateTime: "2026-12-25T19:05:39Z"
    message: change
    revision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
    url: file:///fixture/source
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:03Z"
    message: at main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  observedGeneration: 1
---
apiVersion: pulumi.com/v1
kind: Program
metadata:
  creationTimestamp: "2026-12-25T19:05:02Z"
  generation: 1
  name: greeting
  namespace: default
  resourceVersion: "272"
  uid: c812e548-ed33-4762-96a7-2f20154386f6
program:
  outputs:
    text: hello
status:
  artifact:
    digest: sha256:e96132c9819a88df2ad8827869a0784fb68612ba248c56245a4f83637cc93442
    lastUpdateTime: "2026-12-25T19:05:02Z"
    path: Pulumi.yaml
    revision: "1"
    size: 52
  observedGeneration: 1
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata:
  creationTimestamp: "2026-12-25T19:05:02Z"
  finalizers:
  - sealane.dev/finalizer
  generation: 1
  labels:
    canary: "true"
  name: canary
  namespace: default
  resourceVersion: "281"
  uid: "78b7ae0b-9aa9-41de-a6c1-e8d01310477d"
spec:
  fleet: prod
  provider:
    namespace: canary
  values:
    region: eu
status:
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:03Z"
    message: reached Kubernetes v1.34.3
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  controlPlaneVersion: v1.34.3
  identity: "16d549b2-b5e8-45be-aae9-46edbb78cdb4"
  lastContactTime: "2026-12-25T19:05:03Z"
  observedGeneration: 1
  reachable: true
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata:
  creationTimestamp: "2026-12-25T19:05:01Z"
  finalizers:
  - sealane.dev/finalizer
  generation: 1
  name: rest
  namespace: default
  resourceVersion: "282"
  uid: d3415fc0-5ce2-43cb-83a3-3881f825a79a
spec:
  fleet: prod
  provider:
    namespace: rest
  values:
    region: us
status:
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:03Z"
    message: reached Kubernetes v1.34.3
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  controlPlaneVersion: v1.34.3
  identity: "16d549b2-b5e8-45be-aae9-46edbb78cdb4"
  lastContactTime: "2026-12-25T19:05:03Z"
  observedGeneration: 1
  reachable: true
---
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  creationTimestamp: "2026-12-25T19:05:02Z"
  finalizers:
  - finalizer.stack.pulumi.com
  generation: 1
  name: greeting
  namespace: default
  resourceVersion: "369"
  uid: "77f0791a-e210-4217-9c7d-63fd2e1bcecc"
spec:
  backend: file://./state
  envSecrets:
  - secrets
  programRef:
    name: greeting
  stack: dev
status:
  applied:
    fingerprint: v1:5ae8d641875728e39b630fb191b775a6
    message: "1 created"
    origin: Program/greeting
    time: "2026-12-25T19:05:11Z"
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:11Z"
    message: "applied greeting/1: 1 created"
    observedGeneration: 1
    reason: ProcessingCompleted
    status: "True"
    type: Ready
  history:
  - action: Apply
    endTime: "2026-12-25T19:05:11Z"
    generation: 1
    id: greeting-1-28f4873d
    message: "1 created"
    result: Succeeded
    revision: greeting/1
    startTime: "2026-12-25T19:05:03Z"
  lastAppliedRevision: greeting/1
  lastAttemptedRevision: greeting/1
  lastUpdate:
    generation: 1
    lastAttemptedCommit: greeting/1
    lastResyncTime: "2026-12-25T19:05:11Z"
    lastSuccessfulCommit: greeting/1
    message: "1 created"
    name: greeting-1-28f4873d
    state: succeeded
    type: up
  observedGeneration: 1
  outputs:
    text: hello
  projectInfo:
    name: greeting
    runtime: yaml
  runCount: 1
  target:
    backend: file://./state
    project: greeting
    stack: dev
---
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  creationTimestamp: "2026-12-25T19:05:01Z"
  finalizers:
  - finalizer.stack.pulumi.com
  generation: 1
  name: platform
  namespace: default
  resourceVersion: "401"
  uid: "4ffd8daa-a939-4334-8250-cdc2fefc8111"
spec:
  backend: file://./state
  config:
    size: small
  destroyOnFinalize: true
  envSecrets:
  - secrets
  repoDir: program
  secretsRef:
    token:
      secret:
        key: token
        name: secrets
      type: Secret
  sourceRef:
    kind: GitSource
    name: source
  stack: dev
  watchPaths:
  - program
  writeOutputs:
    configMap: platform-outputs
    secret: platform-outputs
status:
  applied:
    fingerprint: v1:0c1e248fc9a6b7a68b348d110c19a3c4
    message: "1 created"
    origin: GitSource/default/source
    time: "2026-12-25T19:05:14Z"
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:15Z"
    message: "applied main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3: 1 created"
    observedGeneration: 1
    reason: ProcessingCompleted
    status: "True"
    type: Ready
  history:
  - action: Apply
    endTime: "2026-12-25T19:05:14Z"
    generation: 1
    id: platform-1-3b2aaa19
    message: "1 created"
    result: Succeeded
    revision: main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
    startTime: "2026-12-25T19:05:04Z"
  lastAppliedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  lastAttemptedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  lastUpdate:
    generation: 1
    lastAttemptedCommit: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
    lastResyncTime: "2026-12-25T19:05:14Z"
    lastSuccessfulCommit: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
    message: "1 created"
    name: platform-1-3b2aaa19
    state: succeeded
    type: up
  observedGeneration: 1
  outputs:
    size: small
    token: "[secret]"
  projectInfo:
    name: platform
    runtime: yaml
  runCount: 1
  target:
    backend: file://./state
    project: platform
    stack: dev
  writtenOutputs:
    configMap: platform-outputs
    digest: v1:0135267ff1bfbad11e9b9a554f3c9b82
    secret: platform-outputs
---
apiVersion: cloudformation.contrib.fluxcd.io/v1alpha1
kind: CloudFormationStack
metadata:
  creationTimestamp: "2026-12-25T19:05:02Z"
  finalizers:
  - finalizers.cloudformation.contrib.fluxcd.io
  generation: 1
  name: queue
  namespace: default
  resourceVersion: "426"
  uid: ce6e7f39-da84-40ad-ba77-6cf43775e686
spec:
  destroyStackOnDeletion: false
  interval: "1h"
  pollInterval: "5s"
  region: us-west-2
  sourceRef:
    kind: GitSource
    name: source
  stackName: queue
  stackParameters:
  - key: Stage
    value: prod
  stackTags:
  - key: team
    value: web
  suspend: false
  templatePath: queue.yaml
status:
  applied:
    fingerprint: v1:5806c02ab55e8cce39906347dc08c968
    message: the stack queue is CREATE_COMPLETE
    origin: GitSource/default/source
    time: "2026-12-25T19:05:11Z"
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:11Z"
    message: Stack reconciliation succeeded
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  history:
  - action: Apply
    endTime: "2026-12-25T19:05:11Z"
    generation: 1
    id: queue-1-c621ec8a
    message: the stack queue is CREATE_COMPLETE
    result: Succeeded
    revision: main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
    startTime: "2026-12-25T19:05:04Z"
  lastAppliedChangeSet: arn:aws:cloudformation:us-west-2:000000000000:changeSet/flux-1-main-sha1-834fec8e724ccf434d0fd71e3b9dbd7753c390a8/75218f4f-d7a2-4f14-955c-2ee4131d8d96
  lastAppliedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  lastAttemptedChangeSet: arn:aws:cloudformation:us-west-2:000000000000:changeSet/flux-1-main-sha1-834fec8e724ccf434d0fd71e3b9dbd7753c390a8/75218f4f-d7a2-4f14-955c-2ee4131d8d96
  lastAttemptedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  observedGeneration: 1
  outputs:
    Stage: prod
  runCount: 1
  stackName: queue
  target:
    region: us-west-2
    stackId: arn:aws:cloudformation:us-west-2:000000000000:stack/queue/1f993513-ce93-48a4-a16f-9c97f4705203
    stackName: queue
    updated: "2026-12-25 19:05:11.322000+00:00"
---
apiVersion: sealane.dev/v1
kind: ManifestSet
metadata:
  creationTimestamp: "2026-12-25T19:05:01Z"
  finalizers:
  - sealane.dev/finalizer
  generation: 1
  name: app
  namespace: default
  resourceVersion: "412"
  uid: "5f4f9649-346d-43f0-8271-f32f3f7fa2e5"
spec:
  dependsOn:
  - kind: Stack
    name: platform
  drift:
    repair: true
  path: app
  provider:
    namespace: apps
  sourceRef:
    kind: GitSource
    name: source
  substitute:
    REGION: eu
  substituteFrom:
  - kind: ConfigMap
    name: settings
status:
  applied:
    fingerprint: v1:51b2a217aacb00a901a0e4e9a036f2db
    message: "1 created"
    origin: GitSource/default/source
    time: "2026-12-25T19:05:16Z"
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:16Z"
    message: "applied main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3: 1 created"
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T19:05:16Z"
    message: all is as it was applied
    observedGeneration: 1
    reason: InSync
    status: "False"
    type: Drifted
  history:
  - action: Apply
    endTime: "2026-12-25T19:05:16Z"
    generation: 1
    id: app-1-d4cdac9b
    message: "1 created"
    result: Succeeded
    revision: main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
    startTime: "2026-12-25T19:05:16Z"
  inventory:
  - apiVersion: v1
    kind: ConfigMap
    names:
    - the-app
    namespace: apps
  lastAppliedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  lastAttemptedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  observedGeneration: 1
  renderedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  runCount: 1
  target:
    identity: "16d549b2-b5e8-45be-aae9-46edbb78cdb4"
---
apiVersion: sealane.dev/v1
kind: ManifestSet
metadata:
  creationTimestamp: "2026-12-25T19:05:36Z"
  finalizers:
  - sealane.dev/finalizer
  generation: 1
  name: gated
  namespace: default
  resourceVersion: "408"
  uid: "94b374e5-a713-4c0b-994c-d0f535d9ea2b"
spec:
  approval: Always
  path: gated
  provider:
    namespace: apps
  sourceRef:
    kind: GitSource
    name: source
status:
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:39Z"
    message: "plan a3298c66bfee2f88 waits for approval: 1 to create; run `sealane approve ManifestSet/gated`, or annotate it with sealane.dev/approve=a3298c66bfee2f88"
    observedGeneration: 1
    reason: AwaitingApproval
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T19:05:39Z"
    message: "plan a3298c66bfee2f88 waits for approval: 1 to create; run `sealane approve ManifestSet/gated`, or annotate it with sealane.dev/approve=a3298c66bfee2f88"
    observedGeneration: 1
    reason: AwaitingApproval
    status: "True"
    type: Reconciling
  observedGeneration: 1
  plan:
    action: Apply
    basis: v1:e76dce2a48e4937bc783bde74e360d88
    changes:
    - action: Create
      fields:
      - after: "\"no\""
        path: data.open
      - after: "\"local/ManifestSet/default/gated\""
        path: "metadata.annotations[\"sealane.dev/owner\"]"
      - after: "\"local\""
        path: "metadata.labels[\"sealane.dev/hub\"]"
      resource: ConfigMap apps/gated
    id: a3298c66bfee2f88
    revision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
    summary: "1 to create"
    time: "2026-12-25T19:05:39Z"
    waiting: true
---
apiVersion: sealane.dev/v1
kind: ManifestSet
metadata:
  annotations:
    sealane.dev/cluster: canary
    sealane.dev/rollout: "2"
    sealane.dev/written: "2026-12-25T19:05:39Z"
  creationTimestamp: "2026-12-25T19:05:04Z"
  finalizers:
  - sealane.dev/finalizer
  generation: 2
  labels:
    sealane.dev/release: web
  name: web-canary
  namespace: default
  resourceVersion: "417"
  uid: "5c784954-74d4-438d-957a-3aa1f5608d20"
spec:
  clusterRef:
    name: canary
  path: web
  pinnedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  sourceRef:
    kind: GitSource
    name: source
  substitute:
    REGION: eu
  substituteFrom:
  - kind: ConfigMap
    name: settings-13edf4c27f
status:
  applied:
    fingerprint: v1:9b6b6caae78c39816f136185b0abf54a
    message: "1 updated"
    time: "2026-12-25T19:05:40Z"
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:40Z"
    message: "applied main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3: 1 updated"
    observedGeneration: 2
    reason: Succeeded
    status: "True"
    type: Ready
  history:
  - action: Apply
    endTime: "2026-12-25T19:05:40Z"
    generation: 2
    id: web-canary-2-14c5607e
    message: "1 updated"
    result: Succeeded
    revision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
    startTime: "2026-12-25T19:05:39Z"
  - action: Apply
    endTime: "2026-12-25T19:05:05Z"
    generation: 1
    id: web-canary-1-b2c207dd
    message: "1 created"
    result: Succeeded
    revision: main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
    startTime: "2026-12-25T19:05:04Z"
  inventory:
  - apiVersion: v1
    kind: ConfigMap
    names:
    - web
    namespace: canary
  lastAppliedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  lastAttemptedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  observedGeneration: 2
  renderedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  runCount: 2
  target:
    cluster: canary
    identity: "16d549b2-b5e8-45be-aae9-46edbb78cdb4"
---
apiVersion: sealane.dev/v1
kind: ManifestSet
metadata:
  annotations:
    sealane.dev/cluster: rest
    sealane.dev/rollout: "1"
    sealane.dev/written: "2026-12-25T19:05:06Z"
  creationTimestamp: "2026-12-25T19:05:06Z"
  finalizers:
  - sealane.dev/finalizer
  generation: 1
  labels:
    sealane.dev/release: web
  name: web-rest
  namespace: default
  resourceVersion: "345"
  uid: "20a89592-b4f7-4fe3-86f7-3318ca7a36ee"
spec:
  clusterRef:
    name: rest
  path: web
  pinnedRevision: main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
  sourceRef:
    kind: GitSource
    name: source
  substitute:
    REGION: us
  substituteFrom:
  - kind: ConfigMap
    name: settings-13edf4c27f
status:
  applied:
    fingerprint: v1:52af43cb48ba0a2afb7ad415b9e4461a
    message: "1 created"
    time: "2026-12-25T19:05:07Z"
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:07Z"
    message: "applied main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8: 1 created"
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  history:
  - action: Apply
    endTime: "2026-12-25T19:05:07Z"
    generation: 1
    id: web-rest-1-66b31ae5
    message: "1 created"
    result: Succeeded
    revision: main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
    startTime: "2026-12-25T19:05:07Z"
  inventory:
  - apiVersion: v1
    kind: ConfigMap
    names:
    - web
    namespace: rest
  lastAppliedRevision: main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
  lastAttemptedRevision: main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
  observedGeneration: 1
  renderedRevision: main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
  runCount: 1
  target:
    cluster: rest
    identity: "16d549b2-b5e8-45be-aae9-46edbb78cdb4"
---
apiVersion: sealane.dev/v1
kind: ChartRelease
metadata:
  creationTimestamp: "2026-12-25T19:05:01Z"
  finalizers:
  - sealane.dev/finalizer
  generation: 1
  name: worker
  namespace: default
  resourceVersion: "404"
  uid: facff182-6830-45f6-815a-d1ccf7d9937c
spec:
  chart: chart
  provider:
    namespace: apps
  sourceRef:
    kind: GitSource
    name: source
  values:
    colour: red
  valuesFrom:
  - kind: Secret
    name: secrets
    targetPath: token
    valuesKey: token
status:
  applied:
    fingerprint: v1:a0b1db876b789aa57b85efb372900629
    message: worker 1.0.0 is revision 1
    origin: GitSource/default/source
    time: "2026-12-25T19:05:08Z"
  chart: worker
  chartDigest: sha256:ea8c2f20befd8136e3f9701e088d158e66a9b1c64910ef50026d4f402e099e3a
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:08Z"
    message: "applied main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3: worker 1.0.0 is revision 1"
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  history:
  - action: Apply
    endTime: "2026-12-25T19:05:08Z"
    generation: 1
    id: worker-1-7bb747ef
    message: worker 1.0.0 is revision 1
    result: Succeeded
    revision: main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
    startTime: "2026-12-25T19:05:04Z"
  inventory:
  - apiVersion: v1
    kind: ConfigMap
    names:
    - worker
    namespace: apps
  lastAppliedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  lastAttemptedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  name: worker
  namespace: apps
  observedGeneration: 1
  resourceNames:
    ConfigMap/v1:
    - apps/worker
  revision: 1
  runCount: 1
  status: deployed
  target:
    identity: "16d549b2-b5e8-45be-aae9-46edbb78cdb4"
    namespace: apps
    release: worker
  version: "1.0.0"
---
apiVersion: sealane.dev/v1
kind: IngressController
metadata:
  creationTimestamp: "2026-12-25T19:05:01Z"
  finalizers:
  - sealane.dev/finalizer
  generation: 1
  name: edge
  namespace: default
  resourceVersion: "406"
  uid: "318835d8-b88b-45fa-94bd-da0d363d6ea4"
spec:
  controller:
    config:
      use-forwarded-headers: "true"
    ingressClassResource:
      name: edge
    replicaCount: 2
  helmOptions:
    chart: ingress
    namespace: apps
    skipAwait: true
  sourceRef:
    kind: GitSource
    name: source
status:
  applied:
    fingerprint: v1:1fb970b051e620bc7eeb2ab4b9149ae9
    message: ingress 1.0.0 is revision 1
    origin: GitSource/default/source
    time: "2026-12-25T19:05:07Z"
  chart: ingress
  chartDigest: sha256:2717160496f920284fb2ad2e719bf79fa85cb45185df2b4c4dbea5d9d1702b27
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:07Z"
    message: "applied main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3: ingress 1.0.0 is revision 1"
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  history:
  - action: Apply
    endTime: "2026-12-25T19:05:07Z"
    generation: 1
    id: edge-1-79d85439
    message: ingress 1.0.0 is revision 1
    result: Succeeded
    revision: main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
    startTime: "2026-12-25T19:05:04Z"
  ingressClass: edge
  inventory:
  - apiVersion: v1
    kind: ConfigMap
    names:
    - edge
    namespace: apps
  lastAppliedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  lastAttemptedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  name: edge
  namespace: apps
  observedGeneration: 1
  resourceNames:
    ConfigMap/v1:
    - apps/edge
  revision: 1
  runCount: 1
  status: deployed
  target:
    identity: "16d549b2-b5e8-45be-aae9-46edbb78cdb4"
    namespace: apps
    release: edge
  version: "1.0.0"
---
apiVersion: sealane.dev/v1
kind: RolloutSequence
metadata:
  creationTimestamp: "2026-12-25T19:05:01Z"
  finalizers:
  - sealane.dev/finalizer
  generation: 2
  name: main
  namespace: default
  resourceVersion: "392"
  uid: "4ebb5b96-aeeb-4205-adf5-54b97484fe43"
spec:
  stages:
  - clusterSelector:
      labelSelector: "resource.labels.canary == 'true'"
    fleetProjects:
    - projects/prod
    name: canary
  - fleetProjects:
    - projects/prod
    name: rest
    requireApproval: true
status:
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:03Z"
    message: "2 clusters in 2 stages"
    observedGeneration: 2
    reason: Succeeded
    status: "True"
    type: Ready
  effectiveAutoUpgradeConfig:
    rolloutCreationScope:
      upgradeTypes:
      - CONTROL_PLANE_MINOR
      - CONTROL_PLANE_PATCH
      - NODE_MINOR
      - NODE_PATCH
  name: projects/default/locations/global/rolloutSequences/main
  observedGeneration: 2
  operationalState:
    state: ACTIVE
    stateChangeTime: "2026-12-25T19:05:03Z"
  stages:
  - clusters:
    - canary
    name: canary
  - clusters:
    - rest
    name: rest
  updateTime: "2026-12-25T19:05:38Z"
---
apiVersion: sealane.dev/v1
kind: FleetRelease
metadata:
  creationTimestamp: "2026-12-25T19:05:01Z"
  finalizers:
  - sealane.dev/finalizer
  generation: 1
  name: web
  namespace: default
  resourceVersion: "424"
  uid: db9965c9-ffdb-4985-b427-3b825b2b3706
spec:
  sequenceRef:
    name: main
  template:
    kind: ManifestSet
    spec:
      path: web
      sourceRef:
        kind: GitSource
        name: source
      substitute:
        REGION: "${cluster.values.region}"
      substituteFrom:
      - kind: ConfigMap
        name: settings
status:
  baseline: 2
  clusters: 2
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:41Z"
    message: "web-2: stage rest needs approval; run `sealane rollout approve web-2 --stage rest`"
    observedGeneration: 1
    reason: Waiting
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T19:05:39Z"
    message: "web-2: stage rest needs approval; run `sealane rollout approve web-2 --stage rest`"
    observedGeneration: 1
    reason: Waiting
    status: "True"
    type: Reconciling
  lastAppliedRevision: main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
  lastAttemptedRevision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
  latestRollout: web-2
  observedGeneration: 1
  readyClusters: 2
  rolloutCount: 2
  updatedClusters: 1
---
apiVersion: sealane.dev/v1
kind: Rollout
metadata:
  creationTimestamp: "2026-12-25T19:05:04Z"
  generation: 1
  labels:
    sealane.dev/release: web
  name: web-1
  namespace: default
  resourceVersion: "357"
  uid: "679663f8-4782-490d-8dfb-110bcfc29a99"
spec:
  frozen:
    clusters:
    - names:
      - canary
      values:
        region: eu
    - names:
      - rest
      values:
        region: us
    configMaps:
      settings: settings-13edf4c27f
    pins:
      "758101fea381d6f1":
        content: d1be1acb35ec6683cf60a337657bfff305d87f760c0c63d5eb285193157a5b33
    revision: main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
    template:
      kind: ManifestSet
      spec:
        path: web
        sourceRef:
          kind: GitSource
          name: source
        substitute:
          REGION: "${cluster.values.region}"
        substituteFrom:
        - kind: ConfigMap
          name: settings
  number: 1
  releaseRef:
    name: web
  sequenceRef:
    name: main
  trigger: AUTO
status:
  completeTime: "2026-12-25T19:05:08Z"
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:08Z"
    message: rolled out main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  layout: b69a9879a8df37c7
  message: rolled out main@sha1:834fec8e724ccf434d0fd71e3b9dbd7753c390a8
  observedGeneration: 1
  stages:
  - arrivalTime: "2026-12-25T19:05:04Z"
    clusters: 1
    done: 1
    endTime: "2026-12-25T19:05:06Z"
    name: canary
    soakStartTime: "2026-12-25T19:05:05Z"
    startTime: "2026-12-25T19:05:04Z"
    state: COMPLETED
  - arrivalTime: "2026-12-25T19:05:06Z"
    clusters: 1
    done: 1
    endTime: "2026-12-25T19:05:08Z"
    name: rest
    soakStartTime: "2026-12-25T19:05:08Z"
    startTime: "2026-12-25T19:05:06Z"
    state: COMPLETED
  state: COMPLETED
---
apiVersion: sealane.dev/v1
kind: Rollout
metadata:
  creationTimestamp: "2026-12-25T19:05:39Z"
  generation: 1
  labels:
    sealane.dev/release: web
  name: web-2
  namespace: default
  resourceVersion: "421"
  uid: "8009abc7-c83d-4ab9-96ab-16c947df63f0"
spec:
  frozen:
    clusters:
    - names:
      - canary
      values:
        region: eu
    - names:
      - rest
      values:
        region: us
    configMaps:
      settings: settings-13edf4c27f
    pins:
      "758101fea381d6f1":
        content: "2693341429d0b6465d55890479ac5ff08a6f37fb8d91036a39aca6f05badd810"
    revision: main@sha1:abe8239c14255adb61ae1457a8e0d2a58ae337c3
    template:
      kind: ManifestSet
      spec:
        path: web
        sourceRef:
          kind: GitSource
          name: source
        substitute:
          REGION: "${cluster.values.region}"
        substituteFrom:
        - kind: ConfigMap
          name: settings
  number: 2
  releaseRef:
    name: web
  sequenceRef:
    name: main
  trigger: AUTO
status:
  conditions:
  - lastTransitionTime: "2026-12-25T19:05:41Z"
    message: "stage rest needs approval; run `sealane rollout approve web-2 --stage rest`"
    observedGeneration: 1
    reason: Waiting
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T19:05:39Z"
    message: "stage rest needs approval; run `sealane rollout approve web-2 --stage rest`"
    observedGeneration: 1
    reason: Waiting
    status: "True"
    type: Reconciling
  currentStage: rest
  layout: b69a9879a8df37c7
  message: "stage rest needs approval; run `sealane rollout approve web-2 --stage rest`"
  observedGeneration: 1
  stages:
  - arrivalTime: "2026-12-25T19:05:39Z"
    clusters: 1
    done: 1
    endTime: "2026-12-25T19:05:41Z"
    name: canary
    soakStartTime: "2026-12-25T19:05:41Z"
    startTime: "2026-12-25T19:05:39Z"
    state: COMPLETED
  - arrivalTime: "2026-12-25T19:05:41Z"
    clusters: 1
    name: rest
    state: PENDING
  state: RUNNING
  waitingFor:
    message: "stage rest needs approval; run `sealane rollout approve web-2 --stage rest`"
    needsPerson: true
    reason: Approval
