apiVersion: sealane.dev/v1
kind: IngressController
metadata:
  name: public
spec:
  helmOptions:
    namespace: ingress
    createNamespace: true
  controller:
    replicaCount: 2
    ingressClassResource: {name: public}
    config: {use-forwarded-headers: true}
    addHeaders: {X-Content-Type-Options: nosniff}
    service: {type: NodePort}
