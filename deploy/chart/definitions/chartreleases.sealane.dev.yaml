apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: chartreleases.sealane.dev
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
    kind: ChartRelease
    listKind: ChartReleaseList
    plural: chartreleases
    singular: chartrelease
    categories:
    - sealane
    shortNames:
    - chart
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
    - name: Version
      type: string
      jsonPath: ".status.version"
    - name: Cluster
      type: string
      jsonPath: ".spec.clusterRef.name"
    - name: Drifted
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Drifted\")].status"
    - name: Status
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
    - name: Age
      type: date
      jsonPath: ".metadata.creationTimestamp"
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
                required:
                - kind
                - name
                description: The source that holds the files.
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
                description: Start nothing. A run that is under way still finishes.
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
                    description: How often to check what no watch shows. Other objects are checked as soon as they change.
                  repair:
                    type: boolean
                    description: "Restore what was last applied, by a run that obeys `approval` and `suspend`."
                description: "What to do about changes that were made outside Sealane. By default, they are repaired."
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
              clusterRef:
                type: object
                properties:
                  name:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: "Its name, in this object's namespace."
                required:
                - name
                description: "The Cluster to write to. Without one, the cluster that holds this object."
              provider:
                type: object
                properties:
                  kubeconfig:
                    type: string
                    description: "A kubeconfig's text, or with `--trust-authors` its path. Prefer a Cluster's Secret."
                  context:
                    type: string
                    description: "The kubeconfig's context to use."
                  cluster:
                    type: string
                    description: "The kubeconfig's cluster to use, with the context's user and namespace."
                  namespace:
                    type: string
                    description: The namespace for objects that name none.
                  clusterIdentifier:
                    type: string
                    description: "An identity for the cluster. While it is unchanged, no change counts as a move."
                  enableServerSideApply:
                    type: boolean
                    description: "On by default. Off, updates are three-way patches, as `kubectl apply` makes them."
                  enablePatchForce:
                    type: boolean
                    description: Take over fields that another manager owns.
                  upsertExistingObjects:
                    type: boolean
                    description: "Adopt objects that exist already and belong to nothing of Sealane's."
                  enableConfigMapMutable:
                    type: boolean
                    description: "On by default. Off, a changed ConfigMap is recreated, and the workloads using it restart."
                  enableSecretMutable:
                    type: boolean
                    description: "On by default. Off, a changed Secret is recreated, and the workloads using it restart."
                  deleteUnreachable:
                    type: boolean
                    description: "Finish a deletion, and abandon the objects, once the cluster has long been unreachable."
                  skipUpdateUnreachable:
                    type: boolean
                    description: "While the cluster is unreachable, keep the last status in place of failing."
                  renderYamlToDirectory:
                    type: string
                    description: "Write files to this directory of the operator's, and nothing to a cluster."
                  alwaysRender:
                    type: boolean
                    description: "Write those files in every run, changed or not."
                  suppressDeprecationWarnings:
                    type: boolean
                    description: "Do not pass on the server's warnings about deprecated API versions."
                  suppressHelmHookWarnings:
                    type: boolean
                    description: Do not warn that objects marked as Helm hooks are applied like any other.
                  kubeClientSettings:
                    type: object
                    properties:
                      qps:
                        type: number
                        minimum: 0
                        description: "Requests a second. By default there is no limit, since the server has its own."
                      burst:
                        type: integer
                        format: int64
                        minimum: 0
                        description: "Requests that may go at once, before `qps` applies."
                      timeout:
                        type: integer
                        format: int64
                        minimum: 0
                        description: Seconds for one request.
                    description: Limits for requests to the cluster.
                  helmReleaseSettings:
                    type: object
                    properties:
                      driver:
                        type: string
                        enum:
                        - secret
                        - configmap
                        - memory
                        - sql
                        description: Where Helm keeps its records.
                      pluginsPath:
                        type: string
                        description: "Helm's plugin directory, on the operator's disk."
                      registryConfigPath:
                        type: string
                        description: "Helm's file of registry credentials, on the operator's disk."
                      repositoryCache:
                        type: string
                        description: "Helm's directory of repository indexes, on the operator's disk."
                      repositoryConfigPath:
                        type: string
                        description: "Helm's file of repository names, on the operator's disk."
                    description: Settings for Helm.
                description: Options for talking to the cluster. They override those of the Cluster.
              serviceAccountName:
                type: string
                description: "The service account to impersonate, in this object's namespace."
              deletionPolicy:
                type: string
                enum:
                - DELETE
                - PREVENT
                - ABANDON
                description: "On deletion of this object: `DELETE` what it deployed, `PREVENT` that, or `ABANDON` it."
              skipAwait:
                type: boolean
                description: "Be Ready once everything is applied, without checking health."
              name:
                type: string
                maxLength: 53
                description: "The release's name. By default, this object's. It cannot change."
              namespace:
                type: string
                description: "The release's namespace. By default the provider's, else this object's. It cannot change."
              storageNamespace:
                type: string
                description: "The namespace of Helm's records. By default, the release's. It cannot change."
              chart:
                type: string
                minLength: 1
                description: "A chart's name in the repository, an `oci://` or archive URL, or a path in `sourceRef`."
              version:
                type: string
                description: "The chart's version, or a range. By default, the newest."
              digest:
                type: string
                pattern: "^(sha256:[0-9a-f]{64})?$"
                description: "Use only the chart with this content, as `status.chartDigest` shows it."
              devel:
                type: boolean
                description: "Without a `version`, let a pre-release count as the newest."
              repositoryOpts:
                type: object
                properties:
                  repo:
                    type: string
                    description: "The URL of a chart repository, or of an OCI registry."
                  username:
                    type: string
                    description: The user to log in as.
                  password:
                    type: string
                    description: "The password, in plain text. Prefer `secretRef`."
                  caFile:
                    type: string
                    description: "The path of a CA bundle on the operator's disk. Needs `--trust-authors`."
                  certFile:
                    type: string
                    description: "The path of a client certificate on the operator's disk. Needs `--trust-authors`."
                  keyFile:
                    type: string
                    description: "The path of the client certificate's key. Needs `--trust-authors`."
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
                    description: "A Secret with any of `username`, `password`, `ca.crt`, `tls.crt` and `tls.key`."
                  plainHttp:
                    type: boolean
                    description: Talk to an OCI registry without TLS.
                description: "Where the chart is, and the credentials for it."
              interval:
                type: string
                pattern: "^(0|(([0-9]{1,12}(\\.[0-9]{0,12})?|\\.[0-9]{1,12})(ns|us|µs|μs|ms|s|m|h|d)){1,8})$"
                description: How often a range of versions is looked up again.
              verify:
                type: boolean
                description: "Check the chart's signature first."
              keyring:
                type: string
                description: "The path of the public keys for `verify`, on the operator's disk. Needs `--trust-authors`."
              keyringFrom:
                type: object
                properties:
                  name:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: "The Secret's name."
                  key:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: The key in the Secret.
                required:
                - name
                - key
                description: "The public keys for `verify`, from a Secret."
              dependencyUpdate:
                type: boolean
                description: "Fetch the dependencies that a chart in `sourceRef` lacks, or holds in a wrong version."
              valueYamlFiles:
                type: array
                items:
                  type: string
                description: "Files of values in `sourceRef`. Later ones win."
              valuesFrom:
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
                      description: "The object's name, in this object's namespace."
                    valuesKey:
                      type: string
                      description: The key that holds the values.
                    targetPath:
                      type: string
                      description: "Set the key's text as a string at this path, such as `a.b[0].c`. Without it, it is YAML."
                    optional:
                      type: boolean
                      description: Ignore this entry if the object or the key is missing.
                  required:
                  - kind
                  - name
                description: "Values from ConfigMaps and Secrets. They override the files, and later ones win."
              values:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: "Inline values, which override all others. Maps merge, and lists replace."
              resetValues:
                type: boolean
                description: "Start from the chart's default values. This is the default unless `reuseValues` is set."
              reuseValues:
                type: boolean
                description: "Start from the last release's values."
              atomic:
                type: boolean
                description: "Roll a failed upgrade back, and uninstall a failed first install."
              cleanupOnFail:
                type: boolean
                description: Delete the objects that a failed upgrade created.
              crds:
                type: string
                enum:
                - Upgrade
                - Create
                - Skip
                description: "For the chart's `crds/`: create and upgrade them, only create them, or do neither."
              createNamespace:
                type: boolean
                description: Create the namespace if it is missing. It is never deleted.
              description:
                type: string
                description: "A note for the release's history."
              disableCRDHooks:
                type: boolean
                description: "Has no effect: Helm no longer has such hooks."
              disableOpenapiValidation:
                type: boolean
                description: "Let the server drop unknown fields, in place of refusing the object."
              disableWebhooks:
                type: boolean
                description: "Run none of the chart's hooks."
              forceUpdate:
                type: boolean
                description: Replace objects instead of patching them.
              lint:
                type: boolean
                description: "Run `helm lint` first, and stop if it fails."
              maxHistory:
                type: integer
                format: int64
                minimum: 0
                description: How many revisions Helm keeps. 0 keeps them all.
              postrender:
                type: string
                description: "A command that filters the rendered manifests. Needs `--trust-authors`."
              recreatePods:
                type: boolean
                description: "Restart the release's workloads after each upgrade."
              renderSubchartNotes:
                type: boolean
                description: "Include the subcharts' notes in the release's."
              replace:
                type: boolean
                description: "Has no effect: the name of a failed or uninstalled release is always used again."
              skipCrds:
                type: boolean
                description: "The same as `crds: Skip`."
              test:
                type: boolean
                description: "Run the chart's tests after each install and upgrade, which fails if one of them does."
              timeout:
                type: integer
                format: int64
                minimum: 0
                description: "Seconds for each wait: for a hook, for the objects or for deletions. By default, 300."
              waitForJobs:
                type: boolean
                description: Also wait for Jobs to complete.
              manifest:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: "Has no effect: it is an output, which `helm get manifest` shows."
              resourceNames:
                type: object
                additionalProperties:
                  type: array
                  items:
                    type: string
                description: "Has no effect: it is an output, which status shows."
            required:
            - chart
            description: "The chart, its values and the target cluster."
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
              target:
                type: object
                properties:
                  cluster:
                    type: string
                    description: "The Cluster's name, or empty for none."
                  identity:
                    type: string
                    description: "The identity that was detected: usually the UID of the `kube-system` namespace."
                  identifier:
                    type: string
                    description: "The identity that the user gave in `provider.clusterIdentifier`."
                  directory:
                    type: string
                    description: "The value of `renderYamlToDirectory`, when files were written and not objects."
                  release:
                    type: string
                    description: "The release's name."
                  namespace:
                    type: string
                    description: "The release's namespace."
                  driver:
                    type: string
                    description: "The kind of object that holds Helm's records."
                  storageNamespace:
                    type: string
                    description: "The namespace of those records, if it is not the release's."
                description: The release that was last written to. Only this one is ever uninstalled.
              inventory:
                type: array
                items:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                      description: "The objects' API version."
                    kind:
                      type: string
                      description: Their kind.
                    namespace:
                      type: string
                      description: "Their namespace, if they have one."
                    names:
                      type: array
                      items:
                        type: string
                      description: Their names.
                    awaited:
                      type: boolean
                      description: Their health counts towards Ready.
                    unwritten:
                      type: boolean
                      description: "They are wanted, and are known never to have been written."
                    stale:
                      type: boolean
                      description: "They have left the source, and are yet to be pruned."
                  required:
                  - apiVersion
                  - kind
                  - names
                description: Every object that may exist because of this one. Recorded before any is written.
              renderedRevision:
                type: string
                description: The revision whose objects the inventory lists as wanted.
              lastWriteTime:
                type: string
                description: "When a run last changed an object, by the cluster's clock. Empty if that is not known."
              completedJobs:
                type: array
                items:
                  type: string
                description: "Jobs with a TTL that were seen to complete, as `namespace/name`. They may be gone."
              rolledOut:
                type: object
                additionalProperties:
                  type: integer
                  format: int64
                description: "The workloads that were seen rolled out, by a hash of their UID and pod template. The value is the cluster's Unix time from which a failure of their pods counts."
              attempt:
                type: object
                properties:
                  id:
                    type: string
                    description: The id of the run that began it.
                  fingerprint:
                    type: string
                    description: The inputs that it applies.
                  hooks:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        started:
                          type: string
                          description: When its object was about to be written.
                        completed:
                          type: string
                          description: When it succeeded. Empty while it runs.
                      required:
                      - started
                    description: "The hooks that it has started, by event and object."
                required:
                - id
                - fingerprint
                description: The progress of a run and of the interrupted runs that it continues.
              runningHooks:
                type: array
                items:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                      description: "The objects' API version."
                    kind:
                      type: string
                      description: Their kind.
                    namespace:
                      type: string
                      description: "Their namespace, if they have one."
                    names:
                      type: array
                      items:
                        type: string
                      description: Their names.
                    awaited:
                      type: boolean
                      description: Their health counts towards Ready.
                    unwritten:
                      type: boolean
                      description: "They are wanted, and are known never to have been written."
                    stale:
                      type: boolean
                      description: "They have left the source, and are yet to be pruned."
                  required:
                  - apiVersion
                  - kind
                  - names
                description: "Hook Jobs and Pods that may still be running. A later attempt's hooks wait for them."
              name:
                type: string
                description: "The release's name."
              namespace:
                type: string
                description: "The release's namespace."
              revision:
                type: integer
                format: int64
                description: "Helm's revision number, which each install, upgrade and rollback increases."
              status:
                type: string
                description: "Helm's status for the release, such as `deployed`."
              chart:
                type: string
                description: "The chart's name."
              version:
                type: string
                description: "The chart's version."
              appVersion:
                type: string
                description: The version of what the chart deploys.
              resourceNames:
                type: object
                additionalProperties:
                  type: array
                  items:
                    type: string
                description: "The release's objects, by kind and API version."
              chartDigest:
                type: string
                description: The digest of the chart that was last tried.
            description: The installed release and its health.
            x-kubernetes-map-type: atomic
        description: A Helm release that is kept in step with its chart and values.
        required:
        - spec
