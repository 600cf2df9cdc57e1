{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{- /* The operator's service account and its rights. */}}
{{- $kinds := include "sealane.kinds" . | fromJson }}
{{- $fullName := include "sealane.fullName" . }}
{{- $own := dict "root" . "name" (include "sealane.name" .) "namespace" .Release.Namespace }}
{{- $cluster := dict "root" . "name" $fullName }}
{{- if not .Values.serviceAccount }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "sealane.metadata" $own }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}
---
{{ include "sealane.role" $own }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create]
- apiGroups: [""]
  resources: [pods]
  verbs: [get]
---
{{ include "sealane.binding" $own }}
---
{{ include "sealane.role" $cluster }}
rules:
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get]
  resourceNames:
  {{- range concat $kinds.enabled $kinds.logs }}
  - {{ .plural }}.{{ .group }}
  {{- end }}
{{- if $kinds.byName.Cluster }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
  resourceNames: [kube-system]
- apiGroups: [""]
  resources: [nodes]
  verbs: [list]
{{- end }}
{{- if $kinds.byName.Rollout }}
- nonResourceURLs: [/metrics, /readyz]
  verbs: [get]
{{- end }}
{{- if not .Values.watchNamespaces }}
{{- include "sealane.rules.watched" $kinds }}
{{- end }}
---
{{ include "sealane.binding" $cluster }}

{{- range .Values.watchNamespaces }}
{{- $watched := dict "root" $ "name" $fullName "namespace" . }}
---
{{ include "sealane.role" $watched }}
rules:
{{- include "sealane.rules.watched" $kinds }}
{{- range $kinds.deployable }}
{{- range .upstreams }}
{{- if .perNamespace }}
{{- include "sealane.rules.lease" .lease }}
{{- end }}
{{- end }}
{{- end }}
---
{{ include "sealane.binding" $watched }}
{{- end }}

{{- range include "sealane.takenOverLeases" . | fromJsonArray }}
{{- $upstream := dict "root" $ "name" (print $fullName "." (lower .key)) "namespace" .namespace }}
---
{{ include "sealane.role" $upstream }}
rules:
{{- include "sealane.rules.lease" .name }}
---
{{ include "sealane.binding" $upstream }}
{{- end }}
