{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{- /* Roles for users: ClusterRoles, or Roles in each watched namespace. The chart binds none. */}}
{{- $kinds := include "sealane.kinds" . | fromJson }}
{{- $name := include "sealane.name" . }}
{{- range .Values.watchNamespaces | default (list "") }}
---
{{ include "sealane.role" (dict "root" $ "name" (print $name "-viewer") "namespace" .) }}
rules:
{{- include "sealane.rules.view" $kinds }}
---
{{ include "sealane.role" (dict "root" $ "name" (print $name "-editor") "namespace" .) }}
rules:
{{- include "sealane.rules.view" $kinds }}
{{- include "sealane.rules.kinds" (dict "kinds" $kinds.enabled "verbs" "create, update, patch, delete") }}
---
{{- /* The admission policy limits what this role may patch. */}}
{{ include "sealane.role" (dict "root" $ "name" (print $name "-approver") "namespace" .) }}
rules:
{{- include "sealane.rules.view" $kinds }}
{{- include "sealane.rules.kinds" (dict "kinds" $kinds.approvable "verbs" "patch, approve") }}
{{- if $kinds.logs }}
---
{{- /* A program can print a secret that Sealane cannot mask, so no other role reads logs. */}}
{{ include "sealane.role" (dict "root" $ "name" (print $name "-log-reader") "namespace" .) }}
rules:
{{- include "sealane.rules.kinds" (dict "kinds" $kinds.logs "verbs" "get, list, watch") }}
{{- end }}
{{- end }}
