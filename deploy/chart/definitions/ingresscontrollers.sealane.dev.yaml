apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ingresscontrollers.sealane.dev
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
    kind: IngressController
    listKind: IngressControllerList
    plural: ingresscontrollers
    singular: ingresscontroller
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
    - name: Class
      type: string
      jsonPath: ".status.ingressClass"
    - name: Address
      type: string
      jsonPath: ".status.address"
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
                description: "Be Ready once everything is applied, without looking at its health."
              controller:
                type: object
                properties:
                  image:
                    type: object
                    properties:
                      registry:
                        type: string
                        description: "The registry's host."
                      image:
                        type: string
                        description: "The image's path in the registry."
                      repository:
                        type: string
                        description: "Host and path in one, in place of `registry` and `image`."
                      tag:
                        type: string
                        description: "The image's tag."
                      digest:
                        type: string
                        description: "Its digest. The chart's own is dropped when another image or tag is named."
                      pullPolicy:
                        type: string
                        description: "`Always`, `IfNotPresent` or `Never`."
                      runAsUser:
                        x-kubernetes-int-or-string: true
                        description: The numeric user that the container runs as.
                      runAsNonRoot:
                        type: boolean
                        description: Refuse to start as root.
                      allowPrivilegeEscalation:
                        type: boolean
                        description: Let a process gain more privileges than its parent.
                      readOnlyRootFilesystem:
                        type: boolean
                        description: Mount the image read-only.
                    description: "The container's image and its security settings."
                  nodeSelector:
                    type: object
                    additionalProperties:
                      type: string
                    description: Labels that a node must have.
                  tolerations:
                    x-kubernetes-preserve-unknown-fields: true
                    description: "A list of Kubernetes Tolerations, or a single one."
                  priorityClassName:
                    type: string
                    description: "The pods' PriorityClass."
                  podAnnotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: "The pods' annotations."
                  name:
                    type: string
                    description: The last part of the names of its objects.
                  labels:
                    type: object
                    additionalProperties:
                      type: string
                    description: Labels for its objects.
                  replicaCount:
                    type: integer
                    format: int64
                    description: "How many pods run, unless an autoscaler decides."
                  minAvailable:
                    x-kubernetes-int-or-string: true
                    description: "How many pods, or what percentage, a drain must leave. Needs two replicas."
                  autoscaling:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: Create a HorizontalPodAutoscaler.
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: "The autoscaler's annotations."
                      minReplicas:
                        type: integer
                        format: int64
                        description: The minimum number of pods.
                      maxReplicas:
                        type: integer
                        format: int64
                        description: The maximum number of pods.
                      targetCPUUtilizationPercentage:
                        type: integer
                        format: int64
                        description: The share of requested CPU to aim for.
                      targetMemoryUtilizationPercentage:
                        type: integer
                        format: int64
                        description: The share of requested memory to aim for.
                      behavior:
                        type: object
                        properties:
                          scaleDown:
                            type: object
                            properties:
                              policies:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    type:
                                      type: string
                                      description: "What `value` counts: `Pods` or `Percent`."
                                    value:
                                      type: integer
                                      format: int64
                                      description: The largest change within one period.
                                    periodSeconds:
                                      type: integer
                                      format: int64
                                      description: "The period's length."
                                description: Limits on how fast the count may change.
                              selectPolicy:
                                type: string
                                description: "Which policy applies: `Max`, `Min` or `Disabled`."
                              stabilizationWindowSeconds:
                                type: integer
                                format: int64
                                description: How far back earlier recommendations still count.
                            description: The rules for removing pods.
                          scaleUp:
                            type: object
                            properties:
                              policies:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    type:
                                      type: string
                                      description: "What `value` counts: `Pods` or `Percent`."
                                    value:
                                      type: integer
                                      format: int64
                                      description: The largest change within one period.
                                    periodSeconds:
                                      type: integer
                                      format: int64
                                      description: "The period's length."
                                description: Limits on how fast the count may change.
                              selectPolicy:
                                type: string
                                description: "Which policy applies: `Max`, `Min` or `Disabled`."
                              stabilizationWindowSeconds:
                                type: integer
                                format: int64
                                description: How far back earlier recommendations still count.
                            description: The rules for adding pods.
                        description: How fast to scale. It has no effect on the default backend.
                      controllerAutoscalingBehavior:
                        type: object
                        properties:
                          scaleDown:
                            type: object
                            properties:
                              policies:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    type:
                                      type: string
                                      description: "What `value` counts: `Pods` or `Percent`."
                                    value:
                                      type: integer
                                      format: int64
                                      description: The largest change within one period.
                                    periodSeconds:
                                      type: integer
                                      format: int64
                                      description: "The period's length."
                                description: Limits on how fast the count may change.
                              selectPolicy:
                                type: string
                                description: "Which policy applies: `Max`, `Min` or `Disabled`."
                              stabilizationWindowSeconds:
                                type: integer
                                format: int64
                                description: How far back earlier recommendations still count.
                            description: The rules for removing pods.
                          scaleUp:
                            type: object
                            properties:
                              policies:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    type:
                                      type: string
                                      description: "What `value` counts: `Pods` or `Percent`."
                                    value:
                                      type: integer
                                      format: int64
                                      description: The largest change within one period.
                                    periodSeconds:
                                      type: integer
                                      format: int64
                                      description: "The period's length."
                                description: Limits on how fast the count may change.
                              selectPolicy:
                                type: string
                                description: "Which policy applies: `Max`, `Min` or `Disabled`."
                              stabilizationWindowSeconds:
                                type: integer
                                format: int64
                                description: How far back earlier recommendations still count.
                            description: The rules for adding pods.
                        description: "Another name for `behavior`."
                    description: Scales the pods with their load.
                  affinity:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A Kubernetes Affinity.
                  podLabels:
                    type: object
                    additionalProperties:
                      type: string
                    description: "The pods' labels."
                  podSecurityContext:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A Kubernetes PodSecurityContext.
                  containerSecurityContext:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "A Kubernetes SecurityContext, which replaces the security settings in `image`."
                  resources:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "The container's requests and limits."
                  extraArgs:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "More flags, by name without dashes. An empty value gives a bare flag."
                  extraEnvs:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: More Kubernetes EnvVars.
                  extraVolumes:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: More Kubernetes Volumes.
                  extraVolumeMounts:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: More Kubernetes VolumeMounts.
                  existingPsp:
                    type: string
                    description: "Has no effect: PodSecurityPolicies are gone."
                  kind:
                    type: string
                    enum:
                    - Deployment
                    - DaemonSet
                    description: The kind of workload.
                  annotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: "The workload's annotations."
                  containerName:
                    type: string
                    description: "The name of the controller's container."
                  ingressClassResource:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: Create the IngressClass.
                      name:
                        type: string
                        description: "Its name, which Ingresses give as `ingressClassName`. By default, `nginx`."
                      default:
                        type: boolean
                        description: Make it the class of Ingresses that name none.
                      controllerValue:
                        type: string
                        description: "The class's `controller` value. By default, made from `name`."
                      parameters:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "Its settings object: `apiGroup`, `kind`, `name`, `namespace`, `scope`."
                    description: The IngressClass that it serves.
                  ingressClass:
                    type: string
                    description: "The class in the older annotation. By default, the IngressClass's name."
                  ingressClassByName:
                    type: boolean
                    description: Also match an IngressClass by its name.
                  watchIngressWithoutClass:
                    type: boolean
                    description: Also serve Ingresses that have no class.
                  electionID:
                    type: string
                    description: The leader election Lease. The leader writes Ingress status.
                  scope:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: Serve the Ingresses of one namespace only.
                      namespace:
                        type: string
                        description: "That namespace. By default, the release's."
                    description: Limits the controller to one namespace.
                  publishService:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: "Write a Service's address into each Ingress's status, and not the nodes'."
                      pathOverride:
                        type: string
                        description: "That Service, as `namespace/name`. By default, the controller's."
                    description: Which address Ingresses show.
                  reportNodeInternalIp:
                    type: boolean
                    description: "With `hostNetwork`, show the nodes' internal addresses."
                  config:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "NGINX settings, taken literally and not as templates."
                  configAnnotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: Annotations for the ConfigMap of those settings.
                  configMapNamespace:
                    type: string
                    description: "The namespace that it is read from. By default, the release's."
                  customTemplate:
                    type: object
                    properties:
                      configMapName:
                        type: string
                        description: The ConfigMap that holds the template.
                      configMapKey:
                        type: string
                        description: The key in the ConfigMap.
                    description: Your own template for nginx.conf.
                  addHeaders:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Headers to add to each response.
                  proxySetHeaders:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Headers to add to each request to a backend.
                  allowSnippetAnnotations:
                    type: boolean
                    description: Let the authors of Ingresses add raw NGINX configuration.
                  enableMimalloc:
                    type: boolean
                    description: Allocate memory with mimalloc.
                  maxmindLicenseKey:
                    type: string
                    description: "The key for GeoLite2 downloads, in plain text."
                  maxmindLicenseKeyFrom:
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
                    description: "The MaxMind licence key, from a Secret."
                  tcp:
                    type: object
                    properties:
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: Its annotations.
                      configMapNamespace:
                        type: string
                        description: "The namespace that it is read from. By default, the release's."
                    description: "The ConfigMap made from `spec.tcp`."
                  udp:
                    type: object
                    properties:
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: Its annotations.
                      configMapNamespace:
                        type: string
                        description: "The namespace that it is read from. By default, the release's."
                    description: "The ConfigMap made from `spec.udp`."
                  service:
                    type: object
                    properties:
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: "The Service's annotations."
                      loadBalancerIP:
                        type: string
                        description: The address to ask the load balancer for.
                      loadBalancerIPs:
                        type: string
                        description: "Another name for `loadBalancerIP`."
                      loadBalancerSourceRanges:
                        type: array
                        items:
                          type: string
                        description: The CIDR ranges that the load balancer lets in.
                      type:
                        type: string
                        description: "`ClusterIP`, `NodePort` or `LoadBalancer`."
                      clusterIP:
                        type: string
                        description: A fixed address inside the cluster.
                      externalIPs:
                        type: array
                        items:
                          type: string
                        description: Other addresses on which nodes take its traffic.
                      enabled:
                        type: boolean
                        description: Create the Service.
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: "The Service's labels."
                      enableHttp:
                        type: boolean
                        description: Expose the HTTP port.
                      enableHttps:
                        type: boolean
                        description: Expose the HTTPS port.
                      ports:
                        type: object
                        properties:
                          http:
                            type: integer
                            format: int64
                            description: The port for HTTP.
                          https:
                            type: integer
                            format: int64
                            description: The port for HTTPS.
                        description: "The Service's own ports."
                      targetPorts:
                        type: object
                        properties:
                          http:
                            x-kubernetes-int-or-string: true
                            description: "The number or name of the pods' port for HTTP."
                          https:
                            x-kubernetes-int-or-string: true
                            description: "The number or name of the pods' port for HTTPS."
                        description: "The pods' ports that the Service forwards to."
                      nodePorts:
                        type: object
                        properties:
                          http:
                            x-kubernetes-int-or-string: true
                            description: The node port for HTTP.
                          https:
                            x-kubernetes-int-or-string: true
                            description: The node port for HTTPS.
                          tcp:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: "The node port for each port in `spec.tcp`."
                          udp:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: "The node port for each port in `spec.udp`."
                        description: "Fixed node ports, for the types `NodePort` and `LoadBalancer`."
                      externalTrafficPolicy:
                        type: string
                        description: "`Local` keeps the client's address; `Cluster` spreads load evenly."
                      healthCheckNodePort:
                        type: integer
                        format: int64
                        description: "The node port that the load balancer probes under the `Local` policy."
                      sessionAffinity:
                        type: string
                        description: "`ClientIP` keeps each client on one pod; `None` does not."
                      loadBalancerClass:
                        type: string
                        description: Which implementation provides the load balancer.
                      internal:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                            description: "The Service's annotations."
                          loadBalancerIP:
                            type: string
                            description: The address to ask the load balancer for.
                          loadBalancerIPs:
                            type: string
                            description: "Another name for `loadBalancerIP`."
                          loadBalancerSourceRanges:
                            type: array
                            items:
                              type: string
                            description: The CIDR ranges that the load balancer lets in.
                          enabled:
                            type: boolean
                            description: "Create the Service. It also needs the `annotations` that make it private in your cloud."
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                            description: "The Service's labels."
                          externalTrafficPolicy:
                            type: string
                            description: "`Local` keeps the client's address; `Cluster` spreads load evenly."
                          loadBalancerClass:
                            type: string
                            description: Which implementation provides the load balancer.
                        description: "A second load balancer, for the private network."
                    description: The Service that receives traffic.
                  containerPort:
                    type: object
                    properties:
                      http:
                        type: integer
                        format: int64
                        description: The port for HTTP.
                      https:
                        type: integer
                        format: int64
                        description: The port for HTTPS.
                    description: The ports that NGINX listens on.
                  hostPort:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: "Open the ports on each pod's node."
                      ports:
                        type: object
                        properties:
                          http:
                            type: integer
                            format: int64
                            description: The port for HTTP.
                          https:
                            type: integer
                            format: int64
                            description: The port for HTTPS.
                        description: "The node's ports."
                    description: "Receives traffic on the nodes' own ports."
                  hostNetwork:
                    type: boolean
                    description: "Run in the node's network."
                  hostname:
                    x-kubernetes-preserve-unknown-fields: true
                    description: "The pods' host name."
                  dnsPolicy:
                    type: string
                    description: "The pods' DNS policy. `ClusterFirstWithHostNet` suits `hostNetwork`."
                  dnsConfig:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A Kubernetes PodDNSConfig.
                  sysctls:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "Kernel settings for the pods, by name."
                  admissionWebhooks:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: Check each Ingress before the API server stores it.
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: "Annotations for the webhook's configuration."
                      failurePolicy:
                        type: string
                        description: "When the webhook does not answer: `Fail` or `Ignore`."
                      timeoutSeconds:
                        type: integer
                        format: int64
                        description: How long the API server waits for it.
                      namespaceSelector:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A Kubernetes LabelSelector for the namespaces to check.
                      objectSelector:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A Kubernetes LabelSelector for the Ingresses to check.
                      port:
                        type: integer
                        format: int64
                        description: The port that it listens on.
                      certificate:
                        type: string
                        description: The path of its certificate inside the container.
                      key:
                        type: string
                        description: The path of its private key inside the container.
                      service:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                            description: "The Service's annotations."
                          loadBalancerIP:
                            type: string
                            description: The address to ask the load balancer for.
                          loadBalancerIPs:
                            type: string
                            description: "Another name for `loadBalancerIP`."
                          loadBalancerSourceRanges:
                            type: array
                            items:
                              type: string
                            description: The CIDR ranges that the load balancer lets in.
                          type:
                            type: string
                            description: "`ClusterIP`, `NodePort` or `LoadBalancer`."
                          clusterIP:
                            type: string
                            description: A fixed address inside the cluster.
                          externalIPs:
                            type: array
                            items:
                              type: string
                            description: Other addresses on which nodes take its traffic.
                          servicePort:
                            type: integer
                            format: int64
                            description: "The Service's port."
                        description: The Service in front of it.
                      patch:
                        type: object
                        properties:
                          image:
                            type: object
                            properties:
                              registry:
                                type: string
                                description: "The registry's host."
                              image:
                                type: string
                                description: "The image's path in the registry."
                              repository:
                                type: string
                                description: "Host and path in one, in place of `registry` and `image`."
                              tag:
                                type: string
                                description: "The image's tag."
                              digest:
                                type: string
                                description: "Its digest. The chart's own is dropped when another image or tag is named."
                              pullPolicy:
                                type: string
                                description: "`Always`, `IfNotPresent` or `Never`."
                              runAsUser:
                                x-kubernetes-int-or-string: true
                                description: The numeric user that the container runs as.
                              runAsNonRoot:
                                type: boolean
                                description: Refuse to start as root.
                              allowPrivilegeEscalation:
                                type: boolean
                                description: Let a process gain more privileges than its parent.
                              readOnlyRootFilesystem:
                                type: boolean
                                description: Mount the image read-only.
                            description: "The container's image and its security settings."
                          nodeSelector:
                            type: object
                            additionalProperties:
                              type: string
                            description: Labels that a node must have.
                          tolerations:
                            x-kubernetes-preserve-unknown-fields: true
                            description: "A list of Kubernetes Tolerations, or a single one."
                          priorityClassName:
                            type: string
                            description: "The pods' PriorityClass."
                          podAnnotations:
                            type: object
                            additionalProperties:
                              type: string
                            description: "The pods' annotations."
                          enabled:
                            type: boolean
                            description: "Run the Jobs. Without them or `certManager`, you provide the certificate's Secret."
                          runAsUser:
                            x-kubernetes-int-or-string: true
                            description: The numeric user that both Jobs run as.
                        description: "Settings shared by the two Jobs that set up the webhook's certificate."
                      createSecretJob:
                        type: object
                        properties:
                          resources:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: "The container's requests and limits."
                          securityContext:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: "The container's Kubernetes SecurityContext."
                        description: The Job that makes the certificate.
                      patchWebhookJob:
                        type: object
                        properties:
                          resources:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: "The container's requests and limits."
                          securityContext:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: "The container's Kubernetes SecurityContext."
                        description: "The Job that adds the certificate's CA to the webhook's configuration."
                      certManager:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "Settings for getting the certificate from cert-manager, such as `enabled`."
                      existingPsp:
                        type: string
                        description: "Has no effect: PodSecurityPolicies are gone."
                    description: The webhook that refuses broken Ingresses.
                  metrics:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: Serve Prometheus metrics.
                      port:
                        type: integer
                        format: int64
                        description: The port for metrics and health checks. The listener and the probes follow it.
                      service:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                            description: "The Service's annotations."
                          loadBalancerIP:
                            type: string
                            description: The address to ask the load balancer for.
                          loadBalancerIPs:
                            type: string
                            description: "Another name for `loadBalancerIP`."
                          loadBalancerSourceRanges:
                            type: array
                            items:
                              type: string
                            description: The CIDR ranges that the load balancer lets in.
                          type:
                            type: string
                            description: "`ClusterIP`, `NodePort` or `LoadBalancer`."
                          clusterIP:
                            type: string
                            description: A fixed address inside the cluster.
                          externalIPs:
                            type: array
                            items:
                              type: string
                            description: Other addresses on which nodes take its traffic.
                          servicePort:
                            type: integer
                            format: int64
                            description: "The Service's port."
                          externalTrafficPolicy:
                            type: string
                            description: "`Local` keeps the client's address; `Cluster` spreads load evenly."
                          nodePort:
                            x-kubernetes-int-or-string: true
                            description: "A fixed node port, for the types `NodePort` and `LoadBalancer`."
                        description: The Service in front of that port.
                      serviceMonitor:
                        type: object
                        properties:
                          enabled:
                            type: boolean
                            description: Create a ServiceMonitor for the Prometheus operator.
                          namespace:
                            type: string
                            description: "Its namespace. By default, the release's."
                          additionalLabels:
                            type: object
                            additionalProperties:
                              type: string
                            description: "Its labels, by which Prometheus may select it."
                          namespaceSelector:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: "Where to look for the Service: `any`, or `matchNames`."
                          scrapeInterval:
                            type: string
                            description: The time between scrapes.
                          honorLabels:
                            type: boolean
                            description: "Let a metric's own labels win over the target's."
                          jobLabel:
                            type: string
                            description: "The Service's label whose value names the job."
                          targetLabels:
                            type: array
                            items:
                              type: string
                            description: "The Service's labels to copy onto each metric."
                          metricRelabelings:
                            type: array
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                            description: "Relabelling rules, each an object or its YAML text."
                        description: A ServiceMonitor that scrapes the metrics.
                      prometheusRule:
                        type: object
                        properties:
                          enabled:
                            type: boolean
                            description: Create a PrometheusRule for the Prometheus operator.
                          namespace:
                            type: string
                            description: "Its namespace. By default, the release's."
                          additionalLabels:
                            type: object
                            additionalProperties:
                              type: string
                            description: "Its labels, by which Prometheus may select it."
                          rules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: Alerting and recording rules.
                        description: A PrometheusRule with alerts on the metrics.
                    description: Metrics for Prometheus.
                  healthCheckPath:
                    type: string
                    description: The path of the health endpoint. The probes follow it.
                  healthCheckHost:
                    type: string
                    description: The address that the health endpoint binds to.
                  heathCheckHost:
                    type: string
                    description: "Another name for `healthCheckHost`."
                  startupProbe:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "A Kubernetes Probe, for startup."
                  livenessProbe:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "A Kubernetes Probe, merged over the chart's. A handler replaces the chart's."
                  readinessProbe:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "A Kubernetes Probe, merged over the chart's. A handler replaces the chart's."
                  lifecycle:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "A Kubernetes Lifecycle. A `preStop` handler replaces the chart's."
                  terminationGracePeriodSeconds:
                    type: integer
                    format: int64
                    description: How long a stopping pod may finish its connections.
                  terminateGracePeriodSeconds:
                    type: integer
                    format: int64
                    description: "Another name for `terminationGracePeriodSeconds`."
                  minReadySeconds:
                    type: integer
                    format: int64
                    description: How long a new pod must be ready before it counts.
                  updateStrategy:
                    type: object
                    properties:
                      type:
                        type: string
                        description: "`RollingUpdate`, or else `Recreate` for a Deployment and `OnDelete` for a DaemonSet."
                      rollingUpdate:
                        type: object
                        properties:
                          maxUnavailable:
                            x-kubernetes-int-or-string: true
                            description: "How many pods, or what percentage, may be down at once."
                          maxSurge:
                            x-kubernetes-int-or-string: true
                            description: "How many extra pods, or what percentage, may run meanwhile."
                        description: The limits of a rolling update.
                    description: How pods are replaced.
                  autoscalingTemplate:
                    type: array
                    items:
                      type: object
                      properties:
                        type:
                          type: string
                          description: "The metric's source: `Pods`."
                        pods:
                          type: object
                          properties:
                            metric:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: "The metric's name."
                              description: What is measured.
                            target:
                              type: object
                              properties:
                                type:
                                  type: string
                                  description: "How it is compared: `AverageValue`."
                                averageValue:
                                  type: string
                                  description: "The quantity to aim for, per pod."
                              description: "The metric's target value."
                          description: A metric that each pod reports.
                    description: "More metrics for `autoscaling`."
                  keda:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: "Scale with KEDA. It excludes `autoscaling`."
                      apiVersion:
                        type: string
                        description: The API version of the ScaledObject.
                      minReplicas:
                        type: integer
                        format: int64
                        description: The minimum number of pods.
                      maxReplicas:
                        type: integer
                        format: int64
                        description: The maximum number of pods.
                      pollingInterval:
                        type: integer
                        format: int64
                        description: Seconds between checks of each trigger.
                      cooldownPeriod:
                        type: integer
                        format: int64
                        description: Seconds without an active trigger before scaling to zero.
                      restoreToOriginalReplicaCount:
                        type: boolean
                        description: Restore the original replica count when the ScaledObject is deleted.
                      scaledObject:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                            description: Its annotations.
                        description: "The ScaledObject's metadata."
                      triggers:
                        type: array
                        items:
                          type: object
                          properties:
                            type:
                              type: string
                              description: "The scaler, such as `prometheus`."
                            metadata:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              description: "The scaler's settings."
                        description: What to scale on.
                      behavior:
                        type: object
                        properties:
                          scaleDown:
                            type: object
                            properties:
                              policies:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    type:
                                      type: string
                                      description: "What `value` counts: `Pods` or `Percent`."
                                    value:
                                      type: integer
                                      format: int64
                                      description: The largest change within one period.
                                    periodSeconds:
                                      type: integer
                                      format: int64
                                      description: "The period's length."
                                description: Limits on how fast the count may change.
                              selectPolicy:
                                type: string
                                description: "Which policy applies: `Max`, `Min` or `Disabled`."
                              stabilizationWindowSeconds:
                                type: integer
                                format: int64
                                description: How far back earlier recommendations still count.
                            description: The rules for removing pods.
                          scaleUp:
                            type: object
                            properties:
                              policies:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    type:
                                      type: string
                                      description: "What `value` counts: `Pods` or `Percent`."
                                    value:
                                      type: integer
                                      format: int64
                                      description: The largest change within one period.
                                    periodSeconds:
                                      type: integer
                                      format: int64
                                      description: "The period's length."
                                description: Limits on how fast the count may change.
                              selectPolicy:
                                type: string
                                description: "Which policy applies: `Max`, `Min` or `Disabled`."
                              stabilizationWindowSeconds:
                                type: integer
                                format: int64
                                description: How far back earlier recommendations still count.
                            description: The rules for adding pods.
                        description: How fast to scale.
                    description: "Scales the pods on external events, with KEDA."
                  topologySpreadConstraints:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Kubernetes TopologySpreadConstraints.
                  extraContainers:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: "More Kubernetes Containers, beside the controller."
                  extraInitContainers:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: "More Kubernetes Containers, to run before it."
                description: The NGINX controller.
              defaultBackend:
                type: object
                properties:
                  image:
                    type: object
                    properties:
                      registry:
                        type: string
                        description: "The registry's host."
                      image:
                        type: string
                        description: "The image's path in the registry."
                      repository:
                        type: string
                        description: "Host and path in one, in place of `registry` and `image`."
                      tag:
                        type: string
                        description: "The image's tag."
                      digest:
                        type: string
                        description: "Its digest. The chart's own is dropped when another image or tag is named."
                      pullPolicy:
                        type: string
                        description: "`Always`, `IfNotPresent` or `Never`."
                      runAsUser:
                        x-kubernetes-int-or-string: true
                        description: The numeric user that the container runs as.
                      runAsNonRoot:
                        type: boolean
                        description: Refuse to start as root.
                      allowPrivilegeEscalation:
                        type: boolean
                        description: Let a process gain more privileges than its parent.
                      readOnlyRootFilesystem:
                        type: boolean
                        description: Mount the image read-only.
                    description: "The container's image and its security settings."
                  nodeSelector:
                    type: object
                    additionalProperties:
                      type: string
                    description: Labels that a node must have.
                  tolerations:
                    x-kubernetes-preserve-unknown-fields: true
                    description: "A list of Kubernetes Tolerations, or a single one."
                  priorityClassName:
                    type: string
                    description: "The pods' PriorityClass."
                  podAnnotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: "The pods' annotations."
                  name:
                    type: string
                    description: The last part of the names of its objects.
                  labels:
                    type: object
                    additionalProperties:
                      type: string
                    description: Labels for its objects.
                  replicaCount:
                    type: integer
                    format: int64
                    description: "How many pods run, unless an autoscaler decides."
                  minAvailable:
                    x-kubernetes-int-or-string: true
                    description: "How many pods, or what percentage, a drain must leave. Needs two replicas."
                  autoscaling:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: Create a HorizontalPodAutoscaler.
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: "The autoscaler's annotations."
                      minReplicas:
                        type: integer
                        format: int64
                        description: The minimum number of pods.
                      maxReplicas:
                        type: integer
                        format: int64
                        description: The maximum number of pods.
                      targetCPUUtilizationPercentage:
                        type: integer
                        format: int64
                        description: The share of requested CPU to aim for.
                      targetMemoryUtilizationPercentage:
                        type: integer
                        format: int64
                        description: The share of requested memory to aim for.
                      behavior:
                        type: object
                        properties:
                          scaleDown:
                            type: object
                            properties:
                              policies:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    type:
                                      type: string
                                      description: "What `value` counts: `Pods` or `Percent`."
                                    value:
                                      type: integer
                                      format: int64
                                      description: The largest change within one period.
                                    periodSeconds:
                                      type: integer
                                      format: int64
                                      description: "The period's length."
                                description: Limits on how fast the count may change.
                              selectPolicy:
                                type: string
                                description: "Which policy applies: `Max`, `Min` or `Disabled`."
                              stabilizationWindowSeconds:
                                type: integer
                                format: int64
                                description: How far back earlier recommendations still count.
                            description: The rules for removing pods.
                          scaleUp:
                            type: object
                            properties:
                              policies:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    type:
                                      type: string
                                      description: "What `value` counts: `Pods` or `Percent`."
                                    value:
                                      type: integer
                                      format: int64
                                      description: The largest change within one period.
                                    periodSeconds:
                                      type: integer
                                      format: int64
                                      description: "The period's length."
                                description: Limits on how fast the count may change.
                              selectPolicy:
                                type: string
                                description: "Which policy applies: `Max`, `Min` or `Disabled`."
                              stabilizationWindowSeconds:
                                type: integer
                                format: int64
                                description: How far back earlier recommendations still count.
                            description: The rules for adding pods.
                        description: How fast to scale. It has no effect on the default backend.
                      controllerAutoscalingBehavior:
                        type: object
                        properties:
                          scaleDown:
                            type: object
                            properties:
                              policies:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    type:
                                      type: string
                                      description: "What `value` counts: `Pods` or `Percent`."
                                    value:
                                      type: integer
                                      format: int64
                                      description: The largest change within one period.
                                    periodSeconds:
                                      type: integer
                                      format: int64
                                      description: "The period's length."
                                description: Limits on how fast the count may change.
                              selectPolicy:
                                type: string
                                description: "Which policy applies: `Max`, `Min` or `Disabled`."
                              stabilizationWindowSeconds:
                                type: integer
                                format: int64
                                description: How far back earlier recommendations still count.
                            description: The rules for removing pods.
                          scaleUp:
                            type: object
                            properties:
                              policies:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    type:
                                      type: string
                                      description: "What `value` counts: `Pods` or `Percent`."
                                    value:
                                      type: integer
                                      format: int64
                                      description: The largest change within one period.
                                    periodSeconds:
                                      type: integer
                                      format: int64
                                      description: "The period's length."
                                description: Limits on how fast the count may change.
                              selectPolicy:
                                type: string
                                description: "Which policy applies: `Max`, `Min` or `Disabled`."
                              stabilizationWindowSeconds:
                                type: integer
                                format: int64
                                description: How far back earlier recommendations still count.
                            description: The rules for adding pods.
                        description: "Another name for `behavior`."
                    description: Scales the pods with their load.
                  affinity:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A Kubernetes Affinity.
                  podLabels:
                    type: object
                    additionalProperties:
                      type: string
                    description: "The pods' labels."
                  podSecurityContext:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A Kubernetes PodSecurityContext.
                  containerSecurityContext:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "A Kubernetes SecurityContext, which replaces the security settings in `image`."
                  resources:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "The container's requests and limits."
                  extraArgs:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "More flags, by name without dashes. An empty value gives a bare flag."
                  extraEnvs:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: More Kubernetes EnvVars.
                  extraVolumes:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: More Kubernetes Volumes.
                  extraVolumeMounts:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: More Kubernetes VolumeMounts.
                  existingPsp:
                    type: string
                    description: "Has no effect: PodSecurityPolicies are gone."
                  enabled:
                    type: boolean
                    description: Run the default backend.
                  port:
                    type: integer
                    format: int64
                    description: The port that its container listens on.
                  livenessProbe:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "The delay, period, timeout and thresholds of its liveness probe."
                  readinessProbe:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: "The delay, period, timeout and thresholds of its readiness probe."
                  service:
                    type: object
                    properties:
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: "The Service's annotations."
                      loadBalancerIP:
                        type: string
                        description: The address to ask the load balancer for.
                      loadBalancerIPs:
                        type: string
                        description: "Another name for `loadBalancerIP`."
                      loadBalancerSourceRanges:
                        type: array
                        items:
                          type: string
                        description: The CIDR ranges that the load balancer lets in.
                      type:
                        type: string
                        description: "`ClusterIP`, `NodePort` or `LoadBalancer`."
                      clusterIP:
                        type: string
                        description: A fixed address inside the cluster.
                      externalIPs:
                        type: array
                        items:
                          type: string
                        description: Other addresses on which nodes take its traffic.
                      servicePort:
                        type: integer
                        format: int64
                        description: "The Service's port."
                    description: The Service in front of it.
                  serviceAccount:
                    type: object
                    properties:
                      create:
                        type: boolean
                        description: Create the account.
                      name:
                        type: string
                        description: "Its name. By default, one made from the release's."
                      automountServiceAccountToken:
                        type: boolean
                        description: Mount its token in the pods.
                    description: The account that it runs as.
                description: A server for the requests that match no Ingress.
              tcp:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: "TCP ports to forward, each to `namespace/service:port`."
              udp:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: "UDP ports to forward, each to `namespace/service:port`."
              dhParam:
                type: string
                description: "Diffie-Hellman parameters, as PEM or its base64, in plain text."
              dhParamFrom:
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
                description: "The Diffie-Hellman parameters, from a Secret."
              nameOverride:
                type: string
                description: "Replaces the chart's name in names and labels."
              fullnameOverride:
                type: string
                description: "The first part of every object's name."
              commonLabels:
                type: object
                additionalProperties:
                  type: string
                description: Labels for every object.
              imagePullSecrets:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: "The Secrets to pull images with, each by `name`."
              revisionHistoryLimit:
                type: integer
                format: int64
                description: How many old revisions each workload keeps.
              serviceAccount:
                type: object
                properties:
                  create:
                    type: boolean
                    description: Create the account.
                  name:
                    type: string
                    description: "Its name. By default, one made from the release's."
                  automountServiceAccountToken:
                    type: boolean
                    description: Mount its token in the pods.
                  annotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: "Its annotations, such as a cloud role."
                description: The account that the controller runs as.
              rbac:
                type: object
                properties:
                  create:
                    type: boolean
                    description: Create the roles and their bindings.
                  scope:
                    type: boolean
                    description: "Grant access to one namespace only. Needs `controller.scope.enabled`."
                description: "The account's RBAC roles."
              podSecurityPolicy:
                type: object
                properties:
                  enabled:
                    type: boolean
                    description: "Has no effect: PodSecurityPolicies are gone."
                description: "Has no effect: PodSecurityPolicies are gone."
              helmOptions:
                type: object
                properties:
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
                  skipAwait:
                    type: boolean
                    description: "Be Ready once everything is applied, without checking health."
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
                description: "The release, as in a ChartRelease. The typed fields win over its values."
            description: "The chart's values and the target cluster."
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
              ingressClass:
                type: string
                description: The class that an Ingress names to be served by this controller.
              address:
                type: string
                description: "The load balancer's IP address or host name. Several are joined by commas."
            description: The installed release and its address.
            x-kubernetes-map-type: atomic
        description: "An ingress-nginx controller, installed from its Helm chart."
        required:
        - spec
