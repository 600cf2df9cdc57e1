apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gitsources.sealane.dev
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
    kind: GitSource
    listKind: GitSourceList
    plural: gitsources
    singular: gitsource
    categories:
    - sealane
    shortNames:
    - gitsrc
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
    - name: Revision
      type: string
      jsonPath: ".status.artifact.revision"
      priority: 1
    - name: Status
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
    - name: Age
      type: date
      jsonPath: ".metadata.creationTimestamp"
    - name: Changed
      type: date
      jsonPath: ".status.artifact.lastUpdateTime"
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
              url:
                type: string
                minLength: 1
                maxLength: 2048
                description: "Where the repository is: `https://...`, `ssh://...` or `user@host:path`."
              ref:
                type: object
                properties:
                  branch:
                    type: string
                    description: Follow this branch.
                  tag:
                    type: string
                    description: "Follow this tag. Wins over `branch`."
                  semver:
                    type: string
                    description: "Follow the highest tag in this range, such as `>=1.2 <2`. Wins over `tag`."
                  name:
                    type: string
                    description: "Follow this full ref, such as `refs/pull/7/head`. Wins over `semver`."
                  commit:
                    type: string
                    description: Stay on this commit. Wins over all the others.
                description: "What to follow. Without it, the repository's default branch."
              interval:
                type: string
                pattern: "^(0|(([0-9]{1,12}(\\.[0-9]{0,12})?|\\.[0-9]{1,12})(ns|us|µs|μs|ms|s|m|h|d)){1,8})$"
                description: "How often to list the remote's refs. At least a second."
              timeout:
                type: string
                pattern: "^(0|(([0-9]{1,12}(\\.[0-9]{0,12})?|\\.[0-9]{1,12})(ns|us|µs|μs|ms|s|m|h|d)){1,8})$"
                description: How long one fetch may take.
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
                description: "A Secret with the credentials, under the keys that Flux uses."
              recurseSubmodules:
                type: boolean
                description: "Include the submodules' files."
              suspend:
                type: boolean
                description: Stop polling. The current revision stays published.
            required:
            - url
            description: "Which repository, and what to follow in it."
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
              artifact:
                type: object
                properties:
                  revision:
                    type: string
                    description: "The published commit, as `main@sha1:<hash>`."
                  url:
                    type: string
                    description: The repository that it was read from.
                  lastUpdateTime:
                    type: string
                    format: date-time
                    description: When it was first seen.
                  message:
                    type: string
                    description: "The commit's subject, cut to 200 printable characters."
                required:
                - revision
                - url
                - lastUpdateTime
                description: "The published revision. A failed poll keeps it, and an invalid spec removes it."
            description: The result of the last poll.
            x-kubernetes-map-type: atomic
        description: A git repository that deployables take their files from.
        required:
        - spec
