{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{- /*
An admission policy that tells approving from editing, which are both a `patch` to RBAC.

It checks two verbs of our own, `approve` and `operate`, and no user or role names. So any role can
grant them, several installations can share a cluster, and a user with every verb can restore a
backup.
*/}}
{{- $kinds := include "sealane.kinds" . | fromJson }}
{{- $object := dict "root" . "name" (include "sealane.fullName" .) }}
{{- $gates := list "approvedStages" "completedStages" "waivedClusters" "skipSoak" "ignoreMaintenance" }}
{{- $controls := concat $gates (list "paused" "cancelled" "undo") }}
{{- $annotations := list "sealane.dev/approve" "sealane.dev/plan" "sealane.dev/reconcile" "sealane.dev/urgent" "sealane.dev/cancel" }}
{{- if $kinds.gated }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "sealane.metadata" $object }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    {{- range concat $kinds.gated $kinds.logs }}
    - apiGroups: [{{ .group | quote }}]
      apiVersions: {{ toJson .versions }}
      resources: [{{ .plural | quote }}]
      operations: [CREATE, UPDATE]
    {{- end }}
  matchConditions:
  - name: not-the-operator
    expression: "!authorizer.requestResource.check('operate').allowed()"
  variables:
  - name: isRollout
    expression: request.resource.resource == 'rollouts'
  - name: approver
    expression: authorizer.requestResource.check('approve').allowed()
  - name: editor
    expression: authorizer.requestResource.check('update').allowed()
  {{- /* For the spec, the metadata and the annotations: new, old, and the keys that differ. */}}
  {{- range list (list "Spec" "?spec") (list "Metadata" "?metadata") (list "Notes" "metadata.?annotations") }}
  {{- $new := print "variables.new" (first .) }}
  {{- $old := print "variables.old" (first .) }}
  - name: new{{ first . }}
    expression: "dyn(object).{{ last . }}.orValue({})"
  - name: old{{ first . }}
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).{{ last . }}.orValue({})"
  - name: changed{{ first . }}
    expression: >-
      {{ $new }}.filter(k, !(k in {{ $old }}) || {{ $old }}[k] != {{ $new }}[k])
      + {{ $old }}.filter(k, !(k in {{ $new }}))
  {{- end }}
  validations:
  {{- /* A RunLog's metadata may change, since the garbage collector edits it. */}}
  - expression: >-
      request.resource.resource != 'runlogs'
      || oldObject != null && dyn(object).?runs.orValue({}) == dyn(oldObject).?runs.orValue({})
    message: only the operator writes a RunLog
    reason: Forbidden
  - expression: "!variables.isRollout || !('frozen' in variables.changedSpec)"
    message: "spec.frozen: only the operator sets it; leave it out"
    reason: Forbidden
  - expression: >-
      oldObject == null
      || variables.changedMetadata.all(k, k in ["annotations", "generation", "managedFields", "resourceVersion"])
      && variables.changedNotes.all(k, k in ["{{ join `", "` $annotations }}"])
      && variables.changedSpec.all(k, variables.isRollout && k in ["{{ join `", "` $controls }}"])
      || !variables.approver || variables.editor
    message: >-
      an approver may set only {{ join ", " $annotations }} and a Rollout's {{ join ", " $controls }};
      anything else needs the editor role
    reason: Forbidden
  - expression: >-
      !('sealane.dev/approve' in variables.changedNotes && 'sealane.dev/approve' in variables.newNotes)
      || variables.approver
    message: setting sealane.dev/approve needs the approver role, or another with the verb `approve`
    reason: Forbidden
  - expression: >-
      {'Never': 0, 'Destructive': 1, 'Always': 2}[variables.newSpec.?approval.orValue('Never')]
      >= {'Never': 0, 'Destructive': 1, 'Always': 2}[variables.oldSpec.?approval.orValue('Never')]
      || variables.approver
    message: lowering spec.approval needs the approver role, or another with the verb `approve`
    reason: Forbidden
  {{- /* This annotation makes a rollback's deletions wait, so removing it would approve them. */}}
  - expression: >-
      !('sealane.dev/automatic-rollback' in variables.changedNotes && 'sealane.dev/automatic-rollback' in variables.oldNotes)
      || variables.approver
    message: changing sealane.dev/automatic-rollback needs the approver role, or another with the verb `approve`
    reason: Forbidden
  - expression: >-
      !('sealane.dev/destroy-left-behind' in variables.changedNotes && 'sealane.dev/destroy-left-behind' in variables.newNotes)
      || authorizer.requestResource.check('delete').allowed()
    message: setting sealane.dev/destroy-left-behind needs the editor role, or another with the verb `delete`
    reason: Forbidden
  - expression: >-
      !variables.isRollout
      || !variables.changedSpec.exists(k, k in ["{{ join `", "` $gates }}"]
      && k in variables.newSpec && variables.newSpec[k] != false && variables.newSpec[k] != [])
      || variables.approver
    message: >-
      setting any of a Rollout's {{ join ", " $gates }}
      needs the approver role, or another with the verb `approve`
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "sealane.metadata" $object }}
spec:
  policyName: {{ $object.name | quote }}
  validationActions: [Deny]
  {{- with .Values.watchNamespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: In
        values: {{ toJson . }}
  {{- end }}
{{- end }}
