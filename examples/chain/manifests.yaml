# Put the URL of a git repository that holds source/ in place of REPOSITORY, and the path of a
# cluster's kubeconfig in place of MEMBER. Nothing here has dependsOn: outputs set the order.
apiVersion: sealane.dev/v1
kind: GitSource
metadata: {name: chain}
spec:
  url: REPOSITORY
---
apiVersion: v1
kind: Secret
metadata: {name: pulumi}
stringData: {PULUMI_CONFIG_PASSPHRASE: only-for-the-example}
---
apiVersion: cloudformation.contrib.fluxcd.io/v1alpha1
kind: CloudFormationStack
metadata: {name: queue}
spec:
  sourceRef: {kind: GitSource, name: chain}
  templatePath: queue.yaml
  stackName: chain-queue
  region: us-west-2
  interval: 1h
  destroyStackOnDeletion: true
  writeOutputs: {configMap: queue-outputs}
---
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: platform}
spec:
  sourceRef: {kind: GitSource, name: chain}
  repoDir: program
  watchPaths: [program]
  stack: dev
  backend: file://./state
  envSecrets: [pulumi]
  configRef:
    queueArn: {name: queue-outputs, key: QueueArn}
  secretsRef:
    kubeconfig:
      type: FS
      filesystem:
        path: MEMBER
  destroyOnFinalize: true
  writeOutputs: {configMap: platform-outputs, secret: platform-outputs}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: member}
spec:
  kubeconfigRef: {name: platform-outputs, key: kubeconfig}
---
apiVersion: sealane.dev/v1
kind: ChartRelease
metadata: {name: worker}
spec:
  sourceRef: {kind: GitSource, name: chain}
  chart: chart
  clusterRef: {name: member}
  valuesFrom:
    - {kind: ConfigMap, name: platform-outputs, valuesKey: queue, targetPath: queue}
