{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{/*
The installation's name. `sealane install` passes it in name.txt, because its --name may be longer
than the 53 characters that Helm allows in a release's name.
*/}}
{{- define "sealane.name" -}}
{{ .Files.Get "name.txt" | default .Release.Name }}
{{- end }}

{{/* Names objects outside our namespace, so that two installations of one name do not collide. */}}
{{- define "sealane.fullName" -}}
{{ include "sealane.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "sealane.serviceAccount" -}}
{{ .Values.serviceAccount | default (include "sealane.name" .) }}
{{- end }}

{{/* `sealane install --uninstall` deletes every object that has these labels. */}}
{{- define "sealane.labels" -}}
app.kubernetes.io/name: sealane
app.kubernetes.io/instance: {{ include "sealane.name" . | quote }}
sealane.dev/installed-in: {{ .Release.Namespace | quote }}
{{- end }}

{{/* Takes a dict of root, name and, for a namespaced object, namespace. */}}
{{- define "sealane.metadata" -}}
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "sealane.labels" .root | nindent 4 }}
{{- end }}

{{/*
The entries of kinds.yaml that the `kinds` value enables, as JSON. `enabled` holds them all,
`gated` those that can wait for an approval, and `deployable` the deployables. `logs` holds RunLog
if there is a deployable. It is not in `enabled`, so that only a rule that names it covers it.
*/}}
{{- define "sealane.kinds" -}}
{{- $found := dict "enabled" list "gated" list "deployable" list "logs" list "byName" dict }}
{{- range $kind := (.Files.Get "kinds.yaml" | fromYaml).kinds }}
  {{- $enabled := not $.Values.kinds }}
  {{- range $.Values.kinds }}
    {{- $enabled = or $enabled (has . $kind.enabledBy) }}
  {{- end }}
  {{- if $enabled }}
    {{- $_ := set $found.byName $kind.name true }}
    {{- $_ := set $found "enabled" (append $found.enabled $kind) }}
    {{- range $group := list "gated" "deployable" }}
      {{- if get $kind $group }}
        {{- $_ := set $found $group (append (get $found $group) $kind) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $_ := set $found "approvable" $found.gated }}
{{- if $found.byName.RolloutSequence }}
  {{- $_ := set $found "approvable" (append $found.gated (dict "group" "sealane.dev" "versions" (list "v1") "plural" "rolloutsequences")) }}
{{- end }}
{{- if $found.deployable }}
  {{- $_ := set $found "logs" (list (dict "group" "sealane.dev" "versions" (list "v1") "plural" "runlogs")) }}
{{- end }}
{{- toJson $found }}
{{- end }}

{{/* The Leases that the `takeOver` value asks for, as a JSON list of key, namespace and name. */}}
{{- define "sealane.takenOverLeases" -}}
{{- $leases := list }}
{{- range (.Files.Get "kinds.yaml" | fromYaml).kinds }}
  {{- range $upstream := .upstreams }}
    {{- range index $.Values.takeOver $upstream.key }}
      {{- $leases = append $leases (dict "key" $upstream.key "namespace" . "name" $upstream.lease) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $leases }}
{{- end }}
