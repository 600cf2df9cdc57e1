{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{- if (not $.Values.serviceAccount) }}
---
apiVersion: "v1"
kind: "ServiceAccount"
metadata:
  name: {{ toJson $.Release.Name }}
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
  {{- if $.Values.serviceAccountAnnotations }}
  annotations: {{ toJson $.Values.serviceAccountAnnotations }}
  {{- end }}
{{- end }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "Role"
metadata:
  name: {{ toJson $.Release.Name }}
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  - apiGroups: ["coordination.k8s.io"]
    resources: ["leases"]
    verbs: ["get", "create", "update"]
  - apiGroups: [""]
    resources: ["secrets"]
    verbs: ["get", "list", "watch", "create"]
  - apiGroups: [""]
    resources: ["pods"]
    verbs: ["get"]
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "RoleBinding"
metadata:
  name: {{ toJson $.Release.Name }}
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
roleRef:
  apiGroup: "rbac.authorization.k8s.io"
  kind: "Role"
  name: {{ toJson $.Release.Name }}
subjects:
  - kind: "ServiceAccount"
    name: {{ toJson (or $.Values.serviceAccount $.Release.Name) }}
    namespace: {{ toJson $.Release.Namespace }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "ClusterRole"
metadata:
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}"
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  - apiGroups: ["apiextensions.k8s.io"]
    resources: ["customresourcedefinitions"]
    verbs: ["get"]
    resourceNames:
      {{- if (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
      - "gitsources.sealane.dev"
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
      - "programs.pulumi.com"
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
      - "clusters.sealane.dev"
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
      - "stacks.pulumi.com"
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
      - "cloudformationstacks.cloudformation.contrib.fluxcd.io"
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
      - "manifestsets.sealane.dev"
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
      - "chartreleases.sealane.dev"
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
      - "ingresscontrollers.sealane.dev"
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
      - "rolloutsequences.sealane.dev"
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
      - "fleetreleases.sealane.dev"
      {{- end }}
      {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
      - "rollouts.sealane.dev"
      {{- end }}
  {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: [""]
    resources: ["namespaces"]
    verbs: ["get"]
    resourceNames: ["kube-system"]
  - apiGroups: [""]
    resources: ["nodes"]
    verbs: ["list"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - nonResourceURLs: ["/metrics", "/readyz"]
    verbs: ["get"]
  {{- end }}
  {{- if (not $.Values.watchNamespaces) }}
  {{- if (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["gitsources"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["programs"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["clusters"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rolloutsequences"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["fleetreleases"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["gitsources/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["programs/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["clusters/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rolloutsequences/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["fleetreleases/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["operate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["operate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["operate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["operate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["operate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["operate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["create", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["create", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["create", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["create", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["create", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["create", "delete"]
  {{- end }}
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: [""]
    resources: ["serviceaccounts"]
    verbs: ["impersonate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["batch"]
    resources: ["jobs"]
    verbs: ["get", "list", "watch", "create", "delete"]
  - apiGroups: [""]
    resources: ["pods"]
    verbs: ["get", "list", "watch"]
  - apiGroups: [""]
    resources: ["pods/log"]
    verbs: ["get"]
  - apiGroups: [""]
    resources: ["events"]
    verbs: ["list"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["source.toolkit.fluxcd.io"]
    resources: ["gitrepositories", "ocirepositories", "buckets", "helmcharts", "externalartifacts"]
    verbs: ["get", "list", "watch"]
  - apiGroups: [""]
    resources: ["secrets"]
    verbs: ["create", "update", "delete"]
  {{- end }}
  - apiGroups: [""]
    resources: ["secrets"]
    verbs: ["get", "list", "watch"]
  - apiGroups: [""]
    resources: ["configmaps"]
    verbs: ["get", "list", "watch", "create", "update", "patch", "delete"]
  - apiGroups: [""]
    resources: ["events"]
    verbs: ["create", "patch"]
  {{- end }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "ClusterRoleBinding"
metadata:
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}"
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
roleRef:
  apiGroup: "rbac.authorization.k8s.io"
  kind: "ClusterRole"
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}"
subjects:
  - kind: "ServiceAccount"
    name: {{ toJson (or $.Values.serviceAccount $.Release.Name) }}
    namespace: {{ toJson $.Release.Namespace }}
{{- range $key, $item := $.Values.watchNamespaces }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "Role"
metadata:
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}"
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  {{- if (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["gitsources"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["programs"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["clusters"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rolloutsequences"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["fleetreleases"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["get", "list", "watch", "patch"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "GitSource" $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["gitsources/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Program" $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["programs/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Cluster" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["clusters/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rolloutsequences/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["fleetreleases/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts/status"]
    verbs: ["update"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["operate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["operate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["operate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["operate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["operate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["operate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["pulumi.com"]
    resources: ["stacks"]
    verbs: ["create", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }}
  - apiGroups: ["cloudformation.contrib.fluxcd.io"]
    resources: ["cloudformationstacks"]
    verbs: ["create", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["manifestsets"]
    verbs: ["create", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ChartRelease" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["chartreleases"]
    verbs: ["create", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["ingresscontrollers"]
    verbs: ["create", "delete"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "RolloutSequence" $.Values.kinds) (has "FleetRelease" $.Values.kinds) (has "Rollout" $.Values.kinds)) }}
  - apiGroups: ["sealane.dev"]
    resources: ["rollouts"]
    verbs: ["create", "delete"]
  {{- end }}
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: [""]
    resources: ["serviceaccounts"]
    verbs: ["impersonate"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["batch"]
    resources: ["jobs"]
    verbs: ["get", "list", "watch", "create", "delete"]
  - apiGroups: [""]
    resources: ["pods"]
    verbs: ["get", "list", "watch"]
  - apiGroups: [""]
    resources: ["pods/log"]
    verbs: ["get"]
  - apiGroups: [""]
    resources: ["events"]
    verbs: ["list"]
  {{- end }}
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds) (has "CloudFormationStack" $.Values.kinds) (has "ManifestSet" $.Values.kinds) (has "ChartRelease" $.Values.kinds) (has "IngressController" $.Values.kinds)) }}
  - apiGroups: ["source.toolkit.fluxcd.io"]
    resources: ["gitrepositories", "ocirepositories", "buckets", "helmcharts", "externalartifacts"]
    verbs: ["get", "list", "watch"]
  - apiGroups: [""]
    resources: ["secrets"]
    verbs: ["create", "update", "delete"]
  {{- end }}
  - apiGroups: [""]
    resources: ["secrets"]
    verbs: ["get", "list", "watch"]
  - apiGroups: [""]
    resources: ["configmaps"]
    verbs: ["get", "list", "watch", "create", "update", "patch", "delete"]
  - apiGroups: [""]
    resources: ["events"]
    verbs: ["create", "patch"]
  {{- if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }}
  - apiGroups: ["coordination.k8s.io"]
    resources: ["leases"]
    verbs: ["create"]
  - apiGroups: ["coordination.k8s.io"]
    resources: ["leases"]
    verbs: ["get", "update"]
    resourceNames: ["pulumi-kubernetes-operator-lock"]
  {{- end }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "RoleBinding"
metadata:
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}"
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
roleRef:
  apiGroup: "rbac.authorization.k8s.io"
  kind: "Role"
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}"
subjects:
  - kind: "ServiceAccount"
    name: {{ toJson (or $.Values.serviceAccount $.Release.Name) }}
    namespace: {{ toJson $.Release.Namespace }}
{{- end }}
{{- range $key, $item := $.Values.takeOver.pulumiV1 }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "Role"
metadata:
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}.pulumiv1"
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  - apiGroups: ["coordination.k8s.io"]
    resources: ["leases"]
    verbs: ["create"]
  - apiGroups: ["coordination.k8s.io"]
    resources: ["leases"]
    verbs: ["get", "update"]
    resourceNames: ["pulumi-kubernetes-operator-lock"]
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "RoleBinding"
metadata:
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}.pulumiv1"
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
roleRef:
  apiGroup: "rbac.authorization.k8s.io"
  kind: "Role"
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}.pulumiv1"
subjects:
  - kind: "ServiceAccount"
    name: {{ toJson (or $.Values.serviceAccount $.Release.Name) }}
    namespace: {{ toJson $.Release.Namespace }}
{{- end }}
{{- range $key, $item := $.Values.takeOver.pulumiV2 }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "Role"
metadata:
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}.pulumiv2"
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  - apiGroups: ["coordination.k8s.io"]
    resources: ["leases"]
    verbs: ["create"]
  - apiGroups: ["coordination.k8s.io"]
    resources: ["leases"]
    verbs: ["get", "update"]
    resourceNames: ["operator.pulumi.com"]
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "RoleBinding"
metadata:
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}.pulumiv2"
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
roleRef:
  apiGroup: "rbac.authorization.k8s.io"
  kind: "Role"
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}.pulumiv2"
subjects:
  - kind: "ServiceAccount"
    name: {{ toJson (or $.Values.serviceAccount $.Release.Name) }}
    namespace: {{ toJson $.Release.Namespace }}
{{- end }}
{{- range $key, $item := $.Values.takeOver.cloudformation }}
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "Role"
metadata:
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}.cloudformation"
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
rules:
  - apiGroups: ["coordination.k8s.io"]
    resources: ["leases"]
    verbs: ["create"]
  - apiGroups: ["coordination.k8s.io"]
    resources: ["leases"]
    verbs: ["get", "update"]
    resourceNames: ["cfn-flux-controller-leader-election"]
---
apiVersion: "rbac.authorization.k8s.io/v1"
kind: "RoleBinding"
metadata:
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}.cloudformation"
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
roleRef:
  apiGroup: "rbac.authorization.k8s.io"
  kind: "Role"
  name: "{{ $.Release.Name }}.{{ $.Release.Namespace }}.cloudformation"
subjects:
  - kind: "ServiceAccount"
    name: {{ toJson (or $.Values.serviceAccount $.Release.Name) }}
    namespace: {{ toJson $.Release.Namespace }}
{{- end }}
