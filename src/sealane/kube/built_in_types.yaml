# The field types of Kubernetes. Written by `python -m tests.support.built_in_types`.
kinds:
  admissionregistration.k8s.io/v1/MutatingWebhookConfiguration: admissionregistration.v1.MutatingWebhookConfiguration
  admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy: admissionregistration.v1.ValidatingAdmissionPolicy
  admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding: admissionregistration.v1.ValidatingAdmissionPolicyBinding
  admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration: admissionregistration.v1.ValidatingWebhookConfiguration
  apiextensions.k8s.io/v1/CustomResourceDefinition: apiextensions.v1.CustomResourceDefinition
  apiregistration.k8s.io/v1/APIService: apiregistration.v1.APIService
  apps/v1/ControllerRevision: apps.v1.ControllerRevision
  apps/v1/DaemonSet: apps.v1.DaemonSet
  apps/v1/Deployment: apps.v1.Deployment
  apps/v1/ReplicaSet: apps.v1.ReplicaSet
  apps/v1/StatefulSet: apps.v1.StatefulSet
  authentication.k8s.io/v1/SelfSubjectReview: authentication.v1.SelfSubjectReview
  authentication.k8s.io/v1/TokenRequest: authentication.v1.TokenRequest
  authentication.k8s.io/v1/TokenReview: authentication.v1.TokenReview
  authorization.k8s.io/v1/LocalSubjectAccessReview: authorization.v1.LocalSubjectAccessReview
  authorization.k8s.io/v1/SelfSubjectAccessReview: authorization.v1.SelfSubjectAccessReview
  authorization.k8s.io/v1/SelfSubjectRulesReview: authorization.v1.SelfSubjectRulesReview
  authorization.k8s.io/v1/SubjectAccessReview: authorization.v1.SubjectAccessReview
  autoscaling/v1/HorizontalPodAutoscaler: autoscaling.v1.HorizontalPodAutoscaler
  autoscaling/v1/Scale: autoscaling.v1.Scale
  autoscaling/v2/HorizontalPodAutoscaler: autoscaling.v2.HorizontalPodAutoscaler
  batch/v1/CronJob: batch.v1.CronJob
  batch/v1/Job: batch.v1.Job
  certificates.k8s.io/v1/CertificateSigningRequest: certificates.v1.CertificateSigningRequest
  coordination.k8s.io/v1/Lease: coordination.v1.Lease
  discovery.k8s.io/v1/EndpointSlice: discovery.v1.EndpointSlice
  events.k8s.io/v1/Event: events.v1.Event
  flowcontrol.apiserver.k8s.io/v1/FlowSchema: flowcontrol.v1.FlowSchema
  flowcontrol.apiserver.k8s.io/v1/PriorityLevelConfiguration: flowcontrol.v1.PriorityLevelConfiguration
  networking.k8s.io/v1/IPAddress: networking.v1.IPAddress
  networking.k8s.io/v1/Ingress: networking.v1.Ingress
  networking.k8s.io/v1/IngressClass: networking.v1.IngressClass
  networking.k8s.io/v1/NetworkPolicy: networking.v1.NetworkPolicy
  networking.k8s.io/v1/ServiceCIDR: networking.v1.ServiceCIDR
  node.k8s.io/v1/RuntimeClass: node.v1.RuntimeClass
  policy/v1/Eviction: policy.v1.Eviction
  policy/v1/PodDisruptionBudget: policy.v1.PodDisruptionBudget
  rbac.authorization.k8s.io/v1/ClusterRole: rbac.v1.ClusterRole
  rbac.authorization.k8s.io/v1/ClusterRoleBinding: rbac.v1.ClusterRoleBinding
  rbac.authorization.k8s.io/v1/Role: rbac.v1.Role
  rbac.authorization.k8s.io/v1/RoleBinding: rbac.v1.RoleBinding
  resource.k8s.io/v1/DeviceClass: resource.v1.DeviceClass
  resource.k8s.io/v1/ResourceClaim: resource.v1.ResourceClaim
  resource.k8s.io/v1/ResourceClaimTemplate: resource.v1.ResourceClaimTemplate
  resource.k8s.io/v1/ResourceSlice: resource.v1.ResourceSlice
  scheduling.k8s.io/v1/PriorityClass: scheduling.v1.PriorityClass
  storage.k8s.io/v1/CSIDriver: storage.v1.CSIDriver
  storage.k8s.io/v1/CSINode: storage.v1.CSINode
  storage.k8s.io/v1/CSIStorageCapacity: storage.v1.CSIStorageCapacity
  storage.k8s.io/v1/StorageClass: storage.v1.StorageClass
  storage.k8s.io/v1/VolumeAttachment: storage.v1.VolumeAttachment
  storage.k8s.io/v1/VolumeAttributesClass: storage.v1.VolumeAttributesClass
  v1/Binding: core.v1.Binding
  v1/ComponentStatus: core.v1.ComponentStatus
  v1/ConfigMap: core.v1.ConfigMap
  v1/Endpoints: core.v1.Endpoints
  v1/Event: core.v1.Event
  v1/LimitRange: core.v1.LimitRange
  v1/Namespace: core.v1.Namespace
  v1/Node: core.v1.Node
  v1/PersistentVolume: core.v1.PersistentVolume
  v1/PersistentVolumeClaim: core.v1.PersistentVolumeClaim
  v1/Pod: core.v1.Pod
  v1/PodTemplate: core.v1.PodTemplate
  v1/ReplicationController: core.v1.ReplicationController
  v1/ResourceQuota: core.v1.ResourceQuota
  v1/Secret: core.v1.Secret
  v1/Service: core.v1.Service
  v1/ServiceAccount: core.v1.ServiceAccount
