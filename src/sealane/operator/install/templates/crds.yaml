{{- /* The CRDs are templates, because Helm never upgrades what is in crds/ and cannot filter it. */}}
{{- if .Values.crds }}
{{- range (include "sealane.kinds" . | fromJson).enabled }}
---
{{ $.Files.Get (printf "definitions/%s.%s.yaml" .plural .group) }}
{{- end }}
{{- end }}
