{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{- if and $.Values.crds (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
---
{{ $.Files.Get "definitions/gitsources.sealane.dev.yaml" }}
{{- end }}
{{- if and $.Values.crds (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
---
{{ $.Files.Get "definitions/programs.pulumi.com.yaml" }}
{{- end }}
{{- if and $.Values.crds (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
---
{{ $.Files.Get "definitions/clusters.sealane.dev.yaml" }}
{{- end }}
{{- if and $.Values.crds (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
---
{{ $.Files.Get "definitions/stacks.pulumi.com.yaml" }}
{{- end }}
{{- if and $.Values.crds (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
---
{{ $.Files.Get "definitions/cloudformationstacks.cloudformation.contrib.fluxcd.io.yaml" }}
{{- end }}
{{- if and $.Values.crds (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
---
{{ $.Files.Get "definitions/manifestsets.sealane.dev.yaml" }}
{{- end }}
{{- if and $.Values.crds (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
---
{{ $.Files.Get "definitions/chartreleases.sealane.dev.yaml" }}
{{- end }}
{{- if and $.Values.crds (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
---
{{ $.Files.Get "definitions/ingresscontrollers.sealane.dev.yaml" }}
{{- end }}
{{- if and $.Values.crds (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
---
{{ $.Files.Get "definitions/rolloutsequences.sealane.dev.yaml" }}
{{- end }}
{{- if and $.Values.crds (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
---
{{ $.Files.Get "definitions/fleetreleases.sealane.dev.yaml" }}
{{- end }}
{{- if and $.Values.crds (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
---
{{ $.Files.Get "definitions/rollouts.sealane.dev.yaml" }}
{{- end }}
