{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{- if (not $.Values.watchNamespaces) }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "ClusterRole"
metadata:
  name: "{{ $.Release.Name }}-viewer"
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  {{- if (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["gitsources"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["programs"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["clusters"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rolloutsequences"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["fleetreleases"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  - apiGroups: ["source.toolkit.fluxcd.io"]
    resources: ["gitrepositories", "ocirepositories", "buckets", "helmcharts", "externalartifacts"]
    verbs: ["get", "list", "watch"]
  - apiGroups: [""]
    resources: ["events"]
    verbs: ["get", "list", "watch"]
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "ClusterRole"
metadata:
  name: "{{ $.Release.Name }}-editor"
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  {{- if (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["gitsources"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["programs"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["clusters"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rolloutsequences"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["fleetreleases"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  - apiGroups: ["source.toolkit.fluxcd.io"]
    resources: ["gitrepositories", "ocirepositories", "buckets", "helmcharts", "externalartifacts"]
    verbs: ["get", "list", "watch"]
  - apiGroups: [""]
    resources: ["events"]
    verbs: ["get", "list", "watch"]
  {{- if (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["gitsources"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["programs"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["clusters"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rolloutsequences"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["fleetreleases"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "ClusterRole"
metadata:
  name: "{{ $.Release.Name }}-approver"
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  {{- if (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["gitsources"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["programs"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["clusters"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rolloutsequences"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["fleetreleases"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  - apiGroups: ["source.toolkit.fluxcd.io"]
    resources: ["gitrepositories", "ocirepositories", "buckets", "helmcharts", "externalartifacts"]
    verbs: ["get", "list", "watch"]
  - apiGroups: [""]
    resources: ["events"]
    verbs: ["get", "list", "watch"]
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["patch", "approve"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["patch", "approve"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["patch", "approve"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["patch", "approve"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["patch", "approve"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["patch", "approve"]
  {{- end }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "ClusterRole"
metadata:
  name: "{{ $.Release.Name }}-log-reader"
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  - apiGroups: [""]
    resources: ["configmaps"]
    verbs: ["get"]
{{- end }}
{{- range $key, $item := $.Values.watchNamespaces }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "Role"
metadata:
  name: "{{ $.Release.Name }}-viewer"
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  {{- if (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["gitsources"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["programs"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["clusters"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rolloutsequences"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["fleetreleases"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  - apiGroups: ["source.toolkit.fluxcd.io"]
    resources: ["gitrepositories", "ocirepositories", "buckets", "helmcharts", "externalartifacts"]
    verbs: ["get", "list", "watch"]
  - apiGroups: [""]
    resources: ["events"]
    verbs: ["get", "list", "watch"]
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "Role"
metadata:
  name: "{{ $.Release.Name }}-editor"
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  {{- if (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["gitsources"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["programs"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["clusters"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rolloutsequences"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["fleetreleases"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  - apiGroups: ["source.toolkit.fluxcd.io"]
    resources: ["gitrepositories", "ocirepositories", "buckets", "helmcharts", "externalartifacts"]
    verbs: ["get", "list", "watch"]
  - apiGroups: [""]
    resources: ["events"]
    verbs: ["get", "list", "watch"]
  {{- if (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["gitsources"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["programs"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["clusters"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rolloutsequences"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["fleetreleases"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["create", "update", "patch", "delete"]
  {{- end }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "Role"
metadata:
  name: "{{ $.Release.Name }}-approver"
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  {{- if (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["gitsources"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["programs"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["clusters"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rolloutsequences"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["fleetreleases"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["get", "list", "watch"]
  {{- end }}
  - apiGroups: ["source.toolkit.fluxcd.io"]
    resources: ["gitrepositories", "ocirepositories", "buckets", "helmcharts", "externalartifacts"]
    verbs: ["get", "list", "watch"]
  - apiGroups: [""]
    resources: ["events"]
    verbs: ["get", "list", "watch"]
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["patch", "approve"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["patch", "approve"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["patch", "approve"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["patch", "approve"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["patch", "approve"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["patch", "approve"]
  {{- end }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "Role"
metadata:
  name: "{{ $.Release.Name }}-log-reader"
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  - apiGroups: [""]
    resources: ["configmaps"]
    verbs: ["get"]
{{- end }}
