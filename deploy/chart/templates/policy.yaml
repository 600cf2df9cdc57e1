{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
---
apiVersion: "admissionregistration.k8s.io/v1"
kind: "ValidatingAdmissionPolicy"
metadata:
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}"
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
spec:
  failurePolicy: "Fail"
  matchConstraints:
    resourceRules:
      {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
      - apiGroups: ["pulumi.com"]
        apiVersions: ["v1", "v1alpha1"]
        resources: ["stacks"]
        operations: ["CREATE", "UPDATE"]
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
      - apiGroups: ["cloudformation.contrib.fluxcd.io"]
        apiVersions: ["v1alpha1"]
        resources: ["cloudformationstacks"]
        operations: ["CREATE", "UPDATE"]
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
      - apiGroups: ["sealane.dev"]
        apiVersions: ["v1"]
        resources: ["manifestsets"]
        operations: ["CREATE", "UPDATE"]
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
      - apiGroups: ["sealane.dev"]
        apiVersions: ["v1"]
        resources: ["chartreleases"]
        operations: ["CREATE", "UPDATE"]
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
      - apiGroups: ["sealane.dev"]
        apiVersions: ["v1"]
        resources: ["ingresscontrollers"]
        operations: ["CREATE", "UPDATE"]
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
      - apiGroups: ["sealane.dev"]
        apiVersions: ["v1"]
        resources: ["rollouts"]
        operations: ["CREATE", "UPDATE"]
      {{- end }}
  matchConditions:
    - name: "not-the-operator"
      expression: "!authorizer.requestResource.check('operate').allowed()"
  variables:
    - name: "isRollout"
      expression: "request.resource.resource == 'rollouts'"
    - name: "approver"
      expression: "authorizer.requestResource.check('approve').allowed()"
    - name: "editor"
      expression: "authorizer.requestResource.check('update').allowed()"
    - name: "newSpec"
      expression: "dyn(object).?spec.orValue({})"
    - name: "oldSpec"
      expression: "oldObject == null ? dyn({}) : dyn(oldObject).?spec.orValue({})"
    - name: "changedSpec"
      expression: "variables.newSpec.filter(k, !(k in variables.oldSpec) || variables.oldSpec[k] != variables.newSpec[k]) + variables.oldSpec.filter(k, !(k in variables.newSpec))"
    - name: "newMetadata"
      expression: "dyn(object).?metadata.orValue({})"
    - name: "oldMetadata"
      expression: "oldObject == null ? dyn({}) : dyn(oldObject).?metadata.orValue({})"
    - name: "changedMetadata"
      expression: "variables.newMetadata.filter(k, !(k in variables.oldMetadata) || variables.oldMetadata[k] != variables.newMetadata[k]) + variables.oldMetadata.filter(k, !(k in variables.newMetadata))"
    - name: "newNotes"
      expression: "dyn(object).metadata.?annotations.orValue({})"
    - name: "oldNotes"
      expression: "oldObject == null ? dyn({}) : dyn(oldObject).metadata.?annotations.orValue({})"
    - name: "changedNotes"
      expression: "variables.newNotes.filter(k, !(k in variables.oldNotes) || variables.oldNotes[k] != variables.newNotes[k]) + variables.oldNotes.filter(k, !(k in variables.newNotes))"
  validations:
    - expression: "!variables.isRollout || !('frozen' in variables.changedSpec)"
      message: "spec.frozen: only the operator sets it; leave it out"
      reason: "Forbidden"
    - expression: "oldObject == null || variables.changedMetadata.all(k, k in [\"annotations\", \"generation\", \"managedFields\", \"resourceVersion\"]) && variables.changedNotes.all(k, k in [\"sealane.dev/approve\", \"sealane.dev/plan\", \"sealane.dev/reconcile\", \"sealane.dev/urgent\", \"sealane.dev/cancel\"]) && variables.changedSpec.all(k, variables.isRollout && k in [\"approvedStages\", \"completedStages\", \"waivedClusters\", \"skipSoak\", \"ignoreMaintenance\", \"paused\", \"cancelled\", \"undo\"]) || !variables.approver || variables.editor"
      message: "an approver may set only sealane.dev/approve, sealane.dev/plan, sealane.dev/reconcile, sealane.dev/urgent, sealane.dev/cancel and a Rollout's approvedStages, completedStages, waivedClusters, skipSoak, ignoreMaintenance, paused, cancelled, undo; anything else needs the editor role"
      reason: "Forbidden"
    - expression: "!('sealane.dev/approve' in variables.changedNotes && 'sealane.dev/approve' in variables.newNotes) || variables.approver"
      message: "setting sealane.dev/approve needs the approver role, or another with the verb `approve`"
      reason: "Forbidden"
    - expression: "{'Never': 0, 'Destructive': 1, 'Always': 2}[variables.newSpec.?approval.orValue('Never')] >= {'Never': 0, 'Destructive': 1, 'Always': 2}[variables.oldSpec.?approval.orValue('Never')] || variables.approver"
      message: "lowering spec.approval needs the approver role, or another with the verb `approve`"
      reason: "Forbidden"
    - expression: "!variables.isRollout || !variables.changedSpec.exists(k, k in [\"approvedStages\", \"completedStages\", \"waivedClusters\", \"skipSoak\", \"ignoreMaintenance\"] && k in variables.newSpec && variables.newSpec[k] != false && variables.newSpec[k] != []) || variables.approver"
      message: "setting any of a Rollout's approvedStages, completedStages, waivedClusters, skipSoak, ignoreMaintenance needs the approver role, or another with the verb `approve`"
      reason: "Forbidden"
---
apiVersion: "admissionregistration.k8s.io/v1"
kind: "ValidatingAdmissionPolicyBinding"
metadata:
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}"
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
spec:
  policyName: "{{ $.Release.Name }}.{{ $.Release.Namespace }}"
  validationActions: ["Deny"]
  {{- if $.Values.watchNamespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
        - key: "kubernetes.io/metadata.name"
          operator: "In"
          values: {{ toJson $.Values.watchNamespaces }}
  {{- end }}
{{- end }}
