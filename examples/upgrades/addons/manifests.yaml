apiVersion: sealane.dev/v1
kind: GitSource
metadata: {name: infra}
spec:
  url: https://example.com/you/sealane.git
  ref: {branch: main}
---
apiVersion: sealane.dev/v1
kind: RolloutSequence
metadata: {name: main}
spec:
  availableVersions: ["1.33.5", "1.34.1"]
  # Each cluster takes these after its control plane, and before its nodes.
  addons:
    - name: kube-proxy
      values:
        "1.33": {tag: v1.33.5}
        "1.34": {tag: v1.34.1}
  stages:
    - {name: test, fleetProjects: [projects/test], soakDuration: 1d}
    - {name: prod, fleetProjects: [projects/prod]}
---
apiVersion: sealane.dev/v1
kind: FleetRelease
metadata: {name: kube-proxy}
spec:
  sequenceRef: {name: main}
  template:
    kind: ManifestSet
    spec:
      sourceRef: {kind: GitSource, name: infra}
      path: examples/upgrades/addons/kube-proxy
      substitute: {TAG: "${cluster.values.tag}"}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: canary}
spec:
  fleet: test
  kubeconfigRef: {name: canary-kubeconfig}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: live}
spec:
  fleet: prod
  kubeconfigRef: {name: live-kubeconfig}
