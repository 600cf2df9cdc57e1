apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cloudformationstacks.cloudformation.contrib.fluxcd.io
  labels:
    app.kubernetes.io/part-of: sealane
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: "Prune=false,Delete=false"
    sealane.dev/prune: disabled
spec:
  group: cloudformation.contrib.fluxcd.io
  scope: Namespaced
  names:
    kind: CloudFormationStack
    listKind: CloudFormationStackList
    plural: cloudformationstacks
    singular: cloudformationstack
    categories:
    - sealane
    shortNames:
    - cfnstack
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
    - name: Drifted
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Drifted\")].status"
    - name: Status
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
    - name: Age
      type: date
      jsonPath: ".metadata.creationTimestamp"
    - name: Stack
      type: string
      jsonPath: ".status.stackName"
      priority: 1
    - name: Region
      type: string
      jsonPath: ".status.target.region"
      priority: 1
    - name: Source
      type: string
      jsonPath: ".spec.sourceRef.name"
      priority: 1
    - name: Revision
      type: string
      jsonPath: ".status.lastAppliedRevision"
      priority: 1
    - name: Plan
      type: string
      jsonPath: ".status.plan.id"
      priority: 1
    - name: Changes
      type: string
      jsonPath: ".status.plan.summary"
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
              sourceRef:
                type: object
                properties:
                  kind:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: "`GitSource`, or the kind of a Flux source, such as `GitRepository`."
                  name:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: "The source's name."
                  apiVersion:
                    type: string
                    description: "Needed only for a source outside Flux's API group. The version is found by discovery."
                  namespace:
                    type: string
                    description: "The source's namespace, if it is another. Refused under `--no-cross-namespace-refs`."
                required:
                - kind
                - name
                description: The source that holds the template.
              pinnedRevision:
                type: string
                description: "A commit to use in place of the source's newest: a hash, or `main@sha1:<hash>`."
              watchPaths:
                type: array
                items:
                  type: string
                description: "Globs, from the source's root, for the files whose change makes a run due."
              suspend:
                type: boolean
                default: false
                description: Start no runs. Deleting a suspended object leaves its stack in place.
              dependsOn:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: "The deployable's name."
                    kind:
                      type: string
                      description: "Its kind, if that differs from this object's."
                    namespace:
                      type: string
                      description: "The deployable's namespace, if it is another."
                  required:
                  - name
                description: "Deployables that must be Ready first, and that are destroyed only after this one."
              runTimeout:
                type: string
                pattern: "^(0|(([0-9]{1,12}(\\.[0-9]{0,12})?|\\.[0-9]{1,12})(ns|us|µs|μs|ms|s|m|h|d)){1,8})$"
                description: Stop a run gracefully once it has taken this long.
              approval:
                type: string
                enum:
                - Never
                - Destructive
                - Always
                description: "Which runs wait until their plan is approved. `Destructive`: those that delete or replace."
              drift:
                type: object
                properties:
                  interval:
                    type: string
                    pattern: "^(0|(([0-9]{1,12}(\\.[0-9]{0,12})?|\\.[0-9]{1,12})(ns|us|µs|μs|ms|s|m|h|d)){1,8})$"
                    description: How often to check.
                  repair:
                    type: boolean
                    description: "Repair drift, by a run that obeys `approval` and `suspend`."
                description: Detect changes that were made outside Sealane.
              writeOutputs:
                type: object
                properties:
                  configMap:
                    type: string
                    maxLength: 253
                    pattern: "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"
                    description: "The name of a ConfigMap, for the outputs that are not secret."
                  secret:
                    type: string
                    maxLength: 253
                    pattern: "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"
                    description: "The name of a Secret, for all of them."
                x-kubernetes-validations:
                - rule: "has(self.configMap) || has(self.secret)"
                  message: "give configMap, secret or both"
                description: Keep the outputs where other objects can read them.
              stackName:
                type: string
                maxLength: 128
                description: "The stack's name. If you change it, `status.leftBehind` lists the stack with the old name."
              templatePath:
                type: string
                default: template.yaml
                description: "The template's path in the source."
              interval:
                type: string
                description: "How often to check that the stack still exists, and has not been updated by someone else."
              pollInterval:
                type: string
                default: "5s"
                description: The longest wait between polls of an operation in progress.
              retryInterval:
                type: string
                description: "The wait after a change set or a stack has failed. By default, `interval`."
              stackParameters:
                type: array
                items:
                  type: object
                  properties:
                    key:
                      type: string
                      description: "The parameter's name in the template."
                    value:
                      type: string
                      description: Its value.
                  required:
                  - key
                  - value
                description: "Values for the template's parameters. They override those from `parametersFrom`."
              parametersFrom:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                      - ConfigMap
                      - Secret
                      description: The kind of object to read.
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: "Its name, in this object's namespace."
                    key:
                      type: string
                      description: "One key to read. Without it, every key that the template has a parameter for."
                    parameter:
                      type: string
                      description: "The parameter that `key` sets, if its name differs."
                    optional:
                      type: boolean
                      description: Continue if the object or the key is missing.
                  required:
                  - kind
                  - name
                description: ConfigMaps and Secrets with values for parameters. Later entries win.
              stackTags:
                type: array
                items:
                  type: object
                  properties:
                    key:
                      type: string
                      description: "The tag's name."
                    value:
                      type: string
                      description: Its value.
                  required:
                  - key
                  - value
                description: "Tags for the stack, in addition to those that identify its owner. Others' tags stay."
              takeOverFromHub:
                type: string
                maxLength: 128
                description: Take the stack over if its tags name this object on that hub.
              destroyStackOnDeletion:
                type: boolean
                default: false
                description: Delete the stack and its resources when this object is deleted.
              region:
                type: string
                pattern: "^([a-z]+(-[a-z]+)+-[0-9]+)?$"
                description: "The AWS region. By default, the operator's."
              assumeRoleArn:
                type: string
                description: An IAM role for Sealane to assume. The operator must allow it for this namespace.
              serviceRoleArn:
                type: string
                description: An IAM role for CloudFormation to act as.
              capabilities:
                type: array
                items:
                  type: string
                  enum:
                  - CAPABILITY_IAM
                  - CAPABILITY_NAMED_IAM
                  - CAPABILITY_AUTO_EXPAND
                description: "What the template may do. By default all three; an empty list allows none."
            required:
            - sourceRef
            - interval
            description: "Which template to deploy, as which stack."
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
              phase:
                type: string
                description: "Where it stands: `Waiting`, `Queued`, `Planning`, `AwaitingApproval`, `Running`, `Verifying`, `Ready`, `Degraded`, `Failed`, `Stalled` or `Suspended`."
              lastAppliedRevision:
                type: string
                description: The newest revision of the source that is known to be applied.
              lastAttemptedRevision:
                type: string
                description: The newest revision of the source that was tried.
              applied:
                type: object
                properties:
                  fingerprint:
                    type: string
                    description: "A keyed hash of the inputs, after the name of its scheme."
                  time:
                    type: string
                    format: date-time
                    description: When the run ended.
                  origin:
                    type: string
                    description: "Names the source that `lastAppliedRevision` is from. Empty for a pinned revision."
                  message:
                    type: string
                    description: What the run changed.
                  liveDigest:
                    type: string
                    description: "A keyed hash of the live objects, from when they were last known to be in sync."
                  standingDrift:
                    type: array
                    items:
                      type: string
                    description: Hashes of the differences that the first check after the run found. They hold no soak.
                required:
                - fingerprint
                - time
                description: The inputs that were last applied. A run of other inputs removes it until it succeeds.
              run:
                type: object
                properties:
                  id:
                    type: string
                    description: "Names this run, and no other."
                  action:
                    type: string
                    enum:
                    - Apply
                    - Destroy
                    description: What the run does.
                  startTime:
                    type: string
                    format: date-time
                    description: When it started.
                  generation:
                    type: integer
                    format: int64
                    description: The generation of the spec that it applies.
                  revision:
                    type: string
                    description: The revision of the source that it applies.
                  origin:
                    type: string
                    description: Names the source that the revision is from. Empty for a pinned revision.
                  fingerprint:
                    type: string
                    description: A keyed hash of its inputs.
                  exclusive:
                    type: string
                    description: "The run's lock: a keyed hash of its target. Runs with the same lock never overlap."
                  unlock:
                    type: string
                    description: The id of the obstruction that it is to clear.
                  repair:
                    type: boolean
                    description: It repairs drift.
                  restore:
                    type: boolean
                    description: "It works from what was last applied: it renders nothing new, and runs no hook."
                  leftBehind:
                    type: string
                    description: "The id of the entry of `status.leftBehind` that it destroys, in place of the target."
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
                    description: "Who asked for it, approved it or cancelled it, if anyone did."
                required:
                - id
                - action
                - startTime
                description: The run under way. It is recorded before it does anything.
              runCount:
                type: integer
                format: int64
                description: How many runs have started.
              failures:
                type: integer
                format: int64
                description: How many runs in a row have failed.
              history:
                type: array
                items:
                  type: object
                  properties:
                    id:
                      type: string
                      description: "The run's id."
                    action:
                      type: string
                      enum:
                      - Apply
                      - Destroy
                      description: What the run did.
                    result:
                      type: string
                      enum:
                      - Succeeded
                      - Failed
                      - Lost
                      - Stopped
                      description: "How it ended. `Lost`: its end was not seen. `Stopped`: it found that it needs a plan."
                    startTime:
                      type: string
                      format: date-time
                      description: When it started.
                    endTime:
                      type: string
                      format: date-time
                      description: When its end was recorded.
                    generation:
                      type: integer
                      format: int64
                      description: The generation of the spec that it applied.
                    revision:
                      type: string
                      description: The revision of the source that it applied.
                    message:
                      type: string
                      description: "What it changed, or why it failed."
                    outage:
                      type: boolean
                      description: "An outage or a restart of the operator ended it, so it says nothing about its inputs."
                    repair:
                      type: boolean
                      description: It was to repair drift.
                    restore:
                      type: boolean
                      description: It worked from what was last applied.
                    leftBehind:
                      type: string
                      description: "The id of the entry of `status.leftBehind` that it was to destroy."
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
                      description: "Who asked for it, approved it or cancelled it, if anyone did."
                  required:
                  - id
                  - action
                  - result
                  - startTime
                  - endTime
                description: "The last few runs, newest first."
              plan:
                type: object
                properties:
                  summary:
                    type: string
                    description: The count of each action.
                  changes:
                    type: array
                    items:
                      type: object
                      properties:
                        action:
                          type: string
                          enum:
                          - Create
                          - Update
                          - MayReplace
                          - Replace
                          - Delete
                          - Move
                          description: "What happens to the resource. `Move` makes a second copy, and leaves the first behind."
                        resource:
                          type: string
                          description: Its type and name.
                        fields:
                          type: array
                          items:
                            type: object
                            properties:
                              path:
                                type: string
                                description: Where it is in the resource.
                              before:
                                type: string
                                description: "Its value now, as JSON, or `[secret]`. Absent if it has none, or that is not known."
                              after:
                                type: string
                                description: "Its value afterwards, likewise, or `[unknown]`."
                              manager:
                                type: string
                                description: "Who last set it, if that was someone else, and is known."
                            required:
                            - path
                          description: The first few fields that change.
                        moreFields:
                          type: integer
                          format: int64
                          description: How many others do.
                      required:
                      - action
                      - resource
                    description: "As many as fit, with the destructive ones first."
                  moreChanges:
                    type: integer
                    format: int64
                    description: How many others there are.
                  id:
                    type: string
                    description: "What `sealane.dev/approve` must be set to. It is valid for one run of this object only."
                  action:
                    type: string
                    enum:
                    - Apply
                    - Destroy
                    description: The run that it is the plan of.
                  time:
                    type: string
                    format: date-time
                    description: When it was made.
                  revision:
                    type: string
                    description: The revision of the source that it was made from.
                  destructive:
                    type: boolean
                    description: "It deletes or replaces something, or may."
                  waiting:
                    type: boolean
                    description: "The run waits for its approval. If not, the plan was only asked for."
                  guard:
                    type: string
                    enum:
                    - TakeOver
                    - Repair
                    - Rollback
                    - Prune
                    description: "Why it waits whatever `approval` says: no person asked for what it would destroy."
                  postponed:
                    type: boolean
                    description: "Other runs go on while it waits, and the object can be Ready."
                  leftBehind:
                    type: string
                    description: "The id of the entry of `status.leftBehind` that it destroys, in place of the target."
                  error:
                    type: string
                    description: Why a plan that was asked for could not be made.
                  basis:
                    type: string
                    description: "A keyed hash of what it was made from, so that a restart need not make it again."
                  approvalSeen:
                    type: string
                    description: "The value of `sealane.dev/approve` when planning started."
                required:
                - action
                - time
                description: "The plan that waits for approval, or that was last asked for. A run clears it."
              planRequest:
                type: string
                description: "The value of `sealane.dev/plan` that was last handled."
              drift:
                type: object
                properties:
                  summary:
                    type: string
                    description: The count of each action.
                  changes:
                    type: array
                    items:
                      type: object
                      properties:
                        action:
                          type: string
                          enum:
                          - Create
                          - Update
                          - MayReplace
                          - Replace
                          - Delete
                          - Move
                          description: "What happens to the resource. `Move` makes a second copy, and leaves the first behind."
                        resource:
                          type: string
                          description: Its type and name.
                        fields:
                          type: array
                          items:
                            type: object
                            properties:
                              path:
                                type: string
                                description: Where it is in the resource.
                              before:
                                type: string
                                description: "Its value now, as JSON, or `[secret]`. Absent if it has none, or that is not known."
                              after:
                                type: string
                                description: "Its value afterwards, likewise, or `[unknown]`."
                              manager:
                                type: string
                                description: "Who last set it, if that was someone else, and is known."
                            required:
                            - path
                          description: The first few fields that change.
                        moreFields:
                          type: integer
                          format: int64
                          description: How many others do.
                      required:
                      - action
                      - resource
                    description: "As many as fit, with the destructive ones first."
                  moreChanges:
                    type: integer
                    format: int64
                    description: How many others there are.
                  repairs:
                    type: integer
                    format: int64
                    description: How many repairs have followed closely on each other.
                  lastRepairTime:
                    type: string
                    format: date-time
                    description: When the last of them started.
                description: "What has drifted, as the changes that would repair it."
              superseded:
                type: object
                properties:
                  message:
                    type: string
                    description: What shows that a later run is live.
                  newestCommits:
                    type: array
                    items:
                      type: string
                    description: The commits that the source has had since. A pin to one of them is applied.
                required:
                - message
                description: "A later run is live than status records, as after a restore. Nothing older is written."
              lapses:
                type: array
                items:
                  type: object
                  properties:
                    reason:
                      type: string
                      enum:
                      - Unhealthy
                      - Drifted
                      - Unknown
                      description: "`Unhealthy`: it did not work. `Drifted`: something else was live. `Unknown`: not seen."
                    message:
                      type: string
                      description: What was found.
                    startTime:
                      type: string
                      format: date-time
                      description: When it was found.
                    lastGoodTime:
                      type: string
                      format: date-time
                      description: "When all was last known to be well, if the lapse may have begun before it was found."
                    endTime:
                      type: string
                      format: date-time
                      description: "When its end was recorded, rounded up."
                  required:
                  - reason
                  - startTime
                description: The last few periods in which what had been Ready was not seen to be live and healthy.
              outageStartTime:
                type: string
                format: date-time
                description: Since when an outage has kept it from going on. Retries leave this as it is.
              writtenOutputs:
                type: object
                properties:
                  configMap:
                    type: string
                    description: "The ConfigMap's name."
                  secret:
                    type: string
                    description: "The Secret's name."
                  digest:
                    type: string
                    description: A keyed hash of what they hold.
                description: Where the outputs have been written.
              cancelled:
                type: object
                properties:
                  id:
                    type: string
                    description: "Names this run, and no other."
                  action:
                    type: string
                    enum:
                    - Apply
                    - Destroy
                    description: What the run does.
                  startTime:
                    type: string
                    format: date-time
                    description: When it started.
                  generation:
                    type: integer
                    format: int64
                    description: The generation of the spec that it applies.
                  revision:
                    type: string
                    description: The revision of the source that it applies.
                  origin:
                    type: string
                    description: Names the source that the revision is from. Empty for a pinned revision.
                  fingerprint:
                    type: string
                    description: A keyed hash of its inputs.
                  exclusive:
                    type: string
                    description: "The run's lock: a keyed hash of its target. Runs with the same lock never overlap."
                  unlock:
                    type: string
                    description: The id of the obstruction that it is to clear.
                  repair:
                    type: boolean
                    description: It repairs drift.
                  restore:
                    type: boolean
                    description: "It works from what was last applied: it renders nothing new, and runs no hook."
                  leftBehind:
                    type: string
                    description: "The id of the entry of `status.leftBehind` that it destroys, in place of the target."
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
                    description: "Who asked for it, approved it or cancelled it, if anyone did."
                required:
                - id
                - action
                - startTime
                description: "The last run, if it was cancelled. It is not repeated without a change or a request."
              obstructions:
                type: array
                items:
                  type: object
                  properties:
                    id:
                      type: string
                      description: "Identifies this lock or operation, and no later one. `sealane.dev/unlock` takes it."
                    description:
                      type: string
                      description: "What it is, who left it and when."
                  required:
                  - id
                  - description
                description: "The locks, pending operations and pending releases that the last run met."
              leftBehind:
                type: array
                items:
                  type: object
                  properties:
                    id:
                      type: string
                      description: Identifies the earlier target.
                    description:
                      type: string
                      description: "What it is, and where."
                    time:
                      type: string
                      format: date-time
                      description: When the object moved away from it.
                    record:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: What the kind needs to destroy it. It holds no secret.
                    message:
                      type: string
                      description: "What the destroy that was asked for waits for, or why it failed."
                  required:
                  - id
                  - description
                  - time
                description: "Earlier targets that still hold what was deployed, until each is destroyed or dismissed."
              handledUnlock:
                type: string
                description: "The value of `sealane.dev/unlock` that was last handled."
              handledLeftBehind:
                type: object
                additionalProperties:
                  type: string
                description: The values of the requests to destroy and to dismiss that were last handled.
              handledRollback:
                type: string
                description: "The value of `sealane.dev/automatic-rollback` whose spec has been applied."
              unfinishedRepair:
                type: string
                description: "The fingerprint of the inputs that Sealane applies again unasked, until that succeeds."
              heldRepair:
                type: boolean
                description: "Such a run has waited for approval. The next run has its guard, even with new inputs."
              minimumApproval:
                type: string
                enum:
                - Never
                - Destructive
                - Always
                description: "The least `approval` that the operator enforces in this namespace."
              stackName:
                type: string
                description: "The stack's name."
              lastAppliedChangeSet:
                type: string
                description: The ARN of the last change set that succeeded. It may have been empty.
              lastAttemptedChangeSet:
                type: string
                description: The ARN of the last change set that was made.
              lastHandledReconcileAt:
                type: string
                description: "The value of `reconcile.fluxcd.io/requestedAt` that was last acted on."
              outputs:
                type: object
                additionalProperties:
                  type: string
                description: "The stack's outputs. One that holds a value from a Secret reads `[secret]`."
              target:
                type: object
                properties:
                  stackName:
                    type: string
                    description: "The stack's name."
                  region:
                    type: string
                    description: Its region.
                  assumeRoleArn:
                    type: string
                    description: The role that Sealane assumes to reach the stack.
                  serviceRoleArn:
                    type: string
                    description: The role that CloudFormation acts as.
                  stackId:
                    type: string
                    description: "Its ARN, from when this object creates it or finds its own tags on it, while it owns it."
                  hub:
                    type: string
                    description: "The hub that its tags named when it was last found to be this object's."
                  tagKeys:
                    type: array
                    items:
                      type: string
                    description: "The tags that came from `stackTags` or `--stack-tags`. Only these are ever removed."
                  neverWorked:
                    type: boolean
                    description: "This object created the stack, and no run has succeeded yet."
                  deleting:
                    type: boolean
                    description: "This object has requested the stack's deletion."
                  updated:
                    type: string
                    description: "When the stack was last updated, as read after the last successful run."
                  changeSet:
                    type: string
                    description: The ARN of the change set that had last been executed then.
                required:
                - stackName
                - region
                description: The stack of the last run. A deletion targets only this stack.
              operation:
                type: object
                properties:
                  planned:
                    type: object
                    properties:
                      step:
                        type: string
                        description: The first thing that the plan found to do.
                      subject:
                        type: string
                        description: "A hash of what that step was planned for, such as the resources that it deletes."
                    description: Set if the run was planned first. It may then do nothing that its plan did not.
                  leftBehind:
                    type: object
                    properties:
                      stackName:
                        type: string
                        description: "The stack's name."
                      region:
                        type: string
                        description: Its region.
                      assumeRoleArn:
                        type: string
                        description: The role that Sealane assumes to reach the stack.
                      serviceRoleArn:
                        type: string
                        description: The role that CloudFormation acts as.
                      stackId:
                        type: string
                        description: "Its ARN, from when this object creates it or finds its own tags on it, while it owns it."
                      hub:
                        type: string
                        description: "The hub that its tags named when it was last found to be this object's."
                      tagKeys:
                        type: array
                        items:
                          type: string
                        description: "The tags that came from `stackTags` or `--stack-tags`. Only these are ever removed."
                      neverWorked:
                        type: boolean
                        description: "This object created the stack, and no run has succeeded yet."
                      deleting:
                        type: boolean
                        description: "This object has requested the stack's deletion."
                      updated:
                        type: string
                        description: "When the stack was last updated, as read after the last successful run."
                      changeSet:
                        type: string
                        description: The ARN of the change set that had last been executed then.
                    required:
                    - stackName
                    - region
                    description: "The earlier stack that the run deletes, in place of `status.target`."
                  hubTag:
                    type: string
                    enum:
                    - Untried
                    - Added
                    - Omitted
                    description: "For a stack whose tags name no hub: whether the change set adds that tag."
                  changeSetName:
                    type: string
                    description: "The name of the run's change set, recorded before that is created."
                  changeSetId:
                    type: string
                    description: "Its ARN, recorded before it is executed."
                  creating:
                    type: boolean
                    description: The change set creates a new stack.
                  unseen:
                    type: boolean
                    description: AWS has reported the change set as missing once.
                  executing:
                    type: boolean
                    description: "The change set's execution has been requested, or is about to be."
                  repairing:
                    type: boolean
                    description: "The run has requested a deletion, or the continuation of a rollback."
                  plans:
                    type: integer
                    format: int64
                    description: How many change sets the run has discarded.
                  conflicts:
                    type: integer
                    format: int64
                    description: How many calls failed because the stack or the change set had just changed.
                description: The progress of the current run.
            description: "What has been deployed, and the result."
        description: A CloudFormation stack that is kept in sync with a template in a source.
