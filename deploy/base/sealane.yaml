# Written by `make generate` from sealane.operator.install. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: sealane-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: "Prune=false,Delete=false"
    sealane.dev/prune: disabled
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sealane
  namespace: sealane-system
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sealane.sealane-system
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
rules:
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  resourceNames:
  - gitsources.sealane.dev
  - programs.pulumi.com
  - clusters.sealane.dev
  - stacks.pulumi.com
  - cloudformationstacks.cloudformation.contrib.fluxcd.io
  - manifestsets.sealane.dev
  - chartreleases.sealane.dev
  - ingresscontrollers.sealane.dev
  - rolloutsequences.sealane.dev
  - fleetreleases.sealane.dev
  - rollouts.sealane.dev
  - runlogs.sealane.dev
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  resourceNames:
  - kube-system
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
- nonResourceURLs:
  - /metrics
  - /readyz
  verbs:
  - get
- apiGroups:
  - sealane.dev
  resources:
  - gitsources
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - pulumi.com
  resources:
  - programs
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - sealane.dev
  resources:
  - clusters
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - pulumi.com
  resources:
  - stacks
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - cloudformation.contrib.fluxcd.io
  resources:
  - cloudformationstacks
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - sealane.dev
  resources:
  - manifestsets
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - sealane.dev
  resources:
  - chartreleases
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - sealane.dev
  resources:
  - ingresscontrollers
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - sealane.dev
  resources:
  - rolloutsequences
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - sealane.dev
  resources:
  - fleetreleases
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - sealane.dev
  resources:
  - rollouts
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - sealane.dev
  resources:
  - gitsources/status
  verbs:
  - update
- apiGroups:
  - pulumi.com
  resources:
  - programs/status
  verbs:
  - update
- apiGroups:
  - sealane.dev
  resources:
  - clusters/status
  verbs:
  - update
- apiGroups:
  - pulumi.com
  resources:
  - stacks/status
  verbs:
  - update
- apiGroups:
  - cloudformation.contrib.fluxcd.io
  resources:
  - cloudformationstacks/status
  verbs:
  - update
- apiGroups:
  - sealane.dev
  resources:
  - manifestsets/status
  verbs:
  - update
- apiGroups:
  - sealane.dev
  resources:
  - chartreleases/status
  verbs:
  - update
- apiGroups:
  - sealane.dev
  resources:
  - ingresscontrollers/status
  verbs:
  - update
- apiGroups:
  - sealane.dev
  resources:
  - rolloutsequences/status
  verbs:
  - update
- apiGroups:
  - sealane.dev
  resources:
  - fleetreleases/status
  verbs:
  - update
- apiGroups:
  - sealane.dev
  resources:
  - rollouts/status
  verbs:
  - update
- apiGroups:
  - pulumi.com
  resources:
  - stacks
  verbs:
  - operate
- apiGroups:
  - cloudformation.contrib.fluxcd.io
  resources:
  - cloudformationstacks
  verbs:
  - operate
- apiGroups:
  - sealane.dev
  resources:
  - manifestsets
  verbs:
  - operate
- apiGroups:
  - sealane.dev
  resources:
  - chartreleases
  verbs:
  - operate
- apiGroups:
  - sealane.dev
  resources:
  - ingresscontrollers
  verbs:
  - operate
- apiGroups:
  - sealane.dev
  resources:
  - rollouts
  verbs:
  - operate
- apiGroups:
  - sealane.dev
  resources:
  - runlogs
  verbs:
  - get
  - list
  - create
  - patch
  - delete
  - operate
- apiGroups:
  - pulumi.com
  resources:
  - stacks
  verbs:
  - create
  - delete
- apiGroups:
  - cloudformation.contrib.fluxcd.io
  resources:
  - cloudformationstacks
  verbs:
  - create
  - delete
- apiGroups:
  - sealane.dev
  resources:
  - manifestsets
  verbs:
  - create
  - delete
- apiGroups:
  - sealane.dev
  resources:
  - chartreleases
  verbs:
  - create
  - delete
- apiGroups:
  - sealane.dev
  resources:
  - ingresscontrollers
  verbs:
  - create
  - delete
