apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rollouts.sealane.dev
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
    kind: Rollout
    listKind: RolloutList
    plural: rollouts
    singular: rollout
    categories:
    - sealane
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: ".status.state"
    - name: Stage
      type: string
      jsonPath: ".status.currentStage"
    - name: Waits For
      type: string
      jsonPath: ".status.waitingFor.reason"
    - name: Status
      type: string
      jsonPath: ".status.message"
    - name: Age
      type: date
      jsonPath: ".metadata.creationTimestamp"
    - name: Revision
      type: string
      jsonPath: ".spec.frozen.revision"
      priority: 1
    - name: Release
      type: string
      jsonPath: ".spec.releaseRef.name"
      priority: 1
    - name: Upgrade
      type: string
      jsonPath: ".spec.versionUpgrade.desiredVersion"
      priority: 1
    - name: Trigger
      type: string
      jsonPath: ".spec.trigger"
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
              releaseRef:
                type: object
                properties:
                  name:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: "Its name, in this object's namespace."
                required:
                - name
                x-kubernetes-validations:
                - rule: "self == oldSelf"
                  message: "cannot change; start another rollout"
                description: The FleetRelease that it changes.
              versionUpgrade:
                type: object
                properties:
                  type:
                    type: string
                    enum:
                    - TYPE_CONTROL_PLANE
                    - TYPE_NODE_POOL
                    description: What is upgraded.
                  desiredVersion:
                    type: string
                    minLength: 1
                    maxLength: 64
                    description: "The version. A short one, such as `\"1.34\"`, becomes the newest available match."
                  upgradeTypes:
                    type: array
                    items:
                      type: string
                      enum:
                      - CONTROL_PLANE_MINOR
                      - CONTROL_PLANE_PATCH
                      - NODE_MINOR
                      - NODE_PATCH
                    description: "Upgrade only the clusters for which it is one of these types. By default, all."
                required:
                - type
                - desiredVersion
                description: "In place of a release: the Kubernetes version that it brings to the sequence's clusters."
              revision:
                type: string
                maxLength: 512
                x-kubernetes-validations:
                - rule: "self == oldSelf"
                  message: "cannot change; start another rollout"
                description: "The revision to roll out. By default, the source's newest."
              clusters:
                type: array
                items:
                  type: string
                maxItems: 2000
                description: Roll out to these clusters only. A cluster that joins later never gets such a rollout.
              supersede:
                type: boolean
                description: "Cancel the earlier rollouts that are under way, and wait for none of them."
              skipSoak:
                type: boolean
                description: Soak for no time. Health and checks must still pass once.
              ignoreMaintenance:
                type: boolean
                description: Ignore maintenance windows and exclusions.
              reason:
                type: string
                maxLength: 1024
                description: Why the user started it.
              paused:
                type: boolean
                description: Start on no more clusters. No later rollout overtakes it.
              cancelled:
                type: boolean
                description: "End it permanently, and leave the clusters as they are."
              undo:
                type: boolean
                description: "End it permanently, and return its clusters to the last good revision."
              approvedStages:
                type: array
                items:
                  type: string
                maxItems: 15
                description: "The stages, of those that require approval, that it may start on."
              completedStages:
                type: array
                items:
                  type: string
                maxItems: 15
                description: "Stages to leave without waiting for their clusters, checks or soak."
              waivedClusters:
                type: array
                items:
                  type: string
                maxItems: 2000
                description: Clusters that may take this minor although they use an API version that it removes.
              waivedDependencies:
                type: array
                items:
                  type: string
                  minLength: 1
                  maxLength: 253
                maxItems: 100
                description: FleetReleases whose pending changes it does not wait for. They must still be Ready.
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
                description: The RolloutSequence that it goes through. Sealane fills it in for a release.
              number:
                type: integer
                format: int64
                minimum: 0
                description: Its place among the rollouts of its release. Sealane fills it in.
              trigger:
                type: string
                enum:
                - USER
                - AUTO
                description: "Whether a user started it, or a change of its inputs did."
              frozen:
                type: object
                properties:
                  clusters:
                    type: array
                    items:
                      type: object
                      properties:
                        names:
                          type: array
                          items:
                            type: string
                          description: The Clusters that share these values.
                        stage:
                          type: string
                          description: "Their stage, if it has values that the template reads."
                        values:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: Those of their own values that the template reads.
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                          description: Those of their labels that it reads.
                      required:
                      - names
                    description: The values and labels that the template reads from each cluster.
                  configMaps:
                    type: object
                    additionalProperties:
                      type: string
                    description: "For each ConfigMap that a child reads, the name of an immutable copy."
                  secrets:
                    type: object
                    additionalProperties:
                      type: string
                    description: The same for each Secret of values. A live one has its own name. Unset until looked for.
                  pins:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        content:
                          type: string
                          description: A digest of the files or the chart.
                        fields:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: "The fields that are merged over a child's spec to keep it on that content."
                        problem:
                          type: string
                          description: "A digest of the error, if the files cannot be read."
                    description: "The content that the children read, by a digest of the fields that name it."
                  revision:
                    type: string
                    description: The revision of the source. Empty for a chart that is not in one.
                  version:
                    type: string
                    description: The version of a chart that is not in a source.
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
                    description: "The release's template."
                  values:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "Those of the sequence's values that the template reads."
                  stageValues:
                    type: object
                    additionalProperties:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: "For each stage, those of its values that the template reads."
                  minorValues:
                    type: object
                    additionalProperties:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: "For an add-on: those of its values for each Kubernetes minor that the template reads."
                  requires:
                    type: object
                    additionalProperties:
                      type: integer
                      format: int64
                    description: "For each dependency, the number of the Rollout that a cluster must have first."
                  carries:
                    type: array
                    items:
                      type: integer
                      format: int64
                    description: "Earlier Rollouts whose change it repeats on some cluster. If one is rejected, it ends."
                  rotates:
                    type: array
                    items:
                      type: string
                    description: "If set, it repeats an earlier Rollout and not the newest inputs, but for these Secrets."
                required:
                - template
                x-kubernetes-validations:
                - rule: "self == oldSelf"
                  message: "cannot change; start another rollout"
                description: "All that it deploys, except credentials. Sealane fills it in."
            x-kubernetes-validations:
            - rule: "has(self.releaseRef) != has(self.versionUpgrade)"
              message: give either releaseRef or versionUpgrade
            - rule: "!has(self.versionUpgrade) || has(self.sequenceRef)"
              message: versionUpgrade needs sequenceRef
            - rule: "!has(self.versionUpgrade) || !has(self.undo) || !self.undo"
              message: "an upgrade cannot be undone; cancel it"
            - rule: "!has(self.versionUpgrade) || !(has(self.revision) || has(self.frozen))"
              message: an upgrade has no revision
            - rule: "has(self.versionUpgrade) || !has(self.waivedClusters)"
              message: only an upgrade has waivedClusters
            - rule: "!has(self.versionUpgrade) || !has(self.waivedDependencies)"
              message: an upgrade has no dependencies
            - rule: "has(self.versionUpgrade) == has(oldSelf.versionUpgrade)"
              message: versionUpgrade cannot come or go
            - rule: "!(has(oldSelf.number) && oldSelf.number > 0) || has(self.number) && self.number == oldSelf.number"
              message: number cannot change
            - rule: "!has(oldSelf.frozen) || has(self.frozen)"
              message: frozen cannot be removed
            - rule: "!(has(oldSelf.number) && oldSelf.number > 0) || !has(self.versionUpgrade) || self.versionUpgrade == oldSelf.versionUpgrade"
              message: "versionUpgrade cannot change; start another rollout"
            description: "The change, and the controls to pause, approve, cancel or undo it."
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
              state:
                type: string
                enum:
                - RUNNING
                - PAUSED
                - COMPLETED
                - CANCELLED
                - FAILED
                description: "`RUNNING` and `PAUSED` can still change. An undo turns `COMPLETED` into `CANCELLED`."
              stateReason:
                type: string
                description: A stable reason for why it failed or was cancelled.
              failedCluster:
                type: string
                description: "The Cluster that failed the rollout. Of several, the first that the message names."
              supersededBy:
                type: string
                description: The later Rollout that cancelled this one and carries its change.
              message:
                type: string
                description: A readable summary of its state.
              currentStage:
                type: string
                description: "The stage that it is in, waits for, or stopped in."
              waitingFor:
                type: object
                properties:
                  reason:
                    type: string
                    description: "A stable reason, such as `Soak`, `Approval` or `Maintenance`."
                  message:
                    type: string
                    description: "What it waits for, with the fix if it needs one."
                  until:
                    type: string
                    format: date-time
                    description: "When the wait ends, if that is known."
                  needsPerson:
                    type: boolean
                    description: The wait does not end until a user acts.
                  cluster:
                    type: string
                    description: "The Cluster that the wait is about. Of several, the first that the message names."
                  object:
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
                    description: "The object waited for, such as a child, a dependency, a provisioner or an earlier Rollout."
                  check:
                    type: string
                    description: "The stage's check that has not passed on `cluster`."
                required:
                - reason
                - message
                description: What must happen for it to go on.
              stages:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: "The stage's name."
                    state:
                      type: string
                      enum:
                      - PENDING
                      - RUNNING
                      - SOAKING
                      - PAUSED
                      - COMPLETED
                      - SKIPPED
                      - FAILED
                      - CANCELLED
                      description: The state of the stage.
                    message:
                      type: string
                      description: "Why it was skipped or cut short, or what last broke its soak."
                    arrivalTime:
                      type: string
                      format: date-time
                      description: "When the rollout entered the stage. Until `endTime`, no other rollout enters it."
                    startTime:
                      type: string
                      format: date-time
                      description: When its first cluster was given the change.
                    soakStartTime:
                      type: string
                      format: date-time
                      description: When the soak began. It is cleared when the soak is broken.
                    endTime:
                      type: string
                      format: date-time
                      description: "When the rollout left it, after the soak."
                    checkedTime:
                      type: string
                      format: date-time
                      description: Roughly when the soak was last seen to go well.
                    soakHeldTime:
                      type: string
                      format: date-time
                      description: "Since when the soak is not counted, because its clusters are not seen to run the change."
                    uncountedSeconds:
                      type: integer
                      format: int64
                      description: How long the soak was held or not watched before. It ends that much later.
                    confirmationStartTime:
                      type: string
                      format: date-time
                      description: "When the confirmation that follows the soak began. The stage's deadline applies to it."
                    forced:
                      type: boolean
                      description: "Whether the rollout left it because `spec.completedStages` named it. Unset until then."
                    soakBreaks:
                      type: integer
                      format: int64
                      description: How often the soak was broken.
                    clusters:
                      type: integer
                      format: int64
                      description: How many clusters it has for this rollout.
                    done:
                      type: integer
                      format: int64
                      description: "How many run the change, and are healthy."
                    running:
                      type: integer
                      format: int64
                      description: How many are applying the change.
                    failed:
                      type: integer
                      format: int64
                      description: How many have failed.
                    failures:
                      type: array
                      items:
                        type: object
                        properties:
                          cluster:
                            type: string
                            description: "The Cluster's name."
                          message:
                            type: string
                            description: What went wrong there.
                          check:
                            type: string
                            description: "The stage's check that failed there, if one did."
                        required:
                        - cluster
                        - message
                      description: The first few of those.
                  required:
                  - name
                  - state
                description: Its progress in each stage.
              layout:
                type: string
                description: "A digest of the stages' names, fleets and selectors. A change of those cancels it."
              completeTime:
                type: string
                format: date-time
                description: When it ended.
              rollback:
                type: object
                properties:
                  startTime:
                    type: string
                    format: date-time
                    description: When it began.
                  endTime:
                    type: string
                    format: date-time
                    description: When it finished.
                  message:
                    type: string
                    description: "How far it has come, or how it ended."
                  incomplete:
                    type: boolean
                    description: "It has ended with a cluster that is not back, or not healthy. A recovery clears this."
                  clusters:
                    type: array
                    items:
                      type: object
                      properties:
                        cluster:
                          type: string
                          description: "The Cluster's name."
                        runs:
                          type: string
                          description: What it was last known to run.
                        message:
                          type: string
                          description: "Why it is not back, or not healthy."
                      required:
                      - cluster
                    description: "The first few clusters that are not back and healthy, with what each runs."
                required:
                - startTime
                description: Present once a rollback has begun.
              movedRevision:
                type: string
                description: "Replaces `spec.frozen.revision` once that is gone from git. It has the same content."
              joined:
                type: object
                properties:
                  clusters:
                    type: array
                    items:
                      type: object
                      properties:
                        names:
                          type: array
                          items:
                            type: string
                          description: The Clusters that share these values.
                        stage:
                          type: string
                          description: "Their stage, if it has values that the template reads."
                        values:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: Those of their own values that the template reads.
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                          description: Those of their labels that it reads.
                      required:
                      - names
                    description: The values and labels that the template reads from each cluster.
                  configMaps:
                    type: object
                    additionalProperties:
                      type: string
                    description: "For each ConfigMap that a child reads, the name of an immutable copy."
                  secrets:
                    type: object
                    additionalProperties:
                      type: string
                    description: The same for each Secret of values. A live one has its own name. Unset until looked for.
                  pins:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        content:
                          type: string
                          description: A digest of the files or the chart.
                        fields:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: "The fields that are merged over a child's spec to keep it on that content."
                        problem:
                          type: string
                          description: "A digest of the error, if the files cannot be read."
                    description: "The content that the children read, by a digest of the fields that name it."
                description: "What was frozen later, for clusters that joined, or after a change of `liveSecrets`."
              heldBack:
                type: array
                items:
                  type: object
                  properties:
                    cluster:
                      type: string
                      description: "The Cluster's name."
                    message:
                      type: string
                      description: What went wrong there.
                    check:
                      type: string
                      description: "The stage's check that failed there, if one did."
                  required:
                  - cluster
                  - message
                description: "The first few clusters for which no child can be rendered, and why."
            description: "How far it has come, and what it waits for."
            x-kubernetes-map-type: atomic
        description: One change on its way through a RolloutSequence.
        required:
        - spec
