# Written by `make generate` from sealane.operator.install. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- "../chart/definitions"
- sealane.yaml
configurations:
- images.yaml
