# Prometheus alert rules. docs/operating/monitoring.md says how to load them, and what to do about each.
groups:
  - name: sealane
    rules:
      - alert: SealaneNoLeader
        expr: max by (job) (sealane_leader) == 0 or absent(sealane_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Sealane operator is acting
      - alert: SealaneObjectFailing
        expr: max by (kind, namespace, name) (sealane_object_failing) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is failing"
      - alert: SealaneObjectDrifted
        expr: max by (kind, namespace, name) (sealane_object_drifted) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has drifted"
      - alert: SealanePlanWaiting
        expr: max by (kind, namespace, name) (sealane_plan_waiting_seconds) > 4 * 3600
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} awaits approval"
      - alert: SealaneClusterUnreachable
        expr: max by (namespace, name) (sealane_cluster_reachable) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Cluster {{ $labels.namespace }}/{{ $labels.name }} does not answer"
      - alert: SealaneSourceStale
        expr: max by (namespace, name) (sealane_source_stale_seconds) > 30 * 60
        labels: {severity: warning}
        annotations:
          summary: "GitSource {{ $labels.namespace }}/{{ $labels.name }} cannot be read"
      - alert: SealaneRolloutFailed
        # A step's series first appears at 1, which increase() alone would miss.
        expr: |
          count by (namespace, release) (
            increase(sealane_rollout_steps_total{step="RolloutFailed"}[30m]) > 0
            or (
              sealane_rollout_steps_total{step="RolloutFailed"}
              unless last_over_time(sealane_rollout_steps_total{step="RolloutFailed"}[1h] offset 30m)
            )
          )
        labels: {severity: warning}
        annotations:
          summary: "A rollout of {{ $labels.namespace }}/{{ $labels.release }} failed"
      - alert: SealanePassesFailing
        expr: sum by (controller) (rate(controller_runtime_reconcile_total{result="error"}[10m]) and on (job, instance) sealane_leader) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Controller {{ $labels.controller }} cannot finish its reconciles"
      - alert: SealaneNotificationsDropped
        expr: sum by (receiver) (increase(sealane_notifications_total{result="dropped"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Notifications to {{ $labels.receiver }} are being lost"
      - alert: SealanePushesLost
        expr: sum(increase(sealane_webhook_pushes_total{result="failed"}[30m])) > 0
        labels: {severity: info}
        annotations:
          summary: Pushes are not dispatched, so changes wait for a poll