- apiGroups:
  - sealane.dev
  resources:
  - rollouts
  verbs:
  - create
  - delete
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - impersonate
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods/log
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - list
- apiGroups:
  - source.toolkit.fluxcd.io
  resources:
  - gitrepositories
  - ocirepositories
  - buckets
  - helmcharts
  - externalartifacts
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sealane.sealane-system
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sealane.sealane-system
subjects:
- kind: ServiceAccount
  name: sealane
  namespace: sealane-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sealane
  namespace: sealane-system
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - create
  - update
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sealane
  namespace: sealane-system
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sealane
subjects:
- kind: ServiceAccount
  name: sealane
  namespace: sealane-system
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sealane.sealane-system
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - pulumi.com
      apiVersions:
      - v1
      - v1alpha1
      resources:
      - stacks
      operations:
      - CREATE
      - UPDATE
    - apiGroups:
      - cloudformation.contrib.fluxcd.io
      apiVersions:
      - v1alpha1
      resources:
      - cloudformationstacks
      operations:
      - CREATE
      - UPDATE
    - apiGroups:
      - sealane.dev
      apiVersions:
      - v1
      resources:
      - manifestsets
      operations:
      - CREATE
      - UPDATE
    - apiGroups:
      - sealane.dev
      apiVersions:
      - v1
      resources:
      - chartreleases
      operations:
      - CREATE
      - UPDATE
    - apiGroups:
      - sealane.dev
      apiVersions:
      - v1
      resources:
      - ingresscontrollers
      operations:
      - CREATE
      - UPDATE
    - apiGroups:
      - sealane.dev
      apiVersions:
      - v1
      resources:
      - rollouts
      operations:
      - CREATE
      - UPDATE
    - apiGroups:
      - sealane.dev
      apiVersions:
      - v1
      resources:
      - runlogs
      operations:
      - CREATE
      - UPDATE
  matchConditions:
  - name: not-the-operator
    expression: "!authorizer.requestResource.check('operate').allowed()"
  variables:
  - name: isRollout
    expression: "request.resource.resource == 'rollouts'"
  - name: approver
    expression: "authorizer.requestResource.check('approve').allowed()"
  - name: editor
    expression: "authorizer.requestResource.check('update').allowed()"
  - name: newSpec
    expression: "dyn(object).?spec.orValue({})"
  - name: oldSpec
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).?spec.orValue({})"
  - name: changedSpec
    expression: "variables.newSpec.filter(k, !(k in variables.oldSpec) || variables.oldSpec[k] != variables.newSpec[k]) + variables.oldSpec.filter(k, !(k in variables.newSpec))"
  - name: newMetadata
    expression: "dyn(object).?metadata.orValue({})"
  - name: oldMetadata
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).?metadata.orValue({})"
  - name: changedMetadata
    expression: "variables.newMetadata.filter(k, !(k in variables.oldMetadata) || variables.oldMetadata[k] != variables.newMetadata[k]) + variables.oldMetadata.filter(k, !(k in variables.newMetadata))"
  - name: newNotes
    expression: "dyn(object).metadata.?annotations.orValue({})"
  - name: oldNotes
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).metadata.?annotations.orValue({})"
  - name: changedNotes
    expression: "variables.newNotes.filter(k, !(k in variables.oldNotes) || variables.oldNotes[k] != variables.newNotes[k]) + variables.oldNotes.filter(k, !(k in variables.newNotes))"
  validations:
  - expression: "request.resource.resource != 'runlogs' || oldObject != null && dyn(object).?runs.orValue({}) == dyn(oldObject).?runs.orValue({})"
    message: only the operator writes a RunLog
    reason: Forbidden
  - expression: "!variables.isRollout || !('frozen' in variables.changedSpec)"
    message: "spec.frozen: only the operator sets it; leave it out"
    reason: Forbidden
  - expression: "oldObject == null || variables.changedMetadata.all(k, k in [\"annotations\", \"generation\", \"managedFields\", \"resourceVersion\"]) && variables.changedNotes.all(k, k in [\"sealane.dev/approve\", \"sealane.dev/plan\", \"sealane.dev/reconcile\", \"sealane.dev/urgent\", \"sealane.dev/cancel\"]) && variables.changedSpec.all(k, variables.isRollout && k in [\"approvedStages\", \"completedStages\", \"waivedClusters\", \"skipSoak\", \"ignoreMaintenance\", \"paused\", \"cancelled\", \"undo\"]) || !variables.approver || variables.editor"
    message: "an approver may set only sealane.dev/approve, sealane.dev/plan, sealane.dev/reconcile, sealane.dev/urgent, sealane.dev/cancel and a Rollout's approvedStages, completedStages, waivedClusters, skipSoak, ignoreMaintenance, paused, cancelled, undo; anything else needs the editor role"
    reason: Forbidden
  - expression: "!('sealane.dev/approve' in variables.changedNotes && 'sealane.dev/approve' in variables.newNotes) || variables.approver"
    message: "setting sealane.dev/approve needs the approver role, or another with the verb `approve`"
    reason: Forbidden
  - expression: "{'Never': 0, 'Destructive': 1, 'Always': 2}[variables.newSpec.?approval.orValue('Never')] >= {'Never': 0, 'Destructive': 1, 'Always': 2}[variables.oldSpec.?approval.orValue('Never')] || variables.approver"
    message: "lowering spec.approval needs the approver role, or another with the verb `approve`"
    reason: Forbidden
  - expression: "!('sealane.dev/automatic-rollback' in variables.changedNotes && 'sealane.dev/automatic-rollback' in variables.oldNotes) || variables.approver"
    message: "changing sealane.dev/automatic-rollback needs the approver role, or another with the verb `approve`"
    reason: Forbidden
  - expression: "!('sealane.dev/destroy-left-behind' in variables.changedNotes && 'sealane.dev/destroy-left-behind' in variables.newNotes) || authorizer.requestResource.check('delete').allowed()"
    message: "setting sealane.dev/destroy-left-behind needs the editor role, or another with the verb `delete`"
    reason: Forbidden
  - expression: "!variables.isRollout || !variables.changedSpec.exists(k, k in [\"approvedStages\", \"completedStages\", \"waivedClusters\", \"skipSoak\", \"ignoreMaintenance\"] && k in variables.newSpec && variables.newSpec[k] != false && variables.newSpec[k] != []) || variables.approver"
    message: "setting any of a Rollout's approvedStages, completedStages, waivedClusters, skipSoak, ignoreMaintenance needs the approver role, or another with the verb `approve`"
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sealane.sealane-system
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
spec:
  policyName: sealane.sealane-system
  validationActions:
  - Deny
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sealane-viewer
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
rules:
- apiGroups:
  - sealane.dev
  resources:
  - gitsources
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - pulumi.com
  resources:
  - programs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - clusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - pulumi.com
  resources:
  - stacks
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cloudformation.contrib.fluxcd.io
  resources:
  - cloudformationstacks
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - manifestsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - chartreleases
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - ingresscontrollers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - rolloutsequences
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - fleetreleases
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - rollouts
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - source.toolkit.fluxcd.io
  resources:
  - gitrepositories
  - ocirepositories
  - buckets
  - helmcharts
  - externalartifacts
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sealane-editor
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
rules:
- apiGroups:
  - sealane.dev
  resources:
  - gitsources
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - pulumi.com
  resources:
  - programs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - clusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - pulumi.com
  resources:
  - stacks
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cloudformation.contrib.fluxcd.io
  resources:
  - cloudformationstacks
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - manifestsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - chartreleases
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - ingresscontrollers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - rolloutsequences
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - fleetreleases
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - rollouts
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - source.toolkit.fluxcd.io
  resources:
  - gitrepositories
  - ocirepositories
  - buckets
  - helmcharts
  - externalartifacts
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - gitsources
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - pulumi.com
  resources:
  - programs
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - sealane.dev
  resources:
  - clusters
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - pulumi.com
  resources:
  - stacks
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - cloudformation.contrib.fluxcd.io
  resources:
  - cloudformationstacks
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - sealane.dev
  resources:
  - manifestsets
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - sealane.dev
  resources:
  - chartreleases
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - sealane.dev
  resources:
  - ingresscontrollers
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - sealane.dev
  resources:
  - rolloutsequences
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - sealane.dev
  resources:
  - fleetreleases
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - sealane.dev
  resources:
  - rollouts
  verbs:
  - create
  - update
  - patch
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sealane-approver
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
rules:
- apiGroups:
  - sealane.dev
  resources:
  - gitsources
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - pulumi.com
  resources:
  - programs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - clusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - pulumi.com
  resources:
  - stacks
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cloudformation.contrib.fluxcd.io
  resources:
  - cloudformationstacks
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - manifestsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - chartreleases
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - ingresscontrollers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - rolloutsequences
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - fleetreleases
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sealane.dev
  resources:
  - rollouts
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - source.toolkit.fluxcd.io
  resources:
  - gitrepositories
  - ocirepositories
  - buckets
  - helmcharts
  - externalartifacts
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - pulumi.com
  resources:
  - stacks
  verbs:
  - patch
  - approve
