apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: programs.pulumi.com
  labels:
    app.kubernetes.io/part-of: sealane
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: "Prune=false,Delete=false"
    sealane.dev/prune: disabled
spec:
  group: pulumi.com
  scope: Namespaced
  names:
    kind: Program
    listKind: ProgramList
    plural: programs
    singular: program
    categories:
    - sealane
    - pulumi
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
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
          program:
            type: object
            properties:
              configuration:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    type:
                      type: string
                      enum:
                      - String
                      - Number
                      - "List<Number>"
                      - "List<String>"
                      description: The type that the value must have.
                    default:
                      x-kubernetes-preserve-unknown-fields: true
                      description: The value when the stack sets none.
                description: The config keys that the program takes.
              variables:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Named expressions.
              resources:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    type:
                      type: string
                      minLength: 1
                      description: "Its type token, such as `aws:s3:Bucket`."
                    properties:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Its inputs.
                    options:
                      type: object
                      properties:
                        additionalSecretOutputs:
                          type: array
                          items:
                            type: string
                          description: More output properties to encrypt.
                        aliases:
                          type: array
                          items:
                            type: string
                          description: "Earlier URNs, so that a rename replaces nothing."
                        customTimeouts:
                          type: object
                          properties:
                            create:
                              type: string
                              description: "The limit for creating it, such as `10m`."
                            update:
                              type: string
                              description: The limit for updating it.
                            delete:
                              type: string
                              description: The limit for deleting it.
                          description: "Limits in place of the provider's own."
                        deleteBeforeReplace:
                          type: boolean
                          description: "When replacing, remove the old resource first."
                        dependsOn:
                          type: array
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                          description: "Resources that must come first, beyond those it refers to."
                        ignoreChanges:
                          type: array
                          items:
                            type: string
                          description: Properties whose differences cause no update.
                        import:
                          type: string
                          description: The id of an existing resource to take over.
                        parent:
                          x-kubernetes-preserve-unknown-fields: true
                          description: The resource to nest it under.
                        protect:
                          type: boolean
                          description: Refuse to delete it.
                        provider:
                          x-kubernetes-preserve-unknown-fields: true
                          description: The provider resource that manages it.
                        providers:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: "Provider resources for its children, by package."
                        version:
                          type: string
                          description: The version of the provider plugin.
                      description: How Pulumi treats it.
                    get:
                      type: object
                      properties:
                        id:
                          type: string
                          minLength: 1
                          description: The id that its provider knows it by.
                        state:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: Properties that help to find it.
                      required:
                      - id
                      description: "Read an existing resource, and do not manage it."
                  required:
                  - type
                description: "The resources, by logical name."
              outputs:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The expressions that the stack exports.
              packages:
                type: object
                additionalProperties:
                  type: string
                description: "Pulumi packages to install first: a source for each name."
            description: "The program, as it would stand in `Pulumi.yaml`."
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status describes.
              artifact:
                type: object
                properties:
                  revision:
                    type: string
                    description: The generation that the project was made from.
                  digest:
                    type: string
                    description: A hash of the project file.
                  size:
                    type: integer
                    format: int64
                    description: Its size in bytes.
                  path:
                    type: string
                    description: Its name.
                  lastUpdateTime:
                    type: string
                    format: date-time
                    description: When it was made.
                  url:
                    type: string
                    description: "Never set: Stacks read a Program from the API server, so nothing serves it."
                  metadata:
                    type: object
                    additionalProperties:
                      type: string
                    description: Never set. Kept so that stored objects open whole.
                description: The project made from the program.
            description: What was made of it.
        description: "A Pulumi YAML program that a Stack names in `programRef`. Its name is the project's name."
