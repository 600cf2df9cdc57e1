apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.sealane.dev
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
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
    categories:
    - sealane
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
    - name: Fleet
      type: string
      jsonPath: ".spec.fleet"
    - name: Version
      type: string
      jsonPath: ".status.controlPlaneVersion"
    - name: Status
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
    - name: Age
      type: date
      jsonPath: ".metadata.creationTimestamp"
    - name: Last Contact
      type: date
      jsonPath: ".status.lastContactTime"
      priority: 1
    - name: Nodes
      type: string
      jsonPath: ".status.nodeVersions"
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
              kubeconfigRef:
                type: object
                properties:
                  name:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: "The Secret's name, such as Cluster API's `<cluster>-kubeconfig`."
                  key:
                    type: string
                    description: "The key in it. By default `value`, or else `value.yaml`."
                required:
                - name
                description: "A Secret with its kubeconfig. Without one, the cluster that holds this object."
              auth:
                type: object
                properties:
                  eks:
                    type: object
                    properties:
                      clusterName:
                        type: string
                        minLength: 1
                        maxLength: 253
                        description: "The cluster's name in EKS."
                      region:
                        type: string
                        minLength: 1
                        maxLength: 253
                        description: Its AWS region.
                      roleArn:
                        type: string
                        description: "The IAM role to log in as. Without it, the operator's own identity."
                    required:
                    - clusterName
                    - region
                    description: Log in with a token from AWS.
                  gke:
                    type: object
                    properties:
                      serviceAccount:
                        type: string
                        description: "The email of a Google service account to log in as. Without it, the operator's own."
                    description: Log in with a token from Google Cloud.
                description: "A cloud identity to use in place of the kubeconfig's user. The namespace needs a grant."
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
                description: "Options for all that is deployed to it. A deployable's own `provider` overrides them."
              interval:
                type: string
                pattern: "^(0|(([0-9]{1,12}(\\.[0-9]{0,12})?|\\.[0-9]{1,12})(ns|us|µs|μs|ms|s|m|h|d)){1,8})$"
                description: How often to check that it is reachable.
              fleet:
                type: string
                maxLength: 119
                pattern: "^[^/\\s]*$"
                description: "The fleet that a stage names as `projects/NAME`. By default, this object's namespace."
              values:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: "Values for `${cluster.values.KEY}`. They override `valuesFrom`, stage and sequence values."
              valuesFrom:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                      - ConfigMap
                      description: "Never a Secret, since values are copied into Rollouts and children."
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: "Its name, in this object's namespace."
                    optional:
                      type: boolean
                      description: Go on without it if it is missing.
                  required:
                  - name
                maxItems: 20
                description: ConfigMaps whose keys become values. Later entries win.
              maintenance:
                type: object
                properties:
                  windows:
                    type: array
                    items:
                      type: object
                      properties:
                        recurrence:
                          type: string
                          maxLength: 256
                          description: "The days on which it opens, as an RFC 5545 rule, such as `FREQ=WEEKLY;BYDAY=TU,WE`. It has no first day, so INTERVAL counts from Monday 2024-01-01, and COUNT is refused."
                        start:
                          type: string
                          pattern: "^([01]?[0-9]|2[0-3]):[0-5][0-9]$"
                          description: "The time of day at which it opens, such as `\"02:00\"`."
                        duration:
                          type: string
                          pattern: "^(0|(([0-9]{1,12}(\\.[0-9]{0,12})?|\\.[0-9]{1,12})(ns|us|µs|μs|ms|s|m|h|d)){1,8})$"
                          description: How long it stays open.
                        timeZone:
                          type: string
                          maxLength: 64
                          description: "The zone of `start`, such as `Europe/Dublin`."
                      required:
                      - start
                      - duration
                    maxItems: 20
                    description: "A change starts only while one of these is open. Without any, at any time."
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
                    description: "No change starts during these, even in a window."
                description: When rollouts may start a change on it.
              provisionedBy:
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
                    description: Its kind.
                  name:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: "Its name, in this object's namespace."
                required:
                - kind
                - name
                description: "The deployable that reads `<cluster>-versions`. An upgrade waits for it, or fails with it."
              initialVersion:
                type: string
                maxLength: 64
                description: "The Kubernetes version to create it with, if it is new. By default, that of its stage."
              availableVersions:
                type: array
                items:
                  type: string
                  maxLength: 64
                maxItems: 500
                description: "The vendor's versions. The cluster gets the newest that is not above the rollout's."
              minorVersionsOnly:
                type: boolean
                description: "Write versions without the patch, as `1.34`. This is automatic for an EKS cluster."
              maxNodeSkew:
                type: integer
                format: int64
                minimum: 1
                maximum: 3
                description: How many minor versions its nodes may be behind after a control plane upgrade.
              nodeSelector:
                type: string
                maxLength: 2048
                description: "The Nodes that upgrades count, as a label selector such as `pool!=edge`. By default, all."
            description: How to reach it.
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
              reachable:
                type: boolean
                description: Whether it answered the last check.
              lastContactTime:
                type: string
                format: date-time
                description: "When it last answered, as of the last edit, request, or loss or return of contact."
              identity:
                type: string
                description: "Its unique identity: usually the UID of its `kube-system` namespace."
              controlPlaneVersion:
                type: string
                description: The version that its API server reports.
              nodeVersions:
                type: object
                additionalProperties:
                  type: integer
                  format: int64
                description: How many Nodes report each kubelet version. Virtual kubelets are left out.
            description: Its last observed state.
            x-kubernetes-map-type: atomic
        description: A cluster that deployables write to.
