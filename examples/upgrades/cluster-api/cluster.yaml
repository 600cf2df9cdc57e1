# No ClusterClass: a topology has one version, and would take the nodes along with no soak between.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: "${name}"}
spec:
  clusterNetwork:
    pods: {cidrBlocks: [192.168.0.0/16]}
    services: {cidrBlocks: [10.128.0.0/12]}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: "${name}"}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DockerCluster, name: "${name}"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerCluster
metadata: {name: "${name}"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata: {name: "${name}"}
spec:
  template:
    spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: "${name}"}
spec:
  version: v${controlPlane}
  replicas: 1
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DockerMachineTemplate, name: "${name}"}
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
        certSANs: [localhost, 127.0.0.1, host.docker.internal]
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: "${name}"}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          # The machines share the host's disk, which may look full.
          kubeletExtraArgs:
            - {name: eviction-hard, value: "nodefs.available<0%,imagefs.available<0%"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: "${name}"}
spec:
  clusterName: ${name}
  replicas: 2
  selector:
    matchLabels: {cluster.x-k8s.io/cluster-name: "${name}", pool: main}
  template:
    metadata:
      labels: {cluster.x-k8s.io/cluster-name: "${name}", pool: main}
    spec:
      clusterName: ${name}
      version: v${nodes}
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: "${name}"}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DockerMachineTemplate, name: "${name}"}
