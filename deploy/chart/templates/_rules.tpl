{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{/* One rule for each kind. Takes a dict of kinds, verbs and, optionally, suffix. */}}
{{- define "sealane.rules.kinds" }}
{{- range .kinds }}
- apiGroups: [{{ .group | quote }}]
  resources: [{{ print .plural ($.suffix | default "") | quote }}]
  verbs: [{{ $.verbs }}]
{{- end }}
{{- end }}

{{/* Takes the Lease's name. RBAC cannot limit `create` to a name. */}}
{{- define "sealane.rules.lease" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, update]
  resourceNames: [{{ . | quote }}]
{{- end }}

{{- define "sealane.rules.fluxSources" }}
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [gitrepositories, ocirepositories, buckets, helmcharts, externalartifacts]
  verbs: [get, list, watch]
{{- end }}

{{/* The operator's rights in the namespaces that it watches. Takes the result of sealane.kinds. */}}
{{- define "sealane.rules.watched" }}
{{- include "sealane.rules.kinds" (dict "kinds" .enabled "verbs" "get, list, watch, patch") }}
{{- include "sealane.rules.kinds" (dict "kinds" .enabled "verbs" "update" "suffix" "/status") }}
{{- /* The verb `operate` exempts the operator from the admission policy. */}}
{{- include "sealane.rules.kinds" (dict "kinds" .approvable "verbs" "operate") }}
{{- include "sealane.rules.kinds" (dict "kinds" .logs "verbs" "get, list, create, patch, delete, operate") }}
{{- if .byName.Rollout }}
{{- include "sealane.rules.kinds" (dict "kinds" .gated "verbs" "create, delete") }}
{{- end }}
{{- $impersonates := false }}
{{- range .deployable }}
{{- $impersonates = or $impersonates .needsCluster }}
{{- end }}
{{- if $impersonates }}
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [impersonate]
{{- end }}
{{- range .deployable }}
{{- with .rules }}
{{ toYaml . }}
{{- end }}
{{- end }}
{{- if .deployable }}
{{- include "sealane.rules.fluxSources" . }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [create, update, delete]
{{- end }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- end }}

{{/* What every user's role may read. Takes the result of sealane.kinds. */}}
{{- define "sealane.rules.view" }}
{{- include "sealane.rules.kinds" (dict "kinds" .enabled "verbs" "get, list, watch") }}
{{- include "sealane.rules.fluxSources" . }}
- apiGroups: [""]
  resources: [events]
  verbs: [get, list, watch]
{{- end }}

{{/* Starts a Role, or with no namespace a ClusterRole. Takes the dict of sealane.metadata. */}}
{{- define "sealane.role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}Role
{{ include "sealane.metadata" . }}
{{- end }}

{{/* Binds such a role to the operator's service account. */}}
{{- define "sealane.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}RoleBinding
{{ include "sealane.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ if not .namespace }}Cluster{{ end }}Role
  name: {{ .name | quote }}
subjects:
- kind: ServiceAccount
  name: {{ include "sealane.serviceAccount" .root | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
