{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{- /* The operator's Deployments, one for each shard, and the Services in front of them. */}}
{{- $name := include "sealane.name" . }}
{{- $takenOver := include "sealane.takenOverLeases" . | fromJsonArray }}
{{- if and .Values.shards $takenOver }}
{{- fail "takeOver cannot be combined with shards, since only one shard could hold the Lease; take over first, then shard" }}
{{- end }}

{{- /* The usual Leases stay, so that pods from before and after a take-over exclude each other. */}}
{{- $leases := list "sealane-leader" }}
{{- range reverse (include "sealane.kinds" . | fromJson).deployable }}
  {{- range $upstream := reverse .upstreams }}
    {{- if and .perNamespace $.Values.watchNamespaces }}
      {{- range $.Values.watchNamespaces }}
        {{- $leases = append $leases (print . "/" $upstream.lease) }}
      {{- end }}
    {{- else }}
      {{- $leases = append $leases .lease }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range $takenOver }}
  {{- $leases = append $leases (print .namespace "/" .name) }}
{{- end }}

{{- /* A Job's pod may carry the common labels, and the Services must not send it requests. */}}
{{- $operators := print (include "sealane.labels" .) "\napp.kubernetes.io/component: operator" }}

{{- range $shard, $selector := .Values.shards | default (dict "" "") }}
{{- $object := dict "root" $ "name" (list $name $shard | compact | join "-") "namespace" $.Release.Namespace }}
{{- $labels := print $operators "\nsealane.dev/deployment: " (quote $object.name) }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "sealane.metadata" $object }}
spec:
  replicas: {{ toJson $.Values.replicas }}
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        {{- $labels | nindent 8 }}
      {{- with $.Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "sealane.serviceAccount" $ | quote }}
      {{- /* Longer than the default of --graceful-shutdown-timeout. */}}
      terminationGracePeriodSeconds: 330
      {{- /* The Services' variables would start with SEALANE_, as our own do. */}}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: operator
        image: {{ toJson $.Values.image }}
        args:
        - operator
        - --leader-elect
        - --metrics-addr=:8080
        - --health-addr=:8081
        - {{ print "--runner=" $.Values.runner | quote }}
        {{- if $.Values.isolateTenants }}
        - --isolate-tenants
        {{- end }}
        {{- range $namespace, $level := $.Values.minimumApproval }}
        - {{ print "--minimum-approval=" $namespace "=" $level | quote }}
        {{- end }}
        {{- with $.Values.watchNamespaces }}
        - {{ print "--watch-namespace=" (join "," .) | quote }}
        {{- end }}
        {{- with $.Values.kinds }}
        - {{ print "--kinds=" (join "," .) | quote }}
        {{- end }}
        {{- if $takenOver }}
        - {{ print "--leader-election-leases=" (join "," $leases) | quote }}
        {{- end }}
        {{- with $.Values.webhookSecret }}
        - --webhook-addr=:9292
        - {{ print "--webhook-secret=" . | quote }}
        {{- end }}
        {{- with $.Values.notifySecret }}
        - {{ print "--notify-secret=" . | quote }}
        {{- end }}
        {{- with $selector }}
        - {{ print "--watch-label-selector=" . | quote }}
        {{- end }}
        {{- range $.Values.args }}
        - {{ toJson . }}
        {{- end }}
        env:
        - name: HOME
          value: /home/sealane
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: SEALANE_SERVICE_ACCOUNT
          valueFrom:
            fieldRef:
              fieldPath: spec.serviceAccountName
        - name: SEALANE_JOB_IMAGE
          value: {{ toJson $.Values.image }}
        {{- range $.Values.env }}
        - {{ toJson . }}
        {{- end }}
        {{- with $.Values.envFrom }}
        envFrom: {{ toJson . }}
        {{- end }}
        ports:
        - name: metrics
          containerPort: 8080
        - name: health
          containerPort: 8081
        {{- if $.Values.webhookSecret }}
        - name: webhook
          containerPort: 9292
        {{- end }}
        startupProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 60
        {{- /* This probe is slow to fail, because a restart interrupts runs. */}}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 20
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
          timeoutSeconds: 5
          failureThreshold: 3
        resources: {{ toJson $.Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
          readOnlyRootFilesystem: true
        volumeMounts:
        - name: home
          mountPath: /home/sealane
        - name: tmp
          mountPath: /tmp
        {{- range $.Values.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
      volumes:
      - name: home
        emptyDir: {}
      - name: tmp
        emptyDir: {}
      {{- range $.Values.volumes }}
      - {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
      - maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels:
            {{- $labels | nindent 12 }}
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with $.Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with $.Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "sealane.metadata" $object }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
  unhealthyPodEvictionPolicy: AlwaysAllow
{{- end }}

{{- $ports := dict "metrics" 8080 }}
{{- if .Values.webhookSecret }}
  {{- $_ := set $ports "webhook" 80 }}
{{- end }}
{{- range $service, $port := $ports }}
---
apiVersion: v1
kind: Service
{{ include "sealane.metadata" (dict "root" $ "name" (print $name "-" $service) "namespace" $.Release.Namespace) }}
spec:
  selector:
    {{- $operators | nindent 4 }}
  ports:
  - name: {{ $service }}
    port: {{ $port }}
    targetPort: {{ $service }}
{{- end }}