- apiGroups:
  - cloudformation.contrib.fluxcd.io
  resources:
  - cloudformationstacks
  verbs:
  - patch
  - approve
- apiGroups:
  - sealane.dev
  resources:
  - manifestsets
  verbs:
  - patch
  - approve
- apiGroups:
  - sealane.dev
  resources:
  - chartreleases
  verbs:
  - patch
  - approve
- apiGroups:
  - sealane.dev
  resources:
  - ingresscontrollers
  verbs:
  - patch
  - approve
- apiGroups:
  - sealane.dev
  resources:
  - rollouts
  verbs:
  - patch
  - approve
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sealane-log-reader
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
rules:
- apiGroups:
  - sealane.dev
  resources:
  - runlogs
  verbs:
  - get
  - list
  - watch
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sealane
  namespace: sealane-system
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: sealane
      app.kubernetes.io/instance: sealane
      sealane.dev/installed-in: sealane-system
      app.kubernetes.io/component: operator
      sealane.dev/deployment: sealane
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: v1
kind: Service
metadata:
  name: sealane-metrics
  namespace: sealane-system
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
spec:
  selector:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
    app.kubernetes.io/component: operator
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sealane
  namespace: sealane-system
  labels:
    app.kubernetes.io/name: sealane
    app.kubernetes.io/instance: sealane
    sealane.dev/installed-in: sealane-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: sealane
      app.kubernetes.io/instance: sealane
      sealane.dev/installed-in: sealane-system
      app.kubernetes.io/component: operator
      sealane.dev/deployment: sealane
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sealane
        app.kubernetes.io/instance: sealane
        sealane.dev/installed-in: sealane-system
        app.kubernetes.io/component: operator
        sealane.dev/deployment: sealane
    spec:
      serviceAccountName: sealane
      terminationGracePeriodSeconds: 330
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: operator
        image: localhost/sealane:0.1.0
        args:
        - operator
        - "--leader-elect"
        - "--metrics-addr=:8080"
        - "--health-addr=:8081"
        - "--runner=job"
        env:
        - name: HOME
          value: /home/sealane
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: SEALANE_SERVICE_ACCOUNT
          valueFrom:
            fieldRef:
              fieldPath: spec.serviceAccountName
        - name: SEALANE_JOB_IMAGE
          value: localhost/sealane:0.1.0
        ports:
        - name: metrics
          containerPort: 8080
        - name: health
          containerPort: 8081
        startupProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 60
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 20
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 5
          timeoutSeconds: 5
          failureThreshold: 3
        resources:
          limits:
            memory: "4Gi"
          requests:
            cpu: "200m"
            memory: "512Mi"
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - name: home
          mountPath: /home/sealane
        - name: tmp
          mountPath: /tmp
      volumes:
      - name: home
        emptyDir: {}
      - name: tmp
        emptyDir: {}
      topologySpreadConstraints:
      - maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: sealane
            app.kubernetes.io/instance: sealane
            sealane.dev/installed-in: sealane-system
            app.kubernetes.io/component: operator
            sealane.dev/deployment: sealane
