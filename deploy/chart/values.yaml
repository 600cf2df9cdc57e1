# Written by `make generate` from sealane.operator.install. Do not edit.

# For the operator and its Jobs. None is published, so build one from the Dockerfile.
image: localhost/sealane:0.1.0

# For the operator's pods, each as {name: NAME}.
imagePullSecrets: []

# The replicas of each shard. One leads, and the others stand by.
replicas: 2

# Watch only these namespaces, with rights in no other. By default, the whole cluster.
watchNamespaces: []

# Only these kinds and what they need, with only their CRDs and rights. By default, all.
kinds: []

# A Deployment for each name, acting on the objects that its label selector matches.
shards: {}

# The namespaces of controllers whose Lease to share, so that the two never act together.
takeOver:
  pulumiV1: []
  pulumiV2: []
  cloudformation: []

# `job` runs each program in its own pod. `process` gives it all the operator's rights.
runner: job

# Deny the drop-in kinds access to the operator's environment and disk.
isolateTenants: false

# The least spec.approval for each namespace, or glob of them. Editors cannot lower it.
minimumApproval: {}

# The Secret whose key `token` signs pushes. It turns on the receiver and its Service.
webhookSecret: ""

# The Secret with the URLs to notify.
notifySecret: ""

# An existing service account to run as. By default, one is created.
serviceAccount: ""

# For the service account that is created, such as a cloud role.
serviceAccountAnnotations: {}

# Install the CRDs. They are never removed.
crds: true

# More flags for `sealane operator`.
args: []

# More variables, as in a container.
env: []

# As in a container.
envFrom: []

# For the operator's container. With `runner: process`, programs run within these too.
resources:
  requests:
    cpu: "200m"
    memory: "512Mi"
  limits:
    memory: "4Gi"

# More volumes, as in a pod.
volumes: []

# Where those volumes are mounted in the operator's container.
volumeMounts: []

# For the operator's pods.
podAnnotations: {}

# As in a pod.
nodeSelector: {}

# As in a pod.
tolerations: []
