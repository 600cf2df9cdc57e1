# Every kind, with as many of the inputs that go into a fingerprint as work with no network.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: apps}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: canary}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: rest}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {COLOUR: blue}}
  - apiVersion: v1
    kind: Secret
    metadata: {name: secrets}
    stringData: {PULUMI_CONFIG_PASSPHRASE: only-for-the-fixture, token: not-a-real-token}
---
apiVersion: sealane.dev/v1
kind: GitSource
metadata: {name: source}
spec: {url: REPOSITORY, ref: {branch: main}}
---
apiVersion: pulumi.com/v1
kind: Program
metadata: {name: greeting}
program:
  outputs: {text: hello}
---
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: greeting}
spec:
  programRef: {name: greeting}
  stack: dev
  backend: file://./state
  envSecrets: [secrets]
---
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: platform}
spec:
  sourceRef: {kind: GitSource, name: source}
  repoDir: program
  watchPaths: [program]
  stack: dev
  backend: file://./state
  envSecrets: [secrets]
  config: {size: small}
  secretsRef:
    token: {type: Secret, secret: {name: secrets, key: token}}
  destroyOnFinalize: true
  writeOutputs: {configMap: platform-outputs, secret: platform-outputs}
---
apiVersion: cloudformation.contrib.fluxcd.io/v1alpha1
kind: CloudFormationStack
metadata: {name: queue}
spec:
  sourceRef: {kind: GitSource, name: source}
  templatePath: queue.yaml
  stackName: queue
  region: us-west-2
  interval: 1h
  stackParameters: [{key: Stage, value: prod}]
  stackTags: [{key: team, value: web}]
---
apiVersion: sealane.dev/v1
kind: ManifestSet
metadata: {name: app}
spec:
  sourceRef: {kind: GitSource, name: source}
  path: app
  provider: {namespace: apps}
  substitute: {REGION: eu}
  substituteFrom: [{kind: ConfigMap, name: settings}]
  dependsOn: [{kind: Stack, name: platform}]
  drift: {repair: true}
---
apiVersion: sealane.dev/v1
kind: ChartRelease
metadata: {name: worker}
spec:
  sourceRef: {kind: GitSource, name: source}
  chart: chart
  provider: {namespace: apps}
  values: {colour: red}
  valuesFrom: [{kind: Secret, name: secrets, valuesKey: token, targetPath: token}]
---
apiVersion: sealane.dev/v1
kind: IngressController
metadata: {name: edge}
spec:
  sourceRef: {kind: GitSource, name: source}
  helmOptions: {chart: ingress, namespace: apps, skipAwait: true}
  controller:
    replicaCount: 2
    ingressClassResource: {name: edge}
    config: {use-forwarded-headers: true}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: canary, labels: {canary: "true"}}
spec: {fleet: prod, provider: {namespace: canary}, values: {region: eu}}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: rest}
spec: {fleet: prod, provider: {namespace: rest}, values: {region: us}}
---
apiVersion: sealane.dev/v1
kind: RolloutSequence
metadata: {name: main}
spec:
  stages:
    - name: canary
      fleetProjects: [projects/prod]
      clusterSelector: {labelSelector: "resource.labels.canary == 'true'"}
    - {name: rest, fleetProjects: [projects/prod]}
---
apiVersion: sealane.dev/v1
kind: FleetRelease
metadata: {name: web}
spec:
  sequenceRef: {name: main}
  template:
    kind: ManifestSet
    spec:
      sourceRef: {kind: GitSource, name: source}
      path: web
      substitute: {REGION: "${cluster.values.region}"}
      substituteFrom: [{kind: ConfigMap, name: settings}]
