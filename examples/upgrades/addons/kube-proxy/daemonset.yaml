# The ServiceAccount and the ConfigMap are those that kubeadm creates.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system}
spec:
  selector:
    matchLabels: {k8s-app: kube-proxy}
  template:
    metadata:
      labels: {k8s-app: kube-proxy}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      serviceAccountName: kube-proxy
      tolerations: [{operator: Exists}]
      containers:
        - name: kube-proxy
          image: example.com/kube-proxy:${TAG}
          command: [kube-proxy, --config=/var/lib/kube-proxy/config.conf]
          securityContext: {privileged: true}
          volumeMounts: [{name: config, mountPath: /var/lib/kube-proxy}]
      volumes: [{name: config, configMap: {name: kube-proxy}}]
