# Written by `make generate` from sealane.operator.install. Do not edit.

# None
image: localhost/sealane:0.1.0

# None
imagePullSecrets: []

# None
replicas: 2

# None
watchNamespaces: []

# None
kinds: []

# None
shards: {}

# None
takeOver:
  pulumiV1: []
  pulumiV2: []
  cloudformation: []

# None
runner: process

# None
isolateTenants: false

# None
webhookSecret: ""

# None
notifySecret: ""

# None
serviceAccount: ""

# None
serviceAccountAnnotations: {}

# None
crds: true

# None
args: []

# None
env: []

# None
envFrom: []

# None
resources:
  requests:
    cpu: "200m"
    memory: "512Mi"
  limits:
    memory: "4Gi"

# None
volumes: []

# None
volumeMounts: []

# None
podAnnotations: {}

# None
nodeSelector: {}

# None
tolerations: []
