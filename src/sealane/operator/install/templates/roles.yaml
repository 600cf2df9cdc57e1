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
{{- include "sealane.rules.kinds" (dict "kinds" $kinds.gated "verbs" "patch, approve") }}
---
{{- /* RBAC cannot tell a run's log from any other ConfigMap, so logs have a role of their own. */}}
{{ include "sealane.role" (dict "root" $ "name" (print $name "-log-reader") "namespace" .) }}
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
{{- end }}
