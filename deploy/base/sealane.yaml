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
  - rolloutsequences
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
      - rolloutsequences
      operations:
      - CREATE
      - UPDATE
      - DELETE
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
  - name: isSequence
    expression: "request.resource.resource == 'rolloutsequences'"
  - name: approver
    expression: "authorizer.requestResource.check('approve').allowed()"
  - name: editor
    expression: "authorizer.requestResource.check('update').allowed()"
  - name: newSpec
    expression: "object == null ? dyn({}) : dyn(object).?spec.orValue({})"
  - name: oldSpec
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).?spec.orValue({})"
  - name: changedSpec
    expression: "variables.newSpec.filter(k, !(k in variables.oldSpec) || variables.oldSpec[k] != variables.newSpec[k]) + variables.oldSpec.filter(k, !(k in variables.newSpec))"
  - name: newMetadata
    expression: "object == null ? dyn({}) : dyn(object).?metadata.orValue({})"
  - name: oldMetadata
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).?metadata.orValue({})"
  - name: changedMetadata
    expression: "variables.newMetadata.filter(k, !(k in variables.oldMetadata) || variables.oldMetadata[k] != variables.newMetadata[k]) + variables.oldMetadata.filter(k, !(k in variables.newMetadata))"
  - name: newNotes
    expression: "object == null ? dyn({}) : dyn(object).metadata.?annotations.orValue({})"
  - name: oldNotes
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).metadata.?annotations.orValue({})"
  - name: changedNotes
    expression: "variables.newNotes.filter(k, !(k in variables.oldNotes) || variables.oldNotes[k] != variables.newNotes[k]) + variables.oldNotes.filter(k, !(k in variables.newNotes))"
  - name: newLines
    expression: "string(variables.newNotes[?'sealane.dev/audit'].orValue('')).split('\\n').filter(line, line != '')"
  - name: oldLines
    expression: "string(variables.oldNotes[?'sealane.dev/audit'].orValue('')).split('\\n').filter(line, line != '')"
  - name: oldStatus
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).?status.orValue({})"
  - name: recordedLines
    expression: "string(variables.oldStatus.?auditState.?signatures.orValue('')).split('\\n').filter(line, line != '')"
  - name: signed
    expression: "object != null && 'sealane.dev/audit' in variables.changedNotes"
  - name: addedLines
    expression: "variables.newLines.filter(line, !(line in variables.oldLines))"
  - name: newFreezeEnd
    expression: "string(variables.newNotes[?'sealane.dev/freeze'].orValue('')) == '' ? '' : string(variables.newNotes[?'sealane.dev/freeze'].orValue('')).matches('^until [0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z: ') ? string(variables.newNotes[?'sealane.dev/freeze'].orValue('')).substring(6, 26) : '~'"
  - name: oldFreezeEnd
    expression: "string(variables.oldNotes[?'sealane.dev/freeze'].orValue('')) == '' ? '' : string(variables.oldNotes[?'sealane.dev/freeze'].orValue('')).matches('^until [0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z: ') ? string(variables.oldNotes[?'sealane.dev/freeze'].orValue('')).substring(6, 26) : '~'"
  - name: lastFreezeEnd
    expression: "string(variables.oldStatus.?lastFreezeEndTime.orValue('1970-01-01T00:00:00Z'))"
  validations:
  - expression: "request.resource.resource != 'runlogs' || oldObject != null && dyn(object).?runs.orValue({}) == dyn(oldObject).?runs.orValue({})"
    message: only the operator writes a RunLog
    reason: Forbidden
  - expression: "!variables.isRollout || !('frozen' in variables.changedSpec)"
    message: "spec.frozen: only the operator sets it; leave it out"
    reason: Forbidden
  - expression: "oldObject == null || object == null || variables.changedMetadata.all(k, k in [\"annotations\", \"generation\", \"managedFields\", \"resourceVersion\"]) && variables.changedNotes.all(k, k in [\"sealane.dev/approve\", \"sealane.dev/plan\", \"sealane.dev/reconcile\", \"sealane.dev/urgent\", \"sealane.dev/cancel\", \"sealane.dev/freeze\", \"sealane.dev/audit\"]) && variables.changedSpec.all(k, variables.isRollout && k in [\"approvedStages\", \"completedStages\", \"waivedClusters\", \"waivedDependencies\", \"skipSoak\", \"ignoreMaintenance\", \"paused\", \"cancelled\", \"undo\"] || variables.isSequence && k == \"exclusions\") || !variables.approver || variables.editor"
    message: "an approver may set only sealane.dev/approve, sealane.dev/plan, sealane.dev/reconcile, sealane.dev/urgent, sealane.dev/cancel, sealane.dev/freeze, sealane.dev/audit and a Rollout's approvedStages, completedStages, waivedClusters, waivedDependencies, skipSoak, ignoreMaintenance, paused, cancelled, undo, and a sequence's exclusions; anything else needs the editor role"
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
  - expression: "!variables.isRollout || !variables.changedSpec.exists(k, k in [\"approvedStages\", \"completedStages\", \"waivedClusters\", \"waivedDependencies\", \"skipSoak\", \"ignoreMaintenance\"] && k in variables.newSpec && variables.newSpec[k] != false && variables.newSpec[k] != []) || variables.approver"
    message: "setting any of a Rollout's approvedStages, completedStages, waivedClusters, waivedDependencies, skipSoak, ignoreMaintenance needs the approver role, or another with the verb `approve`"
    reason: Forbidden
  - expression: "!variables.isRollout || variables.changedSpec.all(k, k in [\"approvedStages\", \"completedStages\", \"waivedClusters\", \"waivedDependencies\", \"skipSoak\", \"ignoreMaintenance\", \"paused\", \"cancelled\", \"undo\"]) || !variables.newSpec.exists(k, k in [\"approvedStages\", \"completedStages\", \"waivedClusters\", \"waivedDependencies\", \"skipSoak\", \"ignoreMaintenance\"] && variables.newSpec[k] != false && variables.newSpec[k] != []) || variables.approver"
    message: "changing what a Rollout covers needs the approver role once it has any of approvedStages, completedStages, waivedClusters, waivedDependencies, skipSoak, ignoreMaintenance; start another rollout"
    reason: Forbidden
  - expression: "!variables.isRollout || !('trigger' in variables.changedSpec) || variables.newSpec.?trigger.orValue('USER') == 'USER' && variables.oldSpec.?trigger.orValue('USER') == 'USER'"
    message: "spec.trigger: only the operator sets it; leave it out"
    reason: Forbidden
  - expression: "!variables.isSequence || (variables.newFreezeEnd >= variables.oldFreezeEnd || variables.oldFreezeEnd <= variables.lastFreezeEnd) && variables.oldSpec.?exclusions.orValue([]).all(old, old in variables.newSpec.?exclusions.orValue([]) || timestamp(old.end) <= timestamp(variables.lastFreezeEnd) || variables.newSpec.?exclusions.orValue([]).exists(kept, timestamp(kept.start) <= timestamp(old.start) && timestamp(kept.end) >= timestamp(old.end) && kept.?scope.orValue('NO_UPGRADES') in ['NO_UPGRADES', string(old.?scope.orValue('NO_UPGRADES'))])) || object == null && has(dyn(namespaceObject).metadata.deletionTimestamp) || variables.approver"
    message: "ending or shortening a freeze needs the approver role, or another with the verb `approve`"
    reason: Forbidden
  - expression: "!variables.signed || size(variables.newNotes[?'sealane.dev/audit'].orValue('')) <= 32768 && variables.newLines == variables.oldLines.filter(line, line in variables.newLines) + variables.addedLines && variables.oldLines.all(line, line in variables.newLines || line in variables.recordedLines)"
    message: "sealane.dev/audit: a line cannot be changed, or removed before the operator has recorded it; leave the annotation as it is"
    reason: Forbidden
  - expression: "!variables.signed || variables.addedLines.map(line, line.split('\\t')).all(part, size(part) == 4 && part[1] == request.userInfo.username && ( part[2] == 'created' ? oldObject == null : part[2].contains('/') ? part[2] in variables.changedNotes && variables.newNotes[?part[2]].orValue('') == part[3] : !(part[2] in variables.changedSpec) ? false : type(variables.newSpec[?part[2]].orValue(false)) == list ? part[3].split(',').all(item, item in variables.newSpec[part[2]] && !(item in variables.oldSpec[?part[2]].orValue([]))) : part[3] == (variables.newSpec[?part[2]].orValue(false) == true ? 'true' : '') && variables.oldSpec[?part[2]].orValue(false) == (part[3] == '')))"
    message: "sealane.dev/audit: a new line must name you, and a change that this request makes; leave the annotation out"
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
- apiGroups:
  - sealane.dev
  resources:
  - rolloutsequences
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
