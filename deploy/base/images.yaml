# Written by `make generate` from sealane.operator.installation. Do not edit.
images:
- kind: Deployment
  path: "spec/template/spec/containers[]/env[]/value"