types:
  admissionregistration.v1.AuditAnnotation: {key: string, valueExpression: string}
  admissionregistration.v1.MatchCondition: {expression: string, name: string}
  admissionregistration.v1.MatchResources: {excludeResourceRules: [admissionregistration.v1.NamedRuleWithOperations], matchPolicy: string, namespaceSelector: meta.v1.LabelSelector, objectSelector: meta.v1.LabelSelector, resourceRules: [admissionregistration.v1.NamedRuleWithOperations]}
  admissionregistration.v1.MutatingWebhook: {admissionReviewVersions: [string], clientConfig: admissionregistration.v1.WebhookClientConfig, failurePolicy: string, matchConditions: [admissionregistration.v1.MatchCondition], matchPolicy: string, name: string, namespaceSelector: meta.v1.LabelSelector, objectSelector: meta.v1.LabelSelector, reinvocationPolicy: string, rules: [admissionregistration.v1.RuleWithOperations], sideEffects: string, timeoutSeconds: integer}
  admissionregistration.v1.MutatingWebhookConfiguration: {metadata: meta.v1.ObjectMeta, webhooks: [admissionregistration.v1.MutatingWebhook]}
  admissionregistration.v1.NamedRuleWithOperations: {apiGroups: [string], apiVersions: [string], operations: [string], resourceNames: [string], resources: [string], scope: string}
  admissionregistration.v1.ParamKind: {apiVersion: string, kind: string}
  admissionregistration.v1.ParamRef: {name: string, namespace: string, parameterNotFoundAction: string, selector: meta.v1.LabelSelector}
  admissionregistration.v1.RuleWithOperations: {apiGroups: [string], apiVersions: [string], operations: [string], resources: [string], scope: string}
  admissionregistration.v1.ServiceReference: {name: string, namespace: string, path: string, port: integer}
  admissionregistration.v1.ValidatingAdmissionPolicy: {metadata: meta.v1.ObjectMeta, spec: admissionregistration.v1.ValidatingAdmissionPolicySpec}
  admissionregistration.v1.ValidatingAdmissionPolicyBinding: {metadata: meta.v1.ObjectMeta, spec: admissionregistration.v1.ValidatingAdmissionPolicyBindingSpec}
  admissionregistration.v1.ValidatingAdmissionPolicyBindingSpec: {matchResources: admissionregistration.v1.MatchResources, paramRef: admissionregistration.v1.ParamRef, policyName: string, validationActions: [string]}
  admissionregistration.v1.ValidatingAdmissionPolicySpec: {auditAnnotations: [admissionregistration.v1.AuditAnnotation], failurePolicy: string, matchConditions: [admissionregistration.v1.MatchCondition], matchConstraints: admissionregistration.v1.MatchResources, paramKind: admissionregistration.v1.ParamKind, validations: [admissionregistration.v1.Validation], variables: [admissionregistration.v1.Variable]}
  admissionregistration.v1.ValidatingWebhook: {admissionReviewVersions: [string], clientConfig: admissionregistration.v1.WebhookClientConfig, failurePolicy: string, matchConditions: [admissionregistration.v1.MatchCondition], matchPolicy: string, name: string, namespaceSelector: meta.v1.LabelSelector, objectSelector: meta.v1.LabelSelector, rules: [admissionregistration.v1.RuleWithOperations], sideEffects: string, timeoutSeconds: integer}
  admissionregistration.v1.ValidatingWebhookConfiguration: {metadata: meta.v1.ObjectMeta, webhooks: [admissionregistration.v1.ValidatingWebhook]}
  admissionregistration.v1.Validation: {expression: string, message: string, messageExpression: string, reason: string}
  admissionregistration.v1.Variable: {expression: string, name: string}
  admissionregistration.v1.WebhookClientConfig: {caBundle: string, service: admissionregistration.v1.ServiceReference, url: string}
  apiextensions.v1.CustomResourceColumnDefinition: {description: string, format: string, jsonPath: string, name: string, priority: integer, type: string}
  apiextensions.v1.CustomResourceConversion: {strategy: string, webhook: apiextensions.v1.WebhookConversion}
  apiextensions.v1.CustomResourceDefinition: {metadata: meta.v1.ObjectMeta, spec: apiextensions.v1.CustomResourceDefinitionSpec}
  apiextensions.v1.CustomResourceDefinitionNames: {categories: [string], kind: string, listKind: string, plural: string, shortNames: [string], singular: string}
  apiextensions.v1.CustomResourceDefinitionSpec: {conversion: apiextensions.v1.CustomResourceConversion, group: string, names: apiextensions.v1.CustomResourceDefinitionNames, preserveUnknownFields: boolean, scope: string, versions: [apiextensions.v1.CustomResourceDefinitionVersion]}
  apiextensions.v1.CustomResourceDefinitionVersion: {additionalPrinterColumns: [apiextensions.v1.CustomResourceColumnDefinition], deprecated: boolean, deprecationWarning: string, name: string, schema: apiextensions.v1.CustomResourceValidation, selectableFields: [apiextensions.v1.SelectableField], served: boolean, storage: boolean, subresources: apiextensions.v1.CustomResourceSubresources}
  apiextensions.v1.CustomResourceSubresourceScale: {labelSelectorPath: string, specReplicasPath: string, statusReplicasPath: string}
  apiextensions.v1.CustomResourceSubresources: {scale: apiextensions.v1.CustomResourceSubresourceScale, status: object}
  apiextensions.v1.CustomResourceValidation: {openAPIV3Schema: apiextensions.v1.JSONSchemaProps}
  apiextensions.v1.ExternalDocumentation: {description: string, url: string}
  apiextensions.v1.JSONSchemaProps: {$ref: string, $schema: string, additionalItems: object, additionalProperties: object, allOf: [apiextensions.v1.JSONSchemaProps], anyOf: [apiextensions.v1.JSONSchemaProps], default: object, definitions: {'*': apiextensions.v1.JSONSchemaProps}, dependencies: {'*': object}, description: string, enum: [object], example: object, exclusiveMaximum: boolean, exclusiveMinimum: boolean, externalDocs: apiextensions.v1.ExternalDocumentation, format: string, id: string, items: object, maxItems: integer, maxLength: integer, maxProperties: integer, maximum: number, minItems: integer, minLength: integer, minProperties: integer, minimum: number, multipleOf: number, not: apiextensions.v1.JSONSchemaProps, nullable: boolean, oneOf: [apiextensions.v1.JSONSchemaProps], pattern: string, patternProperties: {'*': apiextensions.v1.JSONSchemaProps}, properties: {'*': apiextensions.v1.JSONSchemaProps}, required: [string], title: string, type: string, uniqueItems: boolean, x-kubernetes-embedded-resource: boolean, x-kubernetes-int-or-string: boolean, x-kubernetes-list-map-keys: [string], x-kubernetes-list-type: string, x-kubernetes-map-type: string, x-kubernetes-preserve-unknown-fields: boolean, x-kubernetes-validations: [apiextensions.v1.ValidationRule]}
  apiextensions.v1.SelectableField: {jsonPath: string}
  apiextensions.v1.ServiceReference: {name: string, namespace: string, path: string, port: integer}
  apiextensions.v1.ValidationRule: {fieldPath: string, message: string, messageExpression: string, optionalOldSelf: boolean, reason: string, rule: string}
  apiextensions.v1.WebhookClientConfig: {caBundle: string, service: apiextensions.v1.ServiceReference, url: string}
  apiextensions.v1.WebhookConversion: {clientConfig: apiextensions.v1.WebhookClientConfig, conversionReviewVersions: [string]}
  apiregistration.v1.APIService: {metadata: meta.v1.ObjectMeta, spec: apiregistration.v1.APIServiceSpec}
  apiregistration.v1.APIServiceSpec: {caBundle: string, group: string, groupPriorityMinimum: integer, insecureSkipTLSVerify: boolean, service: apiregistration.v1.ServiceReference, version: string, versionPriority: integer}
  apiregistration.v1.ServiceReference: {name: string, namespace: string, port: integer}
  apps.v1.ControllerRevision: {data: object, metadata: meta.v1.ObjectMeta, revision: integer}
  apps.v1.DaemonSet: {metadata: meta.v1.ObjectMeta, spec: apps.v1.DaemonSetSpec}
  apps.v1.DaemonSetSpec: {minReadySeconds: integer, revisionHistoryLimit: integer, selector: meta.v1.LabelSelector, template: core.v1.PodTemplateSpec, updateStrategy: apps.v1.DaemonSetUpdateStrategy}
  apps.v1.DaemonSetUpdateStrategy: {rollingUpdate: apps.v1.RollingUpdateDaemonSet, type: string}
  apps.v1.Deployment: {metadata: meta.v1.ObjectMeta, spec: apps.v1.DeploymentSpec}
  apps.v1.DeploymentSpec: {minReadySeconds: integer, paused: boolean, progressDeadlineSeconds: integer, replicas: integer, revisionHistoryLimit: integer, selector: meta.v1.LabelSelector, strategy: apps.v1.DeploymentStrategy, template: core.v1.PodTemplateSpec}
  apps.v1.DeploymentStrategy: {rollingUpdate: apps.v1.RollingUpdateDeployment, type: string}
  apps.v1.ReplicaSet: {metadata: meta.v1.ObjectMeta, spec: apps.v1.ReplicaSetSpec}
  apps.v1.ReplicaSetSpec: {minReadySeconds: integer, replicas: integer, selector: meta.v1.LabelSelector, template: core.v1.PodTemplateSpec}
  apps.v1.RollingUpdateDaemonSet: {maxSurge: int-or-string, maxUnavailable: int-or-string}
  apps.v1.RollingUpdateDeployment: {maxSurge: int-or-string, maxUnavailable: int-or-string}
  apps.v1.RollingUpdateStatefulSetStrategy: {maxUnavailable: int-or-string, partition: integer}
  apps.v1.StatefulSet: {metadata: meta.v1.ObjectMeta, spec: apps.v1.StatefulSetSpec}
  apps.v1.StatefulSetOrdinals: {start: integer}
  apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy: {whenDeleted: string, whenScaled: string}
  apps.v1.StatefulSetSpec: {minReadySeconds: integer, ordinals: apps.v1.StatefulSetOrdinals, persistentVolumeClaimRetentionPolicy: apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy, podManagementPolicy: string, replicas: integer, revisionHistoryLimit: integer, selector: meta.v1.LabelSelector, serviceName: string, template: core.v1.PodTemplateSpec, updateStrategy: apps.v1.StatefulSetUpdateStrategy, volumeClaimTemplates: [core.v1.PersistentVolumeClaim]}
  apps.v1.StatefulSetUpdateStrategy: {rollingUpdate: apps.v1.RollingUpdateStatefulSetStrategy, type: string}
  authentication.v1.BoundObjectReference: {apiVersion: string, kind: string, name: string, uid: string}
  authentication.v1.SelfSubjectReview: {metadata: meta.v1.ObjectMeta}
  authentication.v1.TokenRequest: {metadata: meta.v1.ObjectMeta, spec: authentication.v1.TokenRequestSpec}
  authentication.v1.TokenRequestSpec: {audiences: [string], boundObjectRef: authentication.v1.BoundObjectReference, expirationSeconds: integer}
  authentication.v1.TokenReview: {metadata: meta.v1.ObjectMeta, spec: authentication.v1.TokenReviewSpec}
  authentication.v1.TokenReviewSpec: {audiences: [string], token: string}
  authorization.v1.FieldSelectorAttributes: {rawSelector: string, requirements: [meta.v1.FieldSelectorRequirement]}
  authorization.v1.LabelSelectorAttributes: {rawSelector: string, requirements: [meta.v1.LabelSelectorRequirement]}
  authorization.v1.LocalSubjectAccessReview: {metadata: meta.v1.ObjectMeta, spec: authorization.v1.SubjectAccessReviewSpec}
  authorization.v1.NonResourceAttributes: {path: string, verb: string}
  authorization.v1.ResourceAttributes: {fieldSelector: authorization.v1.FieldSelectorAttributes, group: string, labelSelector: authorization.v1.LabelSelectorAttributes, name: string, namespace: string, resource: string, subresource: string, verb: string, version: string}
  authorization.v1.SelfSubjectAccessReview: {metadata: meta.v1.ObjectMeta, spec: authorization.v1.SelfSubjectAccessReviewSpec}
  authorization.v1.SelfSubjectAccessReviewSpec: {nonResourceAttributes: authorization.v1.NonResourceAttributes, resourceAttributes: authorization.v1.ResourceAttributes}
  authorization.v1.SelfSubjectRulesReview: {metadata: meta.v1.ObjectMeta, spec: authorization.v1.SelfSubjectRulesReviewSpec}
  authorization.v1.SelfSubjectRulesReviewSpec: {namespace: string}
  authorization.v1.SubjectAccessReview: {metadata: meta.v1.ObjectMeta, spec: authorization.v1.SubjectAccessReviewSpec}
  authorization.v1.SubjectAccessReviewSpec: {extra: {'*': [string]}, groups: [string], nonResourceAttributes: authorization.v1.NonResourceAttributes, resourceAttributes: authorization.v1.ResourceAttributes, uid: string, user: string}
  autoscaling.v1.CrossVersionObjectReference: {apiVersion: string, kind: string, name: string}
  autoscaling.v1.HorizontalPodAutoscaler: {metadata: meta.v1.ObjectMeta, spec: autoscaling.v1.HorizontalPodAutoscalerSpec}
  autoscaling.v1.HorizontalPodAutoscalerSpec: {maxReplicas: integer, minReplicas: integer, scaleTargetRef: autoscaling.v1.CrossVersionObjectReference, targetCPUUtilizationPercentage: integer}
  autoscaling.v1.Scale: {metadata: meta.v1.ObjectMeta, spec: autoscaling.v1.ScaleSpec}
  autoscaling.v1.ScaleSpec: {replicas: integer}
  autoscaling.v2.ContainerResourceMetricSource: {container: string, name: string, target: autoscaling.v2.MetricTarget}
  autoscaling.v2.CrossVersionObjectReference: {apiVersion: string, kind: string, name: string}
  autoscaling.v2.ExternalMetricSource: {metric: autoscaling.v2.MetricIdentifier, target: autoscaling.v2.MetricTarget}
  autoscaling.v2.HPAScalingPolicy: {periodSeconds: integer, type: string, value: integer}
  autoscaling.v2.HPAScalingRules: {policies: [autoscaling.v2.HPAScalingPolicy], selectPolicy: string, stabilizationWindowSeconds: integer, tolerance: string}
  autoscaling.v2.HorizontalPodAutoscaler: {metadata: meta.v1.ObjectMeta, spec: autoscaling.v2.HorizontalPodAutoscalerSpec}
  autoscaling.v2.HorizontalPodAutoscalerBehavior: {scaleDown: autoscaling.v2.HPAScalingRules, scaleUp: autoscaling.v2.HPAScalingRules}
  autoscaling.v2.HorizontalPodAutoscalerSpec: {behavior: autoscaling.v2.HorizontalPodAutoscalerBehavior, maxReplicas: integer, metrics: [autoscaling.v2.MetricSpec], minReplicas: integer, scaleTargetRef: autoscaling.v2.CrossVersionObjectReference}
  autoscaling.v2.MetricIdentifier: {name: string, selector: meta.v1.LabelSelector}
  autoscaling.v2.MetricSpec: {containerResource: autoscaling.v2.ContainerResourceMetricSource, external: autoscaling.v2.ExternalMetricSource, object: autoscaling.v2.ObjectMetricSource, pods: autoscaling.v2.PodsMetricSource, resource: autoscaling.v2.ResourceMetricSource, type: string}
  autoscaling.v2.MetricTarget: {averageUtilization: integer, averageValue: string, type: string, value: string}
  autoscaling.v2.ObjectMetricSource: {describedObject: autoscaling.v2.CrossVersionObjectReference, metric: autoscaling.v2.MetricIdentifier, target: autoscaling.v2.MetricTarget}
  autoscaling.v2.PodsMetricSource: {metric: autoscaling.v2.MetricIdentifier, target: autoscaling.v2.MetricTarget}
  autoscaling.v2.ResourceMetricSource: {name: string, target: autoscaling.v2.MetricTarget}
  batch.v1.CronJob: {metadata: meta.v1.ObjectMeta, spec: batch.v1.CronJobSpec}
  batch.v1.CronJobSpec: {concurrencyPolicy: string, failedJobsHistoryLimit: integer, jobTemplate: batch.v1.JobTemplateSpec, schedule: string, startingDeadlineSeconds: integer, successfulJobsHistoryLimit: integer, suspend: boolean, timeZone: string}
  batch.v1.Job: {metadata: meta.v1.ObjectMeta, spec: batch.v1.JobSpec}
  batch.v1.JobSpec: {activeDeadlineSeconds: integer, backoffLimit: integer, backoffLimitPerIndex: integer, completionMode: string, completions: integer, managedBy: string, manualSelector: boolean, maxFailedIndexes: integer, parallelism: integer, podFailurePolicy: batch.v1.PodFailurePolicy, podReplacementPolicy: string, selector: meta.v1.LabelSelector, successPolicy: batch.v1.SuccessPolicy, suspend: boolean, template: core.v1.PodTemplateSpec, ttlSecondsAfterFinished: integer}
  batch.v1.JobTemplateSpec: {metadata: meta.v1.ObjectMeta, spec: batch.v1.JobSpec}
  batch.v1.PodFailurePolicy: {rules: [batch.v1.PodFailurePolicyRule]}
  batch.v1.PodFailurePolicyOnExitCodesRequirement: {containerName: string, operator: string, values: [integer]}
  batch.v1.PodFailurePolicyOnPodConditionsPattern: {status: string, type: string}
  batch.v1.PodFailurePolicyRule: {action: string, onExitCodes: batch.v1.PodFailurePolicyOnExitCodesRequirement, onPodConditions: [batch.v1.PodFailurePolicyOnPodConditionsPattern]}
  batch.v1.SuccessPolicy: {rules: [batch.v1.SuccessPolicyRule]}
  batch.v1.SuccessPolicyRule: {succeededCount: integer, succeededIndexes: string}
  certificates.v1.CertificateSigningRequest: {metadata: meta.v1.ObjectMeta, spec: certificates.v1.CertificateSigningRequestSpec}
  certificates.v1.CertificateSigningRequestSpec: {expirationSeconds: integer, extra: {'*': [string]}, groups: [string], request: string, signerName: string, uid: string, usages: [string], username: string}
  coordination.v1.Lease: {metadata: meta.v1.ObjectMeta, spec: coordination.v1.LeaseSpec}
  coordination.v1.LeaseSpec: {acquireTime: string, holderIdentity: string, leaseDurationSeconds: integer, leaseTransitions: integer, preferredHolder: string, renewTime: string, strategy: string}
  core.v1.AWSElasticBlockStoreVolumeSource: {fsType: string, partition: integer, readOnly: boolean, volumeID: string}
  core.v1.Affinity: {nodeAffinity: core.v1.NodeAffinity, podAffinity: core.v1.PodAffinity, podAntiAffinity: core.v1.PodAntiAffinity}
  core.v1.AppArmorProfile: {localhostProfile: string, type: string}
  core.v1.AzureDiskVolumeSource: {cachingMode: string, diskName: string, diskURI: string, fsType: string, kind: string, readOnly: boolean}
  core.v1.AzureFilePersistentVolumeSource: {readOnly: boolean, secretName: string, secretNamespace: string, shareName: string}
  core.v1.AzureFileVolumeSource: {readOnly: boolean, secretName: string, shareName: string}
  core.v1.Binding: {metadata: meta.v1.ObjectMeta, target: core.v1.ObjectReference}
  core.v1.CSIPersistentVolumeSource: {controllerExpandSecretRef: core.v1.SecretReference, controllerPublishSecretRef: core.v1.SecretReference, driver: string, fsType: string, nodeExpandSecretRef: core.v1.SecretReference, nodePublishSecretRef: core.v1.SecretReference, nodeStageSecretRef: core.v1.SecretReference, readOnly: boolean, volumeAttributes: {'*': string}, volumeHandle: string}
  core.v1.CSIVolumeSource: {driver: string, fsType: string, nodePublishSecretRef: core.v1.LocalObjectReference, readOnly: boolean, volumeAttributes: {'*': string}}
  core.v1.Capabilities: {add: [string], drop: [string]}
  core.v1.CephFSPersistentVolumeSource: {monitors: [string], path: string, readOnly: boolean, secretFile: string, secretRef: core.v1.SecretReference, user: string}
  core.v1.CephFSVolumeSource: {monitors: [string], path: string, readOnly: boolean, secretFile: string, secretRef: core.v1.LocalObjectReference, user: string}
  core.v1.CinderPersistentVolumeSource: {fsType: string, readOnly: boolean, secretRef: core.v1.SecretReference, volumeID: string}
  core.v1.CinderVolumeSource: {fsType: string, readOnly: boolean, secretRef: core.v1.LocalObjectReference, volumeID: string}
  core.v1.ClientIPConfig: {timeoutSeconds: integer}
  core.v1.ClusterTrustBundleProjection: {labelSelector: meta.v1.LabelSelector, name: string, optional: boolean, path: string, signerName: string}
  core.v1.ComponentCondition: {error: string, message: string, status: string, type: string}
  core.v1.ComponentStatus: {conditions: [core.v1.ComponentCondition], metadata: meta.v1.ObjectMeta}
  core.v1.ConfigMap: {binaryData: {'*': string}, data: {'*': string}, immutable: boolean, metadata: meta.v1.ObjectMeta}
  core.v1.ConfigMapEnvSource: {name: string, optional: boolean}
  core.v1.ConfigMapKeySelector: {key: string, name: string, optional: boolean}
  core.v1.ConfigMapNodeConfigSource: {kubeletConfigKey: string, name: string, namespace: string, resourceVersion: string, uid: string}
  core.v1.ConfigMapProjection: {items: [core.v1.KeyToPath], name: string, optional: boolean}
  core.v1.ConfigMapVolumeSource: {defaultMode: integer, items: [core.v1.KeyToPath], name: string, optional: boolean}
  core.v1.Container: {args: [string], command: [string], env: [core.v1.EnvVar], envFrom: [core.v1.EnvFromSource], image: string, imagePullPolicy: string, lifecycle: core.v1.Lifecycle, livenessProbe: core.v1.Probe, name: string, ports: [core.v1.ContainerPort], readinessProbe: core.v1.Probe, resizePolicy: [core.v1.ContainerResizePolicy], resources: core.v1.ResourceRequirements, restartPolicy: string, restartPolicyRules: [core.v1.ContainerRestartRule], securityContext: core.v1.SecurityContext, startupProbe: core.v1.Probe, stdin: boolean, stdinOnce: boolean, terminationMessagePath: string, terminationMessagePolicy: string, tty: boolean, volumeDevices: [core.v1.VolumeDevice], volumeMounts: [core.v1.VolumeMount], workingDir: string}
  core.v1.ContainerPort: {containerPort: integer, hostIP: string, hostPort: integer, name: string, protocol: string}
  core.v1.ContainerResizePolicy: {resourceName: string, restartPolicy: string}
  core.v1.ContainerRestartRule: {action: string, exitCodes: core.v1.ContainerRestartRuleOnExitCodes}
  core.v1.ContainerRestartRuleOnExitCodes: {operator: string, values: [integer]}
  core.v1.DownwardAPIProjection: {items: [core.v1.DownwardAPIVolumeFile]}
  core.v1.DownwardAPIVolumeFile: {fieldRef: core.v1.ObjectFieldSelector, mode: integer, path: string, resourceFieldRef: core.v1.ResourceFieldSelector}
  core.v1.DownwardAPIVolumeSource: {defaultMode: integer, items: [core.v1.DownwardAPIVolumeFile]}
  core.v1.EmptyDirVolumeSource: {medium: string, sizeLimit: string}
  core.v1.EndpointAddress: {hostname: string, ip: string, nodeName: string, targetRef: core.v1.ObjectReference}
  core.v1.EndpointPort: {appProtocol: string, name: string, port: integer, protocol: string}
  core.v1.EndpointSubset: {addresses: [core.v1.EndpointAddress], notReadyAddresses: [core.v1.EndpointAddress], ports: [core.v1.EndpointPort]}
  core.v1.Endpoints: {metadata: meta.v1.ObjectMeta, subsets: [core.v1.EndpointSubset]}
  core.v1.EnvFromSource: {configMapRef: core.v1.ConfigMapEnvSource, prefix: string, secretRef: core.v1.SecretEnvSource}
  core.v1.EnvVar: {name: string, value: string, valueFrom: core.v1.EnvVarSource}
  core.v1.EnvVarSource: {configMapKeyRef: core.v1.ConfigMapKeySelector, fieldRef: core.v1.ObjectFieldSelector, fileKeyRef: core.v1.FileKeySelector, resourceFieldRef: core.v1.ResourceFieldSelector, secretKeyRef: core.v1.SecretKeySelector}
  core.v1.EphemeralContainer: {args: [string], command: [string], env: [core.v1.EnvVar], envFrom: [core.v1.EnvFromSource], image: string, imagePullPolicy: string, lifecycle: core.v1.Lifecycle, livenessProbe: core.v1.Probe, name: string, ports: [core.v1.ContainerPort], readinessProbe: core.v1.Probe, resizePolicy: [core.v1.ContainerResizePolicy], resources: core.v1.ResourceRequirements, restartPolicy: string, restartPolicyRules: [core.v1.ContainerRestartRule], securityContext: core.v1.SecurityContext, startupProbe: core.v1.Probe, stdin: boolean, stdinOnce: boolean, targetContainerName: string, terminationMessagePath: string, terminationMessagePolicy: string, tty: boolean, volumeDevices: [core.v1.VolumeDevice], volumeMounts: [core.v1.VolumeMount], workingDir: string}
  core.v1.EphemeralVolumeSource: {volumeClaimTemplate: core.v1.PersistentVolumeClaimTemplate}
  core.v1.Event: {action: string, count: integer, eventTime: string, firstTimestamp: string, involvedObject: core.v1.ObjectReference, lastTimestamp: string, message: string, metadata: meta.v1.ObjectMeta, reason: string, related: core.v1.ObjectReference, reportingComponent: string, reportingInstance: string, series: core.v1.EventSeries, source: core.v1.EventSource, type: string}
  core.v1.EventSeries: {count: integer, lastObservedTime: string}
  core.v1.EventSource: {component: string, host: string}
  core.v1.ExecAction: {command: [string]}
  core.v1.FCVolumeSource: {fsType: string, lun: integer, readOnly: boolean, targetWWNs: [string], wwids: [string]}
  core.v1.FileKeySelector: {key: string, optional: boolean, path: string, volumeName: string}
  core.v1.FlexPersistentVolumeSource: {driver: string, fsType: string, options: {'*': string}, readOnly: boolean, secretRef: core.v1.SecretReference}
  core.v1.FlexVolumeSource: {driver: string, fsType: string, options: {'*': string}, readOnly: boolean, secretRef: core.v1.LocalObjectReference}
  core.v1.FlockerVolumeSource: {datasetName: string, datasetUUID: string}
  core.v1.GCEPersistentDiskVolumeSource: {fsType: string, partition: integer, pdName: string, readOnly: boolean}
  core.v1.GRPCAction: {port: integer, service: string}
  core.v1.GitRepoVolumeSource: {directory: string, repository: string, revision: string}
  core.v1.GlusterfsPersistentVolumeSource: {endpoints: string, endpointsNamespace: string, path: string, readOnly: boolean}
  core.v1.GlusterfsVolumeSource: {endpoints: string, path: string, readOnly: boolean}
  core.v1.HTTPGetAction: {host: string, httpHeaders: [core.v1.HTTPHeader], path: string, port: int-or-string, scheme: string}
  core.v1.HTTPHeader: {name: string, value: string}
  core.v1.HostAlias: {hostnames: [string], ip: string}
  core.v1.HostPathVolumeSource: {path: string, type: string}
  core.v1.ISCSIPersistentVolumeSource: {chapAuthDiscovery: boolean, chapAuthSession: boolean, fsType: string, initiatorName: string, iqn: string, iscsiInterface: string, lun: integer, portals: [string], readOnly: boolean, secretRef: core.v1.SecretReference, targetPortal: string}
  core.v1.ISCSIVolumeSource: {chapAuthDiscovery: boolean, chapAuthSession: boolean, fsType: string, initiatorName: string, iqn: string, iscsiInterface: string, lun: integer, portals: [string], readOnly: boolean, secretRef: core.v1.LocalObjectReference, targetPortal: string}
  core.v1.ImageVolumeSource: {pullPolicy: string, reference: string}
  core.v1.KeyToPath: {key: string, mode: integer, path: string}
  core.v1.Lifecycle: {postStart: core.v1.LifecycleHandler, preStop: core.v1.LifecycleHandler, stopSignal: string}
  core.v1.LifecycleHandler: {exec: core.v1.ExecAction, httpGet: core.v1.HTTPGetAction, sleep: core.v1.SleepAction, tcpSocket: core.v1.TCPSocketAction}
  core.v1.LimitRange: {metadata: meta.v1.ObjectMeta, spec: core.v1.LimitRangeSpec}
  core.v1.LimitRangeItem: {default: {'*': string}, defaultRequest: {'*': string}, max: {'*': string}, maxLimitRequestRatio: {'*': string}, min: {'*': string}, type: string}
  core.v1.LimitRangeSpec: {limits: [core.v1.LimitRangeItem]}
  core.v1.LocalObjectReference: {name: string}
  core.v1.LocalVolumeSource: {fsType: string, path: string}
  core.v1.NFSVolumeSource: {path: string, readOnly: boolean, server: string}
  core.v1.Namespace: {metadata: meta.v1.ObjectMeta, spec: core.v1.NamespaceSpec}
  core.v1.NamespaceSpec: {finalizers: [string]}
  core.v1.Node: {metadata: meta.v1.ObjectMeta, spec: core.v1.NodeSpec}
  core.v1.NodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [core.v1.PreferredSchedulingTerm], requiredDuringSchedulingIgnoredDuringExecution: core.v1.NodeSelector}
  core.v1.NodeConfigSource: {configMap: core.v1.ConfigMapNodeConfigSource}
  core.v1.NodeSelector: {nodeSelectorTerms: [core.v1.NodeSelectorTerm]}
  core.v1.NodeSelectorRequirement: {key: string, operator: string, values: [string]}
  core.v1.NodeSelectorTerm: {matchExpressions: [core.v1.NodeSelectorRequirement], matchFields: [core.v1.NodeSelectorRequirement]}
  core.v1.NodeSpec: {configSource: core.v1.NodeConfigSource, externalID: string, podCIDR: string, podCIDRs: [string], providerID: string, taints: [core.v1.Taint], unschedulable: boolean}
  core.v1.ObjectFieldSelector: {apiVersion: string, fieldPath: string}
  core.v1.ObjectReference: {apiVersion: string, fieldPath: string, kind: string, name: string, namespace: string, resourceVersion: string, uid: string}
  core.v1.PersistentVolume: {metadata: meta.v1.ObjectMeta, spec: core.v1.PersistentVolumeSpec}
  core.v1.PersistentVolumeClaim: {metadata: meta.v1.ObjectMeta, spec: core.v1.PersistentVolumeClaimSpec}
  core.v1.PersistentVolumeClaimSpec: {accessModes: [string], dataSource: core.v1.TypedLocalObjectReference, dataSourceRef: core.v1.TypedObjectReference, resources: core.v1.VolumeResourceRequirements, selector: meta.v1.LabelSelector, storageClassName: string, volumeAttributesClassName: string, volumeMode: string, volumeName: string}
  core.v1.PersistentVolumeClaimTemplate: {metadata: meta.v1.ObjectMeta, spec: core.v1.PersistentVolumeClaimSpec}
  core.v1.PersistentVolumeClaimVolumeSource: {claimName: string, readOnly: boolean}
  core.v1.PersistentVolumeSpec: {accessModes: [string], awsElasticBlockStore: core.v1.AWSElasticBlockStoreVolumeSource, azureDisk: core.v1.AzureDiskVolumeSource, azureFile: core.v1.AzureFilePersistentVolumeSource, capacity: {'*': string}, cephfs: core.v1.CephFSPersistentVolumeSource, cinder: core.v1.CinderPersistentVolumeSource, claimRef: core.v1.ObjectReference, csi: core.v1.CSIPersistentVolumeSource, fc: core.v1.FCVolumeSource, flexVolume: core.v1.FlexPersistentVolumeSource, flocker: core.v1.FlockerVolumeSource, gcePersistentDisk: core.v1.GCEPersistentDiskVolumeSource, glusterfs: core.v1.GlusterfsPersistentVolumeSource, hostPath: core.v1.HostPathVolumeSource, iscsi: core.v1.ISCSIPersistentVolumeSource, local: core.v1.LocalVolumeSource, mountOptions: [string], nfs: core.v1.NFSVolumeSource, nodeAffinity: core.v1.VolumeNodeAffinity, persistentVolumeReclaimPolicy: string, photonPersistentDisk: core.v1.PhotonPersistentDiskVolumeSource, portworxVolume: core.v1.PortworxVolumeSource, quobyte: core.v1.QuobyteVolumeSource, rbd: core.v1.RBDPersistentVolumeSource, scaleIO: core.v1.ScaleIOPersistentVolumeSource, storageClassName: string, storageos: core.v1.StorageOSPersistentVolumeSource, volumeAttributesClassName: string, volumeMode: string, vsphereVolume: core.v1.VsphereVirtualDiskVolumeSource}
  core.v1.PhotonPersistentDiskVolumeSource: {fsType: string, pdID: string}
  core.v1.Pod: {metadata: meta.v1.ObjectMeta, spec: core.v1.PodSpec}
  core.v1.PodAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [core.v1.WeightedPodAffinityTerm], requiredDuringSchedulingIgnoredDuringExecution: [core.v1.PodAffinityTerm]}
  core.v1.PodAffinityTerm: {labelSelector: meta.v1.LabelSelector, matchLabelKeys: [string], mismatchLabelKeys: [string], namespaceSelector: meta.v1.LabelSelector, namespaces: [string], topologyKey: string}
  core.v1.PodAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [core.v1.WeightedPodAffinityTerm], requiredDuringSchedulingIgnoredDuringExecution: [core.v1.PodAffinityTerm]}
  core.v1.PodCertificateProjection: {certificateChainPath: string, credentialBundlePath: string, keyPath: string, keyType: string, maxExpirationSeconds: integer, signerName: string}
  core.v1.PodDNSConfig: {nameservers: [string], options: [core.v1.PodDNSConfigOption], searches: [string]}
  core.v1.PodDNSConfigOption: {name: string, value: string}
  core.v1.PodOS: {name: string}
  core.v1.PodReadinessGate: {conditionType: string}
  core.v1.PodResourceClaim: {name: string, resourceClaimName: string, resourceClaimTemplateName: string}
  core.v1.PodSchedulingGate: {name: string}
  core.v1.PodSecurityContext: {appArmorProfile: core.v1.AppArmorProfile, fsGroup: integer, fsGroupChangePolicy: string, runAsGroup: integer, runAsNonRoot: boolean, runAsUser: integer, seLinuxChangePolicy: string, seLinuxOptions: core.v1.SELinuxOptions, seccompProfile: core.v1.SeccompProfile, supplementalGroups: [integer], supplementalGroupsPolicy: string, sysctls: [core.v1.Sysctl], windowsOptions: core.v1.WindowsSecurityContextOptions}
  core.v1.PodSpec: {activeDeadlineSeconds: integer, affinity: core.v1.Affinity, automountServiceAccountToken: boolean, containers: [core.v1.Container], dnsConfig: core.v1.PodDNSConfig, dnsPolicy: string, enableServiceLinks: boolean, ephemeralContainers: [core.v1.EphemeralContainer], hostAliases: [core.v1.HostAlias], hostIPC: boolean, hostNetwork: boolean, hostPID: boolean, hostUsers: boolean, hostname: string, hostnameOverride: string, imagePullSecrets: [core.v1.LocalObjectReference], initContainers: [core.v1.Container], nodeName: string, nodeSelector: {'*': string}, os: core.v1.PodOS, overhead: {'*': string}, preemptionPolicy: string, priority: integer, priorityClassName: string, readinessGates: [core.v1.PodReadinessGate], resourceClaims: [core.v1.PodResourceClaim], resources: core.v1.ResourceRequirements, restartPolicy: string, runtimeClassName: string, schedulerName: string, schedulingGates: [core.v1.PodSchedulingGate], securityContext: core.v1.PodSecurityContext, serviceAccount: string, serviceAccountName: string, setHostnameAsFQDN: boolean, shareProcessNamespace: boolean, subdomain: string, terminationGracePeriodSeconds: integer, tolerations: [core.v1.Toleration], topologySpreadConstraints: [core.v1.TopologySpreadConstraint], volumes: [core.v1.Volume]}
  core.v1.PodTemplate: {metadata: meta.v1.ObjectMeta, template: core.v1.PodTemplateSpec}
  core.v1.PodTemplateSpec: {metadata: meta.v1.ObjectMeta, spec: core.v1.PodSpec}
  core.v1.PortworxVolumeSource: {fsType: string, readOnly: boolean, volumeID: string}
  core.v1.PreferredSchedulingTerm: {preference: core.v1.NodeSelectorTerm, weight: integer}
  core.v1.Probe: {exec: core.v1.ExecAction, failureThreshold: integer, grpc: core.v1.GRPCAction, httpGet: core.v1.HTTPGetAction, initialDelaySeconds: integer, periodSeconds: integer, successThreshold: integer, tcpSocket: core.v1.TCPSocketAction, terminationGracePeriodSeconds: integer, timeoutSeconds: integer}
  core.v1.ProjectedVolumeSource: {defaultMode: integer, sources: [core.v1.VolumeProjection]}
  core.v1.QuobyteVolumeSource: {group: string, readOnly: boolean, registry: string, tenant: string, user: string, volume: string}
  core.v1.RBDPersistentVolumeSource: {fsType: string, image: string, keyring: string, monitors: [string], pool: string, readOnly: boolean, secretRef: core.v1.SecretReference, user: string}
  core.v1.RBDVolumeSource: {fsType: string, image: string, keyring: string, monitors: [string], pool: string, readOnly: boolean, secretRef: core.v1.LocalObjectReference, user: string}
  core.v1.ReplicationController: {metadata: meta.v1.ObjectMeta, spec: core.v1.ReplicationControllerSpec}
  core.v1.ReplicationControllerSpec: {minReadySeconds: integer, replicas: integer, selector: {'*': string}, template: core.v1.PodTemplateSpec}
  core.v1.ResourceClaim: {name: string, request: string}
  core.v1.ResourceFieldSelector: {containerName: string, divisor: string, resource: string}
  core.v1.ResourceQuota: {metadata: meta.v1.ObjectMeta, spec: core.v1.ResourceQuotaSpec}
  core.v1.ResourceQuotaSpec: {hard: {'*': string}, scopeSelector: core.v1.ScopeSelector, scopes: [string]}
  core.v1.ResourceRequirements: {claims: [core.v1.ResourceClaim], limits: {'*': string}, requests: {'*': string}}
  core.v1.SELinuxOptions: {level: string, role: string, type: string, user: string}
  core.v1.ScaleIOPersistentVolumeSource: {fsType: string, gateway: string, protectionDomain: string, readOnly: boolean, secretRef: core.v1.SecretReference, sslEnabled: boolean, storageMode: string, storagePool: string, system: string, volumeName: string}
  core.v1.ScaleIOVolumeSource: {fsType: string, gateway: string, protectionDomain: string, readOnly: boolean, secretRef: core.v1.LocalObjectReference, sslEnabled: boolean, storageMode: string, storagePool: string, system: string, volumeName: string}
  core.v1.ScopeSelector: {matchExpressions: [core.v1.ScopedResourceSelectorRequirement]}
  core.v1.ScopedResourceSelectorRequirement: {operator: string, scopeName: string, values: [string]}
  core.v1.SeccompProfile: {localhostProfile: string, type: string}
  core.v1.Secret: {data: {'*': string}, immutable: boolean, metadata: meta.v1.ObjectMeta, stringData: {'*': string}, type: string}
  core.v1.SecretEnvSource: {name: string, optional: boolean}
  core.v1.SecretKeySelector: {key: string, name: string, optional: boolean}
  core.v1.SecretProjection: {items: [core.v1.KeyToPath], name: string, optional: boolean}
  core.v1.SecretReference: {name: string, namespace: string}
  core.v1.SecretVolumeSource: {defaultMode: integer, items: [core.v1.KeyToPath], optional: boolean, secretName: string}
  core.v1.SecurityContext: {allowPrivilegeEscalation: boolean, appArmorProfile: core.v1.AppArmorProfile, capabilities: core.v1.Capabilities, privileged: boolean, procMount: string, readOnlyRootFilesystem: boolean, runAsGroup: integer, runAsNonRoot: boolean, runAsUser: integer, seLinuxOptions: core.v1.SELinuxOptions, seccompProfile: core.v1.SeccompProfile, windowsOptions: core.v1.WindowsSecurityContextOptions}
  core.v1.Service: {metadata: meta.v1.ObjectMeta, spec: core.v1.ServiceSpec}
  core.v1.ServiceAccount: {automountServiceAccountToken: boolean, imagePullSecrets: [core.v1.LocalObjectReference], metadata: meta.v1.ObjectMeta, secrets: [core.v1.ObjectReference]}
  core.v1.ServiceAccountTokenProjection: {audience: string, expirationSeconds: integer, path: string}
  core.v1.ServicePort: {appProtocol: string, name: string, nodePort: integer, port: integer, protocol: string, targetPort: int-or-string}
  core.v1.ServiceSpec: {allocateLoadBalancerNodePorts: boolean, clusterIP: string, clusterIPs: [string], externalIPs: [string], externalName: string, externalTrafficPolicy: string, healthCheckNodePort: integer, internalTrafficPolicy: string, ipFamilies: [string], ipFamilyPolicy: string, loadBalancerClass: string, loadBalancerIP: string, loadBalancerSourceRanges: [string], ports: [core.v1.ServicePort], publishNotReadyAddresses: boolean, selector: {'*': string}, sessionAffinity: string, sessionAffinityConfig: core.v1.SessionAffinityConfig, trafficDistribution: string, type: string}
  core.v1.SessionAffinityConfig: {clientIP: core.v1.ClientIPConfig}
  core.v1.SleepAction: {seconds: integer}
  core.v1.StorageOSPersistentVolumeSource: {fsType: string, readOnly: boolean, secretRef: core.v1.ObjectReference, volumeName: string, volumeNamespace: string}
  core.v1.StorageOSVolumeSource: {fsType: string, readOnly: boolean, secretRef: core.v1.LocalObjectReference, volumeName: string, volumeNamespace: string}
  core.v1.Sysctl: {name: string, value: string}
  core.v1.TCPSocketAction: {host: string, port: int-or-string}
  core.v1.Taint: {effect: string, key: string, timeAdded: string, value: string}
  core.v1.Toleration: {effect: string, key: string, operator: string, tolerationSeconds: integer, value: string}
  core.v1.TopologySelectorLabelRequirement: {key: string, values: [string]}
  core.v1.TopologySelectorTerm: {matchLabelExpressions: [core.v1.TopologySelectorLabelRequirement]}
  core.v1.TopologySpreadConstraint: {labelSelector: meta.v1.LabelSelector, matchLabelKeys: [string], maxSkew: integer, minDomains: integer, nodeAffinityPolicy: string, nodeTaintsPolicy: string, topologyKey: string, whenUnsatisfiable: string}
  core.v1.TypedLocalObjectReference: {apiGroup: string, kind: string, name: string}
  core.v1.TypedObjectReference: {apiGroup: string, kind: string, name: string, namespace: string}
  core.v1.Volume: {awsElasticBlockStore: core.v1.AWSElasticBlockStoreVolumeSource, azureDisk: core.v1.AzureDiskVolumeSource, azureFile: core.v1.AzureFileVolumeSource, cephfs: core.v1.CephFSVolumeSource, cinder: core.v1.CinderVolumeSource, configMap: core.v1.ConfigMapVolumeSource, csi: core.v1.CSIVolumeSource, downwardAPI: core.v1.DownwardAPIVolumeSource, emptyDir: core.v1.EmptyDirVolumeSource, ephemeral: core.v1.EphemeralVolumeSource, fc: core.v1.FCVolumeSource, flexVolume: core.v1.FlexVolumeSource, flocker: core.v1.FlockerVolumeSource, gcePersistentDisk: core.v1.GCEPersistentDiskVolumeSource, gitRepo: core.v1.GitRepoVolumeSource, glusterfs: core.v1.GlusterfsVolumeSource, hostPath: core.v1.HostPathVolumeSource, image: core.v1.ImageVolumeSource, iscsi: core.v1.ISCSIVolumeSource, name: string, nfs: core.v1.NFSVolumeSource, persistentVolumeClaim: core.v1.PersistentVolumeClaimVolumeSource, photonPersistentDisk: core.v1.PhotonPersistentDiskVolumeSource, portworxVolume: core.v1.PortworxVolumeSource, projected: core.v1.ProjectedVolumeSource, quobyte: core.v1.QuobyteVolumeSource, rbd: core.v1.RBDVolumeSource, scaleIO: core.v1.ScaleIOVolumeSource, secret: core.v1.SecretVolumeSource, storageos: core.v1.StorageOSVolumeSource, vsphereVolume: core.v1.VsphereVirtualDiskVolumeSource}
  core.v1.VolumeDevice: {devicePath: string, name: string}
  core.v1.VolumeMount: {mountPath: string, mountPropagation: string, name: string, readOnly: boolean, recursiveReadOnly: string, subPath: string, subPathExpr: string}
  core.v1.VolumeNodeAffinity: {required: core.v1.NodeSelector}
  core.v1.VolumeProjection: {clusterTrustBundle: core.v1.ClusterTrustBundleProjection, configMap: core.v1.ConfigMapProjection, downwardAPI: core.v1.DownwardAPIProjection, podCertificate: core.v1.PodCertificateProjection, secret: core.v1.SecretProjection, serviceAccountToken: core.v1.ServiceAccountTokenProjection}
  core.v1.VolumeResourceRequirements: {limits: {'*': string}, requests: {'*': string}}
  core.v1.VsphereVirtualDiskVolumeSource: {fsType: string, storagePolicyID: string, storagePolicyName: string, volumePath: string}
  core.v1.WeightedPodAffinityTerm: {podAffinityTerm: core.v1.PodAffinityTerm, weight: integer}
  core.v1.WindowsSecurityContextOptions: {gmsaCredentialSpec: string, gmsaCredentialSpecName: string, hostProcess: boolean, runAsUserName: string}
  discovery.v1.Endpoint: {addresses: [string], conditions: discovery.v1.EndpointConditions, deprecatedTopology: {'*': string}, hints: discovery.v1.EndpointHints, hostname: string, nodeName: string, targetRef: core.v1.ObjectReference, zone: string}
  discovery.v1.EndpointConditions: {ready: boolean, serving: boolean, terminating: boolean}
  discovery.v1.EndpointHints: {forNodes: [discovery.v1.ForNode], forZones: [discovery.v1.ForZone]}
  discovery.v1.EndpointPort: {appProtocol: string, name: string, port: integer, protocol: string}
  discovery.v1.EndpointSlice: {addressType: string, endpoints: [discovery.v1.Endpoint], metadata: meta.v1.ObjectMeta, ports: [discovery.v1.EndpointPort]}
  discovery.v1.ForNode: {name: string}
  discovery.v1.ForZone: {name: string}
  events.v1.Event: {action: string, deprecatedCount: integer, deprecatedFirstTimestamp: string, deprecatedLastTimestamp: string, deprecatedSource: core.v1.EventSource, eventTime: string, metadata: meta.v1.ObjectMeta, note: string, reason: string, regarding: core.v1.ObjectReference, related: core.v1.ObjectReference, reportingController: string, reportingInstance: string, series: events.v1.EventSeries, type: string}
  events.v1.EventSeries: {count: integer, lastObservedTime: string}
  flowcontrol.v1.ExemptPriorityLevelConfiguration: {lendablePercent: integer, nominalConcurrencyShares: integer}
  flowcontrol.v1.FlowDistinguisherMethod: {type: string}
  flowcontrol.v1.FlowSchema: {metadata: meta.v1.ObjectMeta, spec: flowcontrol.v1.FlowSchemaSpec}
  flowcontrol.v1.FlowSchemaSpec: {distinguisherMethod: flowcontrol.v1.FlowDistinguisherMethod, matchingPrecedence: integer, priorityLevelConfiguration: flowcontrol.v1.PriorityLevelConfigurationReference, rules: [flowcontrol.v1.PolicyRulesWithSubjects]}
  flowcontrol.v1.GroupSubject: {name: string}
  flowcontrol.v1.LimitResponse: {queuing: flowcontrol.v1.QueuingConfiguration, type: string}
  flowcontrol.v1.LimitedPriorityLevelConfiguration: {borrowingLimitPercent: integer, lendablePercent: integer, limitResponse: flowcontrol.v1.LimitResponse, nominalConcurrencyShares: integer}
  flowcontrol.v1.NonResourcePolicyRule: {nonResourceURLs: [string], verbs: [string]}
  flowcontrol.v1.PolicyRulesWithSubjects: {nonResourceRules: [flowcontrol.v1.NonResourcePolicyRule], resourceRules: [flowcontrol.v1.ResourcePolicyRule], subjects: [flowcontrol.v1.Subject]}
  flowcontrol.v1.PriorityLevelConfiguration: {metadata: meta.v1.ObjectMeta, spec: flowcontrol.v1.PriorityLevelConfigurationSpec}
  flowcontrol.v1.PriorityLevelConfigurationReference: {name: string}
  flowcontrol.v1.PriorityLevelConfigurationSpec: {exempt: flowcontrol.v1.ExemptPriorityLevelConfiguration, limited: flowcontrol.v1.LimitedPriorityLevelConfiguration, type: string}
  flowcontrol.v1.QueuingConfiguration: {handSize: integer, queueLengthLimit: integer, queues: integer}
  flowcontrol.v1.ResourcePolicyRule: {apiGroups: [string], clusterScope: boolean, namespaces: [string], resources: [string], verbs: [string]}
  flowcontrol.v1.ServiceAccountSubject: {name: string, namespace: string}
  flowcontrol.v1.Subject: {group: flowcontrol.v1.GroupSubject, kind: string, serviceAccount: flowcontrol.v1.ServiceAccountSubject, user: flowcontrol.v1.UserSubject}
  flowcontrol.v1.UserSubject: {name: string}
  meta.v1.DeleteOptions: {dryRun: [string], gracePeriodSeconds: integer, ignoreStoreReadErrorWithClusterBreakingPotential: boolean, orphanDependents: boolean, preconditions: meta.v1.Preconditions, propagationPolicy: string}
  meta.v1.FieldSelectorRequirement: {key: string, operator: string, values: [string]}
  meta.v1.LabelSelector: {matchExpressions: [meta.v1.LabelSelectorRequirement], matchLabels: {'*': string}}
  meta.v1.LabelSelectorRequirement: {key: string, operator: string, values: [string]}
  meta.v1.ManagedFieldsEntry: {apiVersion: string, fieldsType: string, fieldsV1: object, manager: string, operation: string, subresource: string, time: string}
  meta.v1.ObjectMeta: {annotations: {'*': string}, creationTimestamp: string, deletionGracePeriodSeconds: integer, deletionTimestamp: string, finalizers: [string], generateName: string, generation: integer, labels: {'*': string}, managedFields: [meta.v1.ManagedFieldsEntry], name: string, namespace: string, ownerReferences: [meta.v1.OwnerReference], resourceVersion: string, selfLink: string, uid: string}
  meta.v1.OwnerReference: {apiVersion: string, blockOwnerDeletion: boolean, controller: boolean, kind: string, name: string, uid: string}
  meta.v1.Preconditions: {resourceVersion: string, uid: string}
  networking.v1.HTTPIngressPath: {backend: networking.v1.IngressBackend, path: string, pathType: string}
  networking.v1.HTTPIngressRuleValue: {paths: [networking.v1.HTTPIngressPath]}
  networking.v1.IPAddress: {metadata: meta.v1.ObjectMeta, spec: networking.v1.IPAddressSpec}
  networking.v1.IPAddressSpec: {parentRef: networking.v1.ParentReference}
  networking.v1.IPBlock: {cidr: string, except: [string]}
  networking.v1.Ingress: {metadata: meta.v1.ObjectMeta, spec: networking.v1.IngressSpec}
  networking.v1.IngressBackend: {resource: core.v1.TypedLocalObjectReference, service: networking.v1.IngressServiceBackend}
  networking.v1.IngressClass: {metadata: meta.v1.ObjectMeta, spec: networking.v1.IngressClassSpec}
  networking.v1.IngressClassParametersReference: {apiGroup: string, kind: string, name: string, namespace: string, scope: string}
  networking.v1.IngressClassSpec: {controller: string, parameters: networking.v1.IngressClassParametersReference}
  networking.v1.IngressRule: {host: string, http: networking.v1.HTTPIngressRuleValue}
  networking.v1.IngressServiceBackend: {name: string, port: networking.v1.ServiceBackendPort}
  networking.v1.IngressSpec: {defaultBackend: networking.v1.IngressBackend, ingressClassName: string, rules: [networking.v1.IngressRule], tls: [networking.v1.IngressTLS]}
  networking.v1.IngressTLS: {hosts: [string], secretName: string}
  networking.v1.NetworkPolicy: {metadata: meta.v1.ObjectMeta, spec: networking.v1.NetworkPolicySpec}
  networking.v1.NetworkPolicyEgressRule: {ports: [networking.v1.NetworkPolicyPort], to: [networking.v1.NetworkPolicyPeer]}
  networking.v1.NetworkPolicyIngressRule: {from: [networking.v1.NetworkPolicyPeer], ports: [networking.v1.NetworkPolicyPort]}
  networking.v1.NetworkPolicyPeer: {ipBlock: networking.v1.IPBlock, namespaceSelector: meta.v1.LabelSelector, podSelector: meta.v1.LabelSelector}
  networking.v1.NetworkPolicyPort: {endPort: integer, port: int-or-string, protocol: string}
  networking.v1.NetworkPolicySpec: {egress: [networking.v1.NetworkPolicyEgressRule], ingress: [networking.v1.NetworkPolicyIngressRule], podSelector: meta.v1.LabelSelector, policyTypes: [string]}
  networking.v1.ParentReference: {group: string, name: string, namespace: string, resource: string}
  networking.v1.ServiceBackendPort: {name: string, number: integer}
  networking.v1.ServiceCIDR: {metadata: meta.v1.ObjectMeta, spec: networking.v1.ServiceCIDRSpec}
  networking.v1.ServiceCIDRSpec: {cidrs: [string]}
  node.v1.Overhead: {podFixed: {'*': string}}
  node.v1.RuntimeClass: {handler: string, metadata: meta.v1.ObjectMeta, overhead: node.v1.Overhead, scheduling: node.v1.Scheduling}
  node.v1.Scheduling: {nodeSelector: {'*': string}, tolerations: [core.v1.Toleration]}
  policy.v1.Eviction: {deleteOptions: meta.v1.DeleteOptions, metadata: meta.v1.ObjectMeta}
  policy.v1.PodDisruptionBudget: {metadata: meta.v1.ObjectMeta, spec: policy.v1.PodDisruptionBudgetSpec}
  policy.v1.PodDisruptionBudgetSpec: {maxUnavailable: int-or-string, minAvailable: int-or-string, selector: meta.v1.LabelSelector, unhealthyPodEvictionPolicy: string}
  rbac.v1.AggregationRule: {clusterRoleSelectors: [meta.v1.LabelSelector]}
  rbac.v1.ClusterRole: {aggregationRule: rbac.v1.AggregationRule, metadata: meta.v1.ObjectMeta, rules: [rbac.v1.PolicyRule]}
  rbac.v1.ClusterRoleBinding: {metadata: meta.v1.ObjectMeta, roleRef: rbac.v1.RoleRef, subjects: [rbac.v1.Subject]}
  rbac.v1.PolicyRule: {apiGroups: [string], nonResourceURLs: [string], resourceNames: [string], resources: [string], verbs: [string]}
  rbac.v1.Role: {metadata: meta.v1.ObjectMeta, rules: [rbac.v1.PolicyRule]}
  rbac.v1.RoleBinding: {metadata: meta.v1.ObjectMeta, roleRef: rbac.v1.RoleRef, subjects: [rbac.v1.Subject]}
  rbac.v1.RoleRef: {apiGroup: string, kind: string, name: string}
  rbac.v1.Subject: {apiGroup: string, kind: string, name: string, namespace: string}
  resource.v1.CELDeviceSelector: {expression: string}
  resource.v1.CapacityRequestPolicy: {default: string, validRange: resource.v1.CapacityRequestPolicyRange, validValues: [string]}
  resource.v1.CapacityRequestPolicyRange: {max: string, min: string, step: string}
  resource.v1.CapacityRequirements: {requests: {'*': string}}
  resource.v1.Counter: {value: string}
  resource.v1.CounterSet: {counters: {'*': resource.v1.Counter}, name: string}
  resource.v1.Device: {allNodes: boolean, allowMultipleAllocations: boolean, attributes: {'*': resource.v1.DeviceAttribute}, bindingConditions: [string], bindingFailureConditions: [string], bindsToNode: boolean, capacity: {'*': resource.v1.DeviceCapacity}, consumesCounters: [resource.v1.DeviceCounterConsumption], name: string, nodeName: string, nodeSelector: core.v1.NodeSelector, taints: [resource.v1.DeviceTaint]}
  resource.v1.DeviceAttribute: {bool: boolean, int: integer, string: string, version: string}
  resource.v1.DeviceCapacity: {requestPolicy: resource.v1.CapacityRequestPolicy, value: string}
  resource.v1.DeviceClaim: {config: [resource.v1.DeviceClaimConfiguration], constraints: [resource.v1.DeviceConstraint], requests: [resource.v1.DeviceRequest]}
  resource.v1.DeviceClaimConfiguration: {opaque: resource.v1.OpaqueDeviceConfiguration, requests: [string]}
  resource.v1.DeviceClass: {metadata: meta.v1.ObjectMeta, spec: resource.v1.DeviceClassSpec}
  resource.v1.DeviceClassConfiguration: {opaque: resource.v1.OpaqueDeviceConfiguration}
  resource.v1.DeviceClassSpec: {config: [resource.v1.DeviceClassConfiguration], extendedResourceName: string, selectors: [resource.v1.DeviceSelector]}
  resource.v1.DeviceConstraint: {distinctAttribute: string, matchAttribute: string, requests: [string]}
  resource.v1.DeviceCounterConsumption: {counterSet: string, counters: {'*': resource.v1.Counter}}
  resource.v1.DeviceRequest: {exactly: resource.v1.ExactDeviceRequest, firstAvailable: [resource.v1.DeviceSubRequest], name: string}
  resource.v1.DeviceSelector: {cel: resource.v1.CELDeviceSelector}
  resource.v1.DeviceSubRequest: {allocationMode: string, capacity: resource.v1.CapacityRequirements, count: integer, deviceClassName: string, name: string, selectors: [resource.v1.DeviceSelector], tolerations: [resource.v1.DeviceToleration]}
  resource.v1.DeviceTaint: {effect: string, key: string, timeAdded: string, value: string}
  resource.v1.DeviceToleration: {effect: string, key: string, operator: string, tolerationSeconds: integer, value: string}
  resource.v1.ExactDeviceRequest: {adminAccess: boolean, allocationMode: string, capacity: resource.v1.CapacityRequirements, count: integer, deviceClassName: string, selectors: [resource.v1.DeviceSelector], tolerations: [resource.v1.DeviceToleration]}
  resource.v1.OpaqueDeviceConfiguration: {driver: string, parameters: object}
  resource.v1.ResourceClaim: {metadata: meta.v1.ObjectMeta, spec: resource.v1.ResourceClaimSpec}
  resource.v1.ResourceClaimSpec: {devices: resource.v1.DeviceClaim}
  resource.v1.ResourceClaimTemplate: {metadata: meta.v1.ObjectMeta, spec: resource.v1.ResourceClaimTemplateSpec}
  resource.v1.ResourceClaimTemplateSpec: {metadata: meta.v1.ObjectMeta, spec: resource.v1.ResourceClaimSpec}
  resource.v1.ResourcePool: {generation: integer, name: string, resourceSliceCount: integer}
  resource.v1.ResourceSlice: {metadata: meta.v1.ObjectMeta, spec: resource.v1.ResourceSliceSpec}
  resource.v1.ResourceSliceSpec: {allNodes: boolean, devices: [resource.v1.Device], driver: string, nodeName: string, nodeSelector: core.v1.NodeSelector, perDeviceNodeSelection: boolean, pool: resource.v1.ResourcePool, sharedCounters: [resource.v1.CounterSet]}
  scheduling.v1.PriorityClass: {description: string, globalDefault: boolean, metadata: meta.v1.ObjectMeta, preemptionPolicy: string, value: integer}
  storage.v1.CSIDriver: {metadata: meta.v1.ObjectMeta, spec: storage.v1.CSIDriverSpec}
  storage.v1.CSIDriverSpec: {attachRequired: boolean, fsGroupPolicy: string, nodeAllocatableUpdatePeriodSeconds: integer, podInfoOnMount: boolean, requiresRepublish: boolean, seLinuxMount: boolean, storageCapacity: boolean, tokenRequests: [storage.v1.TokenRequest], volumeLifecycleModes: [string]}
  storage.v1.CSINode: {metadata: meta.v1.ObjectMeta, spec: storage.v1.CSINodeSpec}
  storage.v1.CSINodeDriver: {allocatable: storage.v1.VolumeNodeResources, name: string, nodeID: string, topologyKeys: [string]}
  storage.v1.CSINodeSpec: {drivers: [storage.v1.CSINodeDriver]}
  storage.v1.CSIStorageCapacity: {capacity: string, maximumVolumeSize: string, metadata: meta.v1.ObjectMeta, nodeTopology: meta.v1.LabelSelector, storageClassName: string}
  storage.v1.StorageClass: {allowVolumeExpansion: boolean, allowedTopologies: [core.v1.TopologySelectorTerm], metadata: meta.v1.ObjectMeta, mountOptions: [string], parameters: {'*': string}, provisioner: string, reclaimPolicy: string, volumeBindingMode: string}
  storage.v1.TokenRequest: {audience: string, expirationSeconds: integer}
  storage.v1.VolumeAttachment: {metadata: meta.v1.ObjectMeta, spec: storage.v1.VolumeAttachmentSpec}
  storage.v1.VolumeAttachmentSource: {inlineVolumeSpec: core.v1.PersistentVolumeSpec, persistentVolumeName: string}
  storage.v1.VolumeAttachmentSpec: {attacher: string, nodeName: string, source: storage.v1.VolumeAttachmentSource}
  storage.v1.VolumeAttributesClass: {driverName: string, metadata: meta.v1.ObjectMeta, parameters: {'*': string}}
  storage.v1.VolumeNodeResources: {count: integer}
