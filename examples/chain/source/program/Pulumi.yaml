# Stands for a program that makes a cluster. It is handed one, so that no cloud is needed.
name: platform
runtime: yaml
config:
  queueArn: {type: string}
  kubeconfig: {type: string, secret: true}
outputs:
  kubeconfig: ${kubeconfig}
  queue: ${queueArn}
