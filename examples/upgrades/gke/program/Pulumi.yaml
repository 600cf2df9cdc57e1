name: gke
runtime: yaml
description: A GKE cluster and one node pool, each at a version of its own.

config:
  location: {type: string}
  controlPlaneVersion: {type: string}
  nodeVersion: {type: string}

resources:
  cluster:
    type: gcp:container:Cluster
    properties:
      name: ${pulumi.stack}
      location: ${location}
      minMasterVersion: ${controlPlaneVersion}
      # In a release channel, GKE would upgrade the nodes by itself.
      releaseChannel: {channel: UNSPECIFIED}
      removeDefaultNodePool: true
      initialNodeCount: 1
  nodes:
    type: gcp:container:NodePool
    properties:
      name: main
      cluster: ${cluster.name}
      location: ${location}
      version: ${nodeVersion}
      nodeCount: 2
      management: {autoRepair: true, autoUpgrade: false}
      upgradeSettings: {maxSurge: 1, maxUnavailable: 0}
      nodeConfig: {machineType: e2-standard-2}

outputs:
  endpoint: https://${cluster.endpoint}
