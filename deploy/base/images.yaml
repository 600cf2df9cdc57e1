# Written by `make generate` from sealane.operator.install. Do not edit.
images:
- kind: Deployment
  path: "spec/template/spec/containers[]/env[]/value"
