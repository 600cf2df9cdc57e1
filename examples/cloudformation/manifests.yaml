# Put the URL of a git repository that holds the templates in place of REPOSITORY.
apiVersion: sealane.dev/v1
kind: GitSource
metadata:
  name: templates
spec:
  url: REPOSITORY
  ref:
    branch: main
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: queue
data:
  RetentionSeconds: "3600"
---
apiVersion: cloudformation.contrib.fluxcd.io/v1alpha1
kind: CloudFormationStack
metadata:
  name: queue
spec:
  stackName: example-queue
  region: us-west-2
  sourceRef:
    kind: GitSource
    name: templates
  templatePath: queue.yaml
  interval: 1h
  stackParameters:
    - key: Stage
      value: dev
  parametersFrom:
    - kind: ConfigMap
      name: queue
  destroyStackOnDeletion: true
