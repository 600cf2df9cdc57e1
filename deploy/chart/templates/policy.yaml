{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{- /*
An admission policy that tells approving from editing, which are both a `patch` to RBAC.

It checks two verbs of our own, `approve` and `operate`, and no user or role names. So any role can
grant them, several installations can share a cluster, and a user with every verb can restore a
backup.
*/}}
{{- $kinds := include "sealane.kinds" . | fromJson }}
{{- $object := dict "root" . "name" (include "sealane.fullName" .) }}
{{- $gates := list "approvedStages" "completedStages" "waivedClusters" "waivedDependencies" "skipSoak" "ignoreMaintenance" }}
{{- $controls := concat $gates (list "paused" "cancelled" "undo") }}
{{- $annotations := list "sealane.dev/approve" "sealane.dev/plan" "sealane.dev/reconcile" "sealane.dev/urgent" "sealane.dev/cancel" "sealane.dev/freeze" "sealane.dev/audit" }}
{{- if $kinds.gated }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "sealane.metadata" $object }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    {{- range concat $kinds.approvable $kinds.logs }}
    - apiGroups: [{{ .group | quote }}]
      apiVersions: {{ toJson .versions }}
      resources: [{{ .plural | quote }}]
      operations: [CREATE, UPDATE{{ if eq .plural "rolloutsequences" }}, DELETE{{ end }}]
    {{- end }}
  matchConditions:
  - name: not-the-operator
    expression: "!authorizer.requestResource.check('operate').allowed()"
  variables:
  - name: isRollout
    expression: request.resource.resource == 'rollouts'
  - name: isSequence
    expression: request.resource.resource == 'rolloutsequences'
  - name: approver
    expression: authorizer.requestResource.check('approve').allowed()
  - name: editor
    expression: authorizer.requestResource.check('update').allowed()
  {{- /* For the spec, the metadata and the annotations: new, old, and the keys that differ. */}}
  {{- range list (list "Spec" "?spec") (list "Metadata" "?metadata") (list "Notes" "metadata.?annotations") }}
  {{- $new := print "variables.new" (first .) }}
  {{- $old := print "variables.old" (first .) }}
  - name: new{{ first . }}
    expression: "object == null ? dyn({}) : dyn(object).{{ last . }}.orValue({})"
  - name: old{{ first . }}
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).{{ last . }}.orValue({})"
  - name: changed{{ first . }}
    expression: >-
      {{ $new }}.filter(k, !(k in {{ $old }}) || {{ $old }}[k] != {{ $new }}[k])
      + {{ $old }}.filter(k, !(k in {{ $new }}))
  {{- end }}
  {{- /* The lines of the audit annotation: new, old, and those that status has recorded. */}}
  {{- range list (list "new" "variables.newNotes[?'sealane.dev/audit']") (list "old" "variables.oldNotes[?'sealane.dev/audit']") (list "recorded" "variables.oldStatus.?auditState.?signatures") }}
  {{- if eq (first .) "recorded" }}
  - name: oldStatus
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).?status.orValue({})"
  {{- end }}
  - name: {{ first . }}Lines
    expression: >-
      string({{ last . }}.orValue('')).split('\n').filter(line, line != '')
  {{- end }}
  - name: signed
    expression: object != null && 'sealane.dev/audit' in variables.changedNotes
  - name: addedLines
    expression: variables.newLines.filter(line, !(line in variables.oldLines))
  {{- /* When the annotation's freeze ends, as text that sorts. '' is no freeze, and '~' no end. */}}
  {{- range list "new" "old" }}
  {{- $freeze := print "string(variables." . "Notes[?'sealane.dev/freeze'].orValue(''))" }}
  - name: {{ . }}FreezeEnd
    expression: >-
      {{ $freeze }} == '' ? ''
      : {{ $freeze }}.matches('^until [0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z: ')
      ? {{ $freeze }}.substring(6, 26) : '~'
  {{- end }}
  - name: lastFreezeEnd
    expression: string(variables.oldStatus.?lastFreezeEndTime.orValue('1970-01-01T00:00:00Z'))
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
      oldObject == null || object == null
      || variables.changedMetadata.all(k, k in ["annotations", "generation", "managedFields", "resourceVersion"])
      && variables.changedNotes.all(k, k in ["{{ join `", "` $annotations }}"])
      && variables.changedSpec.all(k, variables.isRollout && k in ["{{ join `", "` $controls }}"]
      || variables.isSequence && k == "exclusions")
      || !variables.approver || variables.editor
    message: >-
      an approver may set only {{ join ", " $annotations }} and a Rollout's {{ join ", " $controls }},
      and a sequence's exclusions;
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
  {{- /* Otherwise an editor could widen a hotfix that passes a freeze, or move it to another sequence. */}}
  - expression: >-
      !variables.isRollout
      || variables.changedSpec.all(k, k in ["{{ join `", "` $controls }}"])
      || !variables.newSpec.exists(k, k in ["{{ join `", "` $gates }}"]
      && variables.newSpec[k] != false && variables.newSpec[k] != [])
      || variables.approver
    message: >-
      changing what a Rollout covers needs the approver role once it has any of {{ join ", " $gates }};
      start another rollout
    reason: Forbidden
  - expression: >-
      !variables.isRollout || !('trigger' in variables.changedSpec)
      || variables.newSpec.?trigger.orValue('USER') == 'USER'
      && variables.oldSpec.?trigger.orValue('USER') == 'USER'
    message: "spec.trigger: only the operator sets it; leave it out"
    reason: Forbidden
  {{- /* Deleting a sequence ends its freezes too. A namespace that is being deleted may do so. */}}
  - expression: >-
      !variables.isSequence
      || (variables.newFreezeEnd >= variables.oldFreezeEnd || variables.oldFreezeEnd <= variables.lastFreezeEnd)
      && variables.oldSpec.?exclusions.orValue([]).all(old,
      old in variables.newSpec.?exclusions.orValue([])
      || timestamp(old.end) <= timestamp(variables.lastFreezeEnd)
      || variables.newSpec.?exclusions.orValue([]).exists(kept,
      timestamp(kept.start) <= timestamp(old.start) && timestamp(kept.end) >= timestamp(old.end)
      && kept.?scope.orValue('NO_UPGRADES') in ['NO_UPGRADES', string(old.?scope.orValue('NO_UPGRADES'))]))
      || object == null && has(dyn(namespaceObject).metadata.deletionTimestamp)
      || variables.approver
    message: ending or shortening a freeze needs the approver role, or another with the verb `approve`
    reason: Forbidden
  {{- /* Lines are added at the end, and leave only once status has recorded them. */}}
  - expression: >-
      !variables.signed
      || size(variables.newNotes[?'sealane.dev/audit'].orValue('')) <= 32768
      && variables.newLines == variables.oldLines.filter(line, line in variables.newLines) + variables.addedLines
      && variables.oldLines.all(line, line in variables.newLines || line in variables.recordedLines)
    message: >-
      sealane.dev/audit: a line cannot be changed, or removed before the operator has recorded it;
      leave the annotation as it is
    reason: Forbidden
  {{- /* A line is a time, a user, a field and a value. It must be true of this request. */}}
  - expression: >-
      !variables.signed || variables.addedLines.map(line, line.split('\t')).all(part,
      size(part) == 4 && part[1] == request.userInfo.username && (
      part[2] == 'created' ? oldObject == null
      : part[2].contains('/') ? part[2] in variables.changedNotes && variables.newNotes[?part[2]].orValue('') == part[3]
      : !(part[2] in variables.changedSpec) ? false
      : type(variables.newSpec[?part[2]].orValue(false)) == list
      ? part[3].split(',').all(item, item in variables.newSpec[part[2]] && !(item in variables.oldSpec[?part[2]].orValue([])))
      : part[3] == (variables.newSpec[?part[2]].orValue(false) == true ? 'true' : '')
      && variables.oldSpec[?part[2]].orValue(false) == (part[3] == '')))
    message: >-
      sealane.dev/audit: a new line must name you, and a change that this request makes;
      leave the annotation out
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
