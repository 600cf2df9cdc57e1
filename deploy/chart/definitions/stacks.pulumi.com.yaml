apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stacks.pulumi.com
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
    kind: Stack
    listKind: StackList
    plural: stacks
    singular: stack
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
    - name: State
      type: string
      jsonPath: ".status.lastUpdate.state"
    - name: Ready
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
    - name: Drifted
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Drifted\")].status"
    - name: Status
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
    - name: Stack
      type: string
      jsonPath: ".spec.stack"
      priority: 1
    - name: Last Commit
      type: string
      jsonPath: ".status.lastUpdate.lastAttemptedCommit"
      priority: 1
    - name: Permalink
      type: string
      jsonPath: ".status.lastUpdate.permalink"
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
              stack:
                type: string
                description: "The stack's name: `stack`, `organization/stack` or `organization/project/stack`."
              projectRepo:
                type: string
                description: The URL of a git repository that holds the project.
              branch:
                type: string
                description: "The branch of `projectRepo` to follow. A full ref, such as `refs/tags/v1`, also works."
              commit:
                type: string
                description: "The commit of `projectRepo` to deploy. It overrides `branch`."
              repoDir:
                type: string
                description: "The project's directory in `projectRepo` or `sourceRef`."
              shallow:
                type: boolean
                description: Fetch no history. Sealane always fetches this way.
              gitAuth:
                type: object
                properties:
                  sshAuth:
                    type: object
                    properties:
                      sshPrivateKey:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: The private key.
                      password:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: "The key's passphrase."
                      knownHosts:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: "Lines of a `known_hosts` file. Without them, the host's key is pinned on first use."
                    required:
                    - sshPrivateKey
                    description: Log in with an SSH key. Tried first.
                  accessToken:
                    type: object
                    properties:
                      type:
                        type: string
                        description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                      secret:
                        type: object
                        properties:
                          name:
                            type: string
                            description: "The Secret's name."
                          key:
                            type: string
                            description: The key in it.
                          namespace:
                            type: string
                            description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                        required:
                        - name
                        - key
                        description: A key of a Secret.
                      literal:
                        type: object
                        properties:
                          value:
                            type: string
                            description: The value itself.
                        required:
                        - value
                        description: A value written here.
                      env:
                        type: object
                        properties:
                          name:
                            type: string
                            description: "The variable's name."
                        required:
                        - name
                        description: "A variable in the operator's environment."
                      filesystem:
                        type: object
                        properties:
                          path:
                            type: string
                            description: "The file's path. Its content is used untrimmed."
                        required:
                        - path
                        description: "A file on the operator's disk."
                    required:
                    - type
                    description: Log in with a token. Tried second.
                  basicAuth:
                    type: object
                    properties:
                      userName:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: "The user's name."
                      password:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: The password.
                    required:
                    - userName
                    - password
                    description: Log in with a name and password. Tried third.
                  githubApp:
                    type: object
                    properties:
                      appID:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: "The app's id."
                      installationID:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: The id of its installation.
                      privateKey:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: "The app's private key, in PEM."
                    required:
                    - appID
                    - installationID
                    - privateKey
                    description: Log in as a GitHub App. Tried last.
                description: "The credentials for `projectRepo`."
              gitAuthSecret:
                type: string
                description: "A Secret with `sshPrivateKey`, `accessToken`, or `username` and `password`."
              fluxSource:
                type: object
                properties:
                  sourceRef:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                        description: "The source's API group. The version is found by discovery."
                      kind:
                        type: string
                        description: "The source's kind."
                      name:
                        type: string
                        description: "The source's name."
                    required:
                    - apiVersion
                    - kind
                    - name
                    description: "An object that publishes `status.artifact`, as Flux's sources do."
                  dir:
                    type: string
                    description: "The project's directory in the artifact."
                required:
                - sourceRef
                description: Take the project from a Flux source.
              programRef:
                type: object
                properties:
                  name:
                    type: string
                    description: "The Program's name."
                required:
                - name
                description: Take the project from a Program.
              backend:
                type: string
                description: "The URL of the state backend, such as `s3://bucket`. The default is Pulumi Cloud."
              accessTokenSecret:
                type: string
                description: "A Secret whose key `accessToken` logs in to Pulumi Cloud."
              secretsProvider:
                type: string
                description: "What encrypts the stack's secrets, such as `awskms://alias/key`."
              useLocalStackOnly:
                type: boolean
                description: "Fail if the stack does not exist in the backend, instead of creating it."
              config:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: "Config values of any JSON type. They override the repository's. A dot in a key is literal."
              configRef:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    name:
                      type: string
                      description: "The ConfigMap's name."
                    key:
                      type: string
                      description: The key in it.
                    json:
                      type: boolean
                      description: "Parse the text as JSON, to get a structured value."
                  required:
                  - name
                  - key
                description: "Config values from ConfigMaps. They override `config`."
              secrets:
                type: object
                additionalProperties:
                  type: string
                description: "Secret config values in plain text. They override `configRef`. Prefer `secretsRef`."
              secretsRef:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    type:
                      type: string
                      description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                    secret:
                      type: object
                      properties:
                        name:
                          type: string
                          description: "The Secret's name."
                        key:
                          type: string
                          description: The key in it.
                        namespace:
                          type: string
                          description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                      required:
                      - name
                      - key
                      description: A key of a Secret.
                    literal:
                      type: object
                      properties:
                        value:
                          type: string
                          description: The value itself.
                      required:
                      - value
                      description: A value written here.
                    env:
                      type: object
                      properties:
                        name:
                          type: string
                          description: "The variable's name."
                      required:
                      - name
                      description: "A variable in the operator's environment."
                    filesystem:
                      type: object
                      properties:
                        path:
                          type: string
                          description: "The file's path. Its content is used untrimmed."
                      required:
                      - path
                      description: "A file on the operator's disk."
                  required:
                  - type
                description: Secret config values by reference. They override all other config.
              environment:
                type: array
                items:
                  type: string
                description: Pulumi ESC environments for the stack to import. Needs Pulumi Cloud.
              envRefs:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    type:
                      type: string
                      description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                    secret:
                      type: object
                      properties:
                        name:
                          type: string
                          description: "The Secret's name."
                        key:
                          type: string
                          description: The key in it.
                        namespace:
                          type: string
                          description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                      required:
                      - name
                      - key
                      description: A key of a Secret.
                    literal:
                      type: object
                      properties:
                        value:
                          type: string
                          description: The value itself.
                      required:
                      - value
                      description: A value written here.
                    env:
                      type: object
                      properties:
                        name:
                          type: string
                          description: "The variable's name."
                      required:
                      - name
                      description: "A variable in the operator's environment."
                    filesystem:
                      type: object
                      properties:
                        path:
                          type: string
                          description: "The file's path. Its content is used untrimmed."
                      required:
                      - path
                      description: "A file on the operator's disk."
                  required:
                  - type
                description: Variables for Pulumi and the program.
              envs:
                type: array
                items:
                  type: string
                description: ConfigMaps whose keys all become variables.
              envSecrets:
                type: array
                items:
                  type: string
                description: Secrets whose keys all become variables.
              refresh:
                type: boolean
                description: Read the real state of each resource before updating.
              expectNoRefreshChanges:
                type: boolean
                description: "With `refresh`: if a resource has drifted, fail, and leave the state as it is."
              preview:
                type: boolean
                description: "Only preview. Nothing is changed, and nothing is ever destroyed."
              targets:
                type: array
                items:
                  type: string
                description: Limit updates and the destroy to these URNs.
              targetDependents:
                type: boolean
                description: "Also include the resources that depend on `targets`."
              runProgram:
                type: boolean
                description: "Run the program during a destroy, which then needs the source."
              destroyOnFinalize:
                type: boolean
                description: Destroy the resources when this object is deleted.
              prerequisites:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: "The other Stack's name."
                    requirement:
                      type: object
                      properties:
                        succeededWithinDuration:
                          type: string
                          description: "The maximum age of its last success. If that is older, the prerequisite runs again first."
                      description: What is required in addition to its being Ready.
                  required:
                  - name
                description: Stacks that must have succeeded before this one runs.
              resyncFrequencySeconds:
                type: integer
                format: int64
                description: "How often `branch` is polled, and how often a resync runs. At least, and by default, 60."
              continueResyncOnCommitMatch:
                type: boolean
                description: "Run at every resync, even when nothing has changed."
              retryOnUpdateConflict:
                type: boolean
                description: "Retry while someone else holds the stack's lock, instead of stalling."
              retryMaxBackoffDurationSeconds:
                type: integer
                format: int64
                description: The longest wait between retries after a failure. The default is 300.
              updateTemplate:
                type: object
                properties:
                  apiVersion:
                    type: string
                    description: "Optional, and ignored."
                  kind:
                    type: string
                    description: "Optional, and ignored."
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "Has no effect: no such object is made."
                  status:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "Has no effect: no such object is made."
                  spec:
                    type: object
                    properties:
                      parallel:
                        type: integer
                        format: int64
                        description: How many resources to work on at once.
                      message:
                        type: string
                        description: "A note for the stack's history."
                      expectNoChanges:
                        type: boolean
                        description: Fail an update that changed anything.
                      replace:
                        type: array
                        items:
                          type: string
                        description: URNs to replace in every update.
                      target:
                        type: array
                        items:
                          type: string
                        description: "URNs to limit the operation to. They override `targets`."
                      targetDependents:
                        type: boolean
                        description: "Overrides the Stack's `targetDependents`."
                      refresh:
                        type: boolean
                        description: "Overrides the Stack's `refresh`."
                      continueOnError:
                        type: boolean
                        description: Continue with other resources after one fails.
                      remove:
                        type: boolean
                        description: Whether a destroy also removes the empty stack from the backend. It does by default.
                      runProgram:
                        type: boolean
                        description: "Overrides the Stack's `runProgram`."
                      ttlAfterCompleted:
                        type: string
                        description: "Has no effect: no Update object is made."
                      stackName:
                        type: string
                        description: "Has no effect: `stack` names the stack."
                      type:
                        type: string
                        description: "Has no effect: `preview` picks the operation."
                      workspaceName:
                        type: string
                        description: "Has no effect: no Workspace object is made."
                    description: The settings.
                description: Options for each Pulumi operation.
              workspaceTemplate:
                type: object
                properties:
                  apiVersion:
                    type: string
                    description: "Optional, and ignored."
                  kind:
                    type: string
                    description: "Optional, and ignored."
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "Has no effect: no such object is made."
                  status:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "Has no effect: no such object is made."
                  spec:
                    type: object
                    properties:
                      env:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              description: "The variable's name."
                            value:
                              type: string
                              description: "Its value, in which `$(NAME)` stands for an earlier variable."
                            valueFrom:
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      description: "The object's name."
                                    key:
                                      type: string
                                      description: The key in it.
                                    optional:
                                      type: boolean
                                      description: Leave the variable out if the object or the key is missing.
                                  required:
                                  - key
                                  description: A key of a Secret.
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      description: "The object's name."
                                    key:
                                      type: string
                                      description: The key in it.
                                    optional:
                                      type: boolean
                                      description: Leave the variable out if the object or the key is missing.
                                  required:
                                  - key
                                  description: A key of a ConfigMap.
                                fieldRef:
                                  type: object
                                  properties:
                                    fieldPath:
                                      type: string
                                      description: "`metadata.name` or `metadata.namespace` of the Stack, or another field of the Job's pod."
                                    apiVersion:
                                      type: string
                                      description: The version that the path is written for.
                                  required:
                                  - fieldPath
                                  description: A field of the Stack.
                                resourceFieldRef:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: "A request or limit of the Job's container."
                                fileKeyRef:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: "A key of a file on a volume of the Job's pod."
                              description: Where its value comes from.
                          required:
                          - name
                        description: "Variables for Pulumi and the program, as on a container."
                      envFrom:
                        type: array
                        items:
                          type: object
                          properties:
                            prefix:
                              type: string
                              description: "A prefix for each variable's name."
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: "The object's name."
                                optional:
                                  type: boolean
                                  description: Continue if the object is missing.
                              description: Take every key of this Secret.
                            configMapRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: "The object's name."
                                optional:
                                  type: boolean
                                  description: Continue if the object is missing.
                              description: Take every key of this ConfigMap.
                        description: "Whole Secrets and ConfigMaps as variables, as on a container."
                      local:
                        type: object
                        properties:
                          dir:
                            type: string
                            description: "The project's directory."
                        description: "A program built into the pod's image. Has no effect."
                      image:
                        type: string
                        description: "The image of the Job's pod. By default, the operator's `--job-image`."
                      imagePullPolicy:
                        type: string
                        description: "The image's pull policy."
                      securityProfile:
                        type: string
                        description: "The pod's security profile: `restricted`, the default, or `baseline`."
                      serviceAccountName:
                        type: string
                        description: "The pod's service account. It overrides the Stack's `serviceAccountName`."
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "The pod's requests and limits."
                      podTemplate:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "A strategic merge patch for the pod. Pulumi's container is named `pulumi`."
                      serviceTemplate:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "Has no effect: no Service is made."
                      pulumiLogLevel:
                        type: integer
                        format: int64
                        description: "Has no effect: Pulumi's verbose logs hold secrets."
                      git:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "Has no effect: name the source on the Stack."
                      flux:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "Has no effect: name the source on the Stack."
                      projectInfo:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "Has no effect: it is read from the project."
                      stacks:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: "Has no effect: a Stack has one stack."
                    description: The settings.
                description: The environment and the pod that Pulumi runs in.
              workspaceReclaimPolicy:
                type: string
                enum:
                - Retain
                - Delete
                description: "`Delete` drops the working copy and its installed dependencies after each success."
              serviceAccountName:
                type: string
                description: "Run each operation in a Job, as this account. Needs an operator with `--job-image`."
            required:
            - stack
            description: "Which program to run, against which stack, and how."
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
              outputs:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: "The stack's outputs. One that holds a secret anywhere reads `[secret]`."
              lastUpdate:
                type: object
                properties:
                  state:
                    type: string
                    description: "`succeeded` or `failed`."
                  name:
                    type: string
                    description: "The run's id."
                  type:
                    type: string
                    description: "`up`, `preview` or `destroy`."
                  message:
                    type: string
                    description: "What it changed, or why it failed."
                  generation:
                    type: integer
                    format: int64
                    description: The generation of the spec that it ran with.
                  reconcileRequest:
                    type: string
                    description: The value of the request annotation when it started.
                  lastAttemptedCommit:
                    type: string
                    description: The revision last tried.
                  lastSuccessfulCommit:
                    type: string
                    description: The revision last known to be applied.
                  lastResyncTime:
                    type: string
                    format: date-time
                    description: When it ended.
                  permalink:
                    type: string
                    description: Its page in Pulumi Cloud.
                  failures:
                    type: integer
                    format: int64
                    description: "How many retries have failed, after the first failure."
                description: The last run.
              currentUpdate:
                type: object
                properties:
                  name:
                    type: string
                    description: "The run's id."
                  generation:
                    type: integer
                    format: int64
                    description: The generation of the spec that it runs with.
                  reconcileRequest:
                    type: string
                    description: The value of the request annotation when it started.
                  commit:
                    type: string
                    description: The revision that it runs with.
                description: The run in progress.
              observedReconcileRequest:
                type: string
                description: "The value of `pulumi.com/reconciliation-request` that was last acted on."
              projectInfo:
                type: object
                properties:
                  name:
                    type: string
                    description: "The project's name."
                  runtime:
                    type: string
                    description: Its language runtime.
                required:
                - name
                - runtime
                description: The project that was last deployed.
              target:
                type: object
                properties:
                  backend:
                    type: string
                    description: "The backend's URL, unless it holds a secret."
                  backendHash:
                    type: string
                    description: "A keyed hash of the backend's URL, if that holds a secret."
                  locationHash:
                    type: string
                    description: "A keyed hash of such a URL without its credentials, so that a new password is no move."
                  project:
                    type: string
                    description: "The project's name."
                  stack:
                    type: string
                    description: "The stack's name."
                required:
                - project
                - stack
                description: The stack that was last written to. A destroy targets only this stack.
              targetEmpty:
                type: boolean
                description: "No run has deployed anything to `target` yet."
              newTarget:
                type: object
                properties:
                  target:
                    type: object
                    properties:
                      backend:
                        type: string
                        description: "The backend's URL, unless it holds a secret."
                      backendHash:
                        type: string
                        description: "A keyed hash of the backend's URL, if that holds a secret."
                      locationHash:
                        type: string
                        description: "A keyed hash of such a URL without its credentials, so that a new password is no move."
                      project:
                        type: string
                        description: "The project's name."
                      stack:
                        type: string
                        description: "The stack's name."
                    required:
                    - project
                    - stack
                    description: The stack.
                  projectInfo:
                    type: object
                    properties:
                      name:
                        type: string
                        description: "The project's name."
                      runtime:
                        type: string
                        description: Its language runtime.
                    required:
                    - name
                    - runtime
                    description: The project that is to be deployed to it.
                  found:
                    type: string
                    enum:
                    - Unchecked
                    - Empty
                    - Occupied
                    description: "What a run found in it. `Occupied` means resources that this object did not create."
                required:
                - target
                - projectInfo
                - found
                description: "The stack that a run is going to, until it is known to be this object's own."
              ranInJob:
                type: boolean
                description: "The last run that succeeded was in a Job, so the Stack needs nothing of the operator's."
              processes:
                type: array
                items:
                  type: object
                  properties:
                    run:
                      type: string
                      description: The id of the run that started it.
                    host:
                      type: string
                      description: The name of its host.
                    pid:
                      type: integer
                      format: int64
                      description: Its process id.
                    startTicks:
                      type: integer
                      format: int64
                      description: "When it started, in clock ticks since boot, which tells it from a later use of its id."
                    startTime:
                      type: string
                      format: date-time
                      description: "When it started, by the wall clock."
                    bootId:
                      type: string
                      description: The boot of the kernel that ran it.
                    pidNamespace:
                      type: string
                      description: The namespace in which its id means something.
                    machine:
                      type: string
                      description: A hash that names the machine across boots.
                    pod:
                      type: string
                      description: "The operator's pod, as `namespace/name`."
                    podUid:
                      type: string
                      description: "That pod's UID."
                    container:
                      type: string
                      description: The name of the container that it ran in.
                    endTime:
                      type: string
                      format: date-time
                      description: When it was seen to have ended.
                  required:
                  - run
                  - host
                  - pid
                  - startTicks
                  - startTime
                  - bootId
                  - pidNamespace
                description: "Our Pulumi processes that hold the stack's lock, or may have left it behind."
              pendingOperations:
                type: array
                items:
                  type: object
                  properties:
                    urn:
                      type: string
                      description: The resource.
                    type:
                      type: string
                      description: "What was being done to it, such as `creating`."
                  required:
                  - urn
                  - type
                description: Operations that were interrupted. Their resources may exist without being in the state.
            description: "What has been run, and the result."
        description: A Pulumi stack that is kept in sync with its source.
  - name: v1alpha1
    served: true
    storage: false
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: ".metadata.creationTimestamp"
    - name: State
      type: string
      jsonPath: ".status.lastUpdate.state"
    - name: Ready
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
    - name: Drifted
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Drifted\")].status"
    - name: Status
      type: string
      jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
    - name: Stack
      type: string
      jsonPath: ".spec.stack"
      priority: 1
    - name: Last Commit
      type: string
      jsonPath: ".status.lastUpdate.lastAttemptedCommit"
      priority: 1
    - name: Permalink
      type: string
      jsonPath: ".status.lastUpdate.permalink"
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
              stack:
                type: string
                description: "The stack's name: `stack`, `organization/stack` or `organization/project/stack`."
              projectRepo:
                type: string
                description: The URL of a git repository that holds the project.
              branch:
                type: string
                description: "The branch of `projectRepo` to follow. A full ref, such as `refs/tags/v1`, also works."
              commit:
                type: string
                description: "The commit of `projectRepo` to deploy. It overrides `branch`."
              repoDir:
                type: string
                description: "The project's directory in `projectRepo` or `sourceRef`."
              shallow:
                type: boolean
                description: Fetch no history. Sealane always fetches this way.
              gitAuth:
                type: object
                properties:
                  sshAuth:
                    type: object
                    properties:
                      sshPrivateKey:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: The private key.
                      password:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: "The key's passphrase."
                      knownHosts:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: "Lines of a `known_hosts` file. Without them, the host's key is pinned on first use."
                    required:
                    - sshPrivateKey
                    description: Log in with an SSH key. Tried first.
                  accessToken:
                    type: object
                    properties:
                      type:
                        type: string
                        description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                      secret:
                        type: object
                        properties:
                          name:
                            type: string
                            description: "The Secret's name."
                          key:
                            type: string
                            description: The key in it.
                          namespace:
                            type: string
                            description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                        required:
                        - name
                        - key
                        description: A key of a Secret.
                      literal:
                        type: object
                        properties:
                          value:
                            type: string
                            description: The value itself.
                        required:
                        - value
                        description: A value written here.
                      env:
                        type: object
                        properties:
                          name:
                            type: string
                            description: "The variable's name."
                        required:
                        - name
                        description: "A variable in the operator's environment."
                      filesystem:
                        type: object
                        properties:
                          path:
                            type: string
                            description: "The file's path. Its content is used untrimmed."
                        required:
                        - path
                        description: "A file on the operator's disk."
                    required:
                    - type
                    description: Log in with a token. Tried second.
                  basicAuth:
                    type: object
                    properties:
                      userName:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: "The user's name."
                      password:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: The password.
                    required:
                    - userName
                    - password
                    description: Log in with a name and password. Tried third.
                  githubApp:
                    type: object
                    properties:
                      appID:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: "The app's id."
                      installationID:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: The id of its installation.
                      privateKey:
                        type: object
                        properties:
                          type:
                            type: string
                            description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                          secret:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The Secret's name."
                              key:
                                type: string
                                description: The key in it.
                              namespace:
                                type: string
                                description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                            required:
                            - name
                            - key
                            description: A key of a Secret.
                          literal:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The value itself.
                            required:
                            - value
                            description: A value written here.
                          env:
                            type: object
                            properties:
                              name:
                                type: string
                                description: "The variable's name."
                            required:
                            - name
                            description: "A variable in the operator's environment."
                          filesystem:
                            type: object
                            properties:
                              path:
                                type: string
                                description: "The file's path. Its content is used untrimmed."
                            required:
                            - path
                            description: "A file on the operator's disk."
                        required:
                        - type
                        description: "The app's private key, in PEM."
                    required:
                    - appID
                    - installationID
                    - privateKey
                    description: Log in as a GitHub App. Tried last.
                description: "The credentials for `projectRepo`."
              gitAuthSecret:
                type: string
                description: "A Secret with `sshPrivateKey`, `accessToken`, or `username` and `password`."
              fluxSource:
                type: object
                properties:
                  sourceRef:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                        description: "The source's API group. The version is found by discovery."
                      kind:
                        type: string
                        description: "The source's kind."
                      name:
                        type: string
                        description: "The source's name."
                    required:
                    - apiVersion
                    - kind
                    - name
                    description: "An object that publishes `status.artifact`, as Flux's sources do."
                  dir:
                    type: string
                    description: "The project's directory in the artifact."
                required:
                - sourceRef
                description: Take the project from a Flux source.
              programRef:
                type: object
                properties:
                  name:
                    type: string
                    description: "The Program's name."
                required:
                - name
                description: Take the project from a Program.
              backend:
                type: string
                description: "The URL of the state backend, such as `s3://bucket`. The default is Pulumi Cloud."
              accessTokenSecret:
                type: string
                description: "A Secret whose key `accessToken` logs in to Pulumi Cloud."
              secretsProvider:
                type: string
                description: "What encrypts the stack's secrets, such as `awskms://alias/key`."
              useLocalStackOnly:
                type: boolean
                description: "Fail if the stack does not exist in the backend, instead of creating it."
              config:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: "Config values of any JSON type. They override the repository's. A dot in a key is literal."
              configRef:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    name:
                      type: string
                      description: "The ConfigMap's name."
                    key:
                      type: string
                      description: The key in it.
                    json:
                      type: boolean
                      description: "Parse the text as JSON, to get a structured value."
                  required:
                  - name
                  - key
                description: "Config values from ConfigMaps. They override `config`."
              secrets:
                type: object
                additionalProperties:
                  type: string
                description: "Secret config values in plain text. They override `configRef`. Prefer `secretsRef`."
              secretsRef:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    type:
                      type: string
                      description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                    secret:
                      type: object
                      properties:
                        name:
                          type: string
                          description: "The Secret's name."
                        key:
                          type: string
                          description: The key in it.
                        namespace:
                          type: string
                          description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                      required:
                      - name
                      - key
                      description: A key of a Secret.
                    literal:
                      type: object
                      properties:
                        value:
                          type: string
                          description: The value itself.
                      required:
                      - value
                      description: A value written here.
                    env:
                      type: object
                      properties:
                        name:
                          type: string
                          description: "The variable's name."
                      required:
                      - name
                      description: "A variable in the operator's environment."
                    filesystem:
                      type: object
                      properties:
                        path:
                          type: string
                          description: "The file's path. Its content is used untrimmed."
                      required:
                      - path
                      description: "A file on the operator's disk."
                  required:
                  - type
                description: Secret config values by reference. They override all other config.
              environment:
                type: array
                items:
                  type: string
                description: Pulumi ESC environments for the stack to import. Needs Pulumi Cloud.
              envRefs:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    type:
                      type: string
                      description: "Which of the other fields applies: `Secret`, `Literal`, `Env` or `FS`."
                    secret:
                      type: object
                      properties:
                        name:
                          type: string
                          description: "The Secret's name."
                        key:
                          type: string
                          description: The key in it.
                        namespace:
                          type: string
                          description: "The Secret's namespace, if it is another. Refused unless namespace isolation is turned off."
                      required:
                      - name
                      - key
                      description: A key of a Secret.
                    literal:
                      type: object
                      properties:
                        value:
                          type: string
                          description: The value itself.
                      required:
                      - value
                      description: A value written here.
                    env:
                      type: object
                      properties:
                        name:
                          type: string
                          description: "The variable's name."
                      required:
                      - name
                      description: "A variable in the operator's environment."
                    filesystem:
                      type: object
                      properties:
                        path:
                          type: string
                          description: "The file's path. Its content is used untrimmed."
                      required:
                      - path
                      description: "A file on the operator's disk."
                  required:
                  - type
                description: Variables for Pulumi and the program.
              envs:
                type: array
                items:
                  type: string
                description: ConfigMaps whose keys all become variables.
              envSecrets:
                type: array
                items:
                  type: string
                description: Secrets whose keys all become variables.
              refresh:
                type: boolean
                description: Read the real state of each resource before updating.
              expectNoRefreshChanges:
                type: boolean
                description: "With `refresh`: if a resource has drifted, fail, and leave the state as it is."
              preview:
                type: boolean
                description: "Only preview. Nothing is changed, and nothing is ever destroyed."
              targets:
                type: array
                items:
                  type: string
                description: Limit updates and the destroy to these URNs.
              targetDependents:
                type: boolean
                description: "Also include the resources that depend on `targets`."
              runProgram:
                type: boolean
                description: "Run the program during a destroy, which then needs the source."
              destroyOnFinalize:
                type: boolean
                description: Destroy the resources when this object is deleted.
              prerequisites:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: "The other Stack's name."
                    requirement:
                      type: object
                      properties:
                        succeededWithinDuration:
                          type: string
                          description: "The maximum age of its last success. If that is older, the prerequisite runs again first."
                      description: What is required in addition to its being Ready.
                  required:
                  - name
                description: Stacks that must have succeeded before this one runs.
              resyncFrequencySeconds:
                type: integer
                format: int64
                description: "How often `branch` is polled, and how often a resync runs. At least, and by default, 60."
              continueResyncOnCommitMatch:
                type: boolean
                description: "Run at every resync, even when nothing has changed."
              retryOnUpdateConflict:
                type: boolean
                description: "Retry while someone else holds the stack's lock, instead of stalling."
              retryMaxBackoffDurationSeconds:
                type: integer
                format: int64
                description: The longest wait between retries after a failure. The default is 300.
              updateTemplate:
                type: object
                properties:
                  apiVersion:
                    type: string
                    description: "Optional, and ignored."
                  kind:
                    type: string
                    description: "Optional, and ignored."
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "Has no effect: no such object is made."
                  status:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "Has no effect: no such object is made."
                  spec:
                    type: object
                    properties:
                      parallel:
                        type: integer
                        format: int64
                        description: How many resources to work on at once.
                      message:
                        type: string
                        description: "A note for the stack's history."
                      expectNoChanges:
                        type: boolean
                        description: Fail an update that changed anything.
                      replace:
                        type: array
                        items:
                          type: string
                        description: URNs to replace in every update.
                      target:
                        type: array
                        items:
                          type: string
                        description: "URNs to limit the operation to. They override `targets`."
                      targetDependents:
                        type: boolean
                        description: "Overrides the Stack's `targetDependents`."
                      refresh:
                        type: boolean
                        description: "Overrides the Stack's `refresh`."
                      continueOnError:
                        type: boolean
                        description: Continue with other resources after one fails.
                      remove:
                        type: boolean
                        description: Whether a destroy also removes the empty stack from the backend. It does by default.
                      runProgram:
                        type: boolean
                        description: "Overrides the Stack's `runProgram`."
                      ttlAfterCompleted:
                        type: string
                        description: "Has no effect: no Update object is made."
                      stackName:
                        type: string
                        description: "Has no effect: `stack` names the stack."
                      type:
                        type: string
                        description: "Has no effect: `preview` picks the operation."
                      workspaceName:
                        type: string
                        description: "Has no effect: no Workspace object is made."
                    description: The settings.
                description: Options for each Pulumi operation.
              workspaceTemplate:
                type: object
                properties:
                  apiVersion:
                    type: string
                    description: "Optional, and ignored."
                  kind:
                    type: string
                    description: "Optional, and ignored."
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "Has no effect: no such object is made."
                  status:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "Has no effect: no such object is made."
                  spec:
                    type: object
                    properties:
                      env:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              description: "The variable's name."
                            value:
                              type: string
                              description: "Its value, in which `$(NAME)` stands for an earlier variable."
                            valueFrom:
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      description: "The object's name."
                                    key:
                                      type: string
                                      description: The key in it.
                                    optional:
                                      type: boolean
                                      description: Leave the variable out if the object or the key is missing.
                                  required:
                                  - key
                                  description: A key of a Secret.
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      description: "The object's name."
                                    key:
                                      type: string
                                      description: The key in it.
                                    optional:
                                      type: boolean
                                      description: Leave the variable out if the object or the key is missing.
                                  required:
                                  - key
                                  description: A key of a ConfigMap.
                                fieldRef:
                                  type: object
                                  properties:
                                    fieldPath:
                                      type: string
                                      description: "`metadata.name` or `metadata.namespace` of the Stack, or another field of the Job's pod."
                                    apiVersion:
                                      type: string
                                      description: The version that the path is written for.
                                  required:
                                  - fieldPath
                                  description: A field of the Stack.
                                resourceFieldRef:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: "A request or limit of the Job's container."
                                fileKeyRef:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: "A key of a file on a volume of the Job's pod."
                              description: Where its value comes from.
                          required:
                          - name
                        description: "Variables for Pulumi and the program, as on a container."
                      envFrom:
                        type: array
                        items:
                          type: object
                          properties:
                            prefix:
                              type: string
                              description: "A prefix for each variable's name."
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: "The object's name."
                                optional:
                                  type: boolean
                                  description: Continue if the object is missing.
                              description: Take every key of this Secret.
                            configMapRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: "The object's name."
                                optional:
                                  type: boolean
                                  description: Continue if the object is missing.
                              description: Take every key of this ConfigMap.
                        description: "Whole Secrets and ConfigMaps as variables, as on a container."
                      local:
                        type: object
                        properties:
                          dir:
                            type: string
                            description: "The project's directory."
                        description: "A program built into the pod's image. Has no effect."
                      image:
                        type: string
                        description: "The image of the Job's pod. By default, the operator's `--job-image`."
                      imagePullPolicy:
                        type: string
                        description: "The image's pull policy."
                      securityProfile:
                        type: string
                        description: "The pod's security profile: `restricted`, the default, or `baseline`."
                      serviceAccountName:
                        type: string
                        description: "The pod's service account. It overrides the Stack's `serviceAccountName`."
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "The pod's requests and limits."
                      podTemplate:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "A strategic merge patch for the pod. Pulumi's container is named `pulumi`."
                      serviceTemplate:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "Has no effect: no Service is made."
                      pulumiLogLevel:
                        type: integer
                        format: int64
                        description: "Has no effect: Pulumi's verbose logs hold secrets."
                      git:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "Has no effect: name the source on the Stack."
                      flux:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "Has no effect: name the source on the Stack."
                      projectInfo:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "Has no effect: it is read from the project."
                      stacks:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: "Has no effect: a Stack has one stack."
                    description: The settings.
                description: The environment and the pod that Pulumi runs in.
              workspaceReclaimPolicy:
                type: string
                enum:
                - Retain
                - Delete
                description: "`Delete` drops the working copy and its installed dependencies after each success."
              serviceAccountName:
                type: string
                description: "Run each operation in a Job, as this account. Needs an operator with `--job-image`."
            required:
            - stack
            description: "Which program to run, against which stack, and how."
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
              outputs:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: "The stack's outputs. One that holds a secret anywhere reads `[secret]`."
              lastUpdate:
                type: object
                properties:
                  state:
                    type: string
                    description: "`succeeded` or `failed`."
                  name:
                    type: string
                    description: "The run's id."
                  type:
                    type: string
                    description: "`up`, `preview` or `destroy`."
                  message:
                    type: string
                    description: "What it changed, or why it failed."
                  generation:
                    type: integer
                    format: int64
                    description: The generation of the spec that it ran with.
                  reconcileRequest:
                    type: string
                    description: The value of the request annotation when it started.
                  lastAttemptedCommit:
                    type: string
                    description: The revision last tried.
                  lastSuccessfulCommit:
                    type: string
                    description: The revision last known to be applied.
                  lastResyncTime:
                    type: string
                    format: date-time
                    description: When it ended.
                  permalink:
                    type: string
                    description: Its page in Pulumi Cloud.
                  failures:
                    type: integer
                    format: int64
                    description: "How many retries have failed, after the first failure."
                description: The last run.
              currentUpdate:
                type: object
                properties:
                  name:
                    type: string
                    description: "The run's id."
                  generation:
                    type: integer
                    format: int64
                    description: The generation of the spec that it runs with.
                  reconcileRequest:
                    type: string
                    description: The value of the request annotation when it started.
                  commit:
                    type: string
                    description: The revision that it runs with.
                description: The run in progress.
              observedReconcileRequest:
                type: string
                description: "The value of `pulumi.com/reconciliation-request` that was last acted on."
              projectInfo:
                type: object
                properties:
                  name:
                    type: string
                    description: "The project's name."
                  runtime:
                    type: string
                    description: Its language runtime.
                required:
                - name
                - runtime
                description: The project that was last deployed.
              target:
                type: object
                properties:
                  backend:
                    type: string
                    description: "The backend's URL, unless it holds a secret."
                  backendHash:
                    type: string
                    description: "A keyed hash of the backend's URL, if that holds a secret."
                  locationHash:
                    type: string
                    description: "A keyed hash of such a URL without its credentials, so that a new password is no move."
                  project:
                    type: string
                    description: "The project's name."
                  stack:
                    type: string
                    description: "The stack's name."
                required:
                - project
                - stack
                description: The stack that was last written to. A destroy targets only this stack.
              targetEmpty:
                type: boolean
                description: "No run has deployed anything to `target` yet."
              newTarget:
                type: object
                properties:
                  target:
                    type: object
                    properties:
                      backend:
                        type: string
                        description: "The backend's URL, unless it holds a secret."
                      backendHash:
                        type: string
                        description: "A keyed hash of the backend's URL, if that holds a secret."
                      locationHash:
                        type: string
                        description: "A keyed hash of such a URL without its credentials, so that a new password is no move."
                      project:
                        type: string
                        description: "The project's name."
                      stack:
                        type: string
                        description: "The stack's name."
                    required:
                    - project
                    - stack
                    description: The stack.
                  projectInfo:
                    type: object
                    properties:
                      name:
                        type: string
                        description: "The project's name."
                      runtime:
                        type: string
                        description: Its language runtime.
                    required:
                    - name
                    - runtime
                    description: The project that is to be deployed to it.
                  found:
                    type: string
                    enum:
                    - Unchecked
                    - Empty
                    - Occupied
                    description: "What a run found in it. `Occupied` means resources that this object did not create."
                required:
                - target
                - projectInfo
                - found
                description: "The stack that a run is going to, until it is known to be this object's own."
              ranInJob:
                type: boolean
                description: "The last run that succeeded was in a Job, so the Stack needs nothing of the operator's."
              processes:
                type: array
                items:
                  type: object
                  properties:
                    run:
                      type: string
                      description: The id of the run that started it.
                    host:
                      type: string
                      description: The name of its host.
                    pid:
                      type: integer
                      format: int64
                      description: Its process id.
                    startTicks:
                      type: integer
                      format: int64
                      description: "When it started, in clock ticks since boot, which tells it from a later use of its id."
                    startTime:
                      type: string
                      format: date-time
                      description: "When it started, by the wall clock."
                    bootId:
                      type: string
                      description: The boot of the kernel that ran it.
                    pidNamespace:
                      type: string
                      description: The namespace in which its id means something.
                    machine:
                      type: string
                      description: A hash that names the machine across boots.
                    pod:
                      type: string
                      description: "The operator's pod, as `namespace/name`."
                    podUid:
                      type: string
                      description: "That pod's UID."
                    container:
                      type: string
                      description: The name of the container that it ran in.
                    endTime:
                      type: string
                      format: date-time
                      description: When it was seen to have ended.
                  required:
                  - run
                  - host
                  - pid
                  - startTicks
                  - startTime
                  - bootId
                  - pidNamespace
                description: "Our Pulumi processes that hold the stack's lock, or may have left it behind."
              pendingOperations:
                type: array
                items:
                  type: object
                  properties:
                    urn:
                      type: string
                      description: The resource.
                    type:
                      type: string
                      description: "What was being done to it, such as `creating`."
                  required:
                  - urn
                  - type
                description: Operations that were interrupted. Their resources may exist without being in the state.
            description: "What has been run, and the result."
        description: A Pulumi stack that is kept in sync with its source.
