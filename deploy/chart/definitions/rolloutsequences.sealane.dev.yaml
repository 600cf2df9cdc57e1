apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutsequences.sealane.dev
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
    kind: RolloutSequence
    listKind: RolloutSequenceList
    plural: rolloutsequences
    singular: rolloutsequence
    categories:
    - sealane
    shortNames:
    - seq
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
    - name: State
      type: string
      jsonPath: ".status.operationalState.state"
    - name: Status
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
    - name: Age
      type: date
      jsonPath: ".metadata.creationTimestamp"
    - name: On Failure
      type: string
      jsonPath: ".spec.onFailure"
      priority: 1
    - name: Control Planes
      type: string
      jsonPath: ".status.targetControlPlaneVersion"
      priority: 1
    - name: Nodes
      type: string
      jsonPath: ".status.targetNodeVersion"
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
              stages:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      pattern: "^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$"
                      description: "Names it in status and in commands. By default `stage-1`, `stage-2` and so on."
                    fleetProjects:
                      type: array
                      items:
                        type: string
                        maxLength: 128
                        pattern: "^(projects/)?[^/\\s]+$"
                      minItems: 1
                      maxItems: 50
                      description: "Fleets, each as `projects/NAME`: the Clusters of this namespace whose `fleet` is NAME."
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
                      description: "Selects some of those Clusters. By default, all that no earlier stage has taken."
                    soakDuration:
                      type: string
                      pattern: "^(0|(([0-9]{1,12}(\\.[0-9]{0,12})?|\\.[0-9]{1,12})(ns|us|µs|μs|ms|s|m|h|d)){1,8})$"
                      description: How long its clusters must stay healthy before the change goes on. At most 30 days.
                    values:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: "Values for its clusters. They override the sequence's."
                    maxConcurrency:
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      pattern: "^(100|[0-9]{1,2})%$"
                      description: "How many of its clusters take a change at once: a count or a percentage. At least one."
                    maxFailures:
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      pattern: "^(100|[0-9]{1,2})%$"
                      description: "How many of its clusters may fail without failing the rollout: a count or a percentage."
                    deadline:
                      type: string
                      pattern: "^(0|(([0-9]{1,12}(\\.[0-9]{0,12})?|\\.[0-9]{1,12})(ns|us|µs|μs|ms|s|m|h|d)){1,8})$"
                      description: "How long a cluster may take to become healthy. By default 1h, or 6h for an upgrade."
                    requireApproval:
                      type: boolean
                      description: Start on this stage only once a user has approved the rollout for it.
                    allowEmpty:
                      type: boolean
                      description: "For the first stage: go on even if no cluster in it ran the change."
                    checks:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 63
                            description: Names it in status.
                          interval:
                            type: string
                            pattern: "^(0|(([0-9]{1,12}(\\.[0-9]{0,12})?|\\.[0-9]{1,12})(ns|us|µs|μs|ms|s|m|h|d)){1,8})$"
                            description: "How often it runs, on each cluster that has the change."
                          timeout:
                            type: string
                            pattern: "^(0|(([0-9]{1,12}(\\.[0-9]{0,12})?|\\.[0-9]{1,12})(ns|us|µs|μs|ms|s|m|h|d)){1,8})$"
                            description: "How long to wait for a response. A timeout counts as no data, which does not pass."
                          failureThreshold:
                            type: integer
                            format: int64
                            minimum: 1
                            maximum: 1000
                            description: How many failures in a row fail the cluster. Fewer only restart the soak.
                          http:
                            type: object
                            properties:
                              url:
                                type: string
                                minLength: 1
                                maxLength: 2048
                                description: What to GET. Redirects are not followed.
                              expectedStatus:
                                type: array
                                items:
                                  type: integer
                                  format: int64
                                  minimum: 100
                                  maximum: 599
                                description: "The status codes that pass. By default, 200 to 299."
                              bodyContains:
                                type: string
                                description: Text that the response must contain.
                              secretRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    description: "Its name, in this object's namespace."
                                required:
                                - name
                                description: "A Secret with `token`, or `username` and `password`, and perhaps `ca.crt`."
                            required:
                            - url
                            description: Send an HTTP request.
                          prometheus:
                            type: object
                            properties:
                              url:
                                type: string
                                minLength: 1
                                maxLength: 2048
                                description: "The server's address, without `/api/v1/query`."
                              query:
                                type: string
                                minLength: 1
                                maxLength: 8192
                                description: "PromQL. Every series that it gives must be within the bounds, and there must be one."
                              min:
                                type: number
                                description: The lowest value that passes.
                              max:
                                type: number
                                description: The highest value that passes.
                              secretRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    description: "Its name, in this object's namespace."
                                required:
                                - name
                                description: "A Secret with `token`, or `username` and `password`, and perhaps `ca.crt`."
                            required:
                            - url
                            - query
                            x-kubernetes-validations:
                            - rule: "has(self.min) || has(self.max)"
                              message: "give min, max or both"
                            description: Query Prometheus.
                          object:
                            type: object
                            properties:
                              apiVersion:
                                type: string
                                minLength: 1
                                maxLength: 253
                                description: "The object's API version."
                              kind:
                                type: string
                                minLength: 1
                                maxLength: 253
                                description: Its kind.
                              name:
                                type: string
                                minLength: 1
                                maxLength: 253
                                description: Its name.
                              namespace:
                                type: string
                                description: "Its namespace. By default, the one that the Cluster deploys to."
                              expression:
                                type: string
                                minLength: 1
                                maxLength: 2048
                                description: "CEL that must be true of `object`, such as `object.status.readyReplicas >= 2`."
                              serviceAccountName:
                                type: string
                                description: "The account, of this object's namespace, to read as."
                            required:
                            - apiVersion
                            - kind
                            - name
                            - expression
                            description: Test an object on the cluster.
                        required:
                        - name
                        x-kubernetes-validations:
                        - rule: "[has(self.http), has(self.prometheus), has(self.object)].exists_one(x, x)"
                          message: "give exactly one of http, prometheus and object"
                      maxItems: 20
                      description: Must pass on each of its clusters all through the soak.
                  required:
                  - fleetProjects
                minItems: 1
                maxItems: 15
                description: In order. A cluster belongs to the first that matches it.
              ignoredClustersSelector:
                type: object
                properties:
                  labelSelector:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: "CEL over a Cluster's labels, such as `resource.labels.canary == 'true'`."
                required:
                - labelSelector
                description: Clusters that belong to no stage.
              values:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Values for all its clusters. Those of a stage or a Cluster override them.
              onFailure:
                type: string
                enum:
                - Halt
                - Rollback
                description: "When a release fails: stop, or also return the clusters touched to the last good one."
              exclusions:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      description: Names it in status.
                    start:
                      type: string
                      format: date-time
                      description: When it begins.
                    end:
                      type: string
                      format: date-time
                      description: When it ends.
                    scope:
                      type: string
                      enum:
                      - NO_UPGRADES
                      - NO_MINOR_UPGRADES
                      - NO_MINOR_OR_NODE_UPGRADES
                      description: "What it blocks. Only `NO_UPGRADES` also blocks releases."
                  required:
                  - start
                  - end
                maxItems: 20
                description: "Freezes: no change starts on any of its clusters during these. Rollbacks still pass."
              autoUpgradeConfig:
                type: object
                properties:
                  rolloutCreationScope:
                    type: object
                    properties:
                      upgradeTypes:
                        type: array
                        items:
                          type: string
                          enum:
                          - CONTROL_PLANE_MINOR
                          - CONTROL_PLANE_PATCH
                          - NODE_MINOR
                          - NODE_PATCH
                        description: The types of Kubernetes upgrade that start automatically. An empty list is none.
                    description: "Limits the upgrades that start automatically. By default, all types do."
                description: Which Kubernetes upgrades start automatically.
              availableVersions:
                type: array
                items:
                  type: string
                  maxLength: 64
                maxItems: 500
                description: "The Kubernetes versions that automatic upgrades may use, such as `\"1.34.3\"`."
              availableVersionsFrom:
                type: object
                properties:
                  name:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: "The ConfigMap's name, in this object's namespace."
                  key:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: The key in it.
                required:
                - name
                description: "More of them, from a ConfigMap: one on each line, with commas between, or as a list."
              addons:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: A FleetRelease of this sequence.
                    values:
                      type: object
                      additionalProperties:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      description: "Its values for each Kubernetes minor, such as `\"1.34\"`. Only a Cluster's override them."
                  required:
                  - name
                description: "Releases that follow each cluster's minor version, after its control plane, before nodes."
              displayName:
                type: string
                maxLength: 256
                description: A name for display.
              labels:
                type: object
                additionalProperties:
                  type: string
                maxProperties: 64
                description: "Labels to keep on this object, beside those that others put there."
              deletionPolicy:
                type: string
                enum:
                - DELETE
                - PREVENT
                - ABANDON
                description: "When this object is deleted: cancel its rollouts, refuse to go, or leave them waiting."
              rolloutSequenceId:
                type: string
                maxLength: 63
                pattern: "^([a-z]([-a-z0-9]{0,61}[a-z0-9])?)?$"
                x-kubernetes-validations:
                - rule: "self == oldSelf"
                  message: cannot change
                description: "Its id in `status.name`, and in commands. By default, this object's name."
              project:
                type: string
                maxLength: 128
                pattern: "^[^/\\s]*$"
                description: "The project in `status.name`, and in commands. By default, this object's namespace."
            required:
            - stages
            description: The stages.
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
              audit:
                type: array
                items:
                  type: object
                  properties:
                    action:
                      type: string
                      enum:
                      - Started
                      - Approved
                      - Waived
                      - WaivedDependency
                      - ForcedStage
                      - SkippedSoaks
                      - IgnoredMaintenance
                      - Paused
                      - Resumed
                      - Cancelled
                      - Undone
                      - Withdrawn
                      - Edited
                      - Suspended
                      - Synced
                      - Unlocked
                      - DestroyedLeftBehind
                      - DismissedLeftBehind
                      - Froze
                      - Unfroze
                      description: "What was done. `Edited`: changes to a Rollout's spec that are no other action."
                    time:
                      type: string
                      format: date-time
                      description: "When. For an unattributed action, when the operator first saw it."
                    user:
                      type: string
                      description: "Who, as the API server names them. Empty if the action is unattributed or automatic."
                    automatic:
                      type: boolean
                      description: Sealane did it.
                    detail:
                      type: string
                      description: "The stage, cluster, plan, run or reason that it was about."
                  required:
                  - action
                  - time
                description: "Who did what, newest first."
              auditState:
                type: object
                properties:
                  signatures:
                    type: string
                    description: "The annotation `sealane.dev/audit`, as last recorded. Its lines may now be removed."
                  values:
                    type: object
                    additionalProperties:
                      type: string
                    description: The value last recorded of each field or annotation that is an action.
                  generation:
                    type: integer
                    format: int64
                    description: The generation of a Rollout that was last recorded.
                  numbered:
                    type: boolean
                    description: "Sealane's own write to a Rollout's spec has been counted."
                  dropped:
                    type: integer
                    format: int64
                    description: How many entries were dropped to keep the trail within its limit.
                description: "How far `audit` has been recorded."
              name:
                type: string
                description: "The full name: `projects/PROJECT/locations/global/rolloutSequences/ID`."
              stages:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: "The stage's name."
                    clusters:
                      type: array
                      items:
                        type: string
                      description: The Clusters that belong to it.
                    provisioning:
                      type: array
                      items:
                        type: string
                      description: Those of them that have never been reached.
                  required:
                  - name
                description: The clusters in each stage.
              ignoredClusters:
                type: array
                items:
                  type: string
                description: "The Clusters that `ignoredClustersSelector` matches."
              unmatchedClusters:
                type: array
                items:
                  type: string
                description: Clusters of the fleets named that no stage takes. They get no change.
              operationalState:
                type: object
                properties:
                  state:
                    type: string
                    enum:
                    - INITIALIZING
                    - ACTIVE
                    - WARNING
                    - ERROR
                    description: "Under `ERROR`, no rollout advances."
                  reasons:
                    type: array
                    items:
                      type: string
                    description: A stable reason for each warning or error.
                  messages:
                    type: array
                    items:
                      type: string
                    description: The cause and the fix of each.
                  stateChangeTime:
                    type: string
                    format: date-time
                    description: "When `state` last changed."
                required:
                - state
                - stateChangeTime
                description: "Whether it can run rollouts, with any warnings."
              effectiveLabels:
                type: object
                additionalProperties:
                  type: string
                description: "Every label on this object, whoever put it there."
              managedLabels:
                type: array
                items:
                  type: string
                description: "The keys that came from `spec.labels`, and go when they leave it."
              effectiveAutoUpgradeConfig:
                type: object
                properties:
                  rolloutCreationScope:
                    type: object
                    properties:
                      upgradeTypes:
                        type: array
                        items:
                          type: string
                          enum:
                          - CONTROL_PLANE_MINOR
                          - CONTROL_PLANE_PATCH
                          - NODE_MINOR
                          - NODE_PATCH
                        description: The types of Kubernetes upgrade that start automatically. An empty list is none.
                    description: "Limits the upgrades that start automatically. By default, all types do."
                description: "`spec.autoUpgradeConfig`, with its defaults filled in."
              targetControlPlaneVersion:
                type: string
                description: The newest version that a control plane upgrade has targeted.
              targetNodeVersion:
                type: string
                description: The newest version that a node upgrade has targeted.
              lastQualifiedControlPlaneVersion:
                type: string
                description: The newest version of control planes that has soaked in every stage.
              lastQualifiedNodeVersion:
                type: string
                description: The newest version of nodes that has soaked in every stage.
              lastFreezeEndTime:
                type: string
                format: date-time
                description: The latest end of a freeze that has passed. Removing such a freeze needs no approver.
              updateTime:
                type: string
                format: date-time
                description: When its spec was last seen to change.
            description: "The clusters in each stage, and the state of upgrades."
            x-kubernetes-map-type: atomic
        description: "The order in which clusters take a change, and the gates between them."
        required:
        - spec
