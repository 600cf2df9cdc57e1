# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a standby alone is no leader
    interval: 1m
    input_series:
      - series: 'sealane_leader{job="sealane", instance="a"}'
        values: 1x9 0x30
      - series: 'sealane_leader{job="sealane", instance="b"}'
        values: 0x40
    alert_rule_test:
      - {alertname: SealaneNoLeader, eval_time: 12m, exp_alerts: []}
      - alertname: SealaneNoLeader
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sealane, severity: critical}
            exp_annotations: {summary: "No Sealane operator is acting"}
  - name: nothing to scrape is no leader
    interval: 1m
    input_series:
      - series: 'sealane_leader{job="sealane"}'
        values: 1x9 stale
    alert_rule_test:
      - {alertname: SealaneNoLeader, eval_time: 12m, exp_alerts: []}
      - alertname: SealaneNoLeader
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Sealane operator is acting"}
  - name: a failure must last
    interval: 1m
    input_series:
      - series: 'sealane_object_failing{kind="Stack", namespace="infra", name="app"}'
        values: 1x9 stale 1x30
    alert_rule_test:
      - {alertname: SealaneObjectFailing, eval_time: 9m, exp_alerts: []}
      - {alertname: SealaneObjectFailing, eval_time: 20m, exp_alerts: []}
      - alertname: SealaneObjectFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {kind: Stack, namespace: infra, name: app, severity: warning}
            exp_annotations: {summary: "Stack infra/app is failing"}
  - name: drift must last
    interval: 1m
    input_series:
      - series: 'sealane_object_drifted{kind="Stack", namespace="infra", name="app"}'
        values: 1x70
    alert_rule_test:
      - {alertname: SealaneObjectDrifted, eval_time: 55m, exp_alerts: []}
      - alertname: SealaneObjectDrifted
        eval_time: 65m
        exp_alerts:
          - exp_labels: {kind: Stack, namespace: infra, name: app, severity: warning}
            exp_annotations: {summary: "Stack infra/app has drifted"}
  - name: a plan waits four hours
    interval: 1m
    input_series:
      - series: 'sealane_plan_waiting_seconds{kind="Stack", namespace="infra", name="app"}'
        values: 14000+60x20
    alert_rule_test:
      - {alertname: SealanePlanWaiting, eval_time: 5m, exp_alerts: []}
      - alertname: SealanePlanWaiting
        eval_time: 10m
        exp_alerts:
          - exp_labels: {kind: Stack, namespace: infra, name: app, severity: info}
            exp_annotations: {summary: "Stack infra/app awaits approval"}
  - name: a cluster stops answering
    interval: 1m
    input_series:
      - series: 'sealane_cluster_reachable{namespace="infra", name="eu"}'
        values: 1x14 0x20
    alert_rule_test:
      - {alertname: SealaneClusterUnreachable, eval_time: 14m, exp_alerts: []}
      - {alertname: SealaneClusterUnreachable, eval_time: 20m, exp_alerts: []}
      - alertname: SealaneClusterUnreachable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {namespace: infra, name: eu, severity: critical}
            exp_annotations: {summary: "Cluster infra/eu does not answer"}
  - name: a source fails for half an hour
    interval: 1m
    input_series:
      - series: 'sealane_source_stale_seconds{namespace="infra", name="eu"}'
        values: 0+60x40
    alert_rule_test:
      - {alertname: SealaneSourceStale, eval_time: 25m, exp_alerts: []}
      - alertname: SealaneSourceStale
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: infra, name: eu, severity: warning}
            exp_annotations: {summary: "GitSource infra/eu cannot be read"}
  - name: the first failed rollout counts, for a while
    interval: 1m
    input_series:
      - series: 'sealane_rollout_steps_total{namespace="infra", release="web", step="RolloutFailed"}'
        values: _x10 1x60
    alert_rule_test:
      - {alertname: SealaneRolloutFailed, eval_time: 5m, exp_alerts: []}
      - {alertname: SealaneRolloutFailed, eval_time: 50m, exp_alerts: []}
      - alertname: SealaneRolloutFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {namespace: infra, release: web, severity: warning}
            exp_annotations: {summary: "A rollout of infra/web failed"}
  - name: so does a later one
    interval: 1m
    input_series:
      - series: 'sealane_rollout_steps_total{namespace="infra", release="web", step="RolloutFailed"}'
        values: 1x50 2x10
    alert_rule_test:
      - {alertname: SealaneRolloutFailed, eval_time: 45m, exp_alerts: []}
      - alertname: SealaneRolloutFailed
        eval_time: 55m
        exp_alerts:
          - exp_labels: {namespace: infra, release: web, severity: warning}
            exp_annotations: {summary: "A rollout of infra/web failed"}
  - name: only Sealane's own passes count
    interval: 1m
    input_series:
      - series: 'sealane_leader{job="sealane", instance="a"}'
        values: 1x30
      - series: 'controller_runtime_reconcile_total{job="sealane", instance="a", controller="gitsource", result="error"}'
        values: 0+1x30
      - series: 'controller_runtime_reconcile_total{job="other", instance="b", controller="other", result="error"}'
        values: 0+1x30
    alert_rule_test:
      - {alertname: SealanePassesFailing, eval_time: 10m, exp_alerts: []}
      - alertname: SealanePassesFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {controller: gitsource, severity: warning}
            exp_annotations: {summary: "Controller gitsource cannot finish its reconciles"}
  - name: one notification is dropped
    interval: 1m
    input_series:
      - series: 'sealane_notifications_total{receiver="slack", result="dropped"}'
        values: 0x9 1x50
    alert_rule_test:
      - {alertname: SealaneNotificationsDropped, eval_time: 5m, exp_alerts: []}
      - {alertname: SealaneNotificationsDropped, eval_time: 50m, exp_alerts: []}
      - alertname: SealaneNotificationsDropped
        eval_time: 15m
        exp_alerts:
          - exp_labels: {receiver: slack, severity: warning}
            exp_annotations: {summary: "Notifications to slack are being lost"}
  - name: one push is lost
    interval: 1m
    input_series:
      - series: 'sealane_webhook_pushes_total{result="failed"}'
        values: 0x9 1x50
    alert_rule_test:
      - {alertname: SealanePushesLost, eval_time: 5m, exp_alerts: []}
      - {alertname: SealanePushesLost, eval_time: 50m, exp_alerts: []}
      - alertname: SealanePushesLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "Pushes are not dispatched, so changes wait for a poll"}
