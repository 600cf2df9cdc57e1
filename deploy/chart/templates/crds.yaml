{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{- /* The CRDs are templates, because Helm never upgrades what is in crds/ and cannot filter it. */}}
{{- if .Values.crds }}
{{- $kinds := include "sealane.kinds" . | fromJson }}
{{- range concat $kinds.enabled $kinds.logs }}
---
{{ $.Files.Get (printf "definitions/%s.%s.yaml" .plural .group) }}
{{- end }}
{{- end }}
