{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{- if (not $.Values.shards) }}
---
apiVersion: "apps/v1"
kind: "Deployment"
metadata:
  name: {{ toJson $.Release.Name }}
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
spec:
  replicas: {{ toJson $.Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: "sealane"
      app.kubernetes.io/instance: {{ toJson $.Release.Name }}
      sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
      app.kubernetes.io/component: "operator"
      sealane.dev/deployment: {{ toJson $.Release.Name }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: "sealane"
        app.kubernetes.io/instance: {{ toJson $.Release.Name }}
        sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
        app.kubernetes.io/component: "operator"
        sealane.dev/deployment: {{ toJson $.Release.Name }}
      {{- if $.Values.podAnnotations }}
      annotations: {{ toJson $.Values.podAnnotations }}
      {{- end }}
    spec:
      serviceAccountName: {{ toJson (or $.Values.serviceAccount $.Release.Name) }}
      terminationGracePeriodSeconds: 330
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: "RuntimeDefault"
      containers:
        - name: "operator"
          image: {{ toJson $.Values.image }}
          args:
            - "operator"
            - "--leader-elect"
            - "--metrics-addr=:8080"
            - "--health-addr=:8081"
            - "--runner={{ $.Values.runner }}"
            {{- if $.Values.isolateTenants }}
            - "--isolate-tenants"
            {{- end }}
            {{- if $.Values.watchNamespaces }}
            - "--watch-namespace={{ (join "," $.Values.watchNamespaces) }}"
            {{- end }}
            {{- if $.Values.kinds }}
            - "--kinds={{ (join "," $.Values.kinds) }}"
            {{- end }}
            {{- if (or $.Values.takeOver.pulumiV1 $.Values.takeOver.pulumiV2 $.Values.takeOver.cloudformation) }}
            - "--leader-election-leases=sealane-leader{{ if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }},cfn-flux-controller-leader-election{{ end }}{{ if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }},operator.pulumi.com{{ if (not $.Values.watchNamespaces) }},pulumi-kubernetes-operator-lock{{ end }}{{ range $key, $item := $.Values.watchNamespaces }},{{ $item }}/pulumi-kubernetes-operator-lock{{ end }}{{ end }}{{ range $key, $item := $.Values.takeOver.pulumiV1 }},{{ $item }}/pulumi-kubernetes-operator-lock{{ end }}{{ range $key, $item := $.Values.takeOver.pulumiV2 }},{{ $item }}/operator.pulumi.com{{ end }}{{ range $key, $item := $.Values.takeOver.cloudformation }},{{ $item }}/cfn-flux-controller-leader-election{{ end }}"
            {{- end }}
            {{- if $.Values.webhookSecret }}
            - "--webhook-addr=:9292"
            - "--webhook-secret={{ $.Values.webhookSecret }}"
            {{- end }}
            {{- if $.Values.notifySecret }}
            - "--notify-secret={{ $.Values.notifySecret }}"
            {{- end }}
            {{- range $key, $item := $.Values.args }}
            - {{ toJson $item }}
            {{- end }}
          env:
            - name: "HOME"
              value: "/home/sealane"
            - name: "POD_NAME"
              valueFrom:
                fieldRef:
                  fieldPath: "metadata.name"
            - name: "SEALANE_JOB_IMAGE"
              value: {{ toJson $.Values.image }}
            {{- range $key, $item := $.Values.env }}
            - {{ toJson $item }}
            {{- end }}
          {{- if $.Values.envFrom }}
          envFrom: {{ toJson $.Values.envFrom }}
          {{- end }}
          ports:
            - name: "metrics"
              containerPort: 8080
            - name: "health"
              containerPort: 8081
            {{- if $.Values.webhookSecret }}
            - name: "webhook"
              containerPort: 9292
            {{- end }}
          startupProbe:
            httpGet:
              path: "/healthz"
              port: "health"
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: "/healthz"
              port: "health"
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: "/readyz"
              port: "health"
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          resources: {{ toJson $.Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: ["ALL"]
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: "home"
              mountPath: "/home/sealane"
            - name: "tmp"
              mountPath: "/tmp"
            {{- range $key, $item := $.Values.volumeMounts }}
            - {{ toJson $item }}
            {{- end }}
      volumes:
        - name: "home"
          emptyDir: {}
        - name: "tmp"
          emptyDir: {}
        {{- range $key, $item := $.Values.volumes }}
        - {{ toJson $item }}
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          whenUnsatisfiable: "ScheduleAnyway"
          topologyKey: "kubernetes.io/hostname"
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: "sealane"
              app.kubernetes.io/instance: {{ toJson $.Release.Name }}
              sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
              app.kubernetes.io/component: "operator"
              sealane.dev/deployment: {{ toJson $.Release.Name }}
      {{- if $.Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      {{- end }}
      {{- if $.Values.nodeSelector }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      {{- end }}
      {{- if $.Values.tolerations }}
      tolerations: {{ toJson $.Values.tolerations }}
      {{- end }}
---
apiVersion: "policy/v1"
kind: "PodDisruptionBudget"
metadata:
  name: {{ toJson $.Release.Name }}
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: "sealane"
      app.kubernetes.io/instance: {{ toJson $.Release.Name }}
      sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
      app.kubernetes.io/component: "operator"
      sealane.dev/deployment: {{ toJson $.Release.Name }}
  unhealthyPodEvictionPolicy: "AlwaysAllow"
{{- end }}
{{- range $key, $item := $.Values.shards }}
---
apiVersion: "apps/v1"
kind: "Deployment"
metadata:
  name: "{{ $.Release.Name }}-{{ $key }}"
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
spec:
  replicas: {{ toJson $.Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: "sealane"
      app.kubernetes.io/instance: {{ toJson $.Release.Name }}
      sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
      app.kubernetes.io/component: "operator"
      sealane.dev/deployment: "{{ $.Release.Name }}-{{ $key }}"
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: "sealane"
        app.kubernetes.io/instance: {{ toJson $.Release.Name }}
        sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
        app.kubernetes.io/component: "operator"
        sealane.dev/deployment: "{{ $.Release.Name }}-{{ $key }}"
      {{- if $.Values.podAnnotations }}
      annotations: {{ toJson $.Values.podAnnotations }}
      {{- end }}
    spec:
      serviceAccountName: {{ toJson (or $.Values.serviceAccount $.Release.Name) }}
      terminationGracePeriodSeconds: 330
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: "RuntimeDefault"
      containers:
        - name: "operator"
          image: {{ toJson $.Values.image }}
          args:
            - "operator"
            - "--leader-elect"
            - "--metrics-addr=:8080"
            - "--health-addr=:8081"
            - "--runner={{ $.Values.runner }}"
            {{- if $.Values.isolateTenants }}
            - "--isolate-tenants"
            {{- end }}
            {{- if $.Values.watchNamespaces }}
            - "--watch-namespace={{ (join "," $.Values.watchNamespaces) }}"
            {{- end }}
            {{- if $.Values.kinds }}
            - "--kinds={{ (join "," $.Values.kinds) }}"
            {{- end }}
            {{- if (or $.Values.takeOver.pulumiV1 $.Values.takeOver.pulumiV2 $.Values.takeOver.cloudformation) }}
            - "--leader-election-leases=sealane-leader{{ if (or (not $.Values.kinds) (has "CloudFormationStack" $.Values.kinds)) }},cfn-flux-controller-leader-election{{ end }}{{ if (or (not $.Values.kinds) (has "Stack" $.Values.kinds)) }},operator.pulumi.com{{ if (not $.Values.watchNamespaces) }},pulumi-kubernetes-operator-lock{{ end }}{{ range $key, $item := $.Values.watchNamespaces }},{{ $item }}/pulumi-kubernetes-operator-lock{{ end }}{{ end }}{{ range $key, $item := $.Values.takeOver.pulumiV1 }},{{ $item }}/pulumi-kubernetes-operator-lock{{ end }}{{ range $key, $item := $.Values.takeOver.pulumiV2 }},{{ $item }}/operator.pulumi.com{{ end }}{{ range $key, $item := $.Values.takeOver.cloudformation }},{{ $item }}/cfn-flux-controller-leader-election{{ end }}"
            {{- end }}
            {{- if $.Values.webhookSecret }}
            - "--webhook-addr=:9292"
            - "--webhook-secret={{ $.Values.webhookSecret }}"
            {{- end }}
            {{- if $.Values.notifySecret }}
            - "--notify-secret={{ $.Values.notifySecret }}"
            {{- end }}
            - "--watch-label-selector={{ $item }}"
            {{- range $key, $item := $.Values.args }}
            - {{ toJson $item }}
            {{- end }}
          env:
            - name: "HOME"
              value: "/home/sealane"
            - name: "POD_NAME"
              valueFrom:
                fieldRef:
                  fieldPath: "metadata.name"
            - name: "SEALANE_JOB_IMAGE"
              value: {{ toJson $.Values.image }}
            {{- range $key, $item := $.Values.env }}
            - {{ toJson $item }}
            {{- end }}
          {{- if $.Values.envFrom }}
          envFrom: {{ toJson $.Values.envFrom }}
          {{- end }}
          ports:
            - name: "metrics"
              containerPort: 8080
            - name: "health"
              containerPort: 8081
            {{- if $.Values.webhookSecret }}
            - name: "webhook"
              containerPort: 9292
            {{- end }}
          startupProbe:
            httpGet:
              path: "/healthz"
              port: "health"
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: "/healthz"
              port: "health"
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: "/readyz"
              port: "health"
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          resources: {{ toJson $.Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: ["ALL"]
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: "home"
              mountPath: "/home/sealane"
            - name: "tmp"
              mountPath: "/tmp"
            {{- range $key, $item := $.Values.volumeMounts }}
            - {{ toJson $item }}
            {{- end }}
      volumes:
        - name: "home"
          emptyDir: {}
        - name: "tmp"
          emptyDir: {}
        {{- range $key, $item := $.Values.volumes }}
        - {{ toJson $item }}
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          whenUnsatisfiable: "ScheduleAnyway"
          topologyKey: "kubernetes.io/hostname"
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: "sealane"
              app.kubernetes.io/instance: {{ toJson $.Release.Name }}
              sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
              app.kubernetes.io/component: "operator"
              sealane.dev/deployment: "{{ $.Release.Name }}-{{ $key }}"
      {{- if $.Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      {{- end }}
      {{- if $.Values.nodeSelector }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      {{- end }}
      {{- if $.Values.tolerations }}
      tolerations: {{ toJson $.Values.tolerations }}
      {{- end }}
---
apiVersion: "policy/v1"
kind: "PodDisruptionBudget"
metadata:
  name: "{{ $.Release.Name }}-{{ $key }}"
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: "sealane"
      app.kubernetes.io/instance: {{ toJson $.Release.Name }}
      sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
      app.kubernetes.io/component: "operator"
      sealane.dev/deployment: "{{ $.Release.Name }}-{{ $key }}"
  unhealthyPodEvictionPolicy: "AlwaysAllow"
{{- end }}
---
apiVersion: "v1"
kind: "Service"
metadata:
  name: "{{ $.Release.Name }}-metrics"
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
spec:
  selector:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
    app.kubernetes.io/component: "operator"
  ports:
    - name: "metrics"
      port: 8080
      targetPort: "metrics"
{{- if $.Values.webhookSecret }}
---
apiVersion: "v1"
kind: "Service"
metadata:
  name: "{{ $.Release.Name }}-webhook"
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
spec:
  selector:
    app.kubernetes.io/name: "sealane"
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    sealane.dev/installed-in: {{ toJson $.Release.Namespace }}
    app.kubernetes.io/component: "operator"
  ports:
    - name: "webhook"
      port: 80
      targetPort: "webhook"
{{- end }}
