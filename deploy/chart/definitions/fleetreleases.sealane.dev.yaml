apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetreleases.sealane.dev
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
    kind: FleetRelease
    listKind: FleetReleaseList
    plural: fleetreleases
    singular: fleetrelease
    categories:
    - sealane
    shortNames:
    - frel
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
    - name: Clusters
      type: integer
      jsonPath: ".status.clusters"
    - name: Updated
      type: integer
      jsonPath: ".status.updatedClusters"
    - name: Healthy
      type: integer
      jsonPath: ".status.readyClusters"
    - name: Rollout
      type: string
      jsonPath: ".status.latestRollout"
    - name: Status
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
    - name: Age
      type: date
      jsonPath: ".metadata.creationTimestamp"
    - name: Sequence
      type: string
      jsonPath: ".spec.sequenceRef.name"
      priority: 1
    - name: Kind
      type: string
      jsonPath: ".spec.template.kind"
      priority: 1
    - name: Revision
      type: string
      jsonPath: ".status.lastAppliedRevision"
      priority: 1
    - name: Suspended
      type: boolean
      jsonPath: ".spec.suspend"
      priority: 1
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
          spec:
            type: object
            properties:
              sequenceRef:
                type: object
                properties:
                  name:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: "Its name, in this object's namespace."
                required:
                - name
                description: The RolloutSequence whose clusters get a child each.
              template:
                type: object
                properties:
                  kind:
                    type: string
                    enum:
                    - Stack
                    - CloudFormationStack
                    - ManifestSet
                    - ChartRelease
                    - IngressController
                    x-kubernetes-validations:
                    - rule: "self == oldSelf"
                      message: "cannot change; create another FleetRelease"
                    description: The kind of the children. It cannot change.
                  metadata:
                    type: object
                    properties:
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: Labels for each child.
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: Annotations for each child.
                    description: Labels and annotations for the children.
                  spec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "A child's spec, with `${cluster.name}`, `${cluster.labels.KEY}`, `${cluster.values.KEY}`."
                required:
                - kind
                - spec
                description: What each child looks like.
              clusterSelector:
                type: object
                properties:
                  labelSelector:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: "CEL over a Cluster's labels, such as `resource.labels.canary == 'true'`."
                required:
                - labelSelector
                description: "Only these of the sequence's clusters."
              dependsOn:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: "Its name, in this object's namespace."
                  required:
                  - name
                maxItems: 50
                description: FleetReleases whose child on the same cluster must be Ready first.
              liveSecrets:
                type: array
                items:
                  type: string
                  maxLength: 253
                  pattern: "^[-.a-z0-9*]+$"
                maxItems: 100
                description: "Names of Secrets whose changes reach every cluster at once. `*` matches any text."
              suspend:
                type: boolean
                description: "Start no Rollout, and pause those under way. An undo still goes ahead."
              deletionPolicy:
                type: string
                enum:
                - DELETE
                - PREVENT
                - ABANDON
                description: "When this object is deleted: delete its children, refuse to go, or leave them."
              historyLimit:
                type: integer
                format: int64
                minimum: 0
                maximum: 100
                description: "How many finished Rollouts to keep, beside those that are still needed."
            required:
            - sequenceRef
            - template
            description: "What to deploy, and in which order."
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation of the spec that this status describes.
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: The aspect that this condition is about.
                    status:
                      type: string
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      description: "A stable word for why, meant for programs."
                    message:
                      type: string
                      description: "The cause and the fix, meant for users."
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: "When `status` last changed. For `Reconciling`, a new reason or a new spec counts too."
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation of the spec that it describes.
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: "`Ready`, with `Reconciling` or `Stalled` beside it while it is not true."
              blockedBy:
                type: object
                properties:
                  kind:
                    type: string
                    description: Its kind.
                  namespace:
                    type: string
                    description: Its namespace.
                  name:
                    type: string
                    description: Its name.
                required:
                - kind
                - namespace
                - name
                description: "The object that this one waits for, or fails because of."
              handledRequests:
                type: object
                additionalProperties:
                  type: string
                description: "The value last acted on, for each annotation that requests a run."
              rolloutCount:
                type: integer
                format: int64
                description: The number of its newest Rollout.
              latestRollout:
                type: string
                description: "That Rollout's name."
              baseline:
                type: integer
                format: int64
                description: "The number of the Rollout that the inputs are compared with, to tell if they changed."
              lastAppliedRevision:
                type: string
                description: The revision of the last good Rollout.
              lastAttemptedRevision:
                type: string
                description: The revision of the newest Rollout.
              clusters:
                type: integer
                format: int64
                description: How many clusters it is for.
              updatedClusters:
                type: integer
                format: int64
                description: How many of them have been given the newest Rollout.
              readyClusters:
                type: integer
                format: int64
                description: How many of them have a child that is Ready.
              departed:
                type: array
                items:
                  type: object
                  properties:
                    cluster:
                      type: string
                      description: The Cluster that is no longer selected.
                    child:
                      type: string
                      description: The name of the child that is kept.
                  required:
                  - cluster
                  - child
                description: "Children of clusters that are no longer selected. `sealane rollout prune` deletes them."
            description: How far it has come.
            x-kubernetes-map-type: atomic
        description: "One deployable on every cluster of a sequence, changed stage by stage."
        required:
        - spec
