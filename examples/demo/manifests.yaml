# run.py fills in each $NAME, and gives the result to `sealane up`.
apiVersion: sealane.dev/v1
kind: GitSource
metadata:
  name: infra
spec:
  url: $REPOSITORY
  ref:
    branch: main
  interval: 1s
---
apiVersion: v1
kind: Secret
metadata:
  name: pulumi
stringData:
  passphrase: only-for-the-demo
---
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: greeting
spec:
  sourceRef:
    kind: GitSource
    name: infra
  repoDir: program
  watchPaths: [program]
  stack: dev
  backend: $BACKEND
  config:
    path: $FILE
  envRefs:
    PULUMI_CONFIG_PASSPHRASE:
      type: Secret
      secret:
        name: pulumi
        key: passphrase
