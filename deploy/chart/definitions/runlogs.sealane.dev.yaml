apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runlogs.sealane.dev
  labels:
    app.kubernetes.io/part-of: sealane
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: "Prune=false,Delete=false"
    sealane.dev/prune: disabled
spec:
  group: sealane.dev
  scope: Namespaced
  names:
    kind: RunLog
    listKind: RunLogList
    plural: runlogs
    singular: runlog
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Kind
      type: string
      jsonPath: ".metadata.ownerReferences[0].kind"
    - name: Owner
      type: string
      jsonPath: ".metadata.ownerReferences[0].name"
    - name: Age
      type: date
      jsonPath: ".metadata.creationTimestamp"
    schema:
      openAPIV3Schema:
        type: object
        properties:
          apiVersion:
            type: string
            description: The API group and version.
          kind:
            type: string
            description: The kind of object.
          metadata:
            type: object
          runs:
            type: object
            additionalProperties:
              type: string
            description: "The end of each run's output, by the run's id."
        description: "The output of a deployable's runs, with secrets masked. Only the operator writes it."
