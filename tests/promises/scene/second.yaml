# Applied with a second commit, to leave a rollout half done and a plan unapproved.
apiVersion: sealane.dev/v1
kind: RolloutSequence
metadata: {name: main}
spec:
  stages:
    - name: canary
      fleetProjects: [projects/prod]
      clusterSelector: {labelSelector: "resource.labels.canary == 'true'"}
    - {name: rest, fleetProjects: [projects/prod], requireApproval: true}
---
apiVersion: sealane.dev/v1
kind: ManifestSet
metadata: {name: gated}
spec:
  sourceRef: {kind: GitSource, name: source}
  path: gated
  provider: {namespace: apps}
  approval: Always
