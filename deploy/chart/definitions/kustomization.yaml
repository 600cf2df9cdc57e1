# Written by `make generate` from sealane.operator.install. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- gitsources.sealane.dev.yaml
- programs.pulumi.com.yaml
- clusters.sealane.dev.yaml
- stacks.pulumi.com.yaml
- cloudformationstacks.cloudformation.contrib.fluxcd.io.yaml
- manifestsets.sealane.dev.yaml
- chartreleases.sealane.dev.yaml
- ingresscontrollers.sealane.dev.yaml
- rolloutsequences.sealane.dev.yaml
- fleetreleases.sealane.dev.yaml
- rollouts.sealane.dev.yaml
- runlogs.sealane.dev.yaml
